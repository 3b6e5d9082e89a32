//! The fast path: finds all the cells of a stretch of ordinary records at once. Each column is then
//! read in a loop of its own, where no cell has to wait for the end of the one before.

use std::ops::Range;

use wide::u8x16;

use super::records::Dialect;
use crate::geometry::{Isa, Level, for_each_isa};

const BLOCK: usize = 64;

#[derive(Default)]
pub struct Grid {
    /// Where each cell starts, row by row, and where the next would.
    starts: Vec<u32>,
    /// The places of the values, column by column.
    cells: Vec<Range<u32>>,
    rows: usize,
}

#[derive(Default)]
struct ValueStatistics {
    quotes: usize,
    newlines: usize,
    has_quoted_newline: bool,
}

impl Grid {
    /// Whether `text` is whole records of `width` cells, with no quote but those around a whole cell
    /// on one line, and no row that is all empty.
    /// If so, the cells are those that [`Dialect::record`] would give.
    pub fn fill(&mut self, text: &[u8], dialect: Dialect, width: usize) -> bool {
        let has_escape = dialect.escape.is_some_and(|escape| memchr::memchr(escape, text).is_some());
        if (dialect.is_spaced && !dialect.is_aligned()) || has_escape || u32::try_from(text.len()).is_err() {
            return false;
        }
        let ValueStatistics { mut quotes, newlines: rows, has_quoted_newline } =
            Isa::best().find_cells(text, dialect, &mut self.starts);
        let starts = &self.starts[..];
        let cells = &mut self.cells;
        if has_quoted_newline
            || starts.len() != rows * width + 1
            || starts[rows * width] as usize != text.len()
            || (1..rows + 1).any(|row| text[starts[row * width] as usize - 1] != dialect.newline)
        {
            return false;
        }
        cells.clear();
        for column in 0..width {
            let records = starts[..rows * width].chunks_exact(width).zip(starts[1..].chunks_exact(width));
            cells.extend(records.map(move |(starts, nexts)| starts[column]..nexts[column] - 1));
        }
        let bytes = |cell: &Range<u32>| &text[cell.start as usize..cell.end as usize];
        if memchr::memchr(b'\r', text).is_some() {
            for cell in &mut cells[(width - 1) * rows..] {
                cell.end -= bytes(cell).iter().rev().take_while(|&&byte| byte == b'\r').count() as u32;
            }
        }
        if quotes > 0 {
            let is_quoted =
                |cell: &[u8]| matches!(cell, [first, .., last] if first == last && Some(*first) == dialect.quote);
            for cell in cells.iter_mut().filter(|cell| is_quoted(bytes(cell))) {
                *cell = cell.start + 1..cell.end - 1;
                quotes -= 2;
            }
        }
        self.rows = rows;
        let has_empty = |cells: &[Range<u32>]| cells.iter().fold(false, |any, cell| any | (cell.start == cell.end));
        let is_empty = |row: usize| (0..width).all(|column| self.column(column)[row].is_empty());
        let is_odd = match dialect.is_aligned() {
            true => has_empty(&self.cells),
            false => has_empty(self.column(0)) && (0..rows).any(is_empty),
        };
        quotes == 0 && !is_odd
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The places of a column's values in the text that filled the grid.
    pub fn column(&self, column: usize) -> &[Range<u32>] {
        &self.cells[column * self.rows..][..self.rows]
    }
}

for_each_isa! {
    /// Takes every quote to open or close a cell, which is for the caller to check.
    fn find_cells(text: &[u8], dialect: Dialect, starts: &mut Vec<u32>) -> ValueStatistics {
        let (blocks, rest) = text.as_chunks::<BLOCK>();
        let mut last = [0; BLOCK];
        let mut census = ValueStatistics::default();
        let mut is_in_quotes = 0;
        last[..rest.len()].copy_from_slice(rest);
        starts.clear();
        starts.push(0);
        for (index, block) in blocks.iter().chain([&last]).enumerate() {
            let present = if index < blocks.len() { u64::MAX } else { (1 << rest.len()) - 1 };
            let quotes = if let Some(quote) = dialect.quote { places_of(quote, block) } else { 0 };
            let mut quoted = is_in_quotes;
            if quotes != 0 {
                quoted ^= [1, 2, 4, 8, 16, 32].into_iter().fold(quotes, |odd, reach| odd ^ odd << reach);
                is_in_quotes = 0u64.wrapping_sub(quoted >> 63);
                census.quotes += quotes.count_ones() as usize;
            }
            let newlines = places_of(dialect.newline, block);
            census.has_quoted_newline |= newlines & quoted != 0;
            let mut ends = (places_of(dialect.delimiter, block) & !quoted & present) | newlines;
            census.newlines += newlines.count_ones() as usize;
            // Eight at a time, with the excess cut off again, so that the loop's end is seldom mispredicted.
            let length = starts.len() + ends.count_ones() as usize;
            while ends != 0 {
                starts.extend([(); 8].map(|()| {
                    let place = ends.trailing_zeros();
                    ends &= ends.wrapping_sub(1);
                    (index * BLOCK) as u32 + place + 1
                }));
            }
            starts.truncate(length);
        }
        census
    }
}

/// A bit for each byte that is the wanted one.
#[inline(always)]
fn places_of(wanted: u8, block: &[u8; BLOCK]) -> u64 {
    let places = |bytes: &[u8; 16]| u64::from(u8x16::from_array(*bytes).simd_eq(u8x16::splat(wanted)).to_bitmask());
    block.as_chunks().0.iter().rev().fold(0, |later, bytes| later << 16 | places(bytes))
}

#[cfg(test)]
mod tests {
    use super::super::tests::COMMAS;
    use super::*;

