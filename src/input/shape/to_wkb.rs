//! Writes shapes as little-endian WKB.

use bytes::BufMut;

use super::Shape;
use crate::geometry::{Point, Polygon};

const POINT: u8 = 1;
const LINE: u8 = 2;
const POLYGON: u8 = 3;
const MULTIPOLYGON: u8 = 6;
const COLLECTION: u8 = 7;

impl Shape {
    pub fn to_wkb(&self) -> Vec<u8> {
        let Self { polygons, lines, points } = self;
        let mut wkb = group(COLLECTION, polygons.len() + lines.len() + points.len(), polygons);
        for line in lines {
            begin(&mut wkb, LINE);
            put_chain(&mut wkb, line);
        }
        for point in points {
            begin(&mut wkb, POINT);
            wkb.extend_from_slice(bytemuck::cast_slice(point));
        }
        wkb
    }
}

pub fn multipolygon_wkb(parts: &[Polygon]) -> Vec<u8> {
    group(MULTIPOLYGON, parts.len(), parts)
}

/// The start of a geometry of that many members, of which the polygons come first.
fn group(kind: u8, members: usize, polygons: &[Polygon]) -> Vec<u8> {
    let mut wkb = Vec::new();
    begin(&mut wkb, kind);
    wkb.put_u32_le(members as u32);
    for polygon in polygons {
        begin(&mut wkb, POLYGON);
        wkb.put_u32_le(polygon.rings().count() as u32);
        polygon.rings().for_each(|ring| put_chain(&mut wkb, ring));
    }
    wkb
}

fn begin(wkb: &mut Vec<u8>, kind: u8) {
    wkb.extend([1, kind, 0, 0, 0]);
}

fn put_chain(wkb: &mut Vec<u8>, chain: &[Point]) {
    wkb.put_u32_le(chain.len() as u32);
    wkb.extend_from_slice(bytemuck::cast_slice(chain));
}
