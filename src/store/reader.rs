//! Reads chosen blocks of one partition. Plain coordinates are fetched with no Parquet decoding at
//! all; the footer is read only if another column is wanted.

use std::sync::Arc;

use arrow_array::{ArrayRef, new_null_array};
use arrow_schema::SchemaRef;
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, RowSelection, RowSelectionPolicy};
use parquet::arrow::push_decoder::ParquetPushDecoderBuilder;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaDataPushDecoder};

use super::ranges::PageRanges;
use super::span::{read_spans, read_stored};
use super::{BlockTable, ColumnRange, Partition, Store, damaged, open_file};
use crate::columnar::{self, Positions};
use crate::error::{BoxedError, Result};
use crate::storage::Reader;

pub struct PartitionReader<'a> {
    store: &'a Store,
    partition: &'a Partition,
    pub reader: Reader,
    footer: Option<ArrowReaderMetadata>,
    /// Whether the footer is to come with its statistics for each page, which cost time to parse.
    with_statistics: bool,
}

/// The positions of a row group, by row. Only the blocks last read are filled in.
#[derive(Default)]
pub struct Coordinates {
    pub xs: Vec<f64>,
    pub ys: Vec<f64>,
}

impl<'a> PartitionReader<'a> {
    pub fn open(store: &'a Store, partition: &'a Partition, with_statistics: bool) -> Result<Self> {
        let reader = open_file(&store.layout.root.join(&partition.file), partition.bytes, &store.traffic)?;
        Ok(Self { store, partition, reader, footer: None, with_statistics })
    }

    pub fn tables(&self, groups: &[usize]) -> Result<Vec<BlockTable>> {
        let spans: Vec<_> = groups.iter().map(|&group| self.partition.groups[group].table).collect();
        let decode =
            |bytes: &bytes::Bytes| BlockTable::decode(bytes).map_err(|error| damaged(self.reader.location(), error));
        read_spans(&spans, &self.reader)?.iter().map(decode).collect()
    }

    pub fn coordinates(
        &mut self,
        group: usize,
        table: &BlockTable,
        blocks: &[usize],
        into: &mut Coordinates,
    ) -> Result<()> {
        for axis in [&mut into.xs, &mut into.ys].into_iter().filter(|axis| axis.len() < table.rows()) {
            *axis = vec![0.0; table.rows()];
        }
        let is_plain = |block: &usize| table.coordinate_pages.is_some() && table.blocks[*block].extent.unlocated == 0;
        let (plain, others): (Vec<_>, Vec<_>) = blocks.iter().copied().partition(is_plain);

        let firsts = table.coordinate_pages.iter().flatten();
        let spans: Vec<_> =
            firsts.flat_map(|first| plain.iter().map(move |block| table.pages[first + block])).collect();
        for (index, page) in read_spans(&spans, &self.reader)?.iter().enumerate() {
            let axis = if index < plain.len() { &mut into.xs } else { &mut into.ys };
            let values: &mut [u8] =
                bytemuck::cast_slice_mut(&mut axis[table.blocks[plain[index % plain.len()]].rows.clone()]);
            let start = page
                .len()
                .checked_sub(values.len())
                .ok_or_else(|| damaged(self.reader.location(), "a page is too short"))?;
            let steps = values.chunks_mut(columnar::COPY_STEP).zip(page[start..].chunks(columnar::COPY_STEP));
            steps.for_each(|(values, bytes)| values.copy_from_slice(bytes));
        }

        if !others.is_empty() {
            let columns = self.columns(group, table, &others, &self.store.columns.position)?;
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
    pub fn columns(
        &mut self,
        group: usize,
        table: &BlockTable,
        blocks: &[usize],
        columns: &[usize],
    ) -> Result<Vec<ArrayRef>> {
        let footer = self.footer()?.clone();
        let fields: Vec<_> =
            columns.iter().map(|&column| columnar::plain_field(self.store.columns.schema.field(column))).collect();
        let selection = RowSelection::from_consecutive_ranges(
            blocks.iter().map(|&block| table.blocks[block].rows.clone()),
            table.rows(),
        );
        let rows = selection.row_count();
        let decode = || -> Result<Vec<ArrayRef>, BoxedError> {
            let present = fields.iter().filter_map(|field| footer.schema().index_of(field.name()).ok());
            let mut decoder = ParquetPushDecoderBuilder::new_with_metadata(footer.clone())
                .with_projection(ProjectionMask::roots(footer.parquet_schema(), present))
                .with_row_groups(vec![group])
                .with_row_selection(selection)
                .with_row_selection_policy(RowSelectionPolicy::Selectors)
                .with_batch_size(rows)
                .build()?;
            let batch = loop {
                match decoder.try_decode()? {
                    DecodeResult::NeedsData(ranges) => {
                        let pieces = read_stored(&ranges, &self.reader)?;
                        for (range, bytes) in ranges.iter().zip(&pieces) {
                            for page in table.pages_in(range) {
                                page.check(
                                    &bytes[(page.0 - range.start) as usize..][..page.1 as usize],
                                    self.reader.location(),
                                )?;
                            }
                        }
                        decoder.push_ranges(ranges, pieces)?;
                    }
                    DecodeResult::Data(batch) if batch.num_rows() == rows => break batch,
                    _ => return Err("it has fewer rows than the index records".into()),
                }
            };
            let column = |field: &arrow_schema::Field| match batch.column_by_name(field.name()) {
                Some(values) => columnar::convert(values, field.data_type()),
                None => Ok(new_null_array(field.data_type(), rows)),
            };
            Ok(fields.iter().map(column).collect::<Result<_, _>>()?)
        };
        columnar::decoding(decode, |cause| damaged(self.reader.location(), cause))
    }

    /// Each page's row count and range for a column, if the partition records them.
    pub fn page_ranges(&mut self, group: usize, column: usize) -> Result<Option<PageRanges>> {
        let columns = &self.store.columns;
        if columns.position.contains(&column) {
            return Ok(None);
        }
        let footer = self.footer()?;
        Ok(ColumnRange::of_pages(columns.schema.field(column).name(), footer.schema(), footer.metadata(), group))
    }

    pub fn footer(&mut self) -> Result<&ArrowReaderMetadata> {
        let footer = match self.footer.take() {
            Some(footer) => footer,
            None => self.read_footer()?,
        };
        Ok(self.footer.insert(footer))
    }

    fn read_footer(&self) -> Result<ArrowReaderMetadata> {
        let bytes = self.partition.footer.read(&self.reader)?;
        let decode = || -> Result<_, BoxedError> {
            let mut decoder = ParquetMetaDataPushDecoder::try_new(self.partition.bytes)?
                .with_offset_index_policy(PageIndexPolicy::Required)
                .with_column_index_policy(if self.with_statistics {
                    PageIndexPolicy::Optional
                } else {
                    PageIndexPolicy::Skip
                });
            decoder.push_range(self.partition.footer.range(), bytes)?;
            let DecodeResult::Data(metadata) = decoder.try_decode()? else {
                return Err("its footer is incomplete".into());
            };
            // The file's own schema, made plain: a dictionary's keys could be too narrow for a whole row group.
            let declared = ArrowReaderMetadata::try_new(Arc::new(metadata), ArrowReaderOptions::new())?;
            let plain: SchemaRef = columnar::plain_schema(declared.schema());
            if plain.fields() == declared.schema().fields() {
                return Ok(declared);
            }
            Ok(ArrowReaderMetadata::try_new(declared.metadata().clone(), ArrowReaderOptions::new().with_schema(plain))?)
        };
        columnar::decoding(decode, |cause| damaged(self.reader.location(), cause))
    }
}
