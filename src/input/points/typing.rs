//! Gives a batch the columns and the types that the options ask for.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::new_null_array;
use arrow_schema::{DataType, TimeUnit};

use super::piece::PieceReader;
use super::raw::{RawBatch, RawColumn};
use super::time::{self, TimeSource, reading_setting};
use crate::arrays::{self, is_time};
use crate::error::{ErrorKind, OrEncoding, Result};
use crate::input::cells::{ColumnType, Evidence, TimeLayout, TimeReader, Zone, parse_cells};
use crate::input::csv::Misfits;
use crate::time::DayOrder;
use crate::words::quoted;

impl PieceReader<'_> {
    pub(super) fn forced_type(&self, own_name: &str) -> Option<ColumnType> {
        self.inputs.options.type_of(own_name).filter(|_| !self.is_coordinate(own_name))
    }

    /// Returns the rows whose values do not fit, which are null for now.
    pub(super) fn type_columns(&self, batch: &mut RawBatch, decimal_mark: u8) -> Result<Misfits> {
        let mut misfits = Misfits::new();
        for member in self.file.members.iter().filter(|member| self.is_needed(&member.name)) {
            batch.columns.push(member.lift(batch)?);
        }
        for (name, value, evidence) in &self.file.path_cells {
            if self.is_needed(name) && batch.index_of(name).is_none() {
                let cells = std::iter::repeat_n(value.as_ref(), batch.rows).collect();
                batch.columns.push(RawColumn::text(name, cells, *evidence));
            }
        }
        for column in &mut batch.columns {
            blank_nulls(column, &self.inputs.options.nulls, decimal_mark)?;
            self.force_type(column, decimal_mark, &mut misfits)?;
        }
        if let Some(TimeSource { name, parts, .. }) = &self.file.time {
            if let Some(parts) = parts {
                let absent = new_null_array(&DataType::Utf8, batch.rows);
                let [dates, clocks] = parts
                    .each_ref()
                    .map(|part| batch.index_of(part).map_or(&absent, |place| &batch.columns[place].values));
                let cells = time::joined(dates, clocks, self.forced_type(name), self.inputs.options.clock_digits)?;
                let evidence = Evidence::of_column(&cells, decimal_mark);
                let mut sum = RawColumn::text(name, cells, evidence);
                self.force_type(&mut sum, decimal_mark, &mut misfits)?;
                batch.columns.push(sum);
            }
            batch
                .index_of(name)
                .iter()
                .try_for_each(|&place| require_times(&mut batch.columns[place], &mut misfits))?;
        }
        if let Some(zone) = self.zone {
            batch.columns.iter_mut().try_for_each(|column| place_in_zone(column, zone))?;
        }
        Ok(misfits)
    }

    fn force_type(&self, column: &mut RawColumn, decimal_mark: u8, misfits: &mut Misfits) -> Result<()> {
        let name = column.field.name().clone();
        let own = column.field.data_type();
        let is_done = |forced: &ColumnType| {
            column.evidence.is_none() && (*own == forced.data_type(false) || (forced.is_spelling() && is_time(own)))
        };
        let Some(forced) = self.forced_type(&name).filter(|forced| !is_done(forced)) else { return Ok(()) };
        let unfit = |cause: String| {
            let problem = format!("column {} is not of the ‹types› {forced} ({cause})", quoted(&name));
            ErrorKind::TypeMismatch.in_file(&self.file.source.location, problem, "choose another type")
        };
        let text = arrays::convert(&column.values, &DataType::Utf8).map_err(|error| unfit(error.to_string()))?;
        let cells = text.as_string();
        let mut rows = Vec::new();
        let (values, changes) = forced.parse(cells, decimal_mark, self.zone, &mut rows).map_err(unfit)?;
        for row in rows {
            let problem =
                format!("{} in column {} is not of the ‹types› {forced}", quoted(cells.value(row)), quoted(&name));
            let hint = is_time(values.data_type()).then(|| misfit_hint(&name, cells.value(row)));
            misfits.entry(row).or_insert((problem, hint.unwrap_or_default()));
        }
        *column = RawColumn { changes: [changes; 2], ..RawColumn::typed(&name, values) };
        Ok(())
    }
}

/// Takes away the cells of text that the user has said are no value.
fn blank_nulls(column: &mut RawColumn, nulls: &[String], decimal_mark: u8) -> Result<()> {
    let Some(cells) = column.values.as_string_opt::<i32>().filter(|_| !nulls.is_empty()) else { return Ok(()) };
    let is_null = arrow_array::BooleanArray::from_unary(cells, |cell| nulls.iter().any(|null| null == cell.trim()));
    if is_null.true_count() > 0 {
        column.values = arrow_select::nullif::nullif(cells, &is_null).encoding()?;
        column.evidence = column.evidence.map(|_| Evidence::of_column(column.values.as_string(), decimal_mark));
    }
    column.field.set_nullable(true);
    Ok(())
}

/// The start of a remedy for a cell that is to be a time.
fn misfit_hint(column: &str, cell: &str) -> String {
    let is_word = !cell.contains(|letter: char| letter.is_ascii_digit());
    match reading_setting(column, &(Arc::new(arrow_array::StringArray::from(vec![cell])) as _)) {
        _ if is_word => format!("if it stands for no time, give ‹nulls={cell}›; else "),
        setting => format!("if they are all spelled so, give {setting}; else "),
    }
}

/// For the column that the user has named as the time, even if its format calls it text.
fn require_times(column: &mut RawColumn, misfits: &mut Misfits) -> Result<()> {
    if !column.values.data_type().is_string() || column.evidence.is_some_and(Evidence::is_dated) {
        return Ok(());
    }
    let name = column.field.name().clone();
    let text = arrays::convert(&column.values, &DataType::Utf8).encoding()?;
    let mut seen = Evidence::NONE;
    for (row, cell) in text.as_string::<i32>().iter().enumerate().filter_map(|(row, cell)| Some((row, cell?))) {
        match Evidence::of(cell.as_bytes(), b'.') {
            kind if kind.is_dated() => seen = seen | kind,
            _ => {
                let problem = format!("{} in column {} is no date or time", quoted(cell), quoted(&name));
                misfits.entry(row).or_insert((problem, misfit_hint(&name, cell)));
            }
        }
    }
    *column = RawColumn::text(&name, text.as_string().clone(), seen);
    Ok(())
}

fn place_in_zone(column: &mut RawColumn, zone: Zone) -> Result<()> {
    match (column.evidence, column.values.data_type()) {
        // It stays text for now. Its order may not be known until the last file, so both are counted.
        (Some(evidence), _) if evidence.is_dated() && !evidence.is_blank() => {
            let instants = DataType::Timestamp(TimeUnit::Nanosecond, Some("UTC".into()));
            for order in DayOrder::BOTH.into_iter().take(1 + usize::from(evidence.depends_on_order())) {
                let mut times = TimeReader::new(TimeLayout::Any(Some(order)), Some(zone));
                parse_cells(column.values.as_string(), &instants, &mut times, &mut Vec::new()).encoding()?;
                column.changes[order as usize..].fill(times.changes);
            }
            column.evidence = Some(evidence | Evidence::IN_ZONE);
        }
        (None, &DataType::Timestamp(unit, None)) => {
            let (values, changes) = zone.instants(&column.values, unit).encoding()?;
            column.field.set_data_type(values.data_type().clone());
            column.values = values;
            column.changes = [changes; 2];
        }
        _ => {}
    }
    Ok(())
}
