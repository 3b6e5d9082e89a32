//! Building a store.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, ListBuilder, MapBuilder, StringBuilder};
use arrow_array::{ArrayRef, Decimal128Array, Float64Array, RecordBatch, StructArray, TimestampNanosecondArray};

use crate::support::{Sandbox, WORLD, random_points};

fn partition_rows(sandbox: &Sandbox, store: &str) -> Vec<usize> {
    let files = sandbox.ok(&format!("info {store} --files"));
    files.lines().iter().map(|file| sandbox.read_parquet(file).num_rows()).collect()
}

#[test]
fn a_store_holds_every_row_and_nothing_is_left_over() {
    let sandbox = Sandbox::new();
    let summary = sandbox.ok("build pings.csv -o store --partition-rows 300 --temp-dir scratch --json").summary();
    let info = sandbox.ok("info store --json").report();
    for (field, value) in [("rows", 2000), ("unlocated_rows", 0), ("partitions", 7), ("format_version", 3)] {
        assert_eq!((&summary[field], &info[field]), (&value.into(), &value.into()), "{field}");
    }
    let files = sandbox.files("store");
    assert_eq!((files.len(), sandbox.files("scratch").len()), (7 + 5, 0), "{files:?}");
    let size = |file: &String| sandbox.path("store").join(file).metadata().unwrap().len();
    assert_eq!(info["bytes"], files.iter().filter(|file| !file.ends_with(".json")).map(size).sum::<u64>());
    assert_eq!(partition_rows(&sandbox, "store"), [285, 286, 286, 285, 286, 286, 286]);
    assert_eq!(
        sandbox.ok(&format!("query store {WORLD}")).sorted_rows(),
        sandbox.ok(&format!("query pings.csv {WORLD}")).sorted_rows()
    );
}

#[test]
fn sorts_are_stable_and_none_keeps_the_input_order() {
    let sandbox = Sandbox::new();
    let lines: Vec<_> = (0..60_000).map(|row| format!("{row},{},1", row * 7 % 3)).collect();
    sandbox.write("p.csv", format!("row,lon,lat\n{}\n", lines.join("\n")));
    sandbox.ok("build p.csv -o none --sort none --memory 1MiB --partition-rows 7000");
    assert_eq!(sandbox.ok(&format!("query none {WORLD}")).lines()[1..], lines);
    sandbox.ok("build p.csv -o sorted --sort geohash --memory 1MiB --partition-rows 7000");
    let mut expected = lines.clone();
    expected.sort_by_key(|line| line.split(',').nth(1).map(String::from));
    assert_eq!(sandbox.ok(&format!("query sorted {WORLD}")).lines()[1..], expected);
}

#[test]
fn a_million_copies_of_one_point_make_equal_partitions() {
    let sandbox = Sandbox::new();
    sandbox.write("p.csv", format!("lon,lat\n{}", "-71.5,42.5\n".repeat(1_000_000)));
    sandbox.ok("build p.csv -o store --partition-rows 125000 --memory 32MiB");
    assert_eq!(partition_rows(&sandbox, "store"), [125_000; 8]);
    assert_eq!(sandbox.ok("query store --bbox -71.5,42.5,-71.5,42.5 --count").count(), 1_000_000);
}

#[test]
fn five_thousand_runs_and_partitions_need_few_open_files() {
    let sandbox = Sandbox::new();
    for file in 0..5000i32 {
        // A run has one schema, so these cannot share one.
        let names = ["lon,lat,a", "lon,lat,b"][file as usize % 2];
        sandbox.write(
            &format!("in/{file:04}.csv"),
            format!("{names}\n{},{},1\n{},1,1\n", file % 170, file % 80, -(file % 90) - 1),
        );
    }
    let run = |line: &str| sandbox.run_with("ulimit -n 64", line, &[]).succeeded();
    let summary = run("build in -o store --partition-rows 2 --threads 4 --json").summary();
    assert_eq!((&summary["runs"], &summary["partitions"]), (&5000.into(), &5000.into()));
    assert_eq!(run(&format!("query store {WORLD}")).sorted_rows(), run(&format!("query in {WORLD}")).sorted_rows());
}

#[test]
fn a_bbox_crops_and_says_how_many_rows_it_dropped() {
    let sandbox = Sandbox::new();
    sandbox.write("p.csv", "lon,lat\n1,1\n2,2\n3,3\nNA,NA\n");
    sandbox.ok("build p.csv -o store --bbox -1,-1,2,2").says(&["2 rows from 1 file", "2 dropped by --bbox"]);
    assert_eq!(sandbox.ok(&format!("query store {WORLD}")).sorted_rows(), ["1,1", "2,2"]);
}

#[test]
fn no_rows_and_no_matches_give_an_empty_result_with_its_schema() {
    let sandbox = Sandbox::new();
    sandbox.write("empty.csv", "name,lon,lat\n");
    sandbox.write("far.csv", "name,lon,lat\na,1,2\n");
    for input in ["empty", "far"] {
        sandbox.ok(&format!("build {input}.csv -o {input}"));
        sandbox.ok(&format!("verify {input}"));
        let query = format!("query {input} --polygons zones.geojson --id zone");
        assert_eq!(sandbox.ok(&query).stdout, "name,lon,lat,zone\n");
        assert_eq!(sandbox.ok(&format!("{query} --count --only 01730")).stdout, "zone,count\n01730,0\n");
        sandbox.ok(&format!("{query} -o result.parquet"));
        let result = sandbox.read_parquet("result.parquet");
        assert_eq!((result.num_rows(), result.num_columns()), (0, 5));
    }
}

