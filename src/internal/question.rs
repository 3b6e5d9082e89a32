//! Anything whose answer is a table, behind one interface.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use serde_json::{Value, to_value};

use super::Sink;
use crate::error::{Error, OrEncoding, Result};
use crate::output::write_nearest;
use crate::query::nearest::{Nearest, NearestOptions};
use crate::query::{Query, QueryOptions, QuerySummary, export_polygons};
use crate::runtime::Silence;
use crate::{Runtime, Store, WriteOptions};

/// It may be answered any number of times. Summaries are the command's JSON.
pub struct Question(Kind);

enum Kind {
    Rows(Query),
    /// Counts are few, so they are taken at once.
    Counts(Query, RecordBatch, QuerySummary),
    Nearest {
        store: Box<Store>,
        from: Vec<PathBuf>,
        options: NearestOptions,
        runtime: Runtime,
    },
}

/// A query, cut up for a cluster.
pub struct Shares {
    /// For [`Question::of_version`].
    pub version: String,
    /// A file of the features in use, if the query has any.
    pub polygons: Option<Vec<u8>>,
    /// For [`Question::share`].
    pub shares: Vec<String>,
}

impl Question {
    /// As `pointsieve query`.
    pub fn query(store: &Path, options: &QueryOptions, runtime: &Runtime) -> Result<Self> {
        let query = Query::new(&[store], options, runtime)?;
        if !options.count {
            return Ok(Self(Kind::Rows(query)));
        }
        let (table, summary) = query.count_table()?;
        Ok(Self(Kind::Counts(query, table, summary)))
    }

    /// As `pointsieve nearest`.
    pub fn nearest(store: PathBuf, from: Vec<PathBuf>, options: NearestOptions, runtime: Runtime) -> Result<Self> {
        Ok(Self(Kind::Nearest { store: Store::open(store, &runtime)?.into(), from, options, runtime }))
    }

    /// With `geometry`, it has a column of WKB.
    pub fn schema(&self, geometry: bool) -> Result<SchemaRef> {
        match &self.0 {
            Kind::Rows(query) => query.batch_schema(geometry),
            Kind::Counts(..) if geometry => Err(Error::usage("counts have no geometry")),
            Kind::Counts(_, table, _) => Ok(table.schema()),
            Kind::Nearest { store, from, options, runtime } => {
                Nearest::new(store.afresh(), from, options, runtime)?.batch_schema(geometry)
            }
        }
    }

    /// Hands the answer to `sink`.
    pub fn batches(&self, geometry: bool, sink: Sink) -> Result<Value> {
        match &self.0 {
            Kind::Rows(query) => to_value(query.batches(geometry, sink)?),
            Kind::Counts(_, table, summary) => to_value(sink(table.clone()).map(|()| summary)?),
            Kind::Nearest { store, from, options, runtime } => {
                to_value(Nearest::new(store.afresh(), from, options, runtime)?.batches(geometry, sink)?)
            }
        }
        .encoding()
    }

    /// Writes the answer, as the command does.
    pub fn write(&self, output: &WriteOptions) -> Result<Value> {
        match &self.0 {
            Kind::Rows(query) | Kind::Counts(query, ..) => to_value(query.write(output)?),
            Kind::Nearest { store, from, options, runtime } => {
                to_value(write_nearest(&Nearest::new(store.afresh(), from, options, runtime)?, output, runtime)?)
            }
        }
        .encoding()
    }

    fn unordered_rows(&self) -> Result<&Query> {
        match &self.0 {
            Kind::Rows(query) if query.options.order_by.is_empty() => Ok(query),
            _ => Err(Error::usage("a query on a cluster has no order_by; sort its DataFrame")),
        }
    }

    /// Plans the query for a cluster.
    pub fn shares(&self) -> Result<Shares> {
        let query = self.unordered_rows()?;
        // Whatever there is to warn of was said when the query was made.
        let runtime = Runtime { observer: Arc::new(Silence), ..query.runtime.clone() };
        let export = |polygons| export_polygons(polygons, query.options.read.encoding.as_deref(), &runtime);
        let (version, shares) = query.shares()?;
        Ok(Shares { version, polygons: query.options.polygons().map(export).transpose()?, shares })
    }

    /// On a worker: the query that shares are taken of. Its warnings were given on the client.
    pub fn of_version(store: &Path, version: &str, options: &QueryOptions, runtime: &Runtime) -> Result<Self> {
        let runtime = Runtime { observer: Arc::new(Silence), ..runtime.clone() };
        Ok(Self(Kind::Rows(Query::of_version(store, version, options, &runtime)?)))
    }

    /// On a worker: one share, with the polygons that are already prepared.
    pub fn share(&self, share: &str) -> Result<Self> {
        Ok(Self(Kind::Rows(self.unordered_rows()?.share(share)?)))
    }
}
