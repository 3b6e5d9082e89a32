//! A store that has lost manifests keeps its rows, says so, and can be put right.

use crate::format::with_copy_of;
use crate::support::{Sandbox, WORLD, random_points};

/// Runs each step on `store`, where `1.csv` to `3.csv` have 100 rows each.
fn after(steps: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    (1..=3).for_each(|file| sandbox.write(&format!("{file}.csv"), random_points(file * 100..file * 100 + 100)));
    steps.iter().for_each(|step| drop(sandbox.ok(step)));
    sandbox
}

fn lose_newest_manifests(sandbox: &Sandbox, count: usize) {
    for name in sandbox.files("store/_pointsieve/manifests").iter().rev().take(count) {
        std::fs::remove_file(sandbox.path("store/_pointsieve/manifests").join(name)).unwrap();
    }
}

/// Every row in its stored order, and how the store describes itself.
fn contents(sandbox: &Sandbox) -> (String, Vec<String>) {
    let info = sandbox.ok("info store --json").report();
    let fields = ["rows", "sets", "sort", "longitude", "latitude", "decimals", "geometry", "bbox", "columns"];
    let rows = sandbox.ok(&format!("query store {WORLD} --keep-unmatched")).stdout;
    (rows, fields.map(|name| info[name].to_string()).into())
}

const BUILD: &str = "build 1.csv -o store --partition-rows 40";
const APPEND: &str = "build 2.csv -o store --append";
const APPEND_MORE: &str = "build 3.csv -o store --append";

#[test]
fn nothing_removes_or_buries_a_set_whose_manifest_is_lost() {
    for lost in [1, 2] {
        let sandbox = after(&[BUILD, APPEND]);
        lose_newest_manifests(&sandbox, lost);
        let files = sandbox.files("store");
        for line in ["vacuum store --older-than 0s", APPEND_MORE, "compact store --full"] {
            sandbox.fails(line, 1, &["no manifest accounts for", "000002-", "--repair"]);
        }
        assert_eq!(sandbox.run(BUILD).status, Some(1));
        let verdict = sandbox.run("verify store --json");
        assert_eq!((verdict.status, verdict.report()["unaccounted_sets"].as_u64()), (Some(1), Some(lost as u64)));
        assert!(verdict.stdout.contains("000002-"));
        sandbox.run(&format!("query store {WORLD} --count")).says(&["no manifest accounts for", "--repair"]);
        assert_eq!(sandbox.files("store"), files);
    }
}

#[test]
fn a_repair_gives_back_the_latest_version_however_many_manifests_are_lost() {
    let overwrite = "build 3.csv -o store --overwrite --sort geohash";
    let compact = "compact store --full";
    let vacuum = "vacuum store --older-than 0s";
    for steps in [
        &[BUILD, APPEND, APPEND_MORE][..],
        &["build 1.csv -o store --sort s2 --decimals 7 --geometry", APPEND],
        &["build 1.csv -o store --lon lat --lat lon --sort h3"],
        &[BUILD, APPEND, compact, APPEND_MORE],
        &[BUILD, APPEND, compact, vacuum, APPEND_MORE],
        &[BUILD, APPEND, compact, APPEND_MORE, compact, vacuum],
        &[BUILD, APPEND, compact, vacuum, overwrite, APPEND, compact, vacuum],
        &[BUILD, APPEND, overwrite],
        &[BUILD, overwrite, APPEND],
    ] {
        for lost in [1, 2, steps.len().saturating_sub(3).max(3), usize::MAX] {
            let sandbox = after(steps);
            let expected = contents(&sandbox);
            lose_newest_manifests(&sandbox, lost);
            let verdict = sandbox.ok("verify store --repair --json").report();
            // A vacuum after an overwrite makes a commit of its own, which brings no set.
            let loses_a_set = !(lost == 1 && steps.contains(&overwrite) && steps.ends_with(&[vacuum]));
            assert_eq!(verdict["adopted_sets"].as_u64() > Some(0), loses_a_set, "{steps:?} less {lost}");
            sandbox.ok(vacuum);
            sandbox.ok("verify store");
            assert_eq!(contents(&sandbox), expected, "{steps:?} less {lost}");
        }
    }
}

