//! Finds the points that lie in some areas: a scan, and then an order or a table.

mod answer;
mod options;
mod shards;
mod table;

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;

pub use options::{QueryOptions, Tracks};

use crate::areas::{Areas, Region};
use crate::error::{Error, Result, refuse_any};
use crate::expr::{Binder, Condition, Formula, Projection, possible_names};
use crate::input::{PointFiles, ReadOptions};
use crate::ops::count_by_area;
use crate::runtime::Runtime;
use crate::scan::{QuerySummary, Scan, ScanRequest, Source};
use crate::storage::Location;
use crate::store::{Snapshot, Store};

/// How many rows a query has.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Counts {
    /// Every id in file order, with its rows. Empty if the query has no id.
    pub by_id: Vec<(String, u64)>,
    /// What was read; its `rows` is the total.
    pub summary: QuerySummary,
}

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
    formula: Arc<Formula>,
    /// Bound once, as its lists may be long.
    condition: Arc<OnceLock<Condition>>,
    /// What takes the place of the scan.
    partials: Option<Arc<[RecordBatch]>>,
}

impl Store {
    /// The points in some areas. It reads nothing yet, but fails if the options do not fit the store.
    pub fn query(&self, areas: &Areas, options: &QueryOptions) -> Result<Query> {
        let source = Source::Store(at_version(self.snapshot.clone(), options)?);
        let query = Query::of_areas(source, areas, options, &self.runtime)?;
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
        options.check(region.has_id(), region.coverage())?;
        runtime.check()?;
        let source = open(sources, options, runtime)?;
        let formula = options.formula(&source, runtime)?;
        let areas = Areas::new(&region, options.within, runtime)?;
        Ok(Self { preparation: start.elapsed(), ..Self::assemble(source, areas, formula, options, runtime) })
    }

    /// As [`Query::new`], with areas that are read already.
    pub fn in_areas(
        sources: &[impl AsRef<Path>],
        areas: &Areas,
        options: &QueryOptions,
        runtime: &Runtime,
    ) -> Result<Self> {
        runtime.check()?;
        Self::of_areas(open(sources, options, runtime)?, areas, options, runtime)
    }

    fn of_areas(source: Source, areas: &Areas, options: &QueryOptions, runtime: &Runtime) -> Result<Self> {
        let is_other_distance = options.within.is_some_and(|within| Some(within) != areas.0.within);
        refuse_any(&[
            (!matches!(options.region, Region::Everywhere), "a query that is given areas takes no ‹region›"),
            (is_other_distance, "give ‹within› where the areas are read"),
        ])?;
        options.check(areas.0.ids.is_some(), areas.0.coverage)?;
        runtime.check()?;
        let formula = options.formula(&source, runtime)?;
        Ok(Self::assemble(source, areas.clone(), formula, options, runtime))
    }

    fn assemble(source: Source, areas: Areas, formula: Formula, options: &QueryOptions, runtime: &Runtime) -> Self {
        if let Source::Store(store) = &source {
            areas.0.warning_if_apart(store.extent().bounds).inspect(|warning| runtime.observer.warn(warning));
        }
        Self {
            source,
            areas,
            options: options.clone(),
            runtime: runtime.clone(),
            geometry: false,
            preparation: Duration::ZERO,
            formula: formula.into(),
            condition: Arc::default(),
            partials: None,
        }
    }

    /// The same, with each row's point in its batches as a column of WKB.
    pub fn with_geometry(&self) -> Self {
        Self { geometry: true, ..self.clone() }
    }

    /// Whether its source is a store, and not raw files.
    pub fn is_on_store(&self) -> bool {
        matches!(self.source, Source::Store(_))
    }

    /// Counts the rows, without reading the blocks that lie wholly inside a polygon.
    pub fn count(&self) -> Result<Counts> {
        let start = Instant::now();
        let request = ScanRequest { only_counts: true, ..self.bare_request()? };
        let (counts, summary) = count_by_area(&Scan { source: &self.source, request: &request })?;
        Ok(Counts { by_id: self.areas.ids().into_iter().zip(counts).collect(), summary: self.timed(start, summary) })
    }

