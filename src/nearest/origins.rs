//! The points that are looking for neighbours, and the best that each has so far.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::geometry::earth::{self, Ball, Xyz};
use crate::geometry::{Bounds, Patch, Point};
use crate::store::Partition;

/// Origins under one leaf of the tree, and nodes under one node.
const FAN_OUT: usize = 8;

/// A partition with its place in the store, which gives the order of its rows in the input.
pub struct Placed {
    pub place: (usize, u64),
    pub entry: Arc<Partition>,
}

/// Ordered by distance, longitude, latitude, and then as in the store: in one place, that is as in the input.
pub struct Neighbour {
    pub metres: f64,
    pub point: Point,
    pub partition: Arc<Placed>,
    pub group: u32,
    pub row: u32,
}

impl Ord for Neighbour {
    fn cmp(&self, other: &Self) -> Ordering {
        let [ours, theirs] = [self, other].map(|one| (one.metres, one.point));
        ours.partial_cmp(&theirs).unwrap_or(Ordering::Equal).then_with(|| {
            let [ours, theirs] = [self, other].map(|one| (one.partition.place, one.group, one.row));
            ours.cmp(&theirs)
        })
    }
}

impl PartialOrd for Neighbour {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Neighbour {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Neighbour {}

pub struct Best {
    pub neighbours: BinaryHeap<Neighbour>,
    /// No point with a longer chord can join them.
    pub reach: f64,
}

impl Best {
    pub fn offer(&mut self, neighbour: Neighbour, wanted: usize) {
        if self.neighbours.len() < wanted {
            self.neighbours.push(neighbour);
        } else if let Some(mut worst) = self.neighbours.peek_mut().filter(|worst| neighbour < **worst) {
            *worst = neighbour;
        }
        if let Some(worst) = self.neighbours.peek().filter(|_| self.neighbours.len() == wanted) {
            self.reach = earth::longest_chord(worst.metres);
        }
    }
}

pub struct Origin {
    /// Its place in the chunk.
    pub place: usize,
    pub point: Point,
    pub xyz: Xyz,
    best: Mutex<Best>,
}

impl Origin {
    pub fn new(place: usize, point: Point, wanted: usize, reach: f64) -> Self {
        let best = Mutex::new(Best { neighbours: BinaryHeap::with_capacity(wanted), reach });
        Self { place, point, xyz: earth::xyz(point), best }
    }

    pub fn best(&self) -> MutexGuard<'_, Best> {
        crate::parallel::lock(&self.best)
    }
}

/// Origins in curve order, in a tree that finds those who need a box during one round.
pub struct Round<'a> {
    origins: &'a [&'a Origin],
    /// Row groups with a greater gap must wait for a later round.
    horizon: f64,
    /// Each ball holds all that its origins could reach when the round began. The leaves come first.
    levels: Vec<Vec<Ball>>,
}

impl<'a> Round<'a> {
    pub fn new(origins: &'a [&'a Origin], horizon: f64) -> Self {
        let mut nodes: Vec<_> =
            origins.iter().map(|one| (Bounds::at(one.point), one.best().reach.min(horizon))).collect();
        let mut levels = Vec::new();
        while nodes.len() > 1 {
            let unite = |all: (Bounds, f64), &(bounds, reach): &(Bounds, f64)| (all.0.union(bounds), all.1.max(reach));
            nodes = nodes.chunks(FAN_OUT).map(|nodes| nodes.iter().fold((Bounds::EMPTY, 0.0), unite)).collect();
            levels.push(nodes.iter().map(|(bounds, reach)| Ball::around(bounds).grown(*reach)).collect());
        }
        Self { origins, horizon, levels }
    }

    /// Whether a box, or anything in it, may be needed in this round.
    pub fn may_need(&self, patch: &Patch) -> bool {
        !self.all_near(patch, self.levels.len(), 0, &mut |_, _| false)
    }

    /// Calls `visit` with each origin that needs a row group, and its gap, while it returns true.
    /// Those with a gap up to `served` have had their turn.
    pub fn all_in_need(&self, patch: &Patch, served: f64, mut visit: impl FnMut(&'a Origin, f64) -> bool) -> bool {
        self.all_near(patch, self.levels.len(), 0, &mut |origin, gap| gap <= served || visit(origin, gap))
    }

    fn all_near(
        &self,
        patch: &Patch,
        level: usize,
        place: usize,
        visit: &mut impl FnMut(&'a Origin, f64) -> bool,
    ) -> bool {
        let Some(below) = level.checked_sub(1) else {
            let Some(origin) = self.origins.get(place) else { return true };
            let gap = patch.gap(origin.xyz);
            return gap > self.horizon || gap > origin.best().reach || visit(origin, gap);
        };
        self.levels[below].get(place).is_none_or(|ball| patch.gap(ball.centre) > ball.radius)
            || (place * FAN_OUT..).take(FAN_OUT).all(|child| self.all_near(patch, below, child, visit))
    }
}
