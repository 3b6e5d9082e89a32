//! Coordinates of up to seven decimal places, as receivers give them, are spilled in half the space.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type};
use arrow_array::{Array, ArrayRef, Float64Array, Int32Array};

use crate::geometry::{Isa, Level, for_each_isa};

const SCALE: f64 = 1e7;

/// Doubles as integers, if [`unpack`] would give back every bit; else as they are.
pub fn pack(column: &ArrayRef) -> ArrayRef {
    let packed = column.as_primitive_opt::<Float64Type>().and_then(|doubles| Isa::best().scaled(doubles.values()));
    packed.map_or_else(|| column.clone(), |packed| Arc::new(Int32Array::new(packed.into(), column.nulls().cloned())))
}

/// For a column that held doubles before [`pack`].
pub fn unpack(column: &ArrayRef) -> ArrayRef {
    let Some(packed) = column.as_primitive_opt::<Int32Type>() else { return column.clone() };
    Arc::new(Float64Array::new(Isa::best().unscaled(packed.values()).into(), column.nulls().cloned()))
}

for_each_isa! {
    fn scaled(doubles: &[f64]) -> Option<Vec<i32>> {
        let mut integers = vec![0; doubles.len()];
        let mut changed_bits = 0;
        for (integer, double) in integers.iter_mut().zip(doubles) {
            // Adding this rounds, and leaves the integer in the low bits. A cast would be done one lane at a time.
            *integer = (double * SCALE + (3u64 << 51) as f64).to_bits() as i32;
            changed_bits |= (f64::from(*integer) / SCALE).to_bits() ^ double.to_bits();
        }
        (changed_bits == 0).then_some(integers)
    }
}

for_each_isa! {
    fn unscaled(integers: &[i32]) -> Vec<f64> {
        let mut doubles = vec![0.0; integers.len()];
        doubles.iter_mut().zip(integers).for_each(|(double, &integer)| *double = f64::from(integer) / SCALE);
        doubles
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_comes_back_to_the_bit_is_packed() {
        let mut rng = fastrand::Rng::with_seed(1);
        let short = |_| format!("{:.7}", rng.f64() * 360.0 - 180.0).parse().ok();
        let short: Vec<Option<f64>> = (0..1000).map(short).chain([None, Some(0.0), Some(-180.0)]).collect();
        let odd = [-0.0, 0.123_456_78, 215.0, -1e300, f64::NAN, f64::INFINITY, 1.5f64.next_up()];
        for extra in odd.map(Some).into_iter().chain([None]) {
            let column: ArrayRef = Arc::new(short.iter().copied().chain([extra]).collect::<Float64Array>());
            let packed = pack(&column);
            assert_eq!(packed.data_type().is_integer(), extra.is_none(), "{extra:?}");
            assert_eq!(unpack(&packed).to_data(), column.to_data());
            let doubles = column.as_primitive::<Float64Type>().values();
            assert!(Isa::available().all(|isa| isa.scaled(doubles) == Isa::best().scaled(doubles)));
        }
    }
}
