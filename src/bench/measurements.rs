//! A first read of the points, which writes nothing: how large they are, and what their keys cost.
//! It also leaves the page cache as warm for the first build as for the last.

use std::hint::black_box;
use std::time::Instant;

use crate::arrays::{self, Positions};
use crate::curve::Sort;
use crate::error::Result;
use crate::input::{PointBatch, PointFiles};
use crate::runtime::Runtime;

/// Each key takes the same time however many there are, so only this many are timed.
const TIMED_KEYS: usize = 200_000;
const KEY_BYTES: u64 = 8;

#[derive(Default)]
pub struct Measurements {
    pub rows: u64,
    /// Uncompressed.
    pub bytes: u64,
    pub columns: Vec<String>,
    first_positions: Vec<Positions>,
}

/// A build's peak: the spilled runs with their keys, beside the store. A store and a result take less.
pub fn working_bytes(rows: u64, bytes: u64) -> u64 {
    bytes.saturating_mul(2).saturating_add(rows.saturating_mul(KEY_BYTES))
}

impl Measurements {
    pub fn take(files: &PointFiles) -> Result<Self> {
        let mut measurements = Self::default();
        let scanned = files.read_through("measuring", Ok, |PointBatch { rows, positions }| {
            if measurements.rows < TIMED_KEYS as u64 {
                measurements.first_positions.push(positions);
            }
            measurements.rows += rows.num_rows() as u64;
            measurements.bytes += arrays::byte_size(&rows) as u64;
            Ok(())
        })?;
        Ok(Self { columns: arrays::owned_names(&scanned.schema), ..measurements })
    }

    /// The keys' part of a build's time, in which all the threads compute them.
    pub fn key_seconds(&self, sort: Sort, runtime: &Runtime) -> f64 {
        if sort == Sort::None {
            return 0.0;
        }
        let start = Instant::now();
        let keys = |positions: &Positions| black_box(sort.keys(&positions.xs, &positions.ys)).len();
        let timed: usize = self.first_positions.iter().map(keys).sum();
        let each = start.elapsed().as_secs_f64() / timed.max(1) as f64;
        each * self.rows as f64 / runtime.workers().min(Runtime::default().threads) as f64
    }
}
