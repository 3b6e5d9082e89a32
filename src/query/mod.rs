//! Finds the points that lie in some areas: a scan, and then an order or a table.

mod answer;
mod contents;
mod options;
mod parse;
mod shards;
mod spec;
mod table;
mod tracks;

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

pub use contents::{ColumnContents, Contents};
pub use options::QueryOptions;
pub use spec::QuerySpec;
pub use tracks::Tracks;
pub(crate) use tracks::USUAL_GAP;

use crate::areas::{Areas, Coverage, Region};
use crate::arrays;
use crate::error::{Error, Result, refuse_any};
use crate::expr::{Binder, Filter, JoinTable, Projection};
use crate::input::{PointFiles, PositionNeed, ReadOptions};
use crate::ops::Counting;
use crate::runtime::Runtime;
use crate::scan::{QuerySummary, Scan, ScanRequest, Source};
use crate::storage::Location;
use crate::store::{Snapshot, Store};
use crate::words::quoted;

/// About what a key, an aggregate's state or an added column takes for a row.
const VALUE_BYTES: usize = 40;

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
    spec: Arc<QuerySpec>,
    runtime: Runtime,
    geometry: bool,
    /// What it took to get that far.
    preparation: Duration,
    /// With the join and the condition bound, as their tables and lists may be long.
    bound: Arc<OnceLock<(Binder, Filter)>>,
    /// What takes the place of the scan.
    partials: Option<Arc<shards::Partials>>,
}

impl Store {
    /// The points in some areas. It reads nothing yet, but fails if the options do not fit the store.
    pub fn query(&self, areas: &Areas, options: &QueryOptions) -> Result<Query> {
        let open = || at_version(self.snapshot.clone(), options).map(Source::Store);
        let query = Query::parse(open, areas, options, &self.runtime)?;
        query.schema().map(|_| query)
    }
}

impl Query {
    /// As [`Query::in_areas`], for all rows. Raw files then need no position.
    pub fn new(sources: &[impl AsRef<Path>], options: &QueryOptions, runtime: &Runtime) -> Result<Self> {
        Self::in_areas(sources, &Areas::new(&Region::Everywhere, None, runtime)?, options, runtime)
    }

    /// `sources` is one store, or raw files of points, which are scanned whole.
    pub fn in_areas(
        sources: &[impl AsRef<Path>],
        areas: &Areas,
        options: &QueryOptions,
        runtime: &Runtime,
    ) -> Result<Self> {
        let need = if areas.0.coverage == Coverage::Everything && options.tracks.is_none() {
            PositionNeed::Optional
        } else {
            PositionNeed::Required
        };
        Self::parse(|| open(sources, need, options, runtime), areas, options, runtime)
    }

    fn parse(
        open: impl FnOnce() -> Result<Source>,
        areas: &Areas,
        options: &QueryOptions,
        runtime: &Runtime,
    ) -> Result<Self> {
        let start = Instant::now();
        options.check_for(areas.0.ids.is_some(), areas.0.coverage)?;
        runtime.check()?;
        let source = open()?;
        let spec = QuerySpec::parse(options, &source, &areas.0, runtime)?;
        if let Source::Store(store) = &source {
            areas.0.warning_if_apart(store.extent().bounds).inspect(|warning| runtime.observer.warn(warning));
        }
        Ok(Self { preparation: start.elapsed(), ..Self::of_spec(source, areas, spec, runtime) })
    }

    fn of_spec(source: Source, areas: &Areas, spec: QuerySpec, runtime: &Runtime) -> Self {
        Self {
            source,
            areas: areas.clone(),
            spec: spec.into(),
            runtime: runtime.clone(),
            geometry: false,
            preparation: Duration::ZERO,
            bound: Arc::default(),
            partials: None,
        }
    }

    /// What it asks, parsed.
    pub fn spec(&self) -> &QuerySpec {
        &self.spec
    }

    /// The same, with each row's point in its batches as a column of WKB.
    pub fn with_geometry(&self) -> Self {
        Self { geometry: true, ..self.clone() }
    }

    /// Whether its source is a store, and not raw files.
    pub fn is_on_store(&self) -> bool {
        matches!(self.source, Source::Store(_))
    }

    /// Counts the points that match, without reading the blocks that lie wholly inside a polygon.
    pub fn count(&self) -> Result<Counts> {
        let start = Instant::now();
        let refusal = "count() is of the points, and knows nothing of ‹having› or ‹top›; count the rows of batches()";
        refuse_any(&[(self.spec.finishing.chooses_rows(), refusal)])?;
        let request = ScanRequest { only_counts: true, ..self.bare_request()? };
        let (counts, mut summary) = Counting::by_area(&Scan { source: &self.source, request: &request })?;
        summary.rows = summary.rows.min(self.row_limit().unwrap_or(u64::MAX));
        Ok(Counts { by_id: self.areas.ids().into_iter().zip(counts).collect(), summary: self.timed(start, summary) })
    }

