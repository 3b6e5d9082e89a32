//! A query's answer: as batches, as a file, or only foretold.

use std::time::Instant;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::Query;
use super::table::ResultTable;
use crate::columnar::Producer;
use crate::error::{Result, refuse_any};
use crate::expr::Projection;
use crate::ops::{Batches, Projected};
use crate::output::{Arrow, Encoder, Folder, Format, Heading, Output, WriteOptions};
use crate::scan::{Explanation, PossibleValues, QuerySummary, Scan, Source, StoreScan};
use crate::storage::Location;

const NO_GEOMETRY: &str = "this table has no geometry; a count gets one by ‹polygon_geometry›";

impl Query {
    /// The columns of its batches. Raw text has to be read through for them.
    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(match self.options.is_table() {
            true => Arrow::new(&self.arrow_table()?.schema, self.options.polygon_geometry, true).schema,
            false => Arrow::new(&self.bind_rows(self.geometry)?.1.schema(), self.geometry, true).schema,
        })
    }

    fn arrow_table(&self) -> Result<ResultTable> {
        refuse_any(&[(self.geometry && !self.options.polygon_geometry, NO_GEOMETRY)])?;
        self.table(false)
    }

    /// Runs the query for its rows, or its table, as they are asked for.
    pub fn batches(&self) -> Batches<QuerySummary> {
        let query = self.clone();
        Batches::new(&self.runtime, move |runtime, emit| {
            let query = &Self { runtime, ..query };
            let start = Instant::now();
            let summary = if query.options.is_table() {
                let table = query.arrow_table()?;
                let encoder = Arrow::new(&table.schema, query.options.polygon_geometry, true);
                table.rows(query).produce(&|batches: Vec<RecordBatch>| encoder.encode(&batches), emit)?
            } else {
                let (request, projection) = &query.bind_rows(query.geometry)?;
                let encoder = Arrow::new(&projection.schema(), query.geometry, true);
                let input = Scan { source: &query.source, request };
                let rows =
                    Projected { census: &census_for(projection, &input)?, input, projection, runtime: &query.runtime };
                rows.produce(&|batches: Vec<RecordBatch>| encoder.encode(&batches), emit)?
            };
            Ok(query.timed(start, summary))
        })
    }

    /// Runs the query, and writes its rows or its table.
    pub fn write(&self, options: &WriteOptions) -> Result<QuerySummary> {
        let format = self.check_writing(options)?;
        let runtime = &self.runtime;
        let location = options.file().map(|path| Location::new(path, runtime)).transpose()?;
        location.iter().try_for_each(|location| self.refuse_to_replace(location))?;
        let output = match location.as_ref().filter(|_| options.split) {
            Some(folder) => Output::Folder(Folder::claim(folder, format, &self.areas)?),
            None => Output::file(location.as_ref())?,
        };
        let start = Instant::now();
        if self.options.is_table() {
            let mut table = self.table(format == Format::Csv)?;
            // A count that is one number is printed as that.
            let is_named = table.schema.fields().len() > 1 || !self.options.is_count();
            let heading = Heading { schema: table.schema.clone(), position: [""; 2], is_named };
            options.split.then(|| table.projection.split_by_area());
            return output
                .write(heading, &table.rows(self), options, runtime)
                .map(|summary| self.timed(start, summary));
        }
        let (request, mut projection) = self.bind_rows(options.has_geometry()?)?;
        let heading = Heading { schema: projection.schema(), position: self.source.position_names(), is_named: true };
        options.split.then(|| projection.split_by_area());
        let input = Scan { source: &self.source, request: &request };
        let rows = Projected { census: &census_for(&projection, &input)?, input, projection: &projection, runtime };
        output.write(heading, &rows, options, runtime).map(|summary| self.timed(start, summary))
    }

    /// What [`Query::write`] would read and could return, found without reading any points.
    pub fn explain(&self, options: &WriteOptions) -> Result<Explanation> {
        self.check_writing(options)?;
        let start = Instant::now();
        let mut explanation = match &self.source {
            Source::Files(files) => Explanation::of_files(files, &self.areas.0),
            Source::Store(store) => {
                StoreScan::new(&store.metered(), &self.request(options.has_geometry()?)?)?.explain()?
            }
        };
        if let Some(limit) = self.options.limit.filter(|_| !self.options.is_table()) {
            explanation.least_rows = explanation.least_rows.min(limit);
            explanation.most_rows = Some(explanation.most_rows.unwrap_or(limit).min(limit));
        }
        explanation.summary = self.timed(start, explanation.summary);
        Ok(explanation)
    }

    pub(super) fn timed(&self, start: Instant, summary: QuerySummary) -> QuerySummary {
        let limit = self.options.limit.filter(|_| !self.options.is_table()).unwrap_or(u64::MAX);
        QuerySummary {
            rows: summary.rows.min(limit),
            seconds: (self.preparation + start.elapsed()).as_secs_f64(),
            ..summary
        }
    }

    fn check_writing(&self, options: &WriteOptions) -> Result<Format> {
        let format = options.check()?;
        let outlines = self.options.polygon_geometry;
        refuse_any(&[
            (
                format == Format::GeoJson && self.options.is_table() && !outlines,
                &format!("GeoJSON needs a geometry, and {NO_GEOMETRY}"),
            ),
            (outlines && options.no_geometry, "give either ‹polygon_geometry› or ‹no_geometry›"),
            (options.split && self.options.limit.is_some(), "‹split› cannot be combined with ‹limit›"),
            (options.split && self.options.is_flows(), "‹split› is for rows and visits, and not for flows"),
            (options.split && self.areas.0.ids.is_none(), "‹split› writes a file for each id, so it needs ‹id›"),
            (options.split && self.options.is_count(), "‹split› is for rows, and cannot be combined with ‹count›"),
        ])?;
        Ok(format)
    }

    /// Fails if writing there would destroy what is being read.
    fn refuse_to_replace(&self, output: &Location) -> Result<()> {
        let is_polygons = self.areas.0.file.as_ref().is_some_and(|file| file.identity() == output.identity());
        let problem = format!("{output} holds the polygons, so ‹output› cannot replace it; choose another name");
        refuse_any(&[(is_polygons, &problem)])?;
        match &self.source {
            Source::Store(store) => store.refuse_inside(output),
            Source::Files(files) => files.refuse_to_replace(output, "‹output›"),
        }
    }
}

fn census_for(projection: &Projection, scan: &Scan) -> Result<PossibleValues> {
    if projection.order.is_empty() { Ok(PossibleValues::new()) } else { scan.census() }
}
