//! What a scan gathers, and whom it hands that to.

use std::sync::Arc;

use arrow_array::{RecordBatch, UInt32Array};
use arrow_schema::SchemaRef;

use super::condition::Condition;
use super::matcher::Hit;
use crate::columnar;
use crate::error::{OrEncoding, Result};
use crate::geometry::{Lanes, RUN, lanes_of};
use crate::parallel::Emit;

/// The rows of one piece of a result, which becomes one row group of a Parquet file.
const PIECE_ROWS: usize = 90_000;
const PIECE_BYTES: usize = 8 << 20;

/// Rows of the source, each with the area that it goes to.
pub struct Matches {
    pub rows: RecordBatch,
    pub areas: UInt32Array,
}

impl Matches {
    pub fn filter(self, conditions: &[Condition]) -> Result<Self> {
        let Some(kept) = Condition::all_hold(conditions, &self.rows) else { return Ok(self) };
        let areas = kept.values().set_indices().map(|row| self.areas.value(row));
        Ok(Self {
            areas: UInt32Array::from_iter_values(areas),
            rows: arrow_select::filter::filter_record_batch(&self.rows, &kept).encoding()?,
        })
    }
}

/// What a scan is to do.
pub struct Scan<'a, P> {
    /// The columns to read, in their plain types; those of the conditions among them.
    pub columns: SchemaRef,
    pub conditions: &'a [Condition],
    /// Turns matches into a piece of the result, on the thread that found them. Without it, and
    /// with no conditions, the scan only counts.
    pub encode: Option<&'a (dyn Fn(Vec<Matches>) -> Result<P> + Sync)>,
}

impl<P> Scan<'_, P> {
    pub fn only_counts(&self) -> bool {
        self.encode.is_none() && self.conditions.is_empty()
    }
}

/// What the threads of a scan hand on.
pub enum Found<P> {
    /// A piece, and the rows in it.
    Piece(P, u64),
    /// Areas and rows; an area may come many times.
    Counts(Vec<(u32, u64)>),
}

/// Rows by their number in a row group or batch, rising, with their areas.
#[derive(Default)]
pub struct Selection {
    pub rows: Vec<u32>,
    pub areas: Vec<u32>,
}

impl Selection {
    /// Adds a run's hits row by row, so that a join keeps the source's order.
    #[inline]
    pub fn push(&mut self, first_row: usize, hits: &[Hit]) {
        let first = first_row as u32;
        match *hits {
            [] => {}
            [(area, lanes)] => {
                self.push_rows(first, lanes);
                self.areas.resize(self.rows.len(), area);
            }
            _ => self.push_several(first, hits),
        }
    }

    #[inline]
    fn push_rows(&mut self, first: u32, lanes: Lanes) {
        match lanes {
            Lanes::MAX => self.rows.extend(first..first + RUN as u32),
            _ => self.rows.extend(lanes_of(lanes).map(|lane| first + lane as u32)),
        }
    }

    fn push_several(&mut self, first: u32, hits: &[Hit]) {
        // A counting sort by lane.
        let mut places = [0; RUN];
        hits.iter().flat_map(|hit| lanes_of(hit.1)).for_each(|lane| places[lane] += 1);
        let mut end = self.rows.len();
        for place in &mut places {
            end += std::mem::replace(place, end);
        }
        self.rows.resize(end, 0);
        self.areas.resize(end, 0);
        for &(area, lanes) in hits {
            for lane in lanes_of(lanes) {
                self.rows[places[lane]] = first + lane as u32;
                self.areas[places[lane]] = area;
                places[lane] += 1;
            }
        }
    }
}

/// Collects one task's findings into pieces of a good size.
pub struct Collector<'a, P> {
    scan: &'a Scan<'a, P>,
    most_bytes: usize,
    matches: Vec<Matches>,
    rows: usize,
    bytes: usize,
    counts: Vec<(u32, u64)>,
}

impl<'a, P> Collector<'a, P> {
    pub fn new(scan: &'a Scan<'a, P>, memory_per_worker: usize) -> Self {
        let most_bytes = PIECE_BYTES.min(memory_per_worker / 32);
        Self { scan, most_bytes, matches: Vec::new(), rows: 0, bytes: 0, counts: Vec::new() }
    }

    /// How many matches to select before handing them over, where a point may have any number.
    pub fn most_selected(source_rows: usize) -> usize {
        source_rows.max(1 << 14) + 1
    }

    #[inline]
    pub fn count(&mut self, area: u32, rows: u64) {
        // Sorted points keep meeting the same few areas.
        match self.counts.iter_mut().rev().take(4).find(|count| count.0 == area) {
            Some(count) => count.1 += rows,
            None => self.counts.push((area, rows)),
        }
    }

    pub fn push(&mut self, matches: Matches, emit: Emit<Found<P>>) -> Result<()> {
        if self.scan.encode.is_none() {
            matches.areas.values().chunk_by(u32::eq).for_each(|run| self.count(run[0], run.len() as u64));
        } else if !matches.areas.is_empty() {
            self.rows += matches.areas.len();
            self.bytes += columnar::weight(&matches.rows);
            self.matches.push(matches);
        }
        self.flush_if_full(emit)
    }

    pub fn flush_if_full(&mut self, emit: Emit<Found<P>>) -> Result<()> {
        if self.rows.max(self.counts.len()) >= PIECE_ROWS || self.bytes >= self.most_bytes {
            self.flush(emit)
        } else {
            Ok(())
        }
    }

    pub fn flush(&mut self, emit: Emit<Found<P>>) -> Result<()> {
        self.bytes = 0;
        match self.scan.encode {
            Some(encode) if self.rows > 0 => {
                emit(Found::Piece(encode(std::mem::take(&mut self.matches))?, std::mem::take(&mut self.rows) as u64))
            }
            None if !self.counts.is_empty() => emit(Found::Counts(std::mem::take(&mut self.counts))),
            _ => Ok(()),
        }
    }
}

/// Picks rows out of columns. The indices must be in range.
pub fn take(columns: &[Arc<dyn arrow_array::Array>], rows: &UInt32Array) -> Result<Vec<Arc<dyn arrow_array::Array>>> {
    arrow_select::take::take_arrays(columns, rows, None).encoding()
}
