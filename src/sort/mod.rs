//! A stable external sort of record batches, whose last column is the key.
//!
//! A [`Spiller`] sorts what fits in memory into a [`Run`], which stays there or is spilled. A [`Merger`] reads any
//! range of the sorted order out of the runs, so ranges can be merged on different threads or machines. A build does
//! these steps as tasks that can be resumed; a [`Sorter`] does them within one process.

mod curve_keys;
mod distinct;
mod gather;
mod keys;
mod merge;
pub mod packed_text;
mod packing;
mod radix;
mod run_part;
mod sorter;
mod spill;
mod window;

#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

pub use curve_keys::with_curve_keys;
pub use distinct::{TieRange, tie_ranges};
#[cfg(feature = "benchmarks")]
pub use keys::Sorted;
pub use keys::{with_keys, without_keys};
pub use merge::Merger;
pub use run_part::RunPart;
pub use sorter::Sorter;
pub use spill::Spiller;
pub use window::{Window, windows};

use crate::arrays::MIN_COLUMN_BYTES;
use crate::error::Result;
use crate::parallel::{self, equal_ranges};
use crate::storage::{Location, unique_id};
use run_part::RunPartWriter;

/// Sorted rows, in one or more files. Of equal keys, those of an earlier run come first.
#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub run_parts: Vec<RunPart>,
}

impl Run {
    pub fn rows(&self) -> u64 {
        self.run_parts.iter().map(|run_part| run_part.rows).sum()
    }

    /// The bytes of the rows in memory, keys included.
    pub fn byte_size(&self) -> u64 {
        self.run_parts.iter().map(|run_part| run_part.byte_size).sum()
    }
}

/// About what a row of the runs takes; at least 1.
pub fn row_bytes(runs: &[Run]) -> u64 {
    runs.iter().map(Run::byte_size).sum::<u64>().div_ceil(runs.iter().map(Run::rows).sum::<u64>().max(1)).max(1)
}

/// The most that any of the runs has.
fn columns(runs: &[Run]) -> usize {
    runs.iter().flat_map(|run| &run.run_parts).map(|run_part| run_part.columns).max().unwrap_or(0)
}

/// Gives rows from any run the one schema that the sorted rows are to have.
pub type Conform<'a> = &'a (dyn Fn(RecordBatch) -> Result<RecordBatch> + Sync);

/// Where a sort spills, and the sizes that follow from one thread's memory.
pub struct Workspace {
    folder: Location,
    memory: usize,
    /// The bytes of runs that may still be kept in memory.
    budget_left: AtomicUsize,
    /// Its [`Conform`] must then [unpack](packed_text::unpack) it.
    pub packs_text: bool,
}

impl Workspace {
    pub fn new(folder: Location, memory_per_thread: usize) -> Self {
        Self { folder, memory: memory_per_thread, budget_left: AtomicUsize::new(0), packs_text: false }
    }

    /// Keeps that many bytes of runs in memory, and spills only the rest.
    pub fn keep_in_memory(&mut self, bytes: usize) {
        self.budget_left = bytes.into();
    }

    fn take_budget(&self, bytes: usize) -> bool {
        self.budget_left.fetch_update(Relaxed, Relaxed, |budget_left| budget_left.checked_sub(bytes)).is_ok()
    }

    /// What a run may take, with the order that sorts it. The rest is for reading the input.
    fn run_bytes(&self) -> usize {
        self.memory / 2
    }

    /// The unit in which runs are read back. A merge holds one for each run.
    fn frame_bytes(&self, columns: usize) -> usize {
        (self.memory / 2048).clamp(16 << 10, 8 << 20).max(columns * MIN_COLUMN_BYTES)
    }

    fn fan_in(&self, runs: &[Run]) -> usize {
        (self.memory / 4 / self.frame_bytes(columns(runs))).clamp(8, 512)
    }

    /// How much a merge sorts at a time: enough to spread its cost for each run, yet in the cache.
    /// Remote frames are fetched together, so there it takes more.
    fn round_bytes(&self) -> usize {
        (self.folder.parallelism().max(4) * 4 * self.frame_bytes(0)).max(4 << 20).min(self.memory / 8)
    }

    fn new_part(&self, columns: usize) -> Result<RunPartWriter> {
        RunPartWriter::new(self.folder.join(format!("{}.run", unique_id())), columns, self.frame_bytes(columns))
    }

    /// Merges neighbouring runs until one [`Merger`] can read them all at once.
    pub fn reduce(&self, runs: Vec<Run>, conform: Conform, threads: usize) -> Result<Vec<Run>> {
        self.reduce_by(runs, threads, |windows| parallel::map(threads, &windows, |window| self.merge(window, conform)))
    }

    /// As [`Workspace::reduce`], where `merge_all` has [`Workspace::merge`] run on each window, `workers` at a time.
    pub fn reduce_by(
        &self,
        mut runs: Vec<Run>,
        workers: usize,
        mut merge_all: impl FnMut(Vec<Window>) -> Result<Vec<RunPart>>,
    ) -> Result<Vec<Run>> {
        let fan_in = self.fan_in(&runs);
        while runs.len() > fan_in {
            // Each merged group takes the place of `fan_in` runs. No more are merged than must be.
            let groups = (runs.len() - fan_in).div_ceil(fan_in - 1).min(runs.len() / fan_in);
            let untouched = runs.split_off(groups * fan_in);
            let mut merged = Vec::new();
            // A few at a time, so that the spills never take much more room than the rows.
            for wave in runs.chunks(fan_in * workers.div_ceil(fan_in / 8)) {
                let groups: Vec<_> = wave.chunks(fan_in).map(|group| self.part_windows(group)).collect();
                let mut run_parts = merge_all(groups.concat())?.into_iter();
                let run = |windows: &Vec<_>| Run { run_parts: run_parts.by_ref().take(windows.len()).collect() };
                merged.extend(groups.iter().map(run));
                let spent = wave.iter().flat_map(|run| &run.run_parts);
                parallel::map(self.folder.parallelism(), spent, |run_part| run_part.remove(&self.folder))?;
            }
            merged.extend(untouched);
            runs = merged;
        }
        Ok(runs)
    }

    fn part_windows(&self, runs: &[Run]) -> Vec<Window> {
        let run_parts = runs.iter().map(Run::byte_size).sum::<u64>().div_ceil(2 * self.memory as u64);
        windows(runs, equal_ranges(runs.iter().map(Run::rows).sum(), run_parts)).collect()
    }

    /// Writes a window's rows as one run part.
    pub fn merge(&self, window: &Window, conform: Conform) -> Result<RunPart> {
        let mut merger = Merger::new(self, &window.runs, window.ranks.clone(), conform)?;
        let mut writer = None;
        while let Some(frame) = merger.next(merger.frame_rows())? {
            let own = writer.take().map_or_else(|| self.new_part(frame.num_columns()), Ok)?;
            writer.insert(own).push(&frame, |row| keys::at(&frame, row))?;
        }
        writer.expect("a window has rows").finish()
    }
}
