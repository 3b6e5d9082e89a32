//! Finding the position, and noticing when it is not what it seems.

use super::*;

/// The longitude and latitude that a one-row file is taken to have.
#[track_caller]
fn position(text: &str, flags: &str) -> [f64; 2] {
    let report = read(text, &format!("{flags} --format geojson")).succeeded().report();
    serde_json::from_value(report["features"][0]["geometry"]["coordinates"].clone()).unwrap()
}

#[test]
fn the_usual_names_are_found_and_reported() {
    for header in ["lon,lat", "lng,lat", "Long,Lat", "LONGITUDE,LATITUDE", "pickup_longitude,pickup_latitude", "x,y"] {
        assert_eq!(position(&format!("{header}\n-74,40.5\n"), ""), [-74.0, 40.5], "{header}");
    }
    assert_eq!(position("x,y,lat,lon\n1,2,40.5,-74\n", ""), [-74.0, 40.5]);
    assert_gives("lat,lng\n1,2\n", "", "lat,lng\n1,2\n")
        .says(&["longitude from column \"lng\", latitude from \"lat\""]);
}

#[test]
fn two_candidates_or_none_are_listed() {
    let trips = "pickup_lon,pickup_lat,dropoff_lon,dropoff_lat\n1,2,3,4\n";
    assert_refused(trips, "", &["--lon pickup_lon --lat pickup_lat", "--lon dropoff_lon --lat dropoff_lat"]);
    assert_eq!(position(trips, "--lon dropoff_lon --lat DROPOFF_LAT"), [3.0, 4.0]);
    assert_refused("east,north\n1,2\n", "", &["\"east\", \"north\"", "--lon and --lat"]);
    assert_refused("east,north\n1,2\n", "--lon east --lat up", &["\"up\" for --lat", "\"north\""]);
}

#[test]
fn a_derived_position_is_added_and_its_source_is_kept() {
    for (cell, flags) in [
        ("POINT (-74 40.5)", ""),
        ("POINT Z (-74 40.5 9)", ""),
        ("0101000020E610000000000000008052C00000000000404440", ""),
        ("\"40.5, -74\"", "--point at"),
        ("\"(40.5,-74)\"", "--point at"),
    ] {
        assert_gives(format!("id,at\n1,{cell}\n"), flags, &format!("id,at,longitude,latitude\n1,{cell},-74,40.5\n"));
    }
    assert_refused("id,at\n1,\"40.5, -74\"\n", "", &["--point \"at\""]);
}

#[test]
fn scaled_integers_are_noticed_and_divided_exactly() {
    let dump = "latitude,longitude\n405000001,-740000003\n";
    assert_refused(dump, "", &["--scale 1e7"]);
    let expected = "latitude,longitude,point_longitude,point_latitude\n405000001,-740000003,-74.0000003,40.5000001\n";
    assert_gives(dump, "--scale 1e7", expected);
}

#[test]
fn projected_coordinates_are_noticed_and_reprojected() {
    let feet = "x,y\n984250.5,194308.5\n";
    assert_refused(feet, "", &["projected", "--crs"]);
    assert_refused(feet, "--crs EPSG:999999", &["EPSG:999999", "--crs"]);
    // Web Mercator by its formula, and the origins of UTM zone 18 and of New York's Long Island grid.
    let mercator = [10f64.to_radians(), 50f64.to_radians().tan().asinh()].map(|value| value * 6_378_137.0);
    for (crs, [x, y], expected) in [
        ("EPSG:3857", mercator, [10.0, 50.0]),
        ("EPSG:32618", [500_000.0, 0.0], [-75.0, 0.0]),
        ("2263", [984_250.0, 0.0], [-74.0, 40.0 + 1.0 / 6.0]),
        ("epsg:5070", [0.0, 0.0], [-96.0, 23.0]),
    ] {
        let found = position(&format!("x,y\n{x},{y}\n"), &format!("--crs {crs}"));
        assert!((found[0] - expected[0]).hypot(found[1] - expected[1]) < 1e-7, "{crs}: {found:?}");
    }
}

#[test]
fn swapped_coordinates_are_noticed() {
    assert_refused("lon,lat\n37.7,-122.4\n37.8,-122.3\n", "", &["swapped", "--lon lat --lat lon"]);
    read("lon,lat\n40.7,-74\n40.8,-73.9\n", "").succeeded().says(&["Antarctica", "swapped"]);
}

#[test]
fn a_pile_at_the_origin_gets_a_warning_and_stays() {
    let outcome = read(format!("lon,lat\n1,2\n{}", "0,0\n".repeat(12)), "--count").succeeded();
    assert_eq!(outcome.says(&["12 rows", "0,0"]).count(), 13);
}

#[test]
fn rows_without_a_position_are_kept_with_whatever_they_said() {
    let good = "0,1,2\n".repeat(6);
    let text = format!("id,lat,lon\n{good}1,,\n2,n/a,NULL\n3,NaN,2\n4,91,2\n5,no fix,2\n");
    let sandbox = Sandbox::new();
    sandbox.write("in", text);
    assert_eq!(sandbox.ok("build in -o store --json").says(&["\"no fix\""]).summary()["unlocated_rows"], 5);
    for source in ["in", "store"] {
        let unlocated = sandbox.ok(&format!("query {source} --unlocated --columns id,lat,lon,lat_text"));
        assert_eq!(unlocated.sorted_rows(), ["1,,,", "2,,,", "3,NaN,2,", "4,91,2,", "5,,2,no fix"]);
        assert_eq!(sandbox.ok(&format!("query {source} --bbox -180,-90,180,90 --count")).count(), 6);
    }
}

#[test]
fn degrees_may_have_letters_minutes_and_seconds_or_run_to_360() {
    assert_gives("lat,lon\n40°30'N,74°15'00\"W\n33.5S,E 151.25\n", "", "lat,lon\n40.5,-74.25\n-33.5,151.25\n");
    assert_refused("lat,lon\n74.25W,40.5N\n", "", &["no position"]);
    let both = read("at\n40°30'N 74°15'W\n\"W 74.25, N 40.5\"\n", "--point at --columns longitude,latitude");
    assert_eq!(both.sorted_rows(), ["-74.25,40.5"; 2]);
    assert_gives("lat,lon\n４２．５,(71.25)\n1,71.25-\n", "", "lat,lon\n42.5,-71.25\n1,-71.25\n");
    let eastward = "lat,lon\n1,285.75\n2,10\n3,300\n";
    assert_refused(eastward, "", &["--wrap-longitudes"]);
    assert_eq!(read(eastward, "--wrap-longitudes --columns longitude").lines(), ["longitude", "-74.25", "10", "-60"]);
}
