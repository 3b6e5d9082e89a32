//! Scans raw files whole, with the same refine as a store gets: the unsorted baseline.

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};

use super::condition::Condition;
use super::matcher::Matcher;
use super::selection::{Collector, Found, Matches, Scan, Selection, take};
use super::{Query, QuerySummary};
use crate::columnar;
use crate::error::Result;
use crate::geometry::{Bounds, RUN};
use crate::input::{self, PieceWorker, PointBatch, PointFiles, Reading};
use crate::parallel::Emit;

/// Rows that are planned together, as a store's block is. GPS traces keep them close.
const WINDOW_ROWS: usize = 1024;
const PIECE_BYTES: u64 = 16 << 20;
const BACKLOG: usize = 8;

enum Output<P> {
    Found(Found<P>),
    Extent(Bounds),
}

struct RawScan<'a, P> {
    scan: &'a Scan<'a, P>,
    condition_columns: &'a SchemaRef,
    matcher: Matcher<'a>,
    collector: Collector<'a, P>,
    bounds: Bounds,
}

pub fn run<P: Send>(
    query: &Query,
    files: &PointFiles,
    scan: &Scan<P>,
    mut consume: impl FnMut(Found<P>) -> Result<()>,
) -> Result<QuerySummary> {
    let memory = query.runtime.memory_per_worker();
    let names: Vec<_> = scan.columns.fields().iter().map(|field| field.name().clone()).collect();
    let reading = Reading {
        stage: "scanning",
        columns: Some(&names),
        piece_bytes: PIECE_BYTES.min(memory as u64 / 8),
        backlog: BACKLOG,
        reports: true,
    };
    let has_condition =
        |field: &&arrow_schema::FieldRef| scan.conditions.iter().any(|condition| condition.column == *field.name());
    let condition_columns =
        &Arc::new(Schema::new(scan.columns.fields().iter().filter(has_condition).cloned().collect::<Vec<_>>()));
    let new_worker = || RawScan {
        scan,
        condition_columns,
        matcher: Matcher::new(&query.areas, &query.options),
        collector: Collector::new(scan, memory),
        bounds: Bounds::EMPTY,
    };
    let mut bounds = Bounds::EMPTY;
    let survey = files.scan(&reading, new_worker, |output| match output {
        Output::Found(found) => consume(found),
        Output::Extent(more) => {
            bounds = bounds.union(more);
            Ok(())
        }
    })?;
    query.warn_if_apart(bounds);
    Ok(QuerySummary {
        rows_scanned: survey.rows,
        source_rows: survey.rows,
        partitions_opened: files.count() as u64,
        source_partitions: files.count() as u64,
        bytes_read: survey.bytes,
        requests: survey.pieces,
        rejected_lines: survey.rejected_lines,
        ..QuerySummary::default()
    })
}

impl<P: Send> PieceWorker for RawScan<'_, P> {
    type Output = Output<P>;

    fn push(&mut self, mut batch: PointBatch, emit: Emit<Output<P>>) -> Result<()> {
        let emit: Emit<Found<P>> = &mut |found| emit(Output::Found(found));
        self.bounds = self.bounds.union(self.matcher.bounds_of(&batch.positions.xs, &batch.positions.ys));
        // Testing a condition costs far less than locating an unsorted point.
        if let Some(kept) =
            Condition::all_hold(self.scan.conditions, &input::conform(&batch.rows, self.condition_columns)?)
        {
            batch = batch.filter(&kept)?;
        }
        let mut selection = Selection::default();
        let positions = &batch.positions;
        for (window, (xs, ys)) in positions.xs.chunks(WINDOW_ROWS).zip(positions.ys.chunks(WINDOW_ROWS)).enumerate() {
            let plan = self.matcher.plan(&self.matcher.bounds_of(xs, ys));
            for (run, (xs, ys)) in xs.chunks(RUN).zip(ys.chunks(RUN)).enumerate() {
                let hits = self.matcher.hits(&plan, xs, ys, positions.unlocated == 0);
                if self.scan.encode.is_none() {
                    hits.iter().for_each(|&(area, lanes)| self.collector.count(area, lanes.count_ones().into()));
                    continue;
                }
                selection.push(window * WINDOW_ROWS + run * RUN, hits);
                if selection.rows.len() >= Collector::<P>::most_selected(positions.xs.len()) {
                    self.hand_over(&batch, std::mem::take(&mut selection), emit)?;
                }
            }
        }
        if selection.rows.is_empty() {
            self.collector.flush_if_full(emit)
        } else {
            self.hand_over(&batch, selection, emit)
        }
    }

    fn finish(mut self, emit: Emit<Output<P>>) -> Result<()> {
        self.collector.flush(&mut |found| emit(Output::Found(found)))?;
        emit(Output::Extent(self.bounds))
    }
}

impl<P> RawScan<'_, P> {
    fn hand_over(&mut self, batch: &PointBatch, selection: Selection, emit: Emit<Found<P>>) -> Result<()> {
        let rows = columnar::batch(
            batch.rows.schema(),
            take(batch.rows.columns(), &selection.rows.into())?,
            selection.areas.len(),
        )?;
        self.collector
            .push(Matches { rows: input::conform(&rows, &self.scan.columns)?, areas: selection.areas.into() }, emit)
    }
}
