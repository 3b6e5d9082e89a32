//! Coordinates are held as decimals and times as milliseconds, and every bit comes back.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, TimestampMicrosecondArray};
use arrow_schema::{DataType, TimeUnit};

use crate::support::Sandbox;

const ODD: [f64; 10] =
    [-0.0, 5e-324, -2.2e-308, f64::NAN, -f64::NAN, f64::INFINITY, 1e300, 1e14 + 0.5, 179.999_999_999_999_97, 0.1 + 0.2];

/// Rows with that many decimals. Of a hundred, `odd` have single precision, one of [`ODD`], or no longitude.
fn rows(rows: std::ops::Range<i64>, decimals: i32, odd: u32, micros_apart: i64) -> RecordBatch {
    let mut rng = fastrand::Rng::with_seed(rows.start as u64);
    let scale = 10f64.powi(decimals);
    let mut axis = || -> ArrayRef {
        let value = |_| {
            let short = ((rng.f64() * 4.0 - 2.0) * scale).round() / scale + 0.0;
            match (rng.u32(..100) < odd, rng.usize(..30)) {
                (false, _) => Some(short),
                (true, 0) => None,
                (true, kind) => Some(ODD.get(kind - 1).copied().unwrap_or(f64::from(short as f32))),
            }
        };
        Arc::new(rows.clone().map(value).collect::<Float64Array>())
    };
    let times =
        TimestampMicrosecondArray::from_iter_values(rows.clone().map(|row| 1_700_000_000_000_000 + row * micros_apart));
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(rows.clone()));
    let columns = [("row", numbers), ("lon", axis()), ("lat", axis()), ("time", Arc::new(times))];
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, values)| (name, values, true))).unwrap()
}

#[track_caller]
fn assert_gives(sandbox: &Sandbox, source: &str, expected: &[&RecordBatch]) {
    sandbox.ok(&format!("query {source} --order-by row --no-geometry -o out.parquet"));
    let given = sandbox.read_parquet("out.parquet");
    let expected = arrow_select::concat::concat_batches(expected[0].schema_ref(), expected.iter().copied()).unwrap();
    let bits =
        |column: &ArrayRef| Vec::from_iter(column.as_primitive::<Float64Type>().iter().map(|it| it.map(f64::to_bits)));
    assert_eq!(given.schema().fields(), expected.schema().fields());
    assert!([0, 3].iter().all(|&place| given.column(place) == expected.column(place)));
    assert!([1, 2].iter().all(|&place| bits(given.column(place)) == bits(expected.column(place))));
}

fn partition(sandbox: &Sandbox) -> String {
    sandbox.ok("info store --files").lines()[0].to_owned()
}

fn stored_types(sandbox: &Sandbox) -> [DataType; 2] {
    let schema = sandbox.read_parquet(partition(sandbox)).schema();
    ["lon", "time"].map(|name| schema.field_with_name(name).unwrap().data_type().clone())
}

#[test]
fn every_bit_outlives_appends_deletions_repairs_and_compactions() {
    let sandbox = Sandbox::new();
    let [first, finer] = [rows(0..6000, 6, 3, 1_000_000), rows(6000..7000, 9, 3, 7)];
    sandbox.write_parquet("first.parquet", &first);
    sandbox.write_parquet("finer.parquet", &finer);
    sandbox.ok("build first.parquet -o store --block-rows 16");
    assert_eq!(stored_types(&sandbox), [DataType::Decimal128(18, 6), DataType::Timestamp(TimeUnit::Millisecond, None)]);
    assert_gives(&sandbox, "store", &[&first]);
    assert_gives(&sandbox, &partition(&sandbox), &[&first]);

    sandbox.ok("build finer.parquet -o store --append");
    assert_gives(&sandbox, "store", &[&first, &finer]);
    for flags in
        ["--bbox 0,0,1.0000004,1", "--where 'lon > 0.3 and lat <= 0'", "--where 'time > 2023-11-14T22:13:20.0423'"]
    {
        let ask = |source: &str| sandbox.ok(&format!("query {source} {flags}")).sorted_rows();
        assert!(ask("store").len() > 100 && ask("store") == ask("first.parquet finer.parquet"), "{flags}");
    }
    sandbox.ok("build store -o copy");
    assert_gives(&sandbox, "copy", &[&first, &finer]);

    std::fs::remove_dir_all(sandbox.path("store/_pointsieve/manifests")).unwrap();
    std::fs::remove_file(sandbox.path("store/_pointsieve/latest.json")).unwrap();
    for line in ["verify store --repair", "delete store --where 'row < 1000'", "verify store"] {
        sandbox.ok(line);
    }
    assert_gives(&sandbox, "store", &[&first.slice(1000, 5000), &finer]);
    sandbox.ok("compact store --full");
    assert_eq!(stored_types(&sandbox)[1], DataType::Timestamp(TimeUnit::Microsecond, None));
    assert_gives(&sandbox, "store", &[&first.slice(1000, 5000), &finer]);
}

#[test]
fn doubles_are_kept_if_they_are_asked_for_or_are_no_short_decimals() {
    for (odd, flags) in [(80, ""), (3, "--doubles")] {
        let sandbox = Sandbox::new();
        let all = rows(0..2000, 7, odd, 1000);
        sandbox.write_parquet("in.parquet", &all);
        sandbox.ok(&format!("build in.parquet -o store {flags}"));
        sandbox.ok("build in.parquet -o store --append --force");
        for line in ["compact store --full", "delete store --where 'row < 0'"] {
            sandbox.ok(line);
        }
        assert_eq!(stored_types(&sandbox)[0], DataType::Float64);
        assert_eq!(sandbox.read_parquet(partition(&sandbox)).num_columns(), 4);
        sandbox.ok(&format!("build in.parquet -o store --overwrite {flags}"));
        assert_gives(&sandbox, "store", &[&all]);
    }
}

#[test]
fn a_column_may_have_the_name_of_the_exact_values() {
    let sandbox = Sandbox::new();
    let text = "lon,lat,lon_exact\n1.5,2,a\n1.5,2,b\n0.30000000000000004,2,c\n";
    sandbox.write("in.csv", text);
    sandbox.ok("build in.csv -o store");
    assert_eq!(sandbox.ok("query store").sorted_rows(), sandbox.ok("query in.csv").sorted_rows());
}
