//! Parquet, or GeoParquet: a row group for each piece.

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::{Encoder, Target};
use crate::columnar::{self, EncodedGroup, GroupEncoder, ParquetFile, Purpose};
use crate::error::Result;

pub struct Parquet {
    schema: Schema,
    encoder: GroupEncoder,
}

impl Parquet {
    pub fn new(schema: Schema, position: [&str; 2], geometry: bool) -> Result<Self> {
        let schema = if geometry { columnar::with_geo_metadata(schema) } else { schema };
        Ok(Self { encoder: GroupEncoder::new(&schema, position, Purpose::Result)?, schema })
    }
}

impl Encoder for Parquet {
    type Piece = EncodedGroup;
    type File = (ParquetFile, Target);

    fn encode(&self, batches: &[RecordBatch]) -> Result<EncodedGroup> {
        self.encoder.encode(batches)
    }

    fn begin(&self, target: Target) -> Result<Self::File> {
        Ok((ParquetFile::new(&self.schema, false)?, target))
    }

    fn append(&self, (parquet, target): &mut Self::File, group: EncodedGroup) -> Result<()> {
        parquet.append(group)?;
        parquet.drain()?.iter().try_for_each(|bytes| target.put(bytes))
    }

    fn end(&self, (parquet, mut target): Self::File) -> Result<Target> {
        target.put(&parquet.finish()?)?;
        Ok(target)
    }
}
