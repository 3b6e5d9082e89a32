//! An open row group: which of its blocks matter, and their positions and columns.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;

use super::StoreScan;
use super::matcher::{BlockPlan, Matcher};
use crate::columnar::{self, ranges::PageRanges};
use crate::error::{OrEncoding, Result};
use crate::expr::ColumnTest;
use crate::store::{Block, BlockTable, Coordinates, PartitionReader};

pub struct RowGroup<'a, 'b> {
    pub(super) scan: &'a StoreScan<'b>,
    pub(super) reader: &'a mut PartitionReader<'b>,

    pub table: &'a BlockTable,
    /// By row, of the blocks that [`RowGroup::read_positions`] was given.
    pub positions: &'a mut Coordinates,
}

impl RowGroup<'_, '_> {
    /// The blocks that may have a row in the answer.
    pub(super) fn prune(&mut self, matcher: &mut Matcher) -> Result<Vec<(usize, BlockPlan)>> {
        let planned = self.table.blocks.iter().enumerate().filter_map(|(index, block)| {
            let plan = matcher.plan(&block.extent.bounds);
            (!plan.is_settled() || matcher.settled_counts(&plan, &block.extent).next().is_some())
                .then_some((index, plan))
        });
        let mut plans: Vec<_> = planned.collect();
        let condition = &self.scan.request.condition;
        if !condition.is_empty() && !plans.is_empty() {
            let mut ranges = HashMap::new();
            let hopeful = condition.where_true(self.table.blocks.len(), &mut |test| {
                let column = self.scan.snapshot.schema().index_of(&test.column).encoding()?;
                let pages = match ranges.entry(column) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(unknown) => unknown.insert(self.reader.page_ranges(self.table.group, column)?),
                };
                Ok(hopeful_blocks(self.table, pages.as_ref(), test))
            })?;
            plans.retain(|(block, _)| hopeful.value(*block));
        }
        Ok(plans)
    }

    pub fn read_positions(&mut self, blocks: &[usize]) -> Result<()> {
        if !blocks.is_empty() {
            self.reader.coordinates(self.table, blocks, self.positions)?;
            self.scan.blocks_read.fetch_add(blocks.len() as u64, Relaxed);
            let rows = blocks.iter().map(|&block| self.table.blocks[block].extent.rows).sum();
            self.scan.rows_scanned.fetch_add(rows, Relaxed);
        }
        Ok(())
    }

    /// Takes away the positions of those rows of the blocks that fail a condition.
    pub fn blank_failing(&mut self, blocks: &[usize]) -> Result<()> {
        let condition = &self.scan.request.condition;
        let rows =
            blocks.iter().filter(|_| !condition.is_empty()).flat_map(|&block| self.table.blocks[block].rows.clone());
        let rows: Vec<_> = rows.map(|row| row as u32).collect();
        if !rows.is_empty()
            && let Some(holds) = condition.holds(&self.fetch(&rows)?)?
        {
            for row in (!holds.values()).set_indices().map(|place| rows[place] as usize) {
                self.positions.xs[row] = f64::NAN;
                self.positions.ys[row] = f64::NAN;
            }
        }
        Ok(())
    }

    /// The request's columns for rows that rise, and whose positions have been read.
    pub(super) fn fetch(&mut self, rows: &[u32]) -> Result<RecordBatch> {
        let blocks = self.table.blocks_with(rows);
        let all_located = blocks.iter().all(|&block| self.table.blocks[block].extent.unlocated == 0);
        let missing = self.columns_to_decode(all_located);
        let mut fetched = self.decode(&blocks, rows, &missing)?.into_iter();
        let column = |column: &usize| {
            let at_hand =
                if *column == self.scan.snapshot.columns.position[0] { &self.positions.xs } else { &self.positions.ys };
            let gather = || Float64Array::from(rows.iter().map(|&row| at_hand[row as usize]).collect::<Vec<_>>());
            if missing.contains(column) { fetched.next() } else { Some(Arc::new(gather()) as ArrayRef) }
        };
        let columns = self.scan.columns.iter().filter_map(column).collect();
        columnar::batch(self.scan.request.columns.clone(), columns, rows.len())
    }

    /// Those of the request's columns that the positions cannot stand for: unusable coordinates have become NaN there.
    pub(super) fn columns_to_decode(&self, all_located: bool) -> Vec<usize> {
        let store = &self.scan.snapshot.columns;
        let is_double = |column: usize| *store.schema.field(column).data_type() == DataType::Float64;
        let is_at_hand = |column: usize| all_located && store.position.contains(&column) && is_double(column);
        self.scan.columns.iter().copied().filter(|&column| !is_at_hand(column)).collect()
    }

    /// Some of the store's columns for rows that rise, from the blocks that hold those.
    pub fn decode(&mut self, blocks: &[usize], rows: &[u32], columns: &[usize]) -> Result<Vec<ArrayRef>> {
        if columns.is_empty() {
            return Ok(Vec::new());
        }
        let decoded = self.reader.columns(self.table, blocks, columns)?;
        if rows.len() == decoded[0].len() && rows.is_sorted_by(|a, b| a < b) {
            return Ok(decoded);
        }
        let mut places = Vec::with_capacity(rows.len());
        let mut start = 0;
        for block in blocks.iter().map(|&block| &self.table.blocks[block].rows) {
            let rest = &rows[places.len()..];
            let own = &rest[..rest.partition_point(|&row| (row as usize) < block.end)];
            places.extend(own.iter().map(|row| row - block.start as u32 + start));
            start += block.len() as u32;
        }
        columnar::take(&decoded, &places.into())
    }
}

/// The blocks that share a row with a page that may pass the test.
fn hopeful_blocks(table: &BlockTable, pages: Option<&PageRanges>, test: &ColumnTest) -> BooleanBuffer {
    let Some(pages) = pages else { return BooleanBuffer::new_set(table.blocks.len()) };
    let mut hopeful = Vec::new();
    let mut start = 0;
    for (rows, range) in pages {
        hopeful.extend(test.may_hold(range.as_ref()).then_some(start..start + *rows as usize));
        start += *rows as usize;
    }
    let overlaps =
        |block: &Block| hopeful.iter().any(|page| page.start < block.rows.end && block.rows.start < page.end);
    table.blocks.iter().map(overlaps).collect()
}
