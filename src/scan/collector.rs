//! Gathers what a task finds into pieces of a good size.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt32Array, UInt64Array};
use indexmap::IndexMap;

use super::ScanRequest;
use super::matcher::Hit;
use crate::arrays::{self, Encode};
use crate::error::{OrEncoding, Result};
use crate::geometry::{Lanes, RUN, lanes_of};
use crate::parallel::Emit;
use crate::sort::with_keys;

/// The rows of one piece of a result, which becomes one row group of a Parquet file.
pub const PIECE_ROWS: usize = 90_000;
const MIN_SLICE_ROWS: usize = 1024;
/// Rows that are in no more areas than this are fetched once for each.
const FEW_REPEATS: usize = 4;

/// Rows by their number in a row group or batch, rising, with their areas.
#[derive(Default)]
pub struct Selection {
    pub rows: Vec<u32>,
    pub areas: Vec<u32>,
}

impl Selection {
    /// A point may be in any number of areas, so the matches of `source_rows` may take several selections.
    pub fn is_full(&self, source_rows: usize) -> bool {
        self.rows.len() > source_rows.max(1 << 14)
    }

    /// Adds a run's hits row by row, so that a join keeps the source's order.
    #[inline]
    pub fn push(&mut self, first_row: usize, hits: &[Hit]) {
        let first = first_row as u32;
        match *hits {
            [] => {}
            [(area, lanes)] => {
                self.push_rows(first, lanes);
                self.areas.resize(self.rows.len(), area);
            }
            _ => self.push_several(first, hits),
        }
    }

    #[inline]
    fn push_rows(&mut self, first: u32, lanes: Lanes) {
        match lanes {
            Lanes::MAX => self.rows.extend(first..first + RUN as u32),
            _ => self.rows.extend(counted_lanes(lanes).map(|lane| first + lane as u32)),
        }
    }

    fn push_several(&mut self, first: u32, hits: &[Hit]) {
        let all = hits.iter().fold(0, |all, hit| all | hit.1);
        if all.count_ones() == hits.iter().map(|hit| hit.1.count_ones()).sum::<u32>() {
            let mut areas = [0; RUN];
            hits.iter().for_each(|&(area, lanes)| lanes_of(lanes).for_each(|lane| areas[lane] = area));
            self.push_rows(first, all);
            return self.areas.extend(counted_lanes(all).map(|lane| areas[lane % RUN]));
        }
        // Areas overlap here, so it takes a counting sort by lane.
        let mut places = [0; RUN];
        hits.iter().flat_map(|hit| lanes_of(hit.1)).for_each(|lane| places[lane] += 1);
        let mut end = self.rows.len();
        for place in &mut places {
            end += std::mem::replace(place, end);
        }
        self.rows.resize(end, 0);
        self.areas.resize(end, 0);
        for &(area, lanes) in hits {
            for lane in lanes_of(lanes) {
                self.rows[places[lane]] = first + lane as u32;
                self.areas[places[lane]] = area;
                places[lane] += 1;
            }
        }
    }
}

/// As [`lanes_of`], with a length that a vector can trust.
#[inline]
fn counted_lanes(mut lanes: Lanes) -> impl Iterator<Item = usize> {
    (0..lanes.count_ones()).map(move |_| {
        let lane = lanes.trailing_zeros() as usize;
        lanes &= lanes.wrapping_sub(1);
        lane
    })
}

pub struct Collector<'a, P> {
    attribute_sizes: Option<&'a [usize]>,
    encode: Encode<'a, P>,
    max_rows: usize,
    max_bytes: usize,
    /// A row group's rows are cut into pieces of this many.
    slice_rows: usize,
    batches: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
    counts: IndexMap<u32, u64, foldhash::fast::RandomState>,
}

