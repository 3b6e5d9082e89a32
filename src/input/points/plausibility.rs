//! Notices coordinates that are not what they were taken for.

use arrow_array::Float64Array;
use serde::{Deserialize, Serialize};

use super::position::{Position, PositionSource, Unreadable};
use super::{Notation, ReadOptions};
use crate::arrays::Positions;
use crate::error::{ErrorKind, Result};
use crate::geometry::earth::FAR_SOUTH;
use crate::geometry::{Bounds, Point};
use crate::storage::Location;
use crate::words::{counted, grouped};

/// Fewer rows than this show no pattern, unless they are most of the file.
const MIN_PATTERN: u64 = 10;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    pub rows: u64,
    pub unlocated: u64,
    unreadable: u64,
    unreadable_example: Option<String>,
    out_of_range: u64,
    /// Infinity is held as the largest double, since JSON has none.
    out_of_range_example: Option<Point>,
    /// One value over and over is a marker for "no fix", not a wrong unit.
    out_of_range_varies: bool,
    in_range_if_swapped: u64,
    /// A longitude past 90 degrees shows that the row is not swapped.
    surely_unswapped: u64,
    far_south: u64,
    at_origin: u64,
}

impl Tally {
    pub fn of([xs, ys]: &[Float64Array; 2], positions: &Positions, unreadable: Unreadable) -> Self {
        let located = positions.xs.iter().zip(positions.ys.iter());
        let count = |test: fn(f64, f64) -> bool| located.clone().map(move |(&x, &y)| u64::from(test(x, y))).sum();
        let mut tally = Self {
            rows: xs.len() as u64,
            unlocated: positions.unlocated as u64,
            unreadable: unreadable.rows,
            unreadable_example: unreadable.example,
            surely_unswapped: count(|x, _| x.abs() > 90.0),
            far_south: count(|_, y| y < FAR_SOUTH),
            at_origin: count(|x, y| (x == 0.0) & (y == 0.0)),
            ..Self::default()
        };
        let numbers = xs.iter().zip(ys).take(if positions.unlocated > 0 { xs.len() } else { 0 });
        for [x, y] in numbers.filter_map(|(x, y)| Some([x?, y?])) {
            if !Bounds::WORLD.contains([x, y]) && !x.is_nan() && !y.is_nan() {
                let [x, y] = [x, y].map(|value| value.clamp(f64::MIN, f64::MAX));
                tally.out_of_range += 1;
                tally.out_of_range_varies |= *tally.out_of_range_example.get_or_insert([x, y]) != [x, y];
                tally.in_range_if_swapped += u64::from(Bounds::WORLD.contains([y, x]));
            }
        }
        tally
    }

    pub fn add(&mut self, other: &Self) {
        let examples = self.out_of_range_example.zip(other.out_of_range_example);
        self.out_of_range_varies |= other.out_of_range_varies || examples.is_some_and(|(ours, theirs)| ours != theirs);
        self.out_of_range_example = self.out_of_range_example.or(other.out_of_range_example);
        self.unreadable_example = self.unreadable_example.take().or_else(|| other.unreadable_example.clone());
        self.rows += other.rows;
        self.unlocated += other.unlocated;
        self.unreadable += other.unreadable;
        self.out_of_range += other.out_of_range;
        self.in_range_if_swapped += other.in_range_if_swapped;
        self.surely_unswapped += other.surely_unswapped;
        self.far_south += other.far_south;
        self.at_origin += other.at_origin;
    }

    fn example(&self) -> Option<Point> {
        Some(self.out_of_range_example?.map(|value| if value.abs() == f64::MAX { value * 2.0 } else { value }))
    }

    /// Whether so many rows are bad that the rest of a large file need not be awaited.
    pub fn is_telling(&self) -> bool {
        self.out_of_range_varies && self.out_of_range >= 5_000_000
    }

