//! Builds a column of short texts without a call to `memcpy` for each.

use std::ops::Range;

use arrow_array::StringArray;
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};

use crate::error::{OrEncoding, Result};

/// A copy of fixed size is a few instructions. What it takes too much is cut off again.
const SHORT: usize = 32;

pub struct TextBuilder {
    bytes: Vec<u8>,
    ends: Vec<i32>,
    null_rows: Vec<usize>,
}

impl TextBuilder {
    pub fn with_capacity(rows: usize, bytes: usize) -> Self {
        let mut ends = Vec::with_capacity(rows + 1);
        ends.push(0);
        Self { bytes: Vec::with_capacity(bytes + SHORT), ends, null_rows: Vec::new() }
    }

    /// An empty cell is null.
    #[inline]
    pub fn push(&mut self, cell: &[u8]) {
        self.null_rows.extend(cell.is_empty().then_some(self.ends.len() - 1));
        self.bytes.extend_from_slice(cell);
        self.ends.push(self.bytes.len() as i32);
    }

    /// Each cell is a text, a place in it, and whether it is valid.
    #[inline(always)]
    pub fn extend<'a>(&mut self, cells: impl ExactSizeIterator<Item = (&'a [u8], Range<u32>, bool)> + Clone) {
        let first_row = self.ends.len() - 1;
        let mut end = self.bytes.len();
        self.bytes.resize(end + cells.clone().map(|(_, cell, _)| cell.len()).sum::<usize>() + SHORT, 0);
        self.ends.resize(first_row + 1 + cells.len(), 0);
        let bytes = &mut self.bytes[..];
        let ends = &mut self.ends[first_row + 1..];
        for (row, ((text, cell, is_valid), own_end)) in cells.zip(ends).enumerate() {
            let text = &text[cell.start as usize..];
            let length = cell.len();
            match text.first_chunk::<SHORT>() {
                Some(window) if length <= SHORT => bytes[end..end + SHORT].copy_from_slice(window),
                _ => copy_long(&mut bytes[end..end + length], &text[..length]),
            }
            end += length;
            *own_end = end as i32;
            if !is_valid {
                self.null_rows.push(first_row + row);
            }
        }
        self.bytes.truncate(end);
    }

    pub fn finish(mut self) -> Result<StringArray> {
        i32::try_from(self.bytes.len()).encoding()?;
        // Budgets count lengths, so little more than that may be held.
        if self.bytes.capacity() > self.bytes.len() * 5 / 4 + SHORT {
            self.bytes = self.bytes.clone();
        }
        let mut nulls = NullBufferBuilder::new_with_len(self.ends.len() - 1);
        self.null_rows.iter().for_each(|&row| nulls.set_bit(row, false));
        StringArray::try_new(OffsetBuffer::new(self.ends.into()), self.bytes.into(), nulls.finish()).encoding()
    }
}

/// Apart, or the compiler joins it with the short copy into one call.
#[inline(never)]
fn copy_long(to: &mut [u8], from: &[u8]) {
    to.copy_from_slice(from);
}
