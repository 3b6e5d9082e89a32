//! Results in each format, in order, and split by id.

use std::io::Read;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use serde_json::json;

use crate::points::EVERY_ROW;
use crate::support::Sandbox;

const ZONES: &str = "--polygons zones.geojson --id zone";

fn names(batch: &RecordBatch) -> Vec<String> {
    batch.schema().fields().iter().map(|field| field.name().clone()).collect()
}

#[test]
fn every_format_holds_the_same_rows() {
    let sandbox = Sandbox::new();
    let expected = sandbox.ok(&format!("query pings.csv {ZONES}")).stdout;
    for file in ["a.csv", "a.tsv", "a.parquet", "a.arrow", "a.geojson"] {
        sandbox.ok(&format!("query pings.csv {ZONES} -o {file}"));
        let again = format!("query {file} {EVERY_ROW} --columns device,time,latitude,longitude,speed,zone");
        assert_eq!(sandbox.ok(&again).stdout, expected, "{file}");
    }
    assert!(sandbox.read("a.tsv").starts_with("device\ttime\t"));
    sandbox.fails(&format!("query pings.csv {ZONES} -o a.ods"), 2, &["--format"]);
}

#[test]
fn parquet_and_piped_arrow_have_geometry_unless_told_not_to() {
    let sandbox = Sandbox::new();
    let query = format!("query pings.csv {ZONES} --columns speed");
    sandbox.ok(&format!("{query} -o with.parquet"));
    sandbox.ok(&format!("{query} -o without.parquet --no-geometry"));
    assert_eq!(names(&sandbox.read_parquet("with.parquet")), ["speed", "geometry", "zone"]);
    assert_eq!(names(&sandbox.read_parquet("without.parquet")), ["speed", "zone"]);
    let piped = sandbox.ok(&format!("{query} --format arrow")).bytes;
    let mut stream = arrow_ipc::reader::StreamReader::try_new(&piped[..], None).unwrap();
    assert_eq!(stream.schema().field(1).extension_type_name(), Some("geoarrow.wkb"));
    assert_eq!(stream.next().unwrap().unwrap().columns(), sandbox.read_parquet("with.parquet").columns());
}

#[test]
fn geojson_has_typed_properties_and_null_where_there_is_no_position() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "lon,lat,note,n\n0.1,2,\"a \"\"b\"\"\",NaN\n,,,1.5\n");
    let point = json!({"type": "Point", "coordinates": [0.1, 2.0]});
    let expected = json!({"type": "FeatureCollection", "features": [
        {"type": "Feature", "geometry": point, "properties": {"note": "a \"b\"", "n": null}},
        {"type": "Feature", "geometry": null, "properties": {"note": null, "n": 1.5}},
    ]});
    assert_eq!(sandbox.ok(&format!("query in {EVERY_ROW} --columns note,n --format geojson")).report(), expected);
    assert_eq!(sandbox.ok("query in --bbox 5,5,6,6 --format geojson").report()["features"], json!([]));
}

#[test]
fn a_spreadsheet_keeps_accents_and_runs_no_text_as_a_formula() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "lon,lat,=note\n-1,2,Zoë\n-1,2,=1+1\n-1,2,@a\n-1,2, +1\n-1,2,-x\n-1,2,a;=1\n");
    let expected =
        ["lon,\"'=note\"", "-1,Zoë", "-1,\"'=1+1\"", "-1,\"'@a\"", "-1,\"' +1\"", "-1,\"'-x\"", "-1,\"a;=1\""];
    let outcome = sandbox.ok(&format!("query in {EVERY_ROW} --columns lon,=note --spreadsheet"));
    assert_eq!(outcome.stdout, format!("\u{feff}{}\r\n", expected.join("\r\n")));
    sandbox.fails(&format!("query in {EVERY_ROW} --spreadsheet -o a.parquet"), 2, &["CSV"]);
}

#[test]
fn a_failed_query_leaves_an_earlier_result_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.csv", sandbox.read("pings.csv") + "short\n");
    sandbox.write("out/a.csv", "earlier");
    sandbox.fails(&format!("query bad.csv {ZONES} -o out/a.csv"), 1, &["line 2002"]);
    sandbox.fails(&format!("query bad.csv {ZONES} -o out/parts --split"), 1, &["line 2002"]);
    assert_eq!((sandbox.files("out"), sandbox.read("out/a.csv")), (vec!["a.csv".to_owned()], "earlier".to_owned()));
    sandbox.fails(&format!("query pings.csv {ZONES} -o pings.csv"), 2, &["is an input"]);
}

