//! The scan of a store for its matching rows: first the condition, then the areas, and last the other columns.

use super::collector::{Collector, Selection};
use super::matcher::{BlockPlan, Matcher};
use super::plan::ScanTask;
use super::{RowGroup, StoreScan};
use crate::arrays::{Encode, Producer};
use crate::error::Result;
use crate::geometry::RUN;
use crate::parallel::Emit;
use crate::store::Span;

impl Producer for StoreScan<'_> {
    type Summary = ();

    fn produce<P: Send>(&self, encode: Encode<P>, consume: Emit<P>) -> Result<()> {
        let work = |task: &ScanTask, emit: Emit<P>| {
            let mut matcher = Matcher::new(self.request);
            let mut sink = (Collector::new(self.request, encode, self.memory_per_worker()), emit);
            self.open_ahead(task, |group| group.refine(&mut matcher, &mut sink))?;
            let (mut collector, emit) = sink;
            collector.flush(emit)
        };
        self.run(Some("querying"), &work, consume)
    }
}

impl RowGroup<'_, '_> {
    /// The one area of all a block's rows, if its box tells.
    fn only_area(&self, matcher: &Matcher, (block, plan): &(usize, BlockPlan)) -> Option<u32> {
        let extent = &self.table.blocks[*block].extent;
        let mut counts = matcher.settled_counts(plan, extent);
        let (area, rows) = counts.next().filter(|_| plan.is_settled() && extent.unlocated == 0)?;
        (rows == extent.rows && counts.next().is_none()).then_some(area)
    }

    /// Those of the blocks whose points are to be tested, or to be returned.
    pub(super) fn blocks_to_locate(&self, matcher: &Matcher, plans: &[(usize, BlockPlan)]) -> Vec<usize> {
        let is_returned = self.scan.columns.iter().any(|column| self.scan.snapshot.columns.position.contains(column));
        plans
            .iter()
            .filter(|plan| is_returned || self.only_area(matcher, plan).is_none())
            .map(|(block, _)| *block)
            .collect()
    }

    /// The pages that are read for the condition, for the positions, and for the other columns, if every block has a match.
    pub(super) fn own_reads(&self, matcher: &Matcher, mut plans: Vec<(usize, BlockPlan)>) -> [Vec<Span>; 4] {
        plans.retain(|(_, plan)| !(self.scan.request.counts_by_boxes() && plan.is_settled()));
        let blocks: Vec<_> = plans.iter().map(|(block, _)| *block).collect();
        let (located, others) = self.reader.part_by_position(self.table, &self.blocks_to_locate(matcher, &plans));
        let mut rest =
            self.columns_to_decode(blocks.iter().all(|&block| self.table.blocks[block].extent.unlocated == 0));
        rest.retain(|column| !self.scan.tested.contains(column));
        [
            self.own_pages(&blocks, &self.scan.tested),
            self.reader.position_pages(self.table, &located),
            self.own_pages(&others, &self.scan.snapshot.columns.position),
            self.own_pages(&blocks, &rest),
        ]
    }

    pub(super) fn refine(&mut self, matcher: &mut Matcher, matches: &mut impl MatchSink) -> Result<()> {
        let table = self.table;
        let counts_by_boxes = self.scan.request.counts_by_boxes();
        let mut plans = self.prune(matcher)?;
        for (block, plan) in plans.extract_if(.., |(_, plan)| counts_by_boxes && plan.is_settled()) {
            let counts = matcher.settled_counts(&plan, &table.blocks[block].extent);
            counts.for_each(|(area, rows)| matches.count(area, rows));
        }
        let blocks: Vec<_> = plans.iter().map(|(block, _)| *block).collect();
        self.record(&blocks);
        let passing = self.passing(&blocks)?;
        let passing_in = |block: usize| {
            let rows = &table.blocks[block].rows;
            let before = |passing: &[u32], end| passing.partition_point(|&row| (row as usize) < end);
            passing.as_deref().map(|passing| &passing[before(passing, rows.start)..before(passing, rows.end)])
        };
        plans.retain(|(block, _)| passing_in(*block).is_none_or(|rows| !rows.is_empty()));
        self.load_positions(&self.blocks_to_locate(matcher, &plans))?;

        let most = passing.as_ref().map_or(plans.len() * table.blocks[0].rows.len(), Vec::len);
        let room = || Vec::with_capacity(if self.scan.request.only_counts { 0 } else { most });
        let mut selection = Selection { rows: room(), areas: room() };
        let mut gathered = [[0.0; RUN]; 2];
        for planned @ (block, plan) in &plans {
            let some = passing_in(*block).filter(|rows| rows.len() < table.blocks[*block].rows.len());
            let block = &table.blocks[*block];
            if let Some(area) = self.only_area(matcher, planned) {
                match some {
                    Some(rows) => selection.rows.extend(rows),
                    None => selection.rows.extend(block.rows.start as u32..block.rows.end as u32),
                }
                selection.areas.resize(selection.rows.len(), area);
                continue;
            }
            let count = some.map_or(block.rows.len(), <[_]>::len);
            for run in (0..count).step_by(RUN).map(|start| start..count.min(start + RUN)) {
                let first = block.rows.start + run.start;
                let rows = some.map(|rows| &rows[run.clone()]);
                let [xs, ys] = match rows {
                    Some(rows) => self.positions.gather(rows, &mut gathered),
                    None => self.positions.of(first..first + run.len()),
                };
                let hits = matcher.hits(plan, xs, ys, block.extent.unlocated == 0);
                if self.scan.request.only_counts {
                    hits.iter().for_each(|&(area, lanes)| matches.count(area, lanes.count_ones().into()));
                    continue;
                }
                let before = selection.rows.len();
                selection.push(if rows.is_some() { 0 } else { first }, hits);
                rows.inspect(|rows| selection.rows[before..].iter_mut().for_each(|row| *row = rows[*row as usize]));
                if selection.is_full(table.rows()) {
                    matches.take(self, std::mem::take(&mut selection))?;
                }
            }
        }
        matches.take(self, selection)
    }
}

/// Where the matches of a row group go.
pub(super) trait MatchSink {
    /// Only for a request that counts.
    fn count(&mut self, _area: u32, _rows: u64) {}

    fn take(&mut self, group: &mut RowGroup, selection: Selection) -> Result<()>;
}

impl<P> MatchSink for (Collector<'_, P>, Emit<'_, P>) {
    #[inline]
    fn count(&mut self, area: u32, rows: u64) {
        self.0.count(area, rows);
    }

    fn take(&mut self, group: &mut RowGroup, selection: Selection) -> Result<()> {
        let (collector, emit) = self;
        if selection.rows.is_empty() || group.scan.request.only_counts {
            selection.areas.chunk_by(u32::eq).for_each(|run| collector.count(run[0], run.len() as u64));
            return collector.flush_if_full(emit);
        }
        collector.push(selection, |rows| group.fetch(&rows), emit)
    }
}
