//! TopoJSON, Esri JSON, and what else portals and web maps give.

use serde_json::json;

use super::*;
use crate::points::zip;

fn topology() -> serde_json::Value {
    // Steps of half a degree. The shell is two arcs, one of them backwards.
    let arcs = json!([
        [[0, 0], [0, 8], [8, 0]],
        [[0, 0], [8, 0], [0, 8]],
        [[2, 2], [4, 0], [0, 4], [-4, 0], [0, -4]],
        [[10, 0], [0, 4], [4, -4], [-4, 0]],
        [[16, 0], [0, 4], [4, -4], [-4, 0]]
    ]);
    let areas = json!([
        {"type": "Polygon", "arcs": [[0, -2], [2]], "properties": {"name": "west"}},
        {"type": "MultiPolygon", "arcs": [[[3]], [[4]]], "id": 7, "properties": {"name": "östra"}}
    ]);
    let objects = json!({"areas": {"type": "GeometryCollection", "geometries": areas}});
    json!({"type": "Topology", "transform": {"scale": [0.5, 0.5], "translate": [0, 0]}, "arcs": arcs, "objects": objects})
}

#[test]
fn topojson_is_read_and_its_objects_are_layers() {
    let sandbox = sandbox();
    let mut topology = topology();
    sandbox.write("in", topology.to_string());
    assert_has_both(&sandbox, "in");
    assert_survives_damage(&sandbox, "in", "in");
    topology["objects"]["land"] = json!({"type": "Polygon", "arcs": [[9]]});
    sandbox.write("in", topology.to_string());
    sandbox.fails("query probes.csv --polygons in", 1, &["--layer", "areas, land"]);
    sandbox.fails("query probes.csv --polygons in --layer land", 1, &["feature 1", "no arc 9"]);
    assert_has_both(&sandbox, "in --layer areas");
}

#[test]
fn esri_json_is_read_in_its_reference_system() {
    let sandbox = sandbox();
    let feature = |name, rings| json!({"attributes": {"name": name}, "geometry": {"rings": rings}});
    let features = [feature("west", [WEST[1], WEST[0]]), feature("östra", EAST)];
    let mut answer = json!({"geometryType": "esriGeometryPolygon", "fields": [{"name": "name"}], "features": features});
    sandbox.write("in", answer.to_string());
    assert_eq!(assert_has_both(&sandbox, "in --quiet").stderr, "");
    assert_survives_damage(&sandbox, "in", "in");
    answer["exceededTransferLimit"] = true.into();
    sandbox.write("in", answer.to_string());
    assert_has_both(&sandbox, "in").says(&["exceededTransferLimit"]);

    let ring = [[0, 0], [0, 300_000], [100_000, 300_000], [100_000, 0]];
    sandbox.write("in", json!({"rings": [ring], "spatialReference": {"wkid": 102_100}}).to_string());
    assert_eq!(sandbox.ok("query probes.csv --polygons in --columns at").stdout, "at\nrim\n");
}

#[test]
fn a_page_of_a_longer_answer_gets_a_warning() {
    let sandbox = Sandbox::new();
    let zones = sandbox.read("zones.geojson");
    sandbox.write("in", zones.replacen('{', "{\"numberMatched\": 2000,", 1));
    sandbox.ok("query pings.csv --polygons in --count").says(&["numberMatched is 2,000"]);
}

#[test]
fn a_zipped_csv_and_a_kmz_of_one_linked_layer_are_read() {
    let sandbox = sandbox();
    let csv = "name,wkt,\nwest,\"POLYGON ((0 0, 0 4, 4 4, 4 0))\",\n,,\n";
    let ring = "<outerBoundaryIs><LinearRing><coordinates>0,0 0,4 4,4 4,0</coordinates></LinearRing></outerBoundaryIs>";
    let layer = format!("<kml><Placemark><name>west</name><Polygon>{ring}</Polygon></Placemark></kml>");
    let link = "<kml><NetworkLink><Link><href>layers/a.kml</href></Link></NetworkLink></kml>";
    for members in [[("a.csv", csv), ("README.txt", "Areas")], [("doc.kml", link), ("layers/a.kml", &layer)]] {
        sandbox.write("in", zip(members.map(|(name, text)| (name.into(), text.into()))));
        assert_eq!(sandbox.ok("query probes.csv --polygons in --id name --count").stdout, "name,count\nwest,3\n");
    }
}

#[test]
fn a_polygon_drawn_on_the_next_copy_of_the_world_wraps_either_way() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "lon,lat\n179,1\n-179,1\n-74,1\n0,1\n");
    for ([west, east], expected) in
        [([-182, -178], "-179,1|179,1"), ([280, 290], "-74,1"), ([170, 365], "-179,1|-74,1|0,1|179,1")]
    {
        sandbox.write("in", format!("POLYGON (({west} 0, {east} 0, {east} 2, {west} 2))"));
        assert_eq!(sandbox.ok("query in.csv --polygons in").sorted_rows().join("|"), expected);
    }
}
