//! Scans raw files whole, with the same refine as a store gets: the unsorted baseline.

use std::sync::{Arc, Mutex};

use arrow_schema::{FieldRef, Schema, SchemaRef};

use super::collector::{Collector, Selection};
use super::matcher::Matcher;
use super::{QuerySummary, ScanRequest};
use crate::arrays::{self, Encode, Producer};
use crate::error::{Error, Result};
use crate::geometry::{Bounds, RUN};
use crate::input::{self, PieceWorker, PointBatch, PointFiles, Pushdown, Reading};
use crate::parallel::{Emit, lock};

/// Rows that are planned together, as a store's block is. GPS traces keep them close.
const WINDOW_ROWS: usize = 1024;
const PIECE_BYTES: u64 = 16 << 20;
const MAX_BACKLOG: usize = 8;
/// Several wait for each place in the backlog, and the records of a count can outweigh their rows.
const MEMORY_PER_WAITING_PIECE: usize = 64 << 20;

enum RawOutput<P> {
    Piece(P),
    Extent(Bounds),
}

struct RawScan<'a, P> {
    request: &'a ScanRequest,
    summary: &'a Mutex<QuerySummary>,
    condition_columns: &'a SchemaRef,
    matcher: Matcher<'a>,
    collector: Collector<'a, P>,
    bounds: Bounds,
}

pub struct FileScan<'a> {
    files: &'a PointFiles,
    request: &'a ScanRequest,
    /// If the scan is stopped, it has only the rows so far.
    summary: Mutex<QuerySummary>,
}

impl<'a> FileScan<'a> {
    pub fn new(files: &'a PointFiles, request: &'a ScanRequest) -> Self {
        let count = files.count() as u64;
        let summary =
            QuerySummary { partitions_opened: count, source_partitions: count, ..QuerySummary::of(&request.areas) };
        Self { files, request, summary: summary.into() }
    }

    pub fn summary(&self) -> QuerySummary {
        let summary = lock(&self.summary).clone();
        QuerySummary { source_rows: summary.source_rows.max(summary.rows_scanned), ..summary }
    }
}

impl Producer for FileScan<'_> {
    type Summary = ();

    fn produce<P: Send>(&self, encode: Encode<P>, consume: Emit<P>) -> Result<()> {
        let Self { files, request, summary } = self;
        let memory = request.runtime.memory_per_worker();
        let names = arrays::owned_names(&request.columns);
        let piece_bytes = PIECE_BYTES.min(memory as u64 / 8);
        let backlog = (memory / MEMORY_PER_WAITING_PIECE).clamp(1, MAX_BACKLOG);
        let wanted = Pushdown { columns: Some(&names), filter: Some(&request.filter) };
        let reading = Reading { stage: "scanning", wanted, piece_bytes, backlog, reports: true };
        let tested = request.filter.columns();
        let is_tested = |field: &&FieldRef| tested.contains(field.name().as_str());
        let tested: Vec<_> = request.columns.fields().iter().filter(is_tested).cloned().collect();
        let condition_columns = &Arc::new(Schema::new(tested));
        let new_worker = || RawScan {
            request,
            summary,
            condition_columns,
            matcher: Matcher::new(request),
            collector: Collector::new(request, encode, memory),
            bounds: Bounds::EMPTY,
        };
        let mut bounds = Bounds::EMPTY;
        let mut is_closed = false;
        let scanned = files.scan(&reading, new_worker, |output| match output {
            RawOutput::Piece(_) if is_closed => Ok(()),
            RawOutput::Piece(piece) => match consume(piece) {
                // The file of rejects is written only by a scan that comes to its end.
                Err(Error::Closed) if files.keeps_rejects() => {
                    is_closed = true;
                    Ok(())
                }
                outcome => outcome,
            },
            RawOutput::Extent(more) => {
                bounds = bounds.union(more);
                Ok(())
            }
        })?;
        let apart = request.areas.warning_if_apart(bounds).filter(|_| scanned.skipped_rows == 0);
        apart.inspect(|warning| request.runtime.observer.warn(warning));
        let mut summary = lock(summary);
        summary.rows_scanned = scanned.rows;
        summary.source_rows = scanned.rows + scanned.skipped_rows;
        summary.bytes_read = scanned.bytes;
        summary.requests = scanned.pieces;
        summary.rejected_lines = scanned.rejected_lines;
        if is_closed { Err(Error::Closed) } else { Ok(()) }
    }
}

impl<P: Send> PieceWorker for RawScan<'_, P> {
    type Output = RawOutput<P>;

    fn push(&mut self, mut batch: PointBatch, emit: Emit<RawOutput<P>>) -> Result<()> {
        self.request.runtime.interrupt.check()?;
        lock(self.summary).rows_scanned += batch.positions.xs.len() as u64;
        let emit: Emit<P> = &mut |piece| emit(RawOutput::Piece(piece));
        self.bounds = self.bounds.union(self.matcher.bounds_of(&batch.positions.xs, &batch.positions.ys));
        // Testing a condition costs far less than locating an unsorted point.
        let tested = input::conform(&batch.rows, self.condition_columns)?;
        if let Some(kept) = self.request.filter.holds(&tested)? {
            batch = batch.filter(&kept)?;
        }
        let mut selection = Selection::default();
        let positions = &batch.positions;
        for (window, (xs, ys)) in positions.xs.chunks(WINDOW_ROWS).zip(positions.ys.chunks(WINDOW_ROWS)).enumerate() {
            let plan = self.matcher.plan(&self.matcher.bounds_of(xs, ys));
            for (run, (xs, ys)) in xs.chunks(RUN).zip(ys.chunks(RUN)).enumerate() {
                let hits = self.matcher.hits(&plan, xs, ys, positions.unlocated == 0);
                if self.request.only_counts {
                    hits.iter().for_each(|&(area, lanes)| self.collector.count(area, lanes.count_ones().into()));
                    continue;
                }
                selection.push(window * WINDOW_ROWS + run * RUN, hits);
                if selection.is_full(positions.xs.len()) {
                    self.hand_over(&batch, std::mem::take(&mut selection), emit)?;
                }
            }
        }
        self.hand_over(&batch, selection, emit)
    }

    fn finish(mut self, emit: Emit<RawOutput<P>>) -> Result<()> {
        self.collector.flush(&mut |piece| emit(RawOutput::Piece(piece)))?;
        emit(RawOutput::Extent(self.bounds))
    }
}

impl<P> RawScan<'_, P> {
    fn hand_over(&mut self, batch: &PointBatch, selection: Selection, emit: Emit<P>) -> Result<()> {
        if selection.rows.is_empty() {
            return self.collector.flush_if_full(emit);
        }
        let fetch = |rows: Vec<u32>| {
            let count = rows.len();
            let columns = arrays::take(batch.rows.columns(), &rows.into())?;
            input::conform(&arrays::batch(batch.rows.schema(), columns, count)?, &self.request.columns)
        };
        self.collector.push(selection, fetch, emit)
    }
}
