//! Counts a group's distinct values, which come as a list from each piece: in a hash table while that fits, else by a sort.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::records::{Payload, RecordSorter, Records};
use crate::error::Result;
use crate::runtime::Runtime;

/// A longer list is cut into several, so that records stay of a like size.
pub const LIST_BYTES: usize = 8 << 10;
/// What the table takes for an entry as it grows.
const ENTRY_BYTES: usize = 48;

/// A list is such entries, each a length and a value, and no two the same. No entry starts with another.
pub fn push_entry(list: &mut Vec<u8>, value: &[u8]) {
    list.extend((value.len() as u32).to_le_bytes());
    list.extend_from_slice(value);
}

#[inline]
fn take_entry<'a>(list: &mut Payload<'a>) -> Result<&'a [u8]> {
    let length = u32::from_le_bytes(Payload(list.0).array()?);
    list.bytes(size_of::<u32>() + length as usize)
}

pub struct DistinctCounter<'a> {
    runtime: &'a Runtime,
    /// Most groups have one list, which needs no table.
    first: Vec<u8>,
    entries: Vec<u8>,
    /// Where each is in `entries`.
    table: HashTable<std::ops::Range<usize>>,
    hasher: RandomState,
    overflow: Option<RecordSorter<'a>>,
}

impl<'a> DistinctCounter<'a> {
    pub fn new(runtime: &'a Runtime) -> Self {
        let (table, hasher) = Default::default();
        Self { runtime, first: Vec::new(), entries: Vec::new(), table, hasher, overflow: None }
    }

    pub fn add(&mut self, list: &[u8]) -> Result<()> {
        if self.first.is_empty() && self.table.is_empty() && self.overflow.is_none() {
            list.clone_into(&mut self.first);
            return Ok(());
        }
        let mut first = std::mem::take(&mut self.first);
        self.insert(&first)?;
        first.clear();
        self.first = first;
        self.insert(list)?;
        let is_full = (self.entries.len() + ENTRY_BYTES * self.table.len()) as u64 > self.runtime.memory / 8;
        if is_full { self.spill() } else { Ok(()) }
    }

    fn insert(&mut self, list: &[u8]) -> Result<()> {
        let (Self { entries, table, hasher, .. }, mut list) = (self, Payload(list));
        while !list.0.is_empty() {
            let entry = take_entry(&mut list)?;
            let hash = hasher.hash_one(entry);
            if table.find(hash, |own| entries[own.clone()] == *entry).is_none() {
                entries.extend_from_slice(entry);
                let place = entries.len() - entry.len()..entries.len();
                table.insert_unique(hash, place, |own| hasher.hash_one(&entries[own.clone()]));
            }
        }
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        let mut records = Records::default();
        self.table.drain().for_each(|own| records.push(&[&self.entries[own]]));
        self.entries.clear();
        let sorter = self.overflow.take().map_or_else(|| RecordSorter::new(self.runtime), Ok)?;
        self.overflow.insert(sorter).push(records.finish()?)
    }

    /// Of all the lists since the last call.
    pub fn count(&mut self) -> Result<u64> {
        (self.overflow.is_some() && !self.table.is_empty()).then(|| self.spill()).transpose()?;
        let (mut count, mut only) = (self.table.len() as u64, Payload(&self.first));
        while !only.0.is_empty() {
            take_entry(&mut only)?;
            count += 1;
        }
        // Clearing a large table for each of many small groups would take longer than counting them.
        if self.table.capacity() > 16 * (self.table.len() + 64) {
            self.table = HashTable::new();
        }
        self.table.clear();
        self.entries.clear();
        self.first.clear();
        let Some(sorter) = self.overflow.take() else { return Ok(count) };
        let mut last = Vec::new();
        let take = |entry: &[u8], _: Payload| {
            count += u64::from(last != entry);
            entry.clone_into(&mut last);
            Ok(())
        };
        sorter.for_each(take).map(|_| count)
    }
}
