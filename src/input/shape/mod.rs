//! One feature's geometry, from the encodings that files hold it in. Only a point keeps its Z, and nothing its M.

mod esri;
mod geojson;
mod native;
mod outline;
mod wkb;
mod wkt;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use thin_vec::ThinVec;

use crate::geometry::{Bounds, Point, Polygon};
use crate::words::grouped;

/// Collections nested deeper than this are refused, before they can exhaust the stack.
const MAX_NESTING: usize = 32;
/// While it is parsed, a vertex of text takes up to 150 bytes.
const MAX_TEXT_VERTICES: usize = 10_000_000;

/// What is wrong with a geometry.
pub type Fault = String;

#[derive(Default)]
pub struct Shape {
    pub polygons: Vec<Polygon>,
    /// Thin, as a million polygons each carry these two empty.
    pub lines: ThinVec<Vec<Point>>,
    pub points: ThinVec<Point>,
    /// Of its last point.
    pub height: Option<f64>,
}

impl Shape {
    pub fn push_polygon(&mut self, polygon: Polygon) {
        if !polygon.is_empty() {
            // Most have just one, and would otherwise get room for four.
            self.polygons.reserve_exact(self.polygons.is_empty().into());
            self.polygons.push(polygon);
        }
    }

    /// An empty point is written as NaN, NaN.
    fn push_point(&mut self, point: Point) {
        if !point.iter().all(|value| value.is_nan()) {
            self.points.push(point);
        }
    }

    pub fn loose_vertices(&self) -> impl Iterator<Item = Point> {
        self.lines.iter().flatten().chain(&self.points).copied()
    }

    pub fn bounds(&self) -> Bounds {
        self.polygons.iter().map(Polygon::bounds).fold(Bounds::around(self.loose_vertices()), Bounds::union)
    }

    /// Every ring and line, and the points as one more.
    pub fn chains(&self) -> impl Iterator<Item = &[Point]> {
        let rings = self.polygons.iter().flat_map(Polygon::rings);
        rings.chain(self.lines.iter().map(Vec::as_slice)).chain([&self.points[..]])
    }

    pub fn transform(&mut self, moved: impl Fn(Point) -> Point) {
        for polygon in &mut self.polygons {
            *polygon = Polygon::from_rings(polygon.rings().map(|ring| ring.iter().copied().map(&moved)));
        }
        self.lines.iter_mut().flatten().chain(&mut self.points).for_each(|point| *point = moved(*point));
    }

    /// `None` if it is empty. The error says what else it is.
    pub fn only_point(&self) -> Result<Option<Point>, Fault> {
        match (self.polygons.len(), self.lines.len(), self.points.len()) {
            (1.., ..) => Err("a polygon".into()),
            (_, 1.., _) => Err("a line".into()),
            (.., 2..) => Err("several points".into()),
            _ => Ok(self.points.first().copied()),
        }
    }

    /// WKT, WKB in hexadecimal as PostGIS exports it, or a GeoJSON geometry.
    pub fn from_text(text: &str) -> Result<Self, Fault> {
        match text.trim() {
            "" => Ok(Self::default()),
            text if text.starts_with('{') => Self::from_geojson(text),
            text => match from_hex(text.strip_prefix("\\x").unwrap_or(text)) {
                Some(bytes) => Self::from_wkb(&bytes),
                None => Self::from_wkt(text),
            },
        }
    }

    /// One row of a column of WKB, text, or GeoArrow's nested lists, whose kind is `encoding`.
    pub fn from_cell(column: &ArrayRef, row: usize, encoding: &str) -> Result<Self, Fault> {
        match column.data_type() {
            DataType::Null => Ok(Self::default()),
            _ if column.is_null(row) => Ok(Self::default()),
            DataType::Utf8 => Self::from_text(column.as_string::<i32>().value(row)),
            DataType::LargeUtf8 => Self::from_text(column.as_string::<i64>().value(row)),
            _ => match binary_cell(column, row) {
                Some(bytes) => Self::from_wkb(bytes),
                None => Self::from_native(column, row, encoding),
            },
        }
    }

    /// As [`Shape::from_cell`] for a column of points. `None` if it is empty.
    #[inline]
    pub fn point_from_cell(column: &ArrayRef, row: usize, encoding: &str) -> Result<Option<Point>, Fault> {
        let plain = binary_cell(column, row).filter(|_| column.is_valid(row)).and_then(wkb::plain_point);
        if plain.is_some() { Ok(plain) } else { Self::from_cell(column, row, encoding)?.only_point() }
    }
}

