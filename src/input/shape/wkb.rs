//! Well-known binary, in its ISO and PostGIS flavours. No count is trusted beyond the bytes at hand.
//!
//! The `wkb` crate writes it. Its reader looks at only three bits of a type, and so takes curves for points and lines.

use super::{Fault, MAX_NESTING, Shape, too_deep};
use crate::arrays::HAS_SRID;
use crate::error::Result;
use crate::geometry::{Point, Polygon};

const HAS_Z: u32 = 1 << 31;
const HAS_M: u32 = 1 << 30;
const HAS_CURVES: &str = "it has curves, which must be made into straight edges first (ogr2ogr -nlt CONVERT_TO_LINEAR)";

/// Nearly every point ever written: little-endian, two dimensions.
#[inline]
pub fn plain_point(bytes: &[u8]) -> Option<Point> {
    let (&[x, y], []) = bytes.strip_prefix(&[1, 1, 0, 0, 0])?.as_chunks() else { return None };
    Some([x, y].map(f64::from_le_bytes))
}

pub fn srid(bytes: &[u8]) -> Option<u32> {
    WkbCursor { bytes, little_endian: true, values_per_point: 2 }.header().ok()?.1
}

/// Whether a geometry has M values.
#[inline]
pub fn has_measures(bytes: &[u8]) -> bool {
    let code = match *bytes {
        [1, a, b, c, d, ..] => u32::from_le_bytes([a, b, c, d]),
        [0, a, b, c, d, ..] => u32::from_be_bytes([a, b, c, d]),
        _ => 0,
    };
    code & HAS_M != 0 || code & 0xffff >= 2000
}

/// A point of two to four values.
pub fn point(values: &[f64]) -> Vec<u8> {
    let kind: u32 = [1, 1001, 3001][values.len() - 2];
    [1].into_iter().chain(kind.to_le_bytes()).chain(values.iter().flat_map(|value| value.to_le_bytes())).collect()
}

impl Shape {
    /// As it stands in a table of points. `None` if it is empty.
    pub fn to_point_wkb(&self) -> Result<Option<Vec<u8>>> {
        match self.only_point() {
            Ok(only) => Ok(only.map(|[x, y]| self.height.map_or_else(|| point(&[x, y]), |z| point(&[x, y, z])))),
            Err(_) => Self::to_wkb([self]).map(Some),
        }
    }

    pub fn from_wkb(bytes: &[u8]) -> Result<Self, Fault> {
        let mut shape = Self::default();
        if !bytes.is_empty() {
            WkbCursor { bytes, little_endian: true, values_per_point: 2 }.geometry(&mut shape, 0)?;
        }
        Ok(shape)
    }
}

struct WkbCursor<'a> {
    bytes: &'a [u8],
    little_endian: bool,
    values_per_point: usize,
}

impl<'a> WkbCursor<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8], Fault> {
        self.bytes.split_off(..count).ok_or_else(|| "its WKB is cut short".into())
    }

    fn number(&mut self) -> Result<u32, Fault> {
        let bytes = self.take(4)?.as_chunks().0[0];
        Ok(if self.little_endian { u32::from_le_bytes(bytes) } else { u32::from_be_bytes(bytes) })
    }

    fn points(&mut self, count: u32) -> Result<impl Iterator<Item = Point> + use<'a>, Fault> {
        let stride = self.values_per_point;
        let little_endian = self.little_endian;
        let values = self.take((count as usize).saturating_mul(8 * stride))?.as_chunks().0;
        let value = move |bytes| if little_endian { f64::from_le_bytes(bytes) } else { f64::from_be_bytes(bytes) };
        Ok(values.chunks_exact(stride).map(move |point| [value(point[0]), value(point[1])]))
    }

    fn counted_points(&mut self) -> Result<impl Iterator<Item = Point> + use<'a>, Fault> {
        let count = self.number()?;
        self.points(count)
    }

    /// The kind of geometry, and its SRID.
    fn header(&mut self) -> Result<(u32, Option<u32>), Fault> {
        self.little_endian = match self.take(1)? {
            [order @ (0 | 1)] => *order == 1,
            _ => return Err("it is not WKB".into()),
        };
        let code = self.number()?;
        let iso = code & !(HAS_Z | HAS_M | HAS_SRID);
        let extra = [0, 1, 1, 2].get(iso as usize / 1000).ok_or("it is not WKB")?;
        self.values_per_point = 2 + extra + (code & (HAS_Z | HAS_M)).count_ones() as usize;
        Ok((iso % 1000, (code & HAS_SRID != 0).then(|| self.number()).transpose()?))
    }

    fn geometry(&mut self, shape: &mut Shape, depth: usize) -> Result<(), Fault> {
        let has_measures = has_measures(self.bytes);
        match self.header()?.0 {
            1 => {
                let height = self.bytes.get(16..).and_then(<[_]>::first_chunk).copied();
                let height = height.filter(|_| self.values_per_point > 2 + usize::from(has_measures));
                shape.height = height.map(if self.little_endian { f64::from_le_bytes } else { f64::from_be_bytes });
                self.points(1)?.for_each(|point| shape.push_point(point))
            }
            2 => shape.lines.extend(Some(self.counted_points()?.collect::<Vec<_>>()).filter(|line| !line.is_empty())),
            3 => {
                let mut polygon = Polygon::default();
                for _ in 0..self.number()? {
                    polygon.push_ring(self.counted_points()?);
                }
                shape.push_polygon(polygon);
            }
            4..=7 | 11 | 12 if depth >= MAX_NESTING => return Err(too_deep()),
            // The last two are multi-curves and multi-surfaces, whose members are often straight.
            4..=7 | 11 | 12 => (0..self.number()?).try_for_each(|_| self.geometry(shape, depth + 1))?,
            8..=10 => return Err(HAS_CURVES.into()),
            kind => return Err(format!("its WKB type {kind} is not a point, line or polygon")),
        }
        Ok(())
    }
}
