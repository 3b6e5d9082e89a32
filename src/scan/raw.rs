//! Scans raw files whole, with the same refine as a store gets: the unsorted baseline.

use std::sync::Arc;

use arrow_schema::{FieldRef, Schema, SchemaRef};

use super::collector::{Collector, Selection};
use super::matcher::Matcher;
use super::{QuerySummary, ScanRequest};
use crate::columnar::{self, Encode};
use crate::error::Result;
use crate::expr::Condition;
use crate::geometry::{Bounds, RUN};
use crate::input::{self, PieceWorker, PointBatch, PointFiles, Reading};
use crate::parallel::Emit;

/// Rows that are planned together, as a store's block is. GPS traces keep them close.
const WINDOW_ROWS: usize = 1024;
const PIECE_BYTES: u64 = 16 << 20;
const BACKLOG: usize = 8;

enum RawOutput<P> {
    Piece((P, u64)),
    Extent(Bounds),
}

struct RawScan<'a, P> {
    request: &'a ScanRequest,
    condition_columns: &'a SchemaRef,
    matcher: Matcher<'a>,
    collector: Collector<'a, P>,
    bounds: Bounds,
}

pub fn scan<P: Send>(
    files: &PointFiles,
    request: &ScanRequest,
    encode: Encode<P>,
    consume: Emit<(P, u64)>,
) -> Result<QuerySummary> {
    let memory = request.runtime.memory_per_worker();
    let fields = request.columns.fields();
    let names = columnar::owned_names(&request.columns);
    let piece_bytes = PIECE_BYTES.min(memory as u64 / 8);
    let reading = Reading { stage: "scanning", columns: Some(&names), piece_bytes, backlog: BACKLOG, reports: true };
    let has_condition =
        |field: &&FieldRef| request.conditions.iter().any(|condition| condition.column == *field.name());
    let condition_columns = &Arc::new(Schema::new(fields.iter().filter(has_condition).cloned().collect::<Vec<_>>()));
    let new_worker = || RawScan {
        request,
        condition_columns,
        matcher: Matcher::new(request),
        collector: Collector::new(request, encode, memory),
        bounds: Bounds::EMPTY,
    };
    let mut bounds = Bounds::EMPTY;
    let survey = files.scan(&reading, new_worker, |output| match output {
        RawOutput::Piece(piece) => consume(piece),
        RawOutput::Extent(more) => {
            bounds = bounds.union(more);
            Ok(())
        }
    })?;
    request.areas.warning_if_apart(bounds).inspect(|warning| request.runtime.observer.warn(warning));
    Ok(QuerySummary {
        rows_scanned: survey.rows,
        source_rows: survey.rows,
        partitions_opened: files.count() as u64,
        source_partitions: files.count() as u64,
        bytes_read: survey.bytes,
        requests: survey.pieces,
        rejected_lines: survey.rejected_lines,
        ..QuerySummary::of(&request.areas)
    })
}

impl<P: Send> PieceWorker for RawScan<'_, P> {
    type Output = RawOutput<P>;

    fn push(&mut self, mut batch: PointBatch, emit: Emit<RawOutput<P>>) -> Result<()> {
        self.request.runtime.interrupt.check()?;
        let emit: Emit<(P, u64)> = &mut |piece| emit(RawOutput::Piece(piece));
        self.bounds = self.bounds.union(self.matcher.bounds_of(&batch.positions.xs, &batch.positions.ys));
        // Testing a condition costs far less than locating an unsorted point.
        let tested = input::conform(&batch.rows, self.condition_columns)?;
        if let Some(kept) = Condition::all_hold(&self.request.conditions, &tested) {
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
    fn hand_over(&mut self, batch: &PointBatch, selection: Selection, emit: Emit<(P, u64)>) -> Result<()> {
        if selection.rows.is_empty() {
            return self.collector.flush_if_full(emit);
        }
        let columns = columnar::take(batch.rows.columns(), &selection.rows.into())?;
        let rows = columnar::batch(batch.rows.schema(), columns, selection.areas.len())?;
        self.collector.push(&input::conform(&rows, &self.request.columns)?, selection.areas.into(), emit)
    }
}
