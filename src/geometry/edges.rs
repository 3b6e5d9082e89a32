//! Finds a polygon's edges near a box, and settles all its other edges at once.
//!
//! A point is inside if a ray running east from it crosses an odd number of edges. Fix a box, and
//! for each point in it *mark* the vertices that are east of the box and north of the point. Let an
//! edge count once for a crossing and once for each marked end. Round a closed ring every vertex is
//! an end twice, so the parity is as before. But now an edge that is clear of the box counts the
//! same for all points in it: nothing if it lies east, west or south, and its eastern ends if it
//! lies north. Along a chain of such edges the inner ends cancel, so the chain is one step.
//!
//! That holds of any chain in a convex shape that is clear of the box. So where the edges' own boxes
//! lie on top of each other, as in a star or a comb at a slant, slanted bounds take their place.

use super::slanted::SlantedBound;
use super::{Bounds, BoxTree, Lanes, Point, exact, lanes_of};

/// Each node holds 2^3 nodes of the level below, or as many consecutive edges.
const FAN_OUT_BITS: u32 = 3;
const FAN_OUT: usize = 1 << FAN_OUT_BITS;
/// An index of so few vertices would be one node.
pub const SHORT_RING: usize = FAN_OUT + 1;
/// With more rings than this, a tree finds those near a box sooner than a loop does.
const FEW_RINGS: usize = 32;
/// Boxes are tangled if they cover the box around them more than this many times over.
const MAX_COVER: f64 = 8.0;

pub struct EdgeIndex {
    rings: Vec<RingTree>,
    ring_boxes: Option<BoxTree>,
    /// Whether the boxes of its rings, or of any ring's edges, are tangled.
    pub is_tangled: bool,
}

/// Boxes over ever longer stretches of one ring. Consecutive edges are close, so nothing is sorted.
struct RingTree {
    vertices: std::ops::Range<usize>,
    bounds: Bounds,
    /// From the boxes of a few edges each, up to a level of a few boxes.
    levels: Vec<Vec<Bounds>>,
    /// One for each of those, if they are tangled.
    slanted: Vec<Vec<SlantedBound>>,
}

/// As [`EdgeIndex::split`], for one ring of at most [`SHORT_RING`] vertices.
#[inline]
pub fn split_short(ring: &[Point], bounds: &Bounds, near: impl FnMut(Point, Point) -> bool) -> Option<bool> {
    let mut walk = EdgeWalk::new(bounds, near, true);
    walk.edges(ring).then_some(walk.far_parity)
}

impl EdgeIndex {
    pub fn new(vertices: &[Point], rings: impl Iterator<Item = std::ops::Range<usize>>) -> Self {
        let rings: Vec<_> = rings.map(|ring| RingTree::new(vertices, ring)).collect();
        let boxes = rings.iter().map(|ring| ring.bounds);
        let cover: f64 = boxes.clone().map(|bounds| bounds.area()).sum();
        let is_tangled = cover > MAX_COVER * boxes.clone().collect::<Bounds>().area()
            || rings.iter().any(|ring| !ring.slanted.is_empty());
        let ring_boxes = (rings.len() > FEW_RINGS).then(|| BoxTree::new(boxes));
        Self { rings, ring_boxes, is_tangled }
    }

    /// Calls `near` with each edge that meets `bounds`, and perhaps with others whose boxes do, and returns
    /// the parity of the rest. Gives up, with `None`, when `near` returns false.
    #[inline]
    pub fn split(&self, vertices: &[Point], bounds: &Bounds, near: impl FnMut(Point, Point) -> bool) -> Option<bool> {
        let mut walk = EdgeWalk::new(bounds, near, self.is_tangled);
        self.walk(vertices, &mut walk).then_some(walk.far_parity)
    }

    /// How many nodes are looked at to locate the point.
    pub fn effort_at(&self, vertices: &[Point], point: Point) -> usize {
        let bounds = Bounds::at(point);
        let mut walk = EdgeWalk::new(&bounds, |_, _| true, self.is_tangled);
        self.walk(vertices, &mut walk);
        walk.nodes_seen
    }

