//! A file as one table in memory, read as points are.

use arrow_array::RecordBatch;

use super::{PointBatch, PointFiles, PositionNeed, ReadOptions, conform};
use crate::arrays;
use crate::error::{ErrorKind, OrEncoding, Result};
use crate::runtime::Runtime;
use crate::storage::Location;
use crate::words::size;

pub fn read_table(file: &Location, encoding: Option<&str>, runtime: &Runtime) -> Result<RecordBatch> {
    let options = ReadOptions {
        encoding: encoding.map(String::from),
        position_need: PositionNeed::Ignored,
        ..ReadOptions::default()
    };
    let files = PointFiles::open(std::slice::from_ref(file), &options, true, runtime)?;
    // It is held twice while it is put together, and its index takes as much again.
    let most_bytes = runtime.memory / 4;
    let (mut batches, mut bytes) = (Vec::new(), 0);
    let scanned = files.read_through(
        "reading",
        |PointBatch { rows, .. }| Ok(rows),
        |rows| {
            bytes += arrays::byte_size(&rows) as u64;
            batches.push(rows);
            let problem = || format!("it is held in memory, and takes more than {}", size(most_bytes));
            if bytes <= most_bytes {
                Ok(())
            } else {
                Err(ErrorKind::Conflict.in_file(file, problem(), "raise ‹memory›, or give it fewer columns"))
            }
        },
    )?;
    let schema = arrays::plain_schema(&scanned.schema);
    let batches = batches.into_iter().map(|rows| conform(&rows, &schema)).collect::<Result<Vec<_>>>()?;
    arrow_select::concat::concat_batches(&schema, &batches).encoding()
}
