//! A query that is shared among machines.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::{Query, QuerySpec};
use crate::areas::Areas;
use crate::error::{Error, Result, refuse_any};
use crate::ops::{Batches, Records};
use crate::runtime::Runtime;
use crate::scan::{QuerySummary, Scan, Source, StoreScan};
use crate::store::Snapshot;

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

    /// For counts and traces: what this shard adds to the table, as bytes that only this release can read.
    pub fn partials(&self) -> (SchemaRef, Batches<QuerySummary>) {
        let query = self.clone();
        let work = move |runtime, emit: crate::parallel::Emit<RecordBatch>| {
            let query = Self { runtime, ..query };
            refuse_any(&[(!query.spec.is_table(), "only counts and traces have partial results")])?;
            let table = query.bind_table(false, false)?;
            table.operators[0].scan(&Scan { source: &query.source, request: &table.request }, emit)
        };
        (Records::schema(), Batches::new(&self.runtime, work))
    }

    /// The same query, answered exactly from the [`Query::partials`] of all its shards, with no scan.
    pub fn merging(&self, partials: Vec<RecordBatch>) -> Result<Self> {
        let fits = partials.iter().all(|batch| batch.schema_ref().fields() == Records::schema().fields());
        refuse_any(&[(!fits || !self.spec.is_table(), "these are not this query's partial results")])?;
        Ok(Self { partials: Some(partials.into()), ..self.clone() })
    }
}
