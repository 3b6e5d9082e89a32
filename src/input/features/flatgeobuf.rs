//! FlatGeobuf.

use flatgeobuf::geozero::error::Result as GeozeroResult;
use flatgeobuf::geozero::{ColumnValue, PropertyProcessor};
use flatgeobuf::{FallibleStreamingIterator, FeatureProperties, FgbReader, Geometry, GeometryType};

use super::{FeatureSink, bad_feature};
use crate::columnar;
use crate::error::{Error, Result};
use crate::geometry::{Point, Polygon};
use crate::input::cells::Evidence;
use crate::input::shape::{Fault, Shape};
use crate::storage::Reader;

pub fn read(reader: &Reader, sink: &mut FeatureSink) -> Result<()> {
    let file = reader.location();
    let damaged = |cause: String| Error::undecodable(file, "FlatGeobuf", cause);
    let mut features = columnar::decoding(|| FgbReader::open(reader.cursor(0, 1 << 20))?.select_all(), damaged)?;
    let header = features.header();
    let kind = header.geometry_type();
    let announced = header.features_count() as usize;
    sink.table.crs = header.crs().and_then(|crs| match (crs.code(), crs.org().unwrap_or("EPSG")) {
        (code @ 1.., "EPSG" | "epsg") => Some(format!("EPSG:{code}")),
        _ => crs.wkt().map(String::from),
    });
    for column in header.columns().iter().flatten() {
        sink.table.cells.add_column(column.name());
    }
    while let Some(feature) = columnar::decoding(|| features.advance(), damaged).map(|()| features.get())? {
        let mut shape = Shape::default();
        let pushed = feature.geometry().map_or(Ok(()), |geometry| push(&mut shape, geometry, kind));
        pushed.map_err(bad_feature(file, sink.count))?;
        columnar::decoding(|| feature.process_properties(&mut Cells(sink)), damaged)?;
        sink.end_feature(Some(shape))?;
    }
    if sink.count < announced {
        return Err(damaged("it has fewer features than it announces".into()));
    }
    Ok(())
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
        GeometryType::Point | GeometryType::MultiPoint => {
            shape.points.extend_from_slice(points);
            shape.height = geometry.z().and_then(|heights| heights.iter().next());
        }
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

struct Cells<'a, 'b>(&'a mut FeatureSink<'b>);

impl PropertyProcessor for Cells<'_, '_> {
    fn property(&mut self, _: usize, name: &str, value: &ColumnValue) -> GeozeroResult<bool> {
        match value {
            ColumnValue::Double(value) => self.0.set_literal(name, &format!("{value:?}")),
            ColumnValue::Float(value) => self.0.set_literal(name, &format!("{value:?}")),
            ColumnValue::String(text) => self.0.set_string(name, text),
            ColumnValue::Json(_) | ColumnValue::Binary(_) => {
                self.0.table.cells.set(name, Some((&value.to_string(), Evidence::TEXT)))
            }
            other => self.0.set_literal(name, &other.to_string()),
        }
        Ok(false)
    }
}
