//! Draws a random fraction of the rows, in their order, in one read of the input.

use std::io::BufReader;
use std::path::Path;

use arrow_array::UInt32Array;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::{PointInput, workload};
use crate::arrays;
use crate::error::{OrEncoding, Result};
use crate::input::{self, PointFiles};
use crate::storage::Location;

/// Small row groups let the builds read the sample on all their threads.
const GROUP_BYTES: usize = 4 << 20;

pub fn draw(files: &PointFiles, fraction: f64, seed: u64, folder: &Path) -> Result<PointInput> {
    // The columns' types are known only at the end, so until then each batch waits with its own schema.
    let waiting = Location::local(folder.join("sample.arrows"));
    let mut file = std::io::BufWriter::new(waiting.create()?);
    let mut batches = 0;
    let mut rng = workload::rng_for(seed, 4, 0);
    // The rows between two that are drawn follow a geometric distribution.
    let mut gap = || ((1.0 - rng.f64()).ln() / (-fraction).ln_1p()) as u64;
    let mut next = gap();
    let scanned = files.read_through("sampling", Ok, |batch| {
        let mut drawn = Vec::new();
        let rows = batch.rows.num_rows() as u64;
        while next < rows {
            drawn.push(next as u32);
            next = (next + 1).saturating_add(gap());
        }
        next -= rows;
        if drawn.is_empty() {
            return Ok(());
        }
        batches += 1;
        let drawn = arrow_select::take::take_record_batch(&batch.rows, &UInt32Array::from(drawn)).encoding()?;
        let mut stream = StreamWriter::try_new(&mut file, drawn.schema_ref()).encoding()?;
        stream.write(&drawn).and_then(|()| stream.finish()).encoding()
    })?;
    file.into_inner().map_err(|error| error.into_error()).encoding()?.publish()?;

    let path = folder.join("sample.parquet");
    let schema = arrays::plain_schema(&scanned.schema);
    let properties = Some(WriterProperties::builder().set_compression(Compression::SNAPPY).build());
    let mut writer = ArrowWriter::try_new(Location::local(&path).create()?, schema.clone(), properties).encoding()?;
    let mut streams = BufReader::new(waiting.stream(0)?);
    for _ in 0..batches {
        for batch in StreamReader::try_new(&mut streams, None).encoding()? {
            writer.write(&input::conform(&batch.encoding()?, &schema)?).encoding()?;
        }
        if writer.in_progress_size() > GROUP_BYTES {
            writer.flush().encoding()?;
        }
    }
    writer.into_inner().encoding()?.publish()?;
    waiting.remove()?;
    let mut sample = PointInput::written(vec![path], files.position_names().clone());
    sample.read.time = files.named_time().map(String::from);
    Ok(sample)
}
