//! A time means nothing if its answer is wrong.

use arrow_row::{RowConverter, SortField};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::reader::ChunkReader;
use twox_hash::XxHash3_64;

use super::report::Timing;
use crate::error::{ErrorKind, OrEncoding, Result};
use crate::words::counted;

/// The same for the same rows in any order, and else almost surely not. Every column counts.
pub fn digest(parquet: impl ChunkReader + 'static) -> Result<u128> {
    let reader = ParquetRecordBatchReaderBuilder::try_new(parquet).encoding()?.with_batch_size(8192);
    let fields = reader.schema().fields().iter().map(|field| SortField::new(field.data_type().clone()));
    let converter = RowConverter::new(fields.collect()).encoding()?;
    let mut sum = 0;
    for batch in reader.build().encoding()? {
        let rows = converter.convert_columns(batch.encoding()?.columns()).encoding()?;
        sum += rows.iter().map(|row| u128::from(XxHash3_64::oneshot(row.data()))).sum::<u128>();
    }
    Ok(sum)
}

/// An exact strategy must give the baseline's rows, and one without refine no fewer.
pub fn check(name: &str, refine: bool, ours: &Timing, baseline: &Timing) -> Result<()> {
    let fault = if ours.rows < baseline.rows || (refine && ours.rows > baseline.rows) {
        format!("it gave {}, but the baseline gave {}", counted(ours.rows, "row"), counted(baseline.rows, "row"))
    } else if refine && ours.digest != baseline.digest {
        format!("it gave {} as the baseline did, but not the same ones", counted(ours.rows, "row"))
    } else {
        return Ok(());
    };
    let remedy = "unless the input changed meanwhile, this is a fault in pointsieve, so please report it";
    Err(ErrorKind::Other.in_store(name, format!("for {} {fault}", counted(ours.polygons as u64, "polygon")), remedy))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, RecordBatch, StringArray};
    use parquet::arrow::ArrowWriter;

    use super::*;

    fn answer(rows: &[[&str; 2]]) -> Timing {
        let column =
            |place: usize| Arc::new(StringArray::from_iter_values(rows.iter().map(|row| row[place]))) as ArrayRef;
        let batch = RecordBatch::try_from_iter([("a", column(0)), ("b", column(1))]).unwrap();
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
        writer.write(&batch).unwrap();
        let digest = digest(bytes::Bytes::from(writer.into_inner().unwrap())).ok();
        Timing { rows: rows.len() as u64, digest, ..Timing::default() }
    }

    #[test]
    fn only_the_order_of_the_rows_may_differ() {
        let x = ["x", "1"];
        let y = ["y", "2"];
        let agrees = |refine, rows: &[[&str; 2]]| check("", refine, &answer(rows), &answer(&[x, x, y])).is_ok();
        assert!(agrees(true, &[y, x, x]) && agrees(false, &[x, x, y, y]));
        assert!(!agrees(true, &[x, y, y]) && !agrees(true, &[y, y, y]) && !agrees(true, &[x, ["x", "2"], ["y", "1"]]));
        assert!(!agrees(true, &[x, x, y, y]) && !agrees(false, &[x, y]));
    }
}
