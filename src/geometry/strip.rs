//! A chain of edges as a strip tree: each stretch is a straight segment in space, with how far the
//! chain strays from it. Halving a stretch goes on past single edges, which are curved in space.

use std::sync::OnceLock;

use super::Point;
use super::earth::{Chord, WIDEST, Xyz, xyz};

pub(super) struct StripTree {
    vertices: Vec<Point>,
    /// For each vertex, its place in space and the width of the stretch that is halved there.
    /// Built when first needed, as a polygon's index is.
    nodes: OnceLock<Vec<(Xyz, f64)>>,
}

#[derive(Clone, Copy)]
struct End {
    /// The ends of a part of an edge have the numbers of that edge's vertices.
    vertex: usize,
    point: Point,
    spot: Xyz,
}

/// The chain's gap from any point differs from the segment's by at most `width`.
pub(super) struct Stretch {
    ends: [End; 2],
    pub segment: Chord,
    pub width: f64,
}

/// Vertices may lie beyond the antimeridian.
fn wrapped_xyz([x, y]: Point) -> Xyz {
    xyz([if x.abs() > 180.0 { (x + 180.0).rem_euclid(360.0) - 180.0 } else { x }, y])
}

/// An eighth of the most that an edge can accelerate, as it is run through in unit time.
fn edge_width(a: Point, b: Point) -> f64 {
    1.02 * WIDEST * ((a[0] - b[0]).abs() + (a[1] - b[1]).abs()).to_radians().powi(2) / 8.0
}

impl StripTree {
    /// There must be a vertex. One alone is a point.
    pub fn new(vertices: Vec<Point>) -> Self {
        Self { vertices, nodes: OnceLock::new() }
    }

    fn nodes(&self) -> &[(Xyz, f64)] {
        self.nodes.get_or_init(|| {
            let mut nodes: Vec<_> = self.vertices.iter().map(|&vertex| (wrapped_xyz(vertex), 0.0)).collect();
            self.measure(&mut nodes, 0, self.vertices.len() - 1);
            nodes
        })
    }

    fn measure(&self, nodes: &mut [(Xyz, f64)], first: usize, last: usize) -> f64 {
        if last - first <= 1 {
            return edge_width(self.vertices[first], self.vertices[last]);
        }
        let middle = first.midpoint(last);
        let below = self.measure(nodes, first, middle).max(self.measure(nodes, middle, last));
        nodes[middle].1 = below + Chord::new(nodes[first].0, nodes[last].0).gap(nodes[middle].0);
        nodes[middle].1
    }

    fn end(&self, vertex: usize) -> End {
        End { vertex, point: self.vertices[vertex], spot: self.nodes()[vertex].0 }
    }

    #[inline]
    fn stretch(&self, a: End, b: End) -> Stretch {
        let width = match b.vertex - a.vertex {
            0 | 1 => edge_width(a.point, b.point),
            _ => self.nodes()[a.vertex.midpoint(b.vertex)].1,
        };
        Stretch { ends: [a, b], segment: Chord::new(a.spot, b.spot), width }
    }

    pub fn whole(&self) -> Stretch {
        self.stretch(self.end(0), self.end(self.vertices.len() - 1))
    }

    pub fn halves(&self, stretch: &Stretch) -> [Stretch; 2] {
        let [a, b] = stretch.ends;
        if !stretch.is_within_one_edge() {
            let middle = self.end(a.vertex.midpoint(b.vertex));
            return [self.stretch(a, middle), self.stretch(middle, b)];
        }
        let point = stretch.point_at(0.5);
        let middle = End { vertex: a.vertex, point, spot: wrapped_xyz(point) };
        [self.stretch(a, End { vertex: b.vertex, ..middle }), self.stretch(middle, b)]
    }
}

impl Stretch {
    pub fn is_within_one_edge(&self) -> bool {
        self.ends[1].vertex - self.ends[0].vertex <= 1
    }

    /// The point that far, from 0 to 1, along a stretch within one edge. The ends are exact.
    pub fn point_at(&self, part: f64) -> Point {
        let [a, b] = self.ends.map(|end| end.point);
        let (from, to, part) = if part <= 0.5 { (a, b, part) } else { (b, a, 1.0 - part) };
        [0, 1].map(|axis| from[axis] + part * (to[axis] - from[axis]))
    }
}