    #[inline]
    fn walk(&self, vertices: &[Point], walk: &mut EdgeWalk<impl FnMut(Point, Point) -> bool>) -> bool {
        let bounds = walk.bounds;
        let mut visit = |ring: &RingTree| {
            let top = ring.levels.len() - 1;
            walk.nodes(ring, &vertices[ring.vertices.clone()], top, 0)
        };
        match &self.ring_boxes {
            Some(tree) => tree.all(bounds, &mut Vec::new(), |ring| visit(&self.rings[ring])),
            None => self.rings.iter().filter(|ring| ring.bounds.intersects(bounds)).all(visit),
        }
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

        let slanted_of = |(level, boxes): (usize, &Vec<Bounds>)| {
            let bound = |node| {
                let (first, last) = ends(ring, level, node);
                SlantedBound::around(&ring[first..=last])
            };
            (0..boxes.len()).map(bound).collect()
        };
        let slanted =
            if is_tangled(&levels) { levels.iter().enumerate().map(slanted_of).collect() } else { Vec::new() };
        Self { vertices, bounds, levels, slanted }
    }
}

/// Whether the lowest boxes are tangled within any node that is two levels up, or more.
fn is_tangled(levels: &[Vec<Bounds>]) -> bool {
    levels.iter().zip(0..).skip(2).any(|(nodes, level)| {
        let covers = levels[0].chunks(FAN_OUT.pow(level)).map(|leaves| leaves.iter().map(Bounds::area).sum::<f64>());
        covers.zip(nodes).any(|(cover, node)| cover > MAX_COVER * node.area())
    })
}

/// The first and the last vertex of a node.
#[inline(always)]
fn ends(ring: &[Point], level: usize, node: usize) -> (usize, usize) {
    let shift = FAN_OUT_BITS * (level as u32 + 1);
    (node << shift, ((node + 1) << shift).min(ring.len() - 1))
}

struct EdgeWalk<'a, F> {
    bounds: &'a Bounds,
    near: F,
    is_tangled: bool,
    far_parity: bool,
    nodes_seen: usize,
}

impl<'a, F: FnMut(Point, Point) -> bool> EdgeWalk<'a, F> {
    fn new(bounds: &'a Bounds, near: F, is_tangled: bool) -> Self {
        Self { bounds, near, is_tangled, far_parity: false, nodes_seen: 0 }
    }

    /// Visits the children of one node, which start at `first` on `level`.
    fn nodes(&mut self, tree: &RingTree, ring: &[Point], level: usize, first: usize) -> bool {
        let ends = |node: usize| ends(ring, level, node);
        let chain = |(node, node_box): (usize, &Bounds)| (*node_box, ring[ends(node).0], ring[ends(node).1]);
        let mut near = self.sift((first..).zip(tree.levels[level][first..].iter().take(FAN_OUT)).map(chain));
        if let Some(slanted) = tree.slanted.get(level) {
            let is_clear = |child: usize, bounds: &Bounds| slanted[first + child].is_clear_of(bounds);
            let chord = |child: usize| <[usize; 2]>::from(ends(first + child)).map(|end| ring[end]);
            near = self.sift_again(near, is_clear, chord);
        }
        self.nodes_seen += 1;
        lanes_of(near).map(|child| first + child).all(|node| match level {
            0 => self.edges(&ring[ends(node).0..=ends(node).1]),
            _ => self.nodes(tree, ring, level - 1, node * FAN_OUT),
        })
    }

    #[inline]
    fn edges(&mut self, chain: &[Point]) -> bool {
        let mut near = self.sift(chain.array_windows().map(|&[a, b]| (Bounds::at(a).union(Bounds::at(b)), a, b)));
        if self.is_tangled {
            let is_clear = |edge: usize, bounds: &Bounds| !exact::touches(chain[edge], chain[edge + 1], bounds);
            near = self.sift_again(near, is_clear, |edge| [chain[edge], chain[edge + 1]]);
        }
        lanes_of(near).all(|edge| (self.near)(chain[edge], chain[edge + 1]))
    }

    /// Counts those of the `near` chains that are clear of the box after all, each as its chord, and returns the others.
    #[inline(never)]
    fn sift_again(
        &mut self,
        mut near: Lanes,
        is_clear: impl Fn(usize, &Bounds) -> bool,
        chord: impl Fn(usize) -> [Point; 2],
    ) -> Lanes {
        let bounds = self.bounds;
        let is_marked = |[x, y]: Point| x > bounds.east && y > bounds.north;
        for lane in lanes_of(near).filter(|&lane| is_clear(lane, bounds)) {
            let [a, b] = chord(lane);
            self.far_parity ^= exact::crosses(a, b, [bounds.east, bounds.north]) ^ is_marked(a) ^ is_marked(b);
            near ^= 1 << lane;
        }
        near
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
