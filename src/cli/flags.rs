//! The library's settings, spelled as flags.

use clap::CommandFactory;

use super::Cli;
use crate::Setting;

/// A flag that the `command` lacks comes after the name of one that has it.
pub fn respell(message: &str, command: &str) -> String {
    let commands = std::cell::LazyCell::new(|| {
        let mut commands = Cli::command();
        commands.build();
        commands
    });
    Setting::respell(message, |setting| {
        let spelled = spell(setting);
        let flag = spelled.split(' ').next().and_then(|flag| flag.strip_prefix("--"));
        let takes = |own: &&clap::Command| own.get_arguments().any(|argument| argument.get_long() == flag);
        let owners: Vec<_> = commands.get_subcommands().filter(takes).map(clap::Command::get_name).collect();
        match owners.first().filter(|_| flag.is_some() && !owners.contains(&command)) {
            Some(owner) => format!("pointsieve {owner} {spelled}"),
            None => spelled,
        }
    })
}

fn spell(Setting { option, value, .. }: Setting) -> String {
    let flag = match (option.as_str(), value.as_deref()) {
        ("refine", Some("false")) => return "--no-refine".into(),
        ("unmatched", Some("Only")) => return "--invert".into(),
        ("unmatched", Some("Keep")) => return "--keep-unmatched".into(),
        ("region", Some("Unlocated")) => return "--unlocated".into(),
        ("output", _) => "-o".into(),
        ("k", _) => "-k".into(),
        ("aggregates", _) => "--agg".into(),
        ("types", _) => "--type".into(),
        ("nulls", _) => "--null".into(),
        ("path_columns", _) => "--path-column".into(),
        ("conditions", _) => "--where".into(),
        ("polygons.conditions", _) => "--polygons-where".into(),
        ("polygons.columns", _) => "--polygon-columns".into(),
        _ => format!("--{}", option.replace(['_', '.'], "-")),
    };
    let is_word = |value: &str| value.chars().all(|letter| letter.is_alphanumeric() || "_=:.-/+".contains(letter));
    match value {
        Some(value) if is_word(&value) && option != "point" => format!("{flag} {value}"),
        // In double quotes a shell would take these for its own.
        Some(value) if value.contains(['\\', '"', '$', '`']) && !value.contains('\'') => format!("{flag} '{value}'"),
        Some(value) => format!("{flag} {value:?}"),
        None => flag,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_flag_of_another_command_says_whose_it_is() {
        let message = "give ‹types=a=float› or ‹memory›";
        assert_eq!(super::respell(message, "query"), "give --type a=float or --memory");
        assert_eq!(super::respell(message, "delete"), "give pointsieve build --type a=float or --memory");
    }
}
