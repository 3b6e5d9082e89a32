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

for_each_isa! {
    /// Counts the near edges of a box, as `edges` explains, for the points in it. Returns those with an odd count, and
    /// those so close to an edge, or to the latitude of its end, that rounding may have decided it.
    pub(super) fn crossings(xs: &[f64], ys: &[f64], edges: &[[Point; 2]], bounds: &Bounds) -> (Lanes, Lanes) {
        if xs.len() <= RUN / 4 { crossings_of::<{ RUN / 4 }>(xs, ys, edges, bounds) } else { crossings_of::<RUN>(xs, ys, edges, bounds) }
    }
}

/// It works from the box's corner in single precision, which has twice the lanes. Rounding may make two values equal,
/// but never swaps them.
#[inline(always)]
fn crossings_of<const N: usize>(xs: &[f64], ys: &[f64], edges: &[[Point; 2]], bounds: &Bounds) -> (Lanes, Lanes) {
    let (mut across, mut up) = ([0f32; N], [0f32; N]);
    across.iter_mut().zip(xs).for_each(|(across, x)| *across = (x - bounds.west) as f32);
    up.iter_mut().zip(ys).for_each(|(up, y)| *up = (y - bounds.south) as f32);
    let (mut odd, mut unsure) = ([0u32; N], [0u32; N]);
    for &[a, b] in edges {
        let (low, high) = if a[1] <= b[1] { (a, b) } else { (b, a) };
        let [rise, run, offset, error] = line_from_corner(low, high, bounds);
        let [low_y, high_y] = [(low[1] - bounds.south) as f32, (high[1] - bounds.south) as f32];
        let [is_low_east, is_high_east] = [u32::from(low[0] > bounds.east), u32::from(high[0] > bounds.east)];
        for lane in 0..N {
            let (x, y) = (across[lane], up[lane]);
            let side = run * y - rise * x + offset;
            let (below_low, below_high) = (y < low_y, y < high_y);
            let beside = below_low ^ below_high;
            let marks = (u32::from(below_low) * is_low_east) ^ (u32::from(below_high) * is_high_east);
            odd[lane] ^= u32::from(beside & (side > 0.0)) ^ marks;
            let is_clear = side.abs() > error;
            unsure[lane] |= u32::from((beside & !is_clear) | (y == low_y) | (y == high_y));
        }
    }
    let (mut odd_lanes, mut unsure_lanes) = (0, 0);
    for lane in 0..N {
        odd_lanes |= Lanes::from(odd[lane]) << lane;
        unsure_lanes |= Lanes::from(unsure[lane]) << lane;
    }
    (odd_lanes, unsure_lanes)
}

/// An edge's rise, its run, the orientation determinant of the box's corner, and a bound on the error of that of any
/// point in the box. No term is rounded more than five times, by half an epsilon each, or by underflow.
#[inline(always)]
fn line_from_corner(low: Point, high: Point, bounds: &Bounds) -> [f32; 4] {
    let (run, rise) = (high[0] - low[0], high[1] - low[1]);
    let (left, right) = (run * (bounds.south - low[1]), rise * (bounds.west - low[0]));
    let (width, height, length) = (bounds.east - bounds.west, bounds.north - bounds.south, run.abs() + rise);
    let single = f64::from(f32::EPSILON) * (run.abs() * height + rise * width + (left - right).abs());
    let underflow = f64::from(f32::MIN_POSITIVE) * (length + width + height + 1.0);
    let error = 4.0 * (single + f64::EPSILON * (left.abs() + right.abs())) + underflow;
    let may_overflow = length + width + height > 1e15;
    [rise as f32, run as f32, (left - right) as f32, if may_overflow { f32::INFINITY } else { error as f32 }]
}
