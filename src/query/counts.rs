//! Counts in place of rows.

use std::sync::Arc;
use std::time::Instant;

use arrow_array::cast::AsArray;
use arrow_array::{Int64Array, RecordBatch, UInt32Array};
use arrow_schema::SchemaRef;

use super::Query;
use crate::columnar::{self, Named, Producer};
use crate::error::{OrEncoding, Result};
use crate::expr::{GroupKey, row_converter};
use crate::ops::{self, Groups};
use crate::scan::{QuerySummary, Scan, ScanRequest, Unmatched};

/// How many rows a query has.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Counts {
    /// Every id in file order, with its rows. Empty if the query has no id.
    pub by_id: Vec<(String, u64)>,
    /// What was read; its `rows` is the total.
    pub summary: QuerySummary,
}

impl Query {
    /// Counts the rows, without reading the blocks that lie wholly inside a polygon.
    pub fn count(&self) -> Result<Counts> {
        let start = Instant::now();
        let (counts, summary) = ops::count_by_area(&Scan { source: &self.source, request: &self.bind_counts(&[])?.0 })?;
        Ok(Counts { by_id: self.areas.ids().into_iter().zip(counts).collect(), summary: self.timed(start, summary) })
    }

    /// Any id, attributes and keys, and then the count.
    pub(super) fn count_table(&self) -> Result<(RecordBatch, QuerySummary)> {
        let (request, keys) = self.bind_counts(&self.options.by)?;
        let scan = Scan { source: &self.source, request: &request };
        if !self.options.by.is_empty() {
            return self.grouped_table(&scan, &request, keys);
        }
        let (counts, summary) = ops::count_by_area(&scan)?;
        if self.areas.0.ids.is_none() {
            return Ok((self.table(&vec![0].into(), Vec::new(), vec![summary.rows])?, summary));
        }
        let areas = match self.options.unmatched {
            Unmatched::Drop => 0..self.areas.0.count,
            Unmatched::Keep => 0..self.areas.0.count + 1,
            Unmatched::Only => self.areas.0.count..self.areas.0.count + 1,
        };
        let counts = areas.clone().map(|area| counts[area as usize]).collect();
        Ok((self.table(&UInt32Array::from_iter_values(areas), Vec::new(), counts)?, summary))
    }

    pub(super) fn count_schema(&self) -> Result<SchemaRef> {
        let (request, keys) = self.bind_counts(&self.options.by)?;
        match self.options.by.is_empty() {
            true => Ok(self.table(&Vec::<u32>::new().into(), Vec::new(), Vec::new())?.schema()),
            false => Ok(self.grouped_table(&request.empty_batch()?, &request, keys)?.0.schema()),
        }
    }

    /// The groups that have rows, by id and then by their keys.
    fn grouped_table<I: Producer>(
        &self,
        rows: &I,
        request: &ScanRequest,
        mut keys: Vec<GroupKey>,
    ) -> Result<(RecordBatch, I::Summary)> {
        let names: Vec<_> = keys.iter().map(|key| key.name.clone()).collect();
        let ids = self.areas.0.attributes.first().map(|(_, ids)| ids);
        keys.splice(..0, ids.map(|_| GroupKey::area()));
        let (Groups { mut keys, counts }, summary) = ops::count(rows, &request.empty_batch()?, &keys, false)?;
        let mut order: Vec<_> = (0..counts.len() as u32).collect();
        let mut areas = Vec::new();
        if let Some(ids) = ids {
            let unordered: UInt32Array = keys.remove(0).as_primitive().clone();
            let ids =
                row_converter([(ids, false)].into_iter())?.convert_columns(std::slice::from_ref(ids)).encoding()?;
            order.sort_by_key(|&group| ids.row(unordered.value(group as usize) as usize));
            areas = order.iter().map(|&group| unordered.value(group as usize)).collect();
        }
        let counts = order.iter().map(|&group| counts[group as usize]).collect();
        let keys = names.into_iter().zip(columnar::take(&keys, &order.into())?).collect();
        Ok((self.table(&areas.into(), keys, counts)?, summary))
    }

    fn table(&self, areas: &UInt32Array, keys: Vec<Named>, counts: Vec<u64>) -> Result<RecordBatch> {
        let (names, values): (Vec<_>, Vec<_>) = self.areas.0.attributes.iter().cloned().unzip();
        let mut taken: Vec<_> = keys.iter().map(|(name, _)| name.clone()).collect();
        let mut free = |name: &str, prefix| {
            taken.push(columnar::free_name(name, prefix, taken.iter()));
            taken[taken.len() - 1].clone()
        };
        let attributes = names.iter().map(|name| free(name, "polygon_")).zip(columnar::take(&values, areas)?);
        let mut columns: Vec<_> = attributes.chain(keys).collect();
        let counts = Int64Array::from_iter_values(counts.iter().map(|&count| count as i64));
        columns.push((free("count", "point_"), Arc::new(counts)));
        columnar::named_batch(columns.iter().map(|(name, values)| (name, values.clone())))
    }
}
