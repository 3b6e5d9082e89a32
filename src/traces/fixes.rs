//! Puts fixes in order: by device, time, longitude and latitude.
//!
//! Each piece of a scan sorts its own, and gives a record for each short stretch of one device's. The external sort orders
//! those by their first fixes, and the walk merges the few that overlap. So a device's id is not sorted for each fix.

use std::cmp::Ordering;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, RecordBatch};
use arrow_buffer::NullBuffer;
use arrow_row::RowConverter;
use arrow_schema::DataType;
use bytemuck::{Pod, Zeroable};

use super::TraceSpec;
use crate::arrays::{self, Positions, Values};
use crate::error::{OrEncoding, Result};
use crate::expr::{Binder, Column, Filter, areas_of, row_converter};
use crate::geometry::Point;
use crate::geometry::sphere::great_circle;
use crate::ops::{Numbering, Payload, RecordSorter, Records, Tally, columns_of, double_bytes, integer_bytes, put};
use crate::time::NANOS_PER_SECOND;

/// The walk holds part of a record for each piece that has the device.
const RECORD_BYTES: usize = 4096;
/// Of one device, before the walk merges what is complete.
const MIN_WAITING_BYTES: usize = 1 << 20;
/// A fix's time and position.
const CORE_BYTES: usize = 24;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Fix {
    /// In the ticks of its column.
    pub time: i64,
    pub at: Point,
    pub tag: u32,
    /// Where its other columns are.
    carried: u32,
}

/// What a fix's tag is.
pub enum Tag {
    None,
    /// A fix in several areas comes once for each.
    Area,
    /// 1 where it does.
    Holds(Box<Filter>),
}

/// Where a column of a table of fixes comes from.
#[derive(Clone, Copy)]
enum Origin {
    Device,
    Time,
    Axis(usize),
    Carried(usize),
}

pub struct Fixes {
    pub device: Column,
    pub time: Column,
    position: [Column; 2],
    tag: Tag,
    max_speed: Option<f64>,
    nanos_per_tick: i128,
    pub devices: RowConverter,
    origins: Vec<Origin>,
    carried: Vec<Column>,
}

/// A device's next fix and its other columns or, with `None`, the end of its trace.
pub type Next<'a> = Option<(&'a Fix, &'a [u8])>;

impl Fix {
    #[inline]
    fn compare<'a>(&self, other: &Self, carried: impl Fn(u32) -> &'a [u8]) -> Ordering {
        let by_axis = |axis: usize| self.at[axis].total_cmp(&other.at[axis]);
        // The C library is very slow to compare or copy no bytes at no address.
        let rest = |fix: &Self| Some(carried(fix.carried)).filter(|bytes| !bytes.is_empty());
        let by_rest = || self.tag.cmp(&other.tag).then_with(|| rest(self).cmp(&rest(other)));
        self.time.cmp(&other.time).then_with(|| by_axis(0).then(by_axis(1)).then_with(by_rest))
    }
}

impl Fixes {
    pub fn bind(spec: &TraceSpec, binder: &mut Binder, tag: Tag) -> Result<Self> {
        let (device, time) = (binder.device(&spec.device)?, binder.time(spec.time.as_deref())?);
        let Some(Values::Ints(_, nanos_per_tick)) = Values::of(&time.empty()) else {
            unreachable!("it is a column of times")
        };
        let (position, devices) = (binder.position_columns("a trace")?, row_converter([(&device.empty(), false)])?);
        Ok(Self {
            device,
            time,
            position,
            tag,
            max_speed: spec.max_speed,
            nanos_per_tick,
            devices,
            origins: Vec::new(),
            carried: Vec::new(),
        })
    }

    /// Makes it the next of the [`Fixes::columns`], and returns it as it will be there.
    pub fn carry(&mut self, column: Column) -> Result<Column> {
        let is = |role: &Column| role.field.name() == column.field.name();
        let origin = match self.position.iter().position(|axis| is(axis) && axis.plain_type() == DataType::Float64) {
            _ if is(&self.device) => Origin::Device,
            _ if is(&self.time) => Origin::Time,
            Some(axis) => Origin::Axis(axis),
            None => {
                row_converter([(&column.empty(), false)])?;
                self.carried.push(column.clone());
                Origin::Carried(self.carried.len() - 1)
            }
        };
        self.origins.push(origin);
        Ok(if matches!(origin, Origin::Device) { self.device.clone() } else { column })
    }