impl<'a, P> Collector<'a, P> {
    pub fn new(request: &'a ScanRequest, encode: Encode<'a, P>, memory_per_worker: usize) -> Self {
        let max_bytes = arrays::piece_bytes(memory_per_worker, request.columns.fields().len());
        let max_rows = request.limit.map_or(PIECE_ROWS, |limit| PIECE_ROWS.min(limit as usize));
        let slice_rows =
            (memory_per_worker / 32).checked_div(request.added_row_bytes).filter(|&rows| rows < PIECE_ROWS);
        let slice_rows = slice_rows.map_or(usize::MAX, |rows| rows.max(MIN_SLICE_ROWS));
        let max_rows = max_rows.min(slice_rows);
        Self {
            slice_rows,
            attribute_sizes: request.areas.attribute_sizes.as_deref(),
            encode,
            max_rows,
            max_bytes,
            batches: Vec::new(),
            rows: 0,
            bytes: 0,
            counts: IndexMap::default(),
        }
    }

    #[inline]
    pub fn count(&mut self, area: u32, rows: u64) {
        *self.counts.entry(area).or_default() += rows;
    }

    /// `fetch` gives the rows that have some rising numbers.
    pub fn push(
        &mut self,
        Selection { mut rows, mut areas }: Selection,
        fetch: impl FnOnce(Vec<u32>) -> Result<RecordBatch>,
        emit: Emit<P>,
    ) -> Result<()> {
        areas.shrink_to_fit();
        let areas = UInt32Array::from(areas);
        let later = rows.get(FEW_REPEATS..).unwrap_or_default();
        let has_repeats = rows.iter().zip(later).fold(false, |any, (row, later)| any | (row == later));
        if !has_repeats && self.attribute_sizes.is_none() {
            let rows = fetch(rows)?;
            return self.push_batch(&rows, arrays::byte_size(&rows), areas, emit);
        }
        // A large row in many areas, or a large attribute beside many rows, would fill the memory with its copies.
        let repeats = rows.chunk_by(u32::eq).zip(0..).flat_map(|(same, place)| std::iter::repeat_n(place, same.len()));
        let places = UInt32Array::from(repeats.collect::<Vec<u32>>());
        rows.dedup();
        let once = fetch(rows)?;
        let own = arrays::row_sizes(&once);
        let byte_size = |(&place, &area): (&u32, &u32)| {
            own[place as usize] + self.attribute_sizes.map_or(0, |byte_sizes| byte_sizes[area as usize])
        };
        let byte_sizes: Vec<_> = places.values().iter().zip(areas.values()).map(byte_size).collect();
        for cut in arrays::cut_by_size(byte_sizes.iter().copied(), self.max_bytes) {
            let columns = arrays::take(once.columns(), &places.slice(cut.start, cut.len()))?;
            let rows = arrays::batch(once.schema(), columns, cut.len())?;
            self.push_batch(&rows, byte_sizes[cut.clone()].iter().sum(), areas.slice(cut.start, cut.len()), emit)?;
        }
        Ok(())
    }

    fn push_batch(&mut self, rows: &RecordBatch, bytes: usize, areas: UInt32Array, emit: Emit<P>) -> Result<()> {
        for slice in arrays::slices(&with_keys(rows, Arc::new(areas))?, self.slice_rows.min(rows.num_rows())) {
            self.rows += slice.num_rows();
            self.bytes += bytes * slice.num_rows() / rows.num_rows();
            self.batches.push(slice);
            self.flush_if_full(emit)?;
        }
        Ok(())
    }

    pub fn flush_if_full(&mut self, emit: Emit<P>) -> Result<()> {
        let is_full = self.rows.max(self.counts.len()) >= self.max_rows || self.bytes >= self.max_bytes;
        if is_full { self.flush(emit) } else { Ok(()) }
    }

    pub fn flush(&mut self, emit: Emit<P>) -> Result<()> {
        self.rows = 0;
        self.bytes = 0;
        if !self.counts.is_empty() {
            let (areas, counts): (Vec<_>, Vec<_>) = self.counts.drain(..).unzip();
            let columns =
                [("rows", Arc::new(UInt64Array::from(counts)) as ArrayRef), ("", Arc::new(UInt32Array::from(areas)))];
            self.batches.push(RecordBatch::try_from_iter(columns).encoding()?);
        }
        if self.batches.is_empty() { Ok(()) } else { emit((self.encode)(std::mem::take(&mut self.batches))?) }
    }
}
