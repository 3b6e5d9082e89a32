//! Stores of each released format version keep opening. Those in tests/stores are never made again.

use std::path::Path;

use crate::support::{Sandbox, WORLD};

/// Both hold the sample, the same with a column `trip` appended, and one row with no position.
const VERSION_1: [&str; 2] = ["plain", "decimal"];

pub fn with_copy_of(store: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores/v1").join(store);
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
fn version_1_gives_every_row_and_every_answer() {
    for sandbox in VERSION_1.map(with_copy_of) {
        let report = sandbox.ok("info store --json").report();
        assert_eq!(["format_version", "rows", "unlocated_rows", "sets"].map(|name| &report[name]), [1, 2301, 1, 2]);
        sandbox.ok("verify store");
        for flags in [
            &format!("{WORLD} --keep-unmatched"),
            "--polygons zones.geojson --id zone --count",
            "--polygons zones.geojson --id zone --where 'trip > 100' --where 'device != van-1' --where 'speed < 12'",
        ] {
            let rows = sandbox.ok(&format!("query pings.csv later.csv {flags}")).sorted_rows();
            assert!(rows.len() > 3 && sandbox.ok(&format!("query store {flags}")).sorted_rows() == rows, "{flags}");
        }
    }
}

#[test]
fn version_1_can_still_grow() {
    for sandbox in VERSION_1.map(with_copy_of) {
        sandbox.ok("build later.csv -o store --append --batch-id later").says(&["already holds"]);
        for line in [
            "build later.csv -o store --append",
            "compact store --full",
            "vacuum store --older-than 0s",
            "verify store",
        ] {
            sandbox.ok(line);
        }
        assert_eq!(sandbox.ok(&format!("query store {WORLD} --count")).count(), 2600);
    }
}
