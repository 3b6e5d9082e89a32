//! What a store skips and how little it keeps, with every answer held against the raw files.

use std::ops::Range;

use crate::support::Sandbox;

/// 200 devices that each keep to a place, which for the first half is one small square. Some cells are null.
fn pings(rows: Range<u64>, days: Range<u64>) -> String {
    let line = |row| {
        let mut rng = fastrand::Rng::with_seed(row);
        let device = rng.u32(..200);
        let home = if device < 100 { [1.0; 2] } else { [device % 10, device / 10].map(f64::from) };
        let [x, y] = home.map(|degrees| degrees + f64::from(rng.u32(..if device < 100 { 90 } else { 90_000 })) / 1e5);
        let time = format!("2024-03-{:02} {:02}:{:02}:07", 1 + rng.u64(days.clone()), rng.u32(..24), rng.u32(..60));
        let cells = [
            format!("d{device}"),
            time,
            x.to_string(),
            (rng.f64() - 0.5).to_string(),
            rng.i64(..).to_string(),
            rng.u32(..4).to_string(),
        ];
        format!("{y},{}\n", cells.map(|cell| if rng.u32(..300) == 0 { String::new() } else { cell }).join(","))
    };
    format!("lat,device,time,lon,noise,big,kind\n{}", rows.map(line).collect::<String>())
}

fn share_read(sandbox: &Sandbox, flags: &str) -> f64 {
    let summary = sandbox.ok(&format!("query {flags} --count --json")).summary();
    assert!(summary["rows"].as_u64() > Some(0), "{flags}");
    summary["rows_scanned"].as_f64().unwrap() / summary["source_rows"].as_f64().unwrap()
}

#[test]
fn a_period_or_a_device_reads_little_and_every_value_comes_back() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", pings(0..24_000, 0..30));
    sandbox.ok("build in.csv -o store --block-rows 50 --partition-rows 3000");
    sandbox.ok("build in.csv -o by_place --block-rows 50 --no-time");
    assert!(sandbox.ok("info store").stdout.contains("sliced by time"));
    assert!(sandbox.ok("info by_place").stdout.contains("by place alone"));
    sandbox.ok("verify store");
    let day = "--where time=2024-03-11";
    assert!(
        share_read(&sandbox, &format!("store {day}")) < 0.2 && share_read(&sandbox, &format!("by_place {day}")) > 0.7
    );
    assert!(share_read(&sandbox, &format!("store --bbox 1,1,1.001,1.001 {day}")) < 0.08, "dense rows get more slices");
    assert!(share_read(&sandbox, "store --where device=d155") < 0.3);
    for flags in [
        "",
        "--bbox 1.0003,1,5.5,15.5 --where 'time >= 2024-03-29 or noise > 0.49 or big is null'",
        "--where 'device in (d3, d177) or device is null' --where 'not kind = 2' --columns big,device",
    ] {
        let [raw, stored] =
            ["in.csv", "store"].map(|source| sandbox.ok(&format!("query {source} {flags}")).sorted_rows());
        assert!(raw.len() > 100 && raw == stored, "{flags}");
    }
    for order in ["device,time", "'time desc,device desc'", "kind,big", "'noise desc'"] {
        let flags = format!("--columns {} --order-by {order} --memory 1MiB", order.replace(" desc", ""));
        let [raw, stored] = ["in.csv", "store"].map(|source| sandbox.ok(&format!("query {source} {flags}")).stdout);
        assert!(raw == stored, "{order}");
    }
}

#[test]
fn compaction_keeps_what_daily_appends_skip_and_history_stays_small() {
    let sandbox = Sandbox::new();
    for day in 0..30 {
        sandbox.write(&format!("{day}.csv"), pings(day * 400..day * 400 + 400, day..day + 1));
        sandbox.ok(&format!("build {day}.csv -o store --append --block-rows 20 --where 'kind is null or kind < 9'"));
    }
    let whole = |file: &String| sandbox.read(&format!("store/_pointsieve/manifests/{file}")).contains("\"store\"");
    let manifests = || sandbox.files("store/_pointsieve/manifests");
    assert_eq!((manifests().len(), manifests().into_iter().filter(whole).count()), (30, 3));
    let first_copy = sandbox.read("store/_pointsieve/latest.json");
    sandbox.ok("compact store --full");
    assert!(share_read(&sandbox, "store --where time=2024-03-11") < 0.09);
    assert!(
        sandbox.ok("vacuum store").stderr.contains("removed 0"),
        "a stub still tells when its sets were superseded"
    );
    sandbox.ok("vacuum store --older-than 0s");
    assert_eq!(manifests().into_iter().filter(whole).count(), 1);

    // The copy only saves a listing: one that is stale, damaged or gone changes no answer.
    for copy in [first_copy.as_str(), "{}", ""] {
        sandbox.write("store/_pointsieve/latest.json", copy);
        assert_eq!(sandbox.ok("query store --count").count(), 12_000);
    }
    sandbox.ok("vacuum store");
    std::fs::remove_file(sandbox.path("store/_pointsieve/manifests/0000000031.json")).unwrap();
    sandbox.fails("query store --count", 1, &["--repair"]);
    sandbox.ok("verify store --repair");
    assert_eq!(sandbox.ok("query store --count").count(), 12_000);
    assert!(sandbox.ok("exclusions store").stdout.contains("kind < 9"), "the repair keeps what was remembered");
}

#[test]
fn a_stale_copy_before_a_missing_manifest_hides_no_row() {
    let sandbox = Sandbox::new();
    let append =
        |row: u64| sandbox.run_with("", "build - -o store --append", pings(row..row + 1, 0..1).as_bytes()).succeeded();
    append(0);
    let stale = sandbox.read("store/_pointsieve/latest.json");
    append(1);
    for row in 2..6 {
        append(row);
        let _ = std::fs::remove_file(sandbox.path("store/_pointsieve/manifests/0000000002.json"));
        sandbox.write("store/_pointsieve/latest.json", &stale);
        assert_eq!(sandbox.ok("query store --count").count(), row + 1);
    }
}
