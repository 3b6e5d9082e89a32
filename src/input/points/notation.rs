//! Coordinates that look like plain or scaled numbers, and are neither.

use std::fmt;
use std::str::FromStr;

use crate::error::Error;
use crate::geometry::{Bounds, Point};

const WORD: f64 = 4_294_967_296.0;

/// How coordinates are written. It parses from `nmea` or `uint32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Notation {
    /// Degrees and minutes run together, as receivers give them: `4042.5` is 40° 42.5′.
    Nmea,
    /// Scaled degrees, of which the negative ones have overflowed to just under 2³².
    Uint32,
}

impl Notation {
    /// Degrees, still scaled. Infinity, which is out of range, for what is not in this notation.
    pub(super) fn read(self, value: f64) -> f64 {
        match self {
            Self::Nmea if (value % 100.0).abs() > 60.0 => f64::INFINITY,
            Self::Nmea => (value / 100.0).trunc() + value % 100.0 / 60.0,
            Self::Uint32 if (WORD / 2.0..WORD).contains(&value) => value - WORD,
            Self::Uint32 => value,
        }
    }

    /// Whether a point would be in range in this notation, and differ from what it is without.
    pub(super) fn fits(self, point: Point, scale: f64) -> bool {
        let read = point.map(|value| self.read(value));
        read != point && Bounds::WORLD.contains(read.map(|value| value / scale))
    }
}

impl FromStr for Notation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let known = [Self::Nmea, Self::Uint32].into_iter().find(|own| own.to_string().eq_ignore_ascii_case(text));
        known.ok_or_else(|| Error::usage("the notations are nmea and uint32"))
    }
}

impl fmt::Display for Notation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Nmea { "nmea" } else { "uint32" })
    }
}