    #[test]
    fn what_the_fast_path_takes_it_reads_as_the_full_one_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut grid = Grid::default();
        let mut taken = 0;
        let litter = ["\"", "\"a\"", "\"\"", "\r", "\n", ",", " ", "é", "\0", "\\"];
        for _ in 0..20_000 {
            let odd = [
                Dialect { newline: b'\r', ..COMMAS },
                Dialect { quote: None, ..COMMAS },
                Dialect { escape: Some(b'\\'), ..COMMAS },
                Dialect { delimiter: b' ', is_spaced: true, ..COMMAS },
            ];
            let dialect = odd.get(rng.usize(..10)).copied().unwrap_or(COMMAS);
            let width = rng.usize(2..5);
            let mut text = String::new();
            for index in 1..=width * rng.usize(1..6) {
                let digits = "7".repeat(rng.usize(..20));
                let mut cell = if rng.u8(..3) == 0 { format!("\"{digits}\"") } else { digits };
                while rng.u8(..8) == 0 {
                    let ends = [0, cell.len(), cell.floor_char_boundary(rng.usize(..=cell.len()))];
                    cell.insert_str(ends[rng.usize(..3)], litter[rng.usize(..litter.len())]);
                }
                text.extend(
                    cell.chars()
                        .chain([if index % width == 0 { dialect.newline } else { dialect.delimiter }].map(char::from)),
                );
            }
            let case = &text;
            let text = text.as_bytes();
            if !grid.fill(text, dialect, width) {
                continue;
            }
            for isa in Isa::available() {
                let mut starts = Vec::new();
                isa.find_cells(text, dialect, &mut starts);
                assert_eq!(starts, grid.starts, "{case:?} with {isa:?}");
            }
            let mut start = 0;
            let mut fields = Vec::new();
            for row in 0..grid.rows() {
                let record = dialect.record(text, start, &mut fields);
                let full: Vec<_> = fields.iter().map(|field| field.value(text)).collect();
                let cells = (0..width).map(|column| &grid.column(column)[row]);
                let fast: Vec<_> = cells.map(|cell| &text[cell.start as usize..cell.end as usize]).collect();
                assert!(full == fast && !record.has_stray_quote, "{case:?}");
                start = record.end;
            }
            assert_eq!(start, text.len(), "{case:?}");
            taken += 1;
        }
        assert!((8_000..16_000).contains(&taken), "{taken}");
    }
}
