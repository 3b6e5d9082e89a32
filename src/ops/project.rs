//! Gives rows their order and their columns.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch};

use crate::columnar::{Encode, Producer, first_rows};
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

/// If there is no order, the input keeps to any limit by itself.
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
        let with_key = |batch: &RecordBatch| {
            let keyed = with_keys(batch, sort_keys(&projection.order, batch)?)?;
            if let Some(limit) = projection.limit { leading(keyed, limit as usize) } else { Ok(keyed) }
        };
        let summary = Mapped(&self.input, with_key).for_each(|batch| sorter.push(batch))?;
        sorter.finish()?;
        first_rows(&Mapped(&sorter, project), projection.limit, encode, consume).map(|_| summary)
    }
}

/// Without the rows that cannot be among the first `count` of the order, so that a top ten needs no spill.
fn leading(keyed: RecordBatch, count: usize) -> Result<RecordBatch> {
    let keys = keyed.column(keyed.num_columns() - 1).as_binary_opt::<i32>();
    let Some(keys) = keys.filter(|_| count < keyed.num_rows() / 2) else { return Ok(keyed) };
    let mut order: Vec<_> = (0..keyed.num_rows()).map(|row| (keys.value(row), row)).collect();
    let (_, &mut first_beyond, _) = order.select_nth_unstable(count);
    let kept = BooleanArray::from_iter((0..keyed.num_rows()).map(|row| Some((keys.value(row), row) < first_beyond)));
    arrow_select::filter::filter_record_batch(&keyed, &kept).encoding()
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
