//! JSON records and GeoJSON features: finding them in a document, and laying them out as columns.

use std::collections::HashMap;
use std::fmt;
use std::io::Read;

use arrow_array::StringArray;
use arrow_array::builder::{ArrayBuilder, StringBuilder};
use serde::de::{DeserializeSeed, Error as _, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::cells::Evidence;
use crate::error::{Error, Place, Result};
use crate::storage::Location;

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
    fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value.get())
    }

    fn take(&mut self, key: &str) -> Option<Box<RawValue>> {
        Some(self.0.remove(self.0.iter().position(|(name, _)| name == key)?).1)
    }

    pub fn is_collection(&self) -> bool {
        self.get("features").is_some_and(|features| features.starts_with('['))
            && self.get("type") == Some("\"FeatureCollection\"")
    }

    pub fn into_feature(mut self) -> serde_json::Result<Feature> {
        let has = |key| self.get(key).is_some();
        let has_only_geometry_keys = self.0.iter().all(|(key, _)| GEOMETRY_KEYS.contains(&key.as_str()));
        if has("type") && (has("coordinates") || has("geometries")) && has_only_geometry_keys {
            let members: Vec<_> = self.0.iter().map(|(key, value)| format!("\"{key}\":{value}")).collect();
            let geometry = RawValue::from_string(format!("{{{}}}", members.join(",")))?;
            return Ok(Feature { properties: Object(Vec::new()), geometry: Some(geometry) });
        }
        if self.get("type") != Some("\"Feature\"") && !(has("geometry") && has("properties")) {
            return Ok(Feature { properties: self, geometry: None });
        }
        // Some writers give `[]` for no properties.
        let mut properties = match self.get("properties").filter(|properties| properties.starts_with('{')) {
            Some(properties) => serde_json::from_str(properties)?,
            None => Object(Vec::new()),
        };
        if let Some(id) = self.take("id").filter(|_| properties.get("id").is_none()) {
            properties.0.insert(0, ("id".into(), id));
        }
        Ok(Feature { properties, geometry: Some(self.take("geometry").unwrap_or_default()) })
    }
}

const GEOMETRY_KEYS: [&str; 5] = ["type", "coordinates", "geometries", "bbox", "crs"];

/// Calls `each` for every record of a stream of JSON values: the features of a collection, the
/// elements of an array, or the value itself. `crs` gets any that is declared, as GeoJSON did before 2016.
pub fn read_records<'de>(
    mut parser: serde_json::Deserializer<impl serde_json::de::Read<'de>>,
    file: &Location,
    crs: &mut Option<String>,
    each: &mut dyn FnMut(Record) -> Result<()>,
) -> Result<()> {
    let mut walk = JsonWalk { each, crs, failure: None };
    while parser.end().is_err() {
        if let Err(error) = (&mut walk).deserialize(&mut parser) {
            return Err(match walk.failure {
                Some(failure) => failure,
                None if error.is_io() => super::text::read_failed(file)(error.into()),
                None => Error::input(file, describe(&error), "correct the file, or export it again")
                    .at(Place::Line(error.line() as u64)),
            });
        }
    }
    Ok(())
}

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

struct WithoutSeparators<R>(R);

impl<R: Read> Read for WithoutSeparators<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let read = self.0.read(buffer)?;
        buffer[..read].iter_mut().for_each(|byte| *byte = if *byte == RECORD_SEPARATOR { b' ' } else { *byte });
        Ok(read)
    }
}

struct JsonWalk<'a> {
    each: &'a mut dyn FnMut(Record) -> Result<()>,
    crs: &'a mut Option<String>,
    /// Our own error, which cannot travel through the parser.
    failure: Option<Error>,
}

impl JsonWalk<'_> {
    fn hand_on<E: serde::de::Error>(&mut self, record: Record) -> Result<(), E> {
        self.failure = (self.each)(record).err();
        if self.failure.is_some() { Err(E::custom("stopped")) } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for &mut JsonWalk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut JsonWalk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or an array of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut records: A) -> Result<(), A::Error> {
        while let Some(record) = records.next_element()? {
            self.hand_on(record)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let mut record = Object(Vec::new());
        let mut had_features = false;
        while let Some(key) = members.next_key::<String>()? {
            if key == "features" {
                members.next_value_seed(&mut *self)?;
                had_features = true;
                continue;
            }
            let value: Box<RawValue> = members.next_value()?;
            if key == "crs" && value.get().starts_with('{') {
                let crs: Value = serde_json::from_str(value.get()).map_err(A::Error::custom)?;
                let code = crs["properties"]["code"].as_u64().map(|code| format!("EPSG:{code}"));
                *self.crs = crs["properties"]["name"].as_str().map(str::to_owned).or(code).or(Some(crs.to_string()));
            }
            record.0.push((key, value));
        }
        if had_features { Ok(()) } else { self.hand_on(record) }
    }
}

/// Records as columns of text, with the evidence for each one's type. Nested values stay JSON.
#[derive(Default)]
pub struct TextTable {
    columns: Vec<(String, StringBuilder, Evidence)>,
    places: HashMap<String, usize>,
    rows: usize,
}

impl TextTable {
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn add_column(&mut self, name: &str) -> usize {
        self.places.get(name).copied().unwrap_or_else(|| {
            self.places.insert(name.into(), self.columns.len());
            self.columns.push((name.into(), StringBuilder::with_capacity(0, 0), Evidence::NONE));
            self.columns.len() - 1
        })
    }

    /// Sets a cell of the row in the making. Of two values for one name, the first stands.
    pub fn set(&mut self, name: &str, cell: Option<(&str, Evidence)>) {
        let place = self.add_column(name);
        let (_, cells, seen) = &mut self.columns[place];
        if let Some((text, evidence)) = cell.filter(|_| cells.len() <= self.rows) {
            cells.append_nulls(self.rows - cells.len());
            cells.append_value(text);
            *seen = *seen | evidence;
        }
    }

    pub fn end_row(&mut self) {
        self.rows += 1;
    }

    pub fn push(&mut self, record: &Record) {
        for (name, value) in &record.0 {
            match value.get() {
                "null" => self.set(name, None),
                json if json.starts_with('"') => {
                    // Only half of a surrogate pair can fail here, and it is kept as written.
                    let text = serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
                    self.set(name, Some((&text, Evidence::of_time(text.as_bytes()))));
                }
                json => self.set(name, Some((json, Evidence::of_literal(json.as_bytes())))),
            }
        }
        self.end_row();
    }

    /// Hands out the rows so far. The columns stay, so that later batches have them too.
    pub fn drain(&mut self) -> Vec<(String, StringArray, Evidence)> {
        let rows = std::mem::take(&mut self.rows);
        let finish = |(name, cells, seen): &mut (String, StringBuilder, Evidence)| {
            cells.append_nulls(rows - cells.len());
            (name.clone(), cells.finish(), *seen)
        };
        self.columns.iter_mut().map(finish).collect()
    }
}
