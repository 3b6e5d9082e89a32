//! Well-known text, with or without PostGIS's `SRID=…;` before it.

use wkt::Wkt;
use wkt::types::{Coord, LineString};

use super::{Fault, MAX_NESTING, Shape, refuse_many_vertices, too_deep};
use crate::geometry::{Point, Polygon};

pub fn split_srid(text: &str) -> (Option<u32>, &str) {
    let split = || {
        let (srid, rest) = text.strip_prefix("SRID=").or(text.strip_prefix("srid="))?.split_once(';')?;
        Some((Some(srid.parse().ok()?), rest))
    };
    split().unwrap_or((None, text))
}

impl Shape {
    pub fn from_wkt(text: &str) -> Result<Self, Fault> {
        let text = split_srid(text).1;
        refuse_many_vertices(text, b',')?;
        let mut depth = 0;
        for at in memchr::memchr2_iter(b'(', b')', text.as_bytes()) {
            depth += if text.as_bytes()[at] == b'(' { 1 } else { -1 };
            if depth > MAX_NESTING as isize {
                return Err(too_deep());
            }
            // The parser would stop here and pass over the rest in silence.
            if depth == 0 && !text[at + 1..].trim().is_empty() {
                return Err("its WKT goes on after the geometry ends".into());
            }
        }
        let with_dimensions = |fault| with_dimensions_named(text).and_then(|text| text.parse().ok()).ok_or(fault);
        let parsed = text.parse::<Wkt<f64>>().or_else(with_dimensions);
        let mut shape = Self::default();
        shape.push_wkt(&parsed.map_err(|fault| format!("it is not valid WKT ({})", fault.to_lowercase()))?);
        shape.lines.retain(|line| !line.is_empty());
        Ok(shape)
    }

    fn push_wkt(&mut self, geometry: &Wkt<f64>) {
        fn point(coord: &Coord<f64>) -> Point {
            [coord.x, coord.y]
        }
        fn vertices(line: &LineString<f64>) -> Vec<Point> {
            line.coords().iter().map(point).collect()
        }
        let polygon = |polygon: &wkt::types::Polygon<f64>| Polygon::from_rings(polygon.rings().iter().map(vertices));
        match geometry {
            Wkt::Point(one) => self.points.extend(one.coord().map(point)),
            Wkt::MultiPoint(many) => self.points.extend(many.points().iter().filter_map(|one| one.coord()).map(point)),
            Wkt::LineString(one) => self.lines.push(vertices(one)),
            Wkt::MultiLineString(many) => self.lines.extend(many.line_strings().iter().map(vertices)),
            Wkt::Polygon(one) => self.push_polygon(polygon(one)),
            Wkt::MultiPolygon(many) => many.polygons().iter().for_each(|one| self.push_polygon(polygon(one))),
            Wkt::GeometryCollection(members) => members.geometries().iter().for_each(|member| self.push_wkt(member)),
        }
    }
}

/// PostGIS writes `POINT(1 2 3)` where the standard, and the parser, want `POINT Z (1 2 3)`.
fn with_dimensions_named(text: &str) -> Option<String> {
    let (kind, body) = text.split_at(text.find('(')?);
    let first_vertex = body.trim_start_matches(['(', ' ']).split([',', ')']).next()?;
    let tag = ["Z", "ZM"].get(first_vertex.split_whitespace().count().checked_sub(3)?)?;
    Some(format!("{kind} {tag} {body}"))
}
