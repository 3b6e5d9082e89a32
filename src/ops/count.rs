//! The table of a count: its rows by area and by keys, with their aggregates.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, UInt64Type};
use arrow_array::{ArrayRef, RecordBatch, UInt32Array, new_null_array};
use arrow_schema::SchemaRef;

use super::accumulator::Accumulator;
use super::groups::{Grouping, Groups, group_of};
use super::ranks::AreaRanks;
use super::records::{Operator, Payload, RecordSorter, Tally};
use crate::arrays;
use crate::curve::CellGrid;
use crate::error::{Error, Result};
use crate::expr::{Aggregate, Column, GroupKey, areas_of};
use crate::parallel::Emit;
use crate::scan::{QuerySummary, Scan, ScanRequest, Unmatched};
use crate::sort::with_keys;
use crate::words::quoted;

/// There may be millions of areas.
const LISTED_TOGETHER: usize = 1 << 16;

/// Leaves out the groups whose first distinct, or else count, is under `least`.
pub struct Suppression {
    pub least: u64,
    /// They are counted as one more distinct, which is not shown.
    pub devices: Option<Column>,
}

pub struct Counting {
    keys: Vec<GroupKey>,
    aggregates: Vec<Aggregate>,
    grouping: Grouping,
    ranks: AreaRanks,
    /// The areas that are listed even if they have no rows.
    listed: Range<u32>,
    /// Whether the scan gives counts in place of rows.
    is_counted: bool,
    /// A value of each aggregate's type.
    like: Vec<ArrayRef>,
    schema: SchemaRef,
}

impl Counting {
    /// With keys, the groups come by id and then by key; without, every area comes, in its file's order.
    pub fn new(
        request: &ScanRequest,
        keys: Vec<GroupKey>,
        mut aggregates: Vec<Aggregate>,
        suppression: Option<Suppression>,
    ) -> Result<Self> {
        let names = table_names(&keys, &aggregates)?;
        let least = suppression.as_ref().map(|suppression| suppression.least);
        aggregates.extend(suppression.and_then(|suppression| suppression.devices).map(Aggregate::distinct));
        let areas = &request.areas;
        let listed = match request.unmatched {
            _ if !keys.is_empty() => 0..0,
            _ if areas.ids.is_none() => 0..1,
            Unmatched::Drop => 0..areas.count,
            Unmatched::Keep => 0..areas.count + 1,
            Unmatched::Only => areas.count..areas.count + 1,
        };
        let ranks = AreaRanks::new(areas, !keys.is_empty())?;
        let rows = &request.empty_batch()?;
        let like = aggregates.iter().map(|aggregate| aggregate.evaluate(rows)).collect::<Result<Vec<_>>>()?;
        let accumulator = |(aggregate, like)| Accumulator::new(aggregate, like);
        let accumulators = aggregates.iter().zip(&like).map(accumulator).collect::<Result<_>>()?;
        let grouping = Grouping::new(&key_columns(&keys, &ranks, rows)?, accumulators, least)?;

        let schema =
            arrays::named_batch(names.iter().zip(shown_columns(&keys, grouping.empty(&request.runtime)?)))?.schema();
        Ok(Self { keys, aggregates, grouping, ranks, listed, is_counted: request.only_counts, like, schema })
    }

    /// The name of its last key that is a cell, and the grid of that.
    pub fn cells(&self) -> Option<(String, CellGrid)> {
        self.keys.iter().rev().find_map(|key| Some((key.name.clone(), key.grid()?)))
    }

    /// For a scan that only counts: the rows in each area, and last those in none.
    pub fn by_area(scan: &Scan) -> Result<(Vec<u64>, QuerySummary)> {
        let ScanRequest { areas, runtime, .. } = scan.request;
        let counting = Self {
            ranks: AreaRanks::in_order(areas),
            listed: 0..0,
            ..Self::new(scan.request, Vec::new(), Vec::new(), None)?
        };
        let mut records = RecordSorter::new(runtime)?;
        let summary = counting.scan(scan, &mut |some| records.push(some))?;
        let mut counts = vec![0; areas.count as usize + 1];
        counting.finish(records, &mut |table| {
            let rows = areas_of(&table).values().iter().zip(table.column(0).as_primitive::<Int64Type>().values());
            rows.for_each(|(&area, &rows)| counts[area as usize] = rows as u64);
            Ok(())
        })?;
        Ok((counts, summary))
    }
}

/// The keys, the count and the aggregates. A column of the points gives way to one of the table's own.
fn table_names(keys: &[GroupKey], aggregates: &[Aggregate]) -> Result<Vec<String>> {
    let own: Vec<_> =
        ["count".into()].into_iter().chain(aggregates.iter().map(|aggregate| aggregate.name.clone())).collect();
    let mut names = Vec::new();
    for GroupKey { name, .. } in keys {
        names.push(arrays::free_name(name, "point_", names.iter().chain(&own)));
    }
    match own.iter().enumerate().find(|(place, name)| own[..*place].contains(name)) {
        Some((_, name)) => Err(Error::usage(format!(
            "two columns of the result are named {}; name one otherwise, as in EXPR as NAME",
            quoted(name)
        ))),
        None => Ok([names, own].concat()),
    }
}

fn key_columns(keys: &[GroupKey], ranks: &AreaRanks, rows: &RecordBatch) -> Result<Vec<ArrayRef>> {
    [Ok(ranks.of(areas_of(rows)))].into_iter().chain(keys.iter().map(|key| key.evaluate(rows))).collect()
}

/// The keys as they are shown, but for the area, and the aggregates.
fn shown_columns(keys: &[GroupKey], groups: Groups) -> Vec<ArrayRef> {
    let shown = keys.iter().zip(&groups.keys[1..]).map(|(key, values)| key.shown(values.clone()));
    shown.chain(groups.aggregates).collect()
}

impl Operator for Counting {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn partial(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let values = self.aggregates.iter().map(|aggregate| aggregate.evaluate(rows)).collect::<Result<Vec<_>>>()?;
        let weights = self.is_counted.then(|| &rows.column(0).as_primitive::<UInt64Type>().values()[..]);
        self.grouping.partial(&key_columns(&self.keys, &self.ranks, rows)?, &values, weights)
    }

    fn owner<'a>(&self, key: &'a [u8], _: Payload, last: &[u8]) -> Result<&'a [u8]> {
        Ok(group_of(key, last))
    }

    fn seeds(&self, emit: Emit<RecordBatch>) -> Result<()> {
        for first in self.listed.clone().step_by(LISTED_TOGETHER) {
            let areas = UInt32Array::from_iter_values((first..self.listed.end).take(LISTED_TOGETHER));
            let nulls: Vec<_> = self.like.iter().map(|like| new_null_array(like.data_type(), areas.len())).collect();
            emit(self.grouping.partial(&[self.ranks.of(&areas)], &nulls, Some(&vec![0; areas.len()]))?)?;
        }
        Ok(())
    }

    fn finish(&self, records: RecordSorter, emit: Emit<RecordBatch>) -> Result<Tally> {
        let groups = self.grouping.finish(records, &mut |groups| {
            let areas = self.ranks.areas(&groups.keys[0]);
            let mut columns = shown_columns(&self.keys, groups);
            columns.truncate(self.schema.fields().len());
            let table = arrays::batch(self.schema(), columns, areas.len())?;
            emit(with_keys(&table, Arc::new(areas))?)
        })?;
        Ok(Tally { suppressed: groups, ..Tally::default() })
    }
}
