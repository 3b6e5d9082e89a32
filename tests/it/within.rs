//! `query --within` against brute force, and the random worlds that all tests of distance share.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::LazyLock;

use fastrand::Rng;
use geographiclib_rs::{DirectGeodesic, Geodesic, InverseGeodesic};
use serde_json::{Value, json};

use crate::support::{Outcome, Sandbox};

pub type Point = [f64; 2];

static WGS84: LazyLock<Geodesic> = LazyLock::new(Geodesic::wgs84);
/// A city, the antimeridian, both poles, and where the equator meets Greenwich.
const CENTRES: [Point; 5] = [[-73.9, 40.7], [179.999, -17.0], [30.0, 89.999], [-100.0, -90.0], [0.0, 0.0]];

pub fn metres(from: Point, to: Point) -> f64 {
    WGS84.inverse(from[1], from[0], to[1], to[0])
}

fn step(rng: &mut Rng, from: Point, metres: f64) -> Point {
    let (y, x) = WGS84.direct(from[1], from[0], 360.0 * rng.f64(), metres);
    [x, y]
}

/// Points around one of the hard places, over 100 m to the whole globe.
pub struct World {
    pub rng: Rng,
    centre: Point,
    pub spread: f64,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let spread = [1e2, 5e3, 2e5, 3e6, 2e7][(seed / 5 % 5) as usize];
        Self { rng: Rng::with_seed(seed), centre: CENTRES[(seed % 5) as usize], spread }
    }

    pub fn point(&mut self) -> Point {
        let reach = self.spread * self.rng.f64();
        step(&mut self.rng, self.centre, reach)
    }

    /// With duplicates, the centre itself, and points on the antimeridian under both its names.
    pub fn points(&mut self, count: usize) -> Vec<Point> {
        let mut points = vec![self.centre, [180.0, self.centre[1]], [-180.0, self.centre[1]]];
        while points.len() < count {
            let point = if self.rng.u8(..6) == 0 { points[self.rng.usize(..points.len())] } else { self.point() };
            points.push(point);
        }
        self.rng.shuffle(&mut points);
        points
    }

    /// Builds `store` in a random layout. Column `n` numbers the points, and `third` is `n % 3`.
    /// Rows with no position are mixed in, with an `n` of -1.
    pub fn build(&mut self, sandbox: &Sandbox, points: &[Point]) {
        let sort = self.rng.choice(["hilbert", "hilbert", "geohash", "none"]).unwrap();
        let sets = self.rng.usize(1..4);
        for (set, some) in points.chunks(points.len().div_ceil(sets)).enumerate() {
            let mut csv = String::from("n,third,lon,lat\n");
            for (n, [x, y]) in (set * points.len().div_ceil(sets)..).zip(some) {
                writeln!(csv, "{n},{},{x:?},{y:?}{}", n % 3, if n % 97 == 5 { "\n-1,0,," } else { "" }).unwrap();
            }
            sandbox.write(&format!("points{set}.csv"), csv);
            let block = self.rng.choice([3, 16, 100, 1024]).unwrap();
            let partition = self.rng.usize(60..2000);
            let mode = if set == 0 { format!("--overwrite --sort {sort}") } else { "--append".into() };
            sandbox.ok(&format!(
                "build points{set}.csv -o store {mode} --block-rows {block} --partition-rows {partition}"
            ));
        }
    }
}

/// The fields of each line below the header.
pub fn table(outcome: &Outcome) -> Vec<Vec<&str>> {
    outcome.stdout.lines().skip(1).map(|line| line.split(',').collect()).collect()
}

fn along([a, b]: [Point; 2], part: f64) -> Point {
    [0, 1].map(|axis| a[axis] + part * (b[axis] - a[axis]))
}

/// Samples the edge, and narrows in on each sample that is lower than its neighbours.
fn metres_to_edge(point: Point, edge: [Point; 2]) -> f64 {
    const STEPS: usize = 12;
    let at = |part: f64| metres(point, along(edge, part.clamp(0.0, 1.0)));
    let samples: Vec<_> = (0..=STEPS).map(|sample| at(sample as f64 / STEPS as f64)).collect();
    let is_low = |&place: &usize| samples[place] <= samples[place.saturating_sub(1)].min(samples[STEPS.min(place + 1)]);
    let narrowed = |place: usize| {
        let mut best = (samples[place], place as f64 / STEPS as f64);
        let mut reach = 0.5 / STEPS as f64;
        for _ in 0..22 {
            let sides = [best.1 - reach, best.1 + reach].map(|part| (at(part), part));
            best = sides.into_iter().fold(best, |best, side| if side.0 < best.0 { side } else { best });
            reach /= 2.0;
        }
        best.0
    };
    (0..=STEPS).filter(is_low).map(narrowed).fold(f64::INFINITY, f64::min)
}

/// A point, a line, or a ring that closes.
struct Feature(Vec<Point>);

