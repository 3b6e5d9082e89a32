//! Each fix, with the time and the distance since the one before.

use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{ArrayRef, Float64Array, RecordBatch};

use super::Traces;
use super::fixes::Fix;
use super::rows::{Rows, doubles};
use crate::arrays::Positions;
use crate::error::Result;
use crate::geometry::sphere::great_circle;
use crate::ops::{RecordSorter, Tally};
use crate::parallel::Emit;

struct Step {
    fix: Fix,
    seconds_and_metres: Option<(f64, f64)>,
}

impl Traces {
    pub(super) fn steps(&self, fixes: RecordSorter, emit: Emit<RecordBatch>) -> Result<Tally> {
        let gap = self.fixes.ticks_within(self.spec.gap);
        let mut rows = Rows::new(self, Self::batch_of_steps, emit);
        let mut last = None::<Fix>;
        let tally = self.fixes.walk(
            fixes,
            |_| true,
            |device, next| {
                let before = std::mem::replace(&mut last, next.map(|(fix, _)| *fix));
                let Some((&fix, carried)) = next else { return Ok(()) };
                let since = |before: Fix| (self.fixes.seconds(before.time, fix.time), great_circle(before.at, fix.at));
                let seconds_and_metres = before.filter(|before| fix.time.abs_diff(before.time) <= gap).map(since);
                rows.push(device, Step { fix, seconds_and_metres }, carried)
            },
        )?;
        rows.flush().map(|()| tally)
    }

    fn batch_of_steps(&self, devices: ArrayRef, steps: &[Step], carried: &mut BinaryBuilder) -> Result<RecordBatch> {
        let mut columns = self.fixes.columns(devices, steps.iter().map(|step| &step.fix), carried)?;
        let measures: [fn((f64, f64)) -> _; 3] = [
            |(seconds, _)| Some(seconds),
            |(_, metres)| Some(metres),
            |(seconds, metres)| (seconds > 0.0).then(|| metres / seconds * 3.6),
        ];
        for measure in measures {
            columns.push(Arc::new(
                steps.iter().map(|step| step.seconds_and_metres.and_then(measure)).collect::<Float64Array>(),
            ));
        }
        let [xs, ys] = [0, 1].map(|axis| doubles(steps.iter().map(|step| step.fix.at[axis])));
        self.places.tag(&self.batch(columns)?, &Positions::new(&xs, &ys)?)
    }
}
