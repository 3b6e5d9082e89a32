//! Numbers the distinct rows of a batch, so that all further work on them is on small integers.

use std::collections::HashMap;
use std::hash::Hash;

use arrow_arith::aggregate::{max, min};
use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, UInt32Array};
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
            let null = dictionary.values().len();
            return Ok(Self::by_slots(
                dictionary.keys().iter().map(|key| key.map_or(null, |key| key as usize)),
                null + 1,
            ));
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

    fn by<K: Copy + Eq + Hash>(keys: impl ExactSizeIterator<Item = K>) -> Self {
        let mut known = HashMap::with_hasher(RandomState::default());
        Self::with_table(keys, |key, next| *known.entry(key).or_insert(next))
    }

    /// `look_up` gives a key's number, which for a new key is the one that it is offered.
    #[inline]
    fn with_table<K: Copy + Eq>(
        keys: impl ExactSizeIterator<Item = K>,
        mut look_up: impl FnMut(K, u32) -> u32,
    ) -> Self {
        let mut firsts = Vec::new();
        let mut last = None;
        let number = |(row, key): (usize, K)| {
            // Neighbours along the curve mostly share their area, and often their device.
            let same = last.filter(|(last, _)| *last == key).map(|(_, number)| number);
            let number = same.unwrap_or_else(|| look_up(key, firsts.len() as u32));
            if number as usize == firsts.len() {
                firsts.push(row as u32);
            }
            last = Some((key, number));
            number
        };
        Self { numbers: keys.enumerate().map(number).collect(), firsts }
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
        let mut table = vec![u32::MAX; count];
        Self::with_table(slots, |slot, next| {
            table[slot] = table[slot].min(next);
            table[slot]
        })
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