impl Feature {
    fn random(world: &mut World, vertices: usize, is_ring: bool) -> Self {
        let mut chain: Vec<_> = (0..vertices).map(|_| world.point()).collect();
        chain.extend(is_ring.then_some(chain[0]));
        Self(chain)
    }

    fn is_ring(&self) -> bool {
        self.0.len() > 3 && self.0.first() == self.0.last()
    }

    fn json(&self, id: usize) -> Value {
        let geometry = match &self.0[..] {
            [point] => json!({"type": "Point", "coordinates": point}),
            ring if self.is_ring() => json!({"type": "Polygon", "coordinates": [ring]}),
            line => json!({"type": "LineString", "coordinates": line}),
        };
        json!({"type": "Feature", "properties": {"id": id}, "geometry": geometry})
    }

    fn metres(&self, point @ [x, y]: Point) -> f64 {
        let crosses =
            |&&[a, b]: &&[Point; 2]| (a[1] > y) != (b[1] > y) && x < along([a, b], (y - a[1]) / (b[1] - a[1]))[0];
        if self.is_ring() && self.0.array_windows().filter(crosses).count() % 2 == 1 {
            return 0.0;
        }
        self.0.array_windows().map(|&edge| metres_to_edge(point, edge)).fold(metres(point, self.0[0]), f64::min)
    }
}

fn write_features(sandbox: &Sandbox, features: &[Feature]) {
    let features: Vec<_> = features.iter().enumerate().map(|(id, feature)| feature.json(id)).collect();
    sandbox.write("features.geojson", json!({"type": "FeatureCollection", "features": features}).to_string());
}

fn pairs(outcome: &Outcome) -> Vec<(usize, usize)> {
    let mut pairs: Vec<_> =
        table(outcome).iter().map(|row| (row[0].parse().unwrap(), row[4].parse().unwrap())).collect();
    pairs.sort();
    pairs
}

#[test]
fn it_equals_brute_force_to_a_millimetre_per_kilometre() {
    let sandbox = Sandbox::new();
    let mut held = 0;
    let mut missed = 0;
    for seed in 0..25 {
        let mut world = World::new(seed);
        let features = [(1, false), (3, false), (3, true)].map(|(size, ring)| Feature::random(&mut world, size, ring));
        let points = world.points(130);
        let gaps: Vec<_> = points.iter().map(|&point| features.each_ref().map(|one| one.metres(point))).collect();
        write_features(&sandbox, &features);
        world.build(&sandbox, &points);
        // Distances that pass just inside and just outside some point.
        for (id, factor) in [(0, 1.000002), (1, 0.999998), (1, 1.000002), (2, 0.999998), (2, 1.000002)] {
            let reach = factor * gaps[world.rng.usize(..gaps.len())][id].max(1.0);
            let found =
                pairs(&sandbox.ok(&format!("query store --features features.geojson --id id --within {reach}m")));
            for (n, id) in (0..points.len()).flat_map(|n| [0, 1, 2].map(|id| (n, id))) {
                let gap = gaps[n][id];
                let times = found.iter().filter(|&&pair| pair == (n, id)).count();
                let is_too_close_to_call = (gap - reach).abs() < 1e-6 * reach + 1e-5;
                assert!(
                    is_too_close_to_call || times == usize::from(gap <= reach),
                    "seed {seed}: {n} is {gap} m from {id}, against {reach}"
                );
                *(if times > 0 { &mut held } else { &mut missed }) += 1;
            }
        }
    }
    assert!(held > 10_000 && missed > 10_000, "{held}, {missed}");
}

#[test]
fn a_long_line_matches_what_its_edges_match_one_by_one() {
    let sandbox = Sandbox::new();
    for seed in 5..15 {
        let mut world = World::new(seed);
        let mut line = vec![world.point()];
        (0..150).for_each(|last| line.push(step(&mut world.rng, line[last], world.spread / 15.0)));
        let points = world.points(4000);
        world.build(&sandbox, &points);
        let query = format!("query store --features features.geojson --within {}m", world.spread / 8.0);
        write_features(&sandbox, &line.windows(2).map(|edge| Feature(edge.into())).collect::<Vec<_>>());
        let expected = sandbox.ok(&query).sorted_rows();
        write_features(&sandbox, &[Feature(line)]);
        assert!((20..3990).contains(&expected.len()), "seed {seed}: {}", expected.len());
        assert_eq!(sandbox.ok(&query).sorted_rows(), expected, "seed {seed}");
        assert_eq!(sandbox.ok(&format!("{query} --count")).count(), expected.len() as u64, "seed {seed}");
    }
}