    /// Fails if one file's coordinates are plainly misread. Naming the columns turns that into a
    /// warning, which is returned, as long as some rows have a position.
    pub fn judge(&self, file: &Location, position: &Position, options: &ReadOptions) -> Result<Option<String>> {
        let is_most = |rows: u64| 2 * rows > self.rows;
        let is_pattern = self.out_of_range_varies || self.out_of_range == self.rows;
        let swap = match &position.source {
            PositionSource::Pair([lon, lat]) => format!("if so, use ‹lon={lat}› ‹lat={lon}›"),
            PositionSource::Nested(nested) => {
                format!("if so, use ‹lon={}› ‹lat={}›", nested.names()[1], nested.names()[0])
            }
            _ => "WKT and WKB must have longitude first, and plain text latitude first".into(),
        };
        let could_be_swapped = self.surely_unswapped == 0 && 10 * self.in_range_if_swapped >= 9 * self.out_of_range;
        let of_all = |rows| format!("{} of {}", grouped(rows), counted(self.rows, "row"));
        let outside = of_all(self.out_of_range);
        let [x, y] = self.example().unwrap_or_default();
        let are_most_odd = is_most(self.out_of_range + self.far_south) && 100 * self.out_of_range >= self.rows;
        let are_many_outside = self.out_of_range >= MIN_PATTERN && 10 * self.out_of_range >= self.rows;
        let looks_swapped = (are_most_odd && (is_pattern || self.far_south > 0)) || (is_pattern && are_many_outside);
        let (problem, remedy) = if could_be_swapped && self.out_of_range > 0 && looks_swapped {
            let may_be_nmea = position.signs[0].is_some() && position.is_as_written();
            let nmea = if may_be_nmea { "; for NMEA's degrees and minutes, give ‹notation=nmea›" } else { "" };
            (format!("longitude and latitude look swapped: {outside} have a latitude such as {y}"), swap + nmea)
        } else if is_pattern && is_most(self.out_of_range) {
            (format!("{outside} are out of range, such as longitude {x}, latitude {y}"), other_units([x, y], position))
        } else if is_most(self.unreadable) {
            let example = self.unreadable_example.as_deref().unwrap_or_default();
            let settings = position.source.settings();
            let remedy = format!("only points in degrees can be read; check that {settings} is right");
            (format!("{} hold no position but {example} or the like", of_all(self.unreadable)), remedy)
        } else {
            let in_antarctica = self.far_south > 0 && 10 * self.far_south >= 9 * (self.rows - self.unlocated);
            let problem = "the points are in or near Antarctica, so longitude and latitude may be swapped";
            return Ok((could_be_swapped && in_antarctica).then(|| format!("{file}: {problem}; {swap}")));
        };
        if (options.lon.is_some() || options.point.is_some()) && self.unlocated < self.rows {
            return Ok(Some(format!("{file}: {problem}; {remedy}")));
        }
        Err(ErrorKind::Coordinates.in_file(file, problem, remedy))
    }

    /// What is worth saying about all the files together.
    pub fn warnings(&self, position: &Position) -> Vec<String> {
        let mut warnings = Vec::new();
        if let Some([x, y]) = self.example() {
            let rows = counted(self.out_of_range, "row");
            let hint = past_180([x, y], position).map_or(String::new(), |hint| format!("; {hint}"));
            warnings.push(format!("{rows} out of range, such as longitude {x}, latitude {y}: kept as unlocated{hint}"));
        }
        if let Some(example) = &self.unreadable_example {
            let rows = counted(self.unreadable, "row");
            warnings.push(format!("{rows} with no readable position, such as {example}: kept as unlocated"));
        }
        if self.rows > 0 && self.unlocated == self.rows {
            warnings.push("no row has a position, so no polygon can hold any".into());
        }
        if self.at_origin >= MIN_PATTERN || (self.at_origin > 1 && 10 * self.at_origin >= self.rows) {
            let fact = format!("{} lie at exactly 0,0", counted(self.at_origin, "row"));
            warnings.push(format!("{fact}, which usually stands for a missing position; they are kept there"));
        }
        warnings
    }
}

/// The remedy for a point that may be in range once its longitude is brought back.
fn past_180([x, y]: Point, position: &Position) -> Option<String> {
    let scale = position.scale.unwrap_or(1.0);
    let has_overflowed = position.notation.is_none() && Notation::Uint32.fits([x, y].map(|value| value * scale), scale);
    let hints = [
        has_overflowed.then_some("if negative ones have overflowed 32 bits, give ‹notation=uint32›"),
        (x > 180.0 && x <= 360.0 && y.abs() <= 90.0)
            .then_some("if longitudes run from 0 to 360, give ‹wrap_longitudes›"),
    ];
    Some(Vec::from_iter(hints.into_iter().flatten()).join("; ")).filter(|hint| !hint.is_empty())
}

fn other_units([x, y]: Point, position: &Position) -> String {
    let fitting_scale = (1..=9).find(|&power| Bounds::WORLD.contains([x, y].map(|value| value / 10f64.powi(power))));
    match fitting_scale {
        _ if let Some(hint) = past_180([x, y], position) => hint,
        _ if !position.is_as_written() => "check the ‹scale›, ‹notation› or ‹crs›".into(),
        _ if Notation::Uint32.fits([x, y], 1e7) => {
            "if they are scaled degrees whose negative ones have overflowed 32 bits, give ‹scale=1e7› ‹notation=uint32›".into()
        }
        _ if Notation::Nmea.fits([x, y], 1.0) && (x.fract() != 0.0 || y.fract() != 0.0 || position.signs[0].is_some()) => {
            "they look like NMEA's degrees and minutes, so give ‹notation=nmea›".into()
        }
        Some(power) if x.fract() == 0.0 && y.fract() == 0.0 => {
            format!("if they are scaled degrees, give the factor, such as ‹scale=1e{}›; if they are projected, name the ‹crs›", power.max(5))
        }
        _ => "they look projected, so name their system, as in ‹crs=EPSG:3857› (or, if they are scaled degrees, the ‹scale›)".into(),
    }
}
