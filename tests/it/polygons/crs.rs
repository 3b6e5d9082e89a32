//! Reference systems. scripts/interop compares many more with PROJ.

use serde_json::json;

use super::*;

/// A square of 20 m around `centre`, in a file that declares `crs`; and a probe at `place`, and one 30 m north.
fn square(crs: &str, [x, y]: [f64; 2], [lon, lat]: [f64; 2]) -> Sandbox {
    let ring = [[x - 10.0, y - 10.0], [x + 10.0, y - 10.0], [x + 10.0, y + 10.0], [x - 10.0, y + 10.0]];
    let mut polygon = json!({"type": "Polygon", "coordinates": [ring]});
    if !crs.is_empty() {
        polygon["crs"] = json!({"type": "name", "properties": {"name": crs}});
    }
    let sandbox = Sandbox::new();
    sandbox.write("in", polygon.to_string());
    sandbox.write("probes.csv", format!("at,lon,lat\nin,{lon},{lat}\nout,{lon},{}\n", lat + 0.0003));
    sandbox
}

const QUERY: &str = "query probes.csv --columns at --quiet --polygons in";

#[test]
fn the_declared_crs_is_honoured() {
    let esri_albers = r#"PROJCS["USA_Contiguous_Albers_Equal_Area_Conic",GEOGCS["GCS_North_American_1983",
        DATUM["D_North_American_1983",SPHEROID["GRS_1980",6378137.0,298.257222101]],PRIMEM["Greenwich",0.0],
        UNIT["Degree",0.0174532925199433]],PROJECTION["Albers"],PARAMETER["False_Easting",0.0],
        PARAMETER["False_Northing",0.0],PARAMETER["Central_Meridian",-96.0],PARAMETER["Standard_Parallel_1",29.5],
        PARAMETER["Standard_Parallel_2",45.5],PARAMETER["Latitude_Of_Origin",37.5],UNIT["Meter",1.0]]"#;
    let old_web = r#"PROJCS["WGS_84_Pseudo_Mercator",GEOGCS["GCS_WGS_1984"],PROJECTION["Mercator"]]"#;
    // Most at their origin. The last declares its northing first.
    for (crs, centre, place) in [
        ("urn:ogc:def:crs:EPSG::2263", [984_250.0, 0.0], [-74.0, 40.0 + 1.0 / 6.0]),
        ("http://www.opengis.net/def/crs/EPSG/0/32618", [500_000.0, 0.0], [-75.0, 0.0]),
        ("+proj=utm +zone=18 +datum=WGS84", [500_000.0, 0.0], [-75.0, 0.0]),
        ("EPSG:900913", [0.0, 0.0], [0.0, 0.0]),
        (old_web, [0.0, 6_378_137.0 * 1f64.asinh()], [0.0, 45.0]),
        (esri_albers, [0.0, 0.0], [-96.0, 37.5]),
        ("EPSG:21781", [600_000.0, 200_000.0], [7.43863, 46.95108]),
        ("EPSG:3035", [4_321_000.0, 3_210_000.0], [10.0, 52.0]),
    ] {
        let outcome = square(crs, centre, place).ok(QUERY);
        assert_eq!((&outcome.stdout[..], &outcome.stderr[..]), ("at\nin\n", ""), "{crs}");
    }
}

#[test]
fn longitudes_that_count_from_another_meridian_are_moved_to_greenwich() {
    for (crs, centre, place) in [
        ("EPSG:27572", [600_991.0, 2_427_962.0], [2.35000, 48.85000]),
        ("EPSG:31251", [80_000.0, 237_000.0], [11.39015, 47.26700]),
        ("EPSG:20790", [112_000.0, 196_000.0], [-9.14505, 38.72711]),
    ] {
        assert_eq!(square(crs, centre, place).ok(QUERY).stdout, "at\nin\n", "{crs}");
    }
    for (crs, phrase) in [("EPSG:4807", "grads"), ("EPSG:2062", "not Greenwich"), ("EPSG:4087", "20 km")] {
        square(crs, [0.0, 50.0], [0.0, 0.0]).fails(QUERY, 1, &["cannot be used", phrase]);
    }
}

#[test]
fn nad83_and_both_axis_orders_of_wgs84_change_no_bit() {
    for crs in ["EPSG:4269", "urn:ogc:def:crs:EPSG::4326", "urn:ogc:def:crs:OGC:1.3:CRS84", "EPSG:6318"] {
        let outcome = square(crs, [-80.0, 30.0], [-70.0, 40.0]).ok(QUERY);
        assert_eq!((&outcome.stdout[..], &outcome.stderr[..]), ("at\nin\n", ""), "{crs}");
    }
}

#[test]
fn a_missing_or_unknown_crs_is_refused_and_the_flag_overrides_it() {
    for (declared, phrase) in [("", "projected"), ("EPSG:4326", "projected"), ("EPSG:999999", "EPSG:999999")] {
        let sandbox = square(declared, [500_000.0, 0.0], [-75.0, 0.0]);
        sandbox.fails(QUERY, 1, &[phrase, "--polygons-crs"]);
        assert_eq!(sandbox.ok(&format!("{QUERY} --polygons-crs EPSG:32618")).stdout, "at\nin\n");
    }
}

#[test]
fn nad27_gets_a_warning_with_the_size_of_the_error() {
    square("EPSG:4267", [-90.0, 40.0], [-90.0, 40.0]).ok(QUERY).says(&["cannot be shifted exactly", " m"]);
}

#[test]
#[cfg_attr(not(real_data), ignore = "needs POINTSIEVE_DATA")]
fn spherical_edges_get_a_warning_with_the_size_of_the_error() {
    let file = crate::support::real_data("formats/parquet-testing/geospatial/geography-polygons.parquet");
    sandbox().ok(&format!("query probes.csv --polygons {file}")).says(&["spherical", "by up to"]);
}

#[test]
fn geometries_with_different_srids_are_refused() {
    let sandbox = crate::support::Sandbox::new();
    sandbox.write("mixed.csv", "wkt\nSRID=3857;POINT(-8237642 4970241)\nSRID=4326;POINT(-74 40.7)\n");
    sandbox.fails("query mixed.csv --bbox -80,30,-70,50", 1, &["mixed.csv", "SRID 4326", "3857"]);
    sandbox.fails("query pings.csv --features mixed.csv --within 1m", 1, &["mixed.csv, feature 2", "SRID 4326"]);
}
