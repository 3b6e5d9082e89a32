//! Reads chosen blocks of one partition. Plain coordinates are fetched with no Parquet decoding at
//! all; the footer is read only if another column is wanted.

use std::sync::Arc;

use arrow_array::{ArrayRef, new_null_array};
use bytes::Bytes;
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, RowSelectionPolicy};
use parquet::arrow::push_decoder::ParquetPushDecoderBuilder;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaDataPushDecoder};

use super::span::{read_spans, read_stored};
use super::{BlockTable, Partition, Snapshot, damaged, open_file};
use crate::columnar::ranges::{ColumnRange, PageRanges};
use crate::columnar::{self, Positions};
use crate::error::Result;
use crate::storage::Reader;

pub struct PartitionReader<'a> {
    snapshot: &'a Snapshot,
    pub partition: &'a Partition,
    pub reader: Reader,
    footer: Option<ArrowReaderMetadata>,
}

/// The positions of a row group, by row. Only the blocks last read are filled in.
#[derive(Default)]
pub struct Coordinates {
    pub xs: Vec<f64>,
    pub ys: Vec<f64>,
}

impl Coordinates {
    #[inline]
    pub fn of(&self, rows: std::ops::Range<usize>) -> [&[f64]; 2] {
        [&self.xs[rows.clone()], &self.ys[rows]]
    }
}

impl<'a> PartitionReader<'a> {
    pub fn open(snapshot: &'a Snapshot, partition: &'a Partition) -> Result<Self> {
        let reader = open_file(&snapshot.layout.root.join(&partition.file), partition.bytes, &snapshot.traffic)?;
        Ok(Self { snapshot, partition, reader, footer: None })
    }

    pub fn tables(&self, groups: &[usize]) -> Result<Vec<BlockTable>> {
        let spans: Vec<_> = groups.iter().map(|&group| self.partition.groups[group].table).collect();
        let decode =
            |(bytes, &group): (Bytes, _)| BlockTable::decode(&bytes).map(|table| BlockTable { group, ..table });
        let tables: Result<_, _> = read_spans(&spans, &self.reader)?.into_iter().zip(groups).map(decode).collect();
        tables.map_err(|error| damaged(self.reader.location(), error))
    }

    pub fn coordinates(&mut self, table: &BlockTable, blocks: &[usize], into: &mut Coordinates) -> Result<()> {
        for axis in [&mut into.xs, &mut into.ys].into_iter().filter(|axis| axis.len() < table.rows()) {
            *axis = vec![0.0; table.rows()];
        }
        let (spans, others) = table.position_pages(blocks);
        let plain: Vec<_> = blocks.iter().copied().filter(|&block| table.has_plain_positions(block)).collect();
        for (index, page) in read_spans(&spans, &self.reader)?.iter().enumerate() {
            let axis = if index < plain.len() { &mut into.xs } else { &mut into.ys };
            let values: &mut [u8] =
                bytemuck::cast_slice_mut(&mut axis[table.blocks[plain[index % plain.len()]].rows.clone()]);
            let too_short = || damaged(self.reader.location(), "a page is too short");
            let start = page.len().checked_sub(values.len()).ok_or_else(too_short)?;
            let steps = values.chunks_mut(columnar::COPY_STEP).zip(page[start..].chunks(columnar::COPY_STEP));
            steps.for_each(|(values, bytes)| values.copy_from_slice(bytes));
        }

        if !others.is_empty() {
            let columns = self.columns(table, &others, &self.snapshot.columns.position)?;
            let positions = Positions::new(&columns[0], &columns[1])?;
            let mut start = 0;
            for rows in others.iter().map(|&block| &table.blocks[block].rows) {
                into.xs[rows.clone()].copy_from_slice(&positions.xs[start..][..rows.len()]);
                into.ys[rows.clone()].copy_from_slice(&positions.ys[start..][..rows.len()]);
                start += rows.len();
            }
        }
        Ok(())
    }

