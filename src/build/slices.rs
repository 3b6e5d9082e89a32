//! Puts time into the order of a row group, so that blocks stay small in space and become short in time.
//!
//! The curve is cut into cells of some blocks each. A cell's earliest rows fill its first block, the next ones its
//! second, and so on. Where rows are dense, a cell can have many blocks and still be small.

use std::ops::Range;

use arrow_array::{Array, ArrayRef, Int64Array, UInt32Array};

use crate::arrays::{Positions, Values};
use crate::geometry::Isa;

/// With fewer blocks to a cell, a period would skip little. Each doubling widens the cells of sparse rows by 40%.
pub const MIN_SLICES: u64 = 8;
/// After daily appends, a day is read alone. Their compaction keeps that, up to the cost that a place can bear.
pub const MAX_KEPT_SLICES: u64 = 32;
/// A cell that spans no more degrees than this, about a kilometre, is not divided.
const SMALL_CELL_DEGREES: f64 = 0.01;

pub struct Slicer<'a> {
    positions: &'a Positions,
    times: Int64Array,
    block_rows: usize,
    least_slices: usize,
    order: Vec<u32>,
    keys: Vec<u64>,
}

/// The new order of rows that lie along a curve. `None` if they are too few to be sliced.
pub fn by_time(positions: &Positions, times: &ArrayRef, block_rows: usize, least_slices: usize) -> Option<UInt32Array> {
    let rows = times.len();
    let Some(Values::Ints(times, _)) = Values::of(times).filter(|_| rows >= 2 * block_rows) else { return None };
    let mut slicer =
        Slicer { positions, times, block_rows, least_slices, order: Vec::with_capacity(rows), keys: Vec::new() };
    slicer.divide(0..rows);
    Some(slicer.order.into())
}

impl Slicer<'_> {
    fn divide(&mut self, rows: Range<usize>) {
        let bounds = Isa::best().bounds(&self.positions.xs[rows.clone()], &self.positions.ys[rows.clone()]);
        let is_small = (bounds.east - bounds.west).max(bounds.north - bounds.south) <= SMALL_CELL_DEGREES;
        let cells = rows.len().div_ceil(self.block_rows) / self.least_slices;
        if is_small || cells < 2 {
            return self.slice(rows, is_small);
        }
        let middle = rows.start + cells / 2 * self.least_slices * self.block_rows;
        self.divide(rows.start..middle);
        self.divide(middle..rows.end);
    }

    /// In a small cell the rows go by time, which packs the times best. In others each block keeps to the curve.
    fn slice(&mut self, rows: Range<usize>, is_small: bool) {
        let times = self.times.slice(rows.start, rows.len());
        let (least, most) =
            times.iter().flatten().fold((i64::MAX, i64::MIN), |(a, b), time| (a.min(time), b.max(time)));
        // Each key has the leading bits of a time above its row, and null comes last.
        let row_bits = rows.len().next_power_of_two().ilog2();
        let shift = (row_bits + 1).saturating_sub(most.abs_diff(least).leading_zeros());
        let key = |(time, row): (Option<i64>, u64)| {
            time.map_or(u64::MAX, |time| time.abs_diff(least) >> shift) << row_bits | row
        };
        self.keys.clear();
        self.keys.extend(times.iter().zip(0..).map(key));
        let row_of = |key: &u64| (key & ((1 << row_bits) - 1)) as usize;
        if is_small {
            self.keys.sort_unstable();
            return self.order.extend(self.keys.iter().map(|key| (rows.start + row_of(key)) as u32));
        }
        part_into_blocks(&mut self.keys, self.block_rows);
        let mut blocks = vec![0; rows.len()];
        for (keys, block) in self.keys.chunks(self.block_rows).zip(0u32..) {
            keys.iter().for_each(|key| blocks[row_of(key)] = block);
        }
        let mut places: Vec<_> = rows.clone().step_by(self.block_rows).collect();
        self.order.resize(rows.end, 0);
        for (row, block) in rows.zip(blocks) {
            self.order[places[block as usize]] = row as u32;
            places[block as usize] += 1;
        }
    }
}

fn part_into_blocks(keys: &mut [u64], block_rows: usize) {
    let middle = keys.len().div_ceil(block_rows) / 2 * block_rows;
    if middle > 0 {
        keys.select_nth_unstable(middle);
        part_into_blocks(&mut keys[..middle], block_rows);
        part_into_blocks(&mut keys[middle..], block_rows);
    }
}
