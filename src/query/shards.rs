//! A query that is shared among machines.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::{Query, QueryOptions};
use crate::areas::Areas;
use crate::error::{Error, OrEncoding, Result, refuse_any};
use crate::ops::{Batches, Records};
use crate::runtime::Runtime;
use crate::scan::{QuerySummary, Source, StoreScan};
use crate::store::Snapshot;

impl Query {
    /// Cuts a query of a store into at least one shard, which any machine with this release can answer by
    /// [`Query::of_shard`]. In order, their rows are the query's. For a table, [merge](Query::merging) their partials.
    pub fn shards(&self) -> Result<Vec<String>> {
        let is_divisible =
            self.options.is_table() || (self.options.order_by.is_empty() && self.options.limit.is_none());
        let refusal =
            "a query on a cluster needs a store, and its rows have no ‹order_by› or ‹limit›; do those afterwards";
        let (Source::Store(store), true) = (&self.source, is_divisible) else { return Err(Error::usage(refusal)) };
        StoreScan::new(&store.metered(), &self.request(false)?)?.shards()
    }

    /// What all its shards need beside its areas and options: its conditions, with their lists as they were read here.
    pub fn shared(&self) -> Result<String> {
        serde_json::to_string(&self.formula).encoding()
    }

    /// One of the [`Query::shards`] of a query with those areas and options, which has given all the warnings.
    pub fn of_shard(
        shard: &str,
        shared: &str,
        areas: &Areas,
        options: &QueryOptions,
        runtime: &Runtime,
    ) -> Result<Self> {
        let source = Source::Store(Snapshot::decode_shard(shard, runtime)?);
        Ok(Self::assemble(
            source,
            areas.clone(),
            serde_json::from_str(shared).encoding()?,
            options,
            &runtime.silenced(),
        ))
    }

    /// For counts, visits and flows: what this shard adds to the table, as bytes that only this release can read.
    pub fn partials(&self) -> (SchemaRef, Batches<QuerySummary>) {
        let query = self.clone();
        let work = move |runtime, emit: crate::parallel::Emit<RecordBatch>| {
            refuse_any(&[(!query.options.is_table(), "only counts, visits and flows have partial results")])?;
            let query = Self { runtime, ..query };
            query.plan_table()?.condense(&query, emit)
        };
        (Records::schema(), Batches::new(&self.runtime, work))
    }

    /// The same query, answered exactly from the [`Query::partials`] of all its shards, with no scan.
    pub fn merging(&self, partials: Vec<RecordBatch>) -> Result<Self> {
        let fits = partials.iter().all(|batch| batch.schema_ref().fields() == Records::schema().fields());
        refuse_any(&[(!fits || !self.options.is_table(), "these are not this query's partial results")])?;
        Ok(Self { partials: Some(partials.into()), ..self.clone() })
    }
}
