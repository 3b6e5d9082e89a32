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

use arrow_schema::SchemaRef;
use serde::Serialize;

use crate::error::{Error, Result, refuse_any};
use crate::geometry::Distance;
use crate::input::{PointFiles, ReadOptions};
use crate::ops::{Batches, Projected};
use crate::output::{Arrow, Heading, Sink, WriteOptions};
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
            return Err(Error::usage(format!(
                "{problem}; lower ‹k›, raise ‹memory›, or use pointsieve query with a distance"
            )));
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
            nearest.answer(Sink::Batches { emit, geometry: nearest.geometry }, &runtime)
        })
    }

    /// Runs the search, and writes its rows.
    pub fn write(&self, options: &WriteOptions) -> Result<NearestSummary> {
        refuse_any(&[(options.split, "‹split› writes a file for each id, and nearest has no ids")])?;
        let check = |location: &Location| {
            self.files.refuse_to_replace(location, "‹output›").and(self.store.snapshot.refuse_inside(location))
        };
        self.answer(Sink::open(options, check, None, &self.store.runtime)?, &self.store.runtime)
    }

    fn answer(&self, sink: Sink, runtime: &Runtime) -> Result<NearestSummary> {
        let start = Instant::now();
        let (input, projection) = Join::new(self, sink.has_geometry()?, runtime)?;
        let heading =
            Heading { schema: projection.schema(), position: self.files.position_names().clone(), is_named: true };
        // The search keeps half of the memory.
        let sorting = &Runtime { memory: runtime.memory / 2, ..runtime.clone() };
        let (summary, _) = sink.take(
            heading,
            &Projected { statistics: &[], input, projection: &projection, runtime: sorting },
            runtime,
        )?;
        Ok(NearestSummary { seconds: (self.preparation + start.elapsed()).as_secs_f64(), ..summary })
    }

    /// `k`, unless the store has fewer points.
    fn wanted(&self) -> usize {
        let extent = self.store.snapshot.extent();
        (self.options.k as u64).min(extent.rows - extent.unlocated).max(1) as usize
    }
}