#[test]
fn decimals_and_geometry_change_the_store_but_not_the_answers() {
    let sandbox = Sandbox::new();
    let expected = sandbox.ok(&format!("query pings.csv {ZONES}")).sorted_rows();
    let partition = |store: &str, flags: &str| {
        sandbox.ok(&format!("build pings.csv -o {store} {flags}"));
        let rows = sandbox.ok(&format!("query {store} {ZONES} --columns device,time,latitude,longitude,speed"));
        assert_eq!(rows.sorted_rows(), expected, "{flags}");
        let file = sandbox.files(store).into_iter().find(|name| name.ends_with(".parquet")).unwrap();
        sandbox.read_parquet(format!("{store}/{file}"))
    };
    assert!(partition("decimal", "--decimals 7")["latitude"].data_type().to_string().starts_with("Decimal"));
    let stored = partition("geo", "--geometry --doubles");
    let wkb = stored["geometry"].as_binary::<i32>();
    let x = stored["longitude"].as_primitive::<Float64Type>();
    assert_eq!(wkb.value(7)[5..13], x.value(7).to_le_bytes());

    sandbox.write("fine.csv", "lon,lat\n1.26,-2.5\n1.5,3\n");
    sandbox.ok("build fine.csv -o coarse --decimals 1").says(&["1 rounded"]);
    assert_eq!(sandbox.ok(&format!("query coarse {EVERY_ROW}")).sorted_rows(), ["1.3,-2.5", "1.5,3"]);
}

#[test]
fn ordering_is_stable_and_puts_nulls_last() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "row,n,t,lon,lat\n1,10,b,1,1\n2,,a,1,1\n3,9,b,1,1\n4,10,a,1,1\n5,-1,,1,1\n");
    for (order, expected) in [("n", "53142"), ("'n desc'", "14352"), ("'t,n desc'", "42135")] {
        let outcome = sandbox.ok(&format!("query in {EVERY_ROW} --columns row --order-by {order}"));
        assert_eq!(outcome.lines()[1..].concat(), expected, "{order}");
    }
    sandbox.fails(&format!("query in {EVERY_ROW} --order-by m"), 1, &["\"m\" for --order-by"]);
}

#[test]
fn a_result_larger_than_memory_is_ordered_through_the_disk() {
    let sandbox = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let rows = 70_000;
    let keys: Vec<_> = (0..rows).map(|_| rng.i64(0..1000)).collect();
    let degrees: ArrayRef = Arc::new(Float64Array::from(vec![1.0; rows]));
    let padded = (0..rows).map(|row| format!("{row:01000}"));
    let columns: [(_, ArrayRef); 4] = [
        ("key", Arc::new(Int64Array::from(keys.clone()))),
        ("row", Arc::new(StringArray::from_iter_values(padded))),
        ("lon", degrees.clone()),
        ("lat", degrees),
    ];
    sandbox.write_parquet("in", &RecordBatch::try_from_iter(columns).unwrap());
    std::fs::create_dir(sandbox.path("spills")).unwrap();
    let line = format!("query in {EVERY_ROW} --columns row --order-by key --memory 64MiB --temp-dir spills");
    let found: Vec<usize> = sandbox.ok(&line).lines()[1..].iter().map(|row| row.parse().unwrap()).collect();
    let mut expected: Vec<_> = (0..rows).collect();
    expected.sort_by_key(|&row| keys[row]);
    assert!(found == expected);
    assert_eq!(std::fs::read_dir(sandbox.path("spills")).unwrap().count(), 0);

    // While nobody reads the result, its runs are in that folder. They go also if nobody ever does.
    let mut child = sandbox.command("", &line).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 2000]).unwrap();
    assert!(sandbox.files("spills").len() > 1);
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success() && sandbox.files("spills").is_empty());

    // With no room for a file, the same sort fails, unless the rows fit in memory.
    assert_ne!(sandbox.run_with("ulimit -f 1", &line, &[]).status, Some(0));
    let in_memory = sandbox.run_with("ulimit -f 1", &line.replace("64MiB", "1GiB"), &[]).succeeded();
    assert!(in_memory.lines()[1..].iter().map(|row| row.parse::<usize>().unwrap()).eq(expected));
}

