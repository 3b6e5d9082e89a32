//! `query --explain` against the query that it explains, and `info` and `completions`.

use std::fmt::Write;

use serde_json::Value;

use crate::support::{Sandbox, real_data};

pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no count"))
}

/// Points all over the sample's zones and around them. `x` rises eastward, so that conditions can skip pages.
pub fn scattered(rows: u32) -> String {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut text = String::from("id,longitude,latitude,x,day,kind\n");
    for id in 0..rows {
        let x = rng.f64();
        let y = rng.f64();
        let position =
            if id % 997 == 0 { ",".into() } else { format!("{:.6},{:.6}", -71.4 + 0.3 * x, 42.35 + 0.25 * y) };
        writeln!(text, "{id},{position},{x:.3},2024-01-{:02},{}", 1 + id % 28, ["bus", "van"][rng.usize(..2)]).unwrap();
    }
    text
}

/// Returns the plan, having held it against the real query.
#[track_caller]
fn checked_plan(sandbox: &Sandbox, query: &str) -> Value {
    let explained = sandbox.ok(&format!("query {query} --json --explain"));
    let plan = explained.report();
    let real = sandbox.ok(&format!("query {query} --json")).summary();
    let predicted = &plan["predicted"];
    let context = format!("{query}\n{plan}\n{real}");
    assert!((number(&plan["least_rows"])..=number(&plan["most_rows"])).contains(&number(&real["rows"])), "{context}");
    for figure in ["partitions_opened", "blocks_read", "rows_scanned"] {
        assert_eq!(predicted[figure], real[figure], "{figure}: {context}");
    }
    for figure in ["bytes_read", "requests"] {
        let ratio = number(&predicted[figure]) as f64 / number(&real[figure]) as f64;
        let allowed = if predicted["approximate"] == true { 0.7..=1.6 } else { 1.0..=1.0 };
        assert!(allowed.contains(&ratio), "{figure}: {context}");
    }
    assert_eq!(explained.summary()["rows_scanned"], 0);
    plan
}

#[test]
fn plans_agree_with_queries() {
    let sandbox = Sandbox::new();
    sandbox.write("points.csv", scattered(30_000));
    let zones = "--polygons zones.geojson";
    let questions = [
        zones.to_owned(),
        format!("{zones} --count"),
        format!("{zones} --columns longitude,latitude"),
        format!("{zones} --id zone --count"),
        format!("{zones} --id zone --first --columns id --order-by 'x desc' -o out.parquet"),
        format!("{zones} --id zone --no-refine --count"),
        format!("{zones} --id district --keep-unmatched --count"),
        format!("{zones} --invert --count"),
        format!("{zones} --where 'x > 0.5' --count"),
        format!("{zones} --count --by month(day)"),
        "--bbox -180,-90,180,90 --columns kind,id".into(),
        "--bbox -180,-90,180,90 --where 'x < 0.1' --where 'kind = van'".into(),
        "--unlocated".into(),
    ];
    let layouts = [
        "--block-rows 16 --partition-rows 20000",
        "--block-rows 100 --partition-rows 1000 --sort s2 --decimals 6",
        "--block-rows 500 --sort none",
    ];
    for layout in layouts {
        sandbox.ok(&format!("build points.csv -o store --overwrite {layout}"));
        questions.iter().for_each(|question| drop(checked_plan(&sandbox, &format!("store {question}"))));
    }
}

#[test]
fn small_blocks_give_tight_bounds() {
    let sandbox = Sandbox::new();
    sandbox.write("points.csv", scattered(30_000));
    sandbox.ok("build points.csv -o store --block-rows 10 --partition-rows 200");
    let plan = checked_plan(&sandbox, "store --polygons zones.geojson --count");
    assert!(number(&plan["most_rows"]) < 2 * number(&plan["least_rows"]), "{plan}");
    for (unit, total) in [("partitions", 150), ("blocks", 3000), ("source_rows", 30_000)] {
        let classes = ["skipped", "inside", "crossed"].map(|class| number(&plan[unit][class]));
        assert!(classes.iter().all(|&count| count > 0) && classes.iter().sum::<u64>() == total, "{unit}: {plan}");
    }
    assert_eq!(plan["predicted"]["blocks_read"], plan["blocks"]["crossed"]);
    assert_eq!(plan["predicted"]["approximate"], false);
    assert!(sandbox.ok("query store --bbox -180,-90,180,90 --explain").stdout.contains("exactly 29,969 rows"));
    assert!(sandbox.ok("query store --bbox 0,0,1,1 --explain").stdout.contains("exactly 0 rows"));
}

