//! Reads chosen blocks of one partition. The footer is read only for a column that the block tables do not describe.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, new_null_array};
use arrow_schema::{DataType, Schema};
use bytes::Bytes;
use parquet::DecodeResult;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, RowSelectionPolicy};
use parquet::arrow::push_decoder::ParquetPushDecoderBuilder;
use parquet::arrow::{ArrowSchemaConverter, ProjectionMask};
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaDataPushDecoder};

use super::blocks::StoredColumn;
use super::pages::PageSource;
use super::soundness::UNSOUND;
use super::span::{Span, read_spans, read_stored};
use super::{BlockTable, Partition, Snapshot, damaged, open_file};
use crate::arrays::{self, NameIndex, Positions};
use crate::columnar::ranges::{ColumnRange, PageRanges};
use crate::columnar::{self, EncodedGroup};
use crate::error::{BoxedError, OrEncoding, Result};
use crate::storage::Reader;

pub struct PartitionReader<'a> {
    snapshot: &'a Snapshot,
    pub partition: &'a Partition,
    pub reader: Reader,
    pub pages: PageSource,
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
    pub fn of(&self, rows: Range<usize>) -> [&[f64]; 2] {
        [&self.xs[rows.clone()], &self.ys[rows]]
    }

    #[inline]
    pub fn gather<'a, const N: usize>(&self, rows: &[u32], [xs, ys]: &'a mut [[f64; N]; 2]) -> [&'a [f64]; 2] {
        for ((x, y), &row) in xs.iter_mut().zip(ys.iter_mut()).zip(rows) {
            *x = self.xs[row as usize];
            *y = self.ys[row as usize];
        }
        [&xs[..rows.len()], &ys[..rows.len()]]
    }
}

impl<'a> PartitionReader<'a> {
    pub fn open(snapshot: &'a Snapshot, partition: &'a Partition) -> Result<Self> {
        let reader = open_file(&snapshot.layout.root.join(&partition.file), partition.bytes, &snapshot.traffic)?;
        Ok(Self { snapshot, partition, pages: PageSource::new(reader.clone()), reader, footer: None })
    }

    pub fn tables(&self, groups: &[usize]) -> Result<Vec<BlockTable>> {
        let spans: Vec<_> = groups.iter().map(|&group| self.partition.groups[group].table).collect();
        let decode = |(bytes, &group): (Bytes, &usize)| -> Result<_, BoxedError> {
            let table = BlockTable { group, ..BlockTable::decode(&bytes)? };
            Ok(Some(table).filter(|table| table.is_sound(&self.partition.groups[group])).ok_or(UNSOUND)?)
        };
        let tables: Result<_, _> = read_spans(&spans, &self.reader)?.into_iter().zip(groups).map(decode).collect();
        tables.map_err(|error| damaged(self.reader.location(), error))
    }

    fn plain_type(&self, column: usize) -> DataType {
        arrays::plain_field(self.snapshot.schema().field(column)).data_type().clone()
    }