    /// The limit, if it is on the points.
    fn row_limit(&self) -> Option<u64> {
        self.spec.finishing.limit.filter(|_| !self.spec.is_table())
    }

    /// With the join and the condition bound.
    fn binder(&self) -> Result<(Binder, Filter)> {
        let Self { source, spec, .. } = self;
        // Raw files may have changed since the last run.
        if let Some(bound) = self.bound.get().filter(|_| self.is_on_store()) {
            return Ok(bound.clone());
        }
        let mut binder = source.binder(spec.wanted_columns(source).as_deref(), &self.areas.0)?;
        binder.zone = spec.timezone.as_deref().map(str::parse).transpose()?;
        binder.input_zone = spec.input_timezone.as_deref().map(str::parse).transpose()?;
        binder.ids = spec.ids.clone();
        // After a trace, its table may be the one that has the column.
        let is_here =
            |join: &&JoinTable| spec.trace.is_none() || arrays::find_column(&binder.names(), &join.on).is_some();
        spec.join.as_ref().filter(is_here).map(|table| binder.join(table)).transpose()?;
        let filter = binder.filter(&spec.condition, "‹conditions›")?;
        self.bound.get_or_init(|| {
            filter.warnings().iter().for_each(|warning| self.runtime.observer.warn(warning));
            (binder.clone(), filter.clone())
        });
        Ok((binder, filter))
    }

    /// The scan that reads all that has been bound.
    fn request(&self, binder: &Binder, filter: Filter) -> ScanRequest {
        let QuerySpec { refine, first, unmatched, .. } = *self.spec;
        let request = ScanRequest::new(self.areas.0.clone(), &self.runtime);
        ScanRequest {
            refine,
            first,
            unmatched,
            filter,
            columns: binder.read_schema(),
            keeps_dictionaries: true,
            ..request
        }
    }

    fn bind_rows(&self, geometry: bool) -> Result<(ScanRequest, Projection)> {
        let (mut binder, filter) = self.binder()?;
        let projection = binder.projection(&self.spec.finishing, geometry)?;
        let added_row_bytes = VALUE_BYTES * (projection.order.len() + self.spec.finishing.added.len());
        Ok((
            ScanRequest { added_row_bytes, limit: self.spec.finishing.early_limit(), ..self.request(&binder, filter) },
            projection,
        ))
    }

    /// The scan with no columns but those of the conditions.
    pub(crate) fn bare_request(&self) -> Result<ScanRequest> {
        self.binder().map(|(binder, filter)| self.request(&binder, filter))
    }

    /// The scan that its answer takes.
    fn whole_request(&self, geometry: bool) -> Result<ScanRequest> {
        Ok(if self.spec.is_table() { self.bind_table(geometry, false)?.request } else { self.bind_rows(geometry)?.0 })
    }
}

fn open(sources: &[impl AsRef<Path>], need: PositionNeed, options: &QueryOptions, runtime: &Runtime) -> Result<Source> {
    let read = &options.read;
    let locations = Location::all(sources, runtime)?;
    for location in &locations {
        let Some(store) = Snapshot::find(location, None)? else { continue };
        if locations.len() > 1 {
            return Err(Error::usage(format!("{location} is a store, and must be the only source")));
        }
        let position = store.columns.position_names();
        let is_other = |(named, own): (&Option<String>, &str)| {
            named.as_ref().is_some_and(|named| !named.eq_ignore_ascii_case(own))
        };
        let names_column = |named: &String| arrays::find_column(&arrays::names(store.schema()), named).is_some();
        if [&read.lon, &read.lat].into_iter().zip(position).any(is_other)
            || read.point.as_ref().is_some_and(names_column)
        {
            let [lon, lat] = position.map(quoted);
            let remedy = "build a store by the other position, or test that with area() or distance()";
            return Err(Error::usage(format!("{location} is a store, sorted by {lon} and {lat}; {remedy}")));
        }
        let time = read.time.clone().filter(|_| options.tracks.is_none());
        let unused =
            ReadOptions { encoding: None, device: None, input_timezone: None, nulls: Vec::new(), time, ..read.clone() };
        if unused != ReadOptions::default() {
            runtime.observer.warn("the source is a store, so the options for reading raw files have no effect");
        }
        return at_version(store, options).map(Source::Store);
    }
    refuse_any(&[(options.at_version.is_some(), "‹at_version› needs a store, and raw files have no versions")])?;
    let files = PointFiles::open(&locations, &ReadOptions { position_need: need, ..read.clone() }, true, runtime)?;
    Snapshot::refuse_stale(files.stored().iter(), &*runtime.observer)?;
    Ok(Source::Files(files.into()))
}

fn at_version(store: Snapshot, options: &QueryOptions) -> Result<Snapshot> {
    options.at_version.map(|version| store.at_version(version)).unwrap_or(Ok(store))
}
