//! Results as Arrow batches in memory.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::Encoder;
use super::arrow::Arrow;
use crate::error::Result;
use crate::query::nearest::{Nearest, NearestSummary};
use crate::query::{Query, QuerySummary};

/// Takes a result's batches, in order.
pub type Sink<'a> = &'a mut dyn FnMut(RecordBatch) -> Result<()>;

impl Query {
    pub(crate) fn batch_schema(&self, geometry: bool) -> Result<SchemaRef> {
        Ok(Arrow::new(&self.rows(geometry)?.schema, geometry, true).schema)
    }

    pub(crate) fn batches(&self, geometry: bool, sink: Sink) -> Result<QuerySummary> {
        let rows = self.rows(geometry)?;
        let encoder = Arrow::new(&rows.schema, geometry, true);
        rows.run(false, |batches| encoder.encode(batches), |_, batch| sink(batch))
    }
}

impl Nearest<'_> {
    pub fn batch_schema(&self, geometry: bool) -> Result<SchemaRef> {
        Ok(Arrow::new(&self.columns(geometry)?.schema(), geometry, true).schema)
    }

    pub fn batches(&self, geometry: bool, sink: Sink) -> Result<NearestSummary> {
        let columns = self.columns(geometry)?;
        let encoder = Arrow::new(&columns.schema(), geometry, true);
        self.run(&columns, |batches| encoder.encode(batches), sink)
    }
}
