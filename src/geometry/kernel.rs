//! The loops over a run of points. Each is written once, plainly, and compiled for every
//! instruction set; the best that the processor has is chosen when the program runs.

use super::bounds::{higher, lower};
use super::{Bounds, Point};

/// The most points in a run: one for each bit of [`Lanes`].
pub const RUN: usize = 64;

/// A set of a run's points: bit `i` stands for point `i`.
pub type Lanes = u64;

/// The indices of the points in a set, rising.
#[inline]
pub fn lanes_of(mut lanes: Lanes) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then_some(lanes.trailing_zeros() as usize);
        lanes &= lanes.wrapping_sub(1);
        lane
    })
}

/// Up to [`RUN`] consecutive points with their box. A point with no position is NaN, NaN.
#[derive(Clone, Copy)]
pub struct PointRun<'a> {
    pub xs: &'a [f64],
    pub ys: &'a [f64],
    pub bounds: Bounds,
    pub(super) isa: Isa,
}

impl<'a> PointRun<'a> {
    #[inline]
    pub fn new(isa: Isa, xs: &'a [f64], ys: &'a [f64]) -> Self {
        assert!(xs.len() == ys.len() && xs.len() <= RUN);
        Self { xs, ys, bounds: isa.bounds(xs, ys), isa }
    }

    /// The points inside `bounds`.
    #[inline]
    pub fn within(&self, bounds: &Bounds) -> Lanes {
        self.isa.within(self.xs, self.ys, bounds)
    }

    #[inline]
    pub fn point(&self, lane: usize) -> Point {
        [self.xs[lane], self.ys[lane]]
    }
}

/// An instruction set that this processor is known to have.
#[derive(Clone, Copy, Debug)]
pub struct Isa(Level);

#[derive(Clone, Copy, Debug)]
pub enum Level {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Isa {
    /// All that can run here, the widest last.
    pub fn available() -> impl Iterator<Item = Self> {
        let levels = [
            (Level::Baseline, true),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, has_avx2()),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, has_avx2() && is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq")),
        ];
        levels.into_iter().filter_map(|(level, present)| present.then_some(Self(level)))
    }

    #[inline]
    pub fn level(self) -> Level {
        self.0
    }

    pub fn best() -> Self {
        Self::available().last().unwrap_or(Self(Level::Baseline))
    }
}

/// With the instructions on bits that came at the same time.
#[cfg(target_arch = "x86_64")]
fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
}

/// Defines a method of [`Isa`] that runs the body as compiled for that instruction set.
macro_rules! for_each_isa {
    ($(#[$doc:meta])* $vis:vis fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty $body:block) => {
        impl Isa {
            $(#[$doc])*
            #[inline]
            $vis fn $name(self, $($arg: $type),*) -> $result {
                #[inline(always)]
                fn portable($($arg: $type),*) -> $result $body
                #[cfg(target_arch = "x86_64")]
                #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
                fn avx2($($arg: $type),*) -> $result {
                    portable($($arg),*)
                }
                #[cfg(target_arch = "x86_64")]
                #[target_feature(enable = "avx512f,avx512dq,bmi1,bmi2,popcnt")]
                fn avx512($($arg: $type),*) -> $result {
                    portable($($arg),*)
                }
                match self.level() {
                    Level::Baseline => portable($($arg),*),
                    // SAFETY: only `available` makes this level, after detecting the features.
                    #[cfg(target_arch = "x86_64")]
                    Level::Avx2 => unsafe { avx2($($arg),*) },
                    // SAFETY: as above.
                    #[cfg(target_arch = "x86_64")]
                    Level::Avx512 => unsafe { avx512($($arg),*) },
                }
            }
        }
    };
}
pub(crate) use for_each_isa;

for_each_isa! {
    /// The box around any number of points, leaving out NaN.
    pub fn bounds(xs: &[f64], ys: &[f64]) -> Bounds {
        let (west, east) = span(xs);
        let (south, north) = span(ys);
        Bounds::new(west, south, east, north)
    }
}

for_each_isa! {
    /// The least and the greatest value, leaving out NaN.
    pub fn span(values: &[f64]) -> (f64, f64) {
        span(values)
    }
}

#[inline(always)]
fn span(values: &[f64]) -> (f64, f64) {
    // The compiler will not reorder a floating-point fold, so the lanes are spelled out.
    const WIDTH: usize = 8;
    let mut lows = [f64::INFINITY; WIDTH];
    let mut highs = [f64::NEG_INFINITY; WIDTH];
    let (vectors, rest) = values.as_chunks::<WIDTH>();
    for vector in vectors {
        for lane in 0..WIDTH {
            lows[lane] = lower(lows[lane], vector[lane]);
            highs[lane] = higher(highs[lane], vector[lane]);
        }
    }
    // If it sees what becomes of the lanes, it shuffles them in the loop, which is then seven times as slow.
    let (lows, highs) = std::hint::black_box((lows, highs));
    let join = |lanes: [f64; WIDTH], pick: fn(f64, f64) -> f64| {
        let [a, b, c, d] = std::array::from_fn(|lane| pick(lanes[lane], lanes[lane + WIDTH / 2]));
        rest.iter().copied().fold(pick(pick(a, c), pick(b, d)), pick)
    };
    (join(lows, lower), join(highs, higher))
}

for_each_isa! {
    fn within(xs: &[f64], ys: &[f64], bounds: &Bounds) -> Lanes {
        let mut lanes = 0;
        for (lane, (&x, &y)) in xs.iter().zip(ys).enumerate() {
            lanes |= Lanes::from(bounds.contains([x, y])) << (lane % RUN);
        }
        lanes
    }
}

/// Shewchuk's bound on the relative rounding error of the orientation determinant, rounded up.
const RELATIVE_ERROR: f64 = 2.0 * f64::EPSILON;

for_each_isa! {
    /// Counts the near edges of a box whose east side is `east`, as `edges` explains. Returns the
    /// points with an odd count, and those so close to an edge that rounding may have decided it.
    pub(super) fn crossings(xs: &[f64], ys: &[f64], edges: &[[Point; 2]], east: f64) -> (Lanes, Lanes) {
        let mut odd = 0;
        let mut unsure = 0;
        for &[a, b] in edges {
            let ([low_x, low_y], [high_x, high_y]) = if a[1] <= b[1] { (a, b) } else { (b, a) };
            let mark_below = |x: f64, y: f64| if x > east { y } else { f64::NEG_INFINITY };
            let low_mark = mark_below(low_x, low_y);
            let high_mark = mark_below(high_x, high_y);
            for (lane, (&x, &y)) in xs.iter().zip(ys).enumerate() {
                let left = (low_x - x) * (high_y - y);
                let right = (low_y - y) * (high_x - x);
                let side = left - right;
                let crosses = (low_y <= y) & (y < high_y) & (side > 0.0);
                let error = RELATIVE_ERROR * (left.abs() + right.abs()) + f64::MIN_POSITIVE;
                let close = (low_y <= y) & (y <= high_y) & (side.abs() <= error);
                odd ^= Lanes::from(crosses ^ (y < low_mark) ^ (y < high_mark)) << (lane % RUN);
                unsure |= Lanes::from(close) << (lane % RUN);
            }
        }
        (odd, unsure)
    }
}
