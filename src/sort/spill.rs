//! Collects rows up to the memory budget, then sorts them and writes a run.

use arrow_array::RecordBatch;

use super::keys::Sorted;
use super::{Run, Workspace, curve_keys};
use crate::columnar;
use crate::error::Result;

/// The sorted order takes a word for each row, and another while it is being found.
const ORDER_BYTES: usize = 16;
/// What a batch's column costs beside its values.
const COLUMN_OVERHEAD: usize = 256;
/// Bounds on the batches of one run, so that a row's place in them fits in half a word.
const MOST_BATCHES: usize = 1 << 14;
const MOST_BATCH_ROWS: usize = 1 << 17;

pub struct Spiller<'a> {
    workspace: &'a Workspace,
    batches: Vec<RecordBatch>,
    weight: usize,
    rows: usize,
}

impl<'a> Spiller<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        Self { workspace, batches: Vec::new(), weight: 0, rows: 0 }
    }

    /// Takes a batch whose last column is the key. Returns a run if it had to make room.
    pub fn push(&mut self, batch: RecordBatch) -> Result<Option<Run>> {
        let rows = batch.num_rows();
        let weight = columnar::weight(&batch);
        let overhead = (self.rows + rows) * ORDER_BYTES + self.batches.len() * batch.num_columns() * COLUMN_OVERHEAD;
        let fits = self.weight + weight + overhead <= self.workspace.run_bytes()
            && self.batches.len() < MOST_BATCHES
            && self.batches.first().is_none_or(|first| first.schema() == batch.schema());
        let run = if fits { None } else { self.spill()? };
        let pieces = (0..rows).step_by(MOST_BATCH_ROWS).map(|row| batch.slice(row, MOST_BATCH_ROWS.min(rows - row)));
        self.batches.extend(pieces);
        self.weight += weight;
        self.rows += rows;
        Ok(run)
    }

    /// Writes what it holds as a run, if it holds anything.
    pub fn spill(&mut self) -> Result<Option<Run>> {
        let Self { batches, weight, rows, workspace } = std::mem::replace(self, Self::new(self.workspace));
        if rows == 0 {
            return Ok(None);
        }
        let has_keys = !curve_keys::gives_keys(&batches[0]);
        let sorted = Sorted::new(batches);
        let mut writer = workspace.new_segment()?;
        let frame_rows = (workspace.frame_bytes() / weight.div_ceil(rows)).max(1);
        for start in (0..rows).step_by(frame_rows) {
            writer.push(&sorted.gather(start..rows.min(start + frame_rows), has_keys)?, sorted.key(start))?;
        }
        Ok(Some(Run { segments: vec![writer.finish()?] }))
    }
}