#[test]
fn a_repaired_store_remembers_its_inputs() {
    let sandbox = after(&[BUILD, APPEND]);
    std::fs::remove_dir_all(sandbox.path("store/_pointsieve/manifests")).unwrap();
    sandbox.ok("verify store --repair");
    assert_eq!(sandbox.ok("build 2.csv 3.csv -o store --append --json").summary()["added_rows"], 100);
}

#[test]
fn stores_of_version_1_are_repaired_too() {
    for store in ["plain", "decimal"] {
        for lost in [1, 2] {
            let sandbox = with_copy_of(store);
            let expected = contents(&sandbox);
            lose_newest_manifests(&sandbox, lost);
            sandbox.fails("vacuum store --older-than 0s", 1, &["--repair"]);
            sandbox.ok("verify store --repair");
            assert_eq!(contents(&sandbox), expected, "{store} less {lost}");
        }
    }
}

#[test]
fn a_damaged_set_is_not_adopted_and_only_an_overwrite_gives_it_up() {
    let sandbox = after(&[BUILD, APPEND]);
    lose_newest_manifests(&sandbox, 1);
    let appended = sandbox.files("store").into_iter().find(|name| name.starts_with("000002-")).unwrap();
    sandbox.write(&format!("store/{appended}"), "spoiled");
    sandbox.fails("verify store --repair", 1, &[&appended]);
    sandbox.fails("vacuum store --older-than 0s", 1, &["--repair"]);
    sandbox.ok("build 3.csv -o store --overwrite");
    sandbox.ok("vacuum store --older-than 0s");
    assert_eq!(sandbox.ok("verify store --json").report()["rows"], 100);
    assert!(!sandbox.files("store").contains(&appended));
}

#[test]
fn partitions_that_have_lost_their_index_too_are_kept() {
    let sandbox = after(&[BUILD]);
    let partitions = sandbox.files("store").into_iter().filter(|name| name.ends_with(".parquet")).collect::<Vec<_>>();
    std::fs::remove_dir_all(sandbox.path("store/_pointsieve")).unwrap();
    std::fs::create_dir(sandbox.path("store/_pointsieve")).unwrap();
    for line in ["vacuum store --older-than 0s", APPEND, "verify store"] {
        sandbox.fails(line, 1, &["--repair"]);
    }
    sandbox.fails("verify store --repair", 1, &["index", "move the segment's partitions out"]);
    sandbox.ok("build 3.csv -o store --overwrite");
    assert!(partitions.len() == 3 && partitions.iter().all(|name| sandbox.files("store").contains(name)));
}

/// Takes `replaces` out of each index, as release 0.1 wrote them. Only for sets that no manifest lists.
fn as_from_release_0_1(sandbox: &Sandbox) {
    for name in sandbox.files("store/_pointsieve").iter().filter(|name| name.starts_with("index-")) {
        let path = format!("store/_pointsieve/{name}");
        let index = std::fs::read_to_string(sandbox.path(&path)).unwrap();
        assert!(index.contains(r#","replaces":[]"#));
        sandbox.write(&path, index.replace(r#","replaces":[]"#, ""));
    }
}

#[test]
fn an_append_of_as_many_rows_in_the_same_box_is_not_taken_for_a_compaction() {
    let sandbox = Sandbox::new();
    (1..=4).for_each(|day| sandbox.write(&format!("{day}.csv"), format!("lon,lat,day\n1,1,{day}\n2,2,{day}\n")));
    for days in ["1.csv", "2.csv", "3.csv 4.csv"] {
        sandbox.ok(&format!("build {days} -o store --append"));
    }
    lose_newest_manifests(&sandbox, 3);
    std::fs::remove_file(sandbox.path("store/_pointsieve/latest.json")).unwrap();
    std::fs::remove_dir_all(sandbox.path("store/_pointsieve/receipts")).unwrap();
    as_from_release_0_1(&sandbox);
    assert_eq!(sandbox.ok("verify store --repair --json").report()["rows"], 8);
}
