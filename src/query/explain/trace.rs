//! Runs a query for a picture of it: the blocks that it reads, and each of their points' fate.

use super::walk::{self, Tasks};
use crate::error::{Error, Result};
use crate::geometry::{Bounds, Point, Polygon, RUN};
use crate::parallel::Emit;
use crate::query::matcher::Matcher;
use crate::query::route::wanted_blocks;
use crate::query::{Query, Source};
use crate::runtime::Unit;
use crate::store::{Coordinates, Partition, PartitionReader, Store};

/// What happened in one row group.
#[derive(Default)]
pub struct Trace {
    /// Each block's box, and whether it lies wholly inside.
    pub blocks: Vec<(Bounds, bool)>,
    pub kept: Vec<Point>,
    pub dropped: Vec<Point>,
}

impl Query {
    pub(crate) fn require_store(&self) -> Result<&Store> {
        match &self.source {
            Source::Store(store) => Ok(store),
            Source::Files(_) => Err(Error::usage("this needs a store, not raw files; make one with pointsieve build")),
        }
    }

    /// Every polygon, with the number of its area.
    pub(crate) fn outlines(&self) -> impl Iterator<Item = (u32, &Polygon)> {
        self.areas.parts.iter().map(|part| (part.area, &part.polygon))
    }

    pub(crate) fn trace(&self, mut consume: impl FnMut(Trace)) -> Result<()> {
        let store = self.require_store()?;
        let work = |partition: &Partition, tasks: Tasks, emit: Emit<Trace>| {
            let mut reader = PartitionReader::open(store, partition, false)?;
            let mut matcher = Matcher::new(&self.areas, &self.options);
            let mut at = Coordinates::default();
            for task in tasks {
                for (&group, table) in task.iter().zip(&reader.tables(task)?) {
                    let plans = wanted_blocks(table, &mut matcher);
                    let mut trace = Trace::default();
                    let blocks: Vec<_> = plans.iter().map(|(block, _)| *block).collect();
                    reader.coordinates(group, table, &blocks, &mut at)?;
                    for (block, plan) in &plans {
                        let block = &table.blocks[*block];
                        trace.blocks.push((block.extent.bounds, plan.is_settled()));
                        let xs = &at.xs[block.rows.clone()];
                        let ys = &at.ys[block.rows.clone()];
                        for (xs, ys) in xs.chunks(RUN).zip(ys.chunks(RUN)) {
                            let hits = matcher.hits(plan, xs, ys, block.extent.unlocated == 0);
                            let kept = hits.iter().fold(0, |kept, (_, lanes)| kept | lanes);
                            for (lane, (&x, &y)) in xs.iter().zip(ys).enumerate().filter(|(_, (x, _))| !x.is_nan()) {
                                (if kept >> lane & 1 == 1 { &mut trace.kept } else { &mut trace.dropped }).push([x, y]);
                            }
                        }
                    }
                    emit(trace)?;
                }
            }
            Ok(())
        };
        self.runtime.observer.stage("querying", None, Unit::Rows);
        walk::run(self, store, &[], work, |trace| {
            self.runtime.observer.advance((trace.kept.len() + trace.dropped.len()) as u64);
            consume(trace);
            Ok(())
        })
    }
}