    /// Has `bind` find its columns, which are among the `wanted` or else any, and gives the scan that reads them.
    fn bind<T>(&self, wanted: Option<Vec<&str>>, bind: impl Fn(&mut Binder) -> Result<T>) -> Result<(ScanRequest, T)> {
        let QueryOptions { refine, first, unmatched, .. } = self.options;
        let wanted: Option<Vec<_>> =
            wanted.map(|names| names.into_iter().map(String::from).chain(self.formula.columns()).collect());
        let mut binder = self.source.binder(wanted.as_deref(), &self.areas.0)?;
        binder.zone = self.options.zone()?;
        if self.condition.get().is_none() {
            let condition = binder.condition(&self.formula)?;
            condition.warnings().iter().for_each(|warning| self.runtime.observer.warn(warning));
            self.condition.get_or_init(|| condition);
        }
        let condition = self.condition.get().cloned().unwrap_or_default();
        binder.read_for(&condition)?;
        let bound = bind(&mut binder)?;
        let columns = binder.read_schema();
        let request = ScanRequest::new(self.areas.0.clone(), &self.runtime);
        Ok((ScanRequest { refine, first, unmatched, condition, columns, keeps_dictionaries: true, ..request }, bound))
    }

    fn bind_rows(&self, geometry: bool) -> Result<(ScanRequest, Projection)> {
        let QueryOptions { columns, order_by, limit, .. } = &self.options;
        let position = geometry.then(|| self.source.position_names());
        let also = order_by.iter().flat_map(|key| possible_names(key)).chain(position.into_iter().flatten());
        let wanted = columns.as_ref().map(|columns| columns.iter().map(String::as_str).chain(also).collect());
        let (request, projection) =
            self.bind(wanted, |binder| binder.projection(columns.as_deref(), position, order_by))?;
        Ok((
            ScanRequest { limit: limit.filter(|_| order_by.is_empty()), ..request },
            Projection { limit: *limit, ..projection },
        ))
    }

    /// The scan with no columns but those of the conditions.
    pub(crate) fn bare_request(&self) -> Result<ScanRequest> {
        Ok(self.bind(Some(Vec::new()), |_| Ok(()))?.0)
    }

    fn request(&self, geometry: bool) -> Result<ScanRequest> {
        Ok(if self.options.is_table() { self.plan_table()?.request } else { self.bind_rows(geometry)?.0 })
    }
}

fn open(sources: &[impl AsRef<Path>], options: &QueryOptions, runtime: &Runtime) -> Result<Source> {
    let read = &options.read;
    let locations = Location::all(sources, runtime)?;
    for location in &locations {
        let Some(store) = Snapshot::find(location, None)? else { continue };
        if locations.len() > 1 {
            return Err(Error::usage(format!("{location} is a store, and must be the only source")));
        }
        let time = read.time.clone().filter(|_| options.tracks.is_none());
        let device = read.device.clone().filter(|_| options.tracks.is_none());
        if (ReadOptions { encoding: None, time, device, ..read.clone() }) != ReadOptions::default() {
            runtime.observer.warn("the source is a store, so the options for reading raw files have no effect");
        }
        return at_version(store, options).map(Source::Store);
    }
    refuse_any(&[(options.at_version.is_some(), "‹at_version› needs a store, and raw files have no versions")])?;
    let files = PointFiles::open(&locations, read, true, runtime)?;
    Snapshot::refuse_stale(files.stored().iter(), &*runtime.observer)?;
    Ok(Source::Files(files.into()))
}

fn at_version(store: Snapshot, options: &QueryOptions) -> Result<Snapshot> {
    options.at_version.map(|version| store.at_version(version)).unwrap_or(Ok(store))
}
