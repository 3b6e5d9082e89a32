//! Which areas hold which points: first by the box of a block, then a run of points at a time.

use arrow_array::UInt32Array;

use super::{ScanRequest, Unmatched};
use crate::areas::{AreaIndex, Coverage};
use crate::arrays::Positions;
use crate::geometry::{Bounds, BoxTree, Isa, Lanes, PointRun, RUN, Relation, Scratch, lanes_of};
use crate::store::Extent;

/// With this many more parts near a block than overlap at its middle, each run looks up its own.
const MAX_PARTS_PER_BLOCK: usize = 48;
/// With this many more parts near a run than near its first point, each point looks up its own.
const MAX_PARTS_PER_RUN: usize = 24;
/// Where parts overlap, a smaller box has nearly as many near it, so each counts that many times.
const OVERLAP_FACTOR: usize = 4;
/// The plans of a row group's blocks are held together.
const MAX_PARTS_PER_PLAN: usize = 1 << 16;

/// An area, and the points of a run that go to it.
pub type Hit = (u32, Lanes);

#[derive(Clone, Copy)]
struct Candidate {
    part: usize,
    /// The points that are to be tested.
    lanes: Lanes,
    /// Whether the part holds the whole block, so that there is nothing to test.
    holds_all: bool,
}

impl Candidate {
    fn of(part: usize) -> Self {
        Self { part, lanes: Lanes::MAX, holds_all: false }
    }
}

/// What the box of a block says about its points.
#[derive(Default)]
pub struct BlockPlan {
    /// In the order of the areas. None if the block is crowded.
    candidates: Vec<Candidate>,
    is_crowded: bool,
}

impl BlockPlan {
    /// Whether all the block's located points have the same answer.
    pub fn is_settled(&self) -> bool {
        !self.is_crowded && self.candidates.iter().all(|candidate| candidate.holds_all)
    }
}

/// One thread's means of matching.
pub struct Matcher<'a> {
    areas: &'a AreaIndex,
    refine: bool,
    /// Whether a point is done once it has an area.
    first_only: bool,
    unmatched: Unmatched,
    only_unlocated: bool,
    surroundings: Option<&'a BoxTree>,
    /// The part that has last held a whole block, and is likely to hold the next.
    last_holder: Option<usize>,
    isa: Isa,
    stack: Vec<usize>,
    scratch: Scratch,
    candidates: Vec<Candidate>,
    hits: Vec<Hit>,
}

/// For each position, the first area that holds it, or else the number that stands for none.
pub fn first_areas(areas: &AreaIndex, Positions { xs, ys, unlocated }: &Positions) -> UInt32Array {
    let mut matcher = Matcher::of(areas, true, Unmatched::Drop, true);
    let plan = matcher.plan(&matcher.bounds_of(xs, ys));
    let mut found = vec![areas.count; xs.len()];
    for ((xs, ys), found) in xs.chunks(RUN).zip(ys.chunks(RUN)).zip(found.chunks_mut(RUN)) {
        for &(area, lanes) in matcher.hits(&plan, xs, ys, *unlocated == 0) {
            lanes_of(lanes).for_each(|lane| found[lane] = area);
        }
    }
    found.into()
}

impl<'a> Matcher<'a> {
    pub fn new(request: &'a ScanRequest) -> Self {
        Self {
            surroundings: request.surroundings.as_deref(),
            ..Self::of(&request.areas, request.first, request.unmatched, request.refine)
        }
    }

    fn of(areas: &'a AreaIndex, first: bool, unmatched: Unmatched, refine: bool) -> Self {
        Self {
            areas,
            refine: refine && areas.coverage == Coverage::Shapes,
            first_only: first || areas.count == 1 || unmatched == Unmatched::Only,
            unmatched: if areas.coverage == Coverage::Everything { Unmatched::Keep } else { unmatched },
            only_unlocated: areas.coverage == Coverage::Unlocated,
            surroundings: None,
            last_holder: None,
            isa: Isa::best(),
            stack: Vec::new(),
            scratch: Scratch::default(),
            candidates: Vec::new(),
            hits: Vec::new(),
        }
    }

    fn relate(areas: &AreaIndex, refine: bool, part: usize, bounds: &Bounds) -> Relation {
        let part = &areas.parts[part];
        match refine {
            true => part.relate(bounds),
            false if part.bounds.covers(bounds) => Relation::Inside,
            false => Relation::Crossed,
        }
    }

