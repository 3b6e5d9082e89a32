//! `tiles`: balance, ownership, halos and reruns.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use serde_json::Value;

use crate::support::Sandbox;
use crate::within::{Point, World, metres};

struct Tile {
    /// West, south, east and north.
    outline: [f64; 4],
    /// The numbers of its own points, and of those in its halo.
    own: Vec<usize>,
    halo: Vec<usize>,
}

fn read_tiles(sandbox: &Sandbox, folder: &str) -> Vec<Tile> {
    let outlines: Value = serde_json::from_str(&sandbox.read(&format!("{folder}/_tiles.geojson"))).unwrap();
    let tile = |(number, feature): (usize, &Value)| {
        let rows = sandbox.read_parquet(format!("{folder}/tile={number:05}/points.parquet"));
        let marked = || rows["n"].as_primitive::<Int64Type>().values().iter().zip(rows["in_tile"].as_boolean());
        let [own, halo] = [true, false]
            .map(|mark| marked().filter(|row| row.1 == Some(mark)).map(|row| *row.0 as usize).collect::<Vec<_>>());
        assert_eq!(
            ["tile", "rows", "halo_rows"].map(|name| &feature["properties"][name]),
            [number, own.len(), halo.len()].map(Value::from).each_ref()
        );
        let corner = |vertex: usize, axis: usize| feature["geometry"]["coordinates"][0][vertex][axis].as_f64().unwrap();
        Tile { outline: [corner(0, 0), corner(0, 1), corner(2, 0), corner(2, 1)], own, halo }
    };
    outlines["features"].as_array().unwrap().iter().enumerate().map(tile).collect()
}

fn area([west, south, east, north]: [f64; 4]) -> f64 {
    (east - west).max(0.0) * (north - south).max(0.0)
}

fn meet(a: [f64; 4], b: [f64; 4]) -> [f64; 4] {
    [a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])]
}

/// Each point is in one tile and its outline, and the outlines fill their box without overlap.
#[track_caller]
fn assert_tessellates(tiles: &[Tile], points: &[Point]) {
    let mut owned: Vec<_> = tiles.iter().flat_map(|tile| tile.own.clone()).collect();
    owned.sort();
    assert!(owned.into_iter().eq(0..points.len()));
    for (place, Tile { outline: outline @ [west, south, east, north], own, .. }) in tiles.iter().enumerate() {
        assert!(
            own.iter().all(|&n| (west..=east).contains(&&points[n][0]) && (south..=north).contains(&&points[n][1]))
        );
        assert!(tiles[..place].iter().all(|other| area(meet(other.outline, *outline)) == 0.0));
    }
    let join = |a: [f64; 4], b: [f64; 4]| [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])];
    let whole = area(tiles.iter().map(|tile| tile.outline).reduce(join).unwrap());
    assert!((tiles.iter().map(|tile| area(tile.outline)).sum::<f64>() - whole).abs() <= 1e-9 * whole);
}

#[track_caller]
fn assert_balanced(tiles: &[Tile], most_rows: usize) {
    let sizes: Vec<_> = tiles.iter().map(|tile| tile.own.len()).collect();
    let largest = *sizes.iter().max().unwrap();
    let total = sizes.iter().sum::<usize>();
    assert!(largest <= most_rows && largest * sizes.len() * 10 <= total * 12, "{sizes:?}");
}

/// For each point, how many of its tile's file are within `reach`.
fn neighbour_counts(tiles: &[Tile], near: &[Vec<bool>]) -> Vec<usize> {
    let mut counts = vec![0; near.len()];
    for Tile { own, halo, .. } in tiles {
        own.iter().for_each(|&n| counts[n] = own.iter().chain(halo).filter(|&&other| near[n][other]).count());
    }
    counts
}

#[test]
fn neighbour_counts_by_tile_are_right_with_a_halo_and_wrong_without() {
    let sandbox = Sandbox::new();
    for seed in (0..25).step_by(2) {
        let mut world = World::new(seed);
        let points = world.points(240);
        let reach = world.spread / 10.0;
        let most = world.rng.usize(30..100);
        world.build(&sandbox, &points);
        let near: Vec<Vec<_>> =
            points.iter().map(|&a| points.iter().map(|&b| metres(a, b) <= reach).collect()).collect();
        let whole: Vec<_> = near.iter().map(|row| row.iter().filter(|&&is_near| is_near).count()).collect();

        let outcome = sandbox.ok(&format!("tiles store -o with{seed} --max-rows {most} --halo {reach}m --json"));
        let tiles = read_tiles(&sandbox, &format!("with{seed}"));
        let summary = outcome.summary();
        assert_tessellates(&tiles, &points);
        assert_balanced(&tiles, most);
        assert_eq!(neighbour_counts(&tiles, &near), whole, "seed {seed}");
        assert_eq!(summary["halo_rows"], tiles.iter().map(|tile| tile.halo.len()).sum::<usize>());
        outcome.says(&["3 rows with no position"]);

        sandbox.ok(&format!("tiles store -o without{seed} --max-rows {most}"));
        let tiles = read_tiles(&sandbox, &format!("without{seed}"));
        assert!(tiles.iter().all(|tile| tile.halo.is_empty()));
        assert_ne!(neighbour_counts(&tiles, &near), whole, "seed {seed}");
    }
}

