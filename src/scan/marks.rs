//! Marks the matching rows where they lie in their partitions, for a deletion.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

use super::collector::Selection;
use super::matcher::Matcher;
use super::plan::ScanTask;
use super::rows::MatchSink;
use super::{RowGroup, StoreScan};
use crate::error::Result;
use crate::store::{Partition, Summary};

/// The matching rows of one partition.
pub struct Marked {
    pub rows: u64,
    /// For each row group that has any. Empty if the partition's summary shows that all match.
    pub groups: Vec<Option<BooleanBuffer>>,
}

impl MatchSink for BooleanBufferBuilder {
    fn take(&mut self, _: &mut RowGroup, selection: Selection) -> Result<()> {
        selection.rows.iter().for_each(|&row| self.set_bit(row as usize, true));
        Ok(())
    }
}

impl StoreScan<'_> {
    pub fn mark(&self, partition: &Arc<Partition>) -> Result<Marked> {
        let mut matcher = Matcher::new(self.request);
        let Summary { extent, columns } = &partition.summary;
        let plan = matcher.plan(&extent.bounds);
        if self.request.condition.must_hold(|test| columns.get(&test.column))
            && plan.is_settled()
            && matcher.settled_counts(&plan, extent).any(|(_, rows)| rows == extent.rows)
        {
            return Ok(Marked { rows: extent.rows, groups: Vec::new() });
        }
        let mut marked = Marked { rows: 0, groups: vec![None; partition.groups.len()] };
        let task = ScanTask::pruned(partition, &matcher);
        if task.groups.is_empty() {
            return Ok(marked);
        }
        self.open_ahead(&task, |group| {
            let mut marks = BooleanBufferBuilder::new(group.table.rows());
            marks.append_n(group.table.rows(), false);
            group.refine(&mut matcher, &mut marks)?;
            let marks = marks.finish();
            let rows = marks.count_set_bits() as u64;
            marked.rows += rows;
            marked.groups[group.table.group] = (rows > 0).then_some(marks);
            Ok(())
        })?;
        Ok(marked)
    }
}
