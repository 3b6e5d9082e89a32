//! A Delta table as input. `delta_kernel` replays its log, and turns each file's rows into the table's.

mod engine;

use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::engine::arrow_utils::{fixup_parquet_read, parquet_read_plan};
use delta_kernel::scan::state::{ScanFile, transform_to_logical};
use delta_kernel::schema::SchemaRef;
use delta_kernel::{ExpressionRef, Snapshot};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use roaring::RoaringTreemap;

use super::parquet::ParquetInput;
use crate::columnar::decoding;
use crate::error::{BoxedError, Error, OrEncoding, Result};
use crate::storage::{Kind, Location, LogEntry};
use engine::TableEngine;

fn unreadable(at: &Location) -> impl Fn(String) -> Error {
    move |cause| {
        let problem = format!("it cannot be read as a Delta table ({})", cause.lines().next().unwrap_or_default());
        Error::input(at, problem, "export it to plain Parquet with the tool that wrote it")
    }
}

/// The files of the table's latest version, by name.
pub fn files(root: &Location) -> Result<Vec<(Location, Kind)>> {
    let engine = TableEngine(root.clone());
    let table: Arc<str> = root.identity().to_string_lossy().into();
    let replay = || {
        let scan = Snapshot::builder_for(TableEngine::ROOT).build(&engine)?.scan_builder().build()?;
        let schemas: Arc<str> = serde_json::to_string(&[scan.physical_schema(), scan.logical_schema()])?.into();
        let mut files = Vec::new();
        for some in scan.scan_metadata(&engine)? {
            for ScanFile { path, size, dv_info, transform, .. } in some?.visit_scan_files(Vec::new(), Vec::push)? {
                let mut deleted_rows = Vec::new();
                if let Some(rows) = dv_info.get_row_indexes(&engine, scan.table_root())? {
                    RoaringTreemap::from_iter(rows).serialize_into(&mut deleted_rows)?;
                }
                let transform = serde_json::to_string(&transform)?;
                let entry = LogEntry { table: table.clone(), schemas: schemas.clone(), transform, deleted_rows };
                let file = engine.locate(&scan.table_root().join(&path)?)?;
                files.push((file.with_log_entry(Some(entry.into())), Kind::File { bytes: size.try_into()? }));
            }
        }
        Ok::<_, BoxedError>(files)
    };
    let mut files = decoding(replay, unreadable(root))?;
    files.sort_by(|a, b| a.0.path().cmp(b.0.path()));
    Ok(files)
}

/// The table's rows in some row groups of one of its files. The first batch has none.
pub fn batches(
    input: &ParquetInput,
    entry: Arc<LogEntry>,
    groups: std::ops::Range<usize>,
    batch_rows: usize,
) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
    let [physical, logical]: [SchemaRef; 2] = serde_json::from_str(&entry.schemas).encoding()?;
    let transform: Option<ExpressionRef> = serde_json::from_str(&entry.transform).encoding()?;
    let deleted = match &entry.deleted_rows[..] {
        [] => RoaringTreemap::new(),
        bitmap => RoaringTreemap::deserialize_from(bitmap).encoding()?,
    };
    let (reader, footer) = input.by_parquet_types()?;
    let engine = TableEngine(reader.location().clone());
    let mut first_row: u64 = input.row_groups()[..groups.start].iter().map(|group| group.num_rows() as u64).sum();
    let open = || {
        let (order, mask) = parquet_read_plan(&physical, &footer)?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(reader, footer);
        let builder = mask.into_iter().fold(builder, ParquetRecordBatchReaderBuilder::with_projection);
        Ok::<_, BoxedError>((order, builder.with_row_groups(groups.collect()).with_batch_size(batch_rows).build()?))
    };
    let (order, stored) = decoding(open, unreadable(&engine.0))?;
    let empty = RecordBatch::new_empty(arrow_array::RecordBatchReader::schema(&stored));
    let mut stored = std::iter::once(Ok(empty)).chain(stored);
    Ok(std::iter::from_fn(move || {
        let next = || {
            let Some(batch) = stored.next().transpose()? else { return Ok::<_, BoxedError>(None) };
            let rows = first_row..first_row + batch.num_rows() as u64;
            first_row = rows.end;
            let batch = Box::new(fixup_parquet_read(batch, &order, None, None, Some(&physical))?);
            let batch = transform_to_logical(&engine, batch, &physical, &logical, transform.clone())?;
            let batch = RecordBatch::from(*batch.into_any().downcast::<ArrowEngineData>().or(Err("it is not Arrow"))?);
            let kept = Vec::from_iter(rows.map(|row| !deleted.contains(row)));
            Ok(Some(arrow_select::filter::filter_record_batch(&batch, &BooleanArray::from(kept))?))
        };
        decoding(next, unreadable(&engine.0)).transpose()
    }))
}
