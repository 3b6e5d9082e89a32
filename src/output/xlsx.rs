//! An Excel workbook with one sheet. Text stays text, times are dates, and a number that Excel would change is text.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, Schema, TimeUnit};
use rust_xlsxwriter::{Format, Workbook, XlsxError};

use super::csv::{MAX_SPREADSHEET_LINES, SPREADSHEET_TIME, note_zones};
use super::printable::{cells, printable};
use super::{Destination, Encoder};
use crate::error::{Error, OrEncoding, Result, refuse_any};
use crate::runtime::Runtime;
use crate::scratch::ScratchFolder;
use crate::words::{grouped, quoted};

const MAX_COLUMNS: usize = 1 << 14;
const MAX_DIGITS: usize = 15;
/// Excel's number for 1970-01-01. Its calendar is right from March 1900 to the end of 9999.
const EPOCH_DAY: f64 = 25_569.0;
const DAYS: std::ops::Range<f64> = 61.0..2_958_466.0;

pub struct Xlsx {
    schema: Schema,
    /// Of each column's numbers.
    formats: Vec<Format>,
    scratch: Arc<ScratchFolder>,
}

pub enum Cell {
    Blank,
    Text(String),
    Number(f64),
    Truth(bool),
}

impl Xlsx {
    pub fn new(schema: Schema, runtime: &Runtime) -> Result<Self> {
        let remedy = "choose fewer with ‹columns›, or write CSV";
        refuse_any(&[(
            schema.fields().len() > MAX_COLUMNS,
            &format!("Excel has only {} columns; {remedy}", grouped(MAX_COLUMNS as u64)),
        )])?;
        note_zones(&schema, &*runtime.observer);
        let format = |data_type: &DataType| match data_type {
            DataType::Timestamp(..) => "yyyy-mm-dd hh:mm:ss",
            DataType::Date32 => "yyyy-mm-dd",
            // Left to itself, Excel shows twelve digits with an exponent.
            integers if integers.is_integer() => "0",
            _ => "General",
        };
        let formats =
            schema.fields().iter().map(|field| Format::new().set_num_format(format(field.data_type()))).collect();
        Ok(Self { schema, formats, scratch: runtime.shared_scratch()? })
    }
}

/// The numbers that Excel is to have for a column, which is given with its instants as local clocks.
fn numbers(column: &ArrayRef, own: &DataType) -> Result<Vec<Option<f64>>> {
    Ok(if crate::arrays::is_time(own) {
        let clocks = arrow_cast::cast(column, &DataType::Timestamp(TimeUnit::Microsecond, None)).encoding()?;
        let day = |micros: Option<i64>| Some(micros? as f64 / 86_400e6 + EPOCH_DAY).filter(|day| DAYS.contains(day));
        clocks.as_primitive::<TimestampMicrosecondType>().iter().map(day).collect()
    } else if *own == DataType::Float64 {
        column.as_primitive::<Float64Type>().iter().collect()
    } else {
        vec![None; column.len()]
    })
}

/// An integer or a decimal keeps its digits, and a single-precision number its shortest ones.
fn number_in(text: &str) -> Option<f64> {
    let digits = text.trim_start_matches(['-', '0', '.']);
    let digits = if text.contains('.') { digits.trim_end_matches('0') } else { digits };
    text.parse().ok().filter(|_| digits.bytes().filter(u8::is_ascii_digit).count() <= MAX_DIGITS)
}

impl Encoder for Xlsx {
    type Piece = Vec<Vec<Cell>>;
    /// With the lines so far.
    type File = (Workbook, Destination, usize);

    fn encode(&self, batches: &[RecordBatch]) -> Result<Self::Piece> {
        let mut rows = Vec::new();
        for batch in batches {
            let local = printable(batch, Some(SPREADSHEET_TIME))?;
            let types = || self.schema.fields().iter().map(|field| field.data_type());
            let numbers = local
                .columns()
                .iter()
                .zip(types())
                .map(|(column, own)| numbers(column, own))
                .collect::<Result<Vec<_>>>()?;
            for (row, texts) in cells(&local)?.into_iter().enumerate() {
                let cell = |((text, numbers), own): ((Option<String>, &Vec<Option<f64>>), &DataType)| {
                    let Some(text) = text else { return Cell::Blank };
                    let number = numbers[row].or_else(|| own.is_numeric().then(|| number_in(&text))?);
                    match number.filter(|number| number.is_finite()) {
                        Some(number) => Cell::Number(number),
                        None if *own == DataType::Boolean => Cell::Truth(text == "true"),
                        None => Cell::Text(text),
                    }
                };
                rows.push(texts.into_iter().zip(&numbers).zip(types()).map(cell).collect());
            }
        }
        Ok(rows)
    }

    fn begin(&self, destination: Destination) -> Result<Self::File> {
        let mut workbook = Workbook::new();
        workbook.set_tempdir(self.scratch.path()).encoding()?;
        let sheet = workbook.add_worksheet_with_constant_memory().encoding()?;
        sheet.set_freeze_panes(1, 0).encoding()?;
        for (field, column) in self.schema.fields().iter().zip(0..) {
            let least = if field.data_type().is_numeric() { 12 } else { 20 };
            sheet.set_column_width(column, (field.name().chars().count() + 4).clamp(least, 60) as f64).encoding()?;
            sheet.write_string_with_format(0, column, field.name(), &Format::new().set_bold()).encoding()?;
        }
        Ok((workbook, destination, 1))
    }

    fn append(&self, (workbook, _, lines): &mut Self::File, rows: Self::Piece) -> Result<()> {
        if *lines + rows.len() > MAX_SPREADSHEET_LINES {
            let remedy = "ask for fewer with ‹conditions›, ‹limit› or ‹count›, or write Parquet or CSV";
            let most = grouped(MAX_SPREADSHEET_LINES as u64 - 1);
            return Err(Error::usage(format!(
                "the result has more than {most} rows, which is Excel's limit; {remedy}"
            )));
        }
        let sheet = workbook.worksheet_from_index(0).encoding()?;
        for cells in rows {
            let row = std::mem::replace(lines, *lines + 1) as u32;
            for ((cell, format), column) in cells.into_iter().zip(&self.formats).zip(0..) {
                let written = match cell {
                    Cell::Blank => continue,
                    Cell::Text(text) => sheet.write_string(row, column, text),
                    Cell::Number(number) => sheet.write_number_with_format(row, column, number, format),
                    Cell::Truth(truth) => sheet.write_boolean(row, column, truth),
                };
                if matches!(written, Err(XlsxError::MaxStringLengthExceeded)) {
                    let name = quoted(self.schema.field(column.into()).name());
                    let problem =
                        format!("row {row} has more in column {name} than Excel's limit of 32,767 characters");
                    return Err(Error::usage(format!(
                        "{problem}; leave it out with ‹columns›, or write Parquet or CSV"
                    )));
                }
                written.encoding()?;
            }
        }
        Ok(())
    }

    fn end(&self, (mut workbook, destination, lines): Self::File) -> Result<Destination> {
        let last_column = self.formats.len().saturating_sub(1) as u16;
        workbook
            .worksheet_from_index(0)
            .and_then(|sheet| sheet.autofilter(0, 0, lines as u32 - 1, last_column))
            .encoding()?;
        let mut buffered = std::io::BufWriter::new(destination);
        workbook.save_to_writer(&mut buffered).encoding()?;
        buffered.into_inner().map_err(|failure| failure.into_error()).encoding()
    }
}
