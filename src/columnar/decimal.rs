//! Doubles that are short decimals, as nearly all coordinates are, held as whole numbers of their last place.

use arrow_array::{Array, Float64Array, Int64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use serde::{Deserialize, Serialize};

use crate::geometry::{Isa, Level, for_each_isa};

/// Beyond this, 180 degrees times 10^N is no longer sure to be exact in a double.
pub const MAX_DECIMALS: u8 = 12;
/// The most that Parquet keeps in a 64-bit integer.
pub const DIGITS: u8 = 18;
/// About a metre. Other engines see a later, finer append rounded to the store's places, so those are never fewer.
const MIN_DECIMALS: u8 = 5;
const SAMPLES_PER_BATCH: usize = 128;
/// Adding this rounds a double that is under 2^51, and leaves the integer in the low bits. A cast would go lane by lane.
const ROUNDER: f64 = (3u64 << 51) as f64;

pub fn scale_of(decimals: u8) -> f64 {
    10f64.powi(decimals.into())
}

/// In units of the last place. `None` for a value that a decimal cannot hold.
fn units_of(value: f64, scale: f64) -> Option<i64> {
    let units = (value * scale).round();
    (units.abs() < scale_of(DIGITS)).then_some(units as i64)
}

/// The nearest value with that many decimals; `None` for one that a decimal cannot hold.
pub fn round(value: f64, decimals: u8) -> Option<f64> {
    units_of(value, scale_of(decimals)).map(|units| units as f64 / scale_of(decimals))
}

/// The nearest decimals, and the values that those do not give back to the bit.
pub fn split(values: &Float64Array, decimals: u8) -> (Int64Array, Float64Array) {
    let scale = scale_of(decimals);
    let (mut units, mut misfits) = (vec![0; values.len()], vec![0; values.len().div_ceil(64)]);
    Isa::best().nearest_units(values.values(), scale, &mut units, &mut misfits);
    let misfits = NullBuffer::new(BooleanBuffer::new(misfits.into(), 0, values.len()));
    let misfits = NullBuffer::union(Some(&misfits), values.nulls()).unwrap_or(misfits);
    let mut nulls = values.nulls().cloned();
    let mut has_unfit = false;
    for row in misfits.valid_indices() {
        let nearest = units_of(values.value(row), scale);
        has_unfit |= nearest.is_none();
        units[row] = nearest.unwrap_or_default();
    }
    if has_unfit {
        nulls = Some(values.iter().map(|value| value.is_some_and(|value| units_of(value, scale).is_some())).collect());
    }
    (Int64Array::new(units.into(), nulls), Float64Array::new(values.values().clone(), Some(misfits)))
}

for_each_isa! {
    /// Sets the bit of each value that is not given back.
    fn nearest_units(values: &[f64], scale: f64, units: &mut [i64], misfits: &mut [u64]) -> () {
        for ((values, units), misfits) in values.chunks(64).zip(units.chunks_mut(64)).zip(misfits) {
            let mut bits = 0;
            for (lane, (value, units)) in values.iter().zip(units).enumerate() {
                let rounded = value * scale + ROUNDER;
                *units = rounded.to_bits().wrapping_sub(ROUNDER.to_bits()) as i64;
                let fits = (((rounded - ROUNDER) / scale).to_bits() == value.to_bits()) & ((value * scale).abs() < ROUNDER / 4.0);
                bits |= u64::from(!fits) << (lane % 64);
            }
            *misfits = bits;
        }
    }
}

for_each_isa! {
    /// From units to the bits of their doubles. Only a division gives those that the decimals' text would.
    pub(super) fn units_to_doubles(words: &mut [u64], scale: f64) -> () {
        if words.iter().fold(0, |all, word| all | word.wrapping_add(1 << 50)) >> 51 == 0 {
            let double = |word: u64| f64::from_bits(word.wrapping_add(ROUNDER.to_bits())) - ROUNDER;
            words.iter_mut().for_each(|word| *word = (double(*word) / scale).to_bits());
        } else {
            words.iter_mut().for_each(|word| *word = (*word as i64 as f64 / scale).to_bits());
        }
    }
}

/// About how many values need each number of decimals. The last count is of those that no decimal gives back.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct DecimalCounts([u64; MAX_DECIMALS as usize + 2]);

impl DecimalCounts {
    pub fn sample(&mut self, values: &[f64]) {
        // An odd step does not keep pace with rows that come in pairs.
        let step = (values.len() / SAMPLES_PER_BATCH) | 1;
        for &value in values.iter().step_by(step).filter(|value| !value.is_nan()) {
            let is_enough = |decimals: &u8| round(value, *decimals) == Some(value);
            self.0[usize::from((MIN_DECIMALS..=MAX_DECIMALS).find(is_enough).unwrap_or(MAX_DECIMALS + 1))] +=
                step as u64;
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, more)| *own += more);
    }

    /// The decimals that take the fewest bytes, with the other values beside them. `None` if those would be most.
    pub fn best(&self) -> Option<u8> {
        let all: u64 = self.0.iter().sum();
        let misfits = |decimals: u8| self.0[usize::from(decimals) + 1..].iter().sum::<u64>();
        // In tenths of a bit.
        let cost = |decimals: &u8| 33 * u64::from(*decimals) * all + 640 * misfits(*decimals);
        let best = (MIN_DECIMALS..=MAX_DECIMALS).min_by_key(cost).filter(|&decimals| 2 * misfits(decimals) <= all);
        // A store that starts with no positions is ready for those of most receivers.
        if all == 0 { Some(7) } else { best }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_double_comes_back_to_the_bit_and_is_seen_within_half_a_unit() {
        let mut rng = fastrand::Rng::with_seed(1);
        let odd = [-0.0, 5e-324, f64::NAN, -f64::INFINITY, 1e300, 1.0, 1e9 + 0.5, 2f64.powi(50)];
        for decimals in 0..=MAX_DECIMALS {
            let value = |_| match rng.u8(..5) {
                0 => None,
                1 => Some(odd[rng.usize(..odd.len())]),
                2 => Some(f64::from_bits(rng.u64(..))),
                _ => format!("{:.*}", rng.usize(..=14), rng.f64() * 360.0 - 180.0).parse().ok(),
            };
            let values: Float64Array = (0..3000).map(value).collect();
            let (units, exact) = split(&values, decimals);
            for isa in Isa::available() {
                for (row, value) in values.iter().enumerate() {
                    let mut word = [units.value(row) as u64];
                    isa.units_to_doubles(&mut word, scale_of(decimals));
                    let seen = units.is_valid(row).then(|| f64::from_bits(word[0]));
                    let back = exact.is_valid(row).then(|| exact.value(row)).or(seen);
                    assert_eq!(back.map(f64::to_bits), value.map(f64::to_bits));
                    let error = seen
                        .zip(value)
                        .filter(|(_, value)| value.abs() <= 180.0)
                        .map(|(seen, value)| (seen - value).abs());
                    assert!(error.is_none_or(|error| error <= 0.5 / scale_of(decimals) + 1e-13));
                }
            }
        }
    }

    #[test]
    fn the_decimals_are_those_of_nearly_all_the_values() {
        let best = |kinds: &[(f64, usize)]| {
            let mut counts = DecimalCounts::default();
            kinds.iter().for_each(|&(value, count)| counts.sample(&vec![value; count]));
            counts.best()
        };
        let single = f64::from(116.123_46f32);
        assert_eq!(best(&[(116.123_456, 97), (single, 3)]), Some(6));
        assert_eq!(best(&[(116.123_45, 9999), (116.123_456_7, 9)]), Some(5));
        assert_eq!(best(&[(116.123_45, 50), (116.123_456_7, 50)]), Some(7));
        assert_eq!(best(&[(116.5, 40), (single, 60)]), None);
    }
}
