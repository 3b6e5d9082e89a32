//! Aggregates, keys, limits, and counts that are ready to hand over. scripts/interop holds random ones against DuckDB.

use std::sync::Arc;

use arrow_array::{ArrayRef, Decimal128Array, Float64Array, Int64Array, RecordBatch, UInt64Array};
use serde_json::{Value, json};

use crate::conditions::{BY_NAME, Events};
use crate::support::{Sandbox, random_points};

#[test]
fn figures_follow_the_count_and_every_area_is_listed() {
    let events = Events::new();
    events.assert_gives(
        &format!("{BY_NAME} --agg distinct(kind),sum(row),mean(mag) --agg MAX(Time) --agg min(number(zip))"),
        "name,count,distinct_kind,sum_row,mean_mag,max_time,min_zip west,3,2,6,5.5,2021-03-31T23:30:00Z,1730 \
         east,2,2,7,NaN,2021-04-01T04:30:00Z,1730 bare,0,0,,,,",
    );
    events.assert_gives("--agg sum(ok),min(kind)", "count,sum_ok,min_kind 6,3,O'Brien");
    events.assert_gives("--agg sum(mag) --where row>9", "count,sum_mag 0,");
    events.assert_gives("--count", "6");
}

#[test]
fn a_wrong_figure_or_key_is_told_what_would_do() {
    let Events(sandbox) = Events::new();
    for (flags, status, phrase) in [
        ("--agg avg(mag)", 2, "distinct, sum, mean, min, max"),
        ("--agg sum(depth)", 1, "\"mag\""),
        ("--agg sum(zip)", 1, "sum(number(zip))"),
        ("--agg mean(time)", 1, "min, max, count and distinct"),
        ("--count --by minute(time)", 2, "hour_of_day"),
        ("--count --by h3(16)", 2, "h3(0) to h3(15)"),
        ("--count --by hour(day)", 1, "\"time\""),
        ("--count --by kind --order-by size", 1, "\"count\""),
        ("--count --polygon-geometry", 2, "--id"),
        ("--count -o counts.geojson", 2, "--polygon-geometry"),
        ("--suppress-below 3", 2, "--count"),
        ("--invert", 2, "--polygons"),
    ] {
        sandbox.fails(&format!("query store {flags}"), status, &[phrase]);
    }
}

#[test]
fn an_hour_that_the_clocks_repeat_is_two_periods_and_one_hour_of_the_day() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "lon,lat,t\n0,0,2024-11-03 05:10:00\n0,0,2024-11-03 06:10:00\n0,0,2024-12-31 03:00:00\n");
    let by = |keys: &str| {
        sandbox.ok(&format!("query in.csv --count --input-timezone UTC --timezone America/New_York --by {keys}"))
    };
    let hours = ["2024-11-03T01:00:00-04:00,1", "2024-11-03T01:00:00-05:00,1", "2024-12-30T22:00:00-05:00,1"];
    assert_eq!(by("hour(t)").says(&["keys are in America/New_York"]).lines()[1..], hours);
    assert_eq!(by("week(t),day_of_week(t),hour_of_day(t)").lines()[1..], ["2024-W44,7,1,2", "2025-W01,1,22,1"]);
    let plain = sandbox.ok("query in.csv --count --by hour(t) --limit 1");
    assert_eq!(plain.says(&["UTC", "--timezone"]).lines()[1..], ["2024-11-03T05:00:00,1"]);
}

#[test]
fn integers_and_decimals_are_summed_exactly_or_not_at_all() {
    let sandbox = Sandbox::new();
    let zeros: ArrayRef = Arc::new(Float64Array::from(vec![0.0; 3]));
    let columns: [(_, ArrayRef); 5] = [
        ("lon", zeros.clone()),
        ("lat", zeros),
        ("n", Arc::new(Int64Array::from(vec![i64::MAX, 5, -9]))),
        ("u", Arc::new(UInt64Array::from(vec![u64::MAX - 3, 1, 2]))),
        ("fare", Arc::new(Decimal128Array::from(vec![10, 20, 999]).with_precision_and_scale(3, 2).unwrap())),
    ];
    sandbox.write_parquet("in.parquet", &RecordBatch::try_from_iter(columns).unwrap());
    let sums = sandbox.ok("query in.parquet --agg sum(n),sum(u),sum(fare),mean(fare)");
    assert_eq!(sums.lines()[1], format!("3,{},{},10.29,3.43", i64::MAX - 4, u64::MAX));
    sandbox.fails("query in.parquet --agg sum(n) --where n>0 -o out.csv", 1, &["sum_n", "overflows"]);
    assert!(!sandbox.path("out.csv").exists());
}

