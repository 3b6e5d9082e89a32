//! Every layout and every fast path gives what brute force gives, to the last bit.

use arrow_array::cast::AsArray;
use fastrand::Rng;

use crate::oracle::{holds, with_neighbours};
use crate::support::{Sandbox, real_data};

type Point = [f64; 2];
/// Parts, each of rings.
type Area = Vec<Vec<Vec<Point>>>;

fn write_points(sandbox: &Sandbox, points: &[Point]) {
    let lines = points.iter().enumerate().map(|(row, [x, y])| format!("{row},{x:?},{y:?}\n"));
    sandbox.write("p.csv", format!("row,lon,lat\n{}", lines.collect::<String>()));
}

fn write_areas(sandbox: &Sandbox, areas: &[Area]) {
    let feature = |(id, area)| serde_json::json!({"type": "Feature", "properties": {"id": id}, "geometry": {"type": "MultiPolygon", "coordinates": area}});
    let features: Vec<_> = areas.iter().enumerate().map(feature).collect();
    sandbox.write("areas.geojson", serde_json::json!({"type": "FeatureCollection", "features": features}).to_string());
}

/// Each pair of a point and an area, as the lines of a join, sorted.
fn brute_force(points: &[Point], areas: &[Area], test: impl Fn(&[Vec<Point>], Point) -> bool) -> Vec<String> {
    let is_located = |[x, y]: Point| x.abs() <= 180.0 && y.abs() <= 90.0;
    let mut lines = Vec::new();
    for (row, &point) in points.iter().enumerate().filter(|(_, point)| is_located(**point)) {
        let holders = areas.iter().enumerate().filter(|(_, area)| area.iter().any(|rings| test(rings, point)));
        lines.extend(holders.map(|(id, _)| format!("{row},{id}")));
    }
    lines.sort();
    lines
}

fn in_box(rings: &[Vec<Point>], point: Point) -> bool {
    let vertices = || rings.iter().flatten();
    (0..2).all(|axis| {
        vertices().any(|vertex| vertex[axis] <= point[axis]) && vertices().any(|vertex| vertex[axis] >= point[axis])
    })
}

const JOIN: &str = "--polygons areas.geojson --id id";

/// Vertices on a coarse grid make shared borders, level edges, and rings that cross in either winding.
fn random_area(rng: &mut Rng, centre: Point, reach: f64) -> Area {
    let ring = |rng: &mut Rng| {
        let grid = [4.0, 1e6][rng.usize(..2)];
        let size = [1.0, 0.2][rng.usize(..2)];
        let middle = [(); 2].map(|()| (1.0 - size) * (2.0 * rng.f64() - 1.0));
        let count = [3, 4, 9, 150][rng.usize(..4)];
        let vertex = |step: i32| {
            let angle = if count < 10 { rng.f64() * 7.0 } else { f64::from(step) / 24.0 };
            let radius = size * (0.6 + 0.4 * rng.f64());
            let direction = [angle.cos(), angle.sin()];
            [0, 1].map(|axis| centre[axis] + reach * ((middle[axis] + radius * direction[axis]) * grid).round() / grid)
        };
        (0..count).map(vertex).collect()
    };
    (0..rng.usize(1..3)).map(|_| (0..rng.usize(1..4)).map(|_| ring(rng)).collect()).collect()
}

