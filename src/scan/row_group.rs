//! An open row group: which of its blocks matter, and their positions and columns.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, Schema};

use super::StoreScan;
use super::matcher::{BlockPlan, Matcher};
use crate::arrays;
use crate::columnar::ranges::PageRanges;
use crate::error::{OrEncoding, Result};
use crate::expr::Test;
use crate::store::{Block, BlockTable, Coordinates, PartitionReader, Span};

pub struct RowGroup<'a, 'b> {
    pub(super) scan: &'a StoreScan<'b>,
    pub(super) reader: &'a mut PartitionReader<'b>,

    pub table: &'a BlockTable,
    /// By row, of the blocks that [`RowGroup::read_positions`] was given.
    pub positions: &'a mut Coordinates,
}

/// What tells which blocks may pass a test of some column.
enum Statistics {
    Blocks,
    Dictionary(ArrayRef),
    Pages(Option<PageRanges>),
}

impl RowGroup<'_, '_> {
    /// The blocks that may have a row in the answer.
    pub(super) fn prune(&mut self, matcher: &mut Matcher) -> Result<Vec<(usize, BlockPlan)>> {
        let mut known = HashMap::new();
        let hopeful = self.scan.request.filter.where_true(self.table.blocks.len(), &mut |test| {
            let Some(name) = &test.column else { return Ok(BooleanBuffer::new_set(self.table.blocks.len())) };
            let column = self.scan.snapshot.schema().index_of(name).encoding()?;
            let statistics = match known.entry(column) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(self.statistics(column)?),
            };
            Ok(self.hopeful_blocks(column, statistics, test))
        })?;
        let planned = hopeful.set_indices().filter_map(|index| {
            let extent = &self.table.blocks[index].extent;
            let plan = (!matcher.is_far(&extent.bounds)).then(|| matcher.plan(&extent.bounds))?;
            (!plan.is_settled() || matcher.settled_counts(&plan, extent).next().is_some()).then_some((index, plan))
        });
        Ok(planned.collect())
    }

    fn statistics(&mut self, column: usize) -> Result<Statistics> {
        Ok(match self.reader.dictionary(self.table, column)? {
            Some(dictionary) => Statistics::Dictionary(dictionary),
            None if self.reader.stored(self.table, column).is_some() => Statistics::Blocks,
            None => Statistics::Pages(self.reader.page_ranges(self.table.group, column)?),
        })
    }

    fn hopeful_blocks(&self, column: usize, statistics: &Statistics, test: &Test) -> BooleanBuffer {
        let blocks = &self.table.blocks;
        match statistics {
            Statistics::Blocks => {
                let stored = self.reader.stored(self.table, column);
                let range = |block: usize| stored?.ranges.get(block)?.of_type(stored?.type_code);
                BooleanBuffer::collect_bool(blocks.len(), |block| test.may_hold(range(block).as_ref()))
            }
            Statistics::Dictionary(dictionary)
                if !test.passes_null() && test.holds(dictionary).count_set_bits() == 0 =>
            {
                BooleanBuffer::new_unset(blocks.len())
            }
            Statistics::Dictionary(_) | Statistics::Pages(None) => BooleanBuffer::new_set(blocks.len()),
            Statistics::Pages(Some(pages)) => {
                let mut hopeful = Vec::new();
                let mut start = 0;
                for (rows, range) in pages {
                    hopeful.extend(test.may_hold(range.as_ref()).then_some(start..start + *rows as usize));
                    start += *rows as usize;
                }
                let overlaps = |Block { rows, .. }: &Block| {
                    hopeful.iter().any(|page| page.start < rows.end && rows.start < page.end)
                };
                blocks.iter().map(overlaps).collect()
            }
        }
    }

    /// Counts those blocks as read.
    pub(super) fn record(&self, blocks: &[usize]) {
        self.scan.blocks_read.fetch_add(blocks.len() as u64, Relaxed);
        self.scan
            .rows_scanned
            .fetch_add(blocks.iter().map(|&block| self.table.blocks[block].extent.rows).sum(), Relaxed);
    }

    pub fn read_positions(&mut self, blocks: &[usize]) -> Result<()> {
        self.record(blocks);
        self.load_positions(blocks)
    }

    pub(super) fn load_positions(&mut self, blocks: &[usize]) -> Result<()> {
        if blocks.is_empty() { Ok(()) } else { self.reader.coordinates(self.table, blocks, self.positions) }
    }

    /// The pages of some blocks, for those of the columns that the table describes.
    pub(super) fn own_pages(&self, blocks: &[usize], columns: &[usize]) -> Vec<Span> {
        let stored: Vec<_> = columns.iter().filter_map(|&column| self.reader.stored(self.table, column)).collect();
        if blocks.is_empty() { Vec::new() } else { self.table.pages_of(&stored, blocks) }
    }

    /// The rows of the blocks that meet the condition; `None` if there is none to meet.
    pub(super) fn passing(&mut self, blocks: &[usize]) -> Result<Option<Vec<u32>>> {
        let tested = &self.scan.tested;
        if tested.is_empty() || blocks.is_empty() {
            return Ok(None);
        }
        let mut rows = Vec::new();
        blocks
            .iter()
            .map(|&block| &self.table.blocks[block].rows)
            .for_each(|own| rows.extend(own.start as u32..own.end as u32));
        self.reader.pages.keep(&self.own_pages(blocks, tested))?;
        let columns = self.reader.rows(self.table, blocks, &rows, tested)?;
        let names = tested.iter().map(|&column| self.scan.snapshot.schema().field(column).name());
        let holds = self.scan.request.filter.holds(&arrays::named_batch(names.zip(columns))?)?;
        Ok(holds.map(|holds| {
            let mut passing = Vec::with_capacity(holds.true_count());
            holds.values().set_slices().for_each(|(start, end)| passing.extend_from_slice(&rows[start..end]));
            passing
        }))
    }

    /// Takes away the positions of those rows of the blocks that fail the condition.
    pub fn blank_failing(&mut self, blocks: &[usize]) -> Result<()> {
        let Some(passing) = self.passing(blocks)? else { return Ok(()) };
        let mut passing = passing.into_iter().peekable();
        for row in blocks.iter().flat_map(|&block| self.table.blocks[block].rows.clone()) {
            if passing.next_if_eq(&(row as u32)).is_none() {
                self.positions.xs[row] = f64::NAN;
                self.positions.ys[row] = f64::NAN;
            }
        }
        Ok(())
    }

    /// The request's columns for rows that rise. If a coordinate is among those, their positions have been read.
    pub(super) fn fetch(&mut self, rows: &[u32]) -> Result<RecordBatch> {
        let request = self.scan.request;
        let blocks = self.table.blocks_with(rows);
        let all_located = blocks.iter().all(|&block| self.table.blocks[block].extent.unlocated == 0);
        let missing = self.columns_to_decode(all_located);
        let fetched = match request.keeps_dictionaries {
            true => self.reader.rows(self.table, &blocks, rows, &missing)?,
            false => self.decode(&blocks, rows, &missing)?,
        };
        let mut fetched = missing.iter().zip(fetched).peekable();
        let column = |column: &usize| {
            let at_hand =
                if *column == self.scan.snapshot.columns.position[0] { &self.positions.xs } else { &self.positions.ys };
            let gather = || Float64Array::from(rows.iter().map(|&row| at_hand[row as usize]).collect::<Vec<_>>());
            fetched
                .next_if(|(next, _)| *next == column)
                .map_or_else(|| Arc::new(gather()) as ArrayRef, |(_, values)| values)
        };
        let columns: Vec<_> = self.scan.columns.iter().map(column).collect();
        let fields = request.columns.fields().iter().zip(&columns);
        let fields = fields.map(|(field, values)| field.as_ref().clone().with_data_type(values.data_type().clone()));
        arrays::batch(Schema::new(fields.collect::<Vec<_>>()).into(), columns, rows.len())
    }

    /// Those of the request's columns that the positions cannot stand for: unusable coordinates have become NaN there.
    pub(super) fn columns_to_decode(&self, all_located: bool) -> Vec<usize> {
        let store = &self.scan.snapshot.columns;
        let is_double = |column: usize| *store.schema.field(column).data_type() == DataType::Float64;
        let is_at_hand = |column: usize| all_located && store.position.contains(&column) && is_double(column);
        self.scan.columns.iter().copied().filter(|&column| !is_at_hand(column)).collect()
    }

    /// Some of the store's columns, in their plain types, for rows that rise, from the blocks that hold those.
    pub fn decode(&mut self, blocks: &[usize], rows: &[u32], columns: &[usize]) -> Result<Vec<ArrayRef>> {
        self.reader.rows(self.table, blocks, rows, columns)?.iter().map(arrays::plain_column).collect()
    }
}
