//! The predicates that need exact arithmetic. Everything faster falls back on these.

use robust::{Coord, orient2d};

use super::{Bounds, Point};

/// How an edge meets the ray that runs east from a point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meeting {
    Misses,
    Crosses,
    HoldsPoint,
}

/// Positive if `point` lies left of the line from `a` to `b`, negative if right, zero if on it.
fn side(a: Point, b: Point, point: Point) -> f64 {
    let coord = |[x, y]: Point| Coord { x, y };
    orient2d(coord(a), coord(b), coord(point))
}

/// A vertex level with the ray counts as below it, so that two edges never both claim one crossing.
/// The point must be in the edge's box.
pub fn meet(a: Point, b: Point, point: Point) -> Meeting {
    let side = side(a, b, point);
    let straddles = (a[1] > point[1]) != (b[1] > point[1]);
    if side == 0.0 {
        Meeting::HoldsPoint
    } else if straddles && (side > 0.0) == (b[1] > a[1]) {
        Meeting::Crosses
    } else {
        Meeting::Misses
    }
}

/// As [`meet`], for an edge anywhere that does not hold the point.
pub fn crosses(a: Point, b: Point, point: Point) -> bool {
    (a[1] > point[1]) != (b[1] > point[1]) && meet(a, b, point) == Meeting::Crosses
}

/// Whether an edge, whose own box meets `bounds`, has a point in it.
pub fn touches(a: Point, b: Point, bounds: &Bounds) -> bool {
    let rises_eastward = (b[0] > a[0]) == (b[1] > a[1]);
    let (west_y, east_y) = if rises_eastward { (bounds.north, bounds.south) } else { (bounds.south, bounds.north) };
    let one = side(a, b, [bounds.west, west_y]);
    let other = side(a, b, [bounds.east, east_y]);
    !((one > 0.0 && other > 0.0) || (one < 0.0 && other < 0.0))
}
