//! A whole sort within one process: on all its threads, and with no file unless the rows outgrow the memory.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::keys::Sorted;
use super::run_part::Kept;
use super::spill::cost;
use super::{Merger, Run, RunPart, Spiller, Workspace};
use crate::arrays::{self, Encode, Producer};
use crate::error::Result;
use crate::parallel::{self, Emit, equal_ranges};
use crate::runtime::{Runtime, Unit};
use crate::scratch::ScratchFolder;
use crate::storage::{Location, unique_id};

/// Fewer rows than this do not repay a thread.
const MIN_THREAD_ROWS: u64 = 16_384;
const PIECE_ROWS: u64 = 100_000;
const PIECES_PER_TASK: usize = 8;
/// A merge takes a slice of each run for each round.
const MAX_PIECES_AS_RUNS: usize = 256;

/// Takes batches whose last column is the key, and after [`Sorter::finish`] produces them in order, without it.
pub struct Sorter<'a> {
    runtime: &'a Runtime,
    workspace: Workspace,
    threads: usize,
    waiting: Vec<RecordBatch>,
    waiting_cost: usize,
    runs: Vec<Run>,
    has_spilled: bool,
    /// Where it spills on this machine.
    scratch: Option<Arc<ScratchFolder>>,
    keeps_keys: bool,
    /// What the next step adds to a row, at most.
    pub added_row_bytes: u64,
}

impl<'a> Sorter<'a> {
    pub fn new(runtime: &'a Runtime) -> Result<Self> {
        let folder = Location::new(runtime.temp_folder(false), runtime)?;
        let workspace =
            Workspace::new(folder.join(format!("pointsieve-spill-{}", unique_id())), runtime.memory_per_worker());
        // Each makes a run, and those should be few enough for one merge.
        let threads = runtime.workers().min(workspace.fan_in(&[]) / 2);
        let waiting = Vec::new();
        Ok(Self {
            runtime,
            workspace,
            threads,
            waiting,
            waiting_cost: 0,
            runs: Vec::new(),
            has_spilled: false,
            scratch: None,
            keeps_keys: false,
            added_row_bytes: 0,
        })
    }

    /// It then produces the rows with their keys.
    pub fn keeping_keys(mut self) -> Self {
        self.keeps_keys = true;
        self
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let cost = cost(&batch);
        // With some slack, so that each thread's part is one run.
        if self.waiting_cost + cost > self.threads * self.workspace.run_bytes() / 8 * 7 {
            if !std::mem::replace(&mut self.has_spilled, true) {
                self.make_folder()?;
            }
            self.make_runs()?;
        }
        self.waiting_cost += cost;
        self.waiting.push(batch);
        Ok(())
    }

    /// Takes all the rows, and finishes. Each piece is sorted by the thread that made it, while it is in the cache.
    pub fn sort<I: Producer>(&mut self, input: &I) -> Result<I::Summary> {
        let in_order = |batches| {
            let sorted = Sorted::new(batches);
            sorted.gather(0..sorted.len(), true)
        };
        let summary = input.produce(&in_order, &mut |piece| self.push(piece))?;
        if !self.has_spilled && self.waiting.len() <= MAX_PIECES_AS_RUNS {
            self.runs.extend(self.waiting.drain(..).flat_map(|piece| {
                let (rows, bytes, columns) = (piece.num_rows(), arrays::byte_size(&piece), piece.num_columns());
                Run::of(vec![RunPart::in_memory(
                    Kept::InOrder(piece),
                    rows,
                    bytes,
                    columns,
                    self.workspace.frame_bytes(columns),
                )])
            }));
        }
        self.finish().map(|()| summary)
    }

    pub fn finish(&mut self) -> Result<()> {
        self.workspace.keep_in_memory(if self.has_spilled { 0 } else { usize::MAX });
        self.make_runs()?;
        if self.has_spilled {
            self.runs = self.workspace.reduce(std::mem::take(&mut self.runs), &Ok, self.threads)?;
        }
        Ok(())
    }

    fn make_folder(&mut self) -> Result<()> {
        if !self.workspace.folder.is_remote() {
            let scratch = self.scratch.insert(self.runtime.shared_scratch()?);
            self.workspace.folder = Location::local(scratch.path()).join(&*self.workspace.folder.name());
        }
        self.workspace.folder.create_folder()
    }

    fn make_runs(&mut self) -> Result<()> {
        let batches = std::mem::take(&mut self.waiting);
        self.waiting_cost = 0;
        let rows: u64 = batches.iter().map(|batch| batch.num_rows() as u64).sum();
        let parts = equal_ranges(rows, (rows / MIN_THREAD_ROWS).min(self.threads as u64));
        let runs = parallel::map(self.threads, parts, |part| {
            let mut spiller = Spiller::new(&self.workspace);
            let mut runs = Vec::new();
            let mut first = 0;
            for batch in &batches {
                let [start, end] =
                    [part.start, part.end].map(|row| (row as usize).saturating_sub(first).min(batch.num_rows()));
                runs.extend(if start < end { spiller.push(batch.slice(start, end - start))? } else { None });
                first += batch.num_rows();
            }
            runs.extend(spiller.spill()?);
            Ok(runs)
        })?;
        self.runs.extend(runs.into_iter().flatten());
        Ok(())
    }
}

impl Producer for Sorter<'_> {
    type Summary = ();

    fn produce<P: Send>(&self, encode: Encode<P>, consume: Emit<P>) -> Result<()> {
        let rows: u64 = self.runs.iter().map(Run::rows).sum();
        self.runtime.observer.stage("ordering", Some(rows), Unit::Rows);
        let piece_bytes = (self.workspace.memory / 64).max(self.workspace.frame_bytes(super::columns(&self.runs)));
        let piece_rows =
            (piece_bytes as u64 / (super::row_bytes(&self.runs) + self.added_row_bytes)).clamp(1, PIECE_ROWS);
        let threads = (rows / MIN_THREAD_ROWS).clamp(1, self.threads as u64);
        let tasks = equal_ranges(rows, rows.div_ceil(piece_rows * PIECES_PER_TASK as u64).next_multiple_of(threads));
        let work = |ranks, emit: Emit<P>| {
            let mut merger = Merger::new(&self.workspace, &self.runs, ranks, &Ok)?;
            let mut next = || match self.keeps_keys {
                true => merger.next(piece_rows as usize),
                false => Ok(merger.next_without_keys(piece_rows as usize)?.map(|(batch, _)| batch)),
            };
            while let Some(batch) = next()? {
                self.runtime.interrupt.check()?;
                self.runtime.observer.advance(batch.num_rows() as u64);
                emit(encode(vec![batch])?)?;
            }
            Ok(())
        };
        parallel::stream(self.threads, PIECES_PER_TASK, tasks, work, consume)
    }
}

impl Drop for Sorter<'_> {
    fn drop(&mut self) {
        // There is nobody to tell, and the result does not depend on it.
        let _ = self.has_spilled.then(|| self.workspace.folder.remove_tree());
    }
}
