//! Finds the points that lie in some areas: a scan, and then an order or a count.

mod answer;
mod counts;
mod options;

use std::path::Path;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

pub use counts::Counts;
pub use options::QueryOptions;

use crate::areas::{Areas, Coverage, Region};
use crate::error::{Error, Result, refuse_any};
use crate::expr::{Binder, Clause, GroupKey, Projection, possible_names};
use crate::input::{PointFiles, ReadOptions};
use crate::runtime::Runtime;
use crate::scan::{ScanRequest, Source, StoreScan};
use crate::storage::Location;
use crate::store::{Snapshot, Store};

/// A question that is ready to be answered, any number of times: its source is open and its areas are read.
#[derive(Clone)]
pub struct Query {
    source: Source,
    areas: Areas,
    options: QueryOptions,
    runtime: Runtime,
    geometry: bool,
    /// What it took to get that far.
    preparation: Duration,
    warnings: Arc<Once>,
}

impl Store {
    /// The points in some areas. It reads nothing yet, but fails if the options do not fit the store.
    pub fn query(&self, areas: &Areas, options: &QueryOptions) -> Result<Query> {
        let query = Query::of_areas(self.snapshot.clone(), areas, options, &self.runtime)?;
        query.schema().map(|_| query)
    }
}

impl Query {
    /// `sources` is one store, or raw files of points, which are scanned whole. It reads the options' `region`.
    pub fn new(sources: &[impl AsRef<Path>], options: &QueryOptions, runtime: &Runtime) -> Result<Self> {
        let start = Instant::now();
        let mut region = options.region.clone();
        if let Region::Polygons(polygons) = &mut region {
            polygons.encoding = polygons.encoding.take().or(options.read.encoding.clone());
        }
        region.check(options.within)?;
        options.check(region.has_id(), matches!(region, Region::Unlocated))?;
        runtime.check()?;
        let source = open(sources, &options.read, runtime)?;
        let areas = Areas::new(&region, options.within, runtime)?;
        Ok(Self { preparation: start.elapsed(), ..Self::assemble(source, areas, options, runtime) })
    }

    fn of_areas(snapshot: Snapshot, areas: &Areas, options: &QueryOptions, runtime: &Runtime) -> Result<Self> {
        let is_other_distance = options.within.is_some_and(|within| Some(within) != areas.0.within);
        refuse_any(&[
            (!matches!(options.region, Region::Everywhere), "a query that is given areas takes no ‹region›"),
            (is_other_distance, "give ‹within› where the areas are read"),
        ])?;
        options.check(areas.0.ids.is_some(), areas.0.coverage == Coverage::Unlocated)?;
        runtime.check()?;
        Ok(Self::assemble(Source::Store(snapshot), areas.clone(), options, runtime))
    }

    fn assemble(source: Source, areas: Areas, options: &QueryOptions, runtime: &Runtime) -> Self {
        if let Source::Store(store) = &source {
            areas.0.warning_if_apart(store.extent().bounds).inspect(|warning| runtime.observer.warn(warning));
        }
        let options = options.clone();
        let runtime = runtime.clone();
        let warnings = Once::new().into();
        Self { source, areas, options, runtime, geometry: false, preparation: Duration::ZERO, warnings }
    }

    /// The same, with each row's point in its batches as a column of WKB.
    pub fn with_geometry(&self) -> Self {
        Self { geometry: true, ..self.clone() }
    }

    /// Whether its source is a store, and not raw files.
    pub fn is_on_store(&self) -> bool {
        matches!(self.source, Source::Store(_))
    }

    /// Cuts a query of a store into shards, which any machine with this release can answer by [`Query::of_shard`].
    /// In order, their rows are the query's.
    pub fn shards(&self) -> Result<Vec<String>> {
        let is_divisible = self.options.order_by.is_empty() && !self.options.count;
        let refusal = "a query on a cluster needs a store, and has no ‹order_by› or ‹count›; do those afterwards";
        let (Source::Store(store), true) = (&self.source, is_divisible) else { return Err(Error::usage(refusal)) };
        StoreScan::new(&store.metered(), &self.bind_rows(false)?.0)?.shards()
    }

    /// One of the [`Query::shards`] of a query with those areas and options, which has given all the warnings.
    pub fn of_shard(shard: &str, areas: &Areas, options: &QueryOptions, runtime: &Runtime) -> Result<Self> {
        Self::of_areas(Snapshot::decode_shard(shard, runtime)?, areas, options, &runtime.silenced())
    }

    /// Has `bind` find its columns, which are among the `wanted` or else any, and gives the scan that reads them.
    fn bind<T>(&self, wanted: Option<Vec<&str>>, bind: impl Fn(&mut Binder) -> Result<T>) -> Result<(ScanRequest, T)> {
        let QueryOptions { refine, first, unmatched, .. } = self.options;
        let clauses = Clause::parse_all(&self.options.conditions)?;
        let in_clauses = clauses.iter().map(|clause| clause.column.clone());
        let wanted: Option<Vec<_>> =
            wanted.map(|names| names.into_iter().map(String::from).chain(in_clauses).collect());
        let mut binder = self.source.binder(wanted.as_deref(), &self.areas.0)?;
        let conditions = binder.conditions(&clauses)?;
        self.warnings.call_once(|| binder.warnings.iter().for_each(|warning| self.runtime.observer.warn(warning)));
        let bound = bind(&mut binder)?;
        let columns = binder.read_schema();
        let request = ScanRequest::new(self.areas.0.clone(), &self.runtime);
        Ok((ScanRequest { refine, first, unmatched, conditions, columns, ..request }, bound))
    }

    fn bind_rows(&self, geometry: bool) -> Result<(ScanRequest, Projection)> {
        let QueryOptions { columns, order_by, .. } = &self.options;
        let position = geometry.then(|| self.source.position_names());
        let also = order_by.iter().flat_map(|key| possible_names(key)).chain(position.into_iter().flatten());
        let wanted = columns.as_ref().map(|columns| columns.iter().map(String::as_str).chain(also).collect());
        self.bind(wanted, |binder| binder.projection(columns.as_deref(), position, order_by))
    }

    fn bind_counts(&self, by: &[String]) -> Result<(ScanRequest, Vec<GroupKey>)> {
        let wanted = by.iter().flat_map(|key| possible_names(key)).collect();
        let bind = |binder: &mut Binder| {
            by.iter().filter_map(|text| binder.group_key(text).transpose()).collect::<Result<Vec<_>>>()
        };
        let (request, mut keys) = self.bind(Some(wanted), bind)?;
        let mut seen = std::collections::HashSet::new();
        keys.retain(|key| seen.insert(key.name.clone()));
        Ok((ScanRequest { only_counts: by.is_empty(), ..request }, keys))
    }
}

fn open(sources: &[impl AsRef<Path>], read: &ReadOptions, runtime: &Runtime) -> Result<Source> {
    let locations = Location::all(sources, runtime)?;
    for location in &locations {
        let Some(store) = Snapshot::find(location, None, &*runtime.observer)? else { continue };
        if locations.len() > 1 {
            return Err(Error::usage(format!("{location} is a store, and must be the only source")));
        }
        if (ReadOptions { encoding: None, ..read.clone() }) != ReadOptions::default() {
            runtime.observer.warn("the source is a store, so the options for reading raw files have no effect");
        }
        return Ok(Source::Store(store));
    }
    Ok(Source::Files(PointFiles::open(&locations, read, true, runtime)?.into()))
}
