//! Earlier versions: reading them, restoring them, and never taking one for the latest.

use crate::rules::{devices, feed};
use crate::support::Sandbox;

fn count_at(sandbox: &Sandbox, version: u64) -> u64 {
    sandbox.ok(&format!("query store --at-version {version} --count")).count()
}

fn remove(sandbox: &Sandbox, name: &str) {
    std::fs::remove_file(sandbox.path(format!("store/_pointsieve/{name}"))).unwrap();
}

#[test]
fn a_restore_undoes_any_commit_until_a_vacuum_has_removed_its_files() {
    let sandbox = feed("a,b", "");
    (2..=5).for_each(|day| drop(sandbox.ok(&format!("build {day}.csv -o store --append"))));
    sandbox.ok("delete store --where device=b");
    sandbox.ok("compact store --full");
    sandbox.ok("build pings.csv -o store --overwrite");
    sandbox.ok("vacuum store");
    assert_eq!(Vec::from_iter((1..=8).map(|version| count_at(&sandbox, version))), [2, 4, 6, 8, 10, 5, 5, 2000]);
    sandbox.fails("restore store 9", 1, &["no version 9"]);
    sandbox.fails("query pings.csv --at-version 1", 2, &["needs a store"]);

    sandbox.ok("restore store 7");
    assert_eq!(devices(&sandbox), "a,5");
    sandbox.ok("restore store 3").says(&["6 rows", "standing deletions made since are undone"]);
    assert!(sandbox.ok("history store").lines().last().unwrap().contains("restore"));
    sandbox.ok("vacuum store --older-than 0s");
    sandbox.ok("verify store");
    assert_eq!([1, 2, 3].map(|version| count_at(&sandbox, version)), [2, 4, 6]);
    for version in 4..=9 {
        sandbox.fails(&format!("restore store {version}"), 1, &["a vacuum has removed"]);
        sandbox.fails(&format!("query store --at-version {version}"), 1, &["a vacuum has removed"]);
    }
    // What was undone can be delivered again.
    sandbox.ok("build 3.csv 4.csv -o store --append");
    assert_eq!(devices(&sandbox), "a,4 b,4");
}

#[test]
fn a_commit_whose_writer_was_killed_and_whose_manifest_is_lost_is_not_given_up() {
    for has_copy in [true, false] {
        let sandbox = feed("a,b", "");
        let first = sandbox.read("store/_pointsieve/latest.json");
        sandbox.ok("build 2.csv -o store --append");
        let partition = sandbox.files("store").into_iter().find(|name| name.starts_with("000002-")).unwrap();
        let plan = r#"{"digest":"","set":2,"temp_dir":null,"task_memory":1048576,"workers":1}"#;
        sandbox.write(&format!("store/_pointsieve/plan-{}.json", &partition[7..23]), plan);
        remove(&sandbox, "manifests/0000000002.json");
        (!has_copy).then(|| sandbox.write("store/_pointsieve/latest.json", first));
        for line in ["verify store", "vacuum store --older-than 0s", "query store", "build 3.csv -o store --append"] {
            sandbox.fails(line, 1, &["--repair"]);
        }
        sandbox.ok("verify store --repair");
        sandbox.ok("vacuum store --older-than 0s");
        assert_eq!(devices(&sandbox), "a,2 b,2");
    }
}

#[test]
fn a_repair_repeats_lost_rules_and_restores() {
    for (steps, after) in [
        (&["delete store --where device=c", "delete store --where device=b"][..], "a,2"),
        (&["build 2.csv -o store --append", "restore store 1"], "a,2 b,2"),
        (&["delete store --where device=b", "restore store 1"], "a,2 b,2"),
    ] {
        for lost in [
            &["latest.json", "manifests/0000000003.json"][..],
            &["manifests/0000000002.json", "manifests/0000000003.json"],
        ] {
            let sandbox = feed("a,b", "");
            steps.iter().for_each(|step| drop(sandbox.ok(step)));
            lost.iter().for_each(|name| remove(&sandbox, name));
            sandbox.fails("query store", 1, &["its version 3", "--repair"]);
            sandbox.ok("verify store --repair");
            sandbox.ok("build 3.csv -o store --append");
            sandbox.ok("vacuum store --older-than 0s");
            assert_eq!(devices(&sandbox), after, "{steps:?} less {lost:?}");
        }
    }
}

#[test]
fn an_overwrite_of_a_store_that_has_lost_a_manifest_keeps_its_deleted_devices_out() {
    let sandbox = feed("a,b", "");
    sandbox.ok("delete store --where device=b");
    ["latest.json", "manifests/0000000002.json"].iter().for_each(|name| remove(&sandbox, name));
    sandbox.ok("build 2.csv -o store --overwrite");
    sandbox.ok("verify store");
    assert_eq!(devices(&sandbox), "a,1");
}
