//! Sorts a result of any size, through the build's external sort.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{UInt32Type, UInt64Type};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_row::{RowConverter, SortField};
use arrow_schema::SortOptions;

use super::projection::{Origin, Projection};
use super::selection::Matches;
use super::{Query, QuerySummary};
use crate::error::{OrEncoding, Result};
use crate::parallel::{self, Emit};
use crate::runtime::Unit;
use crate::sort::{self, Merger, Run, Spiller, Workspace};
use crate::storage::{Location, unique_id};

const PIECE_ROWS: usize = 100_000;
const PIECES_PER_TASK: usize = 8;

pub struct OrderKey {
    origin: Origin,
    descending: bool,
}

/// A column's name, and whether `desc` follows it.
pub fn split_direction(text: &str) -> (&str, bool) {
    match text.trim().rsplit_once([' ', ':']) {
        Some((name, word)) if word.eq_ignore_ascii_case("desc") => (name.trim(), true),
        Some((name, word)) if word.eq_ignore_ascii_case("asc") => (name.trim(), false),
        _ => (text, false),
    }
}

impl OrderKey {
    pub fn new(text: &str, projection: &mut Projection) -> Result<Self> {
        let (name, descending) = if projection.source_names().iter().any(|name| name == text) {
            (text, false)
        } else {
            split_direction(text)
        };
        Ok(Self { origin: projection.any_column(name, "--order-by")?, descending })
    }
}

/// Bytes that sort as the rows of these columns do, with nulls last as in SQL.
pub fn row_converter<'a>(columns: impl Iterator<Item = (&'a ArrayRef, bool)>) -> Result<RowConverter> {
    let field = |(column, descending): (&ArrayRef, bool)| {
        SortField::new_with_options(column.data_type().clone(), SortOptions { descending, nulls_first: false })
    };
    RowConverter::new(columns.map(field).collect()).encoding()
}

/// Removes the spills, however the sort ends.
struct Spills(Location);

impl Drop for Spills {
    fn drop(&mut self) {
        // There is nobody to tell, and the result does not depend on it.
        let _ = self.0.remove_tree();
    }
}

pub fn run<P: Send>(
    query: &Query,
    projection: &Projection,
    order: &[OrderKey],
    by_area: bool,
    encode: &(dyn Fn(Vec<Matches>) -> Result<P> + Sync),
    consume: impl FnMut(P) -> Result<()>,
) -> Result<(QuerySummary, u64)> {
    let runtime = &query.runtime;
    let workers = query.runtime.workers();
    let folder = Location::new(runtime.temp_dir.clone().unwrap_or_else(std::env::temp_dir), runtime)?;
    let spills = Spills(folder.join(format!("pointsieve-spill-{}", unique_id())));
    spills.0.create_folder()?;
    let workspace = Workspace::new(spills.0.clone(), runtime.memory_per_worker());

    // Each row carries its area and then its key.
    let keyed = |matches: &Matches| {
        let areas: ArrayRef = Arc::new(matches.areas.clone());
        let keys: ArrayRef = if order.is_empty() {
            Arc::new(matches.areas.unary::<_, UInt64Type>(u64::from))
        } else {
            let ordered = order.iter().map(|key| Ok((projection.column(key.origin, matches)?, key.descending)));
            let columns =
                by_area.then(|| Ok((areas.clone(), false))).into_iter().chain(ordered).collect::<Result<Vec<_>>>()?;
            let converter = row_converter(columns.iter().map(|(column, descending)| (column, *descending)))?;
            let columns: Vec<_> = columns.into_iter().map(|(column, _)| column).collect();
            Arc::new(converter.convert_columns(&columns).and_then(|rows| rows.try_into_binary()).encoding()?)
        };
        sort::with_keys(&sort::with_keys(&matches.rows, areas)?, keys)
    };
    let mut spiller = Spiller::new(&workspace);
    let mut runs = Vec::new();
    let all_keyed = |matches: Vec<Matches>| matches.iter().map(keyed).collect::<Result<Vec<_>>>();
    let (scanned, rows) = query.scan_pieces(projection, &all_keyed, |batches| {
        batches.into_iter().try_for_each(|batch| spiller.push(batch).map(|run| runs.extend(run)))
    })?;
    runs.extend(spiller.spill()?);
    let runs = workspace.reduce(runs, &Ok, workers)?;

    runtime.observer.stage("ordering", Some(rows), Unit::Rows);
    let row_bytes = runs.iter().map(Run::weight).sum::<u64>().div_ceil(rows.max(1)).max(1) as usize;
    let piece_rows = (runtime.memory_per_worker() / 64 / row_bytes).clamp(1, PIECE_ROWS);
    let work = |ranks, emit: Emit<Vec<P>>| {
        let mut merger = Merger::new(&workspace, &runs, ranks, &Ok)?;
        while let Some(batch) = merger.next(piece_rows)? {
            runtime.observer.advance(batch.num_rows() as u64);
            emit(pieces(&batch, by_area)?.into_iter().map(|matches| encode(vec![matches])).collect::<Result<_>>()?)?;
        }
        Ok(())
    };
    let tasks = parallel::equal_ranges(rows, rows.div_ceil((piece_rows * PIECES_PER_TASK) as u64));
    let mut consume = consume;
    parallel::stream(workers, PIECES_PER_TASK, tasks, work, |pieces| pieces.into_iter().try_for_each(&mut consume))?;
    Ok((scanned, rows))
}

fn pieces(sorted: &RecordBatch, by_area: bool) -> Result<Vec<Matches>> {
    let (rows, areas) = sort::without_keys(&sort::without_keys(sorted)?.0)?;
    let areas = areas.as_primitive::<UInt32Type>();
    let mut start = 0;
    let piece = |run: &[u32]| {
        start += run.len();
        Matches { rows: rows.slice(start - run.len(), run.len()), areas: areas.slice(start - run.len(), run.len()) }
    };
    Ok(areas.values().chunk_by(|a, b| !by_area || a == b).map(piece).collect())
}
