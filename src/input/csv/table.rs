//! Splits a slab of records into columns.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};

use super::grid::Grid;
use super::records::{CsvField, Dialect, is_blank};
use super::{Header, Malformed, Misfits};
use crate::arrays::TextBuilder;
use crate::error::{ErrorKind, Result};
use crate::input::cells::CoordinateColumn;

/// The fast path takes a stretch of this size or leaves it. With its cells' places, it fits the nearest cache.
const STRETCH_BYTES: usize = 12 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Skip,
    /// Parsed at once, since the sort needs it. Longitude is axis 0.
    Coordinate(usize),
    /// Kept as text. An empty field is null, quoted or not.
    Text,
}

pub struct TableReader<'a> {
    pub dialect: Dialect,
    /// As written in the header.
    pub names: &'a [String],
    pub roles: &'a [Role],
    /// The places of the columns that hold the position as numbers.
    pub coordinates: &'a [usize],
    /// What an earlier reading of the same text has found. These rows are malformed.
    pub misfits: &'a Misfits,
}

#[derive(Default)]
pub struct Slab {
    /// One for each column that is not skipped.
    pub columns: Vec<ArrayRef>,
    /// The text that was no number, by its axis.
    pub unreadable: Vec<(usize, StringArray)>,
    pub rows: usize,
    pub repeated_headers: u64,
    /// Lines of nothing but delimiters.
    pub empty_rows: u64,
    pub malformed: Vec<Malformed>,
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
        let reader = TableReader {
            dialect: self.dialect,
            names: &self.names,
            roles,
            coordinates: &[],
            misfits: &Misfits::new(),
        };
        let slab = reader.read(&text.as_bytes()[self.data_offset..], 0)?;
        let fault = |line| Malformed { remedy: remedy.into(), ..line }.error(file, self.data_line);
        slab.malformed.into_iter().next().map(fault).map_or(Ok(slab.columns), Err)
    }
}

impl TableReader<'_> {
    pub fn read(&self, text: &[u8], lines: usize) -> Result<Slab> {
        // Blank lines take no room, and in a wide table they could ask for far more than the text has.
        let lines = lines.min(text.len() / self.roles.len());
        let builder = |role: &Role| match role {
            Role::Skip => Builder::Skip,
            Role::Coordinate(axis) => Builder::Coordinate(CoordinateColumn::with_capacity(lines + 1, *axis)),
            Role::Text => Builder::Text(TextBuilder::with_capacity(lines + 1, text.len() / self.roles.len())),
        };
        let mut builders: Vec<_> = self.roles.iter().map(builder).collect();
        let is_utf8 = text.is_ascii() || str::from_utf8(text).is_ok();
        let inspect_all =
            !is_utf8 || !self.misfits.is_empty() || builders.len() == 1 || text.len() > self.dialect.most_record_bytes;
        // Only a line that starts as the header does can be the header again.
        let header_start = self.names[0].bytes().next();
        let mut slab = Slab::default();
        let mut fields = Vec::new();
        let mut start = 0;
        let mut misfits = 0;
        let mut counted_to = (0, 1);
        let mut grid = Grid::default();
        let mut tried_to = if inspect_all { text.len() } else { 0 };
        while start < text.len() {
            if start >= tried_to {
                let rest = &text[start..];
                // Any line break will do, as the grid refuses a stretch that ends within quotes.
                let end = Dialect { quote: None, ..self.dialect }.boundary(rest, STRETCH_BYTES, true);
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
            if ([header_start, self.dialect.quote].contains(&Some(first)) || matches!(first, b' ' | 0xef))
                && self.is_header(text, &fields)
            {
                slab.repeated_headers += 1;
                continue;
            }
            let line = &text[bytes.clone()];
            if fields.len() > 1 && fields.iter().all(|field| field.value(text).is_empty()) {
                slab.empty_rows += 1;
                continue;
            }
            let is_odd = record.has_stray_quote || record.has_escaped_quote || self.swallows_lines(line);
            if inspect_all || fields.len() != builders.len() || is_odd {
                if fields.len() == 1 && is_blank(line) {
                    continue;
                }
                let too_long = line.len() > self.dialect.most_record_bytes;
                let fault = self.fault(text, line, &fields, &record).or_else(|| {
                    let (problem, hint) = self.misfits.get(&(slab.rows + misfits)).filter(|_| !too_long)?.clone();
                    misfits += 1;
                    Some((ErrorKind::TypeMismatch, problem, hint + Malformed::MEND_OR_REJECT))
                });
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
                    let axis = column.axis();
                    let (values, unreadable) = column.finish();
                    slab.unreadable.extend(unreadable.map(|text| (axis, text)));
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
        let has_names = self.has_width(text, fields) && fields.iter().zip(self.names).all(is_name);
        has_names && !self.names.concat().is_empty()
    }
}
