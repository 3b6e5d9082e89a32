//! Finds the delimiter and the header line in the first lines of a file.

use std::collections::{HashMap, HashSet};

use super::records::{Dialect, is_blank};

const DELIMITERS: [u8; 4] = *b",;\t|";
const MAX_TITLE_LINES: usize = 100;
const SAMPLE_ROWS: usize = 100;
/// Fewer could be stray quotes.
const MIN_QUOTED_ROWS: usize = 10;

type Recogniser<'a> = &'a dyn Fn(&[String], &[&[String]]) -> bool;

pub struct HeaderHints<'a> {
    pub delimiter: Option<u8>,
    pub has_header: bool,
    /// With no header: the columns' names, if the user has given them.
    pub names: &'a [String],
    /// Whether spaces may part the fields, if nothing else does.
    pub may_be_spaces: bool,
    /// All but the delimiter and the line break.
    pub dialect: Dialect,
    /// Whether these names, above these rows, are what the caller is looking for.
    pub recognise: Recogniser<'a>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    pub dialect: Dialect,
    /// Trimmed, but perhaps empty or repeated.
    pub names: Vec<String>,
    pub is_utf8: bool,
    /// The first rows that have a field for each name.
    pub sample: Vec<Vec<String>>,
    /// The bytes and the lines before the first row.
    pub data_offset: usize,
    pub data_line: u64,
    pub title_lines: usize,
    /// The bytes and the lines before the second row.
    second_row: (usize, u64),
}

/// Whether the header was recognised, whether the rows split evenly, and how many names and rows there are.
type Score = (bool, bool, usize, usize);

struct CandidateLine {
    bytes: std::ops::Range<usize>,
    cells: Vec<String>,
}

impl Header {
    /// For a text that is all in memory.
    pub fn of_text(text: &str, most_record_bytes: usize, recognise: Recogniser) -> Option<Self> {
        let dialect = Dialect { is_quoting_known: true, most_record_bytes, ..Dialect::COMMAS };
        let hints =
            HeaderHints { delimiter: None, has_header: true, names: &[], may_be_spaces: false, dialect, recognise };
        Self::find(text.as_bytes(), true, &hints)
    }

    /// `head` is the start of the file, or all of it if `is_all`. `None` if it has no record.
    pub fn find(head: &[u8], is_all: bool, hints: &HeaderHints) -> Option<Self> {
        let lone_returns = || head.windows(2).filter(|pair| pair[0] == b'\r' && !b"\r\n".contains(&pair[1])).count();
        let line_feeds = || memchr::memchr_iter(b'\n', head).count();
        let first_break =
            memchr::memchr2(b'\r', b'\n', head).filter(|&at| head[at] == b'\r' && head.get(at + 1) != Some(&b'\n'));
        let newline = if first_break.is_some() && lone_returns() >= line_feeds() { b'\r' } else { b'\n' };
        // Excel's own way to name the delimiter.
        let (declared, start) = match head {
            [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] => (Some(*delimiter), 5),
            _ => (None, 0),
        };
        let most_lines = SAMPLE_ROWS + if hints.has_header { MAX_TITLE_LINES } else { 0 };
        let reading = |delimiter, is_spaced| {
            let dialect = Dialect { delimiter, newline, is_spaced, ..hints.dialect };
            Self::read(head, lines(head, start, is_all, dialect, most_lines), dialect, hints)
        };
        let is_even = |((_, is_even, ..), _): &(Score, Self)| *is_even;
        let by_spaces =
            |order: [bool; 2]| order.into_iter().filter_map(|is_aligned| reading(b' ', is_aligned)).find(is_even);
        let best = match hints.delimiter.or(declared) {
            Some(b' ') => by_spaces([false, true]).or_else(|| reading(b' ', false)),
            Some(delimiter) => reading(delimiter, false),
            None => {
                // All those that do not occur would read it alike, as one column.
                let (present, absent): (Vec<_>, Vec<_>) =
                    DELIMITERS.iter().partition(|delimiter| head.contains(delimiter));
                let mut readings: Vec<_> =
                    present.into_iter().filter_map(|delimiter| reading(delimiter, false)).collect();
                let is_sure = |((is_known, is_even, ..), _): &(Score, Self)| {
                    *is_even && (*is_known || hints.names.is_empty() && !hints.has_header)
                };
                if hints.may_be_spaces && !readings.iter().any(is_sure) {
                    let has_numbers =
                        |row: &Vec<String>| row.iter().filter(|cell| cell.parse::<f64>().is_ok()).count() >= 2;
                    let is_table =
                        |((is_known, ..), header): &(Score, Self)| *is_known || header.sample.iter().any(has_numbers);
                    readings.extend(by_spaces([true, false]).filter(is_table));
                }
                if !readings.iter().any(is_sure) {
                    readings.extend(absent.first().and_then(|&delimiter| reading(delimiter, false)));
                }
                // Of equals, `max_by_key` takes the last.
                readings.into_iter().rev().max_by_key(|(score, _)| *score)
            }
        };
        best.map(|(_, header)| header)
    }

