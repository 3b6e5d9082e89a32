//! Strings pages into a column chunk, copying their values once.

use arrow_buffer::NullBuffer;
use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ColumnChunkMetaDataBuilder, OffsetIndexBuilder};
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescPtr;

use super::COPY_STEP;
use super::bits::push_varint;
use super::layout::{ChunkLayout, Codec, PageEncoding, PageRange};
use super::snappy::{self, PageContent};

const THRIFT_STRUCT: u8 = 12;
const THRIFT_END: u8 = 0;
/// The magic number, and "one segment, whose size follows in four bytes".
const ZSTD_START: [u8; 5] = [0x28, 0xb5, 0x2f, 0xfd, 0xa0];
const MAX_ZSTD_BLOCK: usize = 128 << 10;

/// With the fields of that kind of page's own header.
enum PageKind {
    Data([usize; 4]),
    Dictionary([usize; 2]),
}

pub struct ColumnChunk {
    pub bytes: Bytes,
    pub close: ColumnCloseResult,
    pub layout: ChunkLayout,
    /// For each data page, if it is of 64-bit values.
    pub ranges: Vec<PageRange>,
}

pub struct ChunkWriter<'a> {
    column: &'a ColumnDescPtr,
    sink: Vec<u8>,
    layout: ChunkLayout,
    snappy: Option<snap::raw::Encoder>,
    zstd: Option<zstd::bulk::Compressor<'static>>,
    offsets: OffsetIndexBuilder,
    first_data_page: usize,
    uncompressed_bytes: usize,
    rows: usize,
    nulls: u64,
}

impl<'a> ChunkWriter<'a> {
    pub fn new(column: &'a ColumnDescPtr, encoding: PageEncoding, codec: Codec, capacity: usize) -> Self {
        let sink = Vec::with_capacity(capacity);
        let offsets = OffsetIndexBuilder::new();
        let layout = ChunkLayout { encoding, codec, is_nullable: column.max_def_level() > 0 };
        Self {
            column,
            sink,
            layout,
            snappy: None,
            zstd: None,
            offsets,
            first_data_page: 0,
            uncompressed_bytes: 0,
            rows: 0,
            nulls: 0,
        }
    }

    pub fn nulls(&self) -> u64 {
        self.nulls
    }

    pub fn dictionary_page(&mut self, entries: usize, plain: &[u8]) -> Result<()> {
        let kind = PageKind::Dictionary([entries, Encoding::PLAIN as usize]);
        self.write(kind, Vec::new(), plain, PageContent::Anything)?;
        self.first_data_page = self.sink.len();
        Ok(())
    }

    pub fn data_page(
        &mut self,
        rows: usize,
        nulls: Option<&NullBuffer>,
        values: &[u8],
        content: PageContent,
    ) -> Result<()> {
        let mut head = Vec::new();
        if self.layout.is_nullable {
            let levels = definition_levels(rows, nulls);
            head.extend((levels.len() as u32).to_le_bytes());
            head.extend(levels);
        }
        let start = self.sink.len();
        let levels = Encoding::RLE as usize;
        self.write(
            PageKind::Data([rows, self.layout.encoding.parquet() as usize, levels, levels]),
            head,
            values,
            content,
        )?;
        self.offsets.append_row_count(rows as i64);
        self.offsets.append_offset_and_size(start as i64, (self.sink.len() - start) as i32);
        self.rows += rows;
        self.nulls += nulls.map_or(0, NullBuffer::null_count) as u64;
        Ok(())
    }

    fn write(&mut self, kind: PageKind, mut head: Vec<u8>, values: &[u8], content: PageContent) -> Result<()> {
        let start = self.sink.len();
        let page_bytes = head.len() + values.len();
        let (head, tail) = match self.layout.codec {
            Codec::None => (head, values),
            Codec::Snappy => {
                snappy::compress(self.snappy.get_or_insert_with(snap::raw::Encoder::new), head, values, content)?
            }
            Codec::Lz4 => unreachable!("it is only read"),
            Codec::Zstd => {
                head.extend_from_slice(values);
                let compressed = self.zstd.get_or_insert_default().compress(&head)?;
                let is_worth_decoding = compressed.len() < head.len() * 7 / 8 || head.len() > MAX_ZSTD_BLOCK;
                (if is_worth_decoding { compressed } else { zstd_frame(&head) }, &[][..])
            }
        };
        // Parquet's number for the kind, and how many fields on from the sizes its own header is.
        let (number, fields_on, details) = match &kind {
            PageKind::Data(details) => (0, 2, &details[..]),
            PageKind::Dictionary(details) => (2, 4, &details[..]),
        };
        push_fields(&mut self.sink, &[number, page_bytes, head.len() + tail.len()]);
        self.sink.push(fields_on << 4 | THRIFT_STRUCT);
        push_fields(&mut self.sink, details);
        self.sink.extend([THRIFT_END; 2]);
        self.uncompressed_bytes += self.sink.len() - start + page_bytes;
        head.chunks(COPY_STEP).chain(tail.chunks(COPY_STEP)).for_each(|step| self.sink.extend_from_slice(step));
        Ok(())
    }

    pub fn finish(self, statistics: Option<Statistics>) -> Result<ColumnChunk> {
        let bytes = Bytes::from(self.sink);
        let metadata = ColumnChunkMetaData::builder(self.column.clone())
            .set_compression(self.layout.codec.parquet())
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, self.layout.encoding.parquet()])
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(self.uncompressed_bytes as i64)
            .set_num_values(self.rows as i64)
            .set_dictionary_page_offset((self.first_data_page > 0).then_some(0))
            .set_data_page_offset(self.first_data_page as i64);
        let metadata = statistics.into_iter().fold(metadata, ColumnChunkMetaDataBuilder::set_statistics).build()?;
        let close = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: self.rows as u64,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: Some(self.offsets.build()),
        };
        Ok(ColumnChunk { bytes, close, layout: self.layout, ranges: Vec::new() })
    }
}

/// The bytes as they are, in a frame of one block.
fn zstd_frame(bytes: &[u8]) -> Vec<u8> {
    let length = bytes.len() as u32;
    [&ZSTD_START[..], &length.to_le_bytes(), &(length << 3 | 1).to_le_bytes()[..3], bytes].concat()
}

/// One run of "present" or "absent", or else the validity bitmap as one bit-packed run.
fn definition_levels(rows: usize, nulls: Option<&NullBuffer>) -> Vec<u8> {
    let mut levels = Vec::new();
    match nulls.filter(|nulls| (1..rows).contains(&nulls.null_count())) {
        None => {
            push_varint(&mut levels, rows << 1);
            levels.push(nulls.is_none_or(|nulls| nulls.null_count() == 0).into());
        }
        Some(nulls) => {
            push_varint(&mut levels, rows.div_ceil(8) << 1 | 1);
            levels.extend(&nulls.inner().sliced()[..rows.div_ceil(8)]);
        }
    }
    levels
}

/// Consecutive 32-bit fields of a struct, in Thrift's compact protocol.
fn push_fields(bytes: &mut Vec<u8>, fields: &[usize]) {
    for field in fields {
        bytes.push(0x15);
        push_varint(bytes, field << 1);
    }
}
