//! A slanted bound, for long thin chains of edges whose boxes would cover far more than they do.

use super::{Bounds, Point};

/// How many edges in the middle of a chain are looked at for its direction.
const TELLING_EDGES: usize = 8;

/// The ground between two parallel lines.
pub struct SlantedBound {
    normal: [f64; 2],
    low: f64,
    high: f64,
}

impl SlantedBound {
    /// One that holds a chain of at least two vertices, along the longest of its middle edges.
    pub fn around(chain: &[Point]) -> Self {
        let middle = chain[chain.len().saturating_sub(TELLING_EDGES) / 2..].array_windows().take(TELLING_EDGES);
        let normals = middle.map(|&[a, b]: &[Point; 2]| [b[1] - a[1], a[0] - b[0]]);
        let length = |[x, y]: &[f64; 2]| x.abs() + y.abs();
        let normal = normals.max_by(|a, b| length(a).total_cmp(&length(b))).unwrap_or_default();
        let spans = chain.iter().map(|&vertex| across(normal, vertex));
        let low = spans.clone().fold(f64::INFINITY, |least, [low, _]| least.min(low));
        Self { normal, low, high: spans.fold(f64::NEG_INFINITY, |most, [_, high]| most.max(high)) }
    }

    /// True only if they have no point in common.
    #[inline]
    pub fn is_clear_of(&self, &Bounds { west, south, east, north }: &Bounds) -> bool {
        let [low_x, high_x] = if self.normal[0] < 0.0 { [east, west] } else { [west, east] };
        let [low_y, high_y] = if self.normal[1] < 0.0 { [north, south] } else { [south, north] };
        across(self.normal, [low_x, low_y])[0] > self.high || across(self.normal, [high_x, high_y])[1] < self.low
    }
}

/// The least and the most that the dot product can be, given its rounding.
#[inline]
fn across(normal: [f64; 2], point: Point) -> [f64; 2] {
    let [x, y] = [0, 1].map(|axis| normal[axis] * point[axis]);
    let error = 4.0 * f64::EPSILON * (x.abs() + y.abs()) + f64::MIN_POSITIVE;
    [x + y - error, x + y + error]
}
