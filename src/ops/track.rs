//! What visits and flows share: whose point a row is, and when.

use std::time::Duration;

use arrow_array::{ArrayRef, BooleanArray, Int64Array, RecordBatch};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;

use crate::arrays::{self, Values};
use crate::error::{OrEncoding, Result};
use crate::expr::Column;

pub struct Track {
    pub device: Column,
    pub time: Column,
    pub gap: Option<Duration>,
    pub min_duration: Duration,
}

/// The rows that have both a device and a time.
pub struct TrackPoints {
    pub rows: RecordBatch,
    pub devices: ArrayRef,
    /// In the ticks of their column.
    pub times: Int64Array,
    pub limits: TrackLimits,
    pub left_out: usize,
}

/// In ticks.
#[derive(Clone, Copy)]
pub struct TrackLimits {
    most_gap: i128,
    least_duration: i128,
}

impl TrackLimits {
    /// Whether a time follows on from another with no longer gap than is allowed.
    #[inline]
    pub fn joins(self, end: i64, start: i64) -> bool {
        i128::from(start) - i128::from(end) <= self.most_gap
    }

    #[inline]
    pub fn lasts(self, start: i64, end: i64) -> bool {
        i128::from(end) - i128::from(start) >= self.least_duration
    }
}

impl Track {
    pub fn points(&self, rows: &RecordBatch) -> Result<TrackPoints> {
        let devices = self.device.comparable(rows)?;
        let Some(Values::Ints(times, nanos_per_tick)) = Values::of(&self.time.evaluate(rows)?) else {
            unreachable!("the time was bound to a column of times")
        };
        let known = NullBuffer::union(devices.logical_nulls().as_ref(), arrow_array::Array::nulls(&times));
        if let Some(known) = known.filter(|known| known.null_count() > 0) {
            let kept = arrow_select::filter::filter_record_batch(rows, &BooleanArray::new(known.inner().clone(), None));
            return Ok(TrackPoints { left_out: known.null_count(), ..self.points(&kept.encoding()?)? });
        }
        let limits = TrackLimits {
            most_gap: self.gap.map_or(i128::MAX, |gap| gap.as_nanos() as i128 / nanos_per_tick),
            least_duration: self.min_duration.as_nanos().div_ceil(nanos_per_tick as u128) as i128,
        };
        Ok(TrackPoints { rows: rows.clone(), devices, times, limits, left_out: 0 })
    }

    /// Ticks as a column of the time's own type.
    pub fn times(&self, ticks: Vec<i64>) -> Result<ArrayRef> {
        let ticks = Int64Array::from(ticks);
        let data_type = arrays::plain_field(&self.time.field).data_type().clone();
        let DataType::Timestamp(unit, _) = data_type else {
            return arrow_cast::cast(&ticks, &DataType::Date32).encoding();
        };
        // A cast to a zone would take the ticks for its clocks.
        let instants = arrow_cast::cast(&ticks, &DataType::Timestamp(unit, None)).encoding()?;
        instants.to_data().into_builder().data_type(data_type).build().map(arrow_array::make_array).encoding()
    }
}

/// Bytes that sort as the times do.
#[inline]
pub fn time_bytes(ticks: i64) -> [u8; 8] {
    (ticks ^ i64::MIN).to_be_bytes()
}

#[inline]
pub fn time_of(bytes: [u8; 8]) -> i64 {
    i64::from_be_bytes(bytes) ^ i64::MIN
}
