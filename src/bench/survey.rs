//! A first read of the points, which writes nothing: how large they are, and what their keys cost.
//! It also leaves the page cache as warm for the first build as for the last.

use std::hint::black_box;
use std::time::Instant;

use crate::columnar::{self, Positions};
use crate::curve::Sort;
use crate::error::Result;
use crate::input::{self, PieceWorker, PointBatch, PointFiles, Reading};
use crate::parallel::Emit;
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

struct Relay;

impl PieceWorker for Relay {
    type Output = PointBatch;

    fn push(&mut self, batch: PointBatch, emit: Emit<PointBatch>) -> Result<()> {
        emit(batch)
    }

    fn finish(self, _: Emit<PointBatch>) -> Result<()> {
        Ok(())
    }
}

/// Parses on many threads, and hands over the batches in file order.
pub fn read_through(
    files: &PointFiles,
    stage: &str,
    runtime: &Runtime,
    consume: impl FnMut(PointBatch) -> Result<()>,
) -> Result<input::Survey> {
    let piece_bytes = (runtime.memory_per_worker() as u64 / 16).min(4 << 20);
    files.scan(&Reading { stage, columns: None, piece_bytes, backlog: 16, reports: true }, || Relay, consume)
}

impl Measurements {
    pub fn take(files: &PointFiles, runtime: &Runtime) -> Result<Self> {
        let mut survey = Self::default();
        let scanned = read_through(files, "measuring", runtime, |PointBatch { rows, positions }| {
            if survey.rows < TIMED_KEYS as u64 {
                survey.first_positions.push(positions);
            }
            survey.rows += rows.num_rows() as u64;
            survey.bytes += columnar::weight(&rows) as u64;
            Ok(())
        })?;
        Ok(Self { columns: input::names(&scanned.schema).into_iter().map(String::from).collect(), ..survey })
    }

    /// The keys' share of a build's time, in which all the threads compute them.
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
