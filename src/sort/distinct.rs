//! Keeps the first of the rows that are equal in every column. They have one key, so only rows that tie are compared.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch, UInt64Array};
use arrow_row::{OwnedRow, RowConverter, Rows, SortField};
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use serde::{Deserialize, Serialize};

use super::run_part::RunPartWriter;
use super::{Conform, Merger, Run, RunPart, Sorter, Window, Workspace, keys, windows, with_keys};
use crate::arrays::{self, Producer};
use crate::error::{OrEncoding, Result};
use crate::parallel::{Emit, equal_ranges};
use crate::runtime::Runtime;

/// The ties that begin in a range of the sorted order, wherever they end.
#[derive(Serialize, Deserialize)]
pub struct TieRange {
    /// From the row before the range, if there is one, to the last of all.
    window: Window,
    is_first: bool,
    rows: u64,
}

pub fn tie_ranges(runs: &[Run], count: u64) -> Vec<TieRange> {
    let rows = runs.iter().map(Run::rows).sum();
    let ranges = equal_ranges(rows, count).filter(|range| !range.is_empty());
    let windows = windows(runs, ranges.clone().map(|range| range.start.saturating_sub(1)..rows));
    windows
        .zip(ranges)
        .map(|(window, range)| TieRange { window, is_first: range.start == 0, rows: range.end - range.start })
        .collect()
}

impl Run {
    /// Of run parts that are in order. `None` if there are none.
    pub fn of(run_parts: Vec<RunPart>) -> Option<Self> {
        (!run_parts.is_empty()).then_some(Self { run_parts })
    }
}

impl Workspace {
    /// Writes the range's rows without their repeats.
    pub fn distinct(&self, range: &TieRange, conform: Conform, runtime: &Runtime) -> Result<Vec<RunPart>> {
        let runtime = &Runtime { threads: 1, memory: self.memory as u64 / 4, ..runtime.silenced() };
        let mut merger = Merger::new(self, &range.window.runs, range.window.ranks.clone(), conform)?;
        let frame_rows = merger.frame_rows();
        let mut run_parts = Vec::new();
        let mut open: Option<(RunPartWriter, usize)> = None;
        let mut write = |batch: RecordBatch| {
            for frame in arrays::slices(&batch, frame_rows) {
                let (mut writer, bytes) =
                    open.take().map_or_else(|| self.new_part(frame.num_columns()).map(|writer| (writer, 0)), Ok)?;
                writer.push(&frame, |row| keys::at(&frame, row))?;
                match bytes + arrays::byte_size(&frame) {
                    bytes if bytes < 2 * self.memory => open = Some((writer, bytes)),
                    _ => run_parts.push(writer.finish()?),
                }
            }
            Ok(())
        };

        let mut last_key = if range.is_first { None } else { merger.next(1)?.map(|row| keys::at(&row, 0)) };
        // `None` while the rows are those of the range before.
        let mut tie: Option<Tie> = None;
        let mut rows_left = range.rows;
        while (rows_left > 0 || tie.is_some())
            && let Some(frame) = merger.next(frame_rows)?
        {
            let rows = frame.num_rows();
            let tied = last_key.as_ref().map_or(0, |key| keys::rows_before(&frame, key, true));
            let own = rows_left.min(rows as u64) as usize;
            rows_left -= own as u64;
            tie.iter_mut().try_for_each(|tie| tie.push(frame.slice(0, tied)))?;
            tie.take_if(|_| tied < rows).map(|tie| tie.finish(&mut write)).transpose()?;
            if tied < own {
                let key = last_key.insert(keys::at(&frame, own - 1));
                let [start, end] = [false, true].map(|inclusive| keys::rows_before(&frame, key, inclusive));
                write(without_repeats(&frame.slice(tied, start - tied))?)?;
                let last = tie.insert(Tie { runtime, held: Vec::new(), held_bytes: 0, sorter: None, rows: 0 });
                last.push(frame.slice(start, end - start))?;
                tie.take_if(|_| end < rows).map(|tie| tie.finish(&mut write)).transpose()?;
            }
        }
        tie.map(|tie| tie.finish(&mut write)).transpose()?;
        run_parts.extend(open.map(|(writer, _)| writer.finish()).transpose()?);
        Ok(run_parts)
    }
}

/// The first `columns` of each row, as bytes that are equal only if the values are.
fn row_bytes(batch: &RecordBatch, columns: usize) -> Result<Rows> {
    let columns = &batch.columns()[..columns];
    let fields = columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
    RowConverter::new(fields).and_then(|converter| converter.convert_columns(columns)).encoding()
}

fn without_repeats(batch: &RecordBatch) -> Result<RecordBatch> {
    let rows = row_bytes(batch, batch.num_columns())?;
    let mut seen = HashSet::with_capacity(batch.num_rows());
    let kept: BooleanArray = rows.iter().map(|row| Some(seen.insert(row))).collect();
    filter_record_batch(batch, &kept).encoding()
}

/// Rows of one key, which may be more than the memory holds: a device that stood still, or all that have no position.
struct Tie<'a> {
    runtime: &'a Runtime,
    held: Vec<RecordBatch>,
    held_bytes: usize,
    /// Has the rows by their values, each with its number in the tie.
    sorter: Option<Sorter<'a>>,
    rows: u64,
}

impl Tie<'_> {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.held_bytes += arrays::byte_size(&batch);
        self.held.push(batch);
        if self.held_bytes as u64 <= self.runtime.memory / 16 {
            return Ok(());
        }
        let mut sorter = self.sorter.take().map_or_else(|| Sorter::new(self.runtime), Ok)?;
        for batch in self.held.drain(..).filter(|batch| batch.num_rows() > 0) {
            let numbers = UInt64Array::from_iter_values(self.rows..self.rows + batch.num_rows() as u64);
            self.rows += batch.num_rows() as u64;
            let values = row_bytes(&batch, batch.num_columns())?.try_into_binary().encoding()?;
            sorter.push(with_keys(&with_keys(&batch, Arc::new(numbers))?, Arc::new(values))?)?;
        }
        self.sorter = Some(sorter);
        Ok(())
    }

    fn finish(self, write: Emit<RecordBatch>) -> Result<()> {
        let Some(mut by_values) = self.sorter else {
            return write(without_repeats(&concat_batches(&self.held[0].schema(), &self.held).encoding()?)?);
        };
        by_values.finish()?;
        let mut by_number = Sorter::new(self.runtime)?;
        let mut last: Option<OwnedRow> = None;
        by_values.for_each(|batch| {
            let rows = row_bytes(&batch, batch.num_columns() - 1)?;
            let before = [last.as_ref().map(OwnedRow::row)].into_iter().chain(rows.iter().map(Some));
            let kept: BooleanArray = rows.iter().zip(before).map(|(row, before)| Some(Some(row) != before)).collect();
            last = rows.iter().next_back().map(|row| row.owned());
            by_number.push(filter_record_batch(&batch, &kept).encoding()?)
        })?;
        drop(by_values);
        by_number.finish()?;
        by_number.for_each(write)
    }
}
