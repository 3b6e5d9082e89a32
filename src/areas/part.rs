//! The pieces whose union is an area.

use std::sync::Arc;

use crate::error::{ErrorKind, Result};
use crate::geometry::{Band, Bounds, Distance, Lanes, Point, PointRun, Polygon, Relation, Scratch};
use crate::input::Shape;
use crate::storage::Location;

/// Real files overshoot the edge of the world by rounding.
const ROUGHLY_THE_WORLD: Bounds = Bounds::new(-180.001, -90.001, 180.001, 90.001);

/// A shape, with the bands around its rings, lines and points if there is a distance.
pub struct PreparedShape {
    pub shape: Shape,
    bands: Vec<Band>,
}

impl PreparedShape {
    pub fn new(shape: Shape, within: Option<Distance>) -> Arc<Self> {
        let mut bands = Vec::new();
        if let Some(distance) = within {
            // At no distance, a polygon's own answer is exact, and a band could only add rounding.
            let rings = shape.polygons.iter().filter(|_| distance.metres() > 0.0).flat_map(Polygon::rings);
            let lines = shape.lines.iter().filter(|line| !line.is_empty()).map(Vec::as_slice);
            let chains = rings.chain(lines).chain(shape.points.chunks(1));
            bands.extend(chains.flat_map(|chain| Band::around(chain, distance)));
        }
        Arc::new(Self { shape, bands })
    }

    /// Its polygons and then its bands, which so are spared the points inside.
    pub fn parts(self: &Arc<Self>, area: u32) -> impl Iterator<Item = Part> {
        let boxes = self.shape.polygons.iter().map(Polygon::bounds).chain(self.bands.iter().map(Band::bounds));
        boxes.zip(0..).map(move |(bounds, place)| Part { bounds, area, place, of: self.clone() })
    }
}

/// One polygon or band.
pub struct Part {
    pub bounds: Bounds,
    pub area: u32,
    place: u32,
    of: Arc<PreparedShape>,
}

impl Part {
    #[inline]
    fn polygon(&self) -> Option<&Polygon> {
        self.of.shape.polygons.get(self.place as usize)
    }

    fn band(&self) -> &Band {
        &self.of.bands[self.place as usize - self.of.shape.polygons.len()]
    }

    pub fn relate(&self, bounds: &Bounds) -> Relation {
        self.polygon().map_or_else(|| self.band().relate(bounds), |polygon| polygon.relate(bounds))
    }

    /// Those of the `asked` points that it holds. All asked must have a position.
    #[inline]
    pub fn select(&self, run: &PointRun, asked: Lanes, scratch: &mut Scratch) -> Lanes {
        self.polygon().map_or_else(|| self.band().select(run, asked), |polygon| polygon.select(run, asked, scratch))
    }
}

fn loose_vertices(shape: &Shape) -> impl Iterator<Item = Point> {
    shape.lines.iter().flatten().chain(&shape.points).copied()
}

pub fn bounds_of(shape: &Shape) -> Bounds {
    shape.polygons.iter().map(Polygon::bounds).fold(Bounds::around(loose_vertices(shape)), Bounds::union)
}

/// Polygons are checked as they are read; lines and points only matter with a distance.
pub fn check_range(shape: &Shape, file: &Location) -> Result<()> {
    let Some([x, y]) = loose_vertices(shape).find(|&vertex| !ROUGHLY_THE_WORLD.contains(vertex)) else { return Ok(()) };
    let remedy = if ROUGHLY_THE_WORLD.contains([y, x]) {
        "longitude must come first in each vertex, and these look swapped"
    } else if ROUGHLY_THE_WORLD.contains([x - 360.0, y]) {
        "longitudes must run from -180 to 180, not from 0 to 360"
    } else {
        "if it is projected, name its system, as in ‹polygons.crs=EPSG:2263›"
    };
    Err(ErrorKind::Coordinates.in_file(file, format!("its vertex at {x}, {y} is out of range"), remedy))
}
