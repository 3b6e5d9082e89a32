//! Gives rows their order and their columns.

use arrow_array::RecordBatch;

use super::order::Ordering;
use crate::columnar::{Encode, Producer, first_rows};
use crate::error::Result;
use crate::expr::Projection;
use crate::parallel::Emit;
use crate::runtime::Runtime;
use crate::scan::Possible;
use crate::sort::Sorter;

/// Each of the input's batches, changed on the thread that made it.
pub struct Mapped<'a, I, F>(pub &'a I, pub F);

impl<I: Producer, F: Fn(&RecordBatch) -> Result<RecordBatch> + Sync> Producer for Mapped<'_, I, F> {
    type Summary = I::Summary;

    fn produce<P: Send>(&self, encode: Encode<P>, consume: Emit<P>) -> Result<I::Summary> {
        let change = &self.1;
        self.0.produce(&|batches| encode(batches.iter().map(change).collect::<Result<_>>()?), consume)
    }
}

/// If there is no order, the input keeps to any limit by itself.
pub struct Projected<'a, I> {
    pub input: I,
    pub projection: &'a Projection,
    /// For the sort, if there is an order.
    pub runtime: &'a Runtime,
    /// What is known of the input's columns, which may be nothing.
    pub census: &'a [Possible],
}

impl<I: Producer> Producer for Projected<'_, I> {
    type Summary = I::Summary;

    fn produce<P: Send>(&self, encode: Encode<P>, consume: Emit<P>) -> Result<I::Summary> {
        let projection = self.projection;
        // The columns are made after the sort, since attributes and geometry weigh more than what they are made from.
        let project = |batch: &RecordBatch| projection.apply(batch);
        if projection.order.is_empty() {
            return Mapped(&self.input, project).produce(encode, consume);
        }
        let mut sorter = Sorter::new(self.runtime)?;
        sorter.added_row_bytes = projection.heavy_attribute_bytes() as u64;
        let ordering = Ordering { keys: &projection.order, census: self.census, limit: projection.limit };
        let summary =
            Mapped(&self.input, |batch: &RecordBatch| ordering.keyed(batch)).for_each(|batch| sorter.push(batch))?;
        sorter.finish()?;
        let project = |batch: &RecordBatch| project(&ordering.restored(batch)?);
        first_rows(&Mapped(&sorter, project), projection.limit, encode, consume).map(|_| summary)
    }
}
