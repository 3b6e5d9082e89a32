//! Formats, packings and ways to name the files.

use super::*;

const CLEAN: &str = "id,lat,lon\n1,42.5,-71.25\n2,,\n";

#[test]
fn packed_text_reads_from_a_file_or_a_pipe() {
    let (top, bottom) = CLEAN.as_bytes().split_at(15);
    let zstd = zstd::encode_all(CLEAN.as_bytes(), 1).unwrap();
    for bytes in [CLEAN.into(), [gzip(top), gzip(bottom)].concat(), zstd] {
        assert_gives(&bytes, "", CLEAN);
        let sandbox = Sandbox::new();
        assert_eq!(sandbox.run_with("", &format!("query - {EVERY_ROW}"), &bytes).stdout, CLEAN);
        sandbox.run_with("", "build - -o store", &bytes).succeeded();
        assert_eq!(sandbox.ok(&format!("query store {EVERY_ROW} --order-by id")).stdout, CLEAN);
    }
}

#[test]
fn what_is_cut_short_empty_or_foreign_is_refused_by_name() {
    let packed = gzip(include_bytes!("../../../data/pings.csv"));
    assert_refused(&packed[..packed.len() - 100], "", &["in:", "cut short"]);
    assert_refused("PAR1 and no more", "", &["in:", "Parquet"]);
    assert_refused("PK\x03\x04 and no more", "", &["in:", "zip archive"]);
    assert_refused("", "", &["empty"]);
    assert_refused(include_str!("../../../data/zones.geojson"), "", &["feature 1", "--polygons"]);
    assert_refused("// saved today\n{\"lat\":1,\"lon\":2}", "", &["comments", "--skip-lines 1"]);
    assert_gives("// saved today\n{\"lat\":1,\"lon\":2}", "--skip-lines 1", "lat,lon\n1,2\n");
    assert_gives("lat,lon\n", "", "lat,lon\n");
}

#[test]
fn results_in_binary_formats_read_back_as_they_were() {
    let sandbox = Sandbox::new();
    sandbox.write("in", CLEAN);
    for file in ["a.parquet", "a.arrow", "a.arrows"] {
        sandbox.ok(&format!("query in {EVERY_ROW} --no-geometry -o {file}"));
        assert_files_give(&sandbox, file, CLEAN);
        let piped = sandbox.run_with("", &format!("query - {EVERY_ROW}"), &std::fs::read(sandbox.path(file)).unwrap());
        assert_eq!(piped.stdout, CLEAN);

        sandbox.ok(&format!("query in {EVERY_ROW} --columns id -o {file}"));
        let rows = sandbox.ok(&format!("query {file} {EVERY_ROW} --columns id,latitude,longitude")).sorted_rows();
        assert_eq!(rows, ["1,42.5,-71.25", "2,,"], "the geometry of {file}");
    }
}

#[test]
fn json_keeps_strings_as_text_and_nested_values_as_json() {
    let records = [r#"{"lat":1.5,"lon":2,"zip":"10001"}"#, r#"{"lon":"4","lat":3,"zip":null,"tags":{"a":[1]}}"#];
    let expected = "lat,lon,zip,tags\n1.5,2,10001,\n3,4,,\"{\"\"a\"\":[1]}\"\n";
    assert_gives(records.join("\r\n\n"), "", expected);
    assert_gives(format!("[\n{}\n]", records.join(",\n")), "", expected);
    assert_eq!(read(records.join("\n"), "--where 'zip = 1e4x' --count").count(), 0);
    assert_refused(format!("{}\n{{\"lat\":\n", records[0]), "", &["line 2", "--rejects"]);
}

#[test]
fn a_malformed_first_line_of_json_can_be_set_aside_too() {
    assert_gives("{\"lat\":1,\n{\"lat\":3,\"lon\":4}\n", "--rejects bad", "lat,lon\n3,4\n");
}

#[test]
fn geojson_points_come_as_a_collection_or_one_to_a_line() {
    let features = [
        r#"{"type":"Feature","id":7,"properties":{"name":"a"},"geometry":{"type":"Point","coordinates":[-74,40.5,9]}}"#,
        r#"{"type":"Feature","properties":null,"geometry":null}"#,
    ];
    let collection = format!(r#"{{"type":"FeatureCollection","features":[{}]}}"#, features.join(","));
    for text in [collection, features.join("\n"), format!("\x1e{}\n", features.join("\n\x1e"))] {
        assert_eq!(read(text, "--columns id,name,longitude,latitude").sorted_rows(), [",,,", "7,a,-74,40.5"]);
    }
}

#[test]
fn a_geojson_point_may_lack_a_coordinate_or_have_it_in_quotes() {
    let points = ["null,1", r#""2.5","3""#].map(|pair| format!(r#"{{"type":"Point","coordinates":[{pair}]}}"#));
    assert_eq!(read(points.join("\n"), "--columns longitude,latitude").sorted_rows(), ["2.5,3", "NaN,1"]);
}

#[test]
fn json_nested_without_end_does_not_exhaust_the_stack() {
    let nested = "[".repeat(200_000) + &"]".repeat(200_000);
    assert_eq!(read(format!("{{\"lat\":1,\"lon\":2,\"a\":{nested}}}"), "--count").count(), 1);
    assert_refused("{\"features\":".repeat(200_000), "", &["limit"]);
}

#[test]
fn folders_and_globs_give_their_files_with_hive_keys_as_columns() {
    let sandbox = Sandbox::new();
    sandbox.write("dump/year=2021/zip=01730/a.csv", "lat,lon\n1,2\n");
    sandbox.write("dump/year=2022/zip=__HIVE_DEFAULT_PARTITION__/b.csv.gz", gzip(b"lat,lon\n3,4\n"));
    sandbox.write("dump/_SUCCESS", "");
    sandbox.write("dump/README.txt", "About these files");
    for files in ["dump", "dump/*/*/*.csv*"] {
        assert_files_give(&sandbox, files, "lat,lon,year,zip\n1,2,2021,01730\n3,4,2022,\n");
    }
    assert_eq!(sandbox.ok(&format!("query dump {EVERY_ROW} --where year>2021 --count")).count(), 1);
    sandbox.fails("build dump/*.parquet -o other", 1, &["no file"]);
}
