//! Numbers the distinct rows of a batch, so that all further work on them is on small integers.

use std::collections::HashMap;
use std::hash::Hash;

use arrow_arith::aggregate::{max, min};
use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, UInt32Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, UInt32Array};
use foldhash::fast::RandomState;

use crate::arrays::Values;
use crate::error::{OrEncoding, Result};
use crate::expr::row_converter;

/// With at most this many possible values for each row, a table of them all is cheaper than hashing.
const MAX_SLOTS_PER_ROW: usize = 4;

pub struct Numbering {
    /// For each row. They count up in the order in which they first come.
    pub numbers: Vec<u32>,
    /// For each number, the first row that has it.
    pub firsts: Vec<u32>,
}

impl Numbering {
    /// Null is a value like any other. There must be a column.
    pub fn of(columns: &[ArrayRef]) -> Result<Self> {
        columns[1..].iter().try_fold(Self::of_column(&columns[0])?, |all, next| Ok(all.with(&Self::of_column(next)?)))
    }

    fn of_column(column: &ArrayRef) -> Result<Self> {
        if let Some(dictionary) = column.as_dictionary_opt::<UInt32Type>() {
            let (keys, null) = (dictionary.keys(), dictionary.values().len());
            return Ok(match keys.null_count() {
                0 => Self::by_slots(keys.values().iter().map(|&key| key as usize), null),
                _ => Self::by_slots(keys.iter().map(|key| key.map_or(null, |key| key as usize)), null + 1),
            });
        } else if let Some(numbers) =
            Self::of_integers::<UInt32Type>(column).or_else(|| Self::of_integers::<Int32Type>(column))
        {
            return Ok(numbers);
        }
        Ok(match Values::of(column) {
            Some(Values::Ints(values, _)) if values.null_count() == 0 => {
                let [low, high] = [min(&values), max(&values)].map(Option::unwrap_or_default);
                let slots = values.values().iter().map(|value| value.abs_diff(low) as usize);
                Self::by_slots(slots, (high.abs_diff(low) as usize).saturating_add(1))
            }
            Some(Values::Ints(values, _)) => Self::by(values.iter()),
            Some(Values::Wide(values)) => Self::by(values.iter()),
            Some(Values::Floats(values)) => Self::by(values.iter().map(|value| value.map(f64::to_bits))),
            Some(Values::Texts(values)) => Self::by(values.iter()),
            None => Self::by(
                row_converter([(column, false)])?.convert_columns(std::slice::from_ref(column)).encoding()?.iter(),
            ),
        })
    }

    /// Areas and days, with no copy as wider integers.
    fn of_integers<T: ArrowPrimitiveType<Native: Ord + Into<i64>>>(column: &ArrayRef) -> Option<Self> {
        let values = column.as_primitive_opt::<T>().filter(|values| values.null_count() == 0)?.values();
        let (low, high): (i64, i64) = (values.iter().copied().min()?.into(), values.iter().copied().max()?.into());
        Some(Self::by_slots(values.iter().map(|&value| (value.into() - low) as usize), (high - low) as usize + 1))
    }

    fn by<K: Copy + Eq + Hash>(keys: impl ExactSizeIterator<Item = K>) -> Self {
        let mut known = HashMap::with_hasher(RandomState::default());
        let (mut firsts, mut last) = (Vec::new(), None);
        let number = |(row, key): (usize, K)| {
            // Neighbours along the curve mostly share their area, and often their device.
            let same = last.filter(|(last, _)| *last == key).map(|(_, number)| number);
            let number = same.unwrap_or_else(|| *known.entry(key).or_insert(firsts.len() as u32));
            if number as usize == firsts.len() {
                firsts.push(row as u32);
            }
            last = Some((key, number));
            number
        };
        Self { numbers: keys.enumerate().map(number).collect(), firsts }
    }

    /// Gives each of its numbers, with the different ones of `other` that its rows have.
    pub fn each_with(&self, other: &Self, mut take: impl FnMut(usize, &[u32])) {
        let mut ends = vec![0; self.count()];
        self.numbers.iter().for_each(|&number| ends[number as usize] += 1);
        ends.iter_mut().fold(0, |start, end| start + std::mem::replace(end, start));
        let mut sorted = vec![0; self.numbers.len()];
        for (&ours, &theirs) in self.numbers.iter().zip(&other.numbers) {
            sorted[ends[ours as usize]] = theirs;
            ends[ours as usize] += 1;
        }
        let (mut last_seen_in, mut start) = (vec![usize::MAX; other.count()], 0);
        for (number, end) in ends.into_iter().enumerate() {
            let (own, mut kept) = (&mut sorted[std::mem::replace(&mut start, end)..end], 0);
            for place in 0..own.len() {
                let theirs = own[place];
                own[kept] = theirs;
                kept += usize::from(std::mem::replace(&mut last_seen_in[theirs as usize], number) != number);
            }
            take(number, &own[..kept]);
        }
    }

    /// By the pairs of both's numbers.
    pub fn with(&self, other: &Self) -> Self {
        let pairs = self.numbers.iter().zip(&other.numbers);
        let slots = pairs.map(|(&ours, &theirs)| ours as usize * other.count() + theirs as usize);
        Self::by_slots(slots, self.count() * other.count())
    }

    /// By values that are below `count`.
    fn by_slots(slots: impl ExactSizeIterator<Item = usize>, count: usize) -> Self {
        if count > MAX_SLOTS_PER_ROW * slots.len() {
            return Self::by(slots);
        }
        let (mut table, mut firsts) = (vec![u32::MAX; count], Vec::new());
        let mut numbers = vec![0; slots.len()];
        for ((number, slot), row) in numbers.iter_mut().zip(slots).zip(0..) {
            if table[slot] == u32::MAX {
                table[slot] = firsts.len() as u32;
                firsts.push(row);
            }
            *number = table[slot];
        }
        Self { numbers, firsts }
    }

    pub fn count(&self) -> usize {
        self.firsts.len()
    }

    /// A row of the columns, in their plain types, for each number.
    pub fn pick(&self, columns: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        crate::arrays::take(columns, &UInt32Array::from(self.firsts.clone()))?
            .iter()
            .map(crate::arrays::plain_column)
            .collect()
    }
}
