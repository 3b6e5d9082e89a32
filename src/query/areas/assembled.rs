//! Queries that other commands put together for themselves.

use std::sync::Arc;
use std::time::Instant;

use super::Areas;
use crate::query::{Query, QueryOptions, Source};
use crate::runtime::Runtime;
use crate::store::Store;

impl Query {
    pub(in crate::query) fn on_store(
        store: Store,
        areas: impl Into<Arc<Areas>>,
        options: QueryOptions,
        runtime: &Runtime,
    ) -> Self {
        Self {
            source: Source::Store(store.into()),
            areas: areas.into(),
            options,
            runtime: runtime.clone(),
            start: Instant::now(),
        }
    }

    /// Only for a query that [`Query::on_store`] made.
    pub(in crate::query) fn store(&self) -> &Store {
        match &self.source {
            Source::Store(store) => store,
            Source::Files(_) => unreachable!("this query was made from a store"),
        }
    }
}