#[test]
fn counts_are_ordered_limited_and_suppressed() {
    let events = Events::new();
    events.assert_gives(&format!("{BY_NAME} --count --order-by count --limit 2"), "name,count bare,0 east,2");
    let busiest = "--by kind --agg distinct(zip) --order-by 'distinct(zip) desc,kind desc' --limit 2";
    events.assert_gives(busiest, "kind,count,distinct_zip eq,3,3 quarry blast,1,1");
    events
        .assert_gives("--count --by zip --suppress-below 2", "zip,count 01730,2 90210,2")
        .says(&["suppressed 2 groups"]);
    let few = events.assert_gives(
        "--by ok --agg max(row),distinct(kind) --suppress-below 2 --json",
        "ok,count,max_row,distinct_kind",
    );
    assert_eq!(few.summary()["groups_suppressed"], 3);
}

#[test]
fn a_limit_stops_the_scan_and_a_bare_count_reads_no_block() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", random_points(0..40_000));
    sandbox.ok("build in.csv -o store --partition-rows 500");
    for source in ["store", "in.csv --memory 1MiB"] {
        for flags in ["", "--where row>100", "--order-by 'lat desc'"] {
            let all = sandbox.ok(&format!("query {source} {flags}"));
            for limit in [0, 7, 1_300] {
                let some = sandbox.ok(&format!("query {source} {flags} --limit {limit} --threads 2 --json"));
                assert_eq!(some.lines(), all.lines()[..=limit]);
                assert_eq!(some.summary()["rows"], limit);
                assert!(flags.contains("order") || some.summary()["rows_scanned"].as_u64().unwrap() < 20_000);
            }
        }
    }
    assert_eq!(sandbox.ok("query store --count --json").summary()["blocks_read"], 0);
    sandbox.write("bad.csv", random_points(0..40_000) + "1,2,3,4\n");
    sandbox.ok("query bad.csv --limit 1 --rejects rejects.txt --memory 1MiB");
    assert_eq!(sandbox.read("rejects.txt"), "1,2,3,4\n");
}

#[test]
fn a_count_has_the_outlines_of_its_areas_or_cells() {
    let events = Events::new();
    let expected = "name,count,geometry west,3,\"POLYGON((0 0,1 0,1 1,0 1,0 0))\"";
    events.assert_gives(&format!("{BY_NAME} --count --polygon-geometry --limit 1"), expected);
    let cells = events.0.ok("query store --count --by geohash(1) --polygon-geometry --format geojson");
    let features = &serde_json::from_str::<Value>(&cells.stdout).unwrap()["features"];
    assert_eq!(features[0]["properties"], json!({"geohash(1)": "s", "count": 5}));
    assert_eq!(features[0]["geometry"]["coordinates"], json!([[[0., 0.], [45., 0.], [45., 45.], [0., 45.], [0., 0.]]]));
    assert_eq!(features[1]["geometry"], Value::Null);
    // What it writes is a file of polygons again.
    events.0.ok(&format!("query store {BY_NAME} --count --polygon-geometry -o counts.parquet"));
    events.assert_gives("--polygons counts.parquet --id name --count", "name,count west,3 east,2 bare,0");
}

#[test]
fn a_spreadsheet_gets_times_that_excel_takes_and_a_warning_past_its_last_row() {
    let Events(sandbox) = Events::new();
    let times = sandbox.ok("query events.csv --columns time,day --limit 1 --spreadsheet");
    assert_eq!(times.says(&["\"time\" are in UTC"]).lines()[1], "2021-02-28 23:59:59,2021-02-28");
    let zeros: ArrayRef = Arc::new(Float64Array::from(vec![1.0; 1 << 20]));
    sandbox
        .write_parquet("many.parquet", &RecordBatch::try_from_iter([("lon", zeros.clone()), ("lat", zeros)]).unwrap());
    let line = "query many.parquet --columns lon --spreadsheet -q -o out.csv";
    sandbox.ok(line).says(&["1,048,577 rows", "1,048,576"]);
    assert!(!sandbox.ok(&format!("{line} --limit 1048575")).stderr.contains("Excel"));
}
