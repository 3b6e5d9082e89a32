//! Finds the records in a stream of JSON values.

use std::fmt;

use serde::Deserializer;
use serde::de::{DeserializeSeed, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Object, Record, describe};
use crate::error::{Error, ErrorKind, Place, Result};
use crate::storage::Location;
use crate::words::{grouped, quoted};

/// Where a document has its records.
#[derive(Clone, Copy, Default)]
pub enum RowsAt<'a> {
    /// They are the features of a collection, the elements of an array, or the value itself.
    #[default]
    Top,
    /// They are an array of objects, at any depth in an object: the one with that name, or else the only one.
    Within(Option<&'a str>),
}

/// What a document says beside its records.
#[derive(Default)]
pub struct Document {
    /// As GeoJSON declared it before 2016, or as Esri JSON does.
    pub crs: Option<String>,
    /// The member that the records were found in, if they were sought within.
    pub rows_name: Option<String>,
    records: u64,
    exceeds_limit: bool,
    /// The member that says how many records the server has, and that number.
    announced: Option<(String, u64)>,
}

impl Document {
    /// Calls `each` for every record.
    pub fn read<'de>(
        &mut self,
        mut parser: serde_json::Deserializer<impl serde_json::de::Read<'de>>,
        rows_at: RowsAt,
        file: &Location,
        each: &mut dyn FnMut(Record) -> Result<()>,
    ) -> Result<()> {
        let mut walk = JsonWalk { document: self, rows_at, file, each, member: String::new(), failure: None };
        while parser.end().is_err() {
            if let Err(error) = (&mut walk).deserialize(&mut parser) {
                return Err(match walk.failure {
                    Some(failure) => failure,
                    None if error.is_io() => crate::input::text::read_failed(file)(error.into()),
                    None => Error::input(file, describe(&error), "correct the file, or export it again")
                        .at(Place::Line(error.line() as u64)),
                });
            }
        }
        Ok(())
    }

    /// If it is one page of a longer answer.
    pub fn warning(&self, file: &Location) -> Option<String> {
        let short = self.announced.as_ref().filter(|(_, all)| *all > self.records);
        let short = short.map(|(name, all)| format!("{name} is {}", grouped(*all)));
        let sign = self.exceeds_limit.then(|| "exceededTransferLimit is true".to_owned()).or(short)?;
        let held = grouped(self.records);
        Some(format!(
            "{file}: its {sign}, so its server has more features than these {held}; download the other pages too"
        ))
    }

    fn note(&mut self, key: &str, json: &str) {
        let value = || serde_json::from_str::<Value>(json).unwrap_or_default();
        let code = |code: &Value| code.as_u64().map(|code| format!("EPSG:{code}"));
        match key {
            "crs" if json.starts_with('{') => {
                let crs = value();
                let name = crs["properties"]["name"].as_str().map(str::to_owned);
                self.crs = name.or(code(&crs["properties"]["code"])).or(Some(crs.to_string()));
            }
            "spatialReference" => {
                let crs = value();
                self.crs = code(&crs["latestWkid"]).or(code(&crs["wkid"])).or(crs["wkt"].as_str().map(str::to_owned));
            }
            "exceededTransferLimit" => self.exceeds_limit |= json == "true",
            "properties" if json.contains("exceededTransferLimit") => {
                self.exceeds_limit |= value()["exceededTransferLimit"] == true
            }
            "numberMatched" | "totalFeatures" => self.announced = json.parse().ok().map(|all| (key.into(), all)),
            _ => {}
        }
    }
}

struct JsonWalk<'a> {
    document: &'a mut Document,
    rows_at: RowsAt<'a>,
    file: &'a Location,
    each: &'a mut dyn FnMut(Record) -> Result<()>,
    /// The name of the member that is being looked into.
    member: String,
    /// Our own error, which cannot travel through the parser.
    failure: Option<Error>,
}

impl JsonWalk<'_> {
    fn stop_at<E: serde::de::Error>(&mut self, outcome: Result<()>) -> Result<(), E> {
        self.failure = outcome.err();
        if self.failure.is_some() { Err(E::custom("stopped")) } else { Ok(()) }
    }

    fn hand_on<E: serde::de::Error>(&mut self, record: Record) -> Result<(), E> {
        self.document.records += 1;
        let outcome = (self.each)(record);
        self.stop_at(outcome)
    }

    /// Fails if another member has had the rows.
    fn claim_rows<E: serde::de::Error>(&mut self) -> Result<(), E> {
        let first = self.document.rows_name.get_or_insert_with(|| self.member.clone());
        let problem = format!("both {} and {} are arrays of objects", quoted(first), quoted(&self.member));
        let remedy = format!("choose the rows with ‹input_layer={first}› or ‹input_layer={}›", self.member);
        let outcome =
            if *first == self.member { Ok(()) } else { Err(ErrorKind::Conflict.in_file(self.file, problem, remedy)) };
        self.stop_at(outcome)
    }

    /// A single value is passed over on the way to the rows, but is no document.
    fn single<E: serde::de::Error>(&self) -> Result<(), E> {
        match self.rows_at {
            RowsAt::Top => Err(E::custom("a single value, where an object or an array of objects was expected")),
            RowsAt::Within(_) => Ok(()),
        }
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
        if let RowsAt::Within(wanted) = self.rows_at {
            let is_wanted = wanted.is_none_or(|wanted| wanted.eq_ignore_ascii_case(&self.member));
            let Some(first) = records.next_element::<Box<RawValue>>()? else { return Ok(()) };
            if !is_wanted || !first.get().starts_with('{') {
                while records.next_element::<IgnoredAny>()?.is_some() {}
                return Ok(());
            }
            self.claim_rows()?;
            self.hand_on(serde_json::from_str(first.get()).map_err(A::Error::custom)?)?;
        }
        while let Some(record) = records.next_element()? {
            self.hand_on(record)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let is_within = matches!(self.rows_at, RowsAt::Within(_));
        let mut record = Object(Vec::new());
        let mut is_record = !is_within;
        while let Some(key) = members.next_key::<String>()? {
            if key == "features" || is_within {
                self.member = key;
                members.next_value_seed(&mut *self)?;
                is_record = false;
                continue;
            }
            let value: Box<RawValue> = members.next_value()?;
            self.document.note(&key, value.get());
            record.0.push((key, value));
        }
        if is_record { self.hand_on(record) } else { Ok(()) }
    }

    fn visit_unit<E: serde::de::Error>(self) -> Result<(), E> {
        self.single()
    }

    fn visit_bool<E: serde::de::Error>(self, _: bool) -> Result<(), E> {
        self.single()
    }

    fn visit_i64<E: serde::de::Error>(self, _: i64) -> Result<(), E> {
        self.single()
    }

    fn visit_u64<E: serde::de::Error>(self, _: u64) -> Result<(), E> {
        self.single()
    }

    fn visit_f64<E: serde::de::Error>(self, _: f64) -> Result<(), E> {
        self.single()
    }

    fn visit_str<E: serde::de::Error>(self, _: &str) -> Result<(), E> {
        self.single()
    }
}
