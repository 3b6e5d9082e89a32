//! How a store's first build read its input, which its appends repeat.

use super::BuildOptions;
use super::intake::Intake;
use crate::error::{Error, Result};
use crate::input::{PointFiles, ReadOptions};
use crate::runtime::Runtime;
use crate::store::Remembered;

/// `None` if there is nothing to remember.
pub fn of(options: &BuildOptions, inputs: &PointFiles) -> Option<Remembered> {
    let read = inputs.pinned(ReadOptions { rejects: None, ..options.read.clone() });
    let remembered =
        Remembered { read, conditions: options.conditions.clone(), drop_duplicates: options.drop_duplicates };
    (remembered != Remembered::default()).then_some(remembered)
}

/// An append takes the store's choice of rows, unless it has its own. An empty condition is one, and keeps all.
pub fn choose_rows(options: &mut BuildOptions, remembered: Option<&Remembered>, runtime: &Runtime) {
    if let Some(Remembered { conditions, drop_duplicates, .. }) = remembered {
        options.drop_duplicates |= drop_duplicates;
        if options.conditions.is_empty() && !conditions.is_empty() {
            let settings: Vec<_> = conditions.iter().map(|condition| format!("‹conditions={condition}›")).collect();
            runtime.observer.note(&format!(
                "as the store's first build did, keeping only the rows that meet {}",
                settings.join(" ")
            ));
            options.conditions = conditions.clone();
        }
    }
    options.conditions.retain(|condition| !condition.trim().is_empty());
}

/// Opens the input with the store's options for reading, unless it has its own or does not fit them.
pub fn open(
    intake: &Intake,
    remembered: Option<&Remembered>,
    rereadable: bool,
    runtime: &Runtime,
) -> Result<PointFiles> {
    let open = |read: &ReadOptions| PointFiles::of_files(&intake.files, read, rereadable, runtime);
    let Some(kept) = remembered.map(|remembered| &remembered.read).filter(|kept| **kept != ReadOptions::default())
    else {
        return open(&intake.read);
    };
    let ReadOptions { types, rejects, .. } = intake.read.clone();
    // These two add to the store's options. Any other takes the place of them all.
    let additions = ReadOptions { types: types.clone(), rejects: rejects.clone(), ..ReadOptions::default() };
    if intake.read != additions {
        let dropped = settings(kept, &intake.read);
        if !dropped.is_empty() && intake.read.partitions_of.is_none() {
            runtime.observer.warn(&format!(
                "this append has its own options for reading, so it does without the store's {dropped}"
            ));
        }
        return open(&intake.read);
    }
    let all = ReadOptions { types, rejects, kept_types: kept.types.clone(), is_remembered: true, ..kept.clone() };
    let misfit = match open(&all) {
        Err(error) if matches!(error, Error::Input { .. }) && intake.bytes().is_some() => error,
        outcome => {
            runtime.observer.note(&format!(
                "reading as the store's first build did, with {}",
                settings(kept, &ReadOptions::default())
            ));
            return outcome;
        }
    };
    // A file that names its own columns needs none of the options that say where they are.
    let ReadOptions { kept_types, path_columns, input_timezone, .. } = all;
    let Ok(opened) = open(&ReadOptions { kept_types, path_columns, input_timezone, ..additions }) else {
        return Err(misfit);
    };
    runtime.observer.warn(&format!(
        "the store's first build had {}, but this input does not fit that, so it is read as it is",
        settings(kept, &ReadOptions::default())
    ));
    Ok(opened)
}

/// The options that `read` sets, and `other` does not.
fn settings(read: &ReadOptions, other: &ReadOptions) -> String {
    let [own, other, usual] =
        [read, other, &ReadOptions::default()].map(|read| serde_json::to_value(read).unwrap_or_default());
    let is_only_own = |name: &&String| own.get(name) != usual.get(name) && other.get(name) == usual.get(name);
    let setting = |name: &String| if name == "no_quote" { "‹quote=none›".into() } else { format!("‹{name}›") };
    own.as_object()
        .into_iter()
        .flat_map(|own| own.keys())
        .filter(is_only_own)
        .map(setting)
        .collect::<Vec<_>>()
        .join(", ")
}
