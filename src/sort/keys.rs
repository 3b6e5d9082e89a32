//! The key column: `UInt64` along a curve, or `Binary` for any other order.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{Field, Schema};

use super::gather::Gatherer;
use super::radix;
use crate::arrays;
use crate::error::{OrEncoding, Result};
use crate::geometry::{Isa, Level, for_each_isa};

const SEARCH_STEP: usize = 64;

/// One key, as bytes that compare as the key does.
pub type KeyBytes = Vec<u8>;

fn column(batch: &RecordBatch) -> &ArrayRef {
    batch.column(batch.num_columns() - 1)
}

/// The rows with the keys as one more column.
pub fn with_keys(rows: &RecordBatch, keys: ArrayRef) -> Result<RecordBatch> {
    let key_field = Arc::new(Field::new("", keys.data_type().clone(), false));
    let schema = Schema::new([&rows.schema_ref().fields()[..], &[key_field]].concat());
    arrays::batch(Arc::new(schema), [rows.columns(), &[keys]].concat(), rows.num_rows())
}

pub fn without_keys(batch: &RecordBatch) -> Result<(RecordBatch, ArrayRef)> {
    Ok((batch.project(&(0..batch.num_columns() - 1).collect::<Vec<_>>()).encoding()?, column(batch).clone()))
}

pub fn at(batch: &RecordBatch, row: usize) -> KeyBytes {
    match column(batch).as_primitive_opt::<UInt64Type>() {
        Some(numbers) => numbers.value(row).to_be_bytes().into(),
        None => column(batch).as_binary::<i32>().value(row).into(),
    }
}

/// How many rows of a sorted batch are below `limit`, or not above it if `inclusive`.
pub fn rows_before(batch: &RecordBatch, limit: &[u8], inclusive: bool) -> usize {
    let is_before = |key: &[u8]| key < limit || (inclusive && key == limit);
    if let Some(numbers) = column(batch).as_primitive_opt::<UInt64Type>() {
        let limit = u64::from_be_bytes(limit.try_into().unwrap_or_default());
        let keys = numbers.values();
        let is_before = |&key: &u64| key < limit || (inclusive && key == limit);
        // Few are, and a search from the middle would miss the cache at each step.
        let start = keys.iter().step_by(SEARCH_STEP).skip(1).take_while(|key| is_before(key)).count() * SEARCH_STEP;
        return start + keys[start..keys.len().min(start + SEARCH_STEP)].partition_point(is_before);
    }
    let keys = column(batch).as_binary::<i32>();
    let mut low = 0;
    let mut high = keys.len();
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if is_before(keys.value(middle)) { (middle + 1, high) } else { (low, middle) };
    }
    low
}

/// Batches of one schema, with the stable order of their rows.
#[derive(Default)]
pub struct Sorted {
    batches: Vec<RecordBatch>,
    columns: Vec<Gatherer>,
    /// The low bits of each hold a batch's index, above `row_bits` bits of a row in it.
    order: Vec<u64>,
    row_bits: u32,
    place_mask: u64,
}

#[inline(always)]
fn place(entry: u64, place_mask: u64, row_bits: u32) -> (usize, usize) {
    (((entry & place_mask) >> row_bits) as usize, (entry & ((1 << row_bits) - 1)) as usize)
}

for_each_isa! {
    fn key_span(keys: &[&[u64]]) -> (u64, u64) {
        let (mut least, mut most) = (u64::MAX, 0);
        for keys in keys {
            for &key in *keys {
                (least, most) = (least.min(key), most.max(key));
            }
        }
        (least, most)
    }
}

impl Sorted {
    pub fn new(batches: Vec<RecordBatch>) -> Self {
        let bits = |count: usize| count.next_power_of_two().ilog2();
        let row_bits = bits(batches.iter().map(RecordBatch::num_rows).max().unwrap_or(0));
        let place_bits = (row_bits + bits(batches.len())).max(radix::IGNORED_BITS);
        let pieces = |index| Gatherer::new(batches.iter().map(|batch| batch.column(index).clone()).collect());
        let columns = (0..batches.first().map_or(0, RecordBatch::num_columns)).map(pieces).collect();
        let mut sorted = Self { batches, columns, order: Vec::new(), row_bits, place_mask: (1 << place_bits) - 1 };
        let columns = sorted.batches.iter().map(column);
        let numbers = columns.map(|keys| Some(&keys.as_primitive_opt::<UInt64Type>()?.values()[..]));
        sorted.order = match numbers.collect::<Option<Vec<_>>>() {
            Some(numbers) => sorted.order_numbers(&numbers, place_bits),
            None => sorted.order_bytes(),
        };
        sorted
    }

