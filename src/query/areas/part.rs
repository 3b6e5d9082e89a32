//! The pieces whose union is an area.

use crate::error::{Error, Result};
use crate::geometry::{Band, Bounds, Distance, Lanes, Point, PointRun, Polygon, Relation, Scratch};
use crate::input::Shape;
use crate::storage::Location;

/// Real files overshoot the edge of the world by rounding.
const ROUGHLY_THE_WORLD: Bounds = Bounds::new(-180.001, -90.001, 180.001, 90.001);

/// A polygon, or else the band around a ring, a line or a point.
pub struct Part {
    /// Empty for a band.
    pub polygon: Polygon,
    band: Option<Box<Band>>,
    bounds: Bounds,
    pub area: u32,
    /// Its feature's place in the file.
    pub(super) feature: usize,
}

impl Part {
    /// A feature's polygons and then its bands, which so are spared the points inside.
    pub fn all_of(shape: Shape, within: Option<Distance>, area: u32, feature: usize) -> Vec<Self> {
        let mut bands = Vec::new();
        if let Some(distance) = within {
            // At no distance, a polygon's own answer is exact, and a band could only add rounding.
            let rings = shape.polygons.iter().filter(|_| distance.metres() > 0.0).flat_map(Polygon::rings);
            let lines = shape.lines.iter().filter(|line| !line.is_empty()).map(Vec::as_slice);
            let chains = rings.chain(lines).chain(shape.points.chunks(1));
            bands.extend(chains.flat_map(|chain| Band::around(chain, distance)));
        }
        let of_polygon = |polygon: Polygon| Self { bounds: polygon.bounds(), polygon, band: None, area, feature };
        let of_band =
            |band: Band| Self { bounds: band.bounds(), band: Some(band.into()), ..of_polygon(Polygon::default()) };
        shape.polygons.into_iter().map(of_polygon).chain(bands.into_iter().map(of_band)).collect()
    }

    #[inline]
    pub fn bounds(&self) -> Bounds {
        self.bounds
    }

    pub fn relate(&self, bounds: &Bounds) -> Relation {
        self.band.as_ref().map_or_else(|| self.polygon.relate(bounds), |band| band.relate(bounds))
    }

    /// Those of the `asked` points that it holds. All asked must have a position.
    #[inline]
    pub fn select(&self, run: &PointRun, asked: Lanes, scratch: &mut Scratch) -> Lanes {
        match &self.band {
            None => self.polygon.select(run, asked, scratch),
            Some(band) => band.select(run, asked),
        }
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
        "if it is projected, name its system, as in --polygons-crs EPSG:2263"
    };
    Err(Error::input(file, format!("its vertex at {x}, {y} is out of range"), remedy))
}
