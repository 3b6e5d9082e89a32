//! The conditions that a build's rows must meet.

use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};

use crate::columnar::field_as_text::decode_schema;
use crate::error::{OrEncoding, Result};
use crate::expr::{Binder, Clause, Condition};
use crate::input::{self, PointBatch, PointFiles};
use crate::runtime::Runtime;
use crate::store::StoreColumns;

/// As it is sent to a worker.
#[derive(Clone, Serialize, Deserialize)]
pub struct RowFilter {
    conditions: Vec<String>,
    /// Of the conditions' columns.
    schema: String,
}

pub struct BoundFilter {
    conditions: Vec<Condition>,
    schema: SchemaRef,
}

impl RowFilter {
    /// A column of text has no type until it has been read through, so this reads those of the conditions.
    pub fn new(conditions: &[String], inputs: &PointFiles, runtime: &Runtime) -> Result<Self> {
        let clauses = Clause::parse_all(conditions)?;
        let schema = inputs.schema(Some(&clauses.iter().map(|clause| clause.column.clone()).collect::<Vec<_>>()))?;
        let mut binder = Binder::new(inputs.first().to_string(), schema, inputs.first_names(), &[]);
        binder.conditions(&clauses)?;
        binder.warnings.iter().for_each(|warning| runtime.observer.warn(warning));
        Ok(Self { conditions: conditions.into(), schema: StoreColumns::encode_schema(&binder.read_schema()) })
    }

    pub fn bind(&self) -> Result<BoundFilter> {
        let schema = SchemaRef::new(decode_schema(&self.schema).encoding()?);
        let mut binder = Binder::new(String::new(), schema.clone(), Vec::new(), &[]);
        Ok(BoundFilter { conditions: binder.conditions(&Clause::parse_all(&self.conditions)?)?, schema })
    }
}

impl BoundFilter {
    pub fn apply(&self, batch: PointBatch) -> Result<PointBatch> {
        let kept = Condition::all_hold(&self.conditions, &input::conform(&batch.rows, &self.schema)?);
        kept.map(|kept| batch.filter(&kept)).unwrap_or(Ok(batch))
    }
}
