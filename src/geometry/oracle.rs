//! Brute force, which every faster path must equal. It shares no code with them.

use robust::{Coord, orient2d};

/// Whether the point is on a ring, or inside an odd number of them. Rings may be open.
pub fn holds(rings: &[Vec<[f64; 2]>], [x, y]: [f64; 2]) -> bool {
    let mut inside = false;
    for ring in rings {
        for (&[ax, ay], &[bx, by]) in ring.iter().zip(ring.iter().cycle().skip(1)) {
            if !(ay.min(by) <= y && y <= ay.max(by) && x <= ax.max(bx)) {
                continue;
            }
            let straddles = (ay > y) != (by > y);
            if x < ax.min(bx) {
                inside ^= straddles;
                continue;
            }
            let side = orient2d(Coord { x: ax, y: ay }, Coord { x: bx, y: by }, Coord { x, y });
            if side == 0.0 {
                return true;
            }
            inside ^= straddles && (side > 0.0) == (by > ay);
        }
    }
    inside
}

/// The point and the eight that are one ulp away from it.
pub fn with_neighbours([x, y]: [f64; 2]) -> impl Iterator<Item = [f64; 2]> {
    [x, x.next_down(), x.next_up()].into_iter().flat_map(move |x| [y, y.next_down(), y.next_up()].map(|y| [x, y]))
}