#[test]
fn a_parquet_result_takes_more_pieces_than_a_file_can_have_row_groups() {
    let sandbox = Sandbox::new();
    (0..33_000).for_each(|row| sandbox.write(&format!("in/{row:05}.csv"), format!("row,lon,lat\n{row},1,2\n")));
    sandbox.ok(&format!("query in {EVERY_ROW} --columns row --no-geometry -o out.parquet"));
    assert_eq!(sandbox.read_parquet("out.parquet")["row"].as_ref(), &Int64Array::from_iter_values(0..33_000));
}

#[test]
fn a_split_has_each_id_s_rows_in_its_own_file_in_order() {
    let sandbox = Sandbox::new();
    sandbox.ok("build pings.csv -o store");
    let query = format!("query store {ZONES} --keep-unmatched --order-by 'time desc,device'");
    let whole = sandbox.ok(&query);
    sandbox.ok(&format!("{query} --split --format csv -o parts"));
    assert_eq!(sandbox.files("parts"), ["(unmatched).csv", "01730.csv", "01731.csv", "02420.csv", "02421.csv"]);
    for (stem, ending) in [("01730", ",01730"), ("02421", ",02421"), ("(unmatched)", ",")] {
        let expected = whole.lines().into_iter().filter(|line| line.ends_with(ending) || line.ends_with(",zone"));
        assert!(sandbox.read(&format!("parts/{stem}.csv")).lines().eq(expected), "{stem}");
    }
    sandbox.fails(&format!("{query} --split -o parts"), 1, &["new or empty folder"]);
    sandbox.fails("query store --polygons zones.geojson --split -o other", 2, &["--id"]);
}

#[test]
fn an_id_that_was_asked_for_gets_a_file_even_with_no_rows() {
    let sandbox = Sandbox::new();
    sandbox
        .ok(&format!("query pings.csv {ZONES} --only 01730,99999 --where speed<0 --split -o parts"))
        .says(&["\"99999\""]);
    assert_eq!(sandbox.files("parts"), ["01730.parquet", "99999.parquet"]);
    let empty = sandbox.read_parquet("parts/01730.parquet");
    assert_eq!(
        (empty.num_rows(), names(&empty).join(",")),
        (0, "device,time,latitude,longitude,speed,geometry,zone".into())
    );
}

#[test]
fn any_id_is_a_safe_file_name_of_its_own() {
    let sandbox = Sandbox::new();
    let rows = ["../up", "Park", "park", "nul"].map(|id| format!("{id};POLYGON ((-72 42, -70 42, -71 44))\n"));
    sandbox.write("in", format!("id;wkt\n{}", rows.concat()));
    sandbox.ok("query pings.csv --polygons in --id id --split --format csv -o parts");
    assert_eq!(sandbox.files("parts"), ["%2E.%2Fup.csv", "%6Eul.csv", "Park.csv", "park~2.csv"]);
    assert!(sandbox.read("parts/park~2.csv").ends_with(",park\n"));
}

#[test]
fn thirty_three_thousand_files_need_few_descriptors() {
    let sandbox = Sandbox::new();
    let cells = (0..33_000).map(|id| (id, f64::from(id % 300) / 2.0, f64::from(id / 300) / 2.0));
    let triangle =
        |(id, x, y): (i32, f64, f64)| format!("{id};POLYGON (({x} {y}, {} {y}, {x} {}))\n", x + 0.25, y + 0.25);
    sandbox.write("cells", format!("id;wkt\n{}", cells.clone().map(triangle).collect::<String>()));
    sandbox
        .write("in", format!("row,lon,lat\n{}", cells.map(|(id, x, y)| format!("{id},{x},{y}\n")).collect::<String>()));
    let line = "query in --polygons cells --id id --columns row --split --format csv -o parts";
    sandbox.run_with("ulimit -n 64", line, &[]).succeeded();
    assert_eq!(std::fs::read_dir(sandbox.path("parts")).unwrap().count(), 33_000);
    assert!((0..33_000).all(|id| sandbox.read(&format!("parts/{id}.csv")) == format!("row,id\n{id},{id}\n")));
}