/// Spoils the first partition's first page, and nothing of the index.
pub fn spoil_points(sandbox: &Sandbox) {
    let file = format!("store/{}", sandbox.files("store")[0]);
    let mut bytes = std::fs::read(sandbox.path(&file)).unwrap();
    bytes[4..100].fill(0xff);
    sandbox.write(&file, bytes);
}

#[test]
fn explaining_reads_no_points_and_writes_no_result() {
    let sandbox = Sandbox::new();
    sandbox.ok("build pings.csv -o store");
    spoil_points(&sandbox);
    sandbox.fails("query store --polygons zones.geojson", 1, &["damaged"]);
    assert!(sandbox.ok("query store --polygons zones.geojson --explain -o out.csv").stdout.contains("will read"));
    assert!(!sandbox.path("out.csv").exists());
    sandbox.fails("query store --polygons zones.geojson --explain --columns nope", 1, &["nope", "--columns"]);
    assert!(sandbox.ok("query pings.csv --polygons zones.geojson --explain").stdout.contains("scan 1 file whole"));
}

#[test]
#[cfg_attr(not(real_data), ignore = "needs POINTSIEVE_DATA")]
fn plans_agree_with_queries_on_real_data() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("build {} -o store --partition-rows 100000", real_data("ncss_earthquakes.parquet")));
    let zips = format!("store --polygons {} --id zip", real_data("zcta.parquet"));
    checked_plan(&sandbox, &format!("{zips} --polygons-where 'number(zip) > 95000' --count"));
    checked_plan(&sandbox, &format!("{zips} --only 95461,93546,94110 -o out.parquet"));
}

#[test]
fn info_gives_the_sizes_and_the_balance() {
    let sandbox = Sandbox::new();
    sandbox.ok("build pings.csv -o store --partition-rows 700 --sort h3");
    let info = sandbox.ok("info store --json").report();
    assert_eq!((&info["sort"], number(&info["sets"]), number(&info["appended_rows"])), (&"h3".into(), 1, 0));
    assert_eq!(["least", "most"].map(|end| number(&info["balance"]["rows"][end])), [666, 667]);
    let sizes = sandbox.files("store").into_iter().filter(|name| name.ends_with(".parquet"));
    let largest = sizes.map(|name| sandbox.path("store").join(name).metadata().unwrap().len()).max();
    assert_eq!(info["balance"]["bytes"]["most"].as_u64(), largest);
    let text = sandbox.ok("info store").stdout;
    for phrase in ["set by --partition-rows", "row group", "666 to 667 rows", "nothing awaits compaction"] {
        assert!(text.contains(phrase), "{text}");
    }

    sandbox.write("more.csv", "longitude,latitude,time\n1,2,2024-02-01T00:00:00Z\n3,4,2024-02-01T00:00:00Z\n");
    sandbox.ok("build more.csv -o store --append --sort h3");
    let grown = sandbox.ok("info store --json").report();
    assert_eq!((number(&grown["sets"]), number(&grown["appended_rows"]), &grown["balance"]), (2, 2, &info["balance"]));
    assert_eq!(number(&grown["appended_bytes"]), number(&grown["bytes"]) - number(&info["bytes"]));
    assert!(sandbox.ok("info store").stdout.contains("in 1 segment, awaiting pointsieve compact"));
    checked_plan(&sandbox, "store --bbox -180,-90,180,90");
    sandbox.ok("compact store --full");
    assert_eq!(sandbox.ok("info store --json").report()["appended_rows"], 0);

    sandbox.write("empty.csv", "longitude,latitude\n");
    sandbox.ok("build empty.csv -o empty");
    assert!(sandbox.ok("info empty --json").report()["balance"].is_null());
}

#[test]
fn every_shell_gets_completions_and_every_command_an_example() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        assert!(sandbox.ok(&format!("completions {shell}")).stdout.contains("no-refine"), "{shell}");
    }
    sandbox.fails("completions csh", 2, &["bash"]);
    for command in ["build", "query", "bench", "map", "info", "completions"] {
        let help = sandbox.ok(&format!("{command} --help")).stdout;
        assert!(
            help.split_once("Example").is_some_and(|(_, rest)| rest.contains(&format!("pointsieve {command}"))),
            "{help}"
        );
    }
}
