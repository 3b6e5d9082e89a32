//! The last stages of every result: added columns, a condition on those, an order, the top of each group, and a limit.

use std::sync::Mutex;

use arrow_array::{BooleanArray, RecordBatch};

use super::order::Ordering;
use crate::arrays::{self, Encode, Producer, first_rows};
use crate::error::{Error, OrEncoding, Result};
use crate::expr::{Column, Projection, SortKey, Top, row_converter};
use crate::parallel::{Emit, lock};
use crate::runtime::Runtime;
use crate::scan::ColumnValues;
use crate::sort::Sorter;

/// Each of the input's batches, changed on the thread that made it. Those with no rows are dropped.
pub struct Mapped<'a, I, F>(pub &'a I, pub F);

impl<I: Producer, F: Fn(&RecordBatch) -> Result<RecordBatch> + Sync> Producer for Mapped<'_, I, F> {
    type Summary = I::Summary;

    fn produce<P: Send>(&self, encode: Encode<P>, consume: Emit<P>) -> Result<I::Summary> {
        let change = &self.1;
        let encode = |batches: Vec<RecordBatch>| {
            let mut changed = batches.iter().map(change).collect::<Result<Vec<_>>>()?;
            changed.retain(|batch| batch.num_rows() > 0);
            (!changed.is_empty()).then(|| encode(changed)).transpose()
        };
        self.0.produce(&encode, &mut |piece| piece.map_or(Ok(()), &mut *consume))
    }
}

/// Keeps the input's summary, and so lets it run to its end even once its rows are no longer wanted.
struct Summarised<'a, I: Producer> {
    input: &'a I,
    /// Whether the consumer stops for a limit, and not because its own reader has.
    has_limit: bool,
    summary: Mutex<Option<I::Summary>>,
}

impl<I: Producer> Producer for Summarised<'_, I> {
    type Summary = ();

    fn produce<P: Send>(&self, encode: Encode<P>, consume: Emit<P>) -> Result<()> {
        let mut is_closed = false;
        let summary = self.input.produce(encode, &mut |piece| match (!is_closed).then(|| consume(piece)) {
            Some(Err(Error::Closed)) if self.has_limit => {
                is_closed = true;
                Ok(())
            }
            outcome => outcome.unwrap_or(Ok(())),
        })?;
        *lock(&self.summary) = Some(summary);
        if is_closed { Err(Error::Closed) } else { Ok(()) }
    }
}

/// It gives the input's summary, and how many rows it has given itself.
pub struct Projected<'a, I> {
    pub input: I,
    pub projection: &'a Projection,
    /// For the sort, if there is an order.
    pub runtime: &'a Runtime,
    /// What is known of the input's columns, which may be nothing.
    pub statistics: &'a [ColumnValues],
}

impl<I: Producer> Producer for Projected<'_, I> {
    type Summary = (I::Summary, u64);

    fn produce<P: Send>(&self, encode: Encode<P>, consume: Emit<P>) -> Result<Self::Summary> {
        let Self { projection, statistics, .. } = *self;
        let Projection { order, top, limit, .. } = projection;
        let extended = Mapped(&self.input, |batch: &RecordBatch| projection.extend(batch));
        // The columns are made after the sort, since attributes and geometry take more than what they are made from.
        if order.is_empty() && top.is_none() {
            let input = &Mapped(&extended, |batch: &RecordBatch| projection.apply(batch));
            let rows = Summarised { input, has_limit: limit.is_some(), summary: Mutex::default() };
            let given = first_rows(&rows, *limit, encode, consume)?;
            // With a limit of no rows, it has not been run.
            let summary = lock(&rows.summary).take().map_or_else(|| self.input.for_each(|_| Ok(())), Ok)?;
            return Ok((summary, given));
        }
        let runtime =
            &Runtime { memory: self.runtime.memory / if top.is_some() { 2 } else { 1 }, ..self.runtime.clone() };
        let mut sorter = Sorter::new(runtime)?;
        sorter.added_row_bytes = projection.heavy_attribute_bytes() as u64;
        let by_group = Vec::from_iter(top.iter().map(|top| SortKey { column: top.per.clone(), descending: false }));
        let ordering = Ordering { keys: if order.is_empty() { &by_group } else { order }, statistics, limit: *limit };
        let summary = match top {
            None => sorter.sort(&Mapped(&extended, |batch: &RecordBatch| ordering.keyed(batch)))?,
            Some(top) => {
                // The areas of a split come first in the result, and not within a group.
                let within = order.iter().filter(|key| !key.column.is_area());
                let grouping =
                    Ordering { keys: &Vec::from_iter(by_group.iter().chain(within).cloned()), statistics, limit: None };
                let mut groups = Sorter::new(runtime)?;
                let summary = groups.sort(&Mapped(&extended, |batch: &RecordBatch| grouping.keyed(batch)))?;
                let mut leaders = Leaders { top, group: None, seen: 0 };
                groups.for_each(|batch| sorter.push(ordering.keyed(&leaders.of(&grouping.restored(&batch)?)?)?))?;
                sorter.finish().map(|()| summary)?
            }
        };
        let project = |batch: &RecordBatch| projection.apply(&ordering.restored(batch)?);
        first_rows(&Mapped(&sorter, project), *limit, encode, consume).map(|given| (summary, given))
    }
}

/// Takes the first rows of each group, from batches in which the groups follow each other.
struct Leaders<'a> {
    top: &'a Top<Column>,
    group: Option<Vec<u8>>,
    seen: u64,
}

impl Leaders<'_> {
    fn of(&mut self, rows: &RecordBatch) -> Result<RecordBatch> {
        let values = arrays::plain_column(&self.top.per.comparable(rows)?)?;
        let groups = row_converter([(&values, false)])?.convert_columns(&[values]).encoding()?;
        let is_leader = |group: arrow_row::Row| {
            if self.group.as_deref() != Some(group.data()) {
                (self.group, self.seen) = (Some(group.data().into()), 0);
            }
            self.seen += 1;
            Some(self.seen <= self.top.rows)
        };
        arrow_select::filter::filter_record_batch(rows, &groups.iter().map(is_leader).collect::<BooleanArray>())
            .encoding()
    }
}
