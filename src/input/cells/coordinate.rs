//! Coordinates written as text.

use std::ops::Range;

use arrow_array::{Float64Array, StringArray};
use arrow_buffer::NullBuffer;

use super::parse_sexagesimal;
use super::typed::parse_double;
use crate::geometry::Isa;

/// Whether a cell is one of the usual ways to write "no value".
pub fn is_missing(cell: &[u8]) -> bool {
    const WORDS: [&str; 11] = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-"];
    let cell = cell.trim_ascii();
    let is_zero_date = cell.first_chunk::<10>().is_some_and(|date| {
        [b"0000-00-00", b"0000/00/00", b"00/00/0000", b"00.00.0000", b"00-00-0000"].contains(&date)
    });
    is_zero_date || WORDS.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

/// Decimal degrees, with a point or a comma, and perhaps padding, a degree sign, wide digits, or a minus as a
/// typesetter or an accountant writes it.
pub fn parse_coordinate(cell: &[u8]) -> Option<f64> {
    parse_double(cell).or_else(|| {
        let cell = str::from_utf8(cell).ok()?.trim().trim_end_matches('°');
        let narrow = |letter| match letter {
            '\u{2212}' => '-',
            '－'..='９' => char::from((u32::from(letter) - 0xfee0) as u8),
            other => other,
        };
        let cell: String = cell.chars().map(narrow).collect();
        match cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).or(cell.strip_suffix('-')) {
            Some(size) => {
                parse_double(format!("-{size}").as_bytes()).filter(|_| !size.contains(',') || !cell.starts_with('('))
            }
            None => parse_double(cell.as_bytes()),
        }
    })
}

/// As [`parse_coordinate`], or with minutes, seconds or a hemisphere of that axis. Longitude is axis 0.
fn parse_on_axis(cell: &[u8], axis: usize) -> Option<f64> {
    parse_coordinate(cell).or_else(|| {
        let (degrees, own_axis) = parse_sexagesimal(&str::from_utf8(cell).ok()?.trim().replace('\u{2212}', "-"))?;
        own_axis.is_none_or(|own| own == axis).then_some(degrees)
    })
}

/// Collects a column of coordinates, and any text in it that is neither a number nor "no value".
pub struct CoordinateColumn {
    values: Vec<f64>,
    gaps: Gaps,
}

#[derive(Default)]
struct Gaps {
    axis: usize,
    null_rows: Vec<usize>,
    unreadable: Vec<(usize, String)>,
}

impl Gaps {
    /// The cell's number or else, with the row noted, zero.
    #[inline]
    fn read(&mut self, cell: &[u8], row: usize) -> f64 {
        parse_on_axis(cell, self.axis).unwrap_or_else(|| {
            self.null_rows.push(row);
            if !is_missing(cell) {
                self.unreadable.push((row, String::from_utf8_lossy(cell).into()));
            }
            0.0
        })
    }
}

impl CoordinateColumn {
    pub fn with_capacity(rows: usize, axis: usize) -> Self {
        Self { values: Vec::with_capacity(rows), gaps: Gaps { axis, ..Gaps::default() } }
    }

    pub fn of(cells: &StringArray, axis: usize) -> Self {
        let mut column = Self::with_capacity(cells.iter().len(), axis);
        cells.iter().for_each(|cell| column.push(cell.unwrap_or_default().as_bytes()));
        column
    }

    pub fn axis(&self) -> usize {
        self.gaps.axis
    }

    #[inline]
    pub fn push(&mut self, cell: &[u8]) {
        self.values.push(self.gaps.read(cell, self.values.len()));
    }

    /// Adds the cells at those places in `text`.
    pub fn extend(&mut self, text: &[u8], cells: &[Range<u32>]) {
        let first_row = self.values.len();
        if Isa::best().short_decimals(text, cells, &mut self.values) {
            return;
        }
        for ((row, value), cell) in self.values.iter_mut().enumerate().skip(first_row).zip(cells) {
            if value.is_nan() {
                *value = self.gaps.read(&text[cell.start as usize..cell.end as usize], row);
            }
        }
    }

    /// The numbers and, if there was any, the unreadable text in the rows where it stood.
    pub fn finish(self) -> (Float64Array, Option<StringArray>) {
        let rows = self.values.len();
        let Gaps { null_rows, unreadable, .. } = self.gaps;
        let nulls = (!null_rows.is_empty()).then(|| {
            let mut valid = vec![true; rows];
            null_rows.iter().for_each(|&row| valid[row] = false);
            NullBuffer::from(valid)
        });
        let text = (!unreadable.is_empty()).then(|| {
            let mut cells = vec![None; rows];
            unreadable.iter().for_each(|(row, text)| cells[*row] = Some(text.as_str()));
            StringArray::from(cells)
        });
        (Float64Array::new(self.values.into(), nulls), text)
    }
}
