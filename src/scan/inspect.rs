//! Scans for the points and boxes themselves, with no columns: for pictures, and for cutting tiles.

use super::StoreScan;
use super::matcher::Matcher;
use super::plan::ScanTask;
use crate::error::Result;
use crate::geometry::{Bounds, Point, RUN, lanes_of};
use crate::parallel::Emit;
use crate::store::Extent;

/// What became of the points of one row group.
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
        let work = |task: &ScanTask, emit: Emit<Vec<Extent>>| {
            let mut matcher = Matcher::new(self.request);
            self.open(&task.partition, &task.groups, |group| {
                emit(group.prune(&mut matcher)?.iter().map(|(block, _)| group.table.blocks[*block].extent).collect())
            })
        };
        self.run(None, &work, &mut |blocks| {
            blocks.iter().for_each(&mut consume);
            Ok(())
        })
    }

    /// Calls `digest` on any thread with each row group's trace, and `consume` with the results, in order.
    pub fn trace<T: Send>(
        &self,
        stage: Option<&str>,
        digest: impl Fn(Trace) -> T + Sync,
        mut consume: impl FnMut(T),
    ) -> Result<()> {
        let work = |task: &ScanTask, emit: Emit<T>| {
            let mut matcher = Matcher::new(self.request);
            self.open(&task.partition, &task.groups, |group| {
                let plans = group.prune(&mut matcher)?;
                group.read_positions(&plans.iter().map(|(block, _)| *block).collect::<Vec<_>>())?;
                let mut trace = Trace { kept: Vec::with_capacity(group.table.rows()), ..Trace::default() };
                for (block, plan) in &plans {
                    let block = &group.table.blocks[*block];
                    trace.blocks.push((block.extent.bounds, plan.is_settled()));
                    let [xs, ys] =
                        [&group.positions.xs, &group.positions.ys].map(|axis| axis[block.rows.clone()].chunks(RUN));
                    for (xs, ys) in xs.zip(ys) {
                        let kept = matcher
                            .hits(plan, xs, ys, block.extent.unlocated == 0)
                            .iter()
                            .fold(0, |all, hit| all | hit.1);
                        trace.kept.extend(lanes_of(kept).map(|lane| [xs[lane], ys[lane]]));
                        let dropped =
                            lanes_of(!kept).take_while(|&lane| lane < xs.len()).map(|lane| [xs[lane], ys[lane]]);
                        trace.dropped.extend(dropped.filter(|[x, _]| !x.is_nan()));
                    }
                }
                emit(digest(trace))
            })
        };
        self.run(stage, &work, &mut |digested| {
            consume(digested);
            Ok(())
        })
    }
}
