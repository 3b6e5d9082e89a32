//! `bench`: its figures against real queries, its page, and its tidiness. No test rests on a time.

use serde_json::Value;

use crate::explain::{number, scattered};
use crate::support::{Outcome, Sandbox};

/// Runs it with a scratch folder, which must be empty again afterwards.
fn bench(sandbox: &Sandbox, arguments: &str) -> Outcome {
    std::fs::create_dir_all(sandbox.path("scratch")).unwrap();
    let outcome = sandbox.run(&format!("bench {arguments} --temp-dir scratch"));
    assert_eq!(std::fs::read_dir(sandbox.path("scratch")).unwrap().count(), 0);
    outcome
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

#[test]
fn every_strategy_is_measured_against_a_whole_scan() {
    let sandbox = Sandbox::new();
    sandbox.write("points.csv", scattered(4_000));
    let report = bench(&sandbox, "points.csv --polygons zones.geojson --json").succeeded().says(&["of disk"]).report();
    let names: Vec<_> = each(&report["strategies"]).map(|strategy| strategy["name"].as_str().unwrap()).collect();
    assert_eq!(
        names.join("; "),
        "unsorted; geohash; geohash, no refine; hilbert; hilbert, no refine; s2; s2, no refine; h3; h3, no refine"
    );
    let count = |flag| sandbox.ok(&format!("query points.csv --polygons zones.geojson --count {flag}")).count();
    let exact = count("");
    let loose = count("--no-refine");
    let baseline = &report["strategies"][0];
    let seconds = |of: &Value, field: &str| of[field].as_f64().unwrap();
    for strategy in each(&report["strategies"]) {
        let queries = &strategy["queries"];
        let refine = strategy["refine"] == true;
        assert_eq!(each(queries).map(|timing| number(&timing["polygons"])).collect::<Vec<_>>(), [1, 4]);
        assert_eq!(queries[1]["rows"], if refine { exact } else { loose });
        assert_eq!(queries[1]["excess_rows"].as_u64(), (!refine).then_some(loose - exact));
        assert_eq!(queries[0]["rows_scanned"] == 4_000, strategy == baseline);
        assert!(number(&report["disk_bytes"]) > number(&strategy["bytes"]));

        let build = seconds(strategy, "build_seconds");
        let parts = ["key_seconds", "sort_seconds", "write_seconds"].map(|part| seconds(strategy, part));
        assert!((parts.iter().sum::<f64>() - build).abs() < 1e-9 && parts[2] > 0.0, "{strategy}");
        assert_eq!(parts[0] == 0.0, strategy == baseline);
        for (ours, theirs) in each(queries).zip(each(&baseline["queries"])) {
            assert!(["least_seconds", "seconds", "most_seconds"].map(|field| seconds(ours, field)).is_sorted());
            let saved = seconds(theirs, "seconds") - seconds(ours, "seconds");
            match ours["payback_queries"].as_f64() {
                Some(queries) => assert!((queries - 1.0) * saved < build && build <= queries * saved, "{ours}"),
                None => assert!(saved <= 0.0, "{ours}"),
            }
        }
    }
}

#[test]
fn generated_data_needs_no_arguments() {
    let table = bench(&Sandbox::new(), "--rows 1200").succeeded().stdout;
    for phrase in
        ["1,200 points", "1 polygon ", " 10 polygons", "with points", "keys", "paid for itself", "excess", "opened"]
    {
        assert!(table.contains(phrase), "{phrase}: {table}");
    }
}

#[test]
fn a_sample_follows_its_seed_and_keeps_columns_whose_type_shows_late() {
    let sandbox = Sandbox::new();
    sandbox.write("points.csv", scattered(20_000) + "last,-71.3,42.5,0.5,2024-01-01,van\n");
    let sampled = |flags: &str| {
        let report =
            bench(&sandbox, &format!("points.csv --polygons zones.geojson --json {flags}")).succeeded().report();
        [&report["rows"], &report["strategies"][0]["queries"][1]["rows"]].map(number)
    };
    let first = sampled("--sample 0.05 --threads 1");
    assert!((880..1_120).contains(&first[0]), "{first:?}");
    assert_eq!(sampled("--sample 5% --threads 3"), first);
    assert_ne!(sampled("--sample 0.05 --seed 2"), first);
}

#[test]
fn the_page_is_self_contained_and_names_stay_text() {
    let sandbox = Sandbox::new();
    sandbox.write("<img src=x>.csv", sandbox.read("pings.csv").replacen("speed", "<script>a&b</script>", 1));
    bench(&sandbox, "'<img src=x>.csv' --polygons zones.geojson --report page.html").succeeded();
    let page = sandbox.read("page.html");
    assert!(page.contains("&lt;img src=x&gt;.csv") && page.contains("&lt;script&gt;a&amp;b&lt;/script&gt;"));
    assert!(["<img", "<script", "url(", "href=\"h", "NaN"].iter().all(|text| !page.contains(text)));
    assert_eq!((page.matches("<svg").count(), page.matches("<table").count()), (3 + 5, 7));
}

#[test]
fn mistakes_are_named_and_leave_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("empty.csv", "lon,lat\n");
    for (arguments, status, phrase) in [
        ("pings.csv", 2, "--polygons"),
        ("--polygons zones.geojson", 2, "files of points"),
        ("- --polygons zones.geojson", 2, "pipe"),
        ("--sample 1.5", 2, "fraction"),
        ("--report pings.csv", 2, ".html"),
        ("--report missing/page.html", 1, "missing/page.html"),
        ("empty.csv --polygons zones.geojson --report page.html", 1, "no row"),
        ("pings.csv --polygons zones.geojson --sample 1e-12", 1, "larger fraction"),
    ] {
        assert_eq!(bench(&sandbox, arguments).says(&[phrase]).status, Some(status), "{arguments}");
    }
    assert_eq!(sandbox.files(""), ["empty.csv", "pings.csv", "zones.geojson"]);
}

#[test]
fn only_polygons_that_hold_points_are_timed_and_a_time_adds_a_period() {
    let sandbox = Sandbox::new();
    let square = |x: i32| format!("POLYGON(({x} 40,{} 40,{} 45,{x} 45))\n", x + 1, x + 1);
    sandbox.write("areas.wkt", (-120..-20).map(square).collect::<String>());
    let report = bench(&sandbox, "pings.csv --polygons areas.wkt --json").succeeded().report();
    assert_eq!([&report["polygons"], &report["polygons_with_points"]], [100, 1]);
    for strategy in each(&report["strategies"]) {
        assert_eq!(each(&strategy["queries"]).map(|timing| number(&timing["rows"])).collect::<Vec<_>>(), [2_000]);
        assert_eq!(strategy["period_query"]["rows"], 201);
        assert!(strategy["period_query"]["condition"].as_str().unwrap().starts_with("\"time\" between '2024-"));
    }
    assert!(bench(&sandbox, "pings.csv --polygons areas.wkt").stdout.contains("1 in a period"));
    sandbox.write("far.wkt", square(0));
    bench(&sandbox, "pings.csv --polygons far.wkt").succeeded().says(&["no polygon holds a point"]);
}
