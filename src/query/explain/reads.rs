//! What reading some blocks would cost, from the places of their pages.

use std::ops::{AddAssign, Range};

use arrow_schema::DataType;
use parquet::arrow::arrow_reader::RowSelection;
use serde::Serialize;

use crate::error::Result;
use crate::query::condition::Condition;
use crate::query::matcher::Plan;
use crate::store::{BlockTable, PartitionReader, Store};

/// The figures that the query's own summary will have, under the same names.
#[derive(Default, Serialize)]
pub struct Reads {
    pub partitions_opened: u64,
    pub blocks_read: u64,
    pub rows_scanned: u64,
    pub bytes_read: u64,
    pub requests: u64,
    /// Whether the bytes and requests depend on the points. They then assume a match in every crossed block.
    pub approximate: bool,
}

impl AddAssign for Reads {
    fn add_assign(&mut self, more: Self) {
        self.partitions_opened += more.partitions_opened;
        self.blocks_read += more.blocks_read;
        self.rows_scanned += more.rows_scanned;
        self.bytes_read += more.bytes_read;
        self.requests += more.requests;
        self.approximate |= more.approximate;
    }
}

/// What a scan asks of each row group.
pub struct Needs<'a> {
    pub store: &'a Store,
    /// Their places in the store.
    pub columns: Vec<usize>,
    pub conditions: &'a [Condition],
    pub only_counts: bool,
}

impl Needs<'_> {
    /// `may_repeat` is whether a join may have so many rows here that they are fetched in several goes.
    pub fn reads(
        &self,
        reader: &mut PartitionReader,
        group: usize,
        table: &BlockTable,
        plans: &[(usize, Plan)],
        may_repeat: bool,
    ) -> Result<Reads> {
        let read = plans.iter().filter(|(_, plan)| !(self.only_counts && plan.is_settled()));
        let blocks: Vec<_> = read.map(|(block, _)| *block).collect();
        let is_located = |block: &usize| table.blocks[*block].extent.unlocated == 0;
        let (plain, decoded): (Vec<usize>, Vec<usize>) =
            blocks.iter().partition(|block| table.coordinate_pages.is_some() && is_located(block));

        let columns = &self.store.columns;
        let all_located = blocks.iter().all(is_located);
        let is_at_hand = |column: &usize| {
            all_located
                && columns.position.contains(column)
                && *columns.schema.field(*column).data_type() == DataType::Float64
        };
        let others: Vec<_> = self.columns.iter().copied().filter(|column| !is_at_hand(column)).collect();

        let axes = table.coordinate_pages.iter().flatten();
        let batches = [
            axes.flat_map(|first| plain.iter().map(move |block| table.pages[first + block].range())).collect(),
            self.pages(reader, group, table, &decoded, &columns.position)?,
            self.pages(reader, group, table, &blocks, &others)?,
        ];
        let costs = batches.map(|ranges| reader.reader.cost(&ranges));
        Ok(Reads {
            partitions_opened: 0,
            blocks_read: blocks.len() as u64,
            rows_scanned: blocks.iter().map(|&block| table.blocks[block].extent.rows).sum(),
            bytes_read: costs.iter().map(|(_, bytes)| bytes).sum(),
            requests: costs.iter().map(|(requests, _)| requests).sum(),
            approximate: !others.is_empty() && (may_repeat || plans.iter().any(|(_, plan)| !plan.is_settled())),
        })
    }

    /// The dictionaries and pages that Parquet's decoder needs for some columns of some blocks.
    fn pages(
        &self,
        reader: &mut PartitionReader,
        group: usize,
        table: &BlockTable,
        blocks: &[usize],
        columns: &[usize],
    ) -> Result<Vec<Range<u64>>> {
        if blocks.is_empty() || columns.is_empty() {
            return Ok(Vec::new());
        }
        let footer = reader.footer()?;
        let name = |column: &usize| self.store.columns.schema.field(*column).name();
        let roots: Vec<_> = columns.iter().filter_map(|column| footer.schema().index_of(name(column)).ok()).collect();
        let rows = blocks.iter().map(|&block| table.blocks[block].rows.clone());
        let selection = RowSelection::from_consecutive_ranges(rows, table.rows());
        let metadata = footer.metadata();
        let indexes = metadata.offset_index().and_then(|groups| groups.get(group)).into_iter().flatten();

        let mut ranges = Vec::new();
        for (leaf, (chunk, index)) in metadata.row_group(group).columns().iter().zip(indexes).enumerate() {
            if roots.contains(&footer.parquet_schema().get_column_root_idx(leaf)) {
                let dictionary = index.page_locations.first().map(|page| chunk.byte_range().0..page.offset as u64);
                ranges.extend(dictionary.filter(|range| !range.is_empty()));
                ranges.extend(selection.scan_ranges(&index.page_locations));
            }
        }
        Ok(ranges)
    }
}
