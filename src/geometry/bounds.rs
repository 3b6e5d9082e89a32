//! Closed boxes.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Point;

/// A box that includes its edges. In JSON it is `[west, south, east, north]`, or null if empty.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Option<[f64; 4]>", into = "Option<[f64; 4]>")]
pub struct Bounds {
    pub west: f64,
    pub south: f64,
    pub east: f64,
    pub north: f64,
}

impl Bounds {
    pub const EMPTY: Self = Self::new(f64::INFINITY, f64::INFINITY, f64::NEG_INFINITY, f64::NEG_INFINITY);
    pub const WORLD: Self = Self::new(-180.0, -90.0, 180.0, 90.0);

    pub const fn new(west: f64, south: f64, east: f64, north: f64) -> Self {
        Self { west, south, east, north }
    }

    pub fn at([x, y]: Point) -> Self {
        Self::new(x, y, x, y)
    }

    /// The box around the points, leaving out any NaN.
    pub fn around(points: impl IntoIterator<Item = Point>) -> Self {
        points.into_iter().map(Self::at).fold(Self::EMPTY, Self::union)
    }

    pub fn is_empty(&self) -> bool {
        self.west > self.east || self.south > self.north
    }

    /// In square degrees, of one that is not empty.
    pub fn area(&self) -> f64 {
        (self.east - self.west) * (self.north - self.south)
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
        let [west, south] = [lower(self.west, other.west), lower(self.south, other.south)];
        Self::new(west, south, higher(self.east, other.east), higher(self.north, other.north))
    }

    #[inline]
    pub fn intersection(self, other: Self) -> Self {
        let [west, south] = [higher(self.west, other.west), higher(self.south, other.south)];
        Self::new(west, south, lower(self.east, other.east), lower(self.north, other.north))
    }

    #[inline]
    pub fn intersects(&self, other: &Self) -> bool {
        let across = (self.west <= other.east) & (other.west <= self.east);
        across & (self.south <= other.north) & (other.south <= self.north)
    }

    #[inline]
    pub fn covers(&self, other: &Self) -> bool {
        let across = (self.west <= other.west) & (other.east <= self.east);
        across & (self.south <= other.south) & (other.north <= self.north)
    }

    #[inline]
    pub fn contains(&self, point: Point) -> bool {
        self.covers(&Self::at(point))
    }
}

// Unlike `f64::min` and `max`, these are one instruction each. A NaN candidate is passed over.
#[inline(always)]
pub(super) fn lower(held: f64, candidate: f64) -> f64 {
    if candidate < held { candidate } else { held }
}

#[inline(always)]
pub(super) fn higher(held: f64, candidate: f64) -> f64 {
    if candidate > held { candidate } else { held }
}

impl Default for Bounds {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl FromIterator<Bounds> for Bounds {
    fn from_iter<I: IntoIterator<Item = Self>>(boxes: I) -> Self {
        boxes.into_iter().fold(Self::EMPTY, Self::union)
    }
}

impl From<Option<[f64; 4]>> for Bounds {
    fn from(sides: Option<[f64; 4]>) -> Self {
        sides.map_or(Self::EMPTY, |[west, south, east, north]| Self::new(west, south, east, north))
    }
}

impl From<Bounds> for Option<[f64; 4]> {
    fn from(bounds: Bounds) -> Self {
        (!bounds.is_empty()).then_some([bounds.west, bounds.south, bounds.east, bounds.north])
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("nothing");
        }
        write!(f, "longitude {:.4} to {:.4}, latitude {:.4} to {:.4}", self.west, self.east, self.south, self.north)
    }
}
