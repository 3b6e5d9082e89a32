//! Splits a slab of records into columns.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use serde::{Deserialize, Serialize};

use super::Header;
use super::grid::Grid;
use super::records::{CsvField, Dialect, is_blank};
use crate::columnar::TextBuilder;
use crate::error::{Error, ErrorKind, Place, Result};
use crate::input::cells::{ColumnType, CoordinateColumn};
use crate::input::text::{NAME_THE_ENCODING, NOT_UTF8};
use crate::words::{counted, quoted, size};

/// The fast path takes a stretch of this size or leaves it. With its cells' places, it fits the nearest cache.
const STRETCH_BYTES: usize = 12 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Skip,
    /// Parsed at once, since the sort needs it.
    Coordinate,
    /// Kept as text. An empty field is null, quoted or not.
    Text,
}

pub struct TableReader<'a> {
    pub dialect: Dialect,
    /// As written in the header.
    pub names: &'a [String],
    pub roles: &'a [Role],
    /// Columns whose cells must be of a type.
    pub checks: &'a [(usize, ColumnType)],
    pub decimal_mark: u8,
}

#[derive(Default)]
pub struct Slab {
    /// One for each column that is not skipped.
    pub columns: Vec<ArrayRef>,
    /// The text that was no number, by its place in `columns`.
    pub unreadable: Vec<(usize, StringArray)>,
    pub rows: usize,
    pub repeated_headers: u64,
    pub malformed: Vec<Malformed>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Malformed {
    /// Counted from 1 at the start of the slab.
    pub line: u64,
    pub kind: ErrorKind,
    pub problem: String,
    pub remedy: String,
    /// The record as written, or `None` if it is too long to set aside.
    pub text: Option<Vec<u8>>,
}

/// The cause, the problem and the remedy.
type LineFault = (ErrorKind, String, &'static str);

impl Malformed {
    pub const MEND_OR_REJECT: &'static str = "correct it, or set such lines aside with ‹rejects=FILE›";

    pub fn too_long(line: u64, limit: usize) -> Self {
        let problem = format!("the line is longer than the limit of {}", size(limit as u64));
        let remedy = "check that this is a text file with one record to a line".into();
        Self { kind: ErrorKind::Malformed, line, problem, remedy, text: None }
    }

    pub fn new(line: u64, (kind, problem, remedy): LineFault, text: &[u8]) -> Self {
        Self { line, kind, problem, remedy: remedy.into(), text: Some(text.into()) }
    }

    pub fn error(&self, file: &dyn std::fmt::Display, lines_before: u64) -> Error {
        self.kind.in_file(file, &self.problem, &self.remedy).at(Place::Line(lines_before + self.line))
    }
}

enum Builder {
    Skip,
    Coordinate(CoordinateColumn),
    Text(TextBuilder),
}

impl Builder {
    fn extend(&mut self, text: &[u8], cells: &[Range<u32>]) {
        match self {
            Self::Skip => {}
            Self::Coordinate(column) => column.extend(text, cells),
            Self::Text(column) => column.extend(cells.iter().map(|cell| (text, cell.clone(), !cell.is_empty()))),
        }
    }
}

impl Header {
    /// The columns of the text that it heads, all as text. A malformed line is an error, with that remedy.
    pub fn text_columns(&self, text: &str, file: &dyn std::fmt::Display, remedy: &str) -> Result<Vec<ArrayRef>> {
        let roles = &vec![Role::Text; self.names.len()];
        let reader = TableReader { dialect: self.dialect, names: &self.names, roles, checks: &[], decimal_mark: b'.' };
        let slab = reader.read(&text.as_bytes()[self.data_offset..], 0)?;
        let fault = |line| Malformed { remedy: remedy.into(), ..line }.error(file, self.data_line);
        slab.malformed.into_iter().next().map(fault).map_or(Ok(slab.columns), Err)
    }
}

impl TableReader<'_> {
    pub fn read(&self, text: &[u8], lines: usize) -> Result<Slab> {
        let builder = |role: &Role| match role {
            Role::Skip => Builder::Skip,
            Role::Coordinate => Builder::Coordinate(CoordinateColumn::with_capacity(lines + 1)),
            Role::Text => Builder::Text(TextBuilder::with_capacity(lines + 1, text.len() / self.roles.len())),
        };
        let mut builders: Vec<_> = self.roles.iter().map(builder).collect();
        let is_utf8 = text.is_ascii() || str::from_utf8(text).is_ok();
        let inspect_all =
            !is_utf8 || !self.checks.is_empty() || builders.len() == 1 || text.len() > self.dialect.most_record_bytes;
        // Only a line that starts as the header does can be the header again.
        let header_start = self.names[0].bytes().next();
        let mut slab = Slab::default();
        let mut fields = Vec::new();
        let mut start = 0;
        let mut counted_to = (0, 1);
        let mut grid = Grid::default();
        let mut tried_to = if inspect_all { text.len() } else { 0 };
        while start < text.len() {
            if start >= tried_to {
                let rest = &text[start..];
                // Any line break will do, as the grid refuses a stretch that ends within quotes.
                let end = Dialect { quotes: false, ..self.dialect }.boundary(rest, STRETCH_BYTES, true);
                let stretch = &rest[..end.unwrap_or(rest.len())];
                tried_to = start + stretch.len();
                if grid.fill(stretch, self.dialect, builders.len()) && !self.may_have_header(stretch) {
                    for (column, builder) in builders.iter_mut().enumerate() {
                        builder.extend(rest, grid.column(column));
                    }
                    start = tried_to;
                    slab.rows += grid.rows();
                    continue;
                }
            }
            let record = self.dialect.record(text, start, &mut fields);
            let bytes = std::mem::replace(&mut start, record.end)..record.end;
            let first = text[bytes.start];
            if (Some(first) == header_start || matches!(first, b'"' | 0xef)) && self.is_header(text, &fields) {
                slab.repeated_headers += 1;
                continue;
            }
            if inspect_all || fields.len() != builders.len() || record.has_stray_quote {
                let line = &text[bytes.clone()];
                if fields.len() == 1 && is_blank(line) {
                    continue;
                }
                let too_long = line.len() > self.dialect.most_record_bytes;
                let fault = self.fault(text, &fields, record.has_stray_quote, is_utf8 || str::from_utf8(line).is_ok());
                if too_long || fault.is_some() {
                    let passed = memchr::memchr_iter(self.dialect.newline, &text[counted_to.0..bytes.start]).count();
                    counted_to = (bytes.start, counted_to.1 + passed as u64);
                    slab.malformed.push(match fault.filter(|_| !too_long) {
                        Some(fault) => Malformed::new(counted_to.1, fault, line),
                        None => Malformed::too_long(counted_to.1, self.dialect.most_record_bytes),
                    });
                    continue;
                }
            }
            for (builder, field) in builders.iter_mut().zip(&fields) {
                match builder {
                    Builder::Skip => {}
                    Builder::Coordinate(column) => column.push(&field.value(text)),
                    Builder::Text(column) => column.push(&field.value(text)),
                }
            }
            slab.rows += 1;
        }
        for builder in builders {
            match builder {
                Builder::Skip => {}
                Builder::Coordinate(column) => {
                    let (values, unreadable) = column.finish();
                    slab.unreadable.extend(unreadable.map(|text| (slab.columns.len(), text)));
                    slab.columns.push(Arc::new(values));
                }
                Builder::Text(column) => slab.columns.push(Arc::new(column.finish()?)),
            }
        }
        Ok(slab)
    }

    fn may_have_header(&self, text: &[u8]) -> bool {
        self.names.iter().any(|name| !name.is_empty())
            && self.names.iter().all(|name| memchr::memmem::find(text, name.as_bytes()).is_some())
    }

    /// Files joined with `cat` have their header, and perhaps its byte order mark, once for each part.
    fn is_header(&self, text: &[u8], fields: &[CsvField]) -> bool {
        let is_name = |(field, name): (&CsvField, &String)| {
            let cell = field.value(text);
            cell.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&cell).trim_ascii() == name.as_bytes()
        };
        let has_names = fields.len() == self.names.len() && fields.iter().zip(self.names).all(is_name);
        has_names && !self.names.concat().is_empty()
    }

    fn fault(&self, text: &[u8], fields: &[CsvField], has_stray_quote: bool, is_utf8: bool) -> Option<LineFault> {
        let width = self.roles.len();
        let problem = if !is_utf8 {
            return Some((ErrorKind::TextEncoding, NOT_UTF8.into(), NAME_THE_ENCODING));
        } else if has_stray_quote {
            "a quote opens a field and does not close it".into()
        } else if fields.len() < width || fields[width..].iter().any(|extra| !extra.value(text).trim_ascii().is_empty())
        {
            format!("the line has {} where the file has {width}", counted(fields.len() as u64, "field"))
        } else {
            let misfit = |(column, wanted): &&(usize, ColumnType)| {
                !wanted.accepts(&fields[*column].value(text), self.decimal_mark)
            };
            let &(column, wanted) = self.checks.iter().find(misfit)?;
            let value = quoted(&String::from_utf8_lossy(&fields[column].value(text)));
            let problem =
                format!("{value} in column {} is not of the ‹types› {}", quoted(&self.names[column]), wanted.name());
            return Some((ErrorKind::TypeMismatch, problem, Malformed::MEND_OR_REJECT));
        };
        Some((ErrorKind::Malformed, problem, Malformed::MEND_OR_REJECT))
    }
}
