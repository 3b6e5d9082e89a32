//! The Delta log of a store. What other engines make of it, and their tables as input, are in scripts/interop.

use crate::support::Sandbox;

fn append_day(sandbox: &Sandbox, day: u32) {
    let date = chrono::NaiveDate::from_yo_opt(2024, day).unwrap();
    sandbox.write(
        &format!("{day}.csv"),
        format!("time,lon,lat\n{date}T01:00:00Z,{day}.125,1\n{date}T23:00:00Z,{day}.375,2\n"),
    );
    sandbox.ok(&format!("build {day}.csv -o store --append"));
}

fn log_state(sandbox: &Sandbox) -> String {
    sandbox.ok("verify store --json").report()["delta_log"].as_str().unwrap().into()
}

#[test]
fn the_log_stays_bounded_and_an_expired_week_goes_whole_and_leaves_no_trace() {
    let sandbox = Sandbox::new();
    (1..=62).for_each(|day| append_day(&sandbox, day));
    assert_eq!(sandbox.files("store/_delta_log").len(), 22 + 2 + 1);
    assert_eq!(sandbox.ok("compact store --json").summary()["sets"], 4 + 4 + 1);
    let expiry = sandbox.ok("delete store --where 'time < 2024-01-08' --json").summary();
    assert_eq!(["rows_deleted", "partitions_rewritten", "partitions_dropped"].map(|key| &expiry[key]), [14, 0, 1]);
    sandbox.ok("vacuum store --older-than 0s");
    let files = sandbox.files("store/_delta_log");
    let [checkpoint, version, _vacuum, _hint] = &files[..] else { panic!("{files:?}") };
    let text = format!("{:?}", sandbox.read_parquet(format!("store/_delta_log/{checkpoint}"))["add"]);
    let text = text + &sandbox.read(&format!("store/_delta_log/{version}"));
    assert!(text.contains("2024-01-08T01") && !text.contains("2024-01-01T") && !text.contains("2024-01-07T"), "{text}");
    assert_eq!(log_state(&sandbox), "current");
}

#[test]
fn a_log_that_is_behind_is_caught_up_and_a_damaged_one_is_found_and_repaired() {
    let sandbox = Sandbox::new();
    let version = |number: u32| format!("store/_delta_log/{number:020}.json");
    (1..=2).for_each(|day| append_day(&sandbox, day));
    for command in ["verify store --repair", "build 2.csv -o store --append", "vacuum store"] {
        std::fs::remove_file(sandbox.path(version(1))).unwrap();
        sandbox.ok("verify store").says(&["Delta log", "--repair"]);
        sandbox.ok(command);
        assert_eq!(log_state(&sandbox), "current", "{command}");
    }
    let hint = sandbox.path("store/_delta_log/_last_checkpoint");
    sandbox.write("store/_delta_log/7.json", "{}");
    for day in 3..=4 {
        append_day(&sandbox, day);
        sandbox.ok("compact store --full");
        sandbox.ok("vacuum store --older-than 0s");
        let written = std::fs::read(&hint).unwrap();
        std::fs::write(&hint, r#"{"version":0,"size":1}"#).unwrap();
        sandbox.ok("vacuum store --older-than 0s");
        assert_eq!(std::fs::read(&hint).unwrap(), written);
    }
    std::fs::remove_dir_all(sandbox.path("store/_delta_log")).unwrap();
    sandbox.ok("verify store --repair");
    for (from, to) in [("1.125", "1.25"), ("\"add\"", "\"ad"), ("\"lat\\", "\"late\\"), ("commitInfo", "other")] {
        let sound = sandbox.read(&version(0));
        assert!(sound.contains(from));
        sandbox.write(&version(0), sound.replace(from, to));
        sandbox.fails("verify store", 1, &["_delta_log", "--repair"]);
        sandbox.ok("verify store --repair");
        assert_eq!(log_state(&sandbox), "current", "{from}");
    }
}

#[test]
fn a_store_that_is_no_table_has_no_log_and_says_why() {
    let sandbox = Sandbox::new();
    sandbox.write("1.csv", "n,lon,lat\n1,1,1\n");
    sandbox.write("2.csv", "n,lon,lat\n1.5,1,1\n");
    sandbox.ok("build 1.csv -o store");
    sandbox.ok("build 2.csv -o store --append --type n=float").says(&["warning", "no Delta log", "\"n\"", "--full"]);
    assert!(sandbox.files("store/_delta_log").is_empty() && sandbox.ok("info store").stdout.contains("--full"));
    assert_eq!(log_state(&sandbox), "none");
    sandbox.ok("compact store --full");
    assert_eq!(log_state(&sandbox), "current");
    sandbox.write("3.csv", "time,lon,lat\n2024-01-01T00:00:00.123456789Z,1,1\n");
    sandbox.ok("build 3.csv -o store --overwrite").says(&["no Delta log", "\"time\""]);
    sandbox.ok("build 1.csv -o store --overwrite --no-delta");
    assert!(sandbox.files("store/_delta_log").is_empty());
}
