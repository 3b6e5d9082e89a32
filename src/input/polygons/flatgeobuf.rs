//! FlatGeobuf.

use flatgeobuf::geozero::error::Result as GeozeroResult;
use flatgeobuf::geozero::{ColumnValue, PropertyProcessor};
use flatgeobuf::{FallibleStreamingIterator, FeatureProperties, FgbReader, Geometry, GeometryType};

use super::{PolygonFile, bad_feature, typed_columns};
use crate::columnar;
use crate::error::{Error, Result};
use crate::geometry::{Point, Polygon};
use crate::input::cells::Evidence;
use crate::input::json::TextTable;
use crate::input::shape::{Fault, Shape};
use crate::storage::Reader;

pub fn open(reader: &Reader) -> Result<PolygonFile> {
    let file = reader.location();
    let mut table = TextTable::default();
    let mut shapes = Vec::new();
    let damaged = |cause: String| Error::undecodable(file, "FlatGeobuf", cause);
    let mut features = columnar::decoding(|| FgbReader::open(reader.cursor(0, 1 << 20))?.select_all(), damaged)?;
    let header = features.header();
    let kind = header.geometry_type();
    let announced = header.features_count() as usize;
    let crs = header.crs().and_then(|crs| match (crs.code(), crs.org().unwrap_or("EPSG")) {
        (code @ 1.., "EPSG" | "epsg") => Some(format!("EPSG:{code}")),
        _ => crs.wkt().map(String::from),
    });
    for column in header.columns().iter().flatten() {
        table.add_column(column.name());
    }
    while let Some(feature) = columnar::decoding(|| features.advance(), damaged).map(|()| features.get())? {
        let mut shape = Shape::default();
        let pushed = feature.geometry().map_or(Ok(()), |geometry| push(&mut shape, geometry, kind));
        pushed.map_err(bad_feature(file, shapes.len()))?;
        shapes.push(shape);
        columnar::decoding(|| feature.process_properties(&mut Cells(&mut table)), damaged)?;
        table.end_row();
    }
    if shapes.len() < announced {
        return Err(damaged("it has fewer features than it announces".into()));
    }
    Ok(PolygonFile::loaded(file, typed_columns(table.drain())?, shapes, crs))
}

/// The crate's verifier has bounded the nesting of parts.
fn push(shape: &mut Shape, geometry: Geometry, outer_kind: GeometryType) -> Result<(), Fault> {
    let values: Vec<f64> = geometry.xy().iter().flatten().collect();
    let points: &[Point] = values.as_chunks().0;
    let chains = || {
        let ends = geometry.ends().filter(|ends| !ends.is_empty());
        let ends: Vec<_> = ends.map_or(vec![points.len()], |ends| ends.iter().map(|end| end as usize).collect());
        let chain =
            |(start, end): (usize, &usize)| points.get(start..*end).map(<[_]>::to_vec).ok_or("its rings are damaged");
        [0].into_iter().chain(ends.iter().copied()).zip(&ends).map(chain).collect::<Result<Vec<_>, _>>()
    };
    let mut parts = geometry.parts().into_iter().flatten();
    match if outer_kind == GeometryType::Unknown { geometry.type_() } else { outer_kind } {
        GeometryType::Point | GeometryType::MultiPoint => shape.points.extend(points),
        GeometryType::LineString | GeometryType::MultiLineString => {
            shape.lines.extend(chains()?.into_iter().filter(|line| !line.is_empty()))
        }
        GeometryType::Polygon => shape.push_polygon(Polygon::from_rings(chains()?)),
        GeometryType::MultiPolygon => parts.try_for_each(|part| push(shape, part, GeometryType::Polygon))?,
        GeometryType::GeometryCollection => parts.try_for_each(|part| push(shape, part, GeometryType::Unknown))?,
        other => return Err(format!("its type {other:?} is not a point, line or polygon with straight edges")),
    }
    Ok(())
}

struct Cells<'a>(&'a mut TextTable);

impl PropertyProcessor for Cells<'_> {
    fn property(&mut self, _: usize, name: &str, value: &ColumnValue) -> GeozeroResult<bool> {
        let text = match value {
            ColumnValue::Double(value) => format!("{value:?}"),
            ColumnValue::Float(value) => format!("{value:?}"),
            other => other.to_string(),
        };
        let evidence = match value {
            ColumnValue::String(_) | ColumnValue::Json(_) | ColumnValue::Binary(_) => Evidence::TEXT,
            _ => Evidence::of_literal(text.as_bytes()),
        };
        self.0.set(name, Some((&text, evidence)));
        Ok(false)
    }
}
