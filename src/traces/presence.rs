//! Which devices were in some areas at about which times. Other fixes can neither make a visit nor end one.
//!
//! Time is cut into periods that are at least a gap long. A fix between two of a visit's is then in the period of one of those.

use std::hash::BuildHasher;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, RecordBatch};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use foldhash::quality::FixedState;

use super::fixes::Fixes;
use crate::arrays::{Producer, Values};
use crate::error::{OrEncoding, Result};
use crate::expr::{Column, Filter, row_converter};
use crate::ops::Numbering;
use crate::scan::{QuerySummary, Scan};

const MAX_BYTES: u64 = 4 << 20;

/// A bit for each device and period, which many share: so it may say yes wrongly, but never no.
pub struct Presence {
    periods: Periods,
    words: Vec<u64>,
}

struct Periods {
    device: Column,
    time: Column,
    /// A period has 2 to the power of this many ticks.
    bits: u32,
    /// A power of two.
    slots: u32,
}

impl Presence {
    /// Of the rows of a scan.
    pub fn find(fixes: &Fixes, gap: u64, scan: &Scan) -> Result<(Self, QuerySummary)> {
        let slots = 8 * (scan.request.runtime.memory / 64).min(MAX_BYTES).next_power_of_two() as u32;
        let bits = gap.checked_next_power_of_two().map_or(63, u64::ilog2);
        let periods = Periods { device: fixes.device.clone(), time: fixes.time.clone(), bits, slots };
        let mut words = vec![0; slots as usize / 64];
        let slots_of = |batches: Vec<RecordBatch>| {
            batches.iter().map(|rows| Ok(periods.slots(rows)?.0)).collect::<Result<Vec<_>>>()
        };
        let summary = scan.produce(&slots_of, &mut |slots| {
            slots.iter().flatten().for_each(|&slot| words[slot as usize / 64] |= 1 << (slot % 64));
            Ok(())
        })?;
        Ok((Self { periods, words }, summary))
    }

    /// Rows with no device or time pass too, as they are to be counted.
    pub fn narrow(self, filter: Filter) -> Filter {
        let reads =
            Vec::from_iter([&self.periods.device, &self.periods.time].map(|column| column.field.name().clone()));
        filter.and(reads, move |rows| {
            let ((slots, known), words) = (self.periods.slots(rows)?, &self.words[..]);
            let bits = |slots: &[u32]| {
                slots.iter().rev().fold(0, |bits, &slot| bits << 1 | words[slot as usize / 64] >> (slot % 64) & 1)
            };
            let is_near = BooleanBuffer::new(Vec::from_iter(slots.chunks(64).map(bits)).into(), 0, slots.len());
            Ok(known.map_or(is_near.clone(), |known| &is_near | &!known.inner()))
        })
    }
}

impl Periods {
    /// Each row's place among the bits, and which rows have a device and a time. A device's periods follow each other.
    fn slots(&self, rows: &RecordBatch) -> Result<(Vec<u32>, Option<NullBuffer>)> {
        let devices = self.device.comparable(rows)?;
        let Some(Values::Ints(times, _)) = Values::of(&self.time.evaluate(rows)?) else {
            unreachable!("it is a column of times")
        };
        let known = NullBuffer::union(devices.logical_nulls().as_ref(), times.nulls());
        let (owners, ids) = match devices.as_dictionary_opt::<UInt32Type>() {
            Some(devices) => (devices.keys().values().clone(), vec![devices.values().clone()]),
            None => {
                let numbering = Numbering::of(std::slice::from_ref(&devices))?;
                let ids = numbering.pick(&[devices])?;
                (numbering.numbers.into(), ids)
            }
        };
        let hash = |id: &[u8]| FixedState::default().hash_one(id) as u32;
        let hashes: Vec<_> = match ids[0].as_string_opt::<i32>() {
            Some(texts) => texts.iter().map(|id| id.map_or(0, |id| hash(id.as_bytes()))).collect(),
            None => row_converter([(&ids[0], false)])?
                .convert_columns(&ids)
                .encoding()?
                .iter()
                .map(|id| hash(id.data()))
                .collect(),
        };
        let (hashes, bits, mask) = (&hashes[..], self.bits, self.slots - 1);
        let slot = move |(&owner, &time): (&u32, &i64)| {
            hashes.get(owner as usize).unwrap_or(&0).wrapping_add((time >> bits) as u32) & mask
        };
        Ok((owners.iter().zip(times.values()).map(slot).collect(), known))
    }
}
