//! Parquet, or GeoParquet: a row group for each piece, until the file has so many that they must grow.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::Schema;

use super::{Destination, Encoder};
use crate::arrays;
use crate::columnar::{EncodedGroup, GroupEncoder, ParquetFile, Purpose};
use crate::error::{Error, Result};
use crate::runtime::Runtime;

/// Parquet numbers them in 16 bits, with a sign.
const MAX_GROUPS: usize = i16::MAX as usize;

/// It doubles every 2,048 groups, so a file holds over a hundred billion rows if the memory holds its groups.
fn least_rows(groups: usize) -> usize {
    if groups < 1024 { 0 } else { 1024 << (groups / 2048) }
}

pub struct Parquet {
    schema: Schema,
    encoder: GroupEncoder,
    /// In the file that is open.
    groups: AtomicUsize,
    most_group_bytes: usize,
}

pub enum ParquetPiece {
    Group(EncodedGroup),
    /// Too few rows for a group of their own.
    Rows(Vec<RecordBatch>),
}

pub struct OpenParquet {
    file: ParquetFile,
    destination: Destination,
    waiting: Vec<RecordBatch>,
    waiting_rows: usize,
    waiting_bytes: usize,
}

impl Parquet {
    pub fn new(schema: Schema, position: [&str; 2], geometry: bool, runtime: &Runtime) -> Result<Self> {
        let schema = if geometry { arrays::with_geo_metadata(schema) } else { schema };
        let encoder = GroupEncoder::new(&schema, position, Purpose::Result)?;
        let most_group_bytes = (runtime.memory as usize / 8).max(8 << 20);
        Ok(Self { schema, encoder, groups: AtomicUsize::new(0), most_group_bytes })
    }

    fn write_group(&self, open: &mut OpenParquet, group: EncodedGroup) -> Result<()> {
        if self.groups.fetch_add(1, Relaxed) == MAX_GROUPS {
            let remedy = "raise ‹memory›, which makes its row groups larger, or use ‹split› or ‹format=arrow›";
            return Err(Error::usage(format!("the result is too large for one Parquet file; {remedy}")));
        }
        open.file.append(group)?;
        open.file.drain()?.iter().try_for_each(|bytes| open.destination.put(bytes))
    }

    fn write_waiting(&self, open: &mut OpenParquet) -> Result<()> {
        let batches = std::mem::take(&mut open.waiting);
        open.waiting_rows = 0;
        open.waiting_bytes = 0;
        if batches.is_empty() { Ok(()) } else { self.write_group(open, self.encoder.encode(&batches)?) }
    }
}

impl Encoder for Parquet {
    type Piece = ParquetPiece;
    type File = OpenParquet;

    fn encode(&self, batches: &[RecordBatch]) -> Result<ParquetPiece> {
        match batches.iter().map(RecordBatch::num_rows).sum::<usize>() < least_rows(self.groups.load(Relaxed)) {
            true => Ok(ParquetPiece::Rows(batches.into())),
            false => self.encoder.encode(batches).map(ParquetPiece::Group),
        }
    }

    fn begin(&self, destination: Destination) -> Result<OpenParquet> {
        self.groups.store(0, Relaxed);
        let file = ParquetFile::new(&self.schema, false)?;
        Ok(OpenParquet { file, destination, waiting: Vec::new(), waiting_rows: 0, waiting_bytes: 0 })
    }

    fn append(&self, open: &mut OpenParquet, piece: ParquetPiece) -> Result<()> {
        let batches = match piece {
            ParquetPiece::Group(group) => return self.write_waiting(open).and_then(|()| self.write_group(open, group)),
            ParquetPiece::Rows(batches) => batches,
        };
        // A dictionary's values are the areas' own, and a column of any length has some overhead.
        let weigh = |column: &arrow_array::ArrayRef| {
            256 + arrays::column_size(column.as_any_dictionary_opt().map_or(column, |ids| ids.keys()))
        };
        open.waiting_bytes += batches.iter().flat_map(RecordBatch::columns).map(weigh).sum::<usize>();
        open.waiting_rows += batches.iter().map(RecordBatch::num_rows).sum::<usize>();
        open.waiting.extend(batches);
        let is_full =
            open.waiting_rows >= least_rows(self.groups.load(Relaxed)) || open.waiting_bytes >= self.most_group_bytes;
        if is_full { self.write_waiting(open) } else { Ok(()) }
    }

    fn end(&self, mut open: OpenParquet) -> Result<Destination> {
        self.write_waiting(&mut open)?;
        open.destination.put(&open.file.finish()?)?;
        Ok(open.destination)
    }
}
