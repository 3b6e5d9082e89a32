//! Reads the file of points in chunks that fit the memory.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use crate::columnar;
use crate::error::{OrEncoding, Result};
use crate::input::{self, PieceWorker, PointBatch, PointFiles, Reading, Survey};
use crate::parallel::Emit;
use crate::runtime::Runtime;

/// Consecutive rows of the file. Those with no position have NaN.
pub struct Chunk {
    pub rows: RecordBatch,
    pub xs: Vec<f64>,
    pub ys: Vec<f64>,
}

struct Conform<'a>(&'a SchemaRef);

impl PieceWorker for Conform<'_> {
    type Output = PointBatch;

    fn push(&mut self, batch: PointBatch, emit: Emit<PointBatch>) -> Result<()> {
        emit(PointBatch { rows: input::conform(&batch.rows, self.0)?, ..batch })
    }

    fn finish(self, _: Emit<PointBatch>) -> Result<()> {
        Ok(())
    }
}

/// Answering for a point takes `point_bytes` beside its own columns. `schema` is plain.
pub fn read(
    files: &PointFiles,
    schema: &SchemaRef,
    point_bytes: usize,
    runtime: &Runtime,
    mut answer: impl FnMut(Chunk) -> Result<()>,
) -> Result<Survey> {
    let mut hand_over = |(batches, xs, ys): (Vec<RecordBatch>, _, _)| {
        let rows = arrow_select::concat::concat_batches(schema, &batches).encoding()?;
        drop(batches);
        answer(Chunk { rows, xs, ys })
    };
    // Arrow's offsets end at 2 GiB of text in a column.
    let budget = (runtime.memory / 2).min(2 << 30) as usize;
    let mut held = (Vec::new(), Vec::new(), Vec::new());
    let mut room = budget;
    let take = |batch: PointBatch| {
        let mut start = 0;
        let rows = batch.rows.num_rows();
        let row_bytes = point_bytes + 2 * columnar::weight(&batch.rows) / rows.max(1);
        while start < rows {
            let taken = (room / row_bytes).clamp(1, rows - start);
            held.0.push(batch.rows.slice(start, taken));
            held.1.extend_from_slice(&batch.positions.xs[start..][..taken]);
            held.2.extend_from_slice(&batch.positions.ys[start..][..taken]);
            start = start + taken;
            room = room.saturating_sub(taken * row_bytes);
            if room < row_bytes {
                room = budget;
                hand_over(std::mem::take(&mut held))?;
            }
        }
        Ok(())
    };
    let piece_bytes = (runtime.memory_per_worker() as u64 / 128).min(4 << 20);
    let reading = Reading { stage: "searching", columns: None, piece_bytes, backlog: 2, reports: true };
    let survey = files.scan(&reading, || Conform(schema), take)?;
    hand_over(held)?;
    Ok(survey)
}
