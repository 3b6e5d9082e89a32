//! Files of polygons, as portals publish them.

mod binary;
mod crs;
mod portals;
mod text;

use crate::points::{damaged, is_answered};
use crate::support::Sandbox;

/// Each format's test file has `west`, a square with a hole, and `östra`, which is two triangles.
const WEST: [&[[f64; 2]]; 2] = [
    &[[0.0, 0.0], [0.0, 4.0], [4.0, 4.0], [4.0, 0.0], [0.0, 0.0]],
    &[[1.0, 1.0], [3.0, 1.0], [3.0, 3.0], [1.0, 3.0], [1.0, 1.0]],
];
const EAST: [&[[f64; 2]]; 2] =
    [&[[5.0, 0.0], [5.0, 2.0], [7.0, 0.0], [5.0, 0.0]], &[[8.0, 0.0], [8.0, 2.0], [10.0, 0.0], [8.0, 0.0]]];

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("probes.csv", "at,lon,lat\nrim,0.5,2\nhole,2,2\nedge,1,2\none,5.5,0.5\ntwo,8.5,0.5\nout,7,2\n");
    sandbox
}

#[track_caller]
fn assert_has_both(sandbox: &Sandbox, polygons: &str) -> crate::support::Outcome {
    let outcome = sandbox.ok(&format!("query probes.csv --columns at --id name --polygons {polygons}"));
    assert_eq!(outcome.stdout, "at,name\nrim,west\nedge,west\none,östra\ntwo,östra\n", "{polygons}");
    outcome
}

/// Whatever happens to `file`, reading `polygons` gives an answer or an error, and each of them sometimes.
fn assert_survives_damage(sandbox: &Sandbox, file: &str, polygons: &str) {
    let clean = std::fs::read(sandbox.path(file)).unwrap();
    let rng = &mut fastrand::Rng::with_seed(1);
    let is_read = |_: &usize| {
        sandbox.write(file, damaged(&clean, rng));
        let mut polygons = pointsieve::Polygons::new(sandbox.path(polygons));
        polygons.id = Some("name".into());
        is_answered(&sandbox.path("probes.csv"), pointsieve::Region::Polygons(polygons), "at")
    };
    assert!((1..500).contains(&(0..500).filter(is_read).count()), "{file}");
    sandbox.write(file, clean);
}

#[test]
fn an_unknown_id_lists_the_columns_with_samples() {
    let phrases = ["\"zip\" for --id", "zone (\"01730\", \"01731\")", "name (\"Old Town\""];
    Sandbox::new().fails("query pings.csv --polygons zones.geojson --id zip", 1, &phrases);
}

#[test]
fn polygons_that_miss_the_points_get_a_warning_with_both_extents() {
    let sandbox = sandbox();
    sandbox.ok("build probes.csv -o store");
    for source in ["store", "probes.csv"] {
        let outcome = sandbox.ok(&format!("query {source} --polygons zones.geojson --count --quiet"));
        assert_eq!(outcome.says(&["-71.32", "42.52", "8.5"]).count(), 0);
    }
}

#[test]
fn areas_at_the_antimeridian_read_only_its_two_sides() {
    let sandbox = Sandbox::new();
    let rows: String = (0..36_000).map(|step| format!("{},0.5\n", f64::from(step - 18_000) / 100.0)).collect();
    sandbox.write("belt.csv", format!("lon,lat\n{rows}"));
    sandbox.write("in", "MULTIPOLYGON (((179 0, 180 0, 180 1, 179 1)), ((-180 0, -179 0, -179 1, -180 1)))");
    sandbox.ok("build belt.csv -o store --block-rows 128");
    for region in ["--polygons in", "--bbox 179,0,-179,1"] {
        let summary = sandbox.ok(&format!("query store {region} --json")).summary();
        assert_eq!(summary["rows"], 201);
        assert!(summary["rows_scanned"].as_u64().unwrap() <= 1024, "{summary}");
    }
}
