//! Traps that people have met in real files. Each file in tests/cases is made up after one.

use super::*;

const BY_ZONE: &str = "--polygons zones.geojson --id zone --count";

fn cases() -> Sandbox {
    let sandbox = Sandbox::new();
    for path in glob::glob("tests/cases/**/*.*").unwrap().map(Result::unwrap) {
        sandbox.write(path.strip_prefix("tests/cases").unwrap().to_str().unwrap(), std::fs::read(&path).unwrap());
    }
    sandbox
}

/// The rows of a question, which must be the same for the file and for its store; and what the build said.
#[track_caller]
fn ask(input: &str, question: &str) -> (String, Outcome) {
    let sandbox = cases();
    let built = sandbox.ok(&format!("build {input} -o store"));
    let [raw, stored] = [input, "store"].map(|source| sandbox.ok(&format!("query {source} {question}")));
    assert_eq!(raw.sorted_rows(), stored.sorted_rows());
    (raw.sorted_rows().join("|"), built)
}

#[test]
fn stray_quotes_do_not_swallow_rows() {
    assert_eq!(ask("stray-quotes.tsv --quote none", BY_ZONE).0, "A,4|B,2");
    cases().fails("build stray-quotes.tsv -o store", 1, &["line 3", "--quote none"]);
    assert_eq!(ask("stray-quotes.tsv --quote '\"'", BY_ZONE).0, "A,1|B,2");
}

