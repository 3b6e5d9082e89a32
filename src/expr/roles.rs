//! Binds the columns that have a role: ids as devices, and clocks as instants.

use arrow_array::ArrayRef;
use arrow_schema::DataType;

use super::column::{Change, for_each_distinct};
use super::{Binder, Column, Expr};
use crate::arrays::{self, Values};
use crate::error::{Error, ErrorKind, Result};
use crate::roles::{Look, Question, choose_time};
use crate::words::{listed, quoted};

impl Binder {
    /// As [`Binder::value`], for what is grouped or counted: a column of ids has one value for each device.
    pub(super) fn grouped_value(&mut self, expr: &Expr, option: &str) -> Result<Column> {
        let column = self.value(expr, option)?;
        if expr.as_column().is_some() { self.as_devices(column) } else { Ok(column) }
    }

    /// `user` is what needs them.
    pub fn position_columns(&mut self, user: &str) -> Result<[Column; 2]> {
        let remedy = "name it with ‹lon› and ‹lat›";
        let none = || Error::usage(format!("{user} needs a position, and {} has none; {remedy}", self.subject));
        let [x, y] = self.position.clone().ok_or_else(none)?;
        Ok([self.column(&x, user)?, self.column(&y, user)?])
    }

    pub fn device(&mut self, name: &str) -> Result<Column> {
        self.column(name, "‹device›").and_then(|column| self.as_devices(column))
    }

    pub(super) fn as_devices(&self, column: Column) -> Result<Column> {
        let is_plain = column.plain_type().is_integer() && self.ids.nulls.is_empty();
        match column.place() {
            Some(_) if !is_plain && self.ids.holds_ids(column.field.name()) => {
                column.changed(Change::Devices(self.ids.clone().into()))
            }
            _ => Ok(column),
        }
    }

    /// Clocks become instants, if their zone is known.
    pub(super) fn as_instants(&self, column: Column) -> Result<Column> {
        match (column.plain_type(), self.input_zone) {
            (DataType::Timestamp(unit, None), Some(zone)) => column.changed(Change::Instants(unit, zone)),
            _ => Ok(column),
        }
    }

    /// Instants are given in the zone that was asked for.
    pub(super) fn in_zone(&self, column: Column) -> Result<Column> {
        match (column.plain_type(), self.zone) {
            (DataType::Timestamp(unit, Some(_)), Some(zone)) => column.changed(Change::Zone(unit, zone)),
            _ => Ok(column),
        }
    }

    /// They may be local or UTC, and either guess would put many rows in the wrong day.
    pub(super) fn refuse_clocks(&self, column: &Column) -> Result<()> {
        let are_clocks = matches!(column.plain_type(), DataType::Timestamp(_, None));
        let Some(zone) = self.zone.filter(|zone| are_clocks && !zone.is_utc()) else { return Ok(()) };
        let problem = format!("{} has clocks with no zone, so ‹timezone› cannot place them", column.description());
        let remedy = format!("say which zone they are in, with ‹input_timezone={zone}› or ‹input_timezone=UTC›");
        Err(ErrorKind::TypeMismatch.in_file(&self.subject, problem, remedy))
    }

    pub(super) fn own_time(&self) -> Result<String, Question> {
        self.time.clone().unwrap_or_else(|| choose_time(&self.source, &[]))
    }

    /// The column that is named, or else the source's own time.
    pub fn time(&mut self, name: Option<&str>) -> Result<Column> {
        let name = name.map_or_else(|| self.own_time(), |name| Ok(name.into())).map_err(|question| {
            let remedy = match question.remedy() {
                none if none.is_empty() => {
                    let columns = listed(self.names().iter().map(|name| quoted(name)));
                    format!("name it with ‹time›; its columns are {columns}")
                }
                remedy if remedy.contains("‹types") || remedy.contains('+') => {
                    format!("where the files are read (for a store, in its first build), give {remedy}")
                }
                remedy => format!("give {remedy}"),
            };
            ErrorKind::UnknownColumn.in_file(&self.subject, format!("it has no time, as {}", question.problem), remedy)
        })?;
        let column = self.column(&name, "‹time›")?;
        self.refuse_clocks(&column)?;
        if arrays::is_time(&column.plain_type()) {
            Ok(column)
        } else {
            Err(self.misfit("‹time›", "dates or times", &column))
        }
    }

    /// For a column that was taken for times, and is none.
    pub(super) fn time_remedy(&self, column: &str) -> String {
        let times = self.source.fields().iter().filter(|field| arrays::is_time(arrays::plain_field(field).data_type()));
        let times: Vec<_> = times.filter(|field| field.name() != column).map(|field| quoted(field.name())).collect();
        let choose = if times.is_empty() { String::new() } else { format!("choose one of {}, or ", listed(times)) };
        let own = format!("‹types={column}=");
        let known = self
            .own_time()
            .err()
            .and_then(|question| question.answers.into_iter().find(|answer| answer.contains(&own)));
        let settings = known.unwrap_or_else(|| format!("{own}epoch-s› or {own}timestamp:FORMAT›"));
        match self.takes_types {
            true => format!(
                "{choose}say how it is spelled where the files are read (for a store, in its first build), as with {settings}"
            ),
            false => format!("{choose}make it a column of times where it comes from"),
        }
    }

    /// Text that is to equal some times. It fails at a time that is spelled otherwise, which would quietly not match.
    pub(super) fn spelled_like(&self, texts: Column, time: &str) -> Result<Column> {
        let (subject, name, time) = (self.subject.clone(), texts.field.name().clone(), time.to_owned());
        let remedy = format!("{}; to compare letters, write text({name})", self.time_remedy(&name));
        let shape =
            |text: &str| Vec::from_iter(text.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte }));
        let (usual, description) = (shape(&time), texts.description());
        let check = move |values: &ArrayRef| {
            let Some(Values::Texts(cells)) = Values::of(values) else { return Ok(values.clone()) };
            let is_other_time = |cell: &&str| shape(cell.trim()) != usual && Look::of(cell, false) >= Look::Date;
            let Some(cell) = cells.iter().flatten().find(is_other_time) else { return Ok(values.clone()) };
            let problem =
                format!("{description} is text, so {} would not match times such as {}", quoted(&time), quoted(cell));
            Err(ErrorKind::TypeMismatch.in_file(&subject, problem, &remedy))
        };
        Column::of_kernel(&name, [texts], move |[values]| for_each_distinct(values, &check))
    }
}
