//! A query's answer: as batches, as a file, or only foretold.

use std::time::Instant;

use arrow_schema::SchemaRef;

use super::Query;
use crate::error::{ErrorKind, Result, refuse_any};
use crate::expr::JoinTable;
use crate::ops::{Batches, Projected};
use crate::output::{Arrow, Format, Heading, Sink, WriteOptions};
use crate::scan::{Explanation, QuerySummary, Scan, Source, StoreScan, ValueStatistics};
use crate::storage::Location;

const NO_GEOMETRY: &str = "this table has no geometry; a count gets one by ‹polygon_geometry›";

impl Query {
    /// The columns of its batches. Raw text has to be read through for them.
    pub fn schema(&self) -> Result<SchemaRef> {
        let geometry = self.batch_geometry()?;
        let schema = if self.spec.is_table() {
            self.bind_table(geometry, false)?.schema
        } else {
            self.bind_rows(geometry)?.1.schema()
        };
        Ok(Arrow::new(&schema, geometry, true).schema)
    }

    fn batch_geometry(&self) -> Result<bool> {
        self.geometry.then(|| self.require_geometry("")).transpose()?;
        Ok(self.geometry || self.spec.has_outlines())
    }

    fn require_geometry(&self, preface: &str) -> Result<()> {
        refuse_any(&[(
            !self.spec.has_own_geometry() && !self.spec.has_outlines(),
            &format!("{preface}{NO_GEOMETRY}"),
        )])?;
        match &self.source {
            Source::Files(files) if !files.has_position() && !files.has_shapes() => Err(ErrorKind::NoPosition.in_file(
                files.first(),
                format!("{preface}it has no position"),
                "name one with ‹lon› and ‹lat›, or ‹point›",
            )),
            _ => Ok(()),
        }
    }

    /// Runs the query for its rows, or its table, as they are asked for.
    pub fn batches(&self) -> Batches<QuerySummary> {
        let query = self.clone();
        Batches::new(&self.runtime, move |runtime, emit| {
            let geometry = query.batch_geometry()?;
            Self { runtime, ..query }.answer(Sink::Batches { emit, geometry })
        })
    }

    /// Runs the query, and writes its rows or its table.
    pub fn write(&self, options: &WriteOptions) -> Result<QuerySummary> {
        self.check_writing(options)?;
        self.answer(Sink::open(options, |location| self.refuse_to_replace(location), Some(&self.areas), &self.runtime)?)
    }

    fn answer(&self, sink: Sink) -> Result<QuerySummary> {
        let start = Instant::now();
        let Self { source, spec, runtime, .. } = self;
        let (summary, projection_uses_zone) = if spec.is_table() {
            let mut bound = self.bind_table(sink.has_geometry()?, sink.has_only_text())?;
            // A count that is one number is printed as that.
            let is_named = bound.schema.fields().len() > 1
                || spec.count.is_none()
                || spec.is_flows()
                || !spec.finishing.added.is_empty();
            let heading = Heading {
                schema: bound.schema.clone(),
                position: bound.position.clone().unwrap_or_default(),
                is_named,
            };
            sink.is_split().then(|| bound.projection.split_by_area());
            let (mut summary, rows) = sink.take(heading, &bound.rows(self), runtime)?;
            if spec.count.is_none() || spec.is_flows() {
                summary.rows = rows;
            }
            (summary, bound.projection.uses_zone)
        } else {
            let (request, mut projection) = self.bind_rows(sink.has_geometry()?)?;
            let heading = Heading {
                schema: projection.schema(),
                position: source.position().unwrap_or_default(),
                is_named: true,
            };
            sink.is_split().then(|| projection.split_by_area());
            let input = Scan { source, request: &request };
            let statistics = &if projection.order.is_empty() { ValueStatistics::new() } else { input.statistics()? };
            let (summary, rows) =
                sink.take(heading, &Projected { statistics, input, projection: &projection, runtime }, runtime)?;
            (QuerySummary { rows, ..summary }, projection.uses_zone)
        };
        projection_uses_zone.then(|| self.note_zone());
        spec.join.iter().filter_map(JoinTable::warning).for_each(|warning| runtime.observer.warn(&warning));
        Ok(self.timed(start, summary))
    }

    fn note_zone(&self) {
        let has_keys = self.spec.count.iter().any(|count| !count.keys.is_empty());
        let parts = if has_keys { "the keys" } else { "days and hours" };
        self.runtime.observer.note(&match &self.spec.timezone {
            Some(zone) => format!("{parts} are in {zone}"),
            None => format!("{parts} are in UTC, as is a clock with no zone; for local time, give ‹timezone›"),
        });
    }

    /// What [`Query::write`] would read and could return, found without reading any points.
    pub fn explain(&self, options: &WriteOptions) -> Result<Explanation> {
        self.check_writing(options)?;
        let start = Instant::now();
        let mut explanation = match &self.source {
            Source::Files(files) => Explanation::of_files(files, &self.areas.0),
            Source::Store(store) => {
                StoreScan::new(&store.metered(), &self.whole_request(options.has_geometry()?)?)?.explain()?
            }
        };
        if self.spec.finishing.chooses_rows() && !self.spec.is_table() {
            explanation.least_rows = 0;
        }
        if let Some(limit) = self.row_limit() {
            explanation.least_rows = explanation.least_rows.min(limit);
            explanation.most_rows = Some(explanation.most_rows.unwrap_or(limit).min(limit));
        }
        explanation.summary = self.timed(start, explanation.summary);
        Ok(explanation)
    }

    pub(super) fn timed(&self, start: Instant, summary: QuerySummary) -> QuerySummary {
        QuerySummary { seconds: (self.preparation + start.elapsed()).as_secs_f64(), ..summary }
    }

    fn check_writing(&self, options: &WriteOptions) -> Result<()> {
        (options.check()? == Format::GeoJson)
            .then(|| self.require_geometry("GeoJSON needs a geometry, and "))
            .transpose()?;
        let spec = &self.spec;
        refuse_any(&[
            (spec.has_outlines() && options.no_geometry, "give either ‹polygon_geometry› or ‹no_geometry›"),
            (options.split && spec.finishing.limit.is_some(), "‹split› cannot be combined with ‹limit›"),
            (
                options.split && spec.trace.iter().any(|trace| trace.has_ends()),
                "‹split› is for rows in one area, and not for trips or flows",
            ),
            (options.split && self.areas.0.ids.is_none(), "‹split› writes a file for each id, so it needs ‹id›"),
            (options.split && spec.count.is_some(), "‹split› is for rows, and cannot be combined with ‹count›"),
        ])
    }

    /// Fails if writing there would destroy what is being read.
    fn refuse_to_replace(&self, output: &Location) -> Result<()> {
        let is_polygons = self.areas.0.file.as_ref().is_some_and(|file| file.identity() == output.identity());
        let join = self.spec.join.as_ref().and_then(|join| Location::new(&join.file, &self.runtime).ok());
        let problem = |what| format!("{output} holds the {what}, so ‹output› cannot replace it; choose another name");
        refuse_any(&[
            (is_polygons, &problem("polygons")),
            (join.is_some_and(|file| file.identity() == output.identity()), &problem("table of ‹join›")),
        ])?;
        match &self.source {
            Source::Store(store) => store.refuse_inside(output),
            Source::Files(files) => files.refuse_to_replace(output, "‹output›"),
        }
    }
}
