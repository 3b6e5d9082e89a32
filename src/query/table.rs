//! Tables that are made of the rows: counts, visits and flows.

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::{Query, Tracks};
use crate::columnar::{self, Encode, Producer};
use crate::curve::CellGrid;
use crate::error::{Error, OrEncoding, Result, refuse_any};
use crate::expr::{Binder, Column, GroupKey, Projection, possible_names};
use crate::ops::{
    Counting, Flows, Omissions, Outlined, Outliner, Projected, RecordSorter, Records, Reduction, Track, Visits,
};
use crate::parallel::Emit;
use crate::scan::{QuerySummary, Scan, ScanRequest, Source};
use crate::words::{counted, grouped};

pub struct TablePlan {
    pub request: ScanRequest,
    reduction: Box<dyn Reduction>,
    /// The name of a key that is a cell, and its grid.
    cells: Option<(String, CellGrid)>,
    has_zoned_keys: bool,
}

/// A table as it is given out.
pub struct ResultTable {
    pub plan: TablePlan,
    pub projection: Projection,
    pub schema: Schema,
    outliner: Option<Outliner>,
}

impl Query {
    pub(super) fn plan_table(&self) -> Result<TablePlan> {
        let options = &self.options;
        let position = self.source.position_names();
        let read_time = options.read.time.clone().filter(|_| self.is_on_store());
        let time =
            options.tracks.as_ref().map(|tracks| tracks.time.clone().or(read_time).or_else(|| self.source.time_name()));
        let device = options.tracks.as_ref().map(|tracks| tracks.device_in(&self.source)).transpose()?;
        let device = device.as_deref();
        let named = options.by.iter().chain(&options.aggregates).flat_map(|text| possible_names(text));
        let has_cells = options.by.iter().any(|key| key.contains('('));
        let wanted = named.chain(device).chain(time.iter().flatten().map(String::as_str));
        let wanted = wanted.chain(position.into_iter().filter(|_| has_cells)).collect();
        let bind = |binder: &mut Binder| {
            let keys = options.by.iter().filter_map(|text| binder.group_key(text, position).transpose());
            let keys = unique(keys.collect::<Result<_>>()?, |key: &GroupKey| &key.name);
            let aggregates = options.aggregates.iter().map(|text| binder.aggregate(text)).collect::<Result<_>>()?;
            let track = options
                .tracks
                .as_ref()
                .zip(device)
                .map(|(tracks, device)| tracks.bind(binder, device, time.as_ref().and_then(Option::as_deref)));
            Ok((keys, unique(aggregates, |aggregate| &aggregate.name), track.transpose()?))
        };
        // To find the time among raw columns takes the types of all.
        let (mut request, (keys, aggregates, track)) = self.bind((time != Some(None)).then_some(wanted), bind)?;
        let cells = keys.iter().rev().find_map(|key| Some((key.name.clone(), key.grid()?)));
        let has_zoned_keys = keys.iter().any(GroupKey::has_zone);
        let least = options.suppress_below;
        request.only_counts = track.is_none() && keys.is_empty() && aggregates.is_empty();
        request.first |= options.is_flows();
        let reduction: Box<dyn Reduction> = match track {
            Some(track) if options.is_flows() => Box::new(Flows::new(&request, track, keys, least)?),
            Some(track) => Box::new(Visits::new(&request, track)?),
            None => Box::new(Counting::new(&request, keys, aggregates, least)?),
        };
        Ok(TablePlan { request, reduction, cells, has_zoned_keys })
    }

    /// Any outlines are WKT if it `is_text`, else WKB.
    pub(super) fn table(&self, is_text: bool) -> Result<ResultTable> {
        let options = &self.options;
        let plan = self.plan_table()?;
        let own = plan.reduction.schema();
        let attributes = if options.is_flows() { &[][..] } else { &self.areas.0.attributes };
        let mut binder = Binder::new("the result".into(), own.clone(), columnar::owned_names(&own), attributes);
        let mut projection = binder.table(options.columns.as_deref(), &options.order_by)?;
        projection.limit = options.limit;
        let schema = projection.schema();
        if !options.polygon_geometry {
            return Ok(ResultTable { plan, projection, schema, outliner: None });
        }
        let refusal = "‹polygon_geometry› needs areas with an ‹id›, or cells, as with ‹by=h3(8)›";
        refuse_any(&[(plan.cells.is_none() && self.areas.0.ids.is_none(), refusal)])?;
        let cells = plan.cells.as_ref().map(|(name, grid)| schema.index_of(name).map(|column| (column, *grid)));
        let outliner = Outliner::new(&schema, self.areas.0.clone(), cells.transpose().encoding()?, is_text);
        projection.columns.push(Column::area());
        Ok(ResultTable { plan, projection, schema: Schema::clone(&outliner.schema), outliner: Some(outliner) })
    }
}

