//! The regions that cuts leave.

use serde::{Deserialize, Serialize};

use crate::geometry::{Bounds, Point};

/// Orders points by one axis and then the other, so that only those in one place are equal.
pub type Key = u128;

pub fn key(point: Point, axis: usize) -> Key {
    let ordered = |value: f64| {
        let bits = (value + 0.0).to_bits();
        Key::from(if value < 0.0 { !bits } else { bits | 1 << 63 })
    };
    ordered(point[axis]) << 64 | ordered(point[1 - axis])
}

pub fn point_of(key: Key, axis: usize) -> Point {
    let value = |bits: u64| f64::from_bits(if bits >> 63 == 0 { !bits } else { bits & !(1 << 63) });
    let along = value((key >> 64) as u64);
    let across = value(key as u64);
    if axis == 0 { [along, across] } else { [across, along] }
}

/// Each side is a cut through a point, or open. Of the points on a cut's line, those before that
/// point belong to the cell before the cut: so a column of a grid can be shared out evenly.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Cell {
    /// The western and southern cuts, whose points are in the cell.
    from: [Option<Point>; 2],
    /// The eastern and northern cuts, whose points are not.
    to: [Option<Point>; 2],
}

impl Cell {
    #[inline]
    pub fn owns(&self, point: Point) -> bool {
        let is_before = |cut: Point, axis: usize| (point[axis], point[1 - axis]) < (cut[axis], cut[1 - axis]);
        let is_within = |axis: usize| {
            self.from[axis].is_none_or(|cut| !is_before(cut, axis))
                && self.to[axis].is_none_or(|cut| is_before(cut, axis))
        };
        !point[0].is_nan() && is_within(0) && is_within(1)
    }

    pub fn split(self, axis: usize, cut: Point) -> [Self; 2] {
        let mut halves = [self; 2];
        halves[0].to[axis] = Some(cut);
        halves[1].from[axis] = Some(cut);
        halves
    }

    /// Its open sides are those of `extent`.
    pub fn outline(&self, extent: Bounds) -> Bounds {
        let side = |cuts: [Option<Point>; 2], axis: usize, open: f64| cuts[axis].map_or(open, |cut| cut[axis]);
        let [west, south] = [side(self.from, 0, extent.west), side(self.from, 1, extent.south)];
        Bounds::new(west, south, side(self.to, 0, extent.east), side(self.to, 1, extent.north))
    }
}