    fn carried_converter(&self) -> Result<RowConverter> {
        row_converter(Vec::from_iter(self.carried.iter().map(Column::empty)).iter().map(|like| (like, false)))
    }

    /// About what a row takes on its way into a record.
    pub fn row_bytes(&self) -> usize {
        2 * size_of::<Fix>() + 32 * self.carried.len()
    }

    /// The most ticks that are no longer than that.
    pub fn ticks_within(&self, duration: Duration) -> u64 {
        (duration.as_nanos() / self.nanos_per_tick as u128).try_into().unwrap_or(u64::MAX)
    }

    /// The fewest ticks that are as long as that.
    pub fn ticks_lasting(&self, duration: Duration) -> u64 {
        duration.as_nanos().div_ceil(self.nanos_per_tick as u128).try_into().unwrap_or(u64::MAX)
    }

    #[inline]
    pub fn seconds(&self, from: i64, to: i64) -> f64 {
        let (ticks, tick) = (to.saturating_sub(from) as f64, self.nanos_per_tick as i64);
        if tick < NANOS_PER_SECOND {
            ticks / (NANOS_PER_SECOND / tick) as f64
        } else {
            ticks * (tick / NANOS_PER_SECOND) as f64
        }
    }

    /// As a column of the time's own type.
    pub fn times(&self, ticks: impl Iterator<Item = i64>) -> Result<ArrayRef> {
        let ticks: ArrayRef = Arc::new(Int64Array::from_iter_values(ticks));
        match self.time.plain_type() {
            DataType::Timestamp(unit, zone) => arrays::with_zone(&ticks, unit, zone),
            dates => arrow_cast::cast(&ticks, &dates),
        }
        .encoding()
    }

