//! Moves between areas. Every point is sorted by its device and time, and the moves among them are then grouped.

use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
use arrow_row::RowConverter;
use arrow_schema::{Schema, SchemaRef};

use super::accumulator::Accumulator;
use super::count::{shown_columns, table_names};
use super::groups::{Grouping, Groups};
use super::ranks::AreaRanks;
use super::records::{Omissions, Operator, Payload, RecordSorter, Records, columns_of, is_batch, put};
use super::track::{Track, TrackLimits, time_bytes, time_of};
use crate::areas::AreaIndex;
use crate::arrays;
use crate::error::{OrEncoding, Result};
use crate::expr::{Aggregate, GroupKey, areas_of, row_converter};
use crate::parallel::Emit;
use crate::scan::ScanRequest;
use crate::sort::with_keys;

pub struct Flows {
    track: Track,
    limits: TrackLimits,
    keys: Vec<GroupKey>,
    areas: Arc<AreaIndex>,
    ranks: AreaRanks,
    devices: RowConverter,
    /// Of a point's area and its keys.
    places: RowConverter,
    grouping: Grouping,
    schema: SchemaRef,
}

/// Consecutive points of a device in one area.
#[derive(Default)]
struct Stay {
    /// With the keys of its last point. Empty if there is no stay.
    place: Vec<u8>,
    start: i64,
    end: i64,
}

/// In the row format, a byte for null comes first.
const AREA_BYTES: usize = 1 + size_of::<u32>();

impl Stay {
    fn is_in(&self, place: &[u8]) -> bool {
        self.place.get(..AREA_BYTES) == place.get(..AREA_BYTES)
    }
}

#[derive(Default)]
struct Moves {
    devices: BinaryBuilder,
    from: BinaryBuilder,
    to: BinaryBuilder,
    count: usize,
}

impl Flows {
    pub fn new(request: &ScanRequest, track: Track, keys: Vec<GroupKey>, least: Option<u64>) -> Result<Self> {
        let like = track.points(&request.empty_batch()?)?;
        let place = place_columns(&keys, &like.rows)?;
        let devices = Aggregate::distinct(track.device.clone());
        let accumulator = Accumulator::new(&devices, &like.devices)?;
        let mut flows = Self {
            track,
            limits: like.limits,
            keys,
            areas: request.areas.clone(),
            ranks: AreaRanks::new(&request.areas, true)?,
            devices: row_converter([(&like.devices, false)])?,
            places: row_converter(place.iter().map(|column| (column, false)))?,
            grouping: Grouping::new(&[&place[..1], &place].concat(), vec![accumulator], least)?,
            schema: Schema::empty().into(),
        };
        let ends = ["from_", "to_"]
            .into_iter()
            .flat_map(|end| request.areas.attributes.iter().map(move |(name, _)| format!("{end}{name}")));
        let names = table_names(ends.collect(), &flows.keys, [devices.name].into_iter())?;
        flows.schema = arrays::named_batch(names.iter().zip(flows.columns(flows.grouping.empty()?)?))?.schema();
        Ok(flows)
    }

    fn columns(&self, groups: Groups) -> Result<Vec<ArrayRef>> {
        let attributes: Vec<_> = self.areas.attributes.iter().map(|(_, values)| values.clone()).collect();
        let [from, to] = [0, 1].map(|end| arrays::take(&attributes, &self.ranks.areas(&groups.keys[end])));
        Ok([from?, to?, shown_columns(&self.keys, groups, 2)].concat())
    }

    fn partial_of_moves(&self, mut moves: Moves) -> Result<RecordBatch> {
        let rank = |areas: &ArrayRef| self.ranks.of(arrow_array::cast::AsArray::as_primitive(areas));
        let mut keys = columns_of(&self.places, &mut moves.from)?;
        let to = rank(&columns_of(&self.places, &mut moves.to)?[0]);
        keys.splice(..1, [rank(&keys[0]), to]);
        self.grouping.partial(&keys, &columns_of(&self.devices, &mut moves.devices)?, None)
    }

    /// Passes along the tracks, and returns how many rows were left out.
    fn find_moves(&self, points: RecordSorter, groups: &mut RecordSorter) -> Result<u64> {
        let mut moves = Moves::default();
        // `kept` is the last stay of the device that was long enough.
        let mut close = |device: &[u8], kept: &mut Stay, open: &mut Stay| {
            if !open.place.is_empty() && self.limits.lasts(open.start, open.end) {
                if !kept.place.is_empty() && !kept.is_in(&open.place) && self.limits.joins(kept.end, open.start) {
                    moves.devices.append_value(device);
                    moves.from.append_value(&kept.place);
                    moves.to.append_value(&open.place);
                    moves.count += 1;
                }
                std::mem::swap(kept, open);
            }
            let bytes = moves.devices.values_slice().len() + 2 * moves.from.values_slice().len();
            match is_batch(moves.count, bytes, groups.runtime) {
                true => groups.push(self.partial_of_moves(std::mem::take(&mut moves))?),
                false => Ok(()),
            }
        };
        let mut last_device = Vec::new();
        let mut kept = Stay::default();
        let mut open = Stay::default();
        let left_out = points.for_each(|key, mut payload| {
            let mut key = Payload(key);
            let device = key.bytes(u32::from_le_bytes(payload.array()?) as usize)?;
            let time = time_of(key.array()?);
            let is_new_device = *device != *last_device;
            if is_new_device || !open.is_in(key.0) {
                close(&last_device, &mut kept, &mut open)?;
                open.start = time;
            }
            if is_new_device {
                device.clone_into(&mut last_device);
                kept.place.clear();
            }
            key.0.clone_into(&mut open.place);
            open.end = time;
            Ok(())
        })?;
        close(&last_device, &mut kept, &mut open)?;
        groups.push(self.partial_of_moves(moves)?).map(|()| left_out)
    }
}

fn place_columns(keys: &[GroupKey], rows: &RecordBatch) -> Result<Vec<ArrayRef>> {
    [Ok(Arc::new(areas_of(rows).clone()) as ArrayRef)]
        .into_iter()
        .chain(keys.iter().map(|key| arrays::plain_column(&key.evaluate(rows)?)))
        .collect()
}

impl Operator for Flows {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The keys are sorted by too, so that no layout decides which of two points at one time is the last.
    fn partial(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let points = self.track.points(rows)?;
        let devices = self.devices.convert_columns(&[arrays::plain_column(&points.devices)?]).encoding()?;
        let places = self.places.convert_columns(&place_columns(&self.keys, &points.rows)?).encoding()?;
        let mut records = Records::default();
        for ((device, place), &time) in devices.iter().zip(&places).zip(points.times.values()) {
            put(&mut records.payloads, &(device.data().len() as u32).to_le_bytes());
            records.push(&[device.data(), &time_bytes(time), place.data()]);
        }
        records.leave_out(points.left_out);
        records.finish()
    }

    fn finish(&self, points: RecordSorter, emit: Emit<RecordBatch>) -> Result<Omissions> {
        let mut moves = RecordSorter::new(points.runtime)?;
        let rows = self.find_moves(points, &mut moves)?;
        let groups = self.grouping.finish(moves, &mut |groups| {
            let from: UInt32Array = self.ranks.areas(&groups.keys[0]);
            emit(with_keys(&arrays::batch(self.schema(), self.columns(groups)?, from.len())?, Arc::new(from))?)
        })?;
        Ok(Omissions { rows, groups })
    }
}