fn store_of(points: &[Point], flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let lines: String = points.iter().enumerate().map(|(n, [x, y])| format!("{n},{x:?},{y:?}\n")).collect();
    sandbox.write("points.csv", format!("n,lon,lat\n{lines}"));
    sandbox.ok(&format!("build points.csv -o store {flags}"));
    sandbox
}

#[test]
fn a_grid_is_shared_out_evenly_and_alike_in_any_memory_and_layout() {
    let points: Vec<_> =
        (0..90_000).map(|n| [f64::from(n % 30) - 15.0, f64::from(n / 30 % 1500) / 100.0 - 7.0]).collect();
    let sandbox = store_of(&points, "");
    sandbox.ok("build points.csv -o unsorted --sort none --partition-rows 20000");
    sandbox.ok("tiles store -o roomy --max-rows 13000");
    sandbox.ok("tiles unsorted -o cramped --max-rows 13000 --memory 1MiB");
    let roomy = read_tiles(&sandbox, "roomy");
    let cramped = read_tiles(&sandbox, "cramped");
    assert_eq!(roomy.len(), 7);
    assert_balanced(&roomy, 12_860);
    assert_tessellates(&cramped, &points);
    assert!(roomy.iter().zip(&cramped).all(|(a, b)| a.outline == b.outline && a.own.len() == b.own.len()));
}

#[test]
fn duplicates_in_full_tiles_do_not_spoil_the_balance() {
    let mut world = World::new(10);
    let points: Vec<_> = (0..400).flat_map(|_| [world.point(); 3]).collect();
    let sandbox = store_of(&points, "");
    sandbox.ok("tiles store -o tiles --max-rows 100");
    assert_balanced(&read_tiles(&sandbox, "tiles"), 100);
}

#[test]
fn coincident_points_are_reported() {
    let mut points = World::new(10).points(300);
    points.extend([[-73.5, 40.25]; 200]);
    let sandbox = store_of(&points, "");
    let outcome = sandbox.ok("tiles store -o tiles --max-rows 50 --json");
    outcome.says(&["coincident", "200 points at longitude -73.5, latitude 40.25"]);
    assert_eq!(outcome.summary()["oversized_tiles"], 1);
    assert_tessellates(&read_tiles(&sandbox, "tiles"), &points);
}

#[test]
fn a_rerun_writes_only_what_is_missing_and_anything_else_is_refused() {
    let sandbox = store_of(&World::new(10).points(1000), "");
    let line = "tiles store -o tiles --max-rows 210 --halo 5km";
    sandbox.ok(line).says(&["5 tiles (5 written)", "imbalance 1.0", "the halo cost"]);
    let contents = || {
        sandbox
            .files("tiles")
            .iter()
            .map(|name| std::fs::read(sandbox.path("tiles").join(name)).unwrap())
            .collect::<Vec<_>>()
    };
    let before = contents();
    let kept = sandbox.path("tiles/tile=00000/points.parquet");
    let written_at = kept.metadata().unwrap().modified().unwrap();
    std::fs::remove_dir_all(sandbox.path("tiles/tile=00001")).unwrap();
    std::fs::remove_file(sandbox.path("tiles/_tiles.geojson")).unwrap();
    std::fs::rename(
        sandbox.path("tiles/tile=00003/points.parquet"),
        sandbox.path("tiles/tile=00003/.points.parquet.a1.tmp"),
    )
    .unwrap();
    sandbox.ok(line).says(&["(2 written)"]);
    sandbox.ok(line).says(&["(0 written)"]);

    sandbox.fails("tiles store -o tiles --max-rows 210", 1, &["other options"]);
    sandbox.fails("tiles store -o tiles --max-rows 201 --halo 5km", 1, &["other options"]);
    sandbox.ok("build points.csv -o store --overwrite");
    sandbox.fails(line, 1, &["another version"]);
    assert!(contents() == before && kept.metadata().unwrap().modified().unwrap() == written_at);

    sandbox.fails("tiles store -o . --max-rows 200", 1, &["in the way"]);
    sandbox.fails("tiles store -o points.csv --max-rows 200", 1, &["in the way"]);
    sandbox.fails("tiles store -o store/tiles --max-rows 200", 2, &["inside the store"]);
    sandbox.fails("tiles store -o new --max-rows 0", 2, &["at least 1"]);
    sandbox.fails("tiles store -o new --like store", 1, &["_tiles.geojson"]);
    assert!(!sandbox.path("new").exists());
}

#[test]
fn earlier_outlines_are_reused_and_stretched_to_hold_new_points() {
    let sandbox = Sandbox::new();
    let mut world = World::new(10);
    let mut points = world.points(900);
    points.retain(|point| point[0].abs() < 180.0);
    world.build(&sandbox, &points);
    sandbox.ok("tiles store -o first --max-rows 100");
    let first = read_tiles(&sandbox, "first");

    world.build(&sandbox, &points[..5]);
    sandbox.ok("tiles store -o few --like first");
    for (earlier, later) in first.iter().zip(read_tiles(&sandbox, "few")) {
        assert_eq!(earlier.outline, later.outline);
        assert!(later.own.iter().all(|n| earlier.own.contains(n)));
    }
    assert_tessellates(&read_tiles(&sandbox, "few"), &points[..5]);

    points.extend([[10.0, 50.0]; 30]);
    world.build(&sandbox, &points);
    sandbox.ok("tiles store -o more --like first --max-rows 100 --halo 1km").says(&["stretched", "over --max-rows"]);
    assert_tessellates(&read_tiles(&sandbox, "more"), &points);
}
