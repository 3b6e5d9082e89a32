//! Sorts the neighbours for `--order-by`.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::columns::Piece;
use crate::error::{OrEncoding, Result};
use crate::parallel::{self, Emit};
use crate::query::ordering::row_converter;
use crate::runtime::Runtime;
use crate::sort::{self, Merger, Run, Spiller, Workspace};
use crate::storage::{Location, unique_id};

/// The piece's rows, with the bytes that they sort by as a last column.
pub fn keyed(piece: &Piece) -> Result<RecordBatch> {
    let (places, directions): (Vec<_>, Vec<_>) = piece.columns.order.iter().copied().unzip();
    let keys = piece.batch(&places)?;
    let keys = row_converter(keys.columns().iter().zip(directions))?.convert_columns(keys.columns());
    sort::with_keys(
        &piece.batch(&piece.columns.kept)?,
        Arc::new(keys.and_then(|keys| keys.try_into_binary()).encoding()?),
    )
}

/// Takes all the keyed rows that `produce` gives, and then encodes and writes them in order.
pub fn sorted<T, P: Send>(
    runtime: &Runtime,
    produce: impl FnOnce(Emit<RecordBatch>) -> Result<T>,
    encode: impl Fn(RecordBatch) -> Result<P> + Sync,
    write: impl FnMut(P) -> Result<()>,
) -> Result<T> {
    let parent = Location::new(runtime.temp_dir.clone().unwrap_or_else(std::env::temp_dir), runtime)?;
    let folder = parent.join(format!("pointsieve-spill-{}", unique_id()));
    folder.create_folder()?;
    // The search keeps half of the memory.
    let workspace = Workspace::new(folder.clone(), runtime.memory_per_worker() / 2);
    let outcome = sort_in(&workspace, runtime, produce, encode, write);
    let removed = folder.remove_tree();
    outcome.and_then(|produced| removed.map(|()| produced))
}

fn sort_in<T, P: Send>(
    workspace: &Workspace,
    runtime: &Runtime,
    produce: impl FnOnce(Emit<RecordBatch>) -> Result<T>,
    encode: impl Fn(RecordBatch) -> Result<P> + Sync,
    write: impl FnMut(P) -> Result<()>,
) -> Result<T> {
    let mut spiller = Spiller::new(workspace);
    let mut runs = Vec::new();
    let produced = produce(&mut |batch| spiller.push(batch).map(|run| runs.extend(run)))?;
    runs.extend(spiller.spill()?);
    let runs = workspace.reduce(runs, &Ok, runtime.workers())?;
    let rows: u64 = runs.iter().map(Run::rows).sum();
    let bytes: u64 = runs.iter().map(Run::weight).sum();
    let tasks = parallel::equal_ranges(rows, bytes.div_ceil(runtime.memory_per_worker() as u64 / 16));
    let work = |ranks, emit: Emit<P>| {
        let mut merger = Merger::new(workspace, &runs, ranks, &Ok)?;
        while let Some(batch) = merger.next(super::PIECE_ROWS)? {
            emit(encode(sort::without_keys(&batch)?.0)?)?;
        }
        Ok(())
    };
    parallel::stream(runtime.workers(), 2, tasks, work, write)?;
    Ok(produced)
}
