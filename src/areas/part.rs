//! The pieces whose union is an area.

use std::sync::Arc;

use thin_vec::ThinVec;

use crate::geometry::{Band, Bounds, Distance, Lanes, PointRun, Polygon, Relation, Scratch};
use crate::input::Shape;

/// A shape, with the bands around its rings, lines and points if there is a distance.
pub struct PreparedShape {
    pub shape: Shape,
    bands: ThinVec<Band>,
}

impl PreparedShape {
    pub fn new(shape: Shape, within: Option<Distance>) -> Arc<Self> {
        let mut bands = ThinVec::new();
        if let Some(distance) = within {
            // At no distance, a polygon's own answer is exact, and a band could only add rounding.
            let rings = shape.polygons.iter().filter(|_| distance.metres() > 0.0).flat_map(Polygon::rings);
            let lines = shape.lines.iter().filter(|line| !line.is_empty()).map(Vec::as_slice);
            let chains = rings.chain(lines).chain(shape.points.chunks(1));
            bands.extend(chains.flat_map(|chain| Band::around(chain, distance)));
            bands.shrink_to_fit();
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
