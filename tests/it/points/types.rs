//! Types lose nothing, within a file and across files.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Float64Array, Int32Array, RecordBatch};

use super::*;

fn types(sandbox: &Sandbox, source: &str) -> Vec<String> {
    sandbox.ok(&format!("query {source} {EVERY_ROW} --no-geometry -o out.parquet"));
    sandbox.read_parquet("out.parquet").schema().fields().iter().map(|field| field.data_type().to_string()).collect()
}

#[test]
fn each_column_gets_the_narrowest_type_that_keeps_its_values() {
    let text = "lat,lon,zip,id,n,x,ok,day,local,zoned\n\
        1,2,01730,12345678901234567890,-3,1.5,true,2021-03-31,2021-03-31T10:00:00,2021-03-31T10:00:00.500Z\n";
    let sandbox = Sandbox::new();
    sandbox.write("in", text);
    assert_files_give(&sandbox, "in", text);
    let expected = "Float64 Float64 Utf8 Utf8 Int64 Float64 Boolean Date32 Timestamp(µs) Timestamp(µs, \"UTC\")";
    assert_eq!([types(&sandbox, "in").join(" "), types(&sandbox, "store").join(" ")], [expected; 2]);
}

#[test]
fn a_surprise_in_the_last_row_widens_its_column_and_respells_nothing() {
    let first = "1,2,90210,7,7,1.50";
    let last = "3,4,01730,few,1.5,high";
    let sandbox = Sandbox::new();
    sandbox.write(
        "in",
        format!("lat,lon,zip,a,b,c\n5,6,90210,7,7,1.50\n{}{last}\n", format!("{first}\n").repeat(200_000)),
    );
    sandbox.ok("build in -o store --memory 64MiB");
    for source in ["in", "store"] {
        assert_eq!(sandbox.ok(&format!("query {source} --bbox 3,3,9,9")).sorted_rows(), [last, "5,6,90210,7,7,1.50"]);
    }
}

#[test]
fn a_type_can_be_given_and_a_misfit_names_its_line() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "lat,lon,zip,n\n1,2,90210,007\n1,2,10001,n/a\n");
    assert_files_give(&sandbox, "in --type zip=text --type n=integer", "lat,lon,zip,n\n1,2,90210,7\n1,2,10001,\n");
    assert_eq!(types(&sandbox, "store")[2..], ["Utf8", "Int64"]);
    assert_refused("lat,lon,n\n1,2,3\n1,2,x\n", "--type n=integer", &["line 3", "\"x\""]);
    assert_refused("lat,lon,n\n1,2,3\n", "--type m=integer", &["\"m\" for --type"]);
}

#[test]
fn a_comma_that_may_group_thousands_is_not_taken_for_a_decimal_mark() {
    let text = "lat,lon,n\n1.5,2,\"1,234\"\n";
    assert_gives(text, "", text);
    assert_refused(text, "--type n=float", &["line 2", "\"1,234\""]);
    assert_gives(text, "--type n=integer", "lat,lon,n\n1.5,2,1234\n");
    read(text, "").says(&["--type n=integer"]);
    assert_refused("lat,lon,n\n1.5,2,1.234\n", "--type n=integer", &["line 2"]);
    assert_gives("lat;lon;n\n1,5;2;1.234,5\n1;2;1 234,5\n", "", "lat,lon,n\n1.5,2,1234.5\n1,2,1234.5\n");
    assert_gives("lat;lon;n\n1,5;2;1,234\n", "--type n=float", "lat,lon,n\n1.5,2,1.234\n");
}

#[test]
fn files_are_united_by_name_under_the_first_one_s_spelling() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "lat,lon,n,only_a\n1,2,3,x\n");
    sandbox.write("b.csv", "N;Longitude;Latitude;only_b\n4.5;6;5;y\n");
    assert_files_give(&sandbox, "a.csv b.csv", "lat,lon,n,only_a,only_b\n1,2,3,x,\n5,6,4.5,,y\n");
}

#[test]
fn typed_files_widen_and_a_real_clash_names_its_file() {
    let sandbox = Sandbox::new();
    let write = |name, values: ArrayRef| {
        let degrees: ArrayRef = Arc::new(Float64Array::from(vec![1.0]));
        let columns = [("lat", degrees.clone()), ("lon", degrees), ("n", values)];
        sandbox.write_parquet(name, &RecordBatch::try_from_iter(columns).unwrap());
    };
    write("a.parquet", Arc::new(Int32Array::from(vec![7])));
    write("b.parquet", Arc::new(Float32Array::from(vec![0.5])));
    sandbox.write("c.csv", "lat,lon,n\n1,1,high\n");
    assert_files_give(&sandbox, "a.parquet b.parquet", "lat,lon,n\n1,1,7\n1,1,0.5\n");
    sandbox.fails("build a.parquet c.csv -o other", 1, &["c.csv", "a.parquet", "--type n=text"]);
    assert_files_give(&sandbox, "a.parquet c.csv --type n=text", "lat,lon,n\n1,1,7\n1,1,high\n");
}

#[test]
fn categories_of_several_files_may_outnumber_their_keys() {
    use arrow_array::types::Int8Type;
    use arrow_array::{ArrayRef, DictionaryArray, Float64Array, RecordBatch};
    let sandbox = crate::support::Sandbox::new();
    for file in ["a", "b"] {
        let labels: Vec<_> = (0..100).map(|number| format!("{file}{number}")).collect();
        let labels: DictionaryArray<Int8Type> = labels.iter().map(String::as_str).collect();
        let ones: ArrayRef = std::sync::Arc::new(Float64Array::from(vec![1.0; 100]));
        let columns = [("lon", ones.clone()), ("lat", ones), ("label", std::sync::Arc::new(labels))];
        sandbox.write_parquet(&format!("{file}.parquet"), &RecordBatch::try_from_iter(columns).unwrap());
    }
    sandbox.ok("build a.parquet b.parquet -o store");
    sandbox.ok("query store --bbox 0,0,2,2 -o out.parquet");
    assert_eq!(sandbox.read_parquet("out.parquet").num_rows(), 200);
    assert_eq!(sandbox.ok("query out.parquet --bbox 0,0,2,2 --count --by label").sorted_rows().len(), 200);
}
