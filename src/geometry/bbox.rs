//! A box as a user gives it.

use std::str::FromStr;

use super::Bounds;
use crate::error::{Error, Result, refuse_any};

/// A box of longitude and latitude that includes its edges. If its west side is east of its east
/// side, it crosses the antimeridian.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BBox(Bounds);

impl BBox {
    /// Fails for sides that are out of range, or a south that is north of the north.
    pub fn new(west: f64, south: f64, east: f64, north: f64) -> Result<Self> {
        let is_in_range = Bounds::WORLD.contains([west, south]) && Bounds::WORLD.contains([east, north]);
        let order = "a box is WEST,SOUTH,EAST,NORTH";
        refuse_any(&[
            (!is_in_range, &format!("{order}, with longitudes within 180 and latitudes within 90 degrees")),
            (south > north, &format!("{order}, and its south must not be above its north")),
        ])?;
        Ok(Self(Bounds::new(west, south, east, north)))
    }

    /// The box, or its halves on either side of the antimeridian.
    pub(crate) fn parts(self) -> Vec<Bounds> {
        match self.0 {
            bounds if bounds.west <= bounds.east => vec![bounds],
            bounds => vec![Bounds { east: 180.0, ..bounds }, Bounds { west: -180.0, ..bounds }],
        }
    }

    /// Such a box is more likely to have its sides in the wrong order than to be meant.
    pub(crate) fn warning(self) -> Option<String> {
        (self.0.west > self.0.east && self.0.west - self.0.east < 180.0)
            .then(|| "the box's west is east of its east, so it runs more than half way round the world, across the antimeridian".into())
    }
}

impl FromStr for BBox {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split(',').map(|side| side.trim().parse()).collect::<Result<Vec<f64>, _>>().as_deref() {
            Ok(&[west, south, east, north]) => Self::new(west, south, east, north),
            _ => Err(Error::usage("a box is four numbers, WEST,SOUTH,EAST,NORTH, as in -74.3,40.5,-73.7,40.9")),
        }
    }
}
