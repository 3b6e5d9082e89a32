//! JSON records and GeoJSON features: finding them in a document, and laying them out as columns.

mod document;
mod table;

use std::fmt;
use std::io::Read;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::error::{Error, Place};
use crate::storage::Location;
pub use document::{Document, RowsAt};
pub use table::{SparseColumn, TextTable};

/// An object's members, in order, each still as its JSON text.
pub struct Object<V>(pub Vec<(String, V)>);

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Object<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Members<V>(std::marker::PhantomData<V>);
        impl<'de, V: Deserialize<'de>> Visitor<'de> for Members<V> {
            type Value = Object<V>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object<V>, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Object)
            }
        }
        deserializer.deserialize_map(Members(std::marker::PhantomData))
    }
}

pub type Record = Object<Box<RawValue>>;

/// A record taken apart: a plain object has no geometry, and a bare geometry no properties.
pub struct Feature {
    pub properties: Record,
    pub geometry: Option<Box<RawValue>>,
}

impl Record {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value.get())
    }

    fn take(&mut self, key: &str) -> Option<Box<RawValue>> {
        Some(self.0.remove(self.0.iter().position(|(name, _)| name == key)?).1)
    }

    pub fn is_collection(&self) -> bool {
        self.get("features").is_some_and(|features| features.starts_with('['))
            && (self.get("type") == Some("\"FeatureCollection\"") || self.get("geometryType").is_some())
    }

    pub fn into_feature(mut self) -> serde_json::Result<Feature> {
        let has = |key| self.get(key).is_some();
        let has_only_geometry_keys = self.0.iter().all(|(key, _)| GEOMETRY_KEYS.contains(&key.as_str()));
        let is_geometry = (has("type") && (has("coordinates") || has("geometries"))) || has("rings");
        if is_geometry && has_only_geometry_keys {
            let members: Vec<_> = self.0.iter().map(|(key, value)| format!("\"{key}\":{value}")).collect();
            let geometry = RawValue::from_string(format!("{{{}}}", members.join(",")))?;
            return Ok(Feature { properties: Object(Vec::new()), geometry: Some(geometry) });
        }
        let is_object = |key| self.get(key).is_some_and(|value| value.starts_with('{'));
        let is_esri = is_object("attributes") && self.0.iter().all(|(key, _)| ESRI_KEYS.contains(&key.as_str()));
        if self.get("type") != Some("\"Feature\"") && !(has("geometry") && has("properties")) && !is_esri {
            return Ok(Feature { properties: self, geometry: None });
        }
        // Some writers give `[]` for no properties.
        let mut properties = match self
            .get(if is_esri { "attributes" } else { "properties" })
            .filter(|properties| properties.starts_with('{'))
        {
            Some(properties) => serde_json::from_str(properties)?,
            None => Object(Vec::new()),
        };
        if let Some(id) = self.take("id").filter(|_| properties.get("id").is_none()) {
            properties.0.insert(0, ("id".into(), id));
        }
        Ok(Feature { properties, geometry: Some(self.take("geometry").unwrap_or_default()) })
    }
}

const GEOMETRY_KEYS: [&str; 9] =
    ["type", "coordinates", "geometries", "bbox", "crs", "rings", "spatialReference", "hasZ", "hasM"];
const ESRI_KEYS: [&str; 3] = ["attributes", "geometry", "centroid"];

/// The parser's complaint, without its place.
pub fn cause_of(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(&text[..], |(cause, _)| cause).into()
}

pub fn describe(error: &serde_json::Error) -> String {
    let cause = cause_of(error);
    let hint = match &*cause {
        "invalid unicode code point" => "; if it is not UTF-8, name its ‹encoding›",
        "expected value" => "; JSON has null, but no NaN, Infinity or None",
        _ => "",
    };
    format!("it is not JSON as expected ({cause} at column {}{hint})", error.column())
}

/// Begins each value of a GeoJSON text sequence. It can stand nowhere else in JSON.
pub const RECORD_SEPARATOR: u8 = 0x1e;

pub fn stream_parser<'de>(source: impl Read) -> serde_json::Deserializer<impl serde_json::de::Read<'de>> {
    serde_json::Deserializer::from_reader(std::io::BufReader::with_capacity(1 << 16, WithoutSeparators(source)))
}

pub fn starts_as_json(text: &[u8]) -> bool {
    let mut marks = text.iter().filter(|&&byte| !byte.is_ascii_whitespace() && byte != RECORD_SEPARATOR);
    matches!((marks.next(), marks.next()), (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'{' | b'[' | b']')))
}

/// The refusal of JSON that stands below a comment or the like.
pub fn below_other_lines(text: &[u8], file: &Location, remedy: impl Fn(usize) -> String) -> Option<Error> {
    let is_remark = |line: &&[u8]| [&b"//"[..], b"/*", b"#", b"```"].iter().any(|start| line.starts_with(start));
    let remarks: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').take_while(is_remark).collect();
    let is_json = !remarks.is_empty() && starts_as_json(&text[remarks.iter().map(|line| line.len()).sum()..]);
    is_json.then(|| Error::input(file, "JSON has no comments or fences", remedy(remarks.len())).at(Place::Line(1)))
}

struct WithoutSeparators<R>(R);

impl<R: Read> Read for WithoutSeparators<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let read = self.0.read(buffer)?;
        buffer[..read].iter_mut().for_each(|byte| *byte = if *byte == RECORD_SEPARATOR { b' ' } else { *byte });
        Ok(read)
    }
}
