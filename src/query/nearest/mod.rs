//! The stored points that are nearest to each point of a file.
//!
//! The file is taken a chunk at a time. A chunk's points search the store together, so that a row
//! group is visited once for all who need it, and the answers go out in the file's order.

mod chunks;
mod columns;
mod fetch;
mod order;
mod origins;
mod search;
mod visit;

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use arrow_array::RecordBatch;
use serde::Serialize;

use super::areas::Areas;
use super::projection::Projection;
use super::{Query, QueryOptions, Region};
use crate::columnar;
use crate::error::{Error, Result};
use crate::geometry::Distance;
use crate::input::{PointFiles, ReadOptions};
use crate::parallel::{self, Emit};
use crate::runtime::Runtime;
use crate::storage::Location;
use crate::store::Store;
use crate::words::{counted, grouped, size};
use chunks::Chunk;
pub use columns::Columns;
use columns::Piece;
use fetch::Found;
use search::Search;

/// What a point of the file, and each of its neighbours, takes during a search, beside its columns.
const ORIGIN_BYTES: usize = 256;
const NEIGHBOUR_BYTES: usize = 160;
const PIECE_ROWS: usize = 65_536;
const PIECE_BYTES: usize = 8 << 20;

/// Which neighbours to find.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NearestOptions {
    /// How many for each point. Default: 1.
    pub k: usize,
    /// Only those within this distance.
    pub max_distance: Option<Distance>,
    /// Conditions that the stored points must all meet, such as `beds > 100`.
    pub conditions: Vec<String>,
    /// The result's columns to keep, in this order. Default: all.
    pub columns: Option<Vec<String>>,
    /// The result's columns to sort the rows by, each perhaps followed by `desc`. Default: the file's order.
    pub order_by: Vec<String>,
    /// How to read the file.
    pub read: ReadOptions,
}

impl Default for NearestOptions {
    fn default() -> Self {
        let (conditions, order_by) = Default::default();
        Self { k: 1, max_distance: None, conditions, columns: None, order_by, read: ReadOptions::default() }
    }
}

/// What a search returned and read. It serialises as the JSON of `pointsieve nearest`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct NearestSummary {
    /// The rows that were returned.
    pub rows: u64,
    /// The rows of the file.
    pub points: u64,
    /// Of those, the ones that found nothing, or have no position.
    pub points_unmatched: u64,
    /// The stored rows whose coordinates were read, as often as they were.
    pub rows_scanned: u64,
    /// The partitions that were opened.
    pub partitions_opened: u64,
    /// The blocks that were searched, as often as they were read for that.
    pub blocks_read: u64,
    /// The bytes read from the store, its index included.
    pub bytes_read: u64,
    /// The separate reads that this took.
    pub requests: u64,
    /// The malformed lines of the file that were set aside.
    pub rejected_lines: u64,
    /// The time that it took, from opening the store on.
    pub seconds: f64,
}

/// A search that is ready to run.
pub struct Nearest<'a> {
    /// Holds the store, and the conditions on it.
    query: Query,
    files: PointFiles,
    options: &'a NearestOptions,
    start: Instant,
}

impl<'a> Nearest<'a> {
    pub fn new(
        store: Store,
        from: &[impl AsRef<Path>],
        options: &'a NearestOptions,
        runtime: &Runtime,
    ) -> Result<Self> {
        let start = Instant::now();
        let asked = QueryOptions {
            conditions: options.conditions.clone(),
            columns: options.columns.clone(),
            ..QueryOptions::new(Region::Unlocated)
        };
        asked.check()?;
        runtime.check()?;
        if options.k == 0 || from.is_empty() {
            return Err(Error::usage(if from.is_empty() { "--from needs a file" } else { "-k must be at least 1" }));
        }
        let query = Query::on_store(store, Areas::new(Vec::new(), 1), asked, runtime);
        let from = from.iter().map(|path| Location::new(path, runtime)).collect::<Result<Vec<_>>>()?;
        let nearest = Self { files: PointFiles::open(&from, &options.read, true, runtime)?, query, options, start };
        match (nearest.wanted() as u64).saturating_mul(NEIGHBOUR_BYTES as u64) {
            needed if needed <= runtime.memory => Ok(nearest),
            needed => Err(Error::usage(format!(
                "{} neighbours of one point take {}; lower -k, raise --memory, or use query --within",
                grouped(nearest.wanted() as u64),
                size(needed)
            ))),
        }
    }

