//! Shapes as they are written out.

use geo_types::{Geometry, GeometryCollection, LineString, MultiPolygon};
use serde_json::{Value, json};

use super::Shape;
use crate::error::{OrEncoding, Result};
use crate::geometry::Polygon;

fn members<'a>(shapes: impl IntoIterator<Item = &'a Shape>) -> Vec<Geometry> {
    let mut members = Vec::<Geometry>::new();
    for Shape { polygons, lines, points, .. } in shapes {
        for polygon in polygons {
            let mut rings = polygon.rings().map(|ring| LineString::from(ring.to_vec()));
            members.extend(rings.next().map(|first| geo_types::Polygon::new(first, rings.collect()).into()));
        }
        members.extend(lines.iter().map(|line| LineString::from(line.clone()).into()));
        members.extend(points.iter().map(|&point| geo_types::Point::from(point).into()));
    }
    members
}

/// The plainest kind of geometry that holds them all. Few maps can show a collection.
fn outline(shapes: &[&Shape]) -> Geometry {
    let mut members = members(shapes.iter().copied());
    if members.len() == 1 {
        members.remove(0)
    } else if members.iter().all(|member| matches!(member, Geometry::Polygon(_))) {
        MultiPolygon(members.into_iter().filter_map(|member| member.try_into().ok()).collect()).into()
    } else {
        Geometry::GeometryCollection(GeometryCollection(members))
    }
}

fn wkb(geometry: &Geometry) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ::wkb::writer::write_geometry(&mut bytes, geometry, &Default::default()).encoding().map(|()| bytes)
}

impl Shape {
    /// One collection of all that is in the shapes.
    pub fn to_wkb<'a>(shapes: impl IntoIterator<Item = &'a Self>) -> Result<Vec<u8>> {
        wkb(&Geometry::GeometryCollection(GeometryCollection(members(shapes))))
    }

    pub fn outline_wkb(shapes: &[&Self]) -> Result<Vec<u8>> {
        wkb(&outline(shapes))
    }

    pub fn outline_wkt(shapes: &[&Self]) -> Result<Vec<u8>> {
        let mut text = String::new();
        ::wkt::to_wkt::write_geometry(&mut text, &outline(shapes)).encoding().map(|()| text.into())
    }

    pub fn to_geojson(&self) -> Value {
        let rings = |polygon: &Polygon| json!(polygon.rings().collect::<Vec<_>>());
        let of = |kind: &str, coordinates: Value| json!({"type": kind, "coordinates": coordinates});
        let mut members = match &self.polygons[..] {
            [] => Vec::new(),
            [only] => vec![of("Polygon", rings(only))],
            several => vec![of("MultiPolygon", several.iter().map(rings).collect())],
        };
        members.extend(self.lines.iter().map(|line| of("LineString", json!(line))));
        members.extend(self.points.iter().map(|point| of("Point", json!(point))));
        match members.len() {
            0 | 1 => members.pop().unwrap_or_default(),
            _ => json!({"type": "GeometryCollection", "geometries": members}),
        }
    }
}
