//! How devices get from one stay to the next, or where they go while a condition holds.

use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch};

use super::fixes::Fix;
use super::rows::{Rows, Span, doubles};
use super::stays::Runs;
use super::{StayRule, Traces};
use crate::arrays::Positions;
use crate::error::{Error, OrEncoding, Result};
use crate::geometry::Point;
use crate::geometry::sphere::great_circle;
use crate::ops::{RecordSorter, Tally};
use crate::parallel::Emit;
use crate::scan::{Unmatched, first_areas};
use crate::words::grouped;

/// Little-endian WKB of a line, before its number of points.
const LINE_HEADER: [u8; 5] = [1, 2, 0, 0, 0];
/// A path is one cell, which is copied several times on its way out.
const MEMORY_PER_VERTEX: u64 = 256;

#[derive(Clone, Copy)]
struct Trip {
    span: Span,
    metres: f64,
}

struct Trips<'a> {
    rows: Rows<'a, Trip>,
    open: Option<Trip>,
    path: Vec<Point>,
    /// With none, no paths are wanted.
    most_vertices: usize,
}

impl<'a> Trips<'a> {
    fn new(traces: &'a Traces, emit: Emit<'a, RecordBatch>) -> Self {
        let most_vertices = if traces.has_paths {
            (traces.places.runtime.memory / MEMORY_PER_VERTEX).clamp(1 << 16, 1 << 26)
        } else {
            0
        };
        Self {
            rows: Rows::new(traces, Traces::batch_of_trips, emit),
            open: None,
            path: Vec::new(),
            most_vertices: most_vertices as usize,
        }
    }

    fn start(&mut self, fix: &Fix) {
        self.open = Some(Trip { span: Span::of(fix), metres: 0.0 });
        self.path.clear();
        self.path.push(fix.at);
    }

    #[inline]
    fn extend(&mut self, fix: &Fix) {
        let Some(trip) = &mut self.open else { return };
        trip.metres += great_circle(trip.span.last.at, fix.at);
        trip.span.extend(fix);
        if self.path.len() < self.most_vertices {
            self.path.push(fix.at);
        }
    }

    /// `trip` is the open one, or a start of it.
    fn close(&mut self, device: &[u8], trip: Trip) -> Result<()> {
        self.open = None;
        if self.most_vertices == 0 {
            return self.rows.push(device, trip, &[]);
        }
        let Some(path) = self.path.get(..trip.span.pings as usize) else {
            let fixes = grouped(trip.span.pings as u64);
            return Err(Error::usage(format!(
                "a trip has {fixes} fixes, too many to hold as one line; give ‹no_geometry›, or raise ‹memory›"
            )));
        };
        // A line has at least two points.
        let path = if let [only] = *path { &[only; 2] } else { path };
        self.rows.push(
            device,
            trip,
            &[&LINE_HEADER[..], &(path.len() as u32).to_le_bytes(), bytemuck::cast_slice(path)].concat(),
        )
    }
}

impl Traces {
    pub(super) fn trips_between_stays(
        &self,
        rule: StayRule,
        fixes: RecordSorter,
        emit: Emit<RecordBatch>,
    ) -> Result<Tally> {
        let (mut runs, mut trips) = (Runs::new(self, rule), Trips::new(self, emit));
        // The trip as far as the open run's first fix, where it ends if that run turns out to be a stay.
        let mut until_run = None;
        let tally = self.fixes.walk(
            fixes,
            |_| true,
            |device, next| {
                let closed = runs.take(next.map(|(fix, _)| fix));
                let Some((fix, _)) = next else {
                    (trips.open, until_run) = (None, None);
                    return Ok(());
                };
                closed.iter().filter(|run| runs.is_stay(run)).for_each(|stay| trips.start(&stay.span.last));
                trips.extend(fix);
                if closed.is_some() {
                    until_run = trips.open;
                }
                let has_arrived = runs.open.as_ref().is_some_and(|run| runs.is_stay(run));
                until_run.take_if(|_| has_arrived).map_or(Ok(()), |trip| trips.close(device, trip))
            },
        )?;
        trips.rows.flush().map(|()| tally)
    }

    pub(super) fn trips_while(&self, fixes: RecordSorter, emit: Emit<RecordBatch>) -> Result<Tally> {
        let (gap, mut trips) = (self.fixes.ticks_within(self.spec.gap), Trips::new(self, emit));
        let tally = self.fixes.walk(
            fixes,
            |_| true,
            |device, next| {
                let meeting = next.map(|(fix, _)| fix).filter(|fix| fix.tag == 1);
                match (trips.open, meeting) {
                    (Some(trip), Some(fix)) if trip.span.ticks_until(fix) <= gap => trips.extend(fix),
                    (open, _) => {
                        open.map(|trip| trips.close(device, trip)).transpose()?;
                        meeting.into_iter().for_each(|fix| trips.start(fix));
                    }
                }
                Ok(())
            },
        )?;
        trips.rows.flush().map(|()| tally)
    }

    fn batch_of_trips(&self, devices: ArrayRef, trips: &[Trip], paths: &mut BinaryBuilder) -> Result<RecordBatch> {
        let place =
            |end: fn(&Span) -> &Fix| [0, 1].map(|axis| doubles(trips.iter().map(|trip| end(&trip.span).at[axis])));
        let [from, to] = [place(|span| &span.first), place(|span| &span.last)];
        let areas = &self.places.areas;
        let locate = |[xs, ys]: &[ArrayRef; 2]| Positions::new(xs, ys).map(|positions| first_areas(areas, &positions));
        let ends = [locate(&from)?, locate(&to)?];

        let mut columns = self.span_columns(devices, trips.iter().map(|trip| &trip.span))?;
        columns.extend(
            [doubles(trips.iter().map(|trip| trip.metres))]
                .into_iter()
                .chain(from)
                .chain(to)
                .chain(self.end_columns(&ends)?),
        );
        columns.extend(self.has_paths.then(|| Arc::new(paths.finish()) as ArrayRef));
        let is_wanted = |(from, to): (&u32, &u32)| match self.places.unmatched {
            Unmatched::Only => Some(self.places.wants(*from) && self.places.wants(*to)),
            _ => Some(self.places.wants(*from) || self.places.wants(*to)),
        };
        let wanted: BooleanArray = ends[0].values().iter().zip(ends[1].values()).map(is_wanted).collect();
        arrow_select::filter::filter_record_batch(&self.batch_in_no_area(columns)?, &wanted).encoding()
    }
}
