//! Sort keys: where a position falls along a curve that fills the world. No I/O.

mod geohash;
mod h3;
pub mod hilbert;
mod s2;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::Error;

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
            Self::Hilbert => each(xs, ys, hilbert::key),
            Self::Geohash => each(xs, ys, geohash::key),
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

/// Which of 2^32 equal steps from `-reach` to `reach` holds the value. `reach` itself is in the last.
#[inline]
fn cell(value: f64, reach: f64) -> u32 {
    ((value + reach) / (2.0 * reach) * (1u64 << 32) as f64) as u32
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
