//! Counts by area and by the values of some columns.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int32Type, UInt32Type};
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{ArrayRef, Date32Array, RecordBatch, StringArray, UInt32Array};
use arrow_schema::DataType;
use chrono::{Datelike, NaiveDate};

use super::ordering::row_converter;
use super::projection::{Origin, Projection};
use super::selection::Matches;
use super::{Query, QuerySummary};
use crate::columnar::DateTime;
use crate::columnar::{self, Values};
use crate::error::{Error, OrEncoding, Result};
use crate::words::quoted;

#[derive(Clone, Copy, PartialEq)]
enum Period {
    Year,
    Month,
    Day,
}

struct Grouping {
    name: String,
    origin: Origin,
    period: Option<Period>,
}

/// `month(time)` as its period and its column.
fn split_period(text: &str) -> Option<(Period, &str)> {
    let (function, column) = text.trim().strip_suffix(')')?.split_once('(')?;
    let periods = [("year", Period::Year), ("month", Period::Month), ("day", Period::Day)];
    periods
        .iter()
        .find(|(name, _)| function.trim().eq_ignore_ascii_case(name))
        .map(|&(_, period)| (period, column.trim().trim_matches('"')))
}

impl Grouping {
    fn new(text: &str, projection: &mut Projection, query: &Query) -> Result<Self> {
        let split = split_period(text).filter(|_| projection.source_names().iter().all(|name| name != text));
        let origin = projection.any_column(split.map_or(text, |(_, column)| column), "--by")?;
        let field = columnar::plain_field(&projection.field(origin));
        if split.is_some() && !matches!(field.data_type(), DataType::Date32 | DataType::Timestamp(..)) {
            let problem = format!(
                "--by {text} needs dates or times, but column {} is {}",
                quoted(field.name()),
                field.data_type()
            );
            return Err(Error::input(
                query.source.name(),
                problem,
                "only ISO dates and times, such as 2021-03-31T18:30:00Z, are read as such",
            ));
        }
        let name = if split.is_some() { text.trim().to_owned() } else { field.name().clone() };
        Ok(Self { name, origin, period: split.map(|(period, _)| period) })
    }

    /// Values that are equal within a group. A period is its first day, in UTC.
    fn keys(&self, projection: &Projection, matches: &Matches) -> Result<ArrayRef> {
        let column = projection.column(self.origin, matches)?;
        // The two zeros are one group, though their bytes differ.
        if let Some(doubles) = column.as_primitive_opt::<Float64Type>() {
            return Ok(Arc::new(doubles.unary::<_, Float64Type>(|value| value + 0.0)));
        } else if let Some(floats) = column.as_primitive_opt::<Float32Type>() {
            return Ok(Arc::new(floats.unary::<_, Float32Type>(|value| value + 0.0)));
        }
        let Some((period, Some(Values::Ints(times, factor)))) = self.period.map(|period| (period, Values::of(&column)))
        else {
            return Ok(column);
        };
        let ticks_per_day = (DateTime::NANOS_PER_DAY / factor) as i64;
        let first_day = |time: i64| {
            let day = NaiveDate::from_epoch_days(time.div_euclid(ticks_per_day).try_into().ok()?)?;
            let first = match period {
                Period::Year => day.with_ordinal(1)?,
                Period::Month => day.with_day(1)?,
                Period::Day => day,
            };
            Some(first.to_epoch_days())
        };
        Ok(Arc::new(times.unary_opt::<_, Date32Type>(first_day)))
    }

    fn labels(&self, keys: ArrayRef) -> ArrayRef {
        let days: Option<&Date32Array> = keys.as_primitive_opt();
        match (self.period, days) {
            (Some(Period::Year), Some(days)) => {
                Arc::new(days.unary_opt::<_, Int32Type>(|day| Some(NaiveDate::from_epoch_days(day)?.year())))
            }
            (Some(Period::Month), Some(days)) => {
                let month = |day: NaiveDate| format!("{:04}-{:02}", day.year(), day.month());
                Arc::new(days.iter().map(|day| NaiveDate::from_epoch_days(day?).map(month)).collect::<StringArray>())
            }
            _ => keys,
        }
    }
}

