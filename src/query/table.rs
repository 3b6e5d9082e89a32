//! Tables that are made of the points: a trace's, a count's, or the count of a trace's.

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::spec::CountSpec;
use super::{Query, VALUE_BYTES};
use crate::arrays::{self, Encode, Producer};
use crate::error::{Error, Result, refuse_any};
use crate::expr::{AggregateFunction, Binder, Column, Expr, Filter, Item, Projection};
use crate::ops::{Counting, Operator, Outlined, Outliner, Projected, RecordSorter, Suppression, Tally};
use crate::parallel::Emit;
use crate::scan::{QuerySummary, Scan, ScanRequest};
use crate::traces::{TraceKind, TraceSpec, Traces};
use crate::words::{counted, grouped, quoted};

pub struct BoundTable {
    pub request: ScanRequest,
    /// The first takes the scan's rows, and any next the rows of that.
    pub operators: Vec<Box<dyn Operator>>,
    pub projection: Projection,
    pub schema: Schema,
    pub position: Option<[String; 2]>,
    outliner: Option<Outliner>,
}

/// A stage that is bound.
struct Stage<O> {
    operator: O,
    /// The rows that it takes.
    input: ScanRequest,
    /// For those that it gives.
    output: Binder,
}

impl Query {
    /// With `geometry`, rows that have one get it. Any outlines are WKT if it `is_text`, else WKB.
    pub(super) fn bind_table(&self, geometry: bool, is_text: bool) -> Result<BoundTable> {
        let geometry = geometry && self.spec.has_own_geometry();
        let (mut binder, filter) = self.binder()?;
        let (mut operators, mut request, mut cells) = (Vec::<Box<dyn Operator>>::new(), None, None);
        if let Some(trace) = &self.spec.trace {
            let stage = self.bind_trace(trace, binder, filter.clone(), geometry)?;
            operators.push(Box::new(stage.operator));
            (request, binder) = (Some(stage.input), stage.output);
        }
        if let Some(count) = &self.spec.count {
            let stage = self.bind_count(count, binder, filter)?;
            cells = stage.operator.cells();
            operators.push(Box::new(stage.operator));
            (request, binder) = (request.or(Some(stage.input)), stage.output);
        }
        let request = request.expect("a table has a trace or a count");
        let mut projection = binder.projection(&self.spec.finishing, geometry)?;
        let (mut schema, mut outliner) = (projection.schema(), None);
        if self.spec.has_outlines() {
            let has_ends = self.spec.trace.iter().any(TraceSpec::has_ends);
            let has_ids = self.areas.0.ids.is_some();
            refuse_any(&[
                (cells.is_none() && has_ends, "trips and flows have two areas each, and so no ‹polygon_geometry›"),
                (
                    cells.is_none() && !has_ids,
                    "‹polygon_geometry› needs rows in areas with an ‹id›, or cells, as with ‹by=h3(8)›",
                ),
            ])?;
            let missing =
                |name: &str| Error::usage(format!("‹polygon_geometry› needs {} among the ‹columns›", quoted(name)));
            let cells = cells
                .map(|(name, grid)| schema.index_of(&name).map(|column| (column, grid)).map_err(|_| missing(&name)));
            let outliner = outliner.insert(Outliner::new(&schema, self.areas.0.clone(), cells.transpose()?, is_text));
            schema = Schema::clone(&outliner.schema);
            projection.columns.push(Column::area());
        }
        Ok(BoundTable { request, operators, projection, schema, position: binder.position, outliner })
    }

    fn bind_trace(
        &self,
        trace: &TraceSpec,
        mut binder: Binder,
        filter: Filter,
        geometry: bool,
    ) -> Result<Stage<Traces>> {
        let places = self.request(&binder, Filter::default());
        let operator = Traces::bind(trace, &mut binder, places, self.spec.named_columns().as_deref(), geometry)?;
        let attributes = &self.areas.0.attributes;
        let names = trace.column_names(&self.source.names(), &self.areas.columns());
        let mut output =
            Binder::of_table(operator.schema(), names, if trace.has_ends() { &[] } else { attributes }, &binder);
        output.position = operator.position.clone();
        output.attributes_lead = matches!(trace.kind, TraceKind::Visits(_));
        if let Some(join) = &self.spec.join {
            let has_key = |binder: &Binder| arrays::find_column(&binder.names(), &join.on).is_some();
            let is_area = attributes.iter().any(|(name, _)| name.eq_ignore_ascii_case(&join.on));
            let problem = format!(
                "these rows have two areas, so ‹join› needs a table with the column from_{0} or to_{0}",
                join.on
            );
            refuse_any(&[(trace.has_ends() && is_area && !has_key(&output), &problem)])?;
            (has_key(&output) || !has_key(&binder)).then(|| output.join(join)).transpose()?;
        }
        Ok(Stage { input: operator.scanning(self.request(&binder, filter)), operator, output })
    }

