//! CSV that reads back as it was: the shortest digits that give each double, and quotes only where needed.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type, UInt32Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, FieldRef, Schema};

use super::geojson::json_encoder;
use super::{Destination, Encoder};
use crate::error::{OrEncoding, Result};
use crate::runtime::Observer;
use crate::words::{grouped, quoted};

pub const MAX_SPREADSHEET_LINES: usize = 1 << 20;
/// Excel takes a time with a `T` or an offset for text.
pub const SPREADSHEET_TIME: &str = "%Y-%m-%d %H:%M:%S%.f";

pub struct Csv {
    header: Vec<u8>,
    delimiter: u8,
    spreadsheet: bool,
    observer: Arc<dyn Observer>,
}

/// Appends a row's cell, which is not null.
type CellWriter<'a> = Box<dyn FnMut(usize, &mut Vec<u8>) -> Result<()> + 'a>;

pub fn note_zones(schema: &Schema, observer: &dyn Observer) {
    for field in schema.fields() {
        if let DataType::Timestamp(_, Some(zone)) = field.data_type() {
            observer.note(&format!("a spreadsheet has no zones; the clocks of {} are in {zone}", quoted(field.name())));
        }
    }
}

impl Csv {
    /// With no schema, there is no header line.
    pub fn new(schema: Option<&Schema>, delimiter: u8, spreadsheet: bool, observer: Arc<dyn Observer>) -> Self {
        let mut csv = Self { header: Vec::new(), delimiter, spreadsheet, observer };
        let mut header = if spreadsheet { "\u{feff}".into() } else { Vec::new() };
        if let Some(schema) = schema {
            for field in schema.fields() {
                csv.push_text(field.name().as_bytes(), &mut header);
                header.push(delimiter);
            }
            csv.end_line(&mut header);
        }
        schema.filter(|_| spreadsheet).inspect(|schema| note_zones(schema, &*csv.observer));
        csv.header = header;
        csv
    }

    /// Replaces the last delimiter.
    #[inline]
    fn end_line(&self, line: &mut Vec<u8>) {
        line.pop();
        line.extend_from_slice(if self.spreadsheet { b"\r\n" } else { b"\n" });
    }

    #[inline]
    fn push_text(&self, text: &[u8], line: &mut Vec<u8>) {
        let is_formula = self.spreadsheet
            && (matches!(text.trim_ascii_start(), [b'=' | b'+' | b'-' | b'@', ..])
                || matches!(text, [b'\t' | b'\r', ..]));
        // In much of the world Excel splits at semicolons, which would start a new cell inside this one.
        let others: &[u8] = if self.spreadsheet { b";\t" } else { b"" };
        let is_special =
            |byte: &u8| matches!(byte, b'"' | b'\n' | b'\r') || *byte == self.delimiter || others.contains(byte);
        if !is_formula && !text.is_empty() && !text.iter().any(is_special) {
            return line.extend_from_slice(text);
        }
        line.extend_from_slice(if is_formula { b"\"'" } else { b"\"" });
        for piece in text.split_inclusive(|&byte| byte == b'"') {
            line.extend_from_slice(piece);
            line.extend(piece.last().filter(|&&last| last == b'"'));
        }
        line.push(b'"');
    }

