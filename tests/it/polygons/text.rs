//! GeoJSON, KML, WKT and CSV.

use serde_json::{Value, json};

use super::*;
use crate::points::gzip;

const WEST_WKT: &str = "POLYGON ((0 0, 0 4, 4 4, 4 0), (1 1, 3 1, 3 3, 1 3))";
const EAST_WKT: &str = "MULTIPOLYGON Z (((5 0 9, 5 2 9, 7 0 9, 5 0 9)), ((8 0 9, 8 2 9, 10 0 9, 8 0 9)))";

fn features() -> [Value; 2] {
    let feature = |name, geometry| json!({"type": "Feature", "properties": {"name": name}, "geometry": geometry});
    [
        feature("west", json!({"type": "Polygon", "coordinates": WEST})),
        feature("östra", json!({"type": "MultiPolygon", "coordinates": EAST.map(|ring| [ring])})),
    ]
}

#[test]
fn geojson_is_a_collection_a_list_or_one_feature_to_a_line() {
    let sandbox = sandbox();
    let [west, east] = features();
    let collection = json!({"features": features(), "type": "FeatureCollection"});
    for bytes in [
        format!("{west}\n{east}\n").into(),
        format!("\x1e{west}\n\x1e{east}\n").into(),
        format!("[{west},{east}]").into(),
        format!("\u{feff}{collection:#}").replace('\n', "\r\n").into(),
        gzip(collection.to_string().as_bytes()),
        collection.to_string().into(),
    ] {
        sandbox.write("in", bytes);
        assert_has_both(&sandbox, "in");
    }
    assert_survives_damage(&sandbox, "in", "in");
}

#[test]
fn a_lone_feature_or_bare_geometry_is_a_filter() {
    let sandbox = sandbox();
    let [west, _] = features();
    for (text, count) in [
        (west.to_string(), 2),
        (west["geometry"].to_string(), 2),
        (WEST_WKT.to_lowercase().replace(", ", ",\n"), 2),
        (format!("{WEST_WKT}\r\n\r\nSRID=4326;{EAST_WKT}"), 4),
        (format!("{WEST_WKT}\r{EAST_WKT}"), 4),
        (format!("geometry\n{WEST_WKT}\n{EAST_WKT}\n"), 4),
        (format!("GEOMETRYCOLLECTION (POINT (2 2), {WEST_WKT})"), 2),
        ("POLYGON M ((0 0 1, 0 4 1, 4 4 1, 4 0 1))".into(), 3),
    ] {
        sandbox.write("in", &text);
        assert_eq!(sandbox.ok("query probes.csv --polygons in --count").count(), count, "{text}");
    }
}

#[test]
fn features_that_are_no_area_are_skipped_with_a_count() {
    let sandbox = sandbox();
    let [west, east] = features();
    let others = [Value::Null, json!({"type": "LineString", "coordinates": [[2, 2], [7, 2]]})]
        .map(|geometry| json!({"type": "Feature", "properties": {}, "geometry": geometry}));
    sandbox.write("in", json!([others[0], west, others[1], east]).to_string());
    assert_has_both(&sandbox, "in").says(&["skipped 2 features"]);
    sandbox.write("in", json!(others).to_string());
    sandbox.fails("query probes.csv --polygons in", 1, &["none of its 2 features"]);
}

#[test]
fn csv_has_its_polygons_in_a_column_of_wkt() {
    let sandbox = sandbox();
    for text in [
        format!("Districts;2021\r\n\r\nname;shape\r\nwest;{WEST_WKT}\r\nöstra;{EAST_WKT}\r\n"),
        format!("the_geom,name,centre\n\"{WEST_WKT}\",west,POINT (2 2)\n\"{EAST_WKT}\",östra,POINT (7 1)\n"),
    ] {
        sandbox.write("in", text);
        assert_has_both(&sandbox, "in");
    }
    assert_survives_damage(&sandbox, "in", "in");
}

#[test]
fn kml_is_read_through_its_folders() {
    let ring = |side: &str, ring: &[[f64; 2]]| {
        let tuples: String = ring.iter().map(|[x, y]| format!("{x},{y},0\n")).collect();
        format!("<{side}BoundaryIs><LinearRing><coordinates>{tuples}</coordinates></LinearRing></{side}BoundaryIs>")
    };
    let west = format!("<Polygon>{}{}</Polygon>", ring("outer", WEST[0]), ring("inner", WEST[1]));
    let east = EAST.map(|part| format!("<Polygon>{}</Polygon>", ring("outer", part))).concat();
    let sandbox = sandbox();
    sandbox.write(
        "in",
        format!(
            "<?xml version='1.0'?><kml><Folder><name>all</name><Placemark><name><![CDATA[west]]></name>{west}</Placemark>\
             </Folder><Placemark><name>&#246;stra</name><MultiGeometry>{east}</MultiGeometry></Placemark></kml>"
        ),
    );
    assert_has_both(&sandbox, "in");
    assert_survives_damage(&sandbox, "in", "in");
}

#[test]
fn what_cannot_be_read_is_refused_with_its_place() {
    let sandbox = sandbox();
    for (text, phrase) in [
        (String::new(), "empty"),
        ("{\"type\":\"FeatureCollection\",\n\"features\":[{".into(), "line 2"),
        (r#"{"type":"Topology","objects":{},"arcs":[]}"#.into(), "TopoJSON"),
        (format!("{WEST_WKT}\nPOLYGON ((0 0, 1"), "feature 2"),
        ("POLYGON ((0 0, 1e999 0, 1 1))".into(), "feature 1"),
        ("name,lat,lon\na,1,2\n".into(), "is a polygon"),
        ("name,size\na,1\n".into(), "no polygons"),
        ("<kml>".repeat(100_000), "limit"),
        (r#"{"type":"GeometryCollection","geometries":["#.repeat(5000) + &"]}".repeat(5000), "limit"),
    ] {
        sandbox.write("in", text);
        sandbox.fails("query probes.csv --polygons in", 1, &[phrase]);
    }
}
