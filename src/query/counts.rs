//! Counts in place of rows.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, UInt32Array};
use arrow_schema::{DataType, Field, Schema};

use super::areas::as_text;
use super::projection::Projection;
use super::selection::{Found, Scan, take};
use super::{Query, QuerySummary, Unmatched, groups};
use crate::columnar;
use crate::error::Result;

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
        let (counts, summary) = self.count_by_area()?;
        Ok(Counts { by_id: self.ids()?.into_iter().zip(counts).collect(), summary })
    }

    /// The areas' ids as text, in order.
    pub(crate) fn ids(&self) -> Result<Vec<String>> {
        let ids = self
            .areas
            .attributes
            .first()
            .map(|(name, values)| as_text(name, values, self.source.name()))
            .transpose()?;
        Ok(ids.iter().flatten().flatten().map(String::from).collect())
    }

    /// The last count is of the rows with no area.
    fn count_by_area(&self) -> Result<(Vec<u64>, QuerySummary)> {
        let projection = Projection::new(self, Some(Vec::new()))?;
        let scan = Scan::<()> { columns: projection.read_schema(), conditions: &projection.conditions, encode: None };
        let mut counts = vec![0; self.areas.count as usize + 1];
        let scanned = self.scan(&scan, |found| {
            if let Found::Counts(found) = found {
                found.into_iter().for_each(|(area, rows)| counts[area as usize] += rows);
            }
            Ok(())
        })?;
        let total = counts.iter().sum();
        Ok((counts, self.finish(scanned, total)))
    }

    /// The answer to `--count`: any id, attributes and groups, and then the count.
    pub(crate) fn count_table(&self) -> Result<(RecordBatch, QuerySummary)> {
        let (areas, groups, counts, summary) = if !self.options.by.is_empty() {
            groups::count(self)?
        } else if self.options.has_id() {
            let (counts, summary) = self.count_by_area()?;
            let areas = match self.options.unmatched {
                Unmatched::Drop => 0..self.areas.count,
                Unmatched::Keep => 0..self.areas.count + 1,
                Unmatched::Only => self.areas.count..self.areas.count + 1,
            };
            (
                UInt32Array::from_iter_values(areas.clone()),
                Vec::new(),
                areas.map(|area| counts[area as usize]).collect(),
                summary,
            )
        } else {
            let summary = self.count_by_area()?.1;
            (UInt32Array::from(vec![0]), Vec::new(), vec![summary.rows], summary)
        };

        let (names, values): (Vec<_>, Vec<_>) = self.areas.attributes.iter().cloned().unzip();
        let mut taken: Vec<_> = groups.iter().map(|(name, _)| name.clone()).collect();
        let mut free = |name: &str, prefix| {
            taken.push(columnar::free_name(name, prefix, taken.iter()));
            taken[taken.len() - 1].clone()
        };
        let mut columns: Vec<_> =
            names.iter().map(|name| free(name, "polygon_")).zip(take(&values, &areas)?).chain(groups).collect();
        columns.push((
            free("count", "point_"),
            Arc::new(Int64Array::from_iter_values(counts.iter().map(|&count| count as i64))) as ArrayRef,
        ));
        let field = |(name, values): &(String, ArrayRef)| Field::new(name, DataType::clone(values.data_type()), true);
        let schema = Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()));
        Ok((columnar::batch(schema, columns.into_iter().map(|(_, values)| values).collect(), counts.len())?, summary))
    }
}