#[test]
fn nanoseconds_decimals_and_nested_columns_come_back_unchanged() {
    let sandbox = Sandbox::new();
    let rows = 0..30_000i32;
    let mut lists = ListBuilder::new(Int32Builder::new());
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    for row in rows.clone() {
        lists.append_option((row % 5 > 0).then(|| (0..row % 4).map(|item| (item != 1).then_some(row))));
        maps.keys().append_value(format!("k{row}"));
        maps.values().append_value(row);
        maps.append(true).unwrap();
    }
    let times =
        TimestampNanosecondArray::from_iter_values(rows.clone().map(|row| 1_600_000_000_000_000_001 + i64::from(row)));
    let amounts = Decimal128Array::from_iter(rows.clone().map(|row| (row % 3 > 0).then_some(i128::from(row) << 80)));
    let lists: ArrayRef = Arc::new(lists.finish());
    let degrees = |step: i32| {
        Arc::new(Float64Array::from_iter_values(rows.clone().map(|row| f64::from(row * step % 8999) / 100.0)))
    };
    let input = RecordBatch::try_from_iter([
        ("time", Arc::new(times.with_timezone("Europe/Paris")) as ArrayRef),
        ("nested", Arc::new(StructArray::try_from(vec![("list", lists.clone())]).unwrap())),
        ("lon", degrees(37)),
        ("amount", Arc::new(amounts.with_precision_and_scale(38, 9).unwrap())),
        ("list", lists),
        ("map", Arc::new(maps.finish())),
        ("lat", degrees(91)),
    ]);
    let input = input.unwrap();
    sandbox.write_parquet("p.parquet", &input);
    sandbox.ok("build p.parquet -o store --memory 2MiB --block-rows 100");
    sandbox.ok(&format!("query store {WORLD} --order-by time --no-geometry -o all.parquet"));
    assert!(sandbox.read_parquet("all.parquet") == input);
    let part = |source: &str| sandbox.ok(&format!("query {source} --bbox 10,10,30,40")).sorted_rows();
    assert!(part("store").len() > 1000 && part("store") == part("p.parquet"));
}

#[test]
fn a_zip_code_stays_text() {
    let sandbox = Sandbox::new();
    sandbox.write("p.csv", "zip,lon,lat\n90210,1,1\n01730,1,1\n");
    sandbox.ok("build p.csv -o store");
    assert_eq!(sandbox.ok(&format!("query store {WORLD}")).sorted_rows(), ["01730,1,1", "90210,1,1"]);
}

#[test]
fn only_a_store_is_ever_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.ok("build pings.csv -o store");
    sandbox.fails("build missing.csv -o store", 1, &["store: a store is already there", "--overwrite"]);
    sandbox.write("papers/thesis.parquet", "mine");
    sandbox.fails("build pings.csv -o papers --overwrite", 1, &["papers", "not a store", "thesis.parquet"]);
    sandbox.fails("build pings.csv -o zones.geojson --overwrite", 1, &["zones.geojson: it is a file"]);

    sandbox.write("store/notes.parquet", "mine");
    sandbox.write("one.csv", "lon,lat\n1,1\n");
    sandbox.ok("build one.csv -o store --overwrite").says(&["vacuum"]);
    sandbox.ok("vacuum store --older-than 0s");
    assert_eq!(sandbox.ok(&format!("query store {WORLD}")).stdout, "lon,lat\n1,1\n");
    assert_eq!(
        sandbox.files("store").iter().filter(|file| file.ends_with(".parquet") && !file.contains("_delta_log")).count(),
        2
    );
    assert_eq!([sandbox.read("store/notes.parquet"), sandbox.read("papers/thesis.parquet")], ["mine"; 2]);
}

#[test]
fn a_build_that_fails_on_its_input_leaves_what_was_there() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.csv", random_points(0..50_000) + "1,2\n");
    sandbox.fails("build bad.csv -o new --memory 1MiB", 1, &["bad.csv, line 50002", "--rejects"]);
    assert!(!sandbox.path("new").exists());
    sandbox.ok("build pings.csv -o store");
    let before = sandbox.files("store");
    sandbox.fails("build bad.csv -o store --overwrite --memory 1MiB", 1, &["bad.csv, line 50002"]);
    assert_eq!(sandbox.files("store"), before);
}

#[test]
fn wrong_files_and_flags_get_one_clear_message() {
    let sandbox = Sandbox::new();
    sandbox.fails("build nothing.csv -o store", 1, &["nothing.csv", "check the path"]);
    sandbox.fails(
        "build pings.csv -o store --lon x --lat latitude",
        1,
        &["pings.csv", "no column \"x\"", "\"longitude\""],
    );
    sandbox.fails("build pings.csv -o ftp://bucket/store", 2, &["ftp:// is not supported"]);
    for flags in [
        "--sort z",
        "--threads 0",
        "--memory 5",
        "--partition-rows 0",
        "--bbox 1,2,3",
        "--append --overwrite",
        "--batch-id 1",
    ] {
        sandbox.fails(&format!("build pings.csv -o store {flags}"), 2, &["error"]);
    }
    assert!(!sandbox.path("store").exists());
}
