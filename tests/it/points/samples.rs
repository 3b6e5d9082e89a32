//! Each folder of tests/samples is a trap, with its commands and the right table in `case.json`.

use serde::Deserialize;

use super::*;

#[derive(Deserialize)]
struct Case {
    steps: Vec<Vec<String>>,
    /// The names of some columns, and their rows in any order.
    expect: Vec<Vec<String>>,
    /// Where the input is ambiguous, a step may fail with a message that has this.
    or_refuse: Option<String>,
}

fn open(name: &str) -> (Sandbox, Case) {
    let (sandbox, folder) = (Sandbox::new(), format!("tests/samples/{name}"));
    for path in glob::glob(&format!("{folder}/**/*")).unwrap().map(Result::unwrap).filter(|path| path.is_file()) {
        sandbox.write(path.strip_prefix(&folder).unwrap().to_str().unwrap(), std::fs::read(&path).unwrap());
    }
    let case = serde_json::from_str(&sandbox.read("case.json")).unwrap();
    (sandbox, case)
}

/// With more flags for the first step and for the last. The error is the message of a step that fails.
fn run(name: &str, first: &str, last: &str) -> Result<(), String> {
    let (sandbox, case) = open(name);
    let mut printed = String::new();
    for (place, step) in case.steps.iter().enumerate() {
        let [first, last] =
            [(first, 0), (last, case.steps.len() - 1)].map(|(flags, own)| if place == own { flags } else { "" });
        let outcome = sandbox.run(&format!("'{}' {first} {last}", step.join("' '")));
        if outcome.status != Some(0) {
            return Err(outcome.stderr);
        }
        printed = outcome.stdout;
    }
    let table: Vec<Vec<_>> = printed.lines().map(|line| line.split(',').collect()).collect();
    let places: Vec<_> =
        case.expect[0].iter().map(|name| table[0].iter().position(|own| own == name).unwrap()).collect();
    let mut rows: Vec<Vec<_>> = table[1..].iter().map(|row| places.iter().map(|&place| row[place]).collect()).collect();
    let mut expected = case.expect[1..].to_vec();
    rows.sort();
    expected.sort();
    assert_eq!(rows, expected, "{name}");
    Ok(())
}

#[test]
fn every_sample_gives_its_table_or_says_what_is_in_doubt() {
    let names = Vec::from_iter(std::fs::read_dir("tests/samples").unwrap().map(|entry| entry.unwrap().file_name()));
    assert!(names.len() >= 41);
    for name in names.iter().map(|name| name.to_str().unwrap()) {
        if let Err(message) = run(name, "", "") {
            assert!(open(name).1.or_refuse.is_some_and(|word| message.contains(&word)), "{name}: {message}");
        }
    }
}

#[test]
fn the_flags_that_a_refusal_offers_give_the_right_table() {
    for (name, first, last) in [
        ("date-beside-clock", "--time date+time", ""),
        ("epoch-beside-date", "--time utc_timestamp --type utc_timestamp=epoch-s", ""),
        ("other-column-as-time", "--time '# Timestamp' --type '# Timestamp=timestamp:%d/%m/%Y %H:%M:%S'", ""),
        ("degrees-and-minutes", "--notation nmea", ""),
        ("local-clock-with-timezone", "", "--input-timezone America/New_York"),
        ("local-clock-with-timezone", "--input-timezone America/New_York", ""),
    ] {
        let message = run(name, "", "").unwrap_err().replace('"', "'");
        assert!([first, last].join("").split("--").all(|flag| message.contains(flag.trim())), "{name}: {message}");
        assert_eq!(run(name, first, last), Ok(()), "{name}");
    }
}
