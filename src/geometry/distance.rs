//! A distance or a speed, as a user gives it.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};

const UNITS: [(&[&str], f64); 7] = [
    (&["m", "metre", "metres", "meter", "meters"], 1.0),
    (&["km", "kilometre", "kilometres", "kilometer", "kilometers"], 1000.0),
    (&["cm"], 0.01),
    (&["ft", "foot", "feet"], 0.3048),
    (&["yd", "yard", "yards"], 0.9144),
    (&["mi", "mile", "miles"], 1609.344),
    (&["nmi"], 1852.0),
];

/// A geodesic distance on the WGS84 ellipsoid. It parses from text such as `500m`, `2km`, `200ft` or `1mi`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Distance(f64);

impl Distance {
    /// Fails for a number that is negative or not finite.
    pub fn from_metres(metres: f64) -> Result<Self> {
        match metres.is_finite() && metres >= 0.0 {
            true => Ok(Self(metres.abs())),
            false => Err(Error::usage("a distance must be a finite number, and not negative")),
        }
    }

    /// The distance in metres.
    pub fn metres(self) -> f64 {
        self.0
    }
}

impl FromStr for Distance {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim().to_lowercase();
        let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
        let factor = UNITS.iter().find(|(names, _)| names.contains(&unit)).map(|&(_, factor)| factor);
        match (number.trim().parse::<f64>(), factor) {
            (Ok(number), Some(factor)) => Self::from_metres(number * factor),
            (Ok(0.0), None) if unit.is_empty() => Ok(Self(0.0)),
            _ => Err(Error::usage("a distance is a number and a unit (cm, m, km, ft, yd, mi or nmi), as in 1.5km")),
        }
    }
}

/// It parses from text such as `200km/h`, `120mph`, `50m/s` or `30kn`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Speed(f64);

impl Speed {
    /// In metres a second.
    pub fn metres_per_second(self) -> f64 {
        self.0
    }
}

impl FromStr for Speed {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const SPEEDS: [(&str, f64, f64); 6] = [
            ("km/h", 1000.0, 3600.0),
            ("kmh", 1000.0, 3600.0),
            ("kph", 1000.0, 3600.0),
            ("mph", 1609.344, 3600.0),
            ("kn", 1852.0, 3600.0),
            ("m/s", 1.0, 1.0),
        ];
        let text = text.trim().to_lowercase();
        let read = |(unit, metres, seconds): (&str, f64, f64)| {
            Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * metres / seconds)
        };
        let speed = SPEEDS.into_iter().find_map(read).filter(|speed| speed.is_finite() && *speed > 0.0);
        speed.map(Self).ok_or_else(|| {
            Error::usage("a speed is a positive number and a unit (km/h, mph, kn or m/s), as in 200km/h")
        })
    }
}

impl fmt::Display for Distance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}m", self.0)
    }
}
