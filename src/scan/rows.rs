//! The scan of a store for its matching rows.

use arrow_array::UInt32Array;

use super::collector::{Collector, Selection};
use super::matcher::Matcher;
use super::plan::ScanTask;
use super::{RowGroup, StoreScan};
use crate::columnar::{Encode, Producer};
use crate::error::{OrEncoding, Result};
use crate::geometry::RUN;
use crate::parallel::Emit;

impl Producer for StoreScan<'_> {
    type Summary = ();

    fn produce<P: Send>(&self, encode: Encode<P>, consume: Emit<P>) -> Result<()> {
        let work = |task: &ScanTask, emit: Emit<P>| {
            let mut matcher = Matcher::new(self.request);
            let mut collector =
                Collector::new(self.request, encode, self.request.runtime.memory as usize / self.workers);
            self.open(&task.partition, &task.groups, |group| group.refine(&mut matcher, &mut collector, emit))?;
            collector.flush(emit)
        };
        self.run(Some("querying"), &work, consume)
    }
}

impl RowGroup<'_, '_> {
    fn refine<P>(&mut self, matcher: &mut Matcher, collector: &mut Collector<P>, emit: Emit<P>) -> Result<()> {
        let table = self.table;
        let counts_by_boxes = self.scan.request.counts_by_boxes();
        let mut plans = self.prune(matcher)?;
        for (block, plan) in plans.extract_if(.., |(_, plan)| counts_by_boxes && plan.is_settled()) {
            let counts = matcher.settled_counts(&plan, &table.blocks[block].extent);
            counts.for_each(|(area, rows)| collector.count(area, rows));
        }
        self.read_positions(&plans.iter().map(|(block, _)| *block).collect::<Vec<_>>())?;
        let mut selection = Selection::default();
        for (block, plan) in &plans {
            let block = &table.blocks[*block];
            for start in block.rows.clone().step_by(RUN) {
                let [xs, ys] = self.positions.of(start..block.rows.end.min(start + RUN));
                let hits = matcher.hits(plan, xs, ys, block.extent.unlocated == 0);
                if counts_by_boxes {
                    hits.iter().for_each(|&(area, lanes)| collector.count(area, lanes.count_ones().into()));
                    continue;
                }
                selection.push(start, hits);
                if selection.is_full(table.rows()) {
                    self.hand_over(std::mem::take(&mut selection), collector, emit)?;
                }
            }
        }
        self.hand_over(selection, collector, emit)
    }

    fn hand_over<P>(&mut self, selection: Selection, collector: &mut Collector<P>, emit: Emit<P>) -> Result<()> {
        if selection.rows.is_empty() {
            return collector.flush_if_full(emit);
        }
        let rows = self.fetch(&selection.rows)?;
        let Some(kept) = self.scan.request.condition.holds(&rows)? else {
            return collector.push(&rows, selection.areas.into(), emit);
        };
        let areas = UInt32Array::from_iter_values(kept.values().set_indices().map(|row| selection.areas[row]));
        collector.push(&arrow_select::filter::filter_record_batch(&rows, &kept).encoding()?, areas, emit)
    }
}
