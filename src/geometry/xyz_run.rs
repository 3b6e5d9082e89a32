//! A run's points in space, and the loops that measure chords from them.

use super::earth::{Chord, Xyz, dot, minus, xyz};
use super::kernel::{Level, for_each_isa};
use super::{Isa, Lanes, PointRun, RUN};

/// Lanes with no point, or no position, are NaN, and so meet no comparison.
pub(super) struct XyzRun {
    axes: [[f64; RUN]; 3],
    isa: Isa,
}

impl XyzRun {
    pub fn new(run: &PointRun) -> Self {
        let mut points_xyz = Self { axes: [[f64::NAN; RUN]; 3], isa: run.isa };
        run.isa.lift(run.xs, run.ys, &mut points_xyz.axes);
        points_xyz
    }

    #[inline(always)]
    fn at(&self, lane: usize) -> Xyz {
        [self.axes[0][lane], self.axes[1][lane], self.axes[2][lane]]
    }

    pub fn foot(&self, segment: &Chord, lane: usize) -> f64 {
        segment.foot(self.at(lane))
    }

    /// The points within each of two gaps of the segment.
    pub fn near(&self, segment: &Chord, gaps: [f64; 2]) -> [Lanes; 2] {
        self.isa.near(self, segment, gaps.map(|gap| gap * gap.abs()))
    }

    pub fn squared_chords(&self, from: Xyz) -> [f64; RUN] {
        self.isa.squared_chords(self, from)
    }
}

for_each_isa! {
    fn lift(xs: &[f64], ys: &[f64], axes: &mut [[f64; RUN]; 3]) -> () {
        for lane in 0..RUN.min(xs.len()).min(ys.len()) {
            [axes[0][lane], axes[1][lane], axes[2][lane]] = xyz([xs[lane], ys[lane]]);
        }
    }
}

for_each_isa! {
    fn near(points_xyz: &XyzRun, segment: &Chord, squares: [f64; 2]) -> [Lanes; 2] {
        let mut first = 0;
        let mut second = 0;
        for lane in 0..RUN {
            let square = segment.squared_gap(points_xyz.at(lane));
            first |= Lanes::from(square <= squares[0]) << lane;
            second |= Lanes::from(square <= squares[1]) << lane;
        }
        [first, second]
    }
}

for_each_isa! {
    fn squared_chords(points_xyz: &XyzRun, from: Xyz) -> [f64; RUN] {
        let mut squares = [0.0; RUN];
        for (lane, square) in squares.iter_mut().enumerate() {
            let chord = minus(points_xyz.at(lane), from);
            *square = dot(chord, chord);
        }
        squares
    }
}