    /// Whether a box lies outside the request's surroundings.
    pub fn is_far(&self, bounds: &Bounds) -> bool {
        self.surroundings.is_some_and(|near| near.all(bounds, &mut Vec::new(), |_| false))
    }

    /// Whether any of these rows could be in the answer.
    pub fn may_match(&self, extent: &Extent) -> bool {
        if self.is_far(&extent.bounds) {
            return false;
        }
        let is_outside = |part| Self::relate(self.areas, self.refine, part, &extent.bounds) == Relation::Outside;
        self.unmatched != Unmatched::Drop
            || (self.only_unlocated && extent.unlocated > 0)
            || !self.areas.tree.all(&extent.bounds, &mut Vec::new(), is_outside)
    }

    /// `None` if there are more than `most`.
    fn parts_near(&mut self, bounds: &Bounds, most: usize) -> Option<Vec<Candidate>> {
        let mut candidates = Vec::new();
        let is_all = self.areas.tree.all(bounds, &mut self.stack, |part| {
            candidates.push(Candidate::of(part));
            candidates.len() <= most
        });
        is_all.then_some(candidates)
    }

    /// For a box with many parts near it: those that matter, if they are many because they overlap.
    fn overlapping_parts(&mut self, bounds: &Bounds) -> Option<Vec<Candidate>> {
        let Self { areas, refine, .. } = *self;
        let is_any_enough = areas.count == 1 || self.unmatched == Unmatched::Only;
        let settles = |part: &usize| {
            is_any_enough
                && areas.parts[*part].bounds.covers(bounds)
                && Self::relate(areas, refine, *part, bounds) == Relation::Inside
        };
        let mut holder = self.last_holder.filter(settles);
        let mut overlap = 0;
        if holder.is_none() {
            let middle = Bounds::at([bounds.west.midpoint(bounds.east), bounds.south.midpoint(bounds.north)]);
            areas.tree.all(&middle, &mut self.stack, |part| {
                overlap += 1;
                holder = Some(part).filter(settles);
                holder.is_none()
            });
        }
        self.last_holder = holder;
        let most = MAX_PARTS_PER_PLAN.min(MAX_PARTS_PER_BLOCK + OVERLAP_FACTOR * overlap);
        holder.map(|part| vec![Candidate::of(part)]).or_else(|| self.parts_near(bounds, most))
    }

    pub fn plan(&mut self, bounds: &Bounds) -> BlockPlan {
        let near = self.parts_near(bounds, MAX_PARTS_PER_BLOCK).or_else(|| self.overlapping_parts(bounds));
        let Some(mut candidates) = near else { return BlockPlan { candidates: Vec::new(), is_crowded: true } };
        candidates.sort_unstable_by_key(|candidate| candidate.part);
        // An area that holds the whole block needs no other part; if only the first counts, no later area does.
        let mut whole: Option<u32> = None;
        candidates.retain_mut(|candidate| {
            let area = self.areas.parts[candidate.part].area;
            if whole.is_some_and(|whole| whole == area || self.first_only) {
                return false;
            }
            let relation = Self::relate(self.areas, self.refine, candidate.part, bounds);
            candidate.holds_all = relation == Relation::Inside;
            whole = candidate.holds_all.then_some(area).or(whole);
            relation != Relation::Outside
        });
        // Nor do its earlier parts matter, as a polygon does not in the band around its ring.
        candidates.dedup_by(|next, earlier| {
            let replaces = next.holds_all && self.areas.parts[next.part].area == self.areas.parts[earlier.part].area;
            if replaces {
                *earlier = *next;
            }
            replaces
        });
        if let (1, Some(last)) = (self.areas.count, candidates.last().copied().filter(|last| last.holds_all)) {
            candidates = vec![last];
        }
        candidates.shrink_to(MAX_PARTS_PER_BLOCK);
        BlockPlan { candidates, is_crowded: false }
    }

