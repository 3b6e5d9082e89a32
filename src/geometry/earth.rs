//! The WGS84 ellipsoid. A geodesic takes microseconds, and a chord through the ground nanoseconds,
//! so chords settle all that they can.
//!
//! A geodesic bends no more than the ellipsoid's tightest circle of curvature, and no less than its
//! widest. So its chord lies between those of the two circles' arcs of the same length. The two differ
//! by 20 nm at 1 km, by 2 cm at 100 km and by 20 m at 1,000 km.

use std::f64::consts::{FRAC_PI_2, PI};
use std::sync::LazyLock;

use geographiclib_rs::{Geodesic, InverseGeodesic};

use super::{Bounds, Point};

const EQUATOR_RADIUS: f64 = 6_378_137.0;
const FLATTENING: f64 = 1.0 / 298.257_223_563;
const ECCENTRICITY_SQUARED: f64 = FLATTENING * (2.0 - FLATTENING);
/// The radii of curvature along a meridian at the equator, and at a pole.
pub(super) const TIGHTEST: f64 = EQUATOR_RADIUS * (1.0 - ECCENTRICITY_SQUARED);
pub(super) const WIDEST: f64 = EQUATOR_RADIUS / (1.0 - FLATTENING);
/// Far more than rounding moves a chord or a geodesic, in metres.
const ROUNDING: f64 = 1e-6;
/// Along a meridian, roughly.
pub const KM_PER_DEGREE: f64 = 111.2;
/// Hardly anyone is south of this latitude, but all of America is once its coordinates are swapped.
pub const FAR_SOUTH: f64 = -60.0;

/// Metres from the earth's centre, towards 0°E, 90°E and the north pole.
pub type Xyz = [f64; 3];

/// The length of the shortest way over the ellipsoid, in metres.
pub fn geodesic([x, y]: Point, [other_x, other_y]: Point) -> f64 {
    static WGS84: LazyLock<Geodesic> = LazyLock::new(Geodesic::wgs84);
    WGS84.inverse(y, x, other_y, other_x)
}

/// Points with a longer chord than this are more than `metres` apart.
pub fn longest_chord(metres: f64) -> f64 {
    2.0 * WIDEST * (metres / (2.0 * WIDEST)).min(FRAC_PI_2).sin() + ROUNDING
}

/// Points with a shorter chord than this are less than `metres` apart.
pub(super) fn shortest_chord(metres: f64) -> f64 {
    if metres > PI * EQUATOR_RADIUS {
        return f64::INFINITY;
    }
    2.0 * TIGHTEST * (metres / (2.0 * TIGHTEST)).sin() - ROUNDING
}

/// Points with a longer chord than this are farther apart than any with the given chord.
pub(super) fn rival_chord(chord: f64) -> f64 {
    chord * (WIDEST / TIGHTEST).powi(2) + ROUNDING
}

/// Taylor's series, which unlike the system's functions runs in vector registers. Within a right
/// angle of zero, it is as accurate as they are.
#[inline(always)]
fn sin_cos(degrees: f64) -> (f64, f64) {
    const TERMS: [f64; 22] = {
        let mut terms = [1.0; 22];
        let mut power = 2;
        while power < terms.len() {
            terms[power] = -terms[power - 2] / (power * (power - 1)) as f64;
            power += 1;
        }
        terms
    };
    let angle = degrees.to_radians();
    let square = angle * angle;
    let series = |[a, b, c, d, e, f, g, h, i, j, k]: [f64; 11]| {
        let high = f + square * (g + square * (h + square * (i + square * (j + square * k))));
        a + square * (b + square * (c + square * (d + square * (e + square * high))))
    };
    let [c0, s0, c1, s1, c2, s2, c3, s3, c4, s4, c5, s5, c6, s6, c7, s7, c8, s8, c9, s9, c10, s10] = TERMS;
    let sin = angle * series([s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10]);
    (sin, series([c0, c1, c2, c3, c4, c5, c6, c7, c8, c9, c10]))
}

/// The unit vector from the axis towards a meridian.
#[inline(always)]
pub(super) fn meridian(longitude: f64) -> [f64; 2] {
    let (sin, cos) = sin_cos(longitude / 2.0);
    [cos * cos - sin * sin, 2.0 * sin * cos]
}

/// The radius of a parallel, and its height above the equator.
#[inline(always)]
pub(super) fn parallel(latitude: f64) -> [f64; 2] {
    let (sin, cos) = sin_cos(latitude);
    let normal = EQUATOR_RADIUS / (1.0 - ECCENTRICITY_SQUARED * sin * sin).sqrt();
    [normal * cos, normal * (1.0 - ECCENTRICITY_SQUARED) * sin]
}

