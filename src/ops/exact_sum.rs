//! Sums with no rounding, so that no order of the terms can show in an answer.

use arrow_array::builder::BinaryBuilder;
use smallvec::SmallVec;

use super::records::{Payload, put};
use crate::error::Result;

/// The bit that stands for 1. The first whole digit that leaves room below it for the least double.
const ONE: u32 = 1088;
const MIN_EXPONENT: i32 = -1074;
/// With so many more digits, a quotient has more bits than a double can use.
const QUOTIENT_DIGITS: usize = 5;

const HAS_NAN: u8 = 1;
const HAS_INFINITY: u8 = 2;
const HAS_NEGATIVE_INFINITY: u8 = 4;

/// A long integer in base 2^32, of which only the digits in use are held.
#[derive(Clone, Default)]
pub struct ExactSum {
    pub terms: u64,
    /// The place of the first of the digits.
    first: usize,
    /// Of either sign, and with room for 2^31 terms before they must carry.
    digits: SmallVec<[i64; 4]>,
    specials: u8,
}

impl ExactSum {
    #[inline]
    pub fn add_double(&mut self, value: f64) {
        self.terms += 1;
        let fraction = value.to_bits() & ((1 << 52) - 1);
        let least_bit = ONE.strict_add_signed(MIN_EXPONENT);
        match (value.to_bits() >> 52) as u32 & 0x7ff {
            0x7ff if fraction != 0 => self.specials |= HAS_NAN,
            0x7ff => self.specials |= if value > 0.0 { HAS_INFINITY } else { HAS_NEGATIVE_INFINITY },
            0 => self.add_bits(fraction, least_bit, value < 0.0),
            exponent => self.add_bits(fraction | 1 << 52, least_bit + exponent - 1, value < 0.0),
        }
    }

    #[inline]
    pub fn add_integer(&mut self, value: i128) {
        self.terms += 1;
        self.add_bits(value.unsigned_abs() as u64, ONE, value < 0);
        self.add_bits((value.unsigned_abs() >> 64) as u64, ONE + 64, value < 0);
    }

    #[inline]
    fn add_bits(&mut self, bits: u64, place: u32, is_negative: bool) {
        if bits != 0 {
            let shifted = u128::from(bits) << (place % 32);
            for (digit, step) in self.digits_at(place as usize / 32, 3).iter_mut().zip(0..) {
                let part = i64::from((shifted >> (32 * step)) as u32);
                *digit += if is_negative { -part } else { part };
            }
        }
    }

    #[inline]
    fn digits_at(&mut self, place: usize, count: usize) -> &mut [i64] {
        if self.digits.is_empty() {
            self.first = place;
        } else if place < self.first {
            self.digits.insert_many(0, std::iter::repeat_n(0, self.first - place));
            self.first = place;
        }
        let start = place - self.first;
        if self.digits.len() < start + count {
            self.digits.resize(start + count, 0);
        }
        &mut self.digits[start..start + count]
    }

    /// Leaves each digit within an `i32`, and the last with the sign of the whole.
    fn carry(&mut self) {
        let mut carried = 0;
        for digit in &mut self.digits {
            let whole = *digit + carried;
            *digit = (whole as i32).into();
            carried = (whole - *digit) >> 32;
        }
        self.digits.extend((carried != 0).then_some(carried));
        while self.digits.last() == Some(&0) {
            self.digits.pop();
        }
    }

    pub fn write(&mut self, payload: &mut BinaryBuilder) {
        self.carry();
        put(payload, &self.terms.to_le_bytes());
        put(payload, &[self.specials, self.first as u8, self.digits.len() as u8]);
        self.digits.iter().for_each(|&digit| put(payload, &(digit as i32).to_le_bytes()));
    }

    /// Adds a sum that was written.
    pub fn merge(&mut self, payload: &mut Payload) -> Result<()> {
        self.terms += u64::from_le_bytes(payload.array()?);
        let [specials, first, count] = payload.array()?;
        self.specials |= specials;
        if count > 0 {
            for digit in self.digits_at(first.into(), count.into()) {
                *digit += i64::from(i32::from_le_bytes(payload.array()?));
            }
            self.carry();
        }
        Ok(())
    }

    /// Whether it is negative, and the digits of its size, after that many zeros.
    fn magnitude(&mut self, zeros: usize) -> (bool, SmallVec<[u32; 16]>) {
        self.carry();
        let sign = self.digits.last().map_or(1, |last| last.signum());
        let unsigned = self.digits.iter().scan(0, |borrowed, digit| {
            let whole = sign * digit + *borrowed;
            *borrowed = whole >> 32;
            Some(whole as u32)
        });
        (sign < 0, std::iter::repeat_n(0, zeros).chain(unsigned).collect())
    }

