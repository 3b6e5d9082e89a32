//! `map`: what is in the pictures, pixel by pixel.

use serde_json::Value;

use crate::explain::{number, scattered};
use crate::support::Sandbox;

const KEPT: [u8; 3] = [0, 98, 178];
const DROPPED: [u8; 3] = [226, 96, 16];

struct Map {
    pixels: Vec<u8>,
    summary: Value,
}

impl Map {
    fn draw(sandbox: &Sandbox, arguments: &str) -> Self {
        let summary = sandbox.ok(&format!("map store {arguments} -o map.png --json")).summary();
        let file = std::io::Cursor::new(std::fs::read(sandbox.path("map.png")).unwrap());
        let mut reader = png::Decoder::new(file).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut pixels).unwrap();
        assert_eq!([frame.width, frame.height].map(u64::from), ["width", "height"].map(|side| number(&summary[side])));
        Self { pixels, summary }
    }

    fn bbox(&self) -> [f64; 4] {
        serde_json::from_value(self.summary["bbox"].clone()).unwrap()
    }

    /// The colour at a place on the ground.
    fn at(&self, x: f64, y: f64) -> [u8; 3] {
        let [west, south, east, north] = self.bbox();
        let left = 110.0;
        let top = 84.0;
        let right = 30.0;
        let bottom = 116.0;
        let [width, height] = ["width", "height"].map(|side| number(&self.summary[side]) as f64);
        let column = left + (x - west) / (east - west) * (width - left - right);
        let row = top + (north - y) / (north - south) * (height - top - bottom);
        self.pixels[3 * (row as usize * width as usize + column as usize)..][..3].try_into().unwrap()
    }
}

#[test]
fn the_overview_is_darkest_where_rows_are_densest() {
    let sandbox = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut square =
        |west: f64, rows| (0..rows).map(|_| format!("{},{}\n", west + rng.f64(), rng.f64())).collect::<String>();
    let strays = "170,80\n".repeat(10) + &"0,0\n".repeat(1000);
    sandbox.write("points.csv", format!("lon,lat\n{}{}{strays}", square(1.0, 20_000), square(4.0, 1_000)));
    sandbox.ok("build points.csv -o store --block-rows 10");
    let map = Map::draw(&sandbox, "");
    assert!(number(&map.summary["blocks_read"]) > 2000);
    assert!(map.pixels != Map::draw(&sandbox, "--partitions").pixels);
    let lightness = |x: f64| {
        let places =
            (0..100).map(|step| map.at(x + 0.1 + 0.08 * f64::from(step % 10), 0.1 + 0.08 * f64::from(step / 10)));
        places.map(|colour| u32::from(colour[1])).sum::<u32>() / 100
    };
    let [dense, empty, sparse] = [1.0, 2.5, 4.0].map(lightness);
    assert!(dense + 20 < sparse && sparse + 5 < empty, "{dense}, {sparse}, {empty}");
    assert!(map.bbox()[0] > 0.5 && map.bbox()[2] < 6.0, "a few strays, and rows at 0,0, do not widen the view");
    let [west, _, east, _] = Map::draw(&sandbox, "--bbox 169,79,171,81").bbox();
    assert!(160.0 < west && west < 169.0 && 171.0 < east && east < 180.0);
}

#[test]
fn a_query_shows_the_points_that_it_keeps_and_drops() {
    let sandbox = Sandbox::new();
    // Inside the zone, in its hole, and beyond it.
    sandbox.write("few.csv", "lon,lat\n-71.305,42.5\n-71.289,42.486\n-71.315,42.515\n,\n");
    sandbox.ok("build few.csv -o store");
    let map = Map::draw(&sandbox, "--polygons zones.geojson --polygons-where 'zone = 01730'");
    assert_eq!([map.at(-71.305, 42.5), map.at(-71.289, 42.486), map.at(-71.315, 42.515)], [KEPT, DROPPED, DROPPED]);

    sandbox.write("points.csv", scattered(20_000));
    sandbox.ok("build points.csv -o store --overwrite --block-rows 50");
    let areas = "--polygons zones.geojson --id zone --only 01730,02421";
    let drawn = Map::draw(&sandbox, areas).summary;
    let real = sandbox.ok(&format!("query store {areas} --first --json")).summary();
    assert_eq!((&drawn["rows_kept"], &drawn["blocks_read"]), (&real["rows"], &real["blocks_read"]));
    assert_eq!(number(&drawn["rows_kept"]) + number(&drawn["rows_dropped"]), number(&real["rows_scanned"]));
}

#[test]
fn stores_with_little_to_show_still_give_a_picture() {
    let sandbox = Sandbox::new();
    for rows in ["", "0,90\n0,90\n,\n", "-180,-90\n180,90\n"] {
        sandbox.write("few.csv", format!("lon,lat\n{rows}"));
        sandbox.ok("build few.csv -o store --overwrite");
        assert!(Map::draw(&sandbox, "").bbox().iter().all(|side| side.is_finite()));
    }
    assert_eq!(Map::draw(&sandbox, "--polygons zones.geojson --id zone --only nope").summary["rows_kept"], 0);
}

