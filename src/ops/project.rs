//! Gives rows their order and their columns.

use std::sync::Arc;

use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, RecordBatch};

use crate::columnar::{Encode, Producer};
use crate::error::{OrEncoding, Result};
use crate::expr::{Projection, SortKey, areas_of, row_converter};
use crate::parallel::Emit;
use crate::runtime::Runtime;
use crate::sort::{Sorter, with_keys};

/// Each of the input's batches, changed on the thread that made it.
pub struct Mapped<'a, I, F>(pub &'a I, pub F);

impl<I: Producer, F: Fn(&RecordBatch) -> Result<RecordBatch> + Sync> Producer for Mapped<'_, I, F> {
    type Summary = I::Summary;

    fn produce<P: Send>(&self, encode: Encode<P>, consume: Emit<P>) -> Result<I::Summary> {
        let change = &self.1;
        self.0.produce(&|batches| encode(batches.iter().map(change).collect::<Result<_>>()?), consume)
    }
}

pub struct Projected<'a, I> {
    pub input: I,
    pub projection: &'a Projection,
    /// For the sort, if there is an order.
    pub runtime: &'a Runtime,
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
        let with_key = |batch: &RecordBatch| with_keys(batch, sort_keys(&projection.order, batch)?);
        let summary = Mapped(&self.input, with_key).for_each(|batch| sorter.push(batch))?;
        sorter.finish()?;
        Mapped(&sorter, project).produce(encode, consume).map(|()| summary)
    }
}

fn sort_keys(order: &[SortKey], batch: &RecordBatch) -> Result<ArrayRef> {
    let columns = order.iter().map(|key| key.column.evaluate(batch)).collect::<Result<Vec<_>>>()?;
    // The areas' numbers, as when a result is split, sort faster as they are.
    if order.len() == 1 && order[0].column.is_area() {
        return Ok(Arc::new(areas_of(batch).unary::<_, UInt64Type>(u64::from)));
    }
    let converter = row_converter(columns.iter().zip(order.iter().map(|key| key.descending)))?;
    Ok(Arc::new(converter.convert_columns(&columns).and_then(|rows| rows.try_into_binary()).encoding()?))
}