    /// Of one line in its dialect, trimmed.
    pub fn cells_of(&self, line: &str) -> Vec<String> {
        lines(line.as_bytes(), 0, true, self.dialect, 1).pop().map_or_else(Vec::new, |line| line.cells)
    }

    /// Takes the first row as part of the header.
    pub fn pass_over_first_row(&mut self) {
        (self.data_offset, self.data_line) = self.second_row;
        self.sample.remove(0);
    }

    /// The header under one dialect, and how well the file reads that way.
    fn read(
        head: &[u8],
        mut lines: Vec<CandidateLine>,
        dialect: Dialect,
        hints: &HeaderHints,
    ) -> Option<(Score, Self)> {
        let is_named = |line: &CandidateLine| (hints.recognise)(&line.cells, &[]);
        let likely = lines.iter().take(MAX_TITLE_LINES).position(is_named).unwrap_or(0);
        if let Some([line, rows @ ..]) = lines.get_mut(likely..).filter(|_| hints.has_header) {
            fit_to_rows(line, rows, head);
        }
        let candidates = || (0..lines.len().min(MAX_TITLE_LINES)).filter(|_| hints.has_header);
        let rows_below = |index: usize| rows_of(lines[index].cells.len(), &lines[index + 1..]);
        let fits_most_below = |index: usize| 2 * rows_below(index).len() >= SAMPLE_ROWS.min(lines.len() - index - 1);
        let is_known = |index: &usize| (hints.recognise)(&lines[*index].cells, &rows_below(*index));
        let mut known = candidates().filter(is_known).take(3).peekable();
        let first_known = known.peek().copied();
        let recognised = known.find(|&index| fits_most_below(index)).or(first_known);
        let is_full =
            |line: &CandidateLine| 2 * line.cells.iter().filter(|cell| !cell.is_empty()).count() > line.cells.len();
        let plausible = || candidates().find(|&index| is_full(&lines[index]) && fits_most_below(index));
        let index = recognised.or_else(plausible).unwrap_or(0);

        let line = lines.get(index)?;
        let (mut names, data_offset, rows) = match hints.has_header {
            true => (line.cells.clone(), line.bytes.end, &lines[index + 1..]),
            false => (vec![String::new(); line.cells.len()], line.bytes.start, &lines[..]),
        };
        let has_named_width = !hints.names.is_empty() && !rows_of(hints.names.len(), &lines[..1]).is_empty();
        if has_named_width {
            names[..hints.names.len()].clone_from_slice(hints.names);
        }
        let sample = rows_of(names.len(), rows);
        // Decimal commas split evenly too, but into fields that still hold the true delimiter.
        let holds_delimiter = |cell: &String| cell.bytes().any(|byte| DELIMITERS[1..].contains(&byte));
        let fits_evenly = 2 * sample.len() >= rows.len().min(SAMPLE_ROWS);
        let is_even = names.len() > 1 && fits_evenly && !line.cells.iter().any(holds_delimiter);
        let mut later_fields = head[line.bytes.clone()].split(|&byte| byte == dialect.delimiter).skip(1);
        let is_spaced = names.len() > 1 && later_fields.all(|field| field.starts_with(b" "));
        let has_quote =
            |line: &&CandidateLine| dialect.quote.is_some_and(|quote| head[line.bytes.clone()].contains(&quote));
        let quoted_rows = rows.iter().filter(has_quote).count();
        let is_quoting_usual =
            (hints.has_header && has_quote(&line)) || quoted_rows >= MIN_QUOTED_ROWS.max(rows.len() / 2);
        let lines_before = |offset| memchr::memchr_iter(dialect.newline, &head[..offset]).count() as u64;
        let second_row = rows.first().map_or(data_offset, |row| row.bytes.end);
        let header = Self {
            dialect: Dialect { is_spaced: is_spaced || dialect.is_spaced, is_quoting_usual, ..dialect },
            is_utf8: !hints.has_header || str::from_utf8(&head[line.bytes.clone()]).is_ok(),
            data_offset,
            data_line: lines_before(data_offset),
            second_row: (second_row, lines_before(second_row)),
            title_lines: index,
            names,
            sample: sample.into_iter().map(<[_]>::to_vec).collect(),
        };
        Some(((recognised.is_some() || has_named_width, is_even, header.names.len(), header.sample.len()), header))
    }
}