/// The point must be in range.
#[inline(always)]
pub fn xyz([longitude, latitude]: Point) -> Xyz {
    let [x, y] = meridian(longitude);
    let [radius, z] = parallel(latitude);
    [radius * x, radius * y, z]
}

#[inline(always)]
pub(super) fn minus(a: Xyz, b: Xyz) -> Xyz {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

#[inline(always)]
pub(super) fn dot(a: Xyz, b: Xyz) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// A straight piece of line in space.
#[derive(Clone, Copy)]
pub(super) struct Chord {
    start: Xyz,
    along: Xyz,
    inverse_square: f64,
}

impl Chord {
    #[inline]
    pub fn new(start: Xyz, end: Xyz) -> Self {
        let along = minus(end, start);
        Self { start, along, inverse_square: 1.0 / (dot(along, along) + f64::MIN_POSITIVE) }
    }

    /// How far along, from 0 to 1, it comes closest to the point.
    #[inline(always)]
    pub fn foot(&self, point: Xyz) -> f64 {
        (dot(minus(point, self.start), self.along) * self.inverse_square).clamp(0.0, 1.0)
    }

    #[inline(always)]
    pub fn squared_gap(&self, point: Xyz) -> f64 {
        let foot = self.foot(point);
        let [x, y, z] = self.along;
        let gap = minus(minus(point, self.start), [foot * x, foot * y, foot * z]);
        dot(gap, gap)
    }

    #[inline]
    pub fn gap(&self, point: Xyz) -> f64 {
        self.squared_gap(point).sqrt()
    }
}

/// A ball in space.
#[derive(Clone, Copy)]
pub struct Ball {
    pub centre: Xyz,
    pub radius: f64,
}

impl Ball {
    /// One that holds all of a box, which must be in range and not empty.
    pub fn around(&Bounds { west, south, east, north }: &Bounds) -> Self {
        let [x, y] = meridian(west.midpoint(east));
        let [middle_radius, z] = parallel(south.midpoint(north));
        let rise = WIDEST * (north - south).to_radians() / 2.0;
        let run = (middle_radius.abs() + rise).min(EQUATOR_RADIUS) * (east - west).to_radians() / 2.0;
        Self { centre: [middle_radius * x, middle_radius * y, z], radius: (rise * rise + run * run).sqrt() }
    }

    /// One that holds all that is within a chord of this one.
    pub fn grown(self, chord: f64) -> Self {
        Self { radius: self.radius + chord + ROUNDING, ..self }
    }
}

/// Boxes in range that hold every point within `metres` of a box: two, if the antimeridian is that near.
pub fn surroundings(bounds: &Bounds, metres: f64) -> Vec<Bounds> {
    let rise = ((metres + ROUNDING) / TIGHTEST).to_degrees();
    let south = (bounds.south - rise).max(-90.0);
    let north = (bounds.north + rise).min(90.0);
    let run = rise / south.abs().max(north.abs()).to_radians().cos();
    let west = bounds.west - run;
    let east = bounds.east + run;
    if east - west >= 360.0 {
        return vec![Bounds::new(-180.0, south, 180.0, north)];
    }
    let turns = 360.0 * (west.midpoint(east) / 360.0).round();
    let turned = |turn: f64| Bounds::new(west - turns + turn, south, east - turns + turn, north);
    let pieces = [0.0, -360.0, 360.0].map(|turn| turned(turn).intersection(Bounds::WORLD));
    pieces.into_iter().filter(|piece| !piece.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use geographiclib_rs::DirectGeodesic;

    use super::*;

    #[test]
    fn every_chord_lies_between_the_limits_for_its_geodesic() {
        let mut rng = fastrand::Rng::with_seed(8);
        for _ in 0..50_000 {
            let [x, y] = [180.0, 92.0].map(|reach| reach * (2.0 * rng.f64() - 1.0));
            let from = [x, if rng.u8(..8) == 0 { 0.0 } else { y.clamp(-90.0, 90.0) }];
            let length = if rng.bool() { 10f64.powf(10.3 * rng.f64() - 3.0) } else { 2.001e7 * rng.f64() };
            let (y, x) = Geodesic::wgs84().direct(from[1], from[0], f64::from(rng.u16(..24) * 15), length);
            let metres = geodesic(from, [x, y]);
            let chord = Chord::new(xyz(from), xyz(from)).gap(xyz([x, y]));
            assert!(shortest_chord(metres) < chord && chord < longest_chord(metres), "{from:?} to {x}, {y}");
            assert!(longest_chord(metres) <= rival_chord(chord) + 1e-7);
            assert!(surroundings(&Bounds::at(from), metres).iter().any(|piece| piece.contains([x, y])));
        }
    }
}
