//! Shapefiles, GeoPackage and GeoParquet, written here byte by byte.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, RecordBatch, StringArray};

use super::*;
use crate::points::zip;
use crate::support::real_data;

fn doubles(ring: &[[f64; 2]]) -> Vec<u8> {
    ring.as_flattened().iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn numbers(values: &[usize]) -> Vec<u8> {
    values.iter().flat_map(|&value| (value as u32).to_le_bytes()).collect()
}

fn wkb_polygon(rings: &[&[[f64; 2]]]) -> Vec<u8> {
    let body = rings.iter().flat_map(|ring| [numbers(&[ring.len()]), doubles(ring)]).flatten();
    [1].into_iter().chain(numbers(&[3, rings.len()])).chain(body).collect()
}

fn wkb() -> [Vec<u8>; 2] {
    [wkb_polygon(&WEST), [vec![1], numbers(&[6, 2]), wkb_polygon(&EAST[..1]), wkb_polygon(&EAST[1..])].concat()]
}

/// Its hole comes before its shell, and its names are in Windows-1252.
fn shapefile() -> [(&'static str, Vec<u8>); 4] {
    let words = |bytes: usize| (bytes as u32 / 2).to_be_bytes().to_vec();
    let mut shapes = Vec::new();
    let mut index = Vec::new();
    for [first, second] in [[WEST[1], WEST[0]], EAST] {
        let counts = numbers(&[2, first.len() + second.len(), 0, first.len()]);
        let record = [numbers(&[5]), vec![0; 32], counts, doubles(first), doubles(second)].concat();
        index.extend([words(100 + shapes.len()), words(record.len())].concat());
        shapes.extend([vec![0; 4], words(record.len()), record].concat());
    }
    let file =
        |body: Vec<u8>| [vec![0, 0, 0x27, 0x0a], vec![0; 20], words(100 + body.len()), vec![0; 72], body].concat();
    let header = [&[3, 0, 0, 0, 2, 0, 0, 0, 65, 0, 7, 0][..], &[0; 20]].concat();
    let table = [&header[..], b"name\0\0\0\0\0\0\0C\0\0\0\0\x06", &[0; 15], b"\r west   \xf6stra \x1a"].concat();
    [("shp", file(shapes)), ("shx", file(index)), ("DBF", table), ("cpg", b"1252\r\n".into())]
}

fn members(stem: &str) -> [(String, Vec<u8>); 4] {
    shapefile().map(|(extension, bytes)| (format!("{stem}.{extension}"), bytes))
}

#[test]
fn a_shapefile_s_code_page_is_that_of_its_cpg_file_or_else_of_its_header() {
    for (labels, language, bytes, name) in [
        ("932|SJIS|CP932", 0x13, &b"\x93\x8c\x8b\x9e"[..], "東京"),
        ("936|GBK", 0x4d, b"\xb1\xb1\xbe\xa9", "北京"),
        ("949|ANSI 949", 0x4e, b"\xbc\xad\xbf\xef", "서울"),
        ("950|Big5", 0x4f, b"\xa5\x78\xa5\x5f", "台北"),
        ("874", 0x7c, b"\xe4\xb7\xc2", "ไทย"),
        ("850|OEM 850|IBM850", 0x02, b"S\xc6o", "São"),
        ("437", 0x01, b"K\x94ln", "Köln"),
        ("88595|ISO-8859-5", 0, b"\xc3\xe4\xd0", "Уфа"),
    ] {
        for label in labels.split('|').chain((language > 0).then_some("")) {
            let sandbox = sandbox();
            let [shapes, index, (table_name, mut table), _] = members("a");
            table[29] = if label.is_empty() { language } else { 0x57 };
            table[73..79].fill(b' ');
            table[73..73 + bytes.len()].copy_from_slice(bytes);
            for (file, contents) in [shapes, index, (table_name, table), ("a.cpg".into(), label.into())] {
                sandbox.write(&file, contents);
            }
            let counts = sandbox.ok("query probes.csv --polygons a.shp --id name --count").sorted_rows();
            assert!(counts.contains(&format!("{name},2")), "{label:?}: {counts:?}");
        }
    }
}

#[test]
fn a_shapefile_is_read_loose_or_from_its_folder() {
    let sandbox = sandbox();
    members("map/areas").iter().for_each(|(name, bytes)| sandbox.write(name, bytes));
    assert_has_both(&sandbox, "map/areas.shp");
    assert_has_both(&sandbox, "map");
    for part in ["shp", "shx", "DBF"] {
        assert_survives_damage(&sandbox, &format!("map/areas.{part}"), "map/areas.shp");
    }
    ["shx", "cpg"].iter().for_each(|part| std::fs::remove_file(sandbox.path(format!("map/areas.{part}"))).unwrap());
    sandbox.fails("query probes.csv --polygons map --id name", 1, &["feature 2", "--encoding"]);
    assert_has_both(&sandbox, "map --encoding latin1");
    sandbox.write("map/areas.cpg", "1252");
    assert_survives_damage(&sandbox, "map/areas.shp", "map");
}

#[test]
fn a_zip_may_have_subfolders_clutter_and_several_layers() {
    let sandbox = sandbox();
    let clutter = ("__MACOSX/map/._areas.shp".to_owned(), b"Mac".into());
    sandbox.write("one.zip", zip([clutter].into_iter().chain(members("map/areas"))));
    assert_has_both(&sandbox, "one.zip");
    sandbox.write("two.zip", zip([members("areas"), members("others")].concat()));
    sandbox.fails("query probes.csv --polygons two.zip", 1, &["--layer", "areas, others"]);
    assert_has_both(&sandbox, "two.zip --layer others");
}

#[test]
fn a_zip_that_would_unpack_past_the_limit_is_refused() {
    let sandbox = sandbox();
    let mut archive = zip([("huge.geojson".to_owned(), vec![b' '; 1000])]);
    // The unpacked size, in the central directory's entry.
    let size = memchr::memmem::find(&archive, b"PK\x01\x02").unwrap() + 24;
    archive[size..size + 4].copy_from_slice(&(3u32 << 30).to_le_bytes());
    sandbox.write("huge.zip", archive);
    sandbox.fails("query probes.csv --polygons huge.zip", 1, &["huge.geojson", "limit of 256.0 MiB"]);
}

#[test]
fn a_geopackage_with_several_layers_asks_which() {
    let sandbox = sandbox();
    let database = rusqlite::Connection::open(sandbox.path("in.gpkg")).unwrap();
    let tables = "CREATE TABLE gpkg_spatial_ref_sys (srs_id, organization, organization_coordsys_id, definition);
        INSERT INTO gpkg_spatial_ref_sys VALUES (1, 'EPSG', 4326, '');
        CREATE TABLE gpkg_geometry_columns (table_name, column_name, geometry_type_name, srs_id);
        INSERT INTO gpkg_geometry_columns VALUES ('lakes', 'geom', 'POLYGON', 1), ('areas', 'geom', 'GEOMETRY', 1);
        CREATE TABLE areas (geom, name TEXT);";
    database.execute_batch(tables).unwrap();
    for (wkb, name) in wkb().into_iter().zip(["west", "östra"]) {
        let blob = [&b"GP\0\x03\x01\0\0\0"[..], &[0; 32], &wkb].concat();
        database.execute("INSERT INTO areas VALUES (?, ?)", (blob, name)).unwrap();
    }
    sandbox.fails("query probes.csv --polygons in.gpkg", 1, &["--layer", "lakes, areas"]);
    assert_has_both(&sandbox, "in.gpkg --layer areas");
}

#[test]
fn parquet_has_its_polygons_in_a_column_of_wkb() {
    let sandbox = sandbox();
    let rng = &mut fastrand::Rng::with_seed(1);
    let write = |wkb: [Vec<u8>; 2]| {
        let names: ArrayRef = Arc::new(StringArray::from(vec!["west", "östra"]));
        let columns = [("name", names), ("geometry", Arc::new(BinaryArray::from_iter_values(wkb)))];
        sandbox.write_parquet("in", &RecordBatch::try_from_iter(columns).unwrap());
    };
    write(wkb());
    assert_has_both(&sandbox, "in");
    assert_survives_damage(&sandbox, "in", "in");
    let is_read = |_: &usize| {
        write(wkb().map(|wkb| damaged(&wkb, rng)));
        let region = pointsieve::Region::Polygons(pointsieve::Polygons::new(sandbox.path("in")));
        is_answered(&sandbox.path("probes.csv"), region, "at")
    };
    assert!((5..295).contains(&(0..300).filter(is_read).count()));
}

#[test]
#[cfg_attr(not(real_data), ignore = "needs POINTSIEVE_DATA")]
fn published_files_put_known_places_where_they_are() {
    let sandbox = Sandbox::new();
    sandbox.write("places.csv", "lon,lat\n-73.9855,40.758\n-78.6382,35.7796\n");
    for (file, id, expected) in [
        ("nyc/nybb_16a.zip", "BoroName", vec!["Manhattan"]),
        ("nyc/taxi_zones.zip", "zone", vec!["Times Sq/Theatre District"]),
        ("census/cb_2018_us_county_20m.zip", "GEOID", vec!["36061", "37183"]),
        ("census/cb_2017_us_state_20m.kml", "STUSPS", vec!["NC", "NY"]),
        ("flatgeobuf/topp_states.fgb", "STATE_ABBR", vec!["NC", "NY"]),
        ("sf-nc/nc.gpkg", "NAME", vec!["Wake"]),
        ("flatgeobuf/countries.fgb", "id", vec!["USA", "USA"]),
    ] {
        let polygons = real_data(&format!("formats/{file}"));
        let outcome = sandbox.ok(&format!("query places.csv --polygons {polygons} --id {id} --columns {id}"));
        assert_eq!(outcome.sorted_rows(), expected, "{file}");
    }
}
