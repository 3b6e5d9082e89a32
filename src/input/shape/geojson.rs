//! GeoJSON geometry objects, read straight into vertices with no tree of values between.

use std::fmt;

use serde::Deserialize;
use serde::de::{Error, IgnoredAny, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{Fault, MAX_NESTING, Shape, refuse_many_vertices, too_deep};
use crate::geometry::{Point, Polygon};
use crate::input::cells::{is_missing, parse_coordinate};
use crate::input::json::cause_of;

#[derive(Deserialize)]
struct Geometry<'a> {
    /// Empty in Esri JSON.
    #[serde(rename = "type", default)]
    kind: String,
    #[serde(borrow)]
    coordinates: Option<&'a RawValue>,
    #[serde(borrow, default)]
    geometries: Vec<&'a RawValue>,
    /// A cell of a table may hold a whole feature, or a collection of them.
    #[serde(borrow)]
    geometry: Option<&'a RawValue>,
    #[serde(borrow, default)]
    features: Vec<&'a RawValue>,
}

/// The first two numbers of an array.
pub struct JsonPosition(pub Point);

impl<'de> Deserialize<'de> for JsonPosition {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct FirstTwo;
        impl<'de> Visitor<'de> for FirstTwo {
            type Value = JsonPosition;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a position, [longitude, latitude]")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut numbers: A) -> Result<JsonPosition, A::Error> {
                let mut next = |index| numbers.next_element()?.ok_or_else(|| A::Error::invalid_length(index, &self));
                let point = [next(0)?, next(1)?];
                while numbers.next_element::<IgnoredAny>()?.is_some() {}
                Ok(JsonPosition(point))
            }
        }
        deserializer.deserialize_seq(FirstTwo)
    }
}

pub(super) fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Fault> {
    // The line and column would count from the geometry's start, not the file's.
    serde_json::from_str(json).map_err(|error| format!("it is not a GeoJSON geometry ({})", cause_of(&error)))
}

impl Shape {
    pub fn from_geojson(json: &str) -> Result<Self, Fault> {
        refuse_many_vertices(json, b'[')?;
        let mut shape = Self::default();
        shape.push_geojson(json, 0)?;
        Ok(shape)
    }

    fn push_geojson(&mut self, json: &str, depth: usize) -> Result<(), Fault> {
        let Some(geometry) = parse::<Option<Geometry>>(json)? else { return Ok(()) };
        let line = |positions: Vec<JsonPosition>| positions.into_iter().map(|position| position.0).collect::<Vec<_>>();
        let polygon = |rings: Vec<Vec<JsonPosition>>| Polygon::from_rings(rings.into_iter().map(line));
        match (geometry.kind.to_lowercase().as_str(), geometry.coordinates.map(RawValue::get)) {
            ("", None) => self.push_esri(json)?,
            ("geometrycollection" | "feature" | "featurecollection", _) if depth >= MAX_NESTING => {
                return Err(too_deep());
            }
            ("geometrycollection" | "feature" | "featurecollection", _) => {
                let mut members = geometry.geometries.iter().chain(&geometry.geometry).chain(&geometry.features);
                members.try_for_each(|member| self.push_geojson(member.get(), depth + 1))?
            }
            (_, None) => return Err(format!("its {} has no coordinates", crate::words::quoted(&geometry.kind))),
            (_, Some("[null,null]" | "[null, null]")) => {}
            (_, Some(json)) if json.bytes().all(|byte| b"[], \t\r\n".contains(&byte)) => {}
            ("point", Some(json)) => self.points.push(parse::<JsonPosition>(json)?.0),
            ("multipoint", Some(json)) => self.points.extend(line(parse(json)?)),
            ("linestring", Some(json)) => self.lines.push(line(parse(json)?)),
            ("multilinestring", Some(json)) => self.lines.extend(parse::<Vec<_>>(json)?.into_iter().map(line)),
            ("polygon", Some(json)) => self.push_polygon(polygon(parse(json)?)),
            ("multipolygon", Some(json)) => {
                parse::<Vec<_>>(json)?.into_iter().for_each(|rings| self.push_polygon(polygon(rings)))
            }
            _ => return Err(format!("{} is not a GeoJSON geometry type", crate::words::quoted(&geometry.kind))),
        }
        Ok(())
    }
}

/// A GeoJSON point as WKB, with its height if it has one. `None` if the geometry is null or empty.
pub fn geojson_to_wkb(json: &str) -> Result<Option<Vec<u8>>, Fault> {
    let plain = serde_json::from_str::<Geometry>(json).ok().filter(|geometry| geometry.kind == "Point");
    let values = plain.and_then(|point| serde_json::from_str::<Vec<&RawValue>>(point.coordinates?.get()).ok());
    // As in a table, a number may be in quotes, and "no value" leaves the row without a position.
    let number = |value: &RawValue| {
        let text = value.get().trim_matches('"').as_bytes();
        parse_coordinate(text).or(is_missing(text).then_some(f64::NAN))
    };
    let values = values.and_then(|values| values.into_iter().map(number).collect::<Option<Vec<_>>>());
    let values = match values.filter(|values| (2..=4).contains(&values.len())) {
        Some(values) if values[0].is_nan() && values[1].is_nan() => return Ok(None),
        Some(values) => values,
        None => {
            let shape = Shape::from_geojson(json)?;
            let Some(point) = shape.only_point().or(Err("its geometry is not a point"))? else { return Ok(None) };
            point.into_iter().chain(shape.height).collect()
        }
    };
    Ok(Some(super::wkb::point(&values)))
}
