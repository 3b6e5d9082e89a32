//! Finds a polygon's edges near a box, and settles all its other edges at once.
//!
//! A point is inside if a ray running east from it crosses an odd number of edges. Fix a box, and
//! for each point in it *mark* the vertices that are east of the box and north of the point. Let an
//! edge count once for a crossing and once for each marked end. Round a closed ring every vertex is
//! an end twice, so the parity is as before. But now an edge that is clear of the box counts the
//! same for all points in it: nothing if it lies east, west or south, and its eastern ends if it
//! lies north. Along a chain of such edges the inner ends cancel, so the chain is one step.

use super::{Bounds, BoxTree, Lanes, Point, lanes_of};

/// Each node holds 2^3 nodes of the level below, or as many consecutive edges.
const FAN_OUT_BITS: u32 = 3;
const FAN_OUT: usize = 1 << FAN_OUT_BITS;
/// With more rings than this, a tree finds those near a box sooner than a loop does.
const FEW_RINGS: usize = 32;

pub struct EdgeIndex {
    rings: Vec<RingTree>,
    ring_boxes: Option<BoxTree>,
}

/// Boxes over ever longer stretches of one ring. Consecutive edges are close, so nothing is sorted.
struct RingTree {
    vertices: std::ops::Range<usize>,
    bounds: Bounds,
    /// From the boxes of a few edges each, up to a level of a few boxes.
    levels: Vec<Vec<Bounds>>,
}

impl EdgeIndex {
    pub fn new(vertices: &[Point], rings: impl Iterator<Item = std::ops::Range<usize>>) -> Self {
        let rings: Vec<_> = rings.map(|ring| RingTree::new(vertices, ring)).collect();
        let ring_boxes = (rings.len() > FEW_RINGS).then(|| BoxTree::new(rings.iter().map(|ring| ring.bounds)));
        Self { rings, ring_boxes }
    }

    /// Calls `near` with each edge whose box meets `bounds`, and returns the parity of all other
    /// edges. Gives up, with `None`, when `near` returns false.
    #[inline]
    pub fn split(&self, vertices: &[Point], bounds: &Bounds, near: impl FnMut(Point, Point) -> bool) -> Option<bool> {
        let mut walk = EdgeWalk { bounds, near, far_parity: false };
        let mut visit = |ring: &RingTree| {
            let top = ring.levels.len() - 1;
            walk.nodes(ring, &vertices[ring.vertices.clone()], top, 0)
        };
        let finished = match &self.ring_boxes {
            Some(tree) => tree.all(bounds, &mut Vec::new(), |ring| visit(&self.rings[ring])),
            None => self.rings.iter().filter(|ring| ring.bounds.intersects(bounds)).all(visit),
        };
        finished.then_some(walk.far_parity)
    }
}

impl RingTree {
    fn new(all_vertices: &[Point], vertices: std::ops::Range<usize>) -> Self {
        let ring = &all_vertices[vertices.clone()];
        let stretch = |first: usize| Bounds::around(ring[first..].iter().take(FAN_OUT + 1).copied());
        let mut level: Vec<_> = (0..ring.len() - 1).step_by(FAN_OUT).map(stretch).collect();
        let mut levels = Vec::new();
        while level.len() > FAN_OUT {
            let above = level.chunks(FAN_OUT).map(|boxes| boxes.iter().copied().collect()).collect();
            levels.push(std::mem::replace(&mut level, above));
        }
        let bounds = level.iter().copied().collect();
        levels.push(level);
        Self { vertices, bounds, levels }
    }
}

struct EdgeWalk<'a, F> {
    bounds: &'a Bounds,
    near: F,
    far_parity: bool,
}

impl<F: FnMut(Point, Point) -> bool> EdgeWalk<'_, F> {
    /// Visits the children of one node, which start at `first` on `level`.
    fn nodes(&mut self, tree: &RingTree, ring: &[Point], level: usize, first: usize) -> bool {
        let shift = FAN_OUT_BITS * (level as u32 + 1);
        let ends = |node: usize| (node << shift, ((node + 1) << shift).min(ring.len() - 1));
        let chain = |(node, node_box): (usize, &Bounds)| (*node_box, ring[ends(node).0], ring[ends(node).1]);
        let near = self.sift((first..).zip(tree.levels[level][first..].iter().take(FAN_OUT)).map(chain));
        lanes_of(near).map(|child| first + child).all(|node| match level {
            0 => self.edges(&ring[ends(node).0..=ends(node).1]),
            _ => self.nodes(tree, ring, level - 1, node * FAN_OUT),
        })
    }

    #[inline]
    fn edges(&mut self, chain: &[Point]) -> bool {
        let near = self.sift(chain.array_windows().map(|&[a, b]| (Bounds::at(a).union(Bounds::at(b)), a, b)));
        lanes_of(near).all(|edge| (self.near)(chain[edge], chain[edge + 1]))
    }

    /// Counts the chains that are clear of the box, and returns the others. Each is its own box and its two ends.
    /// There is no branch, since none here could be predicted.
    #[inline(always)]
    fn sift(&mut self, chains: impl Iterator<Item = (Bounds, Point, Point)>) -> Lanes {
        let bounds = *self.bounds;
        let mut near = 0;
        let mut parity = false;
        for (lane, (own, a, b)) in chains.enumerate() {
            near |= Lanes::from(own.intersects(&bounds)) << lane;
            parity ^= (own.south > bounds.north) & ((a[0] > bounds.east) != (b[0] > bounds.east));
        }
        self.far_parity ^= parity;
        near
    }
}