    fn cell<'a>(&'a self, field: &'a FieldRef, column: &'a ArrayRef) -> Result<CellWriter<'a>> {
        fn plain<'a>(mut push: impl FnMut(usize, &mut Vec<u8>) + 'a) -> CellWriter<'a> {
            Box::new(move |row, line| {
                push(row, line);
                Ok(())
            })
        }
        Ok(match column.data_type() {
            DataType::Float64 => plain(|row, line| push_float(column.as_primitive::<Float64Type>().value(row), line)),
            DataType::Float32 => plain(|row, line| push_float(column.as_primitive::<Float32Type>().value(row), line)),
            DataType::Int64 => {
                let values = column.as_primitive::<Int64Type>();
                plain(|row, line| line.extend_from_slice(itoa::Buffer::new().format(values.value(row)).as_bytes()))
            }
            DataType::Utf8 => {
                let values = column.as_string::<i32>();
                plain(|row, line| self.push_text(values.value(row).as_bytes(), line))
            }
            DataType::Dictionary(..) => {
                let column = column.as_dictionary::<UInt32Type>();
                let dictionary = column.values().as_string::<i32>();
                plain(|row, line| self.push_text(dictionary.value(column.keys().value(row) as usize).as_bytes(), line))
            }
            nested if nested.is_nested() => {
                let mut encoder = json_encoder(field, column)?;
                plain(move |row, line| {
                    let mut text = Vec::new();
                    encoder.encode(row, &mut text);
                    self.push_text(&text, line);
                })
            }
            other => {
                let time = self.spreadsheet.then_some(SPREADSHEET_TIME);
                let options = FormatOptions::new().with_timestamp_format(time).with_timestamp_tz_format(time);
                let formatter = ArrayFormatter::try_new(column, &options.with_display_error(false)).encoding()?;
                let mut text = String::new();
                Box::new(move |row, line| {
                    text.clear();
                    formatter.value(row).write(&mut text).encoding()?;
                    match other.is_numeric() {
                        true => line.extend_from_slice(text.as_bytes()),
                        false => self.push_text(text.as_bytes(), line),
                    }
                    Ok(())
                })
            }
        })
    }
}

/// A whole number has no `.0`, so that an integer in a column that widened is spelled as it was.
#[inline]
fn push_float(value: impl zmij::Float, line: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    let digits = buffer.format(value);
    line.extend_from_slice(digits.strip_suffix(".0").unwrap_or(digits).as_bytes());
}

impl Encoder for Csv {
    /// Each with its number of lines.
    type Piece = (Vec<u8>, usize);
    type File = (Destination, usize);

    fn encode(&self, batches: &[RecordBatch]) -> Result<Self::Piece> {
        let cells: usize = batches.iter().map(|batch| batch.num_rows() * batch.num_columns()).sum();
        let mut text = Vec::with_capacity(cells * 12);
        for batch in batches {
            let batch = &super::printable::printable(batch, self.spreadsheet.then_some(SPREADSHEET_TIME))?;
            let fields = batch.schema_ref().fields();
            let column = |(field, column)| Ok((self.cell(field, column)?, Array::logical_nulls(column)));
            let mut columns = fields.iter().zip(batch.columns()).map(column).collect::<Result<Vec<_>>>()?;
            for row in 0..batch.num_rows() {
                for (cell, nulls) in &mut columns {
                    if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                        cell(row, &mut text)?;
                    } else if fields.len() == 1 {
                        // An empty line would be passed over as no row at all.
                        text.extend_from_slice(b"\"\"");
                    }
                    text.push(self.delimiter);
                }
                self.end_line(&mut text);
            }
        }
        Ok((text, batches.iter().map(RecordBatch::num_rows).sum()))
    }

    fn begin(&self, destination: Destination) -> Result<Self::File> {
        Ok((destination.starting_with(&self.header), 1))
    }

    fn append(&self, (destination, lines): &mut Self::File, (text, more): Self::Piece) -> Result<()> {
        *lines += more;
        destination.put(&text)
    }

    fn end(&self, (destination, lines): Self::File) -> Result<Destination> {
        if self.spreadsheet && lines > MAX_SPREADSHEET_LINES {
            let [lines, most] = [lines, MAX_SPREADSHEET_LINES].map(|lines| grouped(lines as u64));
            let remedy = "ask for fewer with ‹conditions› or ‹limit›, or use ‹count› or ‹split›";
            self.observer
                .warn(&format!("the file has {lines} rows, header included, and Excel opens only {most}; {remedy}"));
        }
        Ok(destination)
    }
}