/// Each group's area, values and count, sorted by id and then by the values.
pub type Groups = (UInt32Array, Vec<(String, ArrayRef)>, Vec<u64>, QuerySummary);

pub fn count(query: &Query) -> Result<Groups> {
    let by = &query.options.by;
    let wanted = by.iter().flat_map(|text| [text.as_str(), split_period(text).map_or(text, |(_, column)| column)]);
    let mut projection = Projection::new(query, Some(wanted.map(String::from).collect()))?;
    let mut groupings = Vec::<Grouping>::new();
    for text in by {
        let grouping = Grouping::new(text, &mut projection, query)?;
        // Attributes are shown anyway, and follow from the id.
        let is_shown = matches!(grouping.origin, Origin::Attribute(_)) && grouping.period.is_none();
        if !is_shown && groupings.iter().all(|other| other.name != grouping.name) {
            groupings.push(grouping);
        }
    }

    let id_ranks = id_ranks(query)?;
    let key_columns = |matches: &Matches| {
        let ranks: ArrayRef = Arc::new(matches.areas.unary::<_, UInt32Type>(|area| id_ranks[area as usize]));
        [Ok(ranks)]
            .into_iter()
            .chain(groupings.iter().map(|grouping| grouping.keys(&projection, matches)))
            .collect::<Result<Vec<_>>>()
    };
    let nothing =
        Matches { rows: RecordBatch::new_empty(projection.read_schema()), areas: UInt32Array::from(Vec::<u32>::new()) };
    let converter = row_converter(key_columns(&nothing)?.iter().map(|column| (column, false)))?;
    let tally = |all: Vec<Matches>| {
        let rows = all
            .iter()
            .map(|matches| converter.convert_columns(&key_columns(matches)?).encoding())
            .collect::<Result<Vec<_>>>()?;
        let mut counts = HashMap::new();
        for rows in &rows {
            let keys: Vec<_> = rows.iter().map(|row| row.data()).collect();
            keys.chunk_by(|a, b| a == b).for_each(|run| *counts.entry(run[0]).or_insert(0) += run.len() as u64);
        }
        Ok(counts.into_iter().map(|(key, count)| (Box::<[u8]>::from(key), count)).collect::<Vec<_>>())
    };
    let mut counts = HashMap::new();
    let (scanned, rows) = query.scan_pieces(&projection, &tally, |more| {
        more.into_iter().for_each(|(key, count)| *counts.entry(key).or_insert(0) += count);
        Ok(())
    })?;

    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_unstable();
    let parser = converter.parser();
    let mut columns = converter.convert_rows(counts.iter().map(|(key, _)| parser.parse(key))).encoding()?;
    let mut area_of_rank: Vec<u32> = (0..=query.areas.count).collect();
    area_of_rank.sort_by_key(|&area| id_ranks[area as usize]);
    let areas = columns.remove(0).as_primitive::<UInt32Type>().unary(|rank| area_of_rank[rank as usize]);
    let columns =
        groupings.iter().zip(columns).map(|(grouping, keys)| (grouping.name.clone(), grouping.labels(keys))).collect();
    Ok((areas, columns, counts.into_iter().map(|(_, count)| count).collect(), query.finish(scanned, rows)))
}

/// Each area's place when the ids are sorted, with "no area" last. Without ids, all are one.
fn id_ranks(query: &Query) -> Result<Vec<u32>> {
    let mut ranks = vec![0; query.areas.count as usize + 1];
    if let Some((_, ids)) = query.areas.attributes.first() {
        let keys = row_converter([(ids, false)].into_iter())?.convert_columns(std::slice::from_ref(ids)).encoding()?;
        let mut areas: Vec<_> = (0..ranks.len()).collect();
        areas.sort_by_key(|&area| keys.row(area));
        (0..).zip(areas).for_each(|(rank, area)| ranks[area] = rank);
    }
    Ok(ranks)
}
