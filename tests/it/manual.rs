//! The manual's Rust example, as it stands there.

use std::process::Command;

use crate::support::Sandbox;

fn example() -> pointsieve::Result<()> {
    use pointsieve::{Areas, Polygons, QueryOptions, Runtime, Store};

    let runtime = Runtime::default();
    let store = Store::open("store", &runtime)?;
    let mut polygons = Polygons::new("zcta.zip");
    polygons.id = Some("ZCTA5CE20".into());
    let zips = Areas::read(&polygons, &runtime)?;

    let mut options = QueryOptions::default();
    options.conditions.push("speed > 10".into());
    for batch in store.query(&zips.only(&["10001"], &runtime)?, &options)?.batches() {
        println!("{} rows", batch?.num_rows());
    }
    Ok(())
}

#[test]
fn the_rust_example_runs() {
    const IS_INSIDE: &str = "POINTSIEVE_IN_EXAMPLE";
    if std::env::var_os(IS_INSIDE).is_some() {
        return example().unwrap();
    }
    let shown = include_str!("../../docs/rust.md").split("```").nth(1).unwrap().trim_start_matches("rust");
    assert!(include_str!("manual.rs").replace(' ', "").contains(&shown.replace(' ', "")));

    let sandbox = Sandbox::new();
    sandbox.ok("build pings.csv -o store");
    sandbox.write(
        "zcta.zip",
        sandbox.read("zones.geojson").replace("\"zone\"", "\"ZCTA5CE20\"").replace("01731", "10001"),
    );
    let rows =
        sandbox.ok("query store --polygons zones.geojson --id zone --only 01731 --where speed>10").lines().len() - 1;
    // Its paths are relative, so it needs a process of its own.
    let mut inside = Command::new(std::env::current_exe().unwrap());
    inside.args(["--exact", "manual::the_rust_example_runs", "--nocapture"]).env(IS_INSIDE, "");
    let output = inside.current_dir(sandbox.path("")).output().unwrap();
    assert!(rows > 0 && String::from_utf8_lossy(&output.stdout).contains(&format!("{rows} rows")), "{output:?}");
}
