//! What a query means, and what it reads.

use std::io::Read;

use crate::support::{Sandbox, WORLD, random_points, real_data};

const SQUARES: &str = "id,wkt\nb,\"POLYGON((0 0,2 0,2 2,0 2,0 0))\"\na,\"POLYGON((2 0,4 0,4 2,2 2,2 0))\"\n\
                       b,\"POLYGON((1 0,2 0,2 3,1 0))\"\nempty,\"POLYGON((8 8,9 8,9 9,8 8))\"\n";

#[test]
fn a_filter_gives_each_row_once_and_a_join_once_for_each_id() {
    let sandbox = Sandbox::new();
    sandbox.write("areas.csv", SQUARES);
    sandbox.write("p.csv", "id,lon,lat\nleft,1.5,1\nborder,2,1\nright,3,1\ncorner,1,2.5\nout,5,5\n");
    sandbox.ok("build p.csv -o store --sort none");
    for source in ["store", "p.csv"] {
        let query = |flags: &str| sandbox.ok(&format!("query {source} --polygons areas.csv {flags}"));
        assert_eq!(query("--columns id").lines(), ["id", "left", "border", "right"]);
        assert_eq!(query("--columns id --no-refine").lines(), ["id", "left", "border", "right", "corner"]);
        assert_eq!(query("--count").count(), 3);
        let join = query("--id id --columns lat,id");
        assert_eq!(
            join.says(&["2 share an id"]).lines(),
            ["lat,id,polygon_id", "1,left,b", "1,border,b", "1,border,a", "1,right,a"]
        );
        assert_eq!(query("--id id --count").lines(), ["id,count", "b,2", "a,2", "empty,0"]);
        assert_eq!(query("--id id --count --first").lines(), ["id,count", "b,2", "a,1", "empty,0"]);
        assert_eq!(
            query("--id id --count --only a,z --quiet").says(&["warning", "\"z\""]).lines(),
            ["id,count", "a,2"]
        );
        assert_eq!(query("--quiet").stderr, "");
    }
    sandbox.fails("query store --polygons areas.csv --id id --first --no-refine", 2, &["--first", "--no-refine"]);
    assert_eq!(sandbox.ok("query store").sorted_rows().len(), 5);
    sandbox.fails("query store --polygons areas.csv --columns speed", 1, &["store", "no column \"speed\"", "\"lon\""]);
}

#[test]
fn a_row_with_no_position_in_a_covered_block_matches_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("p.csv", "name,lon,lat\na,1,1\nb,NaN,1\nc,,\nd,1.5,n/a\ne,1,999\nf,1.5,1.5\ng,1.2,1.2\n");
    sandbox.write("square.wkt", "POLYGON((0 0,2 0,2 2,0 2,0 0))");
    for sort in ["none", "hilbert"] {
        assert_eq!(sandbox.ok(&format!("build p.csv -o {sort} --sort {sort} --json")).summary()["unlocated_rows"], 4);
        let count = sandbox.ok(&format!("query {sort} --polygons square.wkt --count --json"));
        assert_eq!((count.count(), &count.summary()["blocks_read"]), (3, &0.into()));
        assert_eq!(
            sandbox.ok(&format!("query {sort} --polygons square.wkt --columns name")).sorted_rows(),
            ["a", "f", "g"]
        );
        assert_eq!(
            sandbox.ok(&format!("query {sort} --unlocated")).sorted_rows(),
            ["b,NaN,1", "c,,", "d,1.5,", "e,1,999"]
        );
    }
}

#[test]
fn only_the_pages_that_a_shape_touches_are_read() {
    let sandbox = Sandbox::new();
    sandbox.write("p.csv", random_points(0..200_000));
    let bytes = sandbox.ok("build p.csv -o store --partition-rows 20000 --block-rows 128 --json").summary()["bytes"]
        .as_u64()
        .unwrap();
    let figures = |polygon: &str, flags: &str| {
        sandbox.write("area.wkt", format!("POLYGON(({polygon}))"));
        let summary = sandbox.ok(&format!("query store --polygons area.wkt --json {flags}")).summary();
        ["rows", "rows_scanned", "partitions_opened", "bytes_read"].map(|field| summary[field].as_u64().unwrap())
    };
    let [rows, scanned, opened, read] = figures("1 1,2 1,2 2,1 2,1 1", "--columns lon,lat");
    assert!(rows > 1800 && scanned < 3 * rows && opened <= 3 && read < bytes / 20, "{rows} {scanned} {opened} {read}");
    // Its box is the whole store.
    let [rows, scanned, ..] = figures("0 0,10 9.9,10 10,0 0.1,0 0", "");
    assert!(rows > 1800 && scanned < 20_000, "{rows} {scanned}");
    let [rows, scanned, ..] = figures("1 1,9 1,9 9,1 9,1 1", "--count");
    assert!(scanned < rows / 4, "{rows} {scanned}");
}

#[test]
fn the_order_does_not_depend_on_the_threads_and_a_closed_pipe_is_no_failure() {
    let sandbox = Sandbox::new();
    sandbox.write("p.csv", random_points(0..100_000));
    sandbox.ok("build p.csv -o store --partition-rows 3000");
    let query = |threads: u32| sandbox.ok(&format!("query store --bbox 1,1,9,7 --threads {threads}")).stdout;
    assert!(query(1) == query(7));

    let mut child = sandbox.command("", &format!("query store {WORLD} --quiet")).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
#[cfg_attr(not(real_data), ignore = "needs POINTSIEVE_DATA")]
fn real_points_match_real_zip_codes_as_geos_has_it() {
    let sandbox = Sandbox::new();
    let zips = real_data("zcta.parquet");
    let expected = [
        ("blockgroup_centers_2020.csv.gz", 241_409),
        ("ncss_earthquakes.parquet", 472_954),
        ("geonames_us_cities500.csv.gz", 21_769),
    ];
    for (points, matched) in expected {
        sandbox.ok(&format!("build {} -o store --overwrite", real_data(points)));
        assert_eq!(sandbox.ok(&format!("query store --polygons {zips} --count")).count(), matched);
        let raw = sandbox.ok(&format!("query {} --polygons {zips} --id zip --columns latitude", real_data(points)));
        assert_eq!(raw.lines().len() as u64, 1 + matched);
    }
}
