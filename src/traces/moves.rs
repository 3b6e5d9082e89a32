//! From each visit to the next one in another area. Flows are the counts of these.

use std::time::Duration;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{ArrayRef, RecordBatch, UInt32Array};

use super::fixes::Fix;
use super::rows::{Rows, doubles};
use super::visits::Visit;
use super::{Traces, VisitRule};
use crate::error::Result;
use crate::ops::{RecordSorter, Tally};
use crate::parallel::Emit;

impl Traces {
    pub(super) fn moves(
        &self,
        rule: VisitRule,
        longest: Duration,
        fixes: RecordSorter,
        emit: Emit<RecordBatch>,
    ) -> Result<Tally> {
        // Within their margins visits overlap, so they do not end in the order in which they start.
        let (visits, tally) = self.sorted_visits(rule, fixes, |visit| (0, visit.number as i64))?;
        let longest = self.fixes.ticks_within(longest);
        let mut rows = Rows::new(self, Self::batch_of_moves, emit);
        let (mut last_device, mut from, mut last_carried) = (Vec::new(), Fix::default(), Vec::new());
        visits.for_each(|_, payload| {
            let (device, visit, carried) = Visit::decode(payload)?;
            let to = visit.first;
            if *device == *last_device && to.tag != from.tag && to.time.max(from.time).abs_diff(from.time) <= longest {
                rows.push(device, [from, to], &last_carried)?;
            }
            device.clone_into(&mut last_device);
            carried.clone_into(&mut last_carried);
            from = visit.last;
            Ok(())
        })?;
        rows.flush().map(|()| tally)
    }

    fn batch_of_moves(
        &self,
        devices: ArrayRef,
        moves: &[[Fix; 2]],
        carried: &mut BinaryBuilder,
    ) -> Result<RecordBatch> {
        let mut columns = self.fixes.columns(devices, moves.iter().map(|[from, _]| from), carried)?;
        columns.push(doubles(moves.iter().map(|[from, to]| self.fixes.seconds(from.time, to.time).max(0.0))));
        columns.extend(
            self.end_columns(&[0, 1].map(|end| UInt32Array::from_iter_values(moves.iter().map(|ends| ends[end].tag))))?,
        );
        self.batch_in_no_area(columns)
    }
}
