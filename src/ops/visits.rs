//! Runs of one device's points in one area.
//!
//! Points that are close enough in time are one visit whatever else there is. So each piece joins its own, and the
//! sorted spans are then joined in the same way.

use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_row::RowConverter;
use arrow_schema::SchemaRef;

use super::numbering::Numbering;
use super::ranks::AreaRanks;
use super::records::{Omissions, Operator, Payload, RecordSorter, Records, columns_of, is_batch, put};
use super::track::{Track, TrackLimits, time_bytes, time_of};
use crate::arrays;
use crate::error::{OrEncoding, Result};
use crate::expr::{areas_of, row_converter};
use crate::parallel::Emit;
use crate::scan::ScanRequest;
use crate::sort::with_keys;

pub struct Visits {
    track: Track,
    limits: TrackLimits,
    ranks: AreaRanks,
    /// Of the area's rank and the device.
    visitors: RowConverter,
    schema: SchemaRef,
}

#[derive(Default)]
struct OpenVisit {
    visitor: Vec<u8>,
    arrived: i64,
    departed: i64,
    pings: i64,
}

#[derive(Default)]
struct VisitColumns {
    visitors: BinaryBuilder,
    arrived: Vec<i64>,
    departed: Vec<i64>,
    pings: Vec<i64>,
}

impl Visits {
    pub fn new(request: &ScanRequest, track: Track) -> Result<Self> {
        let ranks = AreaRanks::new(&request.areas, true)?;
        let like = track.points(&request.empty_batch()?)?;
        let visitors = row_converter([(&ranks.of(areas_of(&like.rows)), false), (&like.devices, false)])?;
        let mut names = vec![track.device.field.name().clone()];
        for name in ["arrived", "departed", "pings"] {
            names.push(arrays::free_name(name, "visit_", names.iter()));
        }
        let times = track.times(Vec::new())?;
        let columns = [like.devices, times.clone(), times, Arc::new(like.times)];
        let schema = arrays::named_batch(names.iter().zip(columns))?.schema();
        Ok(Self { track, limits: like.limits, ranks, visitors, schema })
    }

    fn batch(&self, mut visits: VisitColumns) -> Result<RecordBatch> {
        let visitors = columns_of(&self.visitors, &mut visits.visitors)?;
        let pings: ArrayRef = Arc::new(Int64Array::from(visits.pings));
        let columns =
            vec![visitors[1].clone(), self.track.times(visits.arrived)?, self.track.times(visits.departed)?, pings];
        with_keys(&arrays::batch(self.schema(), columns, visitors[0].len())?, Arc::new(self.ranks.areas(&visitors[0])))
    }
}

impl Operator for Visits {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn partial(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let points = self.track.points(rows)?;
        let columns = [self.ranks.of(areas_of(&points.rows)), points.devices];
        let visitors = Numbering::of(&columns)?;
        let keys = self.visitors.convert_columns(&visitors.pick(&columns)?).encoding()?;
        let mut order: Vec<_> = visitors.numbers.into_iter().zip(points.times.values().iter().copied()).collect();
        order.sort_unstable();
        let mut records = Records::default();
        for span in order.chunk_by(|a, b| a.0 == b.0 && self.limits.joins(a.1, b.1)) {
            put(&mut records.payloads, &span[span.len() - 1].1.to_le_bytes());
            put(&mut records.payloads, &(span.len() as i64).to_le_bytes());
            records.push(&[keys.row(span[0].0 as usize).data(), &time_bytes(span[0].1)]);
        }
        records.leave_out(points.left_out);
        records.finish()
    }

    fn finish(&self, records: RecordSorter, emit: Emit<RecordBatch>) -> Result<Omissions> {
        let runtime = records.runtime;
        let mut visits = VisitColumns::default();
        let mut close = |visit: &OpenVisit, is_last: bool| {
            if visit.pings > 0 && self.limits.lasts(visit.arrived, visit.departed) {
                visits.visitors.append_value(&visit.visitor);
                visits.arrived.push(visit.arrived);
                visits.departed.push(visit.departed);
                visits.pings.push(visit.pings);
            }
            let rows = visits.pings.len();
            let is_due = (is_last && rows > 0) || is_batch(rows, visits.visitors.values_slice().len(), runtime);
            if is_due { emit(self.batch(std::mem::take(&mut visits))?) } else { Ok(()) }
        };
        let mut open = OpenVisit::default();
        let rows = records.for_each(|key, mut payload| {
            let (visitor, start) = key.split_at(key.len().saturating_sub(size_of::<i64>()));
            let start = time_of(Payload(start).array()?);
            let end = i64::from_le_bytes(payload.array()?);
            if *visitor != *open.visitor || !self.limits.joins(open.departed, start) {
                close(&open, false)?;
                visitor.clone_into(&mut open.visitor);
                open.arrived = start;
                open.departed = end;
                open.pings = 0;
            }
            open.departed = open.departed.max(end);
            open.pings += i64::from_le_bytes(payload.array()?);
            Ok(())
        })?;
        close(&open, true).map(|()| Omissions { rows, groups: 0 })
    }
}
