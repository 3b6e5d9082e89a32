//! Tables that are made of the rows: counts, visits and flows.

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::spec::{TableSpec, TrackSpec};
use super::{Query, VALUE_BYTES};
use crate::arrays::{Encode, Producer};
use crate::error::{Error, Result, refuse_any};
use crate::expr::{AggregateFunction, Binder, Column, Expr, Projection};
use crate::ops::{Counting, Flows, Omissions, Operator, Outlined, Outliner, Projected, RecordSorter, Track, Visits};
use crate::parallel::Emit;
use crate::scan::{QuerySummary, Scan, ScanRequest};
use crate::words::{counted, grouped, quoted};

pub struct BoundTable {
    pub request: ScanRequest,
    pub operator: Box<dyn Operator>,
    pub projection: Projection,
    pub schema: Schema,
    outliner: Option<Outliner>,
}

impl Query {
    /// Any outlines are WKT if it `is_text`, else WKB.
    pub(super) fn bind_table(&self, table: &TableSpec, is_text: bool) -> Result<BoundTable> {
        let (mut binder, filter) = self.binder()?;
        let (mut keys, mut items) = (Vec::new(), Vec::new());
        for item in table.keys() {
            let key = binder.group_key(item)?;
            items.extend(key.is_some().then_some(item));
            keys.extend(key);
        }
        let aggregates = table.aggregates().iter().map(|item| binder.aggregate(item)).collect::<Result<Vec<_>>>()?;
        let track = table.track().map(|track| track.bind(&mut binder)).transpose()?;
        let cells = keys.iter().rev().find_map(|key| Some((key.name.clone(), key.grid()?)));
        let mut request = self.request(&binder, filter);
        request.only_counts = track.is_none() && keys.is_empty() && aggregates.is_empty();
        request.added_row_bytes = VALUE_BYTES * (1 + keys.len() + aggregates.len());
        request.first |= self.spec.is_flows();
        let least = table.groups().and_then(|groups| groups.suppress_below);
        let operator: Box<dyn Operator> = match track {
            Some(track) if self.spec.is_flows() => Box::new(Flows::new(&request, track, keys, least)?),
            Some(track) => Box::new(Visits::new(&request, track)?),
            None => Box::new(Counting::new(&request, keys, aggregates, least)?),
        };

        let areas = &self.areas.0;
        let own = operator.schema();
        let attributes = [areas.attributes.clone(), binder.attributes_after(areas.attributes.len())].concat();
        let mut binder = Binder::of_result(own.clone(), if self.spec.is_flows() { &[] } else { &attributes }, &binder);
        // The keys come last but for the count and the aggregates.
        let others = if self.spec.is_flows() { 1 } else { table.aggregates().len() };
        let names = own.fields().iter().rev().map(|field| field.name().clone());
        let exprs = table
            .aggregates()
            .iter()
            .rev()
            .zip(names.clone())
            .chain(items.into_iter().rev().zip(names.skip(others + 1)));
        binder.aliases = exprs
            .map(|(item, name)| (item.expr.clone(), name))
            .filter(|(expr, _)| expr.as_column().is_none())
            .collect();
        binder.aliases.push((Expr::Aggregate(AggregateFunction::Count, Vec::new()), "count".into()));
        let mut projection = binder.projection(&self.spec.finishing, false)?;
        let schema = projection.schema();
        if !self.spec.has_outlines() {
            return Ok(BoundTable { request, operator, projection, schema, outliner: None });
        }
        let refusal = "‹polygon_geometry› needs areas with an ‹id›, or cells, as with ‹by=h3(8)›";
        refuse_any(&[(cells.is_none() && areas.ids.is_none(), refusal)])?;
        let place = |name: &str| {
            schema
                .index_of(name)
                .map_err(|_| Error::usage(format!("‹polygon_geometry› needs {} among the ‹columns›", quoted(name))))
        };
        let cells = cells.map(|(name, grid)| place(&name).map(|column| (column, grid))).transpose()?;
        let outliner = Outliner::new(&schema, areas.clone(), cells, is_text);
        projection.columns.push(Column::area());
        Ok(BoundTable {
            request,
            operator,
            projection,
            schema: Schema::clone(&outliner.schema),
            outliner: Some(outliner),
        })
    }
}

impl TrackSpec {
    fn bind(&self, binder: &mut Binder) -> Result<Track> {
        let device = binder.device(&self.device)?;
        Ok(Track { device, time: binder.time(self.time.as_deref())?, gap: self.gap, min_duration: self.min_duration })
    }
}

impl BoundTable {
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
        let Query { source, spec, runtime, partials, .. } = self.query;
        let BoundTable { request, operator, .. } = self.table;
        let mut records = RecordSorter::new(runtime)?;
        let mut summary = match partials {
            Some(partials) => {
                partials.iter().try_for_each(|some| records.push(some.clone())).map(|()| Default::default())
            }
            None => operator.scan(&Scan { source, request }, &mut |some| records.push(some)),
        }?;
        let Omissions { rows: left_out, groups } =
            operator.finish(records, &mut |batch: RecordBatch| consume(encode(vec![batch])?))?;

        let observer = &runtime.observer;
        if let Some(least) = spec.table.iter().find_map(|table| table.groups()?.suppress_below) {
            observer.note(&format!("suppressed {} under {}", counted(groups, "group"), grouped(least)));
            summary.groups_suppressed = Some(groups);
        }
        if !spec.is_count() {
            if left_out > 0 {
                observer.warn(&format!("left out {} with no device or no time", counted(left_out, "row")));
            }
            summary.rows_left_out = Some(left_out);
        }
        Ok(summary)
    }
}