    /// For a sum of integers. `None` if it does not fit.
    pub fn integer(&mut self) -> Option<i128> {
        let (is_negative, digits) = self.magnitude(self.first.saturating_sub(ONE as usize / 32));
        let size =
            digits.iter().rev().try_fold(0i128, |size, &digit| size.checked_mul(1 << 32)?.checked_add(digit.into()))?;
        Some(if is_negative { -size } else { size })
    }

    /// The double that is nearest to the sum over `divisor`, which is not 0.
    pub fn quotient(&mut self, divisor: u64) -> f64 {
        match self.specials {
            0 => {}
            HAS_INFINITY => return f64::INFINITY,
            HAS_NEGATIVE_INFINITY => return f64::NEG_INFINITY,
            _ => return f64::NAN,
        }
        let (is_negative, mut digits) = self.magnitude(QUOTIENT_DIGITS);
        let mut remainder = 0;
        for digit in digits.iter_mut().rev().filter(|_| divisor > 1) {
            let whole = remainder << 32 | u128::from(*digit);
            *digit = (whole / u128::from(divisor)) as u32;
            remainder = whole % u128::from(divisor);
        }
        let Some(top) = digits.iter().rposition(|&digit| digit != 0) else { return 0.0 };
        let (lower, leading) = digits[..=top].split_at(top - 2);
        let is_more = remainder != 0 || lower.iter().any(|&digit| digit != 0);
        let bits = leading.iter().rev().fold(0, |bits, &digit| bits << 32 | u128::from(digit)) | u128::from(is_more);
        let exponent = 32 * (self.first + lower.len()) as i32 - 32 * QUOTIENT_DIGITS as i32 - ONE as i32;
        let size = nearest_double(bits, exponent);
        if is_negative { -size } else { size }
    }
}

/// To `bits` times 2 to the `exponent`, with ties to even. There must be over 54 bits.
fn nearest_double(bits: u128, exponent: i32) -> f64 {
    let dropped = (bits.ilog2() as i32 - 52).max(MIN_EXPONENT - exponent);
    let shift = dropped.min(127);
    let kept = (bits + (1 << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
    // The leading bit of a normal number adds the 1 that its exponent lacks.
    let whole = ((exponent + dropped - MIN_EXPONENT) as u128) << 52;
    f64::from_bits((whole + kept).min(f64::INFINITY.to_bits().into()) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// By way of two halves that are written and merged.
    fn sum<T: Copy>(terms: &[T], add: fn(&mut ExactSum, T)) -> ExactSum {
        let mut whole = ExactSum::default();
        for half in terms.chunks(terms.len().div_ceil(2)) {
            let mut part = ExactSum::default();
            half.iter().for_each(|&term| add(&mut part, term));
            let mut payload = BinaryBuilder::new();
            part.write(&mut payload);
            whole.merge(&mut Payload(payload.values_slice())).unwrap();
        }
        whole
    }

    #[test]
    fn one_addition_or_division_rounds_as_the_processor_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..30_000 {
            let a = f64::from_bits(rng.u64(..) >> [0, 0, 11][round % 3]);
            let b = f64::from_bits(a.to_bits() ^ rng.u64(..) >> rng.u32(..12) ^ u64::from(rng.bool()) << 63);
            let divisor = rng.u64(1..1 << 53) >> rng.u32(..53) | 1;
            let ours =
                [sum(&[a, b], ExactSum::add_double).quotient(1), sum(&[a], ExactSum::add_double).quotient(divisor)];
            for (ours, theirs) in ours.into_iter().zip([a + b, a / divisor as f64]) {
                assert!(ours == theirs || (ours.is_nan() && theirs.is_nan()), "{a:e}, {b:e}, {divisor}: {ours:e}");
            }
        }
    }

    #[test]
    fn nothing_is_lost_between_large_terms() {
        let total = |terms: &[f64], divisor| sum(terms, ExactSum::add_double).quotient(divisor);
        assert_eq!(total(&[1e300, 5e-324, -1e300], 1), 5e-324);
        assert_eq!(total(&[0.1; 10], 1), 1.0);
        assert_eq!([1, 2].map(|divisor| total(&[f64::MAX; 2], divisor)), [f64::INFINITY, f64::MAX]);
        assert_eq!(total(&[1.0, f64::EPSILON / 2.0, 1e-300], 1), 1f64.next_up());
        assert!(total(&[f64::INFINITY, 1.0, f64::NEG_INFINITY], 1).is_nan());
    }

    #[test]
    fn integers_overflow_only_if_the_whole_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let terms: Vec<_> = (0..rng.usize(1..9)).map(|_| rng.i128(..) >> rng.u32(4..128)).collect();
            assert_eq!(sum(&terms, ExactSum::add_integer).integer(), Some(terms.iter().sum()));
        }
        assert_eq!(sum(&[1 << 64], ExactSum::add_integer).integer(), Some(1 << 64));
        assert_eq!(sum(&[i128::MAX, 1], ExactSum::add_integer).integer(), None);
        assert_eq!(sum(&[i128::MAX, 1, -7], ExactSum::add_integer).integer(), Some(i128::MAX - 6));
    }
}
