//! Cuts a query into shares of a store's partitions, which other machines answer each by itself.

use std::path::Path;
use std::sync::Arc;

use super::areas::Areas;
use super::matcher::Matcher;
use super::projection::Projection;
use super::route;
use super::{Query, QueryOptions};
use crate::error::{OrEncoding, Result};
use crate::runtime::Runtime;
use crate::storage::Location;
use crate::store::{Layout, Manifest, Store, StoreColumns};

/// A share is closed when it has this many rows to look at, so that a task repays its scheduling.
const ROWS_PER_SHARE: u64 = 1_000_000;

impl Query {
    /// The store's version and the shares, as text. In order, the shares' rows are the query's.
    pub(crate) fn shares(&self) -> Result<(String, Vec<String>)> {
        let store = self.require_store()?;
        let conditions = Projection::new(self, Some(Vec::new()))?.conditions;
        let matcher = &Matcher::new(&self.areas, &self.options);
        let mut shares = Vec::new();
        let mut open = Vec::new();
        let mut rows = 0;
        for visit in route::visits(store, &conditions, matcher) {
            let visit = visit?;
            rows += visit.rows();
            open.push(Arc::unwrap_or_clone(visit.partition));
            if rows >= ROWS_PER_SHARE {
                shares.push(serde_json::to_string(&std::mem::take(&mut open)).encoding()?);
                rows = 0;
            }
        }
        if !open.is_empty() || shares.is_empty() {
            shares.push(serde_json::to_string(&open).encoding()?);
        }
        Ok((serde_json::to_string(&store.with_sets(&[]).manifest).encoding()?, shares))
    }

    /// A query of the store as [`Query::shares`] saw it, which has no rows but through [`Query::share`].
    pub(crate) fn of_version(root: &Path, version: &str, options: &QueryOptions, runtime: &Runtime) -> Result<Self> {
        let manifest: Manifest = serde_json::from_str(version).encoding()?;
        let columns = StoreColumns::of(&manifest).encoding()?;
        let store = Store::new(Layout::new(Location::new(root, runtime)?), manifest, columns);
        Ok(Self::on_store(store, Areas::read(options, runtime)?, options.clone(), runtime))
    }

    pub(crate) fn share(&self, share: &str) -> Result<Self> {
        let store = Store { share: Some(serde_json::from_str(share).encoding()?), ..self.store().with_sets(&[]) };
        Ok(Self::on_store(store, self.areas.clone(), self.options.clone(), &self.runtime))
    }
}
