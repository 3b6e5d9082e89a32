//! Collects rows up to the memory budget, then sorts them into a run.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::keys::Sorted;
use super::packed_text::TextPacker;
use super::run_part::Kept;
use super::{Run, RunPart, Workspace, curve_keys};
use crate::arrays;
use crate::error::{OrEncoding, Result};

/// The sorted order takes a word for each row, and another while it is being found.
const ORDER_BYTES: usize = 16;
/// What a batch's column costs beside its values.
const COLUMN_OVERHEAD: usize = 256;
/// Bounds on the batches of one run, so that a row's place in them fits in half a word.
const MAX_BATCHES: usize = 1 << 14;
const MAX_BATCH_ROWS: usize = 1 << 17;

const FRAMES_AT_ONCE: usize = 64;

/// Batches of fewer rows, as tiny files give them, take less than their bookkeeping.
const FEW_ROWS: usize = 64;

/// What a batch adds to the memory of a run that is being sorted.
pub fn cost(batch: &RecordBatch) -> usize {
    arrays::byte_size(batch) + batch.num_rows() * ORDER_BYTES + batch.num_columns() * COLUMN_OVERHEAD
}

pub struct Spiller<'a> {
    workspace: &'a Workspace,
    schema: Option<SchemaRef>,
    /// The rows are in one of these two.
    batches: Vec<RecordBatch>,
    packer: TextPacker,
    count: usize,
    byte_size: usize,
    cost: usize,
}

impl<'a> Spiller<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        Self {
            workspace,
            schema: None,
            batches: Vec::new(),
            packer: TextPacker::default(),
            count: 0,
            byte_size: 0,
            cost: 0,
        }
    }

    /// Takes a batch whose last column is the key. Returns a run if it had to make room.
    pub fn push(&mut self, batch: RecordBatch) -> Result<Option<Run>> {
        let cost = cost(&batch);
        let fits = self.cost + cost <= self.workspace.run_bytes()
            && self.count < MAX_BATCHES
            && self.schema.as_ref().is_none_or(|schema| schema == batch.schema_ref());
        let run = if fits { None } else { self.spill()? };
        for slice in arrays::slices(&batch, MAX_BATCH_ROWS) {
            self.count += 1;
            if self.workspace.packs_text { self.packer.push(&slice)? } else { self.batches.push(slice) }
        }
        self.schema = Some(batch.schema());
        self.byte_size += arrays::byte_size(&batch);
        self.cost += cost;
        Ok(run)
    }

    /// Makes a run of what it holds, if it holds anything.
    pub fn spill(&mut self) -> Result<Option<Run>> {
        let Self { mut batches, workspace, schema, packer, byte_size, .. } =
            std::mem::replace(self, Self::new(self.workspace));
        batches.extend(schema.map(|schema| packer.finish(&schema)).transpose()?.into_iter().flatten());
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        if rows == 0 {
            return Ok(None);
        }
        let has_keys = !curve_keys::gives_keys(&batches[0]);
        if batches.len() > 1 + rows / FEW_ROWS
            && byte_size < batches.len() * batches[0].num_columns() * 8 * COLUMN_OVERHEAD
        {
            let whole = arrow_select::concat::concat_batches(&batches[0].schema(), &batches).encoding()?;
            batches = arrays::slices(&whole, MAX_BATCH_ROWS).collect();
        }
        let columns = batches[0].num_columns();
        let sorted = Sorted::new(batches);
        let frame_rows = (workspace.frame_bytes(columns) / byte_size.div_ceil(rows)).max(1);
        if workspace.take_budget(byte_size + rows * size_of::<u64>()) {
            let kept = Kept::WithOrder(sorted.into());
            return Ok(Run::of(vec![RunPart::in_memory(
                kept,
                rows,
                byte_size,
                columns,
                workspace.frame_bytes(columns),
            )]));
        }
        let mut writer = workspace.new_part(columns)?;
        // Many frames at a time, as a column then stays in the cache while it is gathered.
        let step = FRAMES_AT_ONCE * frame_rows;
        for first in (0..rows).step_by(step) {
            let starts = (first..rows.min(first + step)).step_by(frame_rows);
            let frames = sorted
                .gather_each(starts.clone().map(|start| start..rows.min(start + frame_rows)).collect(), has_keys)?;
            frames
                .iter()
                .zip(starts)
                .try_for_each(|(frame, start)| writer.push(frame, |row| sorted.key(start + row)))?;
        }
        // As the rows came, so that the sizes of a store do not depend on how its text was packed.
        let mut run_part = writer.finish()?;
        run_part.byte_size = byte_size as u64;
        Ok(Some(Run { run_parts: vec![run_part] }))
    }
}