#[test]
fn every_sort_size_and_thread_count_gives_what_brute_force_gives() {
    for seed in 0..6 {
        let sandbox = Sandbox::new();
        let rng = &mut Rng::with_seed(seed);
        let (centre, reach) =
            [([0.0, 0.0], 1.0), ([-73.9, 40.7], 1e-3), ([170.0, 80.0], 10.0), ([-170.0, -80.0], 10.0)]
                [seed as usize % 4];
        let areas: Vec<_> = (0..[1, 3, 40][seed as usize % 3]).map(|_| random_area(rng, centre, reach)).collect();
        let mut points: Vec<Point> =
            (0..4000).map(|_| [0, 1].map(|axis| centre[axis] + reach * (2.2 * rng.f64() - 1.1))).collect();
        let edges: Vec<_> = areas.iter().flatten().flatten().flat_map(|ring| ring.windows(2)).collect();
        for _ in 0..200 {
            let edge = edges[rng.usize(..edges.len())];
            let along = [0.0, 0.5, rng.f64()][rng.usize(..3)];
            points.extend(
                with_neighbours([0, 1].map(|axis| edge[0][axis] + along * (edge[1][axis] - edge[0][axis])))
                    .filter(is_normal),
            );
        }
        points.extend([[f64::NAN, centre[1]], [-0.0, -0.0]]);
        rng.shuffle(&mut points);
        write_points(&sandbox, &points);
        write_areas(&sandbox, &areas);

        let sort = ["hilbert", "geohash", "none", "s2", "h3"][seed as usize % 5];
        let partition = rng.u32(300..7000);
        let block = [1, 7, 64, 200, 1024][rng.usize(..5)];
        let memory = [1, 256][rng.usize(..2)];
        sandbox.ok(&format!(
            "build p.csv -o store --sort {sort} --partition-rows {partition} --block-rows {block} --memory {memory}MiB"
        ));
        sandbox.ok("verify store");
        let exact = brute_force(&points, &areas, holds);
        let boxed = brute_force(&points, &areas, in_box);
        assert!(exact.len() > 20 && exact.iter().all(|line| boxed.binary_search(line).is_ok()), "seed {seed}");
        for source in ["store", "p.csv"] {
            let mut query = |flags: &str| sandbox.ok(&format!("query {source} {flags} --threads {}", rng.u32(1..6)));
            for (flag, expected) in [("", &exact), ("--no-refine", &boxed)] {
                assert!(
                    query(&format!("{JOIN} --columns row {flag}")).sorted_rows() == *expected,
                    "seed {seed} {source} {flag}"
                );
                let count =
                    |id| format!("{id},{}", expected.iter().filter(|line| line.ends_with(&format!(",{id}"))).count());
                assert_eq!(
                    query(&format!("{JOIN} --count {flag}")).lines()[1..],
                    (0..areas.len()).map(count).collect::<Vec<_>>()
                );
            }
            let mut firsts: Vec<(u32, u32)> = exact
                .iter()
                .map(|line| line.split_once(',').unwrap())
                .map(|(row, id)| (row.parse().unwrap(), id.parse().unwrap()))
                .collect();
            firsts.sort_unstable();
            firsts.dedup_by_key(|first| first.0);
            assert_eq!(query("--polygons areas.geojson --count").count(), firsts.len() as u64, "seed {seed}");
            let mut firsts: Vec<_> = firsts.iter().map(|(row, id)| format!("{row},{id}")).collect();
            firsts.sort();
            assert!(query(&format!("{JOIN} --columns row --first")).sorted_rows() == firsts, "seed {seed} {source}");
        }
    }
}

/// Next to zero, products underflow, and no predicate in doubles is exact.
fn is_normal(point: &Point) -> bool {
    point.iter().all(|value| !value.is_subnormal())
}

#[test]
fn the_edges_of_the_world_and_both_zeros_are_places_like_any_other() {
    let sandbox = Sandbox::new();
    let rectangle =
        |west, south, east, north| vec![vec![vec![[west, south], [east, south], [east, north], [west, north]]]];
    write_areas(
        &sandbox,
        &[
            rectangle(170.0, 80.0, 180.0, 90.0),
            rectangle(-180.0, -90.0, -170.0, -80.0),
            rectangle(0.0, -1.0, 1.0, -0.0),
        ],
    );
    write_points(
        &sandbox,
        &[
            [180.0, 90.0],
            [-180.0, -90.0],
            [-180.0, 90.0],
            [-0.0, 0.0],
            [0.0, -0.0],
            [-1e-300, 0.0],
            [175.0, 90.0],
            [180.0f64.next_up(), 85.0],
        ],
    );
    for sort in ["hilbert", "geohash", "s2", "h3", "none"] {
        sandbox.ok(&format!("build p.csv -o {sort} --sort {sort} --block-rows 2"));
        let expected = ["0,180,90,0", "1,-180,-90,1", "3,-0,0,2", "4,0,-0,2", "6,175,90,0"];
        assert_eq!(sandbox.ok(&format!("query {sort} {JOIN}")).sorted_rows(), expected, "{sort}");
    }
}

/// Reads the little-endian polygons and multipolygons of the ZIP file.
fn parse_wkb(bytes: &mut &[u8]) -> Area {
    use bytes::Buf;
    bytes.advance(1);
    let kind = bytes.get_u32_le();
    let count = bytes.get_u32_le();
    let ring = |bytes: &mut &[u8]| (0..bytes.get_u32_le()).map(|_| [bytes.get_f64_le(), bytes.get_f64_le()]).collect();
    if kind == 3 {
        vec![(0..count).map(|_| ring(bytes)).collect()]
    } else {
        (0..count).flat_map(|_| parse_wkb(bytes)).collect()
    }
}

