//! Strings encoded row groups into a Parquet file, handing back its bytes as they are ready.

use std::sync::Arc;

use arrow_schema::Schema;
use bytes::Bytes;
use parquet::arrow::{ArrowSchemaConverter, add_encoded_arrow_schema_to_metadata};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{KeyValue, ParquetMetaData, RowGroupMetaDataPtr};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::chunk::ColumnChunk;
use super::encoder::{EncodedChunk, EncodedGroup};
use super::sink::{Blanks, Sink};
use super::{ChunkLayout, PageRange};
use crate::arrays::plain_schema;
use crate::error::{OrEncoding, Result};

pub struct ParquetFile {
    writer: SerializedFileWriter<Sink>,
    /// A page index has an entry for every page, which the writer must hold until the end.
    page_index: bool,
}

impl ParquetFile {
    /// The schema's own metadata, such as GeoParquet's, goes into the footer.
    pub fn new(schema: &Schema, page_index: bool) -> Result<Self> {
        let mut metadata: Vec<_> =
            schema.metadata().iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone())).collect();
        metadata.sort_by(|a, b| a.key.cmp(&b.key));
        let mut properties = WriterProperties::builder().set_key_value_metadata(Some(metadata)).build();
        add_encoded_arrow_schema_to_metadata(schema, &mut properties);
        let root = ArrowSchemaConverter::new().convert(&plain_schema(schema)).encoding()?.root_schema_ptr();
        let writer = SerializedFileWriter::new(Sink::default(), root, Arc::new(properties)).encoding()?;
        Ok(Self { writer, page_index })
    }

    /// Where in the file the next bytes will go.
    pub fn position(&self) -> u64 {
        self.writer.bytes_written() as u64
    }

    pub fn append(&mut self, mut group: EncodedGroup) -> Result<RowGroupMetaDataPtr> {
        let mut start = self.position();
        for chunk in &mut group.0 {
            if let EncodedChunk::Own(ColumnChunk { bytes, .. }) | EncodedChunk::Copied(bytes, _) = chunk {
                self.writer.inner_mut().reserve(start, bytes.clone());
            }
            start += chunk.close_mut().metadata.compressed_size() as u64;
        }
        let mut writer = self.writer.next_row_group().encoding()?;
        for mut chunk in group.0 {
            if !self.page_index {
                let close = chunk.close_mut();
                close.offset_index = None;
                close.column_index = None;
            }
            match chunk {
                EncodedChunk::Own(ColumnChunk { close, .. }) | EncodedChunk::Copied(_, close) => {
                    writer.append_column(&Blanks, close)
                }
                EncodedChunk::General(chunk) => chunk.append_to_row_group(&mut writer),
            }
            .encoding()?;
        }
        writer.close().encoding()
    }

    /// Adds bytes that Parquet readers pass over.
    pub fn append_aside(&mut self, bytes: &[u8]) -> Result<()> {
        self.writer.write_all(bytes).encoding()
    }

    /// The bytes made since the last call. No page spans two pieces.
    pub fn drain(&mut self) -> Result<Vec<Bytes>> {
        self.writer.flush().encoding()?;
        Ok(self.writer.inner_mut().drain())
    }

    /// The rest of the file, with its footer.
    pub fn finish(self) -> Result<Vec<u8>> {
        Ok(self.writer.into_inner().encoding()?.drain().concat())
    }
}

impl EncodedChunk {
    fn close_mut(&mut self) -> &mut ColumnCloseResult {
        match self {
            Self::Own(ColumnChunk { close, .. }) | Self::Copied(_, close) => close,
            Self::General(chunk) => chunk.close_mut(),
        }
    }
}

impl EncodedGroup {
    /// A row group of another file, given the bytes of each of its leaf columns.
    pub fn copied(footer: &ParquetMetaData, group: usize, chunks: Vec<Bytes>) -> Self {
        let chunk = |(leaf, bytes): (usize, Bytes)| {
            let statistics = footer.column_index().map(|index| index[group][leaf].clone());
            let close = ColumnCloseResult {
                bytes_written: bytes.len() as u64,
                rows_written: footer.row_group(group).num_rows() as u64,
                metadata: footer.row_group(group).column(leaf).clone(),
                bloom_filter: None,
                column_index: statistics.filter(|index| !matches!(index, ColumnIndexMetaData::NONE)),
                offset_index: footer.offset_index().map(|index| index[group][leaf].clone()),
            };
            EncodedChunk::Copied(bytes, close)
        };
        Self(chunks.into_iter().enumerate().map(chunk).collect())
    }

    /// For each leaf column, how to read it if its pages are ours.
    pub fn layouts(&mut self) -> Vec<Option<(ChunkLayout, Vec<PageRange>)>> {
        let layout = |chunk: &mut EncodedChunk| match chunk {
            EncodedChunk::Own(chunk) => Some((chunk.layout, std::mem::take(&mut chunk.ranges))),
            _ => None,
        };
        self.0.iter_mut().map(layout).collect()
    }

    /// For each leaf column, the sizes of its pages in file order, any dictionary page first.
    pub fn page_sizes(&mut self) -> Vec<Vec<u32>> {
        let sizes = |chunk: &mut EncodedChunk| {
            let close = chunk.close_mut();
            let data_pages = close.offset_index.iter().flat_map(|index| index.page_locations());
            let mut sizes: Vec<_> = data_pages.map(|page| page.compressed_page_size as u32).collect();
            let dictionary = close.metadata.compressed_size() as u32 - sizes.iter().sum::<u32>();
            if dictionary > 0 {
                sizes.insert(0, dictionary);
            }
            sizes
        };
        self.0.iter_mut().map(sizes).collect()
    }
}
