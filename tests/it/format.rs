//! Stores of each released format version keep opening. Those in tests/stores are never made again.

use std::path::Path;

use crate::support::{Sandbox, WORLD};

/// In each version, both hold the sample, the same with a column `trip` appended, and one row with no position.
const STORES: [&str; 2] = ["plain", "decimal"];

pub fn with_copy_of(store: &str) -> Sandbox {
    with_copy_of_version(1, store)
}

pub fn with_copy_of_version(version: u32, store: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/stores/v{version}/{store}"));
    for name in sandbox.files(root.to_str().unwrap()) {
        sandbox.write(&format!("store/{name}"), std::fs::read(root.join(&name)).unwrap());
    }
    let sample = sandbox.read("pings.csv");
    let trips = sample
        .lines()
        .take(301)
        .zip(0..)
        .map(|(line, n)| format!("{line},{}\n", if n == 0 { "trip".into() } else { n.to_string() }));
    sandbox.write("later.csv", trips.collect::<String>() + "lost,2024-02-01T00:00:00Z,,,0,301\n");
    sandbox
}

#[test]
fn each_version_gives_every_row_and_every_answer_and_reading_changes_nothing() {
    for (version, store) in [1, 2, 3].into_iter().flat_map(|version| STORES.map(|store| (version, store))) {
        let sandbox = with_copy_of_version(version, store);
        let before = sandbox.files("store");
        let report = sandbox.ok("info store --json").report();
        assert_eq!(
            ["format_version", "rows", "unlocated_rows", "sets"].map(|name| &report[name]),
            [version, 2301, 1, 2]
        );
        sandbox.ok("verify store");
        for flags in [
            &format!("{WORLD} --keep-unmatched"),
            "--polygons zones.geojson --id zone --count",
            "--polygons zones.geojson --id zone --where 'trip > 100' --where 'device != van-1' --where 'speed < 12'",
        ] {
            let rows = sandbox.ok(&format!("query pings.csv later.csv {flags}")).sorted_rows();
            assert!(rows.len() > 3 && sandbox.ok(&format!("query store {flags}")).sorted_rows() == rows, "{flags}");
        }
        assert_eq!(sandbox.files("store"), before);
    }
}

#[test]
fn older_versions_can_still_grow_and_a_full_compaction_gives_them_the_latest_layout() {
    for (version, store) in [1, 2].into_iter().flat_map(|version| STORES.map(|store| (version, store))) {
        let sandbox = with_copy_of_version(version, store);
        sandbox.ok("build later.csv -o store --append --batch-id later").says(&["already holds"]);
        let partitions = sandbox.ok("info store --files").stdout;
        sandbox.ok("build later.csv -o store --append").says(&[&format!("from format {version} to 3")]);
        assert!(sandbox.ok("info store --files").stdout.starts_with(&partitions), "no row is written again");
        assert_eq!(sandbox.ok("query store --order-by device,time --where trip>0").lines().len(), 1 + 2 * 301);
        let rows = sandbox.ok("query store").sorted_rows();
        for line in ["compact store --full", "vacuum store --older-than 0s", "verify store"] {
            sandbox.ok(line);
        }
        let report = sandbox.ok("info store --json").report();
        assert!(report["format_version"] == 3 && report["stored_decimals"].is_u64());
        assert!(sandbox.ok("query store").sorted_rows() == rows);
        assert_eq!(sandbox.ok(&format!("query store {WORLD} --count")).count(), 2600);
    }
}

/// The sample in two sets. The second was deleted whole, and then one device from the first; there has been no vacuum.
#[test]
fn a_store_of_version_2_that_has_lost_rows_opens_and_can_be_kept() {
    let sandbox = with_copy_of_version(2, "erased");
    let expected = sandbox.ok("query pings.csv --where 'device != van-3'").sorted_rows();
    assert!(expected.len() > 1000);
    assert_eq!(sandbox.ok("info store --json").report()["vacuum_due"], true);
    assert_eq!(sandbox.ok("history store").stdout.matches("delete").count(), 2);
    for line in ["verify store", "vacuum store --older-than 0s", "compact store --full", "verify store"] {
        sandbox.ok(line);
        assert!(sandbox.ok("query store --columns device,time,latitude,longitude,speed").sorted_rows() == expected);
    }
}

#[test]
fn a_store_of_version_3_gives_back_the_values_that_its_decimals_do_not() {
    let rows = with_copy_of_version(3, "exact").ok("query store --columns time,lon,lat").sorted_rows();
    let expected = ["00Z,1.5,2.25", "01Z,1.25,2.5", "02Z,0.30000000000000004,-0"];
    assert_eq!(rows, expected.map(|row| format!("2024-03-01T00:00:{row}")));
}