    /// The source's columns that it carries, for some fixes.
    pub fn columns<'a>(
        &self,
        devices: ArrayRef,
        fixes: impl Iterator<Item = &'a Fix> + Clone,
        carried: &mut BinaryBuilder,
    ) -> Result<Vec<ArrayRef>> {
        let carried =
            if self.carried.is_empty() { Vec::new() } else { columns_of(&self.carried_converter()?, carried)? };
        let column = |origin: &Origin| match *origin {
            Origin::Device => Ok(devices.clone()),
            Origin::Time => self.times(fixes.clone().map(|fix| fix.time)),
            Origin::Axis(axis) => {
                Ok(Arc::new(Float64Array::from_iter_values(fixes.clone().map(|fix| fix.at[axis]))) as _)
            }
            Origin::Carried(place) => Ok(carried[place].clone()),
        };
        self.origins.iter().map(column).collect()
    }

    fn fix_bytes(&self) -> usize {
        CORE_BYTES + if matches!(self.tag, Tag::None) { 0 } else { size_of::<u32>() }
    }

    fn is_counted(&self, tag: u32, is_wanted: impl Fn(u32) -> bool) -> bool {
        !matches!(self.tag, Tag::Area) || is_wanted(tag)
    }

    /// For a piece of a scan. Of the rows with no device or time, it counts those whose area `is_wanted`.
    pub fn records(&self, rows: &RecordBatch, is_wanted: impl Fn(u32) -> bool) -> Result<RecordBatch> {
        let devices = [self.device.comparable(rows)?];
        let Some(Values::Ints(times, _)) = Values::of(&self.time.evaluate(rows)?) else {
            unreachable!("it is a column of times")
        };
        let Positions { xs, ys, .. } =
            Positions::new(&self.position[0].evaluate(rows)?, &self.position[1].evaluate(rows)?)?;
        let tags = match &self.tag {
            Tag::Holds(filter) => filter.holds(rows)?.iter().flat_map(|holds| holds.values()).map(u32::from).collect(),
            _ => areas_of(rows).values().clone(),
        };
        let carried = self
            .carried
            .iter()
            .map(|column| arrays::plain_column(&column.evaluate(rows)?))
            .collect::<Result<Vec<_>>>()?;
        let carried = (!carried.is_empty())
            .then(|| self.carried_converter()?.convert_columns(&carried).encoding())
            .transpose()?;
        let carried_by = |row: u32| carried.as_ref().map_or(&[][..], |carried| carried.row(row as usize).data());

        let known = NullBuffer::union(devices[0].logical_nulls().as_ref(), times.nulls());
        let is_known = |row: usize| known.as_ref().is_none_or(|known| known.is_valid(row));
        let owners = Numbering::of(&devices)?;
        let usable = || owners.numbers.iter().enumerate().filter(|(row, _)| is_known(*row) && !xs[*row].is_nan());
        let mut ends = vec![0; owners.count()];
        usable().for_each(|(_, &owner)| ends[owner as usize] += 1);
        let mut fixes =
            vec![Fix::zeroed(); ends.iter_mut().fold(0, |start, end| start + std::mem::replace(end, start))];
        for (row, &owner) in usable() {
            fixes[ends[owner as usize]] =
                Fix { time: times.value(row), at: [xs[row], ys[row]], tag: tags[row], carried: row as u32 };
            ends[owner as usize] += 1;
        }

        let ids = self.devices.convert_columns(&owners.pick(&devices)?).encoding()?;
        let fix_bytes = self.fix_bytes();
        let row_bytes = fix_bytes + carried.as_ref().map_or(0, |carried| carried.size() / rows.num_rows().max(1));
        let (mut records, mut payload, mut start) = (Records::default(), Vec::new(), 0);
        for (id, end) in ids.iter().zip(ends) {
            let own = &mut fixes[std::mem::replace(&mut start, end)..end];
            own.sort_unstable_by(|a, b| a.compare(b, carried_by));
            for stretch in own.chunks(RECORD_BYTES.div_ceil(row_bytes)) {
                payload.clear();
                payload.extend((id.data().len() as u32).to_le_bytes());
                for fix in stretch {
                    let (core, tag) = bytemuck::bytes_of(fix).split_at(CORE_BYTES);
                    payload.extend_from_slice(core);
                    if fix_bytes > CORE_BYTES {
                        payload.extend_from_slice(&tag[..size_of::<u32>()]);
                    }
                    if carried.is_some() {
                        push_with_length(&mut payload, carried_by(fix.carried));
                    }
                }
                put(&mut records.payloads, &payload);
                let Fix { time, at: [x, y], tag, carried } = stretch[0];
                records.push(&[
                    id.data(),
                    &integer_bytes(time),
                    &double_bytes(x),
                    &double_bytes(y),
                    &tag.to_be_bytes(),
                    carried_by(carried),
                ]);
            }
        }
        let unknown = (0..if known.is_some() { rows.num_rows() } else { 0 }).filter(|&row| !is_known(row));
        records.leave_out(unknown.filter(|&row| self.is_counted(tags[row], &is_wanted)).count());
        records.finish()
    }

    /// Gives each device with each fix of its trace, and then its end. It counts those whose area `is_wanted`.
    pub fn walk(
        &self,
        records: RecordSorter,
        is_wanted: impl Fn(u32) -> bool,
        mut take: impl FnMut(&[u8], Next) -> Result<()>,
    ) -> Result<Tally> {
        let mut tally = Tally::default();
        let mut last_kept = None::<Fix>;
        let mut last_jump = None::<Fix>;
        let mut give = |device: &[u8], next: Next| {
            let Some((fix, _)) = next else {
                (last_kept, last_jump) = (None, None);
                return take(device, None);
            };
            tally.fixes += u64::from(self.is_counted(fix.tag, &is_wanted));
            if let Some(speed) = self.max_speed {
                if last_kept
                    .is_some_and(|last| great_circle(last.at, fix.at) > speed * self.seconds(last.time, fix.time))
                {
                    let is_repeat = |last: Fix| {
                        matches!(self.tag, Tag::Area)
                            && (last.time, last.at) == (fix.time, fix.at)
                            && last.tag != fix.tag
                    };
                    if !last_jump.is_some_and(is_repeat) {
                        (tally.jumps, last_jump) = (tally.jumps + 1, Some(*fix));
                    }
                    return Ok(());
                }
                last_kept = Some(*fix);
            }
            take(device, next)
        };
        let (mut device, mut waiting, mut limit) = (Vec::new(), Waiting::default(), MIN_WAITING_BYTES);
        let left_out = records.for_each(|key, mut payload| {
            let id = device_of(key, &mut payload)?;
            if *id != *device {
                waiting.end(|next| give(&device, next))?;
                id.clone_into(&mut device);
            }
            waiting.read(self, &mut payload)?;
            if waiting.bytes() >= limit {
                waiting.give_up_to_last(|next| give(&device, next))?;
                limit = MIN_WAITING_BYTES.max(2 * waiting.bytes());
            }
            while !payload.0.is_empty() {
                waiting.read(self, &mut payload)?;
            }
            Ok(())
        })?;
        waiting.end(|next| give(&device, next))?;
        Ok(Tally { left_out, fixes: tally.fixes + left_out, ..tally })
    }
}