    /// For a settled block, how many of its rows go to each area.
    pub fn settled_counts(&self, plan: &BlockPlan, extent: &Extent) -> impl Iterator<Item = (u32, u64)> {
        let located = extent.rows - extent.unlocated;
        let unmatched = match self.unmatched {
            _ if self.only_unlocated => extent.unlocated,
            Unmatched::Drop => 0,
            _ if plan.candidates.is_empty() => extent.rows,
            _ => extent.unlocated,
        };
        let held = plan.candidates.iter().filter(|_| self.unmatched != Unmatched::Only);
        let held = held.map(move |candidate| (self.areas.parts[candidate.part].area, located));
        held.chain([(self.areas.count, unmatched)]).filter(|&(_, rows)| rows > 0)
    }

    /// The least and the most rows that a block can give, whatever the conditions.
    pub fn row_bounds(&self, plan: &BlockPlan, extent: &Extent) -> [u64; 2] {
        if plan.is_settled() {
            return [self.settled_counts(plan, extent).map(|(_, rows)| rows).sum(); 2];
        }
        // Areas may overlap, so a point could be in every one that is near.
        let mut near = std::collections::HashSet::new();
        self.areas.tree.all(&extent.bounds, &mut Vec::new(), |part| {
            near.insert(self.areas.parts[part].area);
            !self.first_only
        });
        let most = (extent.rows - extent.unlocated) * near.len() as u64;
        match self.unmatched {
            Unmatched::Drop => [0, most],
            Unmatched::Keep => [extent.rows, most + extent.unlocated],
            Unmatched::Only => [extent.unlocated, extent.rows],
        }
    }

    pub fn bounds_of(&self, xs: &[f64], ys: &[f64]) -> Bounds {
        self.isa.bounds(xs, ys)
    }

    /// The hits of at most [`RUN`] points of a block, in the order of the areas.
    #[inline]
    pub fn hits(&mut self, plan: &BlockPlan, xs: &[f64], ys: &[f64], all_located: bool) -> &[Hit] {
        let run = PointRun::new(self.isa, xs, ys);
        let all = Lanes::MAX >> (RUN - xs.len());
        let located = if all_located { all } else { run.within(&Bounds::WORLD) };
        if plan.is_crowded {
            self.look_up(&run, located);
        }
        self.hits.clear();
        let mut matched = 0;
        for candidate in if plan.is_crowded { &self.candidates } else { &plan.candidates } {
            let part = &self.areas.parts[candidate.part];
            let earlier = self.hits.last().filter(|hit| hit.0 == part.area).map_or(0, |hit| hit.1);
            let asked = located & candidate.lanes & !if self.first_only { matched } else { earlier };
            let held = match candidate.holds_all {
                true => asked,
                false if asked == 0 || !part.bounds.intersects(&run.bounds) => 0,
                false if self.refine => part.select(&run, asked, &mut self.scratch),
                false if part.bounds.covers(&run.bounds) => asked,
                false => asked & run.within(&part.bounds),
            };
            matched |= held;
            match self.hits.last_mut() {
                Some(hit) if earlier != 0 => hit.1 |= held,
                _ if held != 0 => self.hits.push((part.area, held)),
                _ => {}
            }
        }
        if self.unmatched == Unmatched::Only {
            self.hits.clear();
        }
        let rest = if self.only_unlocated { all & !located } else { all & !matched };
        if rest != 0 && (self.only_unlocated || self.unmatched != Unmatched::Drop) {
            self.hits.push((self.areas.count, rest));
        }
        &self.hits
    }

    /// Finds the candidates for a run of a crowded block, as most blocks of unsorted points are.
    fn look_up(&mut self, run: &PointRun, located: Lanes) {
        let Self { areas, stack, candidates, .. } = self;
        let mut collect = |bounds: &Bounds, lanes: Lanes, most: usize, candidates: &mut Vec<Candidate>| {
            areas.tree.all(bounds, stack, |part| {
                candidates.push(Candidate { part, lanes, holds_all: false });
                candidates.len() <= most
            })
        };
        candidates.clear();
        let Some(first) = lanes_of(located).next() else { return };
        collect(&Bounds::at(run.point(first)), 0, usize::MAX, candidates);
        let most = MAX_PARTS_PER_RUN + OVERLAP_FACTOR * candidates.len();
        candidates.clear();
        if !collect(&run.bounds, located, most, candidates) {
            candidates.clear();
            for lane in lanes_of(located) {
                collect(&Bounds::at(run.point(lane)), 1 << lane, usize::MAX, candidates);
            }
        }
        candidates.sort_unstable_by_key(|candidate| candidate.part);
    }
}
