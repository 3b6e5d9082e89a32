//! One polygon, and where boxes and points lie against it.

use std::ops::Range;
use std::sync::OnceLock;

use thin_vec::ThinVec;

use super::edges::{EdgeIndex, SHORT_RING, split_short};
use super::exact::{self, Meeting};
use super::{Bounds, Lanes, Point, PointRun, lanes_of};

/// A run this short is not split further: its points are located one by one.
const SHORT_RUN: usize = 16;
/// Past this many near edges for each point, or for a long run, a smaller box costs less than the vector loop.
const EDGES_PER_POINT: usize = 3;
const EDGES_PER_LONG_RUN: usize = 64;
/// An edge in the vector loop costs about as much as this many nodes of the index.
const NODES_PER_EDGE: usize = 2;

/// Rings that combine by the even-odd rule, whatever their winding.
#[derive(Default)]
pub struct Polygon {
    vertices: Vec<Point>,
    /// Of all rings but the first, so that most polygons need no room for them.
    ring_starts: ThinVec<usize>,
    bounds: Bounds,
    /// Built when first needed: most polygons of a large file meet no block of a regional store.
    index: OnceLock<Box<EdgeIndex>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PointLocation {
    Outside,
    Boundary,
    Inside,
}

/// Where a box lies against a polygon.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relation {
    Outside,
    Crossed,
    Inside,
}

/// A thread's buffer, kept between calls of [`Polygon::select`].
#[derive(Default)]
pub struct Scratch(Vec<[Point; 2]>);

impl Polygon {
    pub fn from_rings(rings: impl IntoIterator<Item: IntoIterator<Item = Point>>) -> Self {
        let mut polygon = Self::default();
        for ring in rings {
            polygon.push_ring(ring);
        }
        polygon
    }

    pub fn rectangle(Bounds { west, south, east, north }: Bounds) -> Self {
        Self::from_rings([[[west, south], [east, south], [east, north], [west, north]]])
    }

    /// Adds a ring, closing it if it is open. An empty one is left out.
    pub fn push_ring(&mut self, ring: impl IntoIterator<Item = Point>) {
        let start = self.vertices.len();
        self.vertices.extend(ring);
        let Some(&first) = self.vertices.get(start) else { return };
        if self.vertices[start + 1..].last() != Some(&first) {
            self.vertices.push(first);
        }
        self.bounds = self.bounds.union(Bounds::around(self.vertices[start..].iter().copied()));
        self.ring_starts.extend((start > 0).then_some(start));
        self.index.take();
    }

    pub fn is_empty(&self) -> bool {
        self.vertices.is_empty()
    }

    pub fn bounds(&self) -> Bounds {
        self.bounds
    }

    pub fn vertices(&self) -> &[Point] {
        &self.vertices
    }

    /// Each ring, with its first vertex again at its end.
    pub fn rings(&self) -> impl Iterator<Item = &[Point]> {
        self.ring_ranges().map(|ring| &self.vertices[ring])
    }

    fn ring_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let ends = self.ring_starts.iter().copied().chain((!self.is_empty()).then_some(self.vertices.len()));
        ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end))
    }

    /// `None` if it is too small to need one.
    #[inline]
    fn index(&self) -> Option<&EdgeIndex> {
        let is_short = self.vertices.len() <= SHORT_RING && self.ring_starts.is_empty();
        (!is_short).then(|| &**self.index.get_or_init(|| EdgeIndex::new(&self.vertices, self.ring_ranges()).into()))
    }

    #[inline]
    fn split_edges(&self, bounds: &Bounds, near: impl FnMut(Point, Point) -> bool) -> Option<bool> {
        match self.index() {
            Some(index) => index.split(&self.vertices, bounds, near),
            None => split_short(&self.vertices, bounds, near),
        }
    }

    pub fn locate(&self, point: Point) -> PointLocation {
        let marked = |[x, y]: Point| x > point[0] && y > point[1];
        let mut near_parity = false;
        let far_parity = self.split_edges(&Bounds::at(point), |a, b| {
            let meeting = exact::meet(a, b, point);
            near_parity ^= (meeting == Meeting::Crosses) ^ marked(a) ^ marked(b);
            meeting != Meeting::HoldsPoint
        });
        match far_parity {
            None => PointLocation::Boundary,
            Some(far_parity) if far_parity != near_parity => PointLocation::Inside,
            Some(_) => PointLocation::Outside,
        }
    }

    pub fn relate(&self, bounds: &Bounds) -> Relation {
        if bounds.is_empty() || !self.bounds.intersects(bounds) {
            return Relation::Outside;
        }
        if bounds.covers(&self.bounds) || self.split_edges(bounds, |a, b| !exact::touches(a, b, bounds)).is_none() {
            return Relation::Crossed;
        }
        match self.locate([bounds.west, bounds.south]) {
            PointLocation::Outside => Relation::Outside,
            _ => Relation::Inside,
        }
    }

    /// Those of the `asked` points that are inside or on the boundary. All asked must have a position.
    #[inline]
    pub fn select(&self, run: &PointRun, asked: Lanes, scratch: &mut Scratch) -> Lanes {
        if !self.bounds.intersects(&run.bounds) {
            return 0;
        }
        let asked = if self.bounds.covers(&run.bounds) { asked } else { asked & run.within(&self.bounds) };
        let points = asked.count_ones() as usize;
        if points <= 1 {
            return self.select_exactly(run, asked);
        }
        let bounds = run.bounds.intersection(self.bounds);
        let edges = &mut scratch.0;
        edges.clear();
        let most = match self.index().filter(|index| index.is_tangled) {
            // There, locating even one point may take long.
            Some(index) => {
                let effort = index.effort_at(&self.vertices, run.point(asked.trailing_zeros() as usize));
                points * EDGES_PER_POINT.max(effort / NODES_PER_EDGE)
            }
            None if run.xs.len() > SHORT_RUN => EDGES_PER_LONG_RUN.min(EDGES_PER_POINT * points),
            None => EDGES_PER_POINT * points,
        };
        let far_parity = self.split_edges(&bounds, |a, b| {
            edges.push([a, b]);
            edges.len() <= most
        });
        let Some(far_parity) = far_parity else { return self.select_in_pieces(run, asked, scratch) };
        let far = if far_parity { Lanes::MAX } else { 0 };
        if edges.is_empty() {
            return far & asked;
        }
        let (odd, unsure) = run.isa.crossings(run.xs, run.ys, edges, &bounds);
        ((far ^ odd) & asked & !unsure) | self.select_exactly(run, asked & unsure)
    }

    fn select_in_pieces(&self, run: &PointRun, asked: Lanes, scratch: &mut Scratch) -> Lanes {
        if run.xs.len() <= SHORT_RUN {
            return self.select_exactly(run, asked);
        }
        let pieces = run.xs.chunks(SHORT_RUN).zip(run.ys.chunks(SHORT_RUN)).zip((0..).step_by(SHORT_RUN));
        pieces.fold(0, |selected, ((xs, ys), first): (_, usize)| {
            let asked = (asked >> first) & ((1 << SHORT_RUN) - 1);
            selected | self.select(&PointRun::new(run.isa, xs, ys), asked, scratch) << first
        })
    }

    fn select_exactly(&self, run: &PointRun, asked: Lanes) -> Lanes {
        let held = lanes_of(asked).filter(|&lane| self.locate(run.point(lane)) != PointLocation::Outside);
        held.fold(0, |selected, lane| selected | 1 << lane)
    }
}