    /// The rows of `blocks`, one after another, for these of the store's columns, in their plain types.
    pub fn columns(&mut self, table: &BlockTable, blocks: &[usize], columns: &[usize]) -> Result<Vec<ArrayRef>> {
        let footer = self.footer()?.clone();
        let fields: Vec<_> =
            columns.iter().map(|&column| columnar::plain_field(self.snapshot.columns.schema.field(column))).collect();
        let selection = table.selection(blocks);
        let rows = selection.row_count();
        let damaged = |cause: String| damaged(self.reader.location(), cause);
        let present = fields.iter().filter_map(|field| footer.schema().index_of(field.name()).ok());
        let builder = ParquetPushDecoderBuilder::new_with_metadata(footer.clone())
            .with_projection(ProjectionMask::roots(footer.parquet_schema(), present))
            .with_row_groups(vec![table.group])
            .with_row_selection(selection)
            .with_row_selection_policy(RowSelectionPolicy::Selectors)
            .with_batch_size(rows);
        let mut decoder = columnar::decoding(|| builder.build(), damaged)?;
        let batch = loop {
            match columnar::decoding(|| decoder.try_decode(), damaged)? {
                DecodeResult::NeedsData(ranges) => {
                    let pieces = read_stored(&ranges, &self.reader)?;
                    for (range, bytes) in ranges.iter().zip(&pieces) {
                        for page in table.pages_in(range) {
                            let bytes = bytes[(page.0 - range.start) as usize..].get(..page.1 as usize);
                            page.check(bytes.unwrap_or_default(), self.reader.location())?;
                        }
                    }
                    columnar::decoding(|| decoder.push_ranges(ranges, pieces), damaged)?;
                }
                DecodeResult::Data(batch) if batch.num_rows() == rows => break batch,
                _ => return Err(damaged("it has fewer rows than the index records".into())),
            }
        };
        let column = |field: &arrow_schema::Field| match batch.column_by_name(field.name()) {
            Some(values) => columnar::as_widened(values, field.data_type()).map_err(|error| damaged(error.to_string())),
            None => Ok(new_null_array(field.data_type(), rows)),
        };
        fields.iter().map(column).collect()
    }

    /// Each page's row count and range for a column, if the partition records them.
    /// It must be asked before the footer is read for anything else, which spares the time to parse them.
    pub fn page_ranges(&mut self, group: usize, column: usize) -> Result<Option<PageRanges>> {
        let columns = &self.snapshot.columns;
        if columns.position.contains(&column) {
            return Ok(None);
        }
        let name = columns.schema.field(column).name();
        let footer = self.footer_with(PageIndexPolicy::Optional)?;
        Ok(ColumnRange::of_pages(name, footer.schema(), footer.metadata(), group))
    }

    pub fn footer(&mut self) -> Result<&ArrowReaderMetadata> {
        self.footer_with(PageIndexPolicy::Skip)
    }

    fn footer_with(&mut self, statistics: PageIndexPolicy) -> Result<&ArrowReaderMetadata> {
        let footer = self.footer.take().map_or_else(|| read_footer(self.partition, &self.reader, statistics), Ok)?;
        Ok(self.footer.insert(footer))
    }
}

pub fn read_footer(partition: &Partition, reader: &Reader, statistics: PageIndexPolicy) -> Result<ArrowReaderMetadata> {
    let bytes = partition.footer.read(reader)?;
    let damaged = |cause: String| damaged(reader.location(), cause);
    let decode = || {
        let mut decoder = ParquetMetaDataPushDecoder::try_new(partition.bytes)?
            .with_offset_index_policy(PageIndexPolicy::Required)
            .with_column_index_policy(statistics);
        decoder.push_range(partition.footer.range(), bytes)?;
        decoder.try_decode()
    };
    let DecodeResult::Data(metadata) = columnar::decoding(decode, damaged)? else {
        return Err(damaged("its footer is incomplete".into()));
    };
    let metadata = Arc::new(metadata);
    let with = |options| columnar::decoding(|| ArrowReaderMetadata::try_new(metadata.clone(), options), damaged);
    // The file's own schema, made plain: a dictionary's keys could be too narrow for a whole row group.
    let declared = with(ArrowReaderOptions::new())?;
    let plain = columnar::plain_schema(declared.schema());
    let is_plain = plain.fields() == declared.schema().fields();
    if is_plain { Ok(declared) } else { with(ArrowReaderOptions::new().with_schema(plain)) }
}
