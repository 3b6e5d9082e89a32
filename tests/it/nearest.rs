//! `nearest` against brute force.

use std::fmt::Write;

use arrow_array::Array;
use serde_json::Value;

use crate::support::{Sandbox, real_data};
use crate::within::{Point, World, metres, table};

/// The `k` nearest of the points that are allowed, by their numbers, with their distances.
fn brute_force(from: Point, points: &[Point], k: usize, is_allowed: impl Fn(usize, f64) -> bool) -> Vec<(usize, f64)> {
    let all = points.iter().enumerate().map(|(n, &point)| (metres(from, point), point, n));
    let mut all: Vec<_> = all.filter(|&(metres, _, n)| is_allowed(n, metres)).collect();
    all.sort_by(|a, b| a.partial_cmp(b).unwrap());
    all.into_iter().take(k).map(|(metres, _, n)| (n, metres)).collect()
}

fn write_seekers(sandbox: &Sandbox, seekers: &[Point]) {
    let mut csv = String::from("id,lon,lat\n");
    seekers.iter().enumerate().for_each(|(id, [x, y])| writeln!(csv, "{id},{x:?},{y:?}").unwrap());
    sandbox.write("from.csv", csv);
}

/// Each row's seeker, and its rank, neighbour and distance if it has any.
type Rows = Vec<(usize, Option<(usize, usize, f64)>)>;

fn found(sandbox: &Sandbox, flags: &str) -> Rows {
    let outcome = sandbox.ok(&format!("nearest store --from from.csv --columns id,rank,n,distance_m {flags}"));
    let neighbour = |row: &[&str]| Some((row[1].parse().ok()?, row[2].parse().unwrap(), row[3].parse().unwrap()));
    table(&outcome).iter().map(|row| (row[0].parse().unwrap(), neighbour(row))).collect()
}

fn expected(seekers: &[Point], points: &[Point], k: usize, is_allowed: impl Fn(usize, f64) -> bool) -> Rows {
    let mut rows = Vec::new();
    for (id, &seeker) in seekers.iter().enumerate() {
        let own = brute_force(seeker, points, k, &is_allowed);
        rows.extend(own.is_empty().then_some((id, None)));
        rows.extend((1..).zip(own).map(|(rank, (n, metres))| (id, Some((rank, n, metres)))));
    }
    rows
}

#[track_caller]
fn assert_same(found: Rows, expected: Rows, case: &str) {
    assert_eq!(found.iter().zip(&expected).find(|(found, expected)| found != expected), None, "{case}");
    assert_eq!(found.len(), expected.len(), "{case}");
}

#[test]
fn it_equals_brute_force_to_the_bit_whatever_the_layout() {
    let sandbox = Sandbox::new();
    for seed in 0..25 {
        let mut world = World::new(seed);
        let points = world.points(600);
        world.build(&sandbox, &points);
        let count = world.rng.choice([3, 30]).unwrap();
        let [x, y] = points[0];
        let mut seekers = world.points(count);
        seekers.extend([points[1], [x - 180f64.copysign(x), -y], [0.0, 0.0], [180.0, 0.0], [12.0, 90.0]]);
        write_seekers(&sandbox, &seekers);

        let k = world.rng.choice([1, 1, 2, 7, 70, 1_000_000]).unwrap();
        let memory = world.rng.choice(["1MiB", "1GiB"]).unwrap();
        let flags = format!("-k {k} --memory {memory} --threads 3");
        assert_same(found(&sandbox, &flags), expected(&seekers, &points, k, |_, _| true), &format!("seed {seed}"));

        let most = metres(seekers[0], points[2]);
        let least_n = world.rng.choice([0, 300, 590]).unwrap();
        let flags = format!("{flags} --max-distance {most}m --where 'third = 1' --where 'n >= {least_n}'");
        let is_allowed = |n: usize, metres: f64| n % 3 == 1 && n >= least_n && metres <= most;
        assert_same(
            found(&sandbox, &flags),
            expected(&seekers, &points, k, is_allowed),
            &format!("seed {seed}, narrowed"),
        );
    }
}

#[test]
fn ties_go_by_longitude_latitude_and_input_order() {
    let sandbox = Sandbox::new();
    let mut world = World::new(1);
    let ring = [[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.0, -1.0]];
    let points: Vec<_> = (0..1200).map(|_| world.rng.choice(ring).unwrap()).collect();
    write_seekers(&sandbox, &[[0.0, 0.0], [1.0, 0.0]]);
    for k in [1, 65, 130, 400, 700, 1000] {
        world.build(&sandbox, &points);
        let expected = expected(&[[0.0, 0.0], [1.0, 0.0]], &points, k, |_, _| true);
        assert_same(found(&sandbox, &format!("-k {k}")), expected, &format!("k {k}"));
    }
}

fn towns() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "stored.csv",
        "name,rank,lon,lat\nNew Brunswick,7,-74.4647,40.5518\nNowhere,8,,\nMiami,9,-80.19,25.76\n",
    );
    sandbox.write("from.csv", "name,lon,lat\nAlbany,-73.7987,42.6664\nLost,,\nKey West,-81.78,24.56\n");
    sandbox.ok("build stored.csv -o store --decimals 4");
    sandbox
}

