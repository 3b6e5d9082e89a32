//! The table of a count: its rows by area and by keys, with their figures.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, RecordBatch, UInt32Array, new_null_array};
use arrow_schema::SchemaRef;

use super::figure::Figure;
use super::groups::{Grouping, Groups};
use super::ranks::AreaRanks;
use super::records::{Omissions, RecordSorter, Reduction};
use crate::columnar::{self, Producer};
use crate::error::Result;
use crate::expr::{Aggregate, GroupKey, areas_of};
use crate::parallel::Emit;
use crate::scan::{QuerySummary, Scan, ScanRequest, Unmatched};
use crate::sort::with_keys;

/// There may be millions of areas.
const LISTED_TOGETHER: usize = 1 << 16;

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
        aggregates: Vec<Aggregate>,
        least: Option<u64>,
    ) -> Result<Self> {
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
        let figure = |(aggregate, like): (&Aggregate, _)| Figure::new(aggregate.name.clone(), aggregate.function, like);
        let figures = aggregates.iter().zip(&like).map(figure).collect::<Result<_>>()?;
        let grouping = Grouping::new(&key_columns(&keys, &ranks, rows)?, figures, least)?;

        let mut names: Vec<_> = keys.iter().map(|key| key.name.clone()).collect();
        for figure in ["count"].into_iter().chain(aggregates.iter().map(|aggregate| &*aggregate.name)) {
            let taken = names.iter().chain(areas.attributes.iter().map(|(name, _)| name));
            names.push(columnar::free_name(figure, "point_", taken));
        }
        let schema = columnar::named_batch(names.iter().zip(labelled(&keys, grouping.empty()?, 1)))?.schema();
        Ok(Self { keys, aggregates, grouping, ranks, listed, is_counted: request.only_counts, like, schema })
    }
}

fn key_columns(keys: &[GroupKey], ranks: &AreaRanks, rows: &RecordBatch) -> Result<Vec<ArrayRef>> {
    [Ok(ranks.of(areas_of(rows)))].into_iter().chain(keys.iter().map(|key| key.evaluate(rows))).collect()
}

/// The keys as they are shown, and the figures. The first `areas` of the groups' keys are not among `keys`.
pub(super) fn labelled(keys: &[GroupKey], groups: Groups, areas: usize) -> Vec<ArrayRef> {
    let labels = keys.iter().zip(&groups.keys[areas..]).map(|(key, values)| key.labels(values.clone()));
    labels.chain(groups.figures).collect()
}

impl Reduction for Counting {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn condense(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let values = self.aggregates.iter().map(|aggregate| aggregate.evaluate(rows)).collect::<Result<Vec<_>>>()?;
        let weights = self.is_counted.then(|| &rows.column(0).as_primitive::<UInt64Type>().values()[..]);
        self.grouping.condense(&key_columns(&self.keys, &self.ranks, rows)?, &values, weights)
    }

    fn finish(&self, mut records: RecordSorter, emit: Emit<RecordBatch>) -> Result<Omissions> {
        for first in self.listed.clone().step_by(LISTED_TOGETHER) {
            let areas = UInt32Array::from_iter_values((first..self.listed.end).take(LISTED_TOGETHER));
            let nulls: Vec<_> = self.like.iter().map(|like| new_null_array(like.data_type(), areas.len())).collect();
            records.push(self.grouping.condense(&[self.ranks.of(&areas)], &nulls, Some(&vec![0; areas.len()]))?)?;
        }
        let groups = self.grouping.finish(records, &mut |groups| {
            let areas = self.ranks.areas(&groups.keys[0]);
            let table = columnar::batch(self.schema(), labelled(&self.keys, groups, 1), areas.len())?;
            emit(with_keys(&table, Arc::new(areas))?)
        })?;
        Ok(Omissions { rows: 0, groups })
    }
}

/// For a scan that only counts: the rows in each area, and last those in none.
pub fn count_by_area(scan: &Scan) -> Result<(Vec<u64>, QuerySummary)> {
    let mut counts = vec![0; scan.request.areas.count as usize + 1];
    let summary = scan.for_each(|batch| {
        for (&area, rows) in areas_of(&batch).values().iter().zip(batch.column(0).as_primitive::<UInt64Type>().values())
        {
            counts[area as usize] += rows;
        }
        Ok(())
    })?;
    Ok((counts, summary))
}
