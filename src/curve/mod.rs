//! Sort keys: where a position falls along a curve that fills the world. No I/O.

mod cells;
mod h3;
pub mod hilbert;
mod s2;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use cells::CellGrid;

use crate::error::Error;
use crate::geometry::{Isa, Level, for_each_isa};

/// The order of a store's rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Sort {
    /// Along a Hilbert curve, which never jumps and so gives the tightest boxes.
    #[default]
    Hilbert,
    /// In the order of the points' geohashes.
    Geohash,
    /// By the id of the S2 leaf cell.
    S2,
    /// By the index of the H3 cell at resolution 15.
    H3,
    /// As in the input.
    None,
}

impl Sort {
    pub(crate) const ALL: [Self; 5] = [Self::Hilbert, Self::Geohash, Self::S2, Self::H3, Self::None];

    /// The key of each position. Those that are NaN sort last.
    pub(crate) fn keys(self, xs: &[f64], ys: &[f64]) -> Vec<u64> {
        fn each(xs: &[f64], ys: &[f64], key: impl Fn(f64, f64) -> u64) -> Vec<u64> {
            xs.iter().zip(ys).map(|(&x, &y)| if x.is_nan() { u64::MAX } else { key(x, y) }).collect()
        }
        match self {
            Self::Hilbert => Isa::best().hilbert_keys(xs, ys),
            Self::Geohash => Isa::best().geohash_keys(xs, ys),
            Self::S2 => each(xs, ys, s2::key),
            Self::H3 => each(xs, ys, h3::key),
            Self::None => vec![0; xs.len()],
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Hilbert => "hilbert",
            Self::Geohash => "geohash",
            Self::S2 => "s2",
            Self::H3 => "h3",
            Self::None => "none",
        }
    }
}

for_each_isa! {
    fn hilbert_keys(xs: &[f64], ys: &[f64]) -> Vec<u64> {
        interleaved(xs, ys, hilbert::digits)
    }
}

for_each_isa! {
    fn geohash_keys(xs: &[f64], ys: &[f64]) -> Vec<u64> {
        interleaved(xs, ys, |x, y| (x, y))
    }
}

/// `digits` turns a cell into the key's odd and even bits. Each loop is simple enough for vector registers.
#[inline(always)]
fn interleaved(xs: &[f64], ys: &[f64], digits: impl Fn(u32, u32) -> (u32, u32)) -> Vec<u64> {
    const STEP: usize = 256;
    let mut keys = vec![0; xs.len()];
    let mut odd = [0; STEP];
    let mut even = [0; STEP];
    for ((keys, xs), ys) in keys.chunks_mut(STEP).zip(xs.chunks(STEP)).zip(ys.chunks(STEP)) {
        for (((odd, even), &x), &y) in odd.iter_mut().zip(&mut even).zip(xs).zip(ys) {
            *odd = cell(x, 180.0);
            *even = cell(y, 90.0);
        }
        for (odd, even) in odd.iter_mut().zip(&mut even) {
            (*odd, *even) = digits(*odd, *even);
        }
        for (((key, &odd), &even), x) in keys.iter_mut().zip(&odd).zip(&even).zip(xs) {
            *key = if x.is_nan() { u64::MAX } else { spread(odd) << 1 | spread(even) };
        }
    }
    keys
}

/// Puts a zero before each bit.
#[inline(always)]
fn spread(value: u32) -> u64 {
    let step = |bits: u64, gap: u32| (bits | bits << gap) & (u64::MAX / ((1 << gap) + 1));
    step(step(step(step(step(value.into(), 16), 8), 4), 2), 1)
}

/// Which of 2^32 equal steps from `-reach` to `reach` holds the value. `reach` itself is in the last.
#[inline(always)]
fn cell(value: f64, reach: f64) -> u32 {
    let step = ((value + reach) / (2.0 * reach) * (1u64 << 32) as f64).floor().clamp(0.0, u32::MAX.into());
    // Adding 2^52 leaves the integer in the low bits. A cast would be done one lane at a time.
    (step + (1u64 << 52) as f64).to_bits() as u32
}

impl fmt::Display for Sort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Sort {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let known = Self::ALL.into_iter().find(|sort| sort.name() == name);
        known.ok_or_else(|| Error::usage(format!("the sorts are {}", crate::words::listed(Self::ALL))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(x: f64, y: f64) -> u64 {
        Sort::Geohash.keys(&[x], &[y])[0]
    }

    #[test]
    fn every_instruction_set_gives_the_keys_of_the_plain_cells() {
        let mut rng = fastrand::Rng::with_seed(1);
        let random = (0..1000).map(|_| (rng.f64() * 360.0 - 180.0, rng.f64() * 180.0 - 90.0));
        let (xs, ys): (Vec<_>, Vec<_>) = random.chain([(180.0, -90.0), (-0.0, 90.0), (f64::NAN, f64::NAN)]).unzip();
        let plain = |value: f64, reach: f64| ((value + reach) / (2.0 * reach) * 2f64.powi(32)) as u32;
        let key = |(&x, &y): (&f64, &f64)| {
            if x.is_nan() { u64::MAX } else { fast_hilbert::xy2h(plain(x, 180.0), plain(y, 90.0), 32) }
        };
        for isa in Isa::available() {
            assert_eq!(isa.hilbert_keys(&xs, &ys), xs.iter().zip(&ys).map(key).collect::<Vec<u64>>());
            assert_eq!(isa.geohash_keys(&xs, &ys), Sort::Geohash.keys(&xs, &ys));
        }
    }

    #[test]
    fn geohash_keys_spell_the_reference() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let x = rng.f64() * 360.0 - 180.0;
            let y = rng.f64() * 180.0 - 90.0;
            let key = key(x, y);
            let letter = |place: u32| b"0123456789bcdefghjkmnpqrstuvwxyz"[(key >> (59 - 5 * place) & 31) as usize];
            let spelled: String = (0..12).map(letter).map(char::from).collect();
            assert_eq!(spelled, geohash::encode(geohash::Coord { x, y }, 12).unwrap());
        }
    }

    #[test]
    fn the_far_edges_do_not_wrap() {
        assert_eq!((key(-180.0, -90.0), key(180.0, 90.0)), (0, u64::MAX));
    }
}
