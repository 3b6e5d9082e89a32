//! The least chord from a point to a box on the ground, and a tree of such boxes.

use super::Bounds;
use super::earth::{Chord, TIGHTEST, Xyz, meridian, parallel};

const FAN_OUT: usize = 4;

/// A box of longitude and latitude, prepared so that measuring to it takes no trigonometry.
pub struct Patch {
    /// Unit vectors towards its western and eastern meridians.
    sides: [[f64; 2]; 2],
    is_wide: bool,
    /// From its south to its north in any meridian's plane, and how far the ground bulges from that.
    profile: Chord,
    bulge: f64,
}

impl Patch {
    /// The box must be in range and not empty.
    pub fn new(bounds: &Bounds) -> Self {
        let south = parallel(bounds.south);
        let north = parallel(bounds.north);
        let run = north[0] - south[0];
        let rise = north[1] - south[1];
        Self {
            sides: [meridian(bounds.west), meridian(bounds.east)],
            is_wide: bounds.east - bounds.west >= 180.0,
            profile: Chord::new([south[0], 0.0, south[1]], [north[0], 0.0, north[1]]),
            bulge: (run * run + rise * rise) / (4.0 * TIGHTEST),
        }
    }

    /// No chord from the point to the patch is shorter. It is zero for a point on it, but for rounding.
    #[inline]
    pub fn gap(&self, [x, y, z]: Xyz) -> f64 {
        // Turned about the axis, so that the patch's nearest meridian is where the profile is.
        let turned = |[cos, sin]: [f64; 2]| [x * cos + y * sin, y * cos - x * sin, z];
        let west = turned(self.sides[0]);
        let east = turned(self.sides[1]);
        let is_past_west = west[1] >= 0.0;
        let is_before_east = east[1] <= 0.0;
        // Where the sides all but coincide, the two signs say nothing of a point opposite them.
        let is_opposite = west[0].max(east[0]) < -1e-7;
        let is_between = match self.is_wide {
            true => is_past_west || is_before_east || is_opposite,
            false => is_past_west && is_before_east && !is_opposite,
        };
        // Close to a side, its cosine is too flat to tell which is nearer, so both are measured.
        let square = match is_between {
            true => self.profile.squared_gap([(x * x + y * y).sqrt(), 0.0, z]),
            false => self.profile.squared_gap(west).min(self.profile.squared_gap(east)),
        };
        (square.sqrt() - self.bulge).max(0.0)
    }
}

/// Patches over ever longer stretches of a list of boxes, whose neighbours should be close.
pub struct PatchTree {
    /// The leaves first, and at most one root last.
    levels: Vec<Vec<Patch>>,
}

/// A level of a tree, where that of the leaves is zero, and a place on it.
pub type Node = (usize, usize);

impl PatchTree {
    pub fn new(mut boxes: Vec<Bounds>) -> Self {
        let mut levels = vec![boxes.iter().map(Patch::new).collect()];
        while boxes.len() > 1 {
            boxes = boxes.chunks(FAN_OUT).map(|boxes| boxes.iter().copied().collect()).collect();
            levels.push(boxes.iter().map(Patch::new).collect());
        }
        Self { levels }
    }

    /// A node with no patch, whose child is the root if there is one.
    pub fn top(&self) -> Node {
        (self.levels.len(), 0)
    }

    /// The children of a node that is no leaf, with their gaps from the point.
    #[inline]
    pub fn children(&self, (level, place): Node, point: Xyz) -> impl Iterator<Item = (f64, Node)> {
        let patches = self.levels[level - 1][place * FAN_OUT..].iter().take(FAN_OUT);
        patches.zip(place * FAN_OUT..).map(move |(patch, place)| (patch.gap(point), (level - 1, place)))
    }

    /// The leaves within `reach` of the point, while `visit` returns the reach to go on with.
    pub fn narrow(
        &self,
        point: Xyz,
        mut reach: f64,
        stack: &mut Vec<(f64, Node)>,
        mut visit: impl FnMut(usize, f64) -> f64,
    ) {
        stack.clear();
        stack.push((0.0, self.top()));
        while let Some((gap, node)) = stack.pop() {
            match node {
                _ if gap > reach => {}
                (0, leaf) => reach = visit(leaf, gap),
                _ => {
                    let start = stack.len();
                    stack.extend(self.children(node, point).filter(|&(gap, _)| gap <= reach));
                    stack[start..].sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::earth::{Ball, xyz};
    use super::*;

    #[test]
    fn the_whole_world_and_one_meridian_are_measured_from_the_far_side() {
        for x in (-180..=180).map(f64::from) {
            assert_eq!(Patch::new(&Bounds::new(-180.0, 10.0, 180.0, 11.0)).gap(xyz([x, 10.5])), 0.0);
            assert!(Patch::new(&Bounds::at([x, 0.0])).gap(xyz([x - 180f64.copysign(x), 0.0])) > 12e6);
        }
    }

    #[test]
    fn no_point_of_a_box_is_nearer_than_its_patch_or_outside_its_ball() {
        let mut rng = fastrand::Rng::with_seed(8);
        for _ in 0..100_000 {
            let size = 10f64.powf(12.0 * rng.f64() - 9.0);
            let centre = [180.0, 90.0].map(|most| most * (2.0 * rng.f64() - 1.0));
            let mut near = || {
                [(0, 180.0), (1, 90.0)].map(|(axis, most)| (centre[axis] + size * (rng.f64() - 0.5)).clamp(-most, most))
            };
            let [a, b, inner, from] = std::array::from_fn(|_| near());
            let bounds = Bounds::around([a, b, inner]);
            let chord = |from| Chord::new(from, from).gap(xyz(inner));
            let ball = Ball::around(&bounds);
            let gap = Patch::new(&bounds).gap(xyz(from));
            assert!(gap <= chord(xyz(from)) + 1e-7, "{from:?} to {inner:?} in {bounds:?}");
            assert!(chord(ball.centre) <= ball.radius + 1e-7, "{inner:?} in {bounds:?}");
        }
    }
}
