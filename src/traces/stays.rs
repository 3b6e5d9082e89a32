//! Where devices stop: runs of fixes that keep near the run's first.

use arrow_array::builder::BinaryBuilder;
use arrow_array::{ArrayRef, RecordBatch};

use super::fixes::Fix;
use super::rows::{Rows, Span, doubles};
use super::{StayRule, Traces};
use crate::arrays::Positions;
use crate::error::Result;
use crate::geometry::Point;
use crate::geometry::sphere::{Disc, eastward};
use crate::ops::{RecordSorter, Tally};
use crate::parallel::Emit;

pub struct Run {
    pub span: Span,
    disc: Disc,
    /// The sums of the degrees from the first fix, which unlike longitudes have a mean across the antimeridian.
    offsets: Point,
}

/// Cuts a trace into runs.
pub struct Runs {
    radius: f64,
    gap: u64,
    least: u64,
    pub open: Option<Run>,
}

impl Runs {
    pub fn new(traces: &Traces, rule: StayRule) -> Self {
        let (gap, least) = (traces.fixes.ticks_within(traces.spec.gap), traces.fixes.ticks_lasting(rule.min_duration));
        Self { radius: rule.radius, gap, least, open: None }
    }

    pub fn is_stay(&self, run: &Run) -> bool {
        run.span.ticks() >= self.least
    }

    /// Takes the next fix, or the trace's end, and returns any run that it closes.
    #[inline]
    pub fn take(&mut self, next: Option<&Fix>) -> Option<Run> {
        if let (Some(run), Some(fix)) = (&mut self.open, next)
            && run.span.ticks_until(fix) <= self.gap
            && run.disc.holds(fix.at)
        {
            run.span.extend(fix);
            run.offsets[0] += eastward(run.span.first.at[0], fix.at[0]);
            run.offsets[1] += fix.at[1] - run.span.first.at[1];
            return None;
        }
        let start = |fix: &Fix| Run { span: Span::of(fix), disc: Disc::new(fix.at, self.radius), offsets: [0.0; 2] };
        std::mem::replace(&mut self.open, next.map(start))
    }
}

impl Run {
    fn centre(&self) -> Point {
        let [x, y] = [0, 1].map(|axis| self.span.first.at[axis] + self.offsets[axis] / self.span.pings as f64);
        [eastward(0.0, x), y.clamp(-90.0, 90.0)]
    }
}

impl Traces {
    pub(super) fn stays(&self, rule: StayRule, fixes: RecordSorter, emit: Emit<RecordBatch>) -> Result<Tally> {
        let (mut runs, mut rows) = (Runs::new(self, rule), Rows::new(self, Self::batch_of_stays, emit));
        let tally = self.fixes.walk(
            fixes,
            |_| true,
            |device, next| match runs.take(next.map(|(fix, _)| fix)) {
                Some(run) if runs.is_stay(&run) => rows.push(device, (run.span, run.centre()), &[]),
                _ => Ok(()),
            },
        )?;
        rows.flush().map(|()| tally)
    }

    fn batch_of_stays(&self, devices: ArrayRef, stays: &[(Span, Point)], _: &mut BinaryBuilder) -> Result<RecordBatch> {
        let [xs, ys] = [0, 1].map(|axis| doubles(stays.iter().map(|(_, centre)| centre[axis])));
        let positions = Positions::new(&xs, &ys)?;
        let columns = [self.span_columns(devices, stays.iter().map(|(span, _)| span))?, vec![xs, ys]].concat();
        self.places.tag(&self.batch(columns)?, &positions)
    }
}
