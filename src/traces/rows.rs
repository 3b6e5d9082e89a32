//! Gathers what a walk finds into the batches of its table.

use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{ArrayRef, DictionaryArray, Float64Array, Int64Array, RecordBatch, UInt32Array};
use arrow_schema::DataType;

use super::Traces;
use super::fixes::Fix;
use crate::arrays;
use crate::error::{OrEncoding, Result};
use crate::ops::{columns_of, is_batch};
use crate::parallel::Emit;
use crate::sort::with_keys;

/// Consecutive fixes of a device.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Span {
    pub first: Fix,
    pub last: Fix,
    pub pings: i64,
}

impl Span {
    pub fn of(fix: &Fix) -> Self {
        Self { first: *fix, last: *fix, pings: 1 }
    }

    #[inline]
    pub fn extend(&mut self, fix: &Fix) {
        self.last = *fix;
        self.pings += 1;
    }

    pub fn ticks(&self) -> u64 {
        self.last.time.abs_diff(self.first.time)
    }

    #[inline]
    pub fn ticks_until(&self, fix: &Fix) -> u64 {
        fix.time.abs_diff(self.last.time)
    }
}

/// Makes a batch of the devices, the rows, and some bytes of each.
type MakeBatch<T> = fn(&Traces, ArrayRef, &[T], &mut BinaryBuilder) -> Result<RecordBatch>;

pub struct Rows<'a, T> {
    traces: &'a Traces,
    make: MakeBatch<T>,
    emit: Emit<'a, RecordBatch>,
    rows: Vec<T>,
    bytes: BinaryBuilder,
    /// Once for each run of rows, and each row's place among them.
    devices: BinaryBuilder,
    owners: Vec<u32>,
    last_device: usize,
}

impl<'a, T> Rows<'a, T> {
    pub fn new(traces: &'a Traces, make: MakeBatch<T>, emit: Emit<'a, RecordBatch>) -> Self {
        Self {
            traces,
            make,
            emit,
            rows: Vec::new(),
            bytes: BinaryBuilder::new(),
            devices: BinaryBuilder::new(),
            owners: Vec::new(),
            last_device: 0,
        }
    }

    #[inline]
    pub fn push(&mut self, device: &[u8], row: T, bytes: &[u8]) -> Result<()> {
        if self.devices.values_slice()[self.last_device..] != *device {
            self.last_device = self.devices.values_slice().len();
            self.devices.append_value(device);
        }
        self.owners.push(self.devices.offsets_slice().len() as u32 - 2);
        self.rows.push(row);
        self.bytes.append_value(bytes);
        let held = size_of_val(&self.rows[..]) + self.bytes.values_slice().len() + self.devices.values_slice().len();
        if is_batch(self.rows.len(), held, &self.traces.places.runtime) { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let ids = columns_of(&self.traces.fixes.devices, &mut self.devices)?.remove(0);
        let owners = UInt32Array::from(std::mem::take(&mut self.owners));
        let devices = match ids.data_type() {
            DataType::Utf8 => Arc::new(DictionaryArray::try_new(owners, ids).encoding()?),
            _ => arrays::take(&[ids], &owners)?.remove(0),
        };
        let batch = (self.make)(self.traces, devices, &self.rows, &mut std::mem::take(&mut self.bytes))?;
        self.rows.clear();
        self.last_device = 0;
        if batch.num_rows() == 0 { Ok(()) } else { (self.emit)(batch) }
    }
}

pub fn doubles(values: impl Iterator<Item = f64>) -> ArrayRef {
    Arc::new(Float64Array::from_iter_values(values))
}

impl Traces {
    /// The device, the two times, the pings and the seconds.
    pub(super) fn span_columns<'a>(
        &self,
        devices: ArrayRef,
        spans: impl Iterator<Item = &'a Span> + Clone,
    ) -> Result<Vec<ArrayRef>> {
        Ok(vec![
            devices,
            self.fixes.times(spans.clone().map(|span| span.first.time))?,
            self.fixes.times(spans.clone().map(|span| span.last.time))?,
            Arc::new(Int64Array::from_iter_values(spans.clone().map(|span| span.pings))),
            doubles(spans.map(|span| self.fixes.seconds(span.first.time, span.last.time))),
        ])
    }

    /// The attributes of the areas at one end, and then those at the other.
    pub(super) fn end_columns(&self, ends: &[UInt32Array; 2]) -> Result<Vec<ArrayRef>> {
        let attributes = Vec::from_iter(self.places.areas.attributes.iter().map(|(_, values)| values.clone()));
        Ok([arrays::take(&attributes, &ends[0])?, arrays::take(&attributes, &ends[1])?].concat())
    }

    pub(super) fn batch(&self, columns: Vec<ArrayRef>) -> Result<RecordBatch> {
        arrays::named_batch(self.schema.fields().iter().map(|field| field.name()).zip(columns))
    }

    /// For rows that have two ends, and so no one area.
    pub(super) fn batch_in_no_area(&self, columns: Vec<ArrayRef>) -> Result<RecordBatch> {
        let rows = self.batch(columns)?;
        with_keys(&rows, Arc::new(UInt32Array::from_value(0, rows.num_rows())))
    }
}