#[test]
fn the_rows_have_both_sides_columns_in_the_files_order() {
    let sandbox = towns();
    let outcome = sandbox.ok("nearest store --from from.csv --json");
    let lines = outcome.lines();
    assert_eq!(lines[0], "name,lon,lat,nearest_name,nearest_rank,nearest_lon,nearest_lat,rank,distance_m");
    // As PROJ has it. On a sphere of 6,371 km it would be 241.56 km.
    assert!(
        lines[1].starts_with("Albany,-73.7987,42.6664,New Brunswick,7,-74.4647,40.5518,1,241329.1033"),
        "{lines:?}"
    );
    assert_eq!(lines[2], "Lost,,,,,,,,");
    let summary = outcome.summary();
    assert_eq!([&summary["rows"], &summary["points_unmatched"], &summary["partitions_opened"]], [3, 1, 1]);
    assert!(
        ["rows_scanned", "blocks_read", "bytes_read", "requests"].iter().all(|name| summary[name].as_u64() > Some(0))
    );

    let sorted = sandbox.ok("nearest store --from from.csv -k 2 --columns name,rank --order-by 'distance_m desc'");
    assert_eq!(sorted.lines(), ["name,rank", "Albany,2", "Key West,2", "Albany,1", "Key West,1", "Lost,"]);
    sandbox.ok("nearest store --from from.csv --max-distance 1m").says(&["no neighbour was found"]);
    let piped = sandbox.run_with("", "nearest store --from -", sandbox.read("from.csv").as_bytes());
    assert_eq!(piped.succeeded().stdout, outcome.stdout);
    sandbox.write("none.csv", "name,lon,lat\n");
    assert_eq!(sandbox.ok("nearest store --from none.csv").lines(), lines[..1]);
}

#[test]
fn every_format_has_the_files_point_as_its_geometry() {
    let sandbox = towns();
    sandbox.ok("query store --bbox -90,0,0,50 -o stored.parquet");
    sandbox.ok("build stored.parquet -o store --overwrite");
    sandbox.ok("nearest store --from from.csv -o near.parquet");
    let rows = sandbox.read_parquet("near.parquet");
    assert_eq!((rows.num_rows(), rows["distance_m"].null_count(), rows["nearest_name"].null_count()), (3, 1, 1));
    sandbox.ok("nearest store --from from.csv -o near.arrow");
    for file in ["near.parquet", "near.arrow"] {
        assert_eq!(
            sandbox.ok(&format!("query {file} --bbox -74,42,-73,43 --columns name")).lines(),
            ["name", "Albany"]
        );
    }
    let json: Value = sandbox.ok("nearest store --from from.csv --format geojson").report();
    assert_eq!(json["features"][0]["geometry"]["coordinates"][1], 42.6664);
    assert_eq!(json["features"][0]["properties"]["nearest_name"], "New Brunswick");
}

#[test]
fn one_point_reads_a_few_blocks_and_many_read_each_about_once() {
    let sandbox = Sandbox::new();
    let mut world = World::new(10);
    write_seekers(&sandbox, &world.points(50_000));
    sandbox.ok("build from.csv -o store --block-rows 100 --partition-rows 10000");
    let blocks =
        || sandbox.ok("nearest store --from from.csv -o out.csv --json").summary()["blocks_read"].as_u64().unwrap();
    write_seekers(&sandbox, &world.points(20_000));
    assert!((450..650).contains(&blocks()), "{}", blocks());
    for lone in [world.point(), [-60.0, 30.0]] {
        write_seekers(&sandbox, &[lone]);
        assert!(blocks() <= 10, "{}", blocks());
    }
    sandbox.fails("nearest store --from from.csv -k 40000 --memory 1MiB", 2, &["lower -k", "--memory"]);
}

#[test]
fn wrong_requests_are_refused_and_nothing_is_lost() {
    let sandbox = towns();
    sandbox.fails("nearest store --from from.csv -k 0", 2, &["at least 1"]);
    sandbox.fails("nearest store --from from.csv --max-distance 5", 2, &["a unit"]);
    sandbox.fails("nearest store --from from.csv -o out --split", 2, &["no ids"]);
    sandbox.fails("nearest store --from from.csv -o from.csv", 2, &["is an input"]);
    sandbox.fails("nearest store --from from.csv -o store/near.parquet", 2, &["inside the store"]);
    sandbox.fails("nearest stored.csv --from from.csv", 1, &["pointsieve build"]);
    sandbox.fails("nearest store --from from.csv --where 'beds > 1' -o out.csv", 1, &["beds", "--where"]);
    sandbox.fails("nearest store --from from.csv --columns distance -o out.csv", 1, &["distance_m"]);
    assert!(!sandbox.path("out.csv").exists() && sandbox.read("from.csv").contains("Albany"));
}

#[test]
#[cfg_attr(not(real_data), ignore = "needs POINTSIEVE_DATA")]
fn the_nearest_towns_to_real_places_equal_brute_force() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("build {} -o store --partition-rows 3000", real_data("geonames_us_cities500.csv.gz")));
    let towns = sandbox.ok("query store --bbox -180,-90,180,90 --columns longitude,latitude");
    let towns: Vec<Point> = table(&towns).iter().map(|row| [0, 1].map(|axis| row[axis].parse().unwrap())).collect();
    let seekers = [[-105.8, 39.1], [173.2, 52.9], [144.8, 13.4], [-66.1, 18.4], [-116.8, 36.5], [2.35, 48.86]];
    write_seekers(&sandbox, &seekers);
    let found = sandbox.ok("nearest store --from from.csv -k 3 --columns distance_m");
    let expected = seekers.iter().flat_map(|&seeker| brute_force(seeker, &towns, 3, |_, _| true));
    assert_eq!(found.lines()[1..], expected.map(|(_, metres)| metres.to_string()).collect::<Vec<_>>());
}
