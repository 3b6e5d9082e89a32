//! A query that is shared among machines.

use std::mem::take;
use std::sync::Arc;

use arrow_array::{RecordBatch, UInt64Array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use twox_hash::XxHash3_64;

use super::{Query, QuerySpec};
use crate::areas::Areas;
use crate::error::{Error, OrEncoding, Result, refuse_any};
use crate::ops::{Batches, Operator, RecordSorter, Records, is_batch, put};
use crate::parallel::Emit;
use crate::runtime::Runtime;
use crate::scan::{QuerySummary, Scan, Source, StoreScan};
use crate::store::Snapshot;

/// As it arrives, in the sort, and as a table.
const COPIES_OF_A_SHARE: u64 = 3;

/// Records that take the place of a scan.
pub struct Partials {
    /// The place of the operator that they are for.
    pub stage: usize,
    pub records: Vec<RecordBatch>,
}

impl Query {
    /// Cuts a query of a store into at least one shard, which any machine with this release can answer by
    /// [`Query::of_shard`]. In order, their rows are the query's. For a table, [merge](Query::merging) their partials.
    pub fn shards(&self) -> Result<Vec<String>> {
        let finishing = &self.spec.finishing;
        let is_divisible = self.spec.is_table() || (finishing.order.is_empty() && finishing.limit.is_none());
        let refusal =
            "a query on a cluster needs a store, and its rows have no ‹order_by› or ‹limit›; do those afterwards";
        let (Source::Store(store), true) = (&self.source, is_divisible) else { return Err(Error::usage(refusal)) };
        StoreScan::new(&store.metered(), &self.whole_request(false)?)?.shards()
    }

    /// One of the [`Query::shards`] of a query with those areas and that [`Query::spec`], which has given all the warnings.
    pub fn of_shard(shard: &str, areas: &Areas, spec: QuerySpec, runtime: &Runtime) -> Result<Self> {
        Ok(Self::of_spec(Source::Store(Snapshot::decode_shard(shard, runtime)?), areas, spec, &runtime.silenced()))
    }

    /// For each stage of a table, which is a trace, a count, or one and then the other: into how many shares its partials
    /// are to be dealt, so that each fits the memory. An order or a limit needs all the rows of the last, and so one share.
    pub fn shares(&self) -> Result<Vec<u64>> {
        let (finishing, request) = (&self.spec.finishing, self.whole_request(false)?);
        let Source::Store(store) = &self.source else { return Ok(vec![1; self.stages()]) };
        let store = store.metered();
        let scan = StoreScan::new(&store, &request)?;
        let rows = scan.candidates().map(|found| Ok(found?.summary.extent.rows)).sum::<Result<u64>>()?;
        let bytes = rows.saturating_mul(request.added_row_bytes as u64);
        let mut shares = vec![bytes.div_ceil((self.runtime.memory / COPIES_OF_A_SHARE).max(1)).max(1); self.stages()];
        let is_one_group = self.areas.0.ids.is_none() && self.spec.count.iter().any(|count| count.keys.is_empty());
        let is_whole = request.only_counts || is_one_group || !finishing.order.is_empty() || finishing.limit.is_some();
        shares.last_mut().filter(|_| is_whole).into_iter().for_each(|last| *last = 1);
        Ok(shares)
    }

    fn stages(&self) -> usize {
        usize::from(self.spec.trace.is_some()) + usize::from(self.spec.count.is_some())
    }

    /// For counts and traces: what this shard adds to the table, as bytes that only this release can read. Or, of a
    /// query that is [merging](Query::merging) a trace, what that adds to its count.
    ///
    /// Rows with the same `owner` must be merged together. For one shard or share, and no other, say that it `is_first`.
    pub fn partials(&self, is_first: bool) -> (SchemaRef, Batches<QuerySummary>) {
        let query = self.clone();
        let work = move |runtime, emit: Emit<RecordBatch>| {
            let query = Self { runtime, ..query };
            let stage = usize::from(query.partials.is_some());
            refuse_any(&[(stage >= query.stages(), "only counts and traces have partial results")])?;
            let table = query.bind_table(false, false)?;
            let operator = &*table.operators[stage];
            let mut records = RecordSorter::new(&query.runtime)?;
            is_first.then(|| operator.seeds(&mut |seeds| records.push(seeds))).transpose()?;
            let summary = if stage == 0 {
                operator
                    .scan(&Scan { source: &query.source, request: &table.request }, &mut |some| records.push(some))?
            } else {
                let (fixes, summary) = table.first_records(&query)?;
                table.operators[0].finish(fixes, &mut |rows| records.push(operator.partial(&rows)?))?;
                summary
            };
            with_owners(records, operator, emit).map(|()| summary)
        };
        (partials_schema(), Batches::new(&self.runtime, work))
    }

    /// The same query, answered exactly and with no scan from the [`Query::partials`] of that stage, counted from zero: all of
    /// them, or all that have some owners.
    pub fn merging(&self, stage: usize, partials: &[RecordBatch]) -> Result<Self> {
        let records =
            |batch: &RecordBatch| RecordBatch::try_new(Records::schema(), batch.columns().get(..2)?.into()).ok();
        let records = partials.iter().map(records).collect::<Option<_>>().filter(|_| stage < self.stages());
        let records = records.ok_or_else(|| Error::usage("these are not this query's partial results"))?;
        Ok(Self { partials: Some(Partials { stage, records }.into()), ..self.clone() })
    }
}

fn partials_schema() -> SchemaRef {
    let owner = Field::new("owner", DataType::UInt64, false).into();
    Schema::new([&Records::schema().fields()[..], &[owner]].concat()).into()
}

/// Gives the records, each with the hash of its group or its device.
fn with_owners(sorter: RecordSorter, operator: &dyn Operator, emit: Emit<RecordBatch>) -> Result<()> {
    let mut give = |records: Records, owners: Vec<u64>| {
        let columns = [records.finish()?.columns(), &[Arc::new(UInt64Array::from(owners))]].concat();
        emit(RecordBatch::try_new(partials_schema(), columns).encoding()?)
    };
    let runtime = sorter.runtime;
    let (mut records, mut owners, mut last, mut bytes) = (Records::default(), Vec::new(), Vec::new(), 0);
    let left_out = sorter.for_each(|key, payload| {
        if is_batch(owners.len(), bytes, runtime) {
            bytes = 0;
            give(take(&mut records), take(&mut owners))?;
        }
        bytes += key.len() + payload.0.len();
        put(&mut records.payloads, payload.0);
        records.push(&[key]);
        operator.owner(key, payload, &last)?.clone_into(&mut last);
        owners.push(XxHash3_64::oneshot(&last));
        Ok(())
    })?;
    records.leave_out(left_out as usize);
    owners.extend((left_out > 0).then_some(0));
    give(records, owners)
}
