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

    #[inline(always)]
    pub fn push(&mut self, source: &[u8], cell: Range<usize>, is_valid: bool) {
        let end = self.bytes.len() + cell.len();
        match source[cell.start..].first_chunk::<SHORT>() {
            Some(window) if cell.len() <= SHORT => {
                self.bytes.extend_from_slice(window);
                self.bytes.truncate(end);
            }
            _ => self.bytes.extend_from_slice(&source[cell]),
        }
        if !is_valid {
            self.null_rows.push(self.ends.len() - 1);
        }
        self.ends.push(end as i32);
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
