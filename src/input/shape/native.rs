//! GeoArrow's own encodings: lists, nested by kind, of structs or short lists of coordinates.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef};

use super::{Fault, Shape};
use crate::geometry::{Point, Polygon};

impl Shape {
    pub(super) fn from_native(column: &ArrayRef, row: usize, encoding: &str) -> Result<Self, Fault> {
        let mut shape = Self::default();
        let fits = shape.push_native(&column.slice(row, 1), encoding);
        fits.map(|()| shape).ok_or_else(|| format!("its column does not hold the {encoding} geometry that it declares"))
    }

    fn push_native(&mut self, geometries: &ArrayRef, encoding: &str) -> Option<()> {
        if let Some(member) = encoding.strip_prefix("multi") {
            return lists(geometries)?.iter().try_for_each(|members| self.push_native(members, member));
        }
        match encoding {
            "point" => points(geometries)?.into_iter().for_each(|point| self.push_point(point)),
            "linestring" => self.lines.extend(lines(geometries)?.into_iter().filter(|line| !line.is_empty())),
            "polygon" => {
                for rings in lists(geometries)? {
                    self.push_polygon(Polygon::from_rings(lines(&rings)?));
                }
            }
            _ => return None,
        }
        Some(())
    }
}

fn lists(array: &ArrayRef) -> Option<Vec<ArrayRef>> {
    let small = array.as_list_opt::<i32>().map(|lists| lists.iter().flatten().collect());
    small.or_else(|| Some(array.as_list_opt::<i64>()?.iter().flatten().collect()))
}

fn lines(array: &ArrayRef) -> Option<Vec<Vec<Point>>> {
    lists(array)?.iter().map(points).collect()
}

fn points(array: &ArrayRef) -> Option<Vec<Point>> {
    if let Some(interleaved) = array.as_fixed_size_list_opt().filter(|lists| lists.value_length() >= 2) {
        let values = interleaved.values().as_primitive_opt::<Float64Type>()?.values();
        let points = values.chunks_exact(interleaved.value_length() as usize);
        return Some(points.map(|point| [point[0], point[1]]).collect());
    }
    let axis = |name| array.as_struct_opt()?.column_by_name(name)?.as_primitive_opt::<Float64Type>();
    let pairs = axis("x")?.iter().zip(axis("y")?);
    Some(pairs.map(|(x, y)| [x, y].map(|value| value.unwrap_or(f64::NAN))).collect())
}