#[test]
fn it_combines_with_the_other_flags_and_with_raw_files() {
    let sandbox = Sandbox::new();
    let mut world = World::new(5);
    let points = world.points(3000);
    let features = [1, 1, 4, 2].map(|size| Feature::random(&mut world, size, size == 4));
    write_features(&sandbox, &features);
    world.build(&sandbox, &points);
    let query = |flags: &str| sandbox.ok(&format!("query store --polygons features.geojson --within 1.5km {flags}"));
    let all = pairs(&query("--id id"));
    let mut firsts = all.clone();
    firsts.dedup_by_key(|pair| pair.0);
    assert!(firsts.len() > 300 && firsts.len() < all.len());
    assert_eq!(pairs(&query("--id id --first")), firsts);
    assert_eq!(query("--count").count(), firsts.len() as u64);
    assert_eq!(query("--count --invert --where 'n >= 0'").count(), (points.len() - firsts.len()) as u64);
    let counts: Vec<_> = (0..4).map(|id| format!("{id},{}", all.iter().filter(|pair| pair.1 == id).count())).collect();
    assert_eq!(query("--id id --count").sorted_rows(), counts);
    assert_eq!(
        pairs(&query("--id id --where 'third = 1'")),
        Vec::from_iter(all.iter().copied().filter(|pair| pair.0 % 3 == 1))
    );
    assert!(BTreeSet::from_iter(pairs(&query("--id id --no-refine"))).is_superset(&all.iter().copied().collect()));
    assert_eq!(pairs(&sandbox.ok("query points*.csv --polygons features.geojson --within 1.5km --id id")), all);
}

/// PROJ gives 241,329.103 m. On a sphere of 6,371 km it would be 241.56 km.
#[test]
fn distances_are_on_the_ellipsoid_in_any_unit() {
    let sandbox = Sandbox::new();
    sandbox.write("one.csv", "lon,lat\n-74.4647,40.5518\n");
    sandbox.write("site.wkt", "POINT (-73.7987 42.6664)");
    for (distance, rows) in [("241329.102m", 0), ("241.329104km", 1), ("149.95mi", 0), ("149.96mi", 1), ("791763ft", 1)]
    {
        let found = sandbox.ok(&format!("query one.csv --features site.wkt --within {distance} --count"));
        assert_eq!(found.count(), rows, "{distance}");
    }
}

#[test]
fn holes_boxes_and_no_distance_mean_what_they_say() {
    let sandbox = Sandbox::new();
    sandbox.write("few.csv", "name,lon,lat\nmiddle,0,0\nrim,0.095,0\nedge,1,0\nout,1.005,0\nacross,-179.999,5\n");
    sandbox.write("ring.wkt", "POLYGON ((-1 -1,1 -1,1 1,-1 1,-1 -1),(-0.1 -0.1,0.1 -0.1,0.1 0.1,-0.1 0.1,-0.1 -0.1))");
    let names = |flags: &str| sandbox.ok(&format!("query few.csv {flags} --columns name")).sorted_rows().join(" ");
    assert_eq!(names("--polygons ring.wkt --within 600m"), "edge out rim");
    assert_eq!(names("--polygons ring.wkt --within 0m"), "edge");
    assert_eq!(names("--bbox 170,4,180,6 --within 200m"), "across");
    assert_eq!(names("--bbox 1.002,0.003,2,1 --within 380m"), "out");
    assert_eq!(names("--bbox 50,50,51,51 --within 30000km").split(' ').count(), 5);
}

#[test]
fn the_reach_and_not_the_layout_decides_what_is_read() {
    let sandbox = Sandbox::new();
    let grid: String =
        (0..40_000).map(|n| format!("{},{}\n", f64::from(n % 200) / 100.0, f64::from(n / 200) / 100.0)).collect();
    sandbox.write("grid.csv", format!("lon,lat\n{grid}"));
    sandbox.write("road.wkt", "LINESTRING (0 0, 2 2)");
    sandbox.ok("build grid.csv -o store --block-rows 64");
    let summary = sandbox.ok("query store --features road.wkt --within 1km --json").summary();
    assert_eq!(summary["rows"], 200 + 2 * 199);
    assert!(summary["rows_scanned"].as_u64().unwrap() < 8000, "{summary}");
}

#[test]
fn wrong_distances_and_features_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("swapped.wkt", "POINT (37.7 -122.4)");
    sandbox.write("feet.wkt", "LINESTRING (987000 210000, 988000 211000)");
    for distance in ["500", "1parsec", "km", "1,5km", "nanm"] {
        sandbox.fails(&format!("query pings.csv --polygons zones.geojson --within {distance}"), 2, &["a unit"]);
    }
    sandbox.fails("query pings.csv --polygons zones.geojson --within -5m", 2, &["not negative"]);
    sandbox.fails("query pings.csv --unlocated --within 5m", 2, &["--within"]);
    sandbox.fails("query pings.csv --features swapped.wkt --within 5m", 1, &["swapped.wkt, feature 1", "swapped"]);
    sandbox.fails("query pings.csv --features feet.wkt --within 5m", 1, &["out of range", "--polygons-crs"]);
    sandbox.fails("query pings.csv --features feet.wkt", 1, &["--within"]);
}
