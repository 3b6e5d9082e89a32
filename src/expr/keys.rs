//! What rows are sorted and grouped by.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, RecordBatch, StringArray, UInt64Array};
use arrow_row::{RowConverter, SortField};
use arrow_schema::{DataType, SortOptions};

use super::lexing::{number_of, split_call};
use super::period::TimePart;
use super::{Binder, Column};
use crate::columnar::{self, Positions, Values, Zone};
use crate::curve::CellGrid;
use crate::error::{Error, ErrorKind, OrEncoding, Result};
use crate::words::{listed, quoted};

pub struct SortKey {
    pub column: Column,
    pub descending: bool,
}

pub struct GroupKey {
    pub name: String,
    kind: KeyKind,
}

enum KeyKind {
    Value(Column),
    Time(Column, TimePart, Option<Zone>),
    /// With the places of the longitudes and latitudes.
    Cell(CellGrid, [usize; 2]),
}

/// A column's name, and whether `desc` follows it.
fn split_direction(text: &str) -> (&str, bool) {
    match text.trim().rsplit_once([' ', ':']) {
        Some((name, word)) if word.eq_ignore_ascii_case("desc") => (name.trim(), true),
        Some((name, word)) if word.eq_ignore_ascii_case("asc") => (name.trim(), false),
        _ => (text, false),
    }
}

/// The columns that a key or an aggregate could mean, before any schema is known.
pub fn possible_names(key: &str) -> [&str; 4] {
    let argument = split_call(key).map_or(key, |(_, argument)| argument);
    [key, split_direction(key).0, argument, number_of(argument).unwrap_or(key)]
}

/// Bytes that sort as the rows of these columns do, with nulls last as in SQL.
pub fn row_converter<'a>(columns: impl IntoIterator<Item = (&'a ArrayRef, bool)>) -> Result<RowConverter> {
    let field = |(column, descending): (&ArrayRef, bool)| {
        SortField::new_with_options(column.data_type().clone(), SortOptions { descending, nulls_first: false })
    };
    RowConverter::new(columns.into_iter().map(field).collect()).encoding()
}

impl Binder {
    /// A column, perhaps followed by `desc`.
    pub fn sort_key(&mut self, text: &str) -> Result<SortKey> {
        let (name, descending) = if self.has_exactly(text) { (text, false) } else { split_direction(text) };
        // An aggregate may be named as it was asked for.
        let aggregate = split_call(name).map(|(function, of)| format!("{function}_{}", number_of(of).unwrap_or(of)));
        let name = aggregate.as_deref().filter(|aggregate| !self.has(name) && self.has(aggregate)).unwrap_or(name);
        Ok(SortKey { column: self.column(name, "‹order_by›")?, descending })
    }

    /// `None` for an attribute, which follows from the area.
    pub fn group_key(&mut self, text: &str, position: [&str; 2]) -> Result<Option<GroupKey>> {
        let Some((function, argument)) = split_call(text).filter(|_| !self.has(text)) else {
            let column = Some(self.column(text, "‹by›")?).filter(|column| !column.is_attribute());
            return Ok(
                column.map(|column| GroupKey { name: column.field.name().clone(), kind: KeyKind::Value(column) })
            );
        };
        let kind = match TimePart::NAMED.iter().find(|(name, _)| *name == function) {
            Some(&(_, part)) => self.time_key(text, part, argument)?,
            None => {
                let grid = CellGrid::named(&function, argument).ok_or_else(|| {
                    let parts = listed(TimePart::NAMED.map(|(name, _)| format!("{name}(COLUMN)")));
                    let keys = format!("a column, {parts}, h3(0) to h3(15), or geohash(1) to geohash(12)");
                    Error::usage(format!("{} is no key; ‹by› takes {keys}", quoted(text)))
                })?;
                KeyKind::Cell(grid, [self.read(position[0], "‹by›")?, self.read(position[1], "‹by›")?])
            }
        };
        Ok(Some(GroupKey { name: text.trim().to_owned(), kind }))
    }

    fn time_key(&mut self, text: &str, part: TimePart, name: &str) -> Result<KeyKind> {
        let column = self.column(name, "‹by›")?;
        let field = columnar::plain_field(&column.field);
        let needed = match field.data_type() {
            DataType::Timestamp(..) => return Ok(KeyKind::Time(column, part, self.zone)),
            DataType::Date32 if !part.needs_clock() => return Ok(KeyKind::Time(column, part, None)),
            DataType::Date32 => "times",
            _ => "dates or times",
        };
        let problem =
            format!("‹by={text}› needs {needed}, but column {} is {}", quoted(field.name()), field.data_type());
        Err(ErrorKind::TypeMismatch.in_file(&self.subject, problem, self.time_remedy(field.name())))
    }
}

impl GroupKey {
    pub fn grid(&self) -> Option<CellGrid> {
        if let KeyKind::Cell(grid, _) = self.kind { Some(grid) } else { None }
    }

    /// Whether it would differ in another zone.
    pub fn has_zone(&self) -> bool {
        let is_instant = |column: &Column| *columnar::plain_field(&column.field).data_type() != DataType::Date32;
        matches!(&self.kind, KeyKind::Time(column, ..) if is_instant(column))
    }

    /// Values that are equal within a group, and rise as the groups do.
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        Ok(match &self.kind {
            KeyKind::Value(column) => column.comparable(batch)?,
            KeyKind::Time(column, part, zone) => match Values::of(&column.evaluate(batch)?) {
                Some(Values::Ints(times, nanos_per_tick)) => part.of(&times, nanos_per_tick, *zone),
                _ => unreachable!("the key was bound to a column of times"),
            },
            KeyKind::Cell(grid, position) => {
                let Positions { xs, ys, .. } = Positions::of(batch, *position)?;
                Arc::new(xs.iter().zip(&ys).map(|(&x, &y)| grid.cell([x, y])).collect::<UInt64Array>())
            }
        })
    }

    /// Those values as a result shows them.
    pub fn labels(&self, keys: ArrayRef) -> ArrayRef {
        match &self.kind {
            KeyKind::Value(_) => keys,
            KeyKind::Time(column, part, zone) => {
                let is_zoned =
                    matches!(columnar::plain_field(&column.field).data_type(), DataType::Timestamp(_, Some(_)));
                part.labels(keys, zone.map(|zone| zone.to_string().into()).or(is_zoned.then(|| "UTC".into())))
            }
            KeyKind::Cell(grid, _) => {
                let cells = keys.as_primitive::<UInt64Type>().iter();
                Arc::new(cells.map(|cell| Some(grid.name(cell?))).collect::<StringArray>())
            }
        }
    }
}
