//! Runs of one device's fixes in one area, during which it is not seen elsewhere.

use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{ArrayRef, RecordBatch, UInt32Array};

use super::rows::{Rows, Span};
use super::{Traces, VisitRule};
use crate::areas::Margins;
use crate::error::Result;
use crate::geometry::sphere::great_circle;
use crate::ops::{AreaRanks, Payload, RecordSorter, Records, Tally, integer_bytes, is_batch, put};
use crate::parallel::Emit;
use crate::sort::with_keys;

/// Its area is the tag of its fixes.
pub struct Visit {
    pub span: Span,
    /// How many fixes came before its first.
    pub number: u64,
    /// Of its last fix.
    carried: Vec<u8>,
    /// The time of the first fix elsewhere since then.
    away_at: Option<i64>,
}

impl Visit {
    /// The device, the span and the last fix's other columns, from a record of [`Traces::sorted_visits`].
    pub fn decode(mut payload: Payload<'_>) -> Result<(&[u8], Span, &[u8])> {
        let span = bytemuck::pod_read_unaligned(payload.bytes(size_of::<Span>())?);
        let length = u32::from_le_bytes(payload.array()?);
        Ok((payload.bytes(length as usize)?, span, payload.0))
    }
}

impl Traces {
    /// Finds the visits that last long enough. `key` gives what they are sorted by, before their device and after it.
    pub(super) fn sorted_visits<'a>(
        &self,
        rule: VisitRule,
        fixes: RecordSorter<'a>,
        key: impl Fn(&Visit) -> (u32, i64),
    ) -> Result<(RecordSorter<'a>, Tally)> {
        let (gap, least) = (self.fixes.ticks_within(self.spec.gap), self.fixes.ticks_lasting(rule.min_duration));
        let (mut sorted, mut records, mut count) = (RecordSorter::new(fixes.runtime)?, Records::default(), 0);
        let mut close = |device: &[u8], visit: Visit| {
            if visit.span.ticks() < least {
                return Ok(());
            }
            for part in [bytemuck::bytes_of(&visit.span), &(device.len() as u32).to_le_bytes(), device, &visit.carried]
            {
                put(&mut records.payloads, part);
            }
            let (before, after) = key(&visit);
            records.push(&[&before.to_be_bytes(), device, &integer_bytes(after)]);
            count += 1;
            if is_batch(count, records.payloads.values_slice().len(), sorted.runtime) {
                count = 0;
                sorted.push(std::mem::take(&mut records).finish()?)?;
            }
            Ok(())
        };

        let reach = self.spec.reach();
        let mut margins = Margins::new(&self.places.areas, rule.margin);
        // Otherwise a fix comes for each area that holds it, and with no margin that says all.
        let may_be_near = rule.margin > 0.0 || self.places.first || self.spec.has_ends();
        let (mut open, mut number) = (Vec::<Visit>::new(), 0);
        let tally = self.fixes.walk(
            fixes,
            |area| self.places.wants(area),
            |device, next| {
                let Some((fix, carried)) = next else {
                    return open.drain(..).try_for_each(|visit| close(device, visit));
                };
                number += 1;
                let is_over = |visit: &Visit| {
                    visit.span.ticks_until(fix) > gap || visit.away_at.is_some_and(|away_at| away_at < fix.time)
                };
                while let Some(place) = open.iter().position(is_over) {
                    close(device, open.swap_remove(place))?;
                }
                let mut is_new = self.places.wants(fix.tag);
                for visit in &mut open {
                    let last = visit.span.last;
                    if last.tag == fix.tag {
                        visit.span.extend(fix);
                        if !carried.is_empty() {
                            carried.clone_into(&mut visit.carried);
                        }
                        (visit.away_at, is_new) = (None, false);
                    } else if visit.away_at.is_none()
                        && fix.time > last.time
                        && great_circle(last.at, fix.at) <= reach
                        && !(may_be_near && margins.holds(last.tag, fix.at))
                    {
                        visit.away_at = Some(fix.time);
                    }
                }
                open.extend(is_new.then(|| Visit {
                    span: Span::of(fix),
                    number,
                    carried: carried.into(),
                    away_at: None,
                }));
                Ok(())
            },
        )?;
        sorted.push(records.finish()?)?;
        Ok((sorted, tally))
    }

    pub(super) fn visits(&self, rule: VisitRule, fixes: RecordSorter, emit: Emit<RecordBatch>) -> Result<Tally> {
        let ranks = AreaRanks::new(&self.places.areas, true)?;
        let (visits, tally) =
            self.sorted_visits(rule, fixes, |visit| (ranks.rank(visit.span.first.tag), visit.span.first.time))?;
        let mut rows = Rows::new(self, Self::batch_of_visits, emit);
        visits
            .for_each(|_, payload| Visit::decode(payload).and_then(|(device, span, _)| rows.push(device, span, &[])))?;
        rows.flush().map(|()| tally)
    }

    fn batch_of_visits(&self, devices: ArrayRef, visits: &[Span], _: &mut BinaryBuilder) -> Result<RecordBatch> {
        let areas = UInt32Array::from_iter_values(visits.iter().map(|visit| visit.first.tag));
        with_keys(&self.batch(self.span_columns(devices, visits.iter())?)?, Arc::new(areas))
    }
}
