//! What can be wrong with a line.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::TableReader;
use super::records::{CsvField, CsvRecord, Dialect, is_blank};
use crate::error::{Error, ErrorKind, Place};
use crate::input::cells::{is_missing, parse_coordinate};
use crate::input::limits::{MAX_COLUMNS, many_columns};
use crate::input::text::{NAME_THE_ENCODING, NOT_UTF8};
use crate::words::{counted, size};

/// The rows with a value that does not fit its column, each with the problem and how the remedy starts.
pub type Misfits = BTreeMap<usize, (String, String)>;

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
pub type LineFault = (ErrorKind, String, String);

impl Malformed {
    pub const MEND_OR_REJECT: &'static str = "correct it, or set such lines aside with ‹rejects=FILE›";

    pub fn too_long(line: u64, limit: usize) -> Self {
        let problem = format!("the line is longer than the limit of {}", size(limit as u64));
        let remedy = "check that this is a text file with one record to a line".into();
        Self { kind: ErrorKind::Malformed, line, problem, remedy, text: None }
    }

    pub fn new(line: u64, (kind, problem, remedy): LineFault, text: &[u8]) -> Self {
        Self { line, kind, problem, remedy, text: Some(text.into()) }
    }

    pub fn error(&self, file: &dyn std::fmt::Display, lines_before: u64) -> Error {
        self.kind.in_file(file, &self.problem, &self.remedy).at(Place::Line(lines_before + self.line))
    }
}

impl TableReader<'_> {
    /// `line` is the part of `text` that `record` has split into `fields`.
    pub(super) fn fault(&self, text: &[u8], line: &[u8], fields: &[CsvField], record: &CsvRecord) -> Option<LineFault> {
        let Dialect { quote, is_quoting_known, .. } = self.dialect;
        let width = self.roles.len();
        let problem = if str::from_utf8(line).is_err() {
            return Some((ErrorKind::TextEncoding, NOT_UTF8.into(), NAME_THE_ENCODING.into()));
        } else if record.has_stray_quote {
            "a quote opens a field and does not close it".into()
        } else if !self.has_width(text, fields) && fields.len() > MAX_COLUMNS {
            many_columns()
        } else if !self.has_width(text, fields) {
            format!("the line has {} where the file has {width}", counted(fields.len() as u64, "field"))
        } else if record.has_escaped_quote && !is_quoting_known {
            "a field goes on after its closing quote".into()
        } else if self.swallows_lines(line) {
            let remedy = "if quotes are plain text in this file, give ‹quote=none›; if it is one field, ‹quote=\"›";
            let problem = "a quote opens a field that takes in lines which look like rows of their own";
            return Some((ErrorKind::Malformed, problem.into(), remedy.into()));
        } else {
            return None;
        };
        let hint = match quote.filter(|_| !is_quoting_known) {
            Some(quote) if memchr::memmem::find(line, &[b'\\', quote]).is_some() => {
                "if a backslash escapes quotes in this file, give ‹escape=\\›; else "
            }
            Some(quote) if line.contains(&quote) => "if quotes are plain text in this file, give ‹quote=none›; else ",
            _ => "",
        };
        Some((ErrorKind::Malformed, problem, format!("{hint}{}", Malformed::MEND_OR_REJECT)))
    }

    pub(super) fn has_width(&self, text: &[u8], fields: &[CsvField]) -> bool {
        let extra = fields.get(self.roles.len()..);
        extra.is_some_and(|extra| extra.iter().all(|field| field.value(text).trim_ascii().is_empty()))
    }

    /// Whether a record's first line and its last would each be a row, if their quotes were plain text.
    pub(super) fn swallows_lines(&self, record: &[u8]) -> bool {
        let Dialect { newline, is_quoting_known, is_quoting_usual, .. } = self.dialect;
        if is_quoting_known
            || is_quoting_usual
            || self.roles.len() == 1
            || memchr::memchr(newline, record.trim_ascii_end()).is_none()
        {
            return false;
        }
        let is_row = |line: &[u8]| {
            let mut fields = Vec::new();
            Dialect { quote: None, ..self.dialect }.record(line, 0, &mut fields);
            let is_coordinate = |cell: &[u8]| is_missing(cell) || parse_coordinate(cell).is_some();
            fields.len() == self.roles.len()
                && self.coordinates.iter().all(|&place| is_coordinate(&fields[place].value(line)))
        };
        let mut lines = record.split(|&byte| byte == newline).filter(|line| !is_blank(line));
        lines.next().is_some_and(is_row) && lines.next_back().is_some_and(is_row)
    }
}