    pub fn len(&self) -> usize {
        self.order.len()
    }

    #[inline]
    fn place(&self, entry: u64) -> (usize, usize) {
        place(entry, self.place_mask, self.row_bits)
    }

    /// Sorts single words, each a key's leading bits above its place, and then the few that tie.
    fn order_numbers(&self, keys: &[&[u64]], place_bits: u32) -> Vec<u64> {
        let (least, most) = Isa::best().key_span(keys);
        let shared_bits = most.saturating_sub(least).leading_zeros().min(63);
        let mut order = Vec::with_capacity(keys.iter().map(|keys| keys.len()).sum());
        for (batch, keys) in (0u64..).zip(keys) {
            let entry = |(row, key): (usize, &u64)| {
                (key - least) << shared_bits & !self.place_mask | batch << self.row_bits | row as u64
            };
            order.extend(keys.iter().enumerate().map(entry));
        }
        if least < most {
            radix::sort(&mut order);
        }
        if shared_bits < place_bits {
            for tied in order.chunk_by_mut(|a, b| a ^ b <= self.place_mask).filter(|tied| tied.len() > 1) {
                for entry in tied.iter_mut() {
                    let (batch, row) = self.place(*entry);
                    *entry =
                        ((keys[batch][row] - least) & self.place_mask) << (64 - place_bits) | *entry & self.place_mask;
                }
                // A device that stands still gives many equal keys, which are in order already.
                if !tied.is_sorted() {
                    tied.sort_unstable();
                }
            }
        }
        order
    }

    /// Sorts by eight bytes of the keys, and then those that tie by the next eight. No key may start with another.
    fn order_bytes(&self) -> Vec<u64> {
        let keys: Vec<_> = self.batches.iter().map(|batch| column(batch).as_binary::<i32>()).collect();
        let places = (0u64..).zip(&keys).flat_map(|(batch, keys)| (0..keys.len() as u64).map(move |row| (batch, row)));
        let mut entries: Vec<(u64, u64)> = places.map(|(batch, row)| (0, batch << self.row_bits | row)).collect();
        let mut ties = vec![(0..entries.len(), 0)];
        while let Some((tie, depth)) = ties.pop() {
            let mut start = tie.start;
            let mut goes_on = false;
            for (word, entry) in &mut entries[tie.clone()] {
                let (batch, row) = self.place(*entry);
                let rest = keys[batch].value(row).get(depth..).unwrap_or_default();
                let padded = || std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
                *word = u64::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(padded));
                goes_on |= rest.len() > 8;
            }
            entries[tie.clone()].sort_by_key(|&(word, _)| word);
            for tied in entries[tie].chunk_by(|a, b| a.0 == b.0).take_while(|_| goes_on) {
                ties.extend((tied.len() > 1).then_some((start..start + tied.len(), depth + 8)));
                start += tied.len();
            }
        }
        entries.iter().map(|&(_, entry)| entry).collect()
    }

    pub fn key(&self, rank: usize) -> KeyBytes {
        let (batch, row) = self.place(self.order[rank]);
        at(&self.batches[batch], row)
    }

    /// Copies out a stretch of the sorted rows, with or without their keys.
    pub fn gather(&self, ranks: std::ops::Range<usize>, has_keys: bool) -> Result<RecordBatch> {
        Ok(self.gather_each(vec![ranks], has_keys)?.remove(0))
    }

    /// As [`Sorted::gather`] for several stretches, column by column.
    pub fn gather_each(&self, stretches: Vec<std::ops::Range<usize>>, has_keys: bool) -> Result<Vec<RecordBatch>> {
        let Self { place_mask, row_bits, .. } = *self;
        let mut gathered = vec![Vec::new(); stretches.len()];
        let is_much = 4 * stretches.iter().map(|ranks| ranks.len()).sum::<usize>() >= self.len();
        for column in &self.columns[..self.columns.len() - usize::from(!has_keys)] {
            is_much.then(|| column.warm());
            for (columns, ranks) in gathered.iter_mut().zip(&stretches) {
                let entries = self.order[ranks.clone()].iter();
                columns.push(column.gather(entries.map(move |&entry| place(entry, place_mask, row_bits)))?);
            }
        }
        let schema = if has_keys { self.batches[0].schema() } else { without_keys(&self.batches[0])?.0.schema() };
        let batch = |(columns, ranks): (_, std::ops::Range<usize>)| arrays::batch(schema.clone(), columns, ranks.len());
        gathered.into_iter().zip(stretches).map(batch).collect()
    }
}
