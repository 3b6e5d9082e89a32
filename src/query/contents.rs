//! What a dump holds, for whoever first looks at it.

use arrow_array::{RecordBatch, new_empty_array};
use serde::Serialize;
use serde_json::Value;

use super::{Query, QueryOptions, Tracks};
use crate::arrays::{Values, is_time};
use crate::error::Result;
use crate::expr::Expr;
use crate::output::cells;
use crate::scan::Source;
use crate::words::{counted, grouped};

/// Each takes three of a query's aggregates.
const COLUMNS_PER_SCAN: usize = 80;
const MAX_SHOWN_CHARACTERS: usize = 36;

/// What some points hold. It serialises as part of the JSON of `pointsieve info`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Contents {
    /// All rows, with or without a position.
    pub rows: u64,
    /// The column of longitudes, unless it is a plain table.
    pub longitude: Option<String>,
    /// The column of latitudes.
    pub latitude: Option<String>,
    /// The column of times, if there is one.
    pub time: Option<String>,
    /// The column that tells whose point a row is, if there is one.
    pub device: Option<String>,
    /// The first time and the last.
    pub period: Option<[String; 2]>,
    /// How many devices there are.
    pub devices: Option<u64>,
    /// The median of the times from a device's fix to its next.
    pub seconds_between_fixes: Option<f64>,
    /// In their order.
    pub columns: Vec<ColumnContents>,
}

/// What one column holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnContents {
    /// Its name.
    pub name: String,
    /// Its type in Arrow.
    #[serde(rename = "type")]
    pub data_type: String,
    /// The rows that have no value in it.
    pub nulls: u64,
    /// Its least value, as a number or as text; null if it has none, or its type has no order.
    pub min: Value,
    /// Its greatest.
    pub max: Value,
}

impl Query {
    /// What its whole source holds. That takes a scan, and a sort of the fixes if they have a device and a time.
    pub fn contents(&self) -> Result<Contents> {
        let schema = self.source.schema(None)?;
        let [longitude, latitude] = self.source.position().map_or([None, None], |names| names.map(Some));
        let time = self.source.time_in(&schema).ok();
        let mut contents =
            Contents { longitude, latitude, time, device: self.spec.ids.device.clone(), ..Contents::default() };
        let column = |name: &String| Expr::Column(name.clone()).print();
        for (scan, fields) in schema.fields().chunks(COLUMNS_PER_SCAN).enumerate() {
            let has_order = |place: usize| Values::of(&new_empty_array(fields[place].data_type())).is_some();
            let functions = |place| ["count", "min", "max"].into_iter().take(if has_order(place) { 3 } else { 1 });
            let calls = (0..fields.len())
                .flat_map(|place| functions(place).map(move |function| (function, fields[place].name())));
            let devices = contents.device.iter().filter(|_| scan == 0).map(|device| ("distinct", device));
            let aggregate = |(number, (function, name))| format!("{function}({}) as a{number}", column(name));
            let mut row =
                self.only_row(calls.chain(devices).enumerate().map(aggregate).collect(), None, scan == 0)?.into_iter();
            let mut next = || row.next().flatten();
            let count = |cell: Option<String>| cell.and_then(|count| count.parse::<u64>().ok());
            contents.rows = count(next()).unwrap_or(0);
            for (place, field) in fields.iter().enumerate() {
                let nulls = contents.rows - count(next()).unwrap_or(0);
                let [min, max] = [(); 2].map(|()| has_order(place).then(&mut next).flatten());
                if contents.time.as_ref() == Some(field.name()) && is_time(field.data_type()) {
                    contents.period = min.clone().zip(max.clone()).map(Into::into);
                }
                let value = |text: Option<String>| {
                    let number =
                        text.as_ref().filter(|_| field.data_type().is_numeric()).and_then(|text| text.parse().ok());
                    number.map_or(text.into(), Value::Number)
                };
                let (name, data_type) = (field.name().clone(), field.data_type().to_string());
                contents.columns.push(ColumnContents { name, data_type, nulls, min: value(min), max: value(max) });
            }
            contents.devices = contents.devices.or(count(next()));
        }
        if contents.longitude.is_some() && contents.period.is_some() && contents.devices > Some(0) {
            let steps = Tracks { gap: None, time: contents.time.clone(), ..Tracks::steps("") };
            let median = self.only_row(vec!["median(seconds)".into()], Some(steps), false)?.pop().flatten();
            contents.seconds_between_fixes = median.and_then(|seconds| seconds.parse().ok());
        }
        Ok(contents)
    }

    fn only_row(&self, aggregates: Vec<String>, tracks: Option<Tracks>, reports: bool) -> Result<Vec<Option<String>>> {
        let mut options = QueryOptions { aggregates, tracks, ..QueryOptions::default() };
        options.read.device = self.spec.ids.device.clone();
        options.read.nulls = self.spec.ids.nulls.clone();
        let runtime = if reports { self.runtime.clone() } else { self.runtime.silenced() };
        let query = Self::parse(|| Ok(Source::clone(&self.source)), &self.areas, &options, &runtime)?;
        let batches = query.batches().collect::<Result<Vec<RecordBatch>>>()?;
        Ok(batches.iter().map(cells).collect::<Result<Vec<_>>>()?.concat().concat())
    }
}

impl Contents {
    /// As lines of text, each with a label or none.
    pub fn lines(&self) -> Vec<String> {
        let named = |name: &Option<String>| name.clone().unwrap_or("none".into());
        let position = self.longitude.iter().zip(&self.latitude).map(|(lon, lat)| format!("{lon}, {lat}")).next();
        let mut facts = vec![
            ("rows", grouped(self.rows)),
            ("position", named(&position)),
            ("time", named(&self.time)),
            ("device", named(&self.device)),
        ];
        facts.extend(self.period.as_ref().map(|[first, last]| ("period", format!("{first} to {last}"))));
        facts.extend(self.devices.map(|devices| ("devices", grouped(devices))));
        facts.extend(
            self.seconds_between_fixes
                .map(|seconds| ("interval", format!("a median of {seconds} s between a device's fixes"))),
        );
        let shown = |value: &Value| {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            text.char_indices()
                .nth(MAX_SHOWN_CHARACTERS)
                .map_or(text.clone(), |(end, _)| format!("{}...", &text[..end]))
        };
        let columns = self.columns.iter().map(|ColumnContents { name, data_type, nulls, min, max }| {
            let range = if min.is_null() { String::new() } else { format!(", {} to {}", shown(min), shown(max)) };
            format!("{name}: {data_type}, {}{range}", counted(*nulls, "null"))
        });
        facts.extend(["columns"].into_iter().chain(std::iter::repeat("")).zip(columns));
        facts.into_iter().map(|(label, value)| format!("{label:<11}{value}")).collect()
    }
}
