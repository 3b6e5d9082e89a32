//! Scans for the points and boxes themselves, with no columns: for pictures, and for cutting tiles.

use super::matcher::Matcher;
use super::plan::ScanTask;
use super::{RowGroup, StoreScan};
use crate::error::Result;
use crate::geometry::{Bounds, Point, RUN, lanes_of};
use crate::parallel::Emit;
use crate::store::{Block, Extent};

/// What became of the points of one row group that meet the condition.
#[derive(Default)]
pub struct Trace {
    /// The box of each block that was read, and whether it lies wholly inside.
    pub blocks: Vec<(Bounds, bool)>,
    pub kept: Vec<Point>,
    pub dropped: Vec<Point>,
}

impl StoreScan<'_> {
    /// The blocks that may hold a match, with no point read.
    pub fn blocks(&self, mut consume: impl FnMut(&Extent)) -> Result<()> {
        let extents = |group: &mut RowGroup, matcher: &mut Matcher| {
            let plans = group.prune(matcher)?;
            Ok(plans.iter().map(|(block, _)| group.table.blocks[*block].extent).collect())
        };
        self.each_group(None, extents, |blocks: Vec<Extent>| blocks.iter().for_each(&mut consume))
    }

    /// Calls `digest` on any thread with each row group's trace, and `consume` with the results, in order.
    pub fn trace<T: Send>(
        &self,
        stage: Option<&str>,
        digest: impl Fn(Trace) -> T + Sync,
        consume: impl FnMut(T),
    ) -> Result<()> {
        self.each_group(stage, |group, matcher| group.trace(matcher).map(&digest), consume)
    }

    /// Calls `look` on any thread with each row group that may hold a match, and `consume` with the results, in order.
    pub(super) fn each_group<T: Send>(
        &self,
        stage: Option<&str>,
        look: impl Fn(&mut RowGroup, &mut Matcher) -> Result<T> + Sync,
        mut consume: impl FnMut(T),
    ) -> Result<()> {
        let work = |task: &ScanTask, emit: Emit<T>| {
            let mut matcher = Matcher::new(self.request);
            self.open(&task.partition, &task.groups, |group| emit(look(group, &mut matcher)?))
        };
        self.run(stage, &work, &mut |seen| {
            consume(seen);
            Ok(())
        })
    }
}

impl RowGroup<'_, '_> {
    fn trace(&mut self, matcher: &mut Matcher) -> Result<Trace> {
        let plans = self.prune(matcher)?;
        let blocks: Vec<_> = plans.iter().map(|(block, _)| *block).collect();
        self.read_positions(&blocks)?;
        self.blank_failing(&blocks)?;
        let is_unconditional = self.scan.request.filter.is_empty();
        let mut trace = Trace { kept: Vec::with_capacity(self.table.rows()), ..Trace::default() };
        for (block, plan) in &plans {
            let Block { extent, rows } = &self.table.blocks[*block];
            trace.blocks.push((extent.bounds, plan.is_settled()));
            let [xs, ys] = self.positions.of(rows.clone());
            for (xs, ys) in xs.chunks(RUN).zip(ys.chunks(RUN)) {
                let kept = matcher
                    .hits(plan, xs, ys, is_unconditional && extent.unlocated == 0)
                    .iter()
                    .fold(0, |all, hit| all | hit.1);
                let point = |lane: usize| [xs[lane], ys[lane]];
                trace.kept.extend(lanes_of(kept).map(point));
                let dropped = lanes_of(!kept).take_while(|&lane| lane < xs.len()).map(point);
                trace.dropped.extend(dropped.filter(|[x, _]| !x.is_nan()));
            }
        }
        Ok(trace)
    }
}