#[test]
fn backslashes_escape_quotes_on_request() {
    assert_eq!(ask(r"backslashes.csv --escape \", BY_ZONE).0, "A,1|B,1");
    let (rows, _) = ask(r"backslashes.csv --escape \", &format!("{EVERY_ROW} --columns props"));
    assert_eq!(rows, r#""{""os"":""x"",""v"":2}"|plain"#);
    cases().fails("build backslashes.csv -o store", 1, &["line 2", r"--escape '\'"]);
    assert_refused("lat,lon,a\n1,2,\"say \\\"hi\\\"\"\n", "", &["line 2", "--escape"]);
    assert_gives("lat,lon,a\n1,2,\"C:\\\"\n", "", "lat,lon,a\n1,2,C:\\\n");
}

#[test]
fn day_first_dates_are_times() {
    let march =
        "--where '\"# Timestamp\" >= 2021-03-01' --where '\"# Timestamp\" <= 31/03/2021' --columns '# Timestamp'";
    let (rows, built) = ask("day-first.csv", &format!("{EVERY_ROW} {march}"));
    assert_eq!(rows, "2021-03-01T10:00:00|2021-03-15T10:00:00");
    built.says(&["the time from column \"# Timestamp\""]);
    let line = format!("query day-first.csv {EVERY_ROW} --where '\"# Timestamp\" >= 01/03/2021'");
    cases().fails(&line, 1, &["2021-03-01", "2021-01-03"]);
}

#[test]
fn ids_are_never_doubles() {
    assert_eq!(
        ask("decimal-ids.csv", &format!("{EVERY_ROW} --count --by start_station_id")).0,
        "7001.1,1|7001.10,2|7002.05,1"
    );
    assert_gives("lat,lon,StopCode,grid\n1,2,1.10,1.10\n", "", "lat,lon,StopCode,grid\n1,2,1.10,1.1\n");
}

#[test]
fn a_row_of_units_is_passed_over() {
    let (rows, built) = ask("units-row.csv", &format!("{EVERY_ROW} --where 'temp > 9' --columns temp"));
    assert_eq!(rows, "12.5|9.5");
    built.says(&["units", "4 rows"]);
    assert_gives("id,lat,lon\n,-,-\n1,2,3\n", "", "id,lat,lon\n1,2,3\n");
    assert_gives("id,lat,lon\na,-,-\n", "", "id,lat,lon\na,,\n");
}

#[test]
fn hemispheres_in_columns_of_their_own_give_the_signs() {
    assert_eq!(ask("hemispheres.csv", "--bbox 0,51,1,52 --columns lon").0, "0.05");
    let named = "lat,lat_dir,lon,lon_dir\n33.5,S,70.5,W\n1,?,2,E\n1,N,2,E\n-999,,-999,\n-3,S,-4,W\n";
    let rows = read(named, "--columns lat,lon").says(&["no hemisphere"]).stdout.clone();
    assert_eq!(rows, "lat,lon\n-33.5,-70.5\n,2\n1,2\n-999,-999\n-3,-4\n");
    let unnamed = "lat,a,lon,b\n1,S,2,W\n";
    assert_gives(unnamed, "", "lat,a,lon,b\n-1,S,-2,W\n");
    assert_gives(unnamed, "--type a=text", unnamed);
    assert_gives("Lat (N),Lon (W)\n1,2\n", "", "Lat (N),Lon (W)\n1,-2\n").says(&["all west"]);
    assert_gives("lat,lon\ndegrees_south,degrees_east\n1,2\n", "", "lat,lon\n-1,2\n");
    let headings = "lat,lon,heading,seen\n1,2,W,N\n";
    assert_gives(headings, "", headings);
}

#[test]
fn an_object_s_only_array_of_objects_is_the_rows() {
    assert_eq!(ask("wrapped.json --lon longitudeE7 --lat latitudeE7 --scale 1e7", BY_ZONE).0, "A,2|B,1");
    assert_gives(r#"{"ttl":5,"tags":[1],"data":{"bikes":[{"lat":1,"lon":2}]}}"#, "", "lat,lon\n1,2\n");
    let two = r#"{"fields":[{"name":"lat"}],"rows":[{"lat":1,"lon":2}]}"#;
    assert_refused(two, "", &["--input-layer rows"]);
    assert_gives(two, "--input-layer rows", "lat,lon\n1,2\n");
}

#[test]
fn distant_years_of_old_parquet_are_unchanged() {
    let (rows, _) = ask("int96.parquet", &format!("{EVERY_ROW} --columns ts"));
    assert_eq!(rows, "0001-01-01T00:00:00|2021-03-01T00:00:00|9999-12-31T00:00:00");
}

#[test]
fn a_download_that_was_cut_short_gets_a_warning() {
    cases()
        .ok("query decimal-ids.csv --polygons cut-short.geojson --count")
        .says(&["warning", "exceededTransferLimit"]);
    let page = r#"{"geometryType":"esriGeometryPoint","features":[{"attributes":{"n":7},"geometry":{"x":2,"y":1}}],"exceededTransferLimit":true}"#;
    assert_eq!(read(page, "--columns n,longitude,latitude").says(&["exceededTransferLimit"]).sorted_rows(), ["7,2,1"]);
}

#[test]
fn a_polygon_past_180_wraps() {
    assert_eq!(ask("past-180/points.csv", "--polygons past-180/drawn.geojson --columns id").0, "1|2");
}

#[test]
fn a_late_leading_zero_widens_its_column_on_request() {
    let sandbox = cases();
    sandbox.ok("build late-zero/day1.csv -o store");
    let partition = sandbox.files("store").remove(0);
    sandbox.fails("build late-zero/day2.csv -o store --append", 1, &["--append --type acq_time=text"]);
    sandbox.ok("build late-zero/day2.csv -o store --append --type acq_time=text");
    assert!(sandbox.ok("info store --files").stdout.contains(&partition));
    let times = |flags| sandbox.ok(&format!("query store {EVERY_ROW} --columns acq_time {flags}")).sorted_rows();
    for upkeep in ["verify store", "compact store --full"] {
        sandbox.ok(upkeep);
        assert_eq!(times(""), ["0305", "1540"]);
        assert_eq!([times("--where acq_time=1540"), times("--where 'text(acq_time) < 1'")], [["1540"], ["0305"]]);
    }
}