#[test]
#[cfg_attr(not(real_data), ignore = "needs POINTSIEVE_DATA")]
fn every_vertex_of_real_zip_codes_and_its_neighbours_one_ulp_away() {
    let sandbox = Sandbox::new();
    let zips = real_data("zcta.parquet");
    let table = sandbox.read_parquet(&zips);
    let geometry = arrow_cast::cast(&table["geometry"], &arrow_schema::DataType::LargeBinary).unwrap();
    let areas: Vec<_> = geometry.as_binary::<i64>().iter().map(|wkb| parse_wkb(&mut wkb.unwrap())).collect();
    let ids = arrow_cast::cast(&table["zip"], &arrow_schema::DataType::Utf8).unwrap();

    // Each ZIP holds all its own vertices: leaving out the matches leaves nothing.
    let vertices: Vec<Point> = areas.iter().flatten().flatten().flatten().copied().collect();
    let axis = |axis: usize| {
        std::sync::Arc::new(vertices.iter().map(|vertex| vertex[axis]).collect::<arrow_array::Float64Array>()) as _
    };
    sandbox.write_parquet(
        "vertices.parquet",
        &arrow_array::RecordBatch::try_from_iter([("lon", axis(0)), ("lat", axis(1))]).unwrap(),
    );
    assert_eq!(sandbox.ok(&format!("query vertices.parquet --polygons {zips} --count")).count(), 5_931_932);

    let sample: Vec<_> = (0..areas.len()).step_by(300).collect();
    let mut points = Vec::new();
    let mut expected = Vec::new();
    for &index in &sample {
        for point in areas[index].iter().flatten().flatten().copied().flat_map(with_neighbours) {
            if areas[index].iter().any(|rings| holds(rings, point)) {
                expected.push(format!("{},{}", points.len(), ids.as_string::<i32>().value(index)));
            }
            points.push(point);
        }
    }
    expected.sort();
    write_points(&sandbox, &points);
    sandbox.ok("build p.csv -o store");
    let only: Vec<_> = sample.iter().map(|&index| ids.as_string::<i32>().value(index)).collect();
    let found = sandbox
        .ok(&format!("query store --polygons {zips} --id zip --only {} --columns row", only.join(",")))
        .sorted_rows();
    assert!(
        found == expected && (points.len() / 2..points.len() * 2 / 3).contains(&found.len()),
        "{} of {}",
        found.len(),
        points.len()
    );
}

#[test]
#[cfg_attr(not(real_data), ignore = "needs POINTSIEVE_DATA")]
fn the_point_and_area_cases_of_jts() {
    let between =
        |text: &str, open: &str, close: &str| Some(text.split_once(open)?.1.split_once(close)?.0.trim().to_owned());
    // Dividing by a power of two brings a case onto the globe and changes no answer.
    let shrink = |wkt: &str| -> String {
        let words = wkt.split_inclusive([' ', ',', ')', '(', '\n']).map(|word| word.split_at(word.len() - 1));
        words
            .map(|(word, end)| {
                word.trim().parse::<f64>().map_or(word.to_owned(), |value| format!("{:?}", value / 64.0)) + end
            })
            .collect()
    };
    let sandbox = Sandbox::new();
    let mut cases = 0;
    for file in glob::glob(&real_data("formats/jts/*.xml")).unwrap() {
        for case in std::fs::read_to_string(file.unwrap()).unwrap().split("<case>").skip(1) {
            let mut shapes =
                [("<a>", "</a>"), ("<b>", "</b>")].map(|(open, close)| between(case, open, close).unwrap_or_default());
            let name = |wkt: &String| wkt.trim_start_matches("MULTI").chars().take(5).collect::<String>();
            shapes.sort_by_key(name);
            if shapes.each_ref().map(name) != ["POINT", "POLYG"] || shapes.iter().any(|wkt| wkt.contains("EMPTY")) {
                continue;
            }
            let answer =
                |op: &str| between(case, &format!("name=\"{op}\""), "</op>").map(|text| text.ends_with("true"));
            let on_boundary = case.contains("Point is on boundary").then_some(true);
            let intersects = answer("intersects").or(answer("covers")).or(on_boundary).or(answer("contains")).unwrap();
            let points = shrink(&shapes[0]).replace(char::is_uppercase, "").replace(['(', ')'], "");
            let lines = points.split(',').map(|point| point.split_whitespace().collect::<Vec<_>>().join(",") + "\n");
            sandbox.write("p.csv", format!("lon,lat\n{}", lines.collect::<String>()));
            sandbox.write("area.wkt", shrink(&shapes[1]).replace('\n', " "));
            sandbox.ok("build p.csv -o store --overwrite");
            assert_eq!(sandbox.ok("query store --polygons area.wkt --count").count() > 0, intersects, "{case}");
            cases += 1;
        }
    }
    assert_eq!(cases, 60);
}