/// Mends a header that ends in a delimiter where the rows do not, or has no name for the rows' own names, as R's has not.
fn fit_to_rows(header: &mut CandidateLine, rows: &[CandidateLine], head: &[u8]) {
    let names = &mut header.cells;
    let filled = |cells: &[String]| cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
    let width = filled(names);
    if width > 1
        && rows.iter().any(|row| row.cells.len() == width)
        && rows.iter().all(|row| filled(&row.cells) <= width)
    {
        names.truncate(width);
    }
    let mut seen = HashSet::new();
    let is_longer = |row: &CandidateLine| row.cells.len() == names.len() + 1 && seen.insert(row.cells[0].clone());
    if !rows.iter().all(is_longer) || rows.iter().all(|row| filled(&row.cells) <= names.len()) {
        return;
    }
    // The name that is missing could as well be the last.
    let is_numbered = |row: &CandidateLine| head[row.bytes.start] == b'"' && row.cells[0].parse::<u64>().is_ok();
    let has_degrees = |pair: [usize; 2], shift: usize| {
        let is_degrees = |cell: &String| cell.contains(['.', ',']) && cell.replace(',', ".").parse::<f64>().is_ok();
        pair.iter().all(|place| rows.iter().any(|row| is_degrees(&row.cells[place + shift])))
    };
    let is_shifted = match crate::arrays::only_pair(names) {
        Some(pair) if has_degrees(pair, 0) != has_degrees(pair, 1) => has_degrees(pair, 1),
        _ => rows.iter().all(is_numbered),
    };
    if is_shifted {
        names.insert(0, String::new());
    }
}

/// The first lines that have a cell for each of `width` names, and nothing beyond.
fn rows_of(width: usize, lines: &[CandidateLine]) -> Vec<&[String]> {
    let fits = |line: &&CandidateLine| line.cells.len() >= width && line.cells[width..].iter().all(String::is_empty);
    lines.iter().filter(fits).take(SAMPLE_ROWS).map(|line| &line.cells[..width]).collect()
}

fn lines(head: &[u8], mut start: usize, is_all: bool, dialect: Dialect, most: usize) -> Vec<CandidateLine> {
    let mut lines = Vec::new();
    let mut fields = Vec::new();
    while start < head.len() && lines.len() < most {
        let end = dialect.record(head, start, &mut fields).end;
        if (is_all || end < head.len()) && !is_blank(&head[start..end]) {
            let cells = fields
                .iter()
                .map(|field| String::from_utf8_lossy(&field.value(head)).trim_matches('\0').trim().to_owned());
            let line = CandidateLine { bytes: start..end, cells: cells.collect() };
            lines.extend(
                Some(line).filter(|line| line.cells.len() == 1 || line.cells.iter().any(|cell| !cell.is_empty())),
            );
        }
        start = end;
    }
    lines
}

/// An empty name becomes `column3` by its place; a repeated one `name_2`, `name_3` and so on.
pub fn unique_names(names: &[String]) -> Vec<String> {
    let written: HashSet<_> = names.iter().map(|name| name.to_lowercase()).collect();
    let mut taken = HashSet::new();
    let mut repeats = HashMap::new();
    let unique = |(index, name): (usize, &String)| {
        let base = if name.is_empty() { format!("column{}", index + 1) } else { name.clone() };
        let mut candidate = base.clone();
        let repeat = repeats.entry(base.to_lowercase()).or_insert(1);
        loop {
            let key = candidate.to_lowercase();
            if (candidate == *name || !written.contains(&key)) && taken.insert(key) {
                break;
            }
            *repeat += 1;
            candidate = format!("{base}_{repeat}");
        }
        candidate
    };
    names.iter().enumerate().map(unique).collect()
}