/// Of a record, whose payload then starts with its first fix.
#[inline]
pub fn device_of<'a>(key: &'a [u8], payload: &mut Payload) -> Result<&'a [u8]> {
    Payload(key).bytes(u32::from_le_bytes(payload.array()?) as usize)
}

fn push_with_length(bytes: &mut Vec<u8>, value: &[u8]) {
    bytes.extend((value.len() as u32).to_le_bytes());
    bytes.extend_from_slice(value);
}

fn with_length_at(bytes: &[u8], start: u32) -> &[u8] {
    bytes[start as usize..]
        .split_first_chunk()
        .map_or(&[], |(length, rest)| &rest[..u32::from_le_bytes(*length) as usize])
}

/// Fixes of one device, which later records may yet have fixes between.
#[derive(Default)]
struct Waiting {
    fixes: Vec<Fix>,
    carried: Vec<u8>,
}

impl Waiting {
    fn bytes(&self) -> usize {
        size_of_val(&self.fixes[..]) + self.carried.len()
    }

    #[inline(always)]
    fn read(&mut self, of: &Fixes, payload: &mut Payload) -> Result<()> {
        let [time, x, y]: [u64; 3] = bytemuck::cast(payload.array::<CORE_BYTES>()?);
        let tag = if matches!(of.tag, Tag::None) { 0 } else { u32::from_ne_bytes(payload.array()?) };
        self.fixes.push(Fix {
            time: time as i64,
            at: [x, y].map(f64::from_bits),
            tag,
            carried: self.carried.len() as u32,
        });
        if !of.carried.is_empty() {
            let length = u32::from_le_bytes(payload.array()?);
            push_with_length(&mut self.carried, payload.bytes(length as usize)?);
        }
        Ok(())
    }

    /// The last is the first of a record, so none that is still to come lies before it.
    fn give_up_to_last(&mut self, give: impl FnMut(Next) -> Result<()>) -> Result<()> {
        self.give(self.fixes.last().copied(), give)
    }

    fn end(&mut self, mut give: impl FnMut(Next) -> Result<()>) -> Result<()> {
        self.give(None, &mut give).and_then(|()| give(None))
    }

    fn give(&mut self, bound: Option<Fix>, mut give: impl FnMut(Next) -> Result<()>) -> Result<()> {
        let all_carried = std::mem::take(&mut self.carried);
        let carried = |start| with_length_at(&all_carried, start);
        self.fixes.sort_by(|a, b| a.compare(b, carried));
        let complete = self.fixes.partition_point(|fix| bound.is_none_or(|bound| fix.compare(&bound, carried).is_le()));
        self.fixes[..complete].iter().try_for_each(|fix| give(Some((fix, carried(fix.carried)))))?;
        self.fixes.drain(..complete);
        for fix in self.fixes.iter_mut().filter(|_| !all_carried.is_empty()) {
            let own = carried(std::mem::replace(&mut fix.carried, self.carried.len() as u32));
            push_with_length(&mut self.carried, own);
        }
        Ok(())
    }
}
