//! Points in memory, searched nearest first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::earth::{Xyz, rival_chord};
use super::patch::PatchTree;
use super::xyz_run::XyzRun;
use super::{Bounds, Isa, PointRun, RUN};

/// A tree over runs of consecutive points, which should lie close together. NaN is passed over.
pub struct PointTree<'a> {
    runs: Vec<(usize, PointRun<'a>)>,
    tree: PatchTree,
    wanted: usize,
}

/// By the bits of a gap, which sort as it does: nodes by their level from 1 up, and points as level 0.
#[derive(Default)]
pub struct Queue(BinaryHeap<Reverse<(u64, u32, u32)>>);

impl<'a> PointTree<'a> {
    /// Searches will be for the `wanted` nearest of these rows; of points in one place, for the first ones.
    pub fn new(xs: &'a [f64], ys: &'a [f64], rows: impl Iterator<Item = Range<usize>>, wanted: usize) -> Self {
        let isa = Isa::best();
        let mut runs = Vec::new();
        let mut pile = (Bounds::EMPTY, 0);
        for rows in rows {
            for start in rows.clone().step_by(RUN) {
                let rows = start..rows.end.min(start + RUN);
                let run = PointRun::new(isa, &xs[rows.clone()], &ys[rows]);
                // A parked vehicle leaves a pile of points, which every search would go through whole.
                if run.bounds == Bounds::at([run.bounds.west, run.bounds.south]) {
                    let earlier = if pile.0 == run.bounds { pile.1 } else { 0 };
                    pile = (run.bounds, earlier + run.within(&run.bounds).count_ones() as usize);
                    if earlier >= wanted {
                        continue;
                    }
                }
                runs.extend((!run.bounds.is_empty()).then_some((start, run)));
            }
        }
        Self { tree: PatchTree::new(runs.iter().map(|(_, run)| run.bounds).collect()), runs, wanted }
    }

    /// Offers the rows within a chord of `reach` that could be among those wanted, shortest chord
    /// first. `offer` returns the reach to go on with.
    pub fn search(&self, from: Xyz, mut reach: f64, Queue(queue): &mut Queue, mut offer: impl FnMut(usize) -> f64) {
        let entry = |gap: f64, level: usize, place: usize| Reverse((gap.to_bits(), level as u32, place as u32));
        queue.clear();
        queue.push(entry(0.0, self.tree.top().0 + 1, 0));
        while let Some(Reverse((_, level, place))) = queue.pop().filter(|next| f64::from_bits(next.0.0) <= reach) {
            match (level as usize, place as usize) {
                (0, row) => reach = reach.min(offer(row)),
                (1, leaf) => {
                    let (start, run) = &self.runs[leaf];
                    let squares = XyzRun::new(run).squared_chords(from);
                    reach = reach.min(rival_chord(nth_least(squares, self.wanted).sqrt()));
                    let near = (*start..).zip(squares).filter(|&(_, square)| square <= reach * reach);
                    queue.extend(near.map(|(row, square)| entry(square.sqrt(), 0, row)));
                }
                (level, place) => {
                    let near = self.tree.children((level - 1, place), from).filter(|&(gap, _)| gap <= reach);
                    queue.extend(near.map(|(gap, (level, place))| entry(gap, level + 1, place)));
                }
            }
        }
    }
}

/// Counted from 1, and infinite if there are not that many numbers.
fn nth_least(values: [f64; RUN], nth: usize) -> f64 {
    match nth {
        1 => values.into_iter().fold(f64::INFINITY, super::bounds::lower),
        2..=RUN => *values.map(|value| value.min(f64::INFINITY)).select_nth_unstable_by(nth - 1, f64::total_cmp).1,
        _ => f64::INFINITY,
    }
}
