//! The stored points that are nearest to each point of a file.
//!
//! The file is taken a chunk at a time. A chunk's points search the store together, so that a row
//! group is visited once for all who need it, and the answers go out in the file's order.

mod fetch;
mod join;
mod origins;
mod search;
mod visit;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use serde::Serialize;

use crate::columnar::Producer;
use crate::error::{Error, Result, refuse_any};
use crate::geometry::Distance;
use crate::input::{PointFiles, ReadOptions};
use crate::ops::{Batches, Projected};
use crate::output::{Arrow, Encoder, Heading, Output, WriteOptions};
use crate::runtime::Runtime;
use crate::storage::Location;
use crate::store::Store;
use crate::words::{grouped, size};
use join::{Join, NEIGHBOUR_BYTES};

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
        let read = ReadOptions::default();
        Self { k: 1, max_distance: None, conditions: Vec::new(), columns: None, order_by: Vec::new(), read }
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

/// A search that is ready to run, any number of times.
///
/// It has a row for each point of its files and each neighbour: the file's columns, the store's (with `nearest_` before
/// a name that is taken), `rank` and `distance_m`. Rows come in the files' order. A point that finds nothing keeps its
/// row, with nulls.
#[derive(Clone)]
pub struct Nearest {
    store: Store,
    files: Arc<PointFiles>,
    options: NearestOptions,
    geometry: bool,
    preparation: Duration,
}

/// Opens a store, and writes its [`Store::nearest`].
pub fn nearest(
    store: impl AsRef<Path>,
    from: &[impl AsRef<Path>],
    options: &NearestOptions,
    output: &WriteOptions,
    runtime: &Runtime,
) -> Result<NearestSummary> {
    check_writing(output)?;
    Store::open(store, runtime)?.nearest(from, options)?.write(output)
}

fn check_writing(output: &WriteOptions) -> Result<()> {
    refuse_any(&[(output.split, "‹split› writes a file for each id, and nearest has no ids")])?;
    output.check().map(drop)
}

impl Store {
    /// The stored points that are nearest to each point of the files in `from`.
    pub fn nearest(&self, from: &[impl AsRef<Path>], options: &NearestOptions) -> Result<Nearest> {
        let start = Instant::now();
        refuse_any(&[
            (options.columns.as_ref().is_some_and(Vec::is_empty), "‹columns› needs at least one column"),
            (from.is_empty(), "‹from› needs a file"),
            (options.k == 0, "‹k› must be at least 1"),
        ])?;
        self.runtime.check()?;
        let files = PointFiles::open(&Location::all(from, &self.runtime)?, &options.read, true, &self.runtime)?;
        crate::store::Snapshot::refuse_stale(files.stored().iter(), &*self.runtime.observer)?;
        let files = files.into();
        let preparation = start.elapsed();
        let nearest = Nearest { store: self.clone(), files, options: options.clone(), geometry: false, preparation };
        let needed = (nearest.wanted() as u64).saturating_mul(NEIGHBOUR_BYTES as u64);
        if needed > self.runtime.memory {
            let problem = format!("{} neighbours of one point take {}", grouped(nearest.wanted() as u64), size(needed));
            return Err(Error::usage(format!("{problem}; lower ‹k›, raise ‹memory›, or use a query with ‹within›")));
        }
        Ok(nearest)
    }
}

impl Nearest {
    /// The same, with the files' points in its batches as a column of WKB.
    pub fn with_geometry(&self) -> Self {
        Self { geometry: true, ..self.clone() }
    }

    /// The columns of its batches. Files of text have to be read through for them.
    pub fn schema(&self) -> Result<SchemaRef> {
        let projection = Join::new(self, self.geometry, &self.store.runtime.silenced())?.1;
        Ok(Arrow::new(&projection.schema(), self.geometry, true).schema)
    }

    /// Runs the search, as its rows are asked for.
    pub fn batches(&self) -> Batches<NearestSummary> {
        let nearest = self.clone();
        Batches::new(&self.store.runtime, move |runtime, emit| {
            let start = Instant::now();
            let (input, projection) = Join::new(&nearest, nearest.geometry, &runtime)?;
            let encoder = Arrow::new(&projection.schema(), nearest.geometry, true);
            let rows = Projected { census: &[], input, projection: &projection, runtime: &for_sorting(&runtime) };
            rows.produce(&|batches: Vec<RecordBatch>| encoder.encode(&batches), emit).map(nearest.timed(start))
        })
    }

    /// Runs the search, and writes its rows.
    pub fn write(&self, options: &WriteOptions) -> Result<NearestSummary> {
        let start = Instant::now();
        let runtime = &self.store.runtime;
        check_writing(options)?;
        let location = options.file().map(|path| Location::new(path, runtime)).transpose()?;
        if let Some(location) = &location {
            self.files.refuse_to_replace(location, "‹output›")?;
            self.store.snapshot.refuse_inside(location)?;
        }
        let output = Output::file(location.as_ref())?;
        let (input, projection) = Join::new(self, options.has_geometry()?, runtime)?;
        let heading = Heading { schema: projection.schema(), position: self.position_names(), is_named: true };
        let rows = Projected { census: &[], input, projection: &projection, runtime: &for_sorting(runtime) };
        output.write(heading, &rows, options, runtime).map(self.timed(start))
    }

    fn timed(&self, start: Instant) -> impl Fn(NearestSummary) -> NearestSummary {
        move |summary| NearestSummary { seconds: (self.preparation + start.elapsed()).as_secs_f64(), ..summary }
    }

    /// `k`, unless the store has fewer points.
    fn wanted(&self) -> usize {
        let extent = self.store.snapshot.extent();
        (self.options.k as u64).min(extent.rows - extent.unlocated).max(1) as usize
    }

    fn position_names(&self) -> [&str; 2] {
        self.files.position_names().each_ref().map(String::as_str)
    }
}

/// The search keeps half of the memory.
fn for_sorting(runtime: &Runtime) -> Runtime {
    Runtime { memory: runtime.memory / 2, ..runtime.clone() }
}
