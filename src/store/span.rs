//! Ranges of a file with their checksums, so that no damaged byte is ever believed.

use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::{blame_store, damaged};
use crate::error::Result;
use crate::storage::{Location, Reader};

/// The low half of XXH3-64.
pub fn checksum(bytes: &[u8]) -> u32 {
    XxHash3_64::oneshot(bytes) as u32
}

/// Offset, length and checksum; in JSON, an array of the three.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Span(pub u64, pub u64, pub u32);

impl Span {
    pub fn of(offset: u64, bytes: &[u8]) -> Self {
        Self(offset, bytes.len() as u64, checksum(bytes))
    }

    pub fn range(&self) -> Range<u64> {
        self.0..self.0.saturating_add(self.1)
    }

    pub fn check(&self, bytes: &[u8], file: &Location) -> Result<()> {
        match checksum(bytes) == self.2 {
            true => Ok(()),
            false => Err(damaged(file, format!("bytes {:?} are not those that the index records", self.range()))),
        }
    }

    pub fn read(&self, reader: &Reader) -> Result<Bytes> {
        Ok(read_spans(&[*self], reader)?.remove(0))
    }
}

/// On an object store, only a read finds out that a file is missing or of the wrong size.
pub fn read_stored(ranges: &[Range<u64>], reader: &Reader) -> Result<Vec<Bytes>> {
    reader.read_ranges(ranges).map_err(|error| blame_store(reader.location(), error))
}

pub fn read_spans(spans: &[Span], reader: &Reader) -> Result<Vec<Bytes>> {
    let pieces = read_stored(&spans.iter().map(Span::range).collect::<Vec<_>>(), reader)?;
    spans.iter().zip(&pieces).try_for_each(|(span, bytes)| span.check(bytes, reader.location()))?;
    Ok(pieces)
}
