//! Marks the matching rows where they lie: in their partitions for a deletion, or in a delivery for a rule.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::{Array, RecordBatch, UInt32Array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

use super::collector::Selection;
use super::matcher::Matcher;
use super::plan::ScanTask;
use super::rows::MatchSink;
use super::{RowGroup, ScanRequest, StoreScan};
use crate::areas::Coverage;
use crate::arrays::Positions;
use crate::error::{OrEncoding, Result};
use crate::expr::Test;
use crate::geometry::{RUN, lanes_of};
use crate::roles::id_texts;
use crate::sort::with_keys;
use crate::store::{Partition, Summary};

/// The matching rows of one partition.
pub struct Marked {
    pub rows: u64,
    /// For each row group that has any. Empty if the partition's summary shows that all match.
    pub groups: Vec<Option<BooleanBuffer>>,
    /// For each watched test, the values among those rows that pass it.
    pub values: Vec<BTreeSet<String>>,
}

struct Marks<'a> {
    bits: BooleanBufferBuilder,
    watched: &'a [&'a Test],
    values: &'a mut [BTreeSet<String>],
}

impl MatchSink for Marks<'_> {
    fn take(&mut self, group: &mut RowGroup, selection: Selection) -> Result<()> {
        selection.rows.iter().for_each(|&row| self.bits.set_bit(row as usize, true));
        if self.watched.is_empty() || selection.rows.is_empty() {
            return Ok(());
        }
        let rows = group.fetch(&selection.rows)?;
        for (test, values) in self.watched.iter().zip(self.values.iter_mut()) {
            let Some(texts) = test.first_column().and_then(|name| id_texts(rows.column_by_name(name)?)) else {
                continue;
            };
            for row in test.holds(&test.subject.evaluate(&rows)?).set_indices().filter(|&row| texts.is_valid(row)) {
                if !values.contains(texts.value(row)) {
                    values.insert(texts.value(row).into());
                }
            }
        }
        Ok(())
    }
}

impl ScanRequest {
    /// Some rows in memory as it would give them, each with its area. Its condition plays no part.
    pub fn tag(&self, rows: &RecordBatch, positions: &Positions) -> Result<RecordBatch> {
        if self.areas.coverage == Coverage::Everything {
            return with_keys(rows, Arc::new(UInt32Array::from_value(self.areas.count, rows.num_rows())));
        }
        let (mut matcher, mut selection) = (Matcher::new(self), Selection::default());
        for (run, (xs, ys)) in positions.xs.chunks(RUN).zip(positions.ys.chunks(RUN)).enumerate() {
            let plan = matcher.plan(&matcher.bounds_of(xs, ys));
            selection.push(run * RUN, matcher.hits(&plan, xs, ys, positions.unlocated == 0));
        }
        let chosen = arrow_select::take::take_record_batch(rows, &UInt32Array::from(selection.rows)).encoding()?;
        with_keys(&chosen, Arc::new(UInt32Array::from(selection.areas)))
    }
    /// Those of some rows in memory that it would give. `tested` has the columns of its condition.
    pub fn mark(&self, tested: &RecordBatch, positions: &Positions) -> Result<BooleanBuffer> {
        let rows = positions.xs.len();
        let holds =
            self.filter.holds(tested)?.map_or_else(|| BooleanBuffer::new_set(rows), |holds| holds.into_parts().0);
        if self.areas.coverage == Coverage::Everything {
            return Ok(holds);
        }
        let mut matcher = Matcher::new(self);
        let plan = matcher.plan(&matcher.bounds_of(&positions.xs, &positions.ys));
        let mut inside = vec![false; rows];
        for ((xs, ys), inside) in positions.xs.chunks(RUN).zip(positions.ys.chunks(RUN)).zip(inside.chunks_mut(RUN)) {
            let hits = matcher.hits(&plan, xs, ys, positions.unlocated == 0);
            hits.iter().flat_map(|hit| lanes_of(hit.1)).for_each(|lane| inside[lane] = true);
        }
        Ok(&holds & &inside.into())
    }
}

impl StoreScan<'_> {
    /// `watched` are places among the tests of the condition.
    pub fn mark(&self, partition: &Arc<Partition>, watched: &[usize]) -> Result<Marked> {
        let tests = self.request.filter.tests();
        let watched = &Vec::from_iter(watched.iter().map(|&place| tests[place]));
        let mut matcher = Matcher::new(self.request);
        let Summary { extent, columns } = &partition.summary;
        let plan = matcher.plan(&extent.bounds);
        if watched.is_empty()
            && self.request.filter.must_hold(|name| columns.get(name))
            && plan.is_settled()
            && matcher.settled_counts(&plan, extent).any(|(_, rows)| rows == extent.rows)
        {
            return Ok(Marked { rows: extent.rows, groups: Vec::new(), values: Vec::new() });
        }
        let mut marked = Marked {
            rows: 0,
            groups: vec![None; partition.groups.len()],
            values: vec![BTreeSet::new(); watched.len()],
        };
        let task = ScanTask::pruned(partition, &matcher);
        if task.groups.is_empty() {
            return Ok(marked);
        }
        self.open_ahead(&task, |group| {
            let mut marks =
                Marks { bits: BooleanBufferBuilder::new(group.table.rows()), watched, values: &mut marked.values };
            marks.bits.append_n(group.table.rows(), false);
            group.refine(&mut matcher, &mut marks)?;
            let marks = marks.bits.finish();
            let rows = marks.count_set_bits() as u64;
            marked.rows += rows;
            marked.groups[group.table.group] = (rows > 0).then_some(marks);
            Ok(())
        })?;
        Ok(marked)
    }
}
