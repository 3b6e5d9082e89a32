//! Writes shapes as WKB.

use geo_types::{Geometry, GeometryCollection, LineString};

use super::Shape;
use crate::error::{OrEncoding, Result};

impl Shape {
    /// One collection of all that is in the shapes.
    pub fn to_wkb<'a>(shapes: impl IntoIterator<Item = &'a Self>) -> Result<Vec<u8>> {
        let mut members = Vec::<Geometry>::new();
        for Self { polygons, lines, points } in shapes {
            for polygon in polygons {
                let mut rings = polygon.rings().map(|ring| LineString::from(ring.to_vec()));
                members.extend(rings.next().map(|first| geo_types::Polygon::new(first, rings.collect()).into()));
            }
            members.extend(lines.iter().map(|line| LineString::from(line.clone()).into()));
            members.extend(points.iter().map(|&point| geo_types::Point::from(point).into()));
        }
        let mut bytes = Vec::new();
        ::wkb::writer::write_geometry(&mut bytes, &GeometryCollection(members), &Default::default()).encoding()?;
        Ok(bytes)
    }
}