    /// One of the store's columns, if the table describes it, and in the type that it still has.
    pub fn stored<'t>(&self, table: &'t BlockTable, column: usize) -> Option<&'t StoredColumn> {
        let stored = table.columns.get(self.snapshot.schema().field(column).name())?;
        columnar::Reading::of(stored.type_code, &self.plain_type(column)).map(|_| stored)
    }

    /// The distinct values of a column of text, if it has a dictionary.
    pub fn dictionary(&mut self, table: &BlockTable, column: usize) -> Result<Option<ArrayRef>> {
        let stored = self.stored(table, column).filter(|_| self.plain_type(column).is_string());
        stored.map_or(Ok(None), |stored| self.pages.dictionary(table, stored))
    }

    fn stored_position<'t>(&self, table: &'t BlockTable) -> Option<[&'t StoredColumn; 2]> {
        let stored = |axis: usize| self.stored(table, axis).filter(|_| self.plain_type(axis) == DataType::Float64);
        let [x, y] = self.snapshot.columns.position.map(stored);
        Some([x?, y?])
    }

    /// The blocks whose pages are their positions as they stand, and the others.
    pub fn part_by_position(&self, table: &BlockTable, blocks: &[usize]) -> (Vec<usize>, Vec<usize>) {
        let has_doubles = table.coordinate_pages.is_some() || self.stored_position(table).is_some();
        blocks.iter().partition(|&&block| has_doubles && table.blocks[block].extent.unlocated == 0)
    }

    /// For blocks of the first kind.
    pub fn position_pages(&self, table: &BlockTable, blocks: &[usize]) -> Vec<Span> {
        match self.stored_position(table).filter(|_| !blocks.is_empty()) {
            Some(columns) => table.pages_of(&columns, blocks),
            None => table
                .coordinate_pages
                .iter()
                .flatten()
                .flat_map(|first| blocks.iter().map(move |block| table.pages[first + block]))
                .collect(),
        }
    }

    /// In format 1, such a page ends with its values.
    fn plain_coordinates(&self, table: &BlockTable, blocks: &[usize], into: &mut Coordinates) -> Result<()> {
        for (index, page) in self.pages.read(&self.position_pages(table, blocks))?.iter().enumerate() {
            let axis = if index < blocks.len() { &mut into.xs } else { &mut into.ys };
            let values: &mut [u8] =
                bytemuck::cast_slice_mut(&mut axis[table.blocks[blocks[index % blocks.len()]].rows.clone()]);
            let too_short = || damaged(self.reader.location(), "a page is too short");
            let start = page.len().checked_sub(values.len()).ok_or_else(too_short)?;
            let steps = values.chunks_mut(columnar::COPY_STEP).zip(page[start..].chunks(columnar::COPY_STEP));
            steps.for_each(|(values, bytes)| values.copy_from_slice(bytes));
        }
        Ok(())
    }

    /// Rising rows of the blocks that hold them, for these of the store's columns. Text may come as a dictionary.
    pub fn rows(
        &mut self,
        table: &BlockTable,
        blocks: &[usize],
        rows: &[u32],
        columns: &[usize],
    ) -> Result<Vec<ArrayRef>> {
        let stored: Vec<_> =
            columns.iter().map(|&column| Some((self.stored(table, column)?, self.plain_type(column)))).collect();
        let others: Vec<_> =
            columns.iter().zip(&stored).filter(|(_, stored)| stored.is_none()).map(|(column, _)| *column).collect();
        let mut own =
            self.pages.columns(table, blocks, rows, &Vec::from_iter(stored.iter().flatten().cloned()))?.into_iter();
        let mut others = if others.is_empty() { Vec::new() } else { self.columns(table, blocks, &others)? };
        if others.first().is_some_and(|all| rows.len() != all.len() || !rows.is_sorted_by(|a, b| a < b)) {
            others = arrays::take(&others, &table.places_in(blocks, rows).into())?;
        }
        let mut others = others.into_iter();
        Ok(stored.iter().filter_map(|stored| if stored.is_some() { own.next() } else { others.next() }).collect())
    }

    pub fn coordinates(&mut self, table: &BlockTable, blocks: &[usize], into: &mut Coordinates) -> Result<()> {
        for axis in [&mut into.xs, &mut into.ys].into_iter().filter(|axis| axis.len() < table.rows()) {
            *axis = vec![0.0; table.rows()];
        }
        let (located, others) = self.part_by_position(table, blocks);
        match self.stored_position(table) {
            _ if located.is_empty() => {}
            Some(columns) => self.pages.doubles(table, &located, columns, [&mut into.xs, &mut into.ys])?,
            None => self.plain_coordinates(table, &located, into)?,
        }
        if !others.is_empty() {
            let rows: Vec<_> =
                others.iter().flat_map(|&block| table.blocks[block].rows.clone()).map(|row| row as u32).collect();
            let columns = self.rows(table, &others, &rows, &self.snapshot.columns.position)?;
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

    /// By Parquet's own decoder: the rows of `blocks`, one after another, for these of the store's columns.
    fn columns(&mut self, table: &BlockTable, blocks: &[usize], columns: &[usize]) -> Result<Vec<ArrayRef>> {
        let footer = self.footer()?.clone();
        let fields: Vec<_> =
            columns.iter().map(|&column| arrays::plain_field(self.snapshot.columns.schema.field(column))).collect();
        let selection = table.selection(blocks);
        let rows = selection.row_count();
        let damaged = |cause: String| damaged(self.reader.location(), cause);
        let own = NameIndex::of(footer.schema());
        let present = fields.iter().filter_map(|field| own.exactly(field.name()));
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
                    let pieces = self.read_pages_in(table, &ranges)?;
                    columnar::decoding(|| decoder.push_ranges(ranges, pieces), damaged)?;
                }
                DecodeResult::Data(batch) if batch.num_rows() == rows => break batch,
                _ => return Err(damaged("it has fewer rows than the index records".into())),
            }
        };
        let read = NameIndex::of(batch.schema_ref());
        let column = |field: &arrow_schema::Field| match read.exactly(field.name()).map(|place| batch.column(place)) {
            Some(values) => arrays::as_widened(values, field.data_type()).map_err(|error| damaged(error.to_string())),
            None => Ok(new_null_array(field.data_type(), rows)),
        };
        fields.iter().map(column).collect()
    }

    fn read_pages_in(&self, table: &BlockTable, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let pieces = read_stored(ranges, &self.reader)?;
        for (range, bytes) in ranges.iter().zip(&pieces) {
            for page in table.pages_in(range) {
                let bytes = bytes[(page.0 - range.start) as usize..].get(..page.1 as usize);
                page.check(bytes.unwrap_or_default(), self.reader.location())?;
            }
        }
        Ok(pieces)
    }

    /// A row group as it is encoded, if its columns are still the store's.
    pub fn encoded(&mut self, table: &BlockTable) -> Result<Option<EncodedGroup>> {
        let footer = self.load_page_statistics()?.clone();
        let stored = arrays::plain_schema(&self.snapshot.columns.stored);
        let leaves = ArrowSchemaConverter::new().convert(&stored).encoding()?;
        let types = |schema: &Schema| Vec::from_iter(schema.fields().iter().map(|field| field.data_type().clone()));
        // Format 2 has encodings that other engines cannot read.
        let is_current = |column: &StoredColumn| column.layout.encoding != columnar::PageEncoding::Split;
        if footer.parquet_schema().columns() != leaves.columns()
            || types(footer.schema()) != types(&stored)
            || !table.columns.values().all(is_current)
        {
            return Ok(None);
        }
        let chunks = footer.metadata().row_group(table.group).columns().iter().map(|chunk| chunk.byte_range());
        let ranges: Vec<_> = chunks.map(|(start, length)| start..start + length).collect();
        Ok(Some(EncodedGroup::copied(footer.metadata(), table.group, self.read_pages_in(table, &ranges)?)))
    }

    /// Each page's row count and range for a column, if the partition records them.
    pub fn page_ranges(&mut self, group: usize, column: usize) -> Result<Option<PageRanges>> {
        let columns = &self.snapshot.columns;
        if columns.position.contains(&column) {
            return Ok(None);
        }
        let name = columns.schema.field(column).name();
        let footer = self.load_page_statistics()?;
        Ok(ColumnRange::of_pages(name, footer.schema(), footer.metadata(), group))
    }

    /// This must come before the footer is read for anything else, which spares the time to parse them.
    pub fn load_page_statistics(&mut self) -> Result<&ArrowReaderMetadata> {
        self.footer_with(PageIndexPolicy::Optional)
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
    let plain = arrays::plain_schema(declared.schema());
    let is_plain = plain.fields() == declared.schema().fields();
    if is_plain { Ok(declared) } else { with(ArrowReaderOptions::new().with_schema(plain)) }
}