    fn bind_count(&self, count: &CountSpec, mut binder: Binder, filter: Filter) -> Result<Stage<Counting>> {
        let (mut keys, mut items) = (Vec::new(), Vec::new());
        for item in &count.keys {
            let key = binder.group_key(item)?;
            items.extend(key.is_some().then_some(&item.expr));
            keys.extend(key);
        }
        let aggregates = count.aggregates.iter().map(|item| binder.aggregate(item)).collect::<Result<Vec<_>>>()?;
        let has_distinct = aggregates.iter().any(|aggregate| aggregate.function == AggregateFunction::Distinct);
        let device = self.spec.ids.device.as_ref().filter(|_| count.suppress_below.is_some() && !has_distinct);
        let devices = device.map(|name| binder.device(name)).transpose()?;

        let has_ends = self.spec.trace.iter().any(TraceSpec::has_ends);
        let mut input = self.request(&binder, filter);
        input.only_counts = self.spec.trace.is_none() && keys.is_empty() && aggregates.is_empty() && devices.is_none();
        input.added_row_bytes = VALUE_BYTES * (1 + keys.len() + aggregates.len() + devices.iter().len());
        if has_ends {
            input.areas = ScanRequest::everything(&self.runtime).areas;
        }
        let operator =
            Counting::new(&input, keys, aggregates, count.suppress_below.map(|least| Suppression { least, devices }))?;

        let own = &input.areas.attributes;
        let names = arrays::owned_names(&operator.schema());
        let mut output = Binder::of_table(
            operator.schema(),
            names.clone(),
            &[own.clone(), binder.attributes_after(own.len())].concat(),
            &binder,
        );
        output.attributes_lead = true;
        let every_row = Expr::Aggregate(AggregateFunction::Count, Vec::new());
        let exprs = items.into_iter().chain([&every_row]).chain(count.aggregates.iter().map(|item| &item.expr));
        output.aliases = exprs.cloned().zip(names).filter(|(expr, _)| expr.as_column().is_none()).collect();
        Ok(Stage { operator, input, output })
    }
}

impl BoundTable {
    /// Those of the query's partial results, or else of its scan.
    pub(super) fn first_records<'a>(&self, query: &'a Query) -> Result<(RecordSorter<'a>, QuerySummary)> {
        let mut records = RecordSorter::new(&query.runtime)?;
        let mut push = |some| records.push(some);
        let summary = match &query.partials {
            Some(partials) => partials.records.iter().cloned().try_for_each(push).map(|()| QuerySummary::default())?,
            None => {
                self.operators[0].seeds(&mut push)?;
                self.operators[0].scan_whole(&Scan { source: &query.source, request: &self.request }, &mut push)?
            }
        };
        Ok((records, summary))
    }

    /// Its summary is the scan's, and how many rows the table has.
    pub fn rows<'a>(&'a self, query: &'a Query) -> impl Producer<Summary = (QuerySummary, u64)> {
        let input = Operated { query, table: self };
        Outlined(
            Projected { statistics: &[], input, projection: &self.projection, runtime: &query.runtime },
            self.outliner.as_ref(),
        )
    }
}

struct Operated<'a> {
    query: &'a Query,
    table: &'a BoundTable,
}

impl Producer for Operated<'_> {
    type Summary = QuerySummary;

    fn produce<P: Send>(&self, encode: Encode<P>, consume: Emit<P>) -> Result<QuerySummary> {
        let Query { spec, runtime, partials, .. } = self.query;
        let operators = &self.table.operators;
        let (mut records, mut summary) = self.table.first_records(self.query)?;
        let mut traced = None;
        if let [trace, count] = &operators[..]
            && partials.as_ref().is_none_or(|partials| partials.stage == 0)
        {
            let fixes = std::mem::replace(&mut records, RecordSorter::new(runtime)?);
            count.seeds(&mut |seeds| records.push(seeds))?;
            summary.rows = 0;
            traced = Some(trace.finish(fixes, &mut |rows| {
                summary.rows += rows.num_rows() as u64;
                records.push(count.partial(&rows)?)
            })?);
        }
        let tally =
            operators[operators.len() - 1].finish(records, &mut |batch: RecordBatch| consume(encode(vec![batch])?))?;

        let observer = &runtime.observer;
        if let Some(trace) = &spec.trace {
            let Tally { fixes, left_out, jumps, .. } = traced.unwrap_or(tally);
            (left_out > 0)
                .then(|| observer.warn(&format!("left out {} with no device or no time", counted(left_out, "row"))));
            (summary.points, summary.rows_left_out) = (Some(fixes), Some(left_out));
            summary.jumps_dropped = trace.max_speed.map(|_| jumps);
            trace.max_speed.inspect(|_| observer.note(&format!("dropped {} over ‹max_speed›", counted(jumps, "jump"))));
        }
        if let Some(least) = spec.count.as_ref().and_then(|count| count.suppress_below) {
            let is_distinct = |item: &Item| matches!(item.expr, Expr::Aggregate(AggregateFunction::Distinct, _));
            let distinct = spec.count.iter().flat_map(|count| &count.aggregates).find(|item| is_distinct(item));
            let measure = match (distinct, &spec.ids.device) {
                (Some(distinct), _) => format!("in {}", distinct.name()),
                (_, Some(_)) => "devices".into(),
                _ => "rows".into(),
            };
            observer.note(&format!(
                "suppressed {} under {} {measure}",
                counted(tally.suppressed, "group"),
                grouped(least)
            ));
            summary.groups_suppressed = Some(tally.suppressed);
        }
        Ok(summary)
    }
}