impl Tracks {
    fn device_in(&self, source: &Source) -> Result<String> {
        let named = Some(self.device.clone()).filter(|name| !name.is_empty());
        named
            .or_else(|| source.device())
            .ok_or_else(|| Error::usage("no one column is plainly the device; name it with ‹device›"))
    }

    fn bind(&self, binder: &mut Binder, device: &str, time: Option<&str>) -> Result<Track> {
        let device = binder.column(device, "‹device›")?;
        Ok(Track { device, time: binder.time(time)?, gap: self.gap, min_duration: self.min_duration })
    }
}

fn unique<T>(mut items: Vec<T>, name: impl Fn(&T) -> &String) -> Vec<T> {
    let mut seen = std::collections::HashSet::new();
    items.retain(|item| seen.insert(name(item).clone()));
    items
}

impl TablePlan {
    /// Scans the rows, for records that [`Reduction::finish`] takes.
    pub fn condense(&self, query: &Query, emit: Emit<RecordBatch>) -> Result<QuerySummary> {
        let condense = |batches: Vec<RecordBatch>| {
            let records = batches.iter().map(|rows| self.reduction.condense(rows)).collect::<Result<Vec<_>>>()?;
            arrow_select::concat::concat_batches(&Records::schema(), &records).encoding()
        };
        Scan { source: &query.source, request: &self.request }.produce(&condense, emit)
    }
}

impl ResultTable {
    pub fn rows<'a>(&'a self, query: &'a Query) -> impl Producer<Summary = QuerySummary> {
        let limit = self.projection.limit.filter(|_| self.projection.order.is_empty());
        let input = Reduced { query, plan: &self.plan, limit };
        Outlined(
            Projected { census: &[], input, projection: &self.projection, runtime: &query.runtime },
            self.outliner.as_ref(),
        )
    }
}

struct Reduced<'a> {
    query: &'a Query,
    plan: &'a TablePlan,
    /// The rest are still made, so that all that is left out is counted.
    limit: Option<u64>,
}

impl Producer for Reduced<'_> {
    type Summary = QuerySummary;

    fn produce<P: Send>(&self, encode: Encode<P>, consume: Emit<P>) -> Result<QuerySummary> {
        let Query { options, runtime, partials, .. } = self.query;
        let mut records = RecordSorter::new(runtime)?;
        let mut summary = match partials {
            Some(partials) => {
                partials.iter().try_for_each(|some| records.push(some.clone())).map(|()| Default::default())
            }
            None => self.plan.condense(self.query, &mut |some| records.push(some)),
        }?;
        let mut rows = 0;
        let Omissions { rows: left_out, groups } = self.plan.reduction.finish(records, &mut |batch| {
            let wanted = self.limit.map_or(u64::MAX, |limit| limit.saturating_sub(rows)).min(batch.num_rows() as u64);
            rows += batch.num_rows() as u64;
            if wanted == 0 { Ok(()) } else { consume(encode(vec![batch.slice(0, wanted as usize)])?) }
        })?;

        let observer = &runtime.observer;
        if self.plan.has_zoned_keys {
            observer.note(&match &options.timezone {
                Some(zone) => format!("the keys are in {zone}"),
                None => "the keys are in UTC, as is a clock with no zone; for local time, give ‹timezone›".into(),
            });
        }
        if let Some(least) = options.suppress_below {
            observer.note(&format!("suppressed {} under {}", counted(groups, "group"), grouped(least)));
            summary.groups_suppressed = Some(groups);
        }
        if options.tracks.is_some() {
            if left_out > 0 {
                observer.warn(&format!("left out {} with no device or no time", counted(left_out, "row")));
            }
            summary.rows_left_out = Some(left_out);
            summary.points = Some(std::mem::replace(&mut summary.rows, rows.min(options.limit.unwrap_or(rows))));
        }
        Ok(summary)
    }
}