#[test]
fn mistakes_are_named_and_leave_no_file() {
    let sandbox = Sandbox::new();
    sandbox.ok("build pings.csv -o store");
    let before = sandbox.files("");
    sandbox.fails("map store -o pings.csv", 2, &[".png"]);
    sandbox.fails("map store -o missing/map.png", 1, &["missing/map.png"]);
    sandbox.fails("map pings.csv -o map.png", 1, &["not a pointsieve store"]);
    sandbox.fails("map store --bbox 170,0,-170,1 -o map.png", 2, &["antimeridian"]);
    sandbox.fails("map store --polygons zones.geojson --id nope -o map.png", 1, &["nope"]);
    assert_eq!(sandbox.files(""), before);
}

#[test]
fn a_figure_colours_its_areas_or_cells_and_empty_places_stay_blank() {
    let sandbox = Sandbox::new();
    let rows =
        "1.2,1.2,a,1\n".repeat(30) + "3.5,1.5,a,9\n3.6,1.6,b,9\n3.7,1.7,c,9\n5.9,1.9,a,5\n0.1,0.1,a,1\n6.9,2.9,a,1\n";
    sandbox.write("points.csv", format!("lon,lat,device,speed\n{rows}"));
    let square = |x: u8| format!("{x};POLYGON (({x} 1, {0} 1, {0} 2, {x} 2))\n", x + 1);
    sandbox.write("areas.csv", format!("id;wkt\n{}", [1, 3, 4, 5].map(square).concat()));
    sandbox.ok("build points.csv -o store");
    let greens = |flags: &str, places: [[f64; 2]; 4]| {
        let map = Map::draw(&sandbox, &format!("--bbox 0,0,7,3 {flags}"));
        places.map(|[x, y]| map.at(x, y)[1])
    };
    let by_area =
        |flags: &str| greens(&format!("--polygons areas.csv --id id {flags}"), [1.5, 3.5, 4.5, 2.5].map(|x| [x, 1.4]));
    let [most_rows, most_devices, none, paper] = by_area("--count");
    assert!(most_rows < most_devices && [none, paper] == [226, 255]);
    let [most_rows, most_devices, ..] = by_area("--agg distinct(device)");
    assert!(most_devices < most_rows);
    assert_eq!(by_area("--agg mean(speed) --where speed>1")[0], none);
    assert_eq!(by_area("--agg distinct(device) --suppress-below 2")[0], none);

    let places = [[1.2, 1.2], [3.5, 1.5], [5.9, 1.9], [2.5, 1.5]];
    for flags in ["--by h3(4)", "--by geohash(4) --agg sum(speed)", "--count"] {
        let [busy, quiet, _, empty] = greens(flags, places);
        assert!(busy < quiet && quiet < paper && empty == paper, "{flags}");
    }
    let [first, second, ..] = by_area("--agg sum(speed) --add 'sum_speed / count as each'");
    assert!(second < first);
    assert_eq!(greens("--where 'speed = 9'", places).map(|green| green == paper), [true, false, true, true]);
    assert_eq!(Map::draw(&sandbox, "--polygons areas.csv --where device=a").summary["rows_kept"], 32);
    sandbox.fails("map store --agg max(speed) -o map.png", 2, &["--id", "--by"]);
    sandbox.fails("map store --by device -o map.png", 2, &["h3(N)"]);
    sandbox.fails("map store --by h3(4) --agg max(device) -o map.png", 2, &["numbers"]);
}

#[test]
fn one_device_is_drawn_as_a_line_and_the_view_fits_what_a_condition_leaves() {
    let sandbox = Sandbox::new();
    let rows = "a,2024-01-01T00:00Z,1,1\na,2024-01-01T02:00Z,2,2\na,2024-01-01T00:10Z,2,1\nb,2024-01-01T00:00Z,1,2\n";
    sandbox.write("points.csv", format!("device,time,lon,lat\n{rows}c,2024-01-01T00:00Z,60,60\n"));
    sandbox.ok("build points.csv -o store");
    for (condition, is_track) in [("device=a", true), ("device!=c", false)] {
        let map = Map::draw(&sandbox, &format!("--where {condition}"));
        let is_drawn = [[1.5, 1.0], [2.0, 1.5], [1.5, 1.5]].map(|[x, y]| map.at(x, y) != [255; 3]);
        assert!(is_drawn == [is_track, is_track, false] && map.bbox()[3] < 3.0, "{condition}: {is_drawn:?}");
        assert!(!is_track || map.at(1.5, 1.0)[2] + 40 < map.at(2.0, 1.5)[2], "a gap is drawn faintly");
    }
}