/// The SRID that PostGIS puts in its extended WKT and WKB, if the cell has one.
pub fn srid_of_cell(column: &ArrayRef, row: usize) -> Option<u32> {
    let text = column.as_string_opt::<i32>().map(|cells| cells.value(row).trim());
    let srid = match text {
        Some(text) => {
            wkt::split_srid(text).0.or_else(|| wkb::srid(&from_hex(text.strip_prefix("\\x").unwrap_or(text))?))
        }
        None => wkb::srid(binary_cell(column, row)?),
    };
    srid.filter(|&srid| srid != 0)
}

/// The first cell with another SRID than `srid`, and what is wrong with it. No SRID stands for 4326.
pub fn stray_srid(column: &ArrayRef, srid: Option<u32>) -> Option<(usize, Fault)> {
    let usual = srid.unwrap_or(4326);
    let stray = |row| Some((row, srid_of_cell(column, row).filter(|&own| own != usual)?));
    let (row, own) = (0..column.len()).filter(|&row| column.is_valid(row)).find_map(stray)?;
    Some((row, format!("a geometry has SRID {own}, but the first has {usual}")))
}

pub const ONE_SRID: &str = "transform them all to one system, or put each system in a file of its own";

pub use geojson::{JsonPosition, geojson_to_wkb};
pub use wkb::has_measures;

#[inline]
fn binary_cell(column: &ArrayRef, row: usize) -> Option<&[u8]> {
    match column.data_type() {
        DataType::Binary => Some(column.as_binary::<i32>().value(row)),
        DataType::LargeBinary => Some(column.as_binary::<i64>().value(row)),
        _ => None,
    }
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let (pairs, []) = text.as_bytes().as_chunks::<2>() else { return None };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect()
}

/// For a geometry of text, in which each vertex brings one `mark`.
fn refuse_many_vertices(text: &str, mark: u8) -> Result<(), Fault> {
    if text.len() <= MAX_TEXT_VERTICES {
        Ok(())
    } else {
        check_vertices(memchr::memchr_iter(mark, text.as_bytes()).count())
    }
}

pub fn check_vertices(count: usize) -> Result<(), Fault> {
    let fault =
        |most| format!("it has more than {most} vertices, which is the limit in text, though not in GeoParquet");
    if count <= MAX_TEXT_VERTICES { Ok(()) } else { Err(fault(grouped(MAX_TEXT_VERTICES as u64))) }
}

fn too_deep() -> Fault {
    format!("its collections are nested deeper than the limit of {MAX_NESTING}")
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEX: &str = "00200000070000000A000000020000000001402400000000000040340000000000000103000080010000000300000000000000000000000000000000000000000000000000F03F000000000000F03F0000000000000000000000000000F03F0000000000000000000000000000F03F000000000000F03F";
    const WKT: &str = "SRID=10;GEOMETRYCOLLECTION(POINT(10 20), POLYGON Z ((0 0 1, 1 0 1, 0 1 1)))";
    const JSON: &str = r#"{"geometries":[{"type":"Point","coordinates":[10,20]},
        {"coordinates":[[[0,0,1],[1,0,1],[0,1,1]]],"type":"Polygon"}],"type":"GeometryCollection"}"#;

    #[test]
    fn every_encoding_gives_the_same_shape() {
        for text in [HEX, WKT, JSON] {
            let shape = Shape::from_text(text).unwrap();
            assert_eq!(shape.points[..], [[10.0, 20.0]]);
            assert_eq!(shape.polygons[0].vertices(), [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 0.0]]);
        }
    }

    #[test]
    fn damaged_text_is_refused_or_read_but_never_panics() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut refused = 0;
        for _ in 0..30_000 {
            let mut text = [HEX, WKT, JSON][rng.usize(..3)].as_bytes().to_vec();
            for _ in 0..rng.usize(1..4) {
                let from = rng.usize(..text.len());
                let to = rng.usize(..text.len());
                text[to] = text[from];
            }
            text.truncate(if rng.bool() { rng.usize(..text.len()) } else { text.len() });
            refused += usize::from(Shape::from_text(str::from_utf8(&text).unwrap()).is_err());
        }
        assert!((15_000..30_000).contains(&refused), "{refused}");
    }

    #[test]
    fn a_surface_of_straight_polygons_is_read_and_curves_are_refused() {
        let polygon = &HEX[HEX.find("0103000080").unwrap()..];
        assert_eq!(Shape::from_text(&format!("010C00000001000000{polygon}")).unwrap().polygons.len(), 1);
        assert!(Shape::from_text(&format!("010A00000001000000{polygon}")).err().unwrap().contains("curves"));
    }

    #[test]
    fn endless_nesting_is_refused() {
        let json = r#"{"type":"GeometryCollection","geometries":["#.repeat(2000) + &"]}".repeat(2000);
        for text in ["010700000001000000".repeat(100_000), "GEOMETRYCOLLECTION(".repeat(100_000), json] {
            assert!(Shape::from_text(&text).err().unwrap().contains("limit"));
        }
    }
}