    /// `k`, unless the store has fewer points.
    fn wanted(&self) -> usize {
        let extent = self.query.store().manifest.extent();
        (self.options.k as u64).min(extent.rows - extent.unlocated).max(1) as usize
    }

    /// Fails if writing there would destroy what is being read.
    pub fn refuse_to_replace(&self, output: &Location) -> Result<()> {
        self.files.refuse_to_replace(output, "-o")?;
        self.query.refuse_to_replace(output)
    }

    pub fn position_names(&self) -> [&str; 2] {
        self.files.position_names().each_ref().map(String::as_str)
    }

    /// With `geometry`, the rows have the file's points as WKB.
    pub fn columns(&self, geometry: bool) -> Result<Columns> {
        Columns::new(&self.files, self.query.store(), self.options, geometry)
    }

    /// `encode` makes a piece on any thread; `write` gets the pieces in order.
    pub fn run<P: Send>(
        &self,
        columns: &Columns,
        encode: impl Fn(&[RecordBatch]) -> Result<P> + Sync,
        write: impl FnMut(P) -> Result<()>,
    ) -> Result<NearestSummary> {
        let summary = if self.options.order_by.is_empty() {
            self.pieces(columns, |piece| encode(&[piece.batch(&columns.kept)?]), write)?
        } else {
            let keyed = |take: Emit<RecordBatch>| self.pieces(columns, |piece| order::keyed(&piece), take);
            order::sorted(&self.query.runtime, keyed, |batch| encode(&[batch]), write)?
        };
        if summary.points > 0 && summary.points_unmatched == summary.points {
            let points = counted(summary.points, "point");
            self.query.runtime.observer.warn(&format!("no neighbour was found for any of {points}"));
        }
        Ok(NearestSummary { seconds: self.start.elapsed().as_secs_f64(), ..summary })
    }

    fn pieces<P: Send>(
        &self,
        columns: &Columns,
        finish: impl Fn(Piece) -> Result<P> + Sync,
        mut consume: impl FnMut(P) -> Result<()>,
    ) -> Result<NearestSummary> {
        let store = self.query.store();
        let runtime = &self.query.runtime;
        let wanted = self.wanted();
        let conditions = Projection::new(&self.query, Some(Vec::new()))?.conditions;
        let search = Search::new(store, &conditions, wanted, self.options.max_distance, runtime)?;
        let mut summary = NearestSummary::default();
        let answer = |chunk: Chunk| {
            let found = Found::fetch(&search, search.run(&chunk.xs, &chunk.ys)?, &columns.stored)?;
            summary.points += chunk.xs.len() as u64;
            summary.points_unmatched += found.rows.iter().filter(|row| row.rank == 0).count() as u64;
            summary.rows += found.rows.len() as u64;
            let row_bytes = columnar::weight(&chunk.rows) / chunk.xs.len().max(1) + found.row_bytes() + 1;
            let piece_bytes = PIECE_BYTES.min(runtime.memory_per_worker() / 32);
            let pieces = found.rows.chunks((piece_bytes / row_bytes).clamp(1, PIECE_ROWS));
            let work = |rows, emit: Emit<P>| emit(finish(Piece { columns, chunk: &chunk, found: &found, rows })?);
            parallel::stream(runtime.workers(), 1, pieces, work, &mut consume)
        };
        // Compressed columns unpack to several times their size.
        let bytes: u64 = store.manifest.sets.iter().map(|set| set.bytes).sum();
        let neighbour_bytes = NEIGHBOUR_BYTES + 4 * (bytes / store.manifest.extent().rows.max(1)) as usize;
        let survey =
            chunks::read(&self.files, &columns.file, ORIGIN_BYTES + wanted * neighbour_bytes, runtime, answer)?;
        Ok(NearestSummary {
            rows_scanned: search.rows_scanned.load(Relaxed),
            partitions_opened: search.partitions_opened(),
            blocks_read: search.blocks_read.load(Relaxed),
            bytes_read: store.traffic.bytes() + store.opening_traffic.0,
            requests: store.traffic.requests() + store.opening_traffic.1,
            rejected_lines: survey.rejected_lines,
            ..summary
        })
    }
}
