//! Finds the points that lie in some areas: plan, scan, refine.

mod areas;
mod condition;
mod counts;
pub mod explain;
mod grammar;
mod groups;
mod matcher;
pub mod nearest;
mod options;
mod ordering;
mod projection;
mod raw_scan;
mod route;
mod rows;
mod selection;
mod shares;
mod store_scan;
pub mod tiles;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use arrow_schema::SchemaRef;
use serde::Serialize;

pub use areas::{export_polygons, read_areas};
pub use counts::Counts;
pub use options::{Polygons, QueryOptions, Region, Unmatched};
pub use rows::Rows;

use crate::error::{Error, Result};
use crate::geometry::Bounds;
use crate::input::{PointFiles, ReadOptions};
use crate::runtime::Runtime;
use crate::storage::Location;
use crate::store::Store;
use areas::Areas;

/// A question that is ready to be answered: its source is open and its polygons are read.
pub struct Query {
    source: Source,
    areas: Arc<Areas>,
    pub(crate) options: QueryOptions,
    pub(crate) runtime: Runtime,
    start: Instant,
}

enum Source {
    Store(Box<Store>),
    Files(Box<PointFiles>),
}

/// What a query returned, read and skipped. It serialises as the JSON of `pointsieve query`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct QuerySummary {
    /// The rows that were returned or counted.
    pub rows: u64,
    /// The rows whose coordinates were read.
    pub rows_scanned: u64,
    /// All the rows of the source.
    pub source_rows: u64,
    /// The partitions, or raw files, that were opened.
    pub partitions_opened: u64,
    /// All the partitions, or raw files.
    pub source_partitions: u64,
    /// The blocks whose pages were read. Raw files have none.
    pub blocks_read: u64,
    /// The bytes read from the source, its index included.
    pub bytes_read: u64,
    /// The separate reads that this took.
    pub requests: u64,
    /// The features that were used.
    pub features: u64,
    /// Of those, the ones that share their id with another.
    pub features_sharing_ids: u64,
    /// The features that were passed over for being empty or no area.
    pub features_skipped: u64,
    /// The malformed lines of raw files that were set aside.
    pub rejected_lines: u64,
    /// The time that it took, from opening the source on.
    pub seconds: f64,
}

impl Query {
    /// `sources` is one store, or raw files of points, which are scanned whole.
    pub fn new(sources: &[impl AsRef<Path>], options: &QueryOptions, runtime: &Runtime) -> Result<Self> {
        let start = Instant::now();
        options.check()?;
        runtime.check()?;
        let source = Source::open(sources, options, runtime)?;
        let areas = Arc::new(Areas::read(options, runtime)?);
        let query = Self { source, areas, options: options.clone(), runtime: runtime.clone(), start };
        if let Source::Store(store) = &query.source {
            query.warn_if_apart(store.manifest.extent().bounds);
        }
        Ok(query)
    }

    pub(crate) fn is_on_store(&self) -> bool {
        matches!(self.source, Source::Store(_))
    }

    /// Fails if writing there would destroy what is being read.
    pub(crate) fn refuse_to_replace(&self, output: &Location) -> Result<()> {
        let is_polygons = matches!(&self.options.region, Region::Polygons(polygons) if Location::new(&polygons.file, &self.runtime)?.identity() == output.identity());
        let folder = output.with_path(
            std::path::absolute(output.path())
                .ok()
                .and_then(|path| Some(path.parent()?.to_owned()))
                .unwrap_or_default(),
        );
        match &self.source {
            _ if is_polygons => {
                Err(Error::usage(format!("{output} holds the polygons, so -o cannot replace it; choose another name")))
            }
            Source::Store(store) if folder.identity().starts_with(store.layout.root.identity()) => Err(Error::usage(
                format!("{output} is inside the store, where it would pass for a part of it; choose another folder"),
            )),
            Source::Store(_) => Ok(()),
            Source::Files(files) => files.refuse_to_replace(output, "-o"),
        }
    }

    /// An empty answer is often a mix-up of places, axes or units.
    fn warn_if_apart(&self, points: Bounds) {
        if !points.is_empty() && !self.areas.bounds.is_empty() && !self.areas.has_part_near(&points) {
            let areas =
                if matches!(self.options.region, Region::BBox(_)) { "the box spans" } else { "the polygons span" };
            self.runtime.observer.warn(&format!(
                "nothing can match: {areas} {}, but the points span {points}; check their CRS, and the order of the axes",
                self.areas.bounds
            ));
        }
    }

    fn finish(&self, scanned: QuerySummary, rows: u64) -> QuerySummary {
        let Areas { features, features_sharing_ids, features_skipped, .. } = *self.areas;
        QuerySummary {
            rows,
            features,
            features_sharing_ids,
            features_skipped,
            seconds: self.start.elapsed().as_secs_f64(),
            ..scanned
        }
    }
}

impl Source {
    fn open(sources: &[impl AsRef<Path>], options: &QueryOptions, runtime: &Runtime) -> Result<Self> {
        let locations = sources.iter().map(|path| Location::new(path, runtime)).collect::<Result<Vec<_>>>()?;
        for location in &locations {
            let Some(store) = Store::find(location)? else { continue };
            if locations.len() > 1 {
                return Err(Error::usage(format!("{location} is a store, and must be the only source")));
            }
            if (ReadOptions { encoding: None, ..options.read.clone() }) != ReadOptions::default() {
                runtime.observer.warn("the source is a store, so the options for reading raw files have no effect");
            }
            return Ok(Self::Store(Box::new(store)));
        }
        Ok(Self::Files(Box::new(PointFiles::open(&locations, &options.read, true, runtime)?)))
    }

    fn name(&self) -> &Location {
        match self {
            Self::Store(store) => &store.layout.root,
            Self::Files(files) => files.first(),
        }
    }

    fn position_names(&self) -> [&str; 2] {
        match self {
            Self::Store(store) => store.columns.position_names(),
            Self::Files(files) => files.position_names().each_ref().map(String::as_str),
        }
    }

    /// The source's columns; at least those in `wanted`, if they exist. For raw text, this takes a scan.
    fn schema(&self, wanted: Option<&[String]>) -> Result<SchemaRef> {
        match self {
            Self::Store(store) => Ok(store.columns.schema.clone()),
            Self::Files(files) => files.schema(wanted),
        }
    }

    /// All the names, for a message that lists them.
    fn names(&self) -> Vec<String> {
        match self {
            Self::Store(store) => store.columns.schema.fields().iter().map(|field| field.name().clone()).collect(),
            Self::Files(files) => files.first_names(),
        }
    }
}
