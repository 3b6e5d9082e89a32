//! JSON records and GeoJSON features as rows of points.

use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, BinaryBuilder};

use super::raw::{RawBatch, RawColumn};
use crate::arrays::free_name;
use crate::error::ErrorKind;
use crate::input::csv::{MAX_RECORD_BYTES, Malformed};
use crate::input::json::{self, RECORD_SEPARATOR, Record, TextTable};
use crate::input::limits::{MAX_COLUMNS, many_columns};
use crate::input::shape::{Shape, geojson_to_wkb};
use crate::input::text::{NAME_THE_ENCODING, NOT_UTF8};

/// A feature's point becomes a last column of WKB.
#[derive(Default)]
pub struct JsonRows {
    table: TextTable,
    geometry: Option<BinaryBuilder>,
    /// The size of the JSON since the last drain.
    pub bytes: usize,
    /// In a plain table, a feature need be no point.
    takes_any_shape: bool,
}

/// Each with its number.
pub fn json_lines(text: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    (1..).zip(text.split_inclusive(|&byte| byte == b'\n'))
}

impl JsonRows {
    pub fn new(takes_any_shape: bool) -> Self {
        Self { takes_any_shape, ..Self::default() }
    }

    /// The error says what is wrong with the record, which is then not added.
    pub fn push(&mut self, record: Record) -> Result<(), String> {
        self.bytes += record.0.iter().map(|(name, value)| name.len() + value.get().len() + 1).sum::<usize>() + 2;
        let feature = record.into_feature().map_err(|error| json::describe(&error))?;
        if feature.properties.0.len() > MAX_COLUMNS {
            return Err(many_columns());
        } else if let Some(geometry) = feature.geometry {
            let point = match geojson_to_wkb(geometry.get()) {
                Err(_) if self.takes_any_shape => {
                    Shape::from_geojson(geometry.get())?.to_point_wkb().map_err(|error| error.to_string())?
                }
                point => point?,
            };
            let column = self.geometry.get_or_insert_default();
            column.append_nulls(self.table.rows() - column.len());
            column.append_option(point);
        }
        self.table.push(&feature.properties);
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.table.is_full()
    }

    /// Adds a record for each line until it is full, and returns the lines that are none.
    pub fn push_lines<'a>(&mut self, lines: &mut impl Iterator<Item = (u64, &'a [u8])>) -> Vec<Malformed> {
        let mut malformed = Vec::new();
        while !self.is_full()
            && let Some((number, line)) = lines.next()
        {
            let json = line.strip_prefix(&[RECORD_SEPARATOR]).unwrap_or(line).trim_ascii();
            let fault = match str::from_utf8(json) {
                Ok("") => continue,
                _ if line.len() > MAX_RECORD_BYTES => {
                    malformed.push(Malformed::too_long(number, MAX_RECORD_BYTES));
                    continue;
                }
                Err(_) => (ErrorKind::TextEncoding, NOT_UTF8.into(), NAME_THE_ENCODING.into()),
                Ok(json) => match self.push_line(json) {
                    Ok(()) => continue,
                    Err(problem) => (ErrorKind::Malformed, problem, Malformed::MEND_OR_REJECT.into()),
                },
            };
            malformed.push(Malformed::new(number, fault, line));
        }
        malformed
    }

    fn push_line(&mut self, line: &str) -> Result<(), String> {
        self.push(serde_json::from_str(line).map_err(|error| json::describe(&error))?)
    }

    pub fn has_geometry(&self) -> bool {
        self.geometry.is_some()
    }

    pub fn drain(&mut self) -> RawBatch {
        let rows = self.table.rows();
        let text =
            self.table.drain().into_iter().map(|(name, cells, evidence)| RawColumn::text(&name, cells, evidence));
        let mut columns: Vec<_> = text.collect();
        if let Some(geometry) = &mut self.geometry {
            geometry.append_nulls(rows - geometry.len());
            let name = free_name("geometry", "point_", columns.iter().map(|column| column.field.name()));
            columns.push(RawColumn::typed(&name, Arc::new(geometry.finish())));
        }
        self.bytes = 0;
        RawBatch { columns, rows }
    }
}
