//! The conditions that a build's rows must meet.

use std::sync::OnceLock;

use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};

use super::BuildOptions;
use crate::columnar::field_as_text::decode_schema;
use crate::columnar::owned_names;
use crate::error::{ErrorKind, OrEncoding, Result};
use crate::expr::{Binder, Condition};
use crate::input::{self, PointBatch, PointFiles, parse_conditions};
use crate::runtime::Runtime;
use crate::store::StoreColumns;
use crate::words::quoted;

/// As it is sent to a worker.
#[derive(Clone, Serialize, Deserialize)]
pub struct RowFilter {
    conditions: Vec<String>,
    encoding: Option<String>,
    /// Of the conditions' columns.
    schema: String,
    #[serde(skip)]
    bound: OnceLock<BoundFilter>,
}

#[derive(Clone)]
pub struct BoundFilter {
    condition: Condition,
    schema: SchemaRef,
}

impl RowFilter {
    /// A column of text has no type until it has been read through, so this reads those of the conditions.
    pub fn new(options: &BuildOptions, inputs: &PointFiles, runtime: &Runtime) -> Result<Self> {
        let conditions = options.conditions.clone();
        let encoding = options.read.encoding.clone();
        let formula = parse_conditions(&conditions, &inputs.first_names(), encoding.as_deref(), runtime)?;
        let schema = inputs.schema(Some(&formula.columns()))?;
        let mut binder = Binder::new(inputs.first().to_string(), schema, inputs.first_names(), &[]);
        let condition = binder.condition(&formula)?;
        // What a query would only warn of would here drop rows for good.
        for test in condition.tests().iter().filter(|test| !inputs.has_given_type(&test.column)) {
            if let Some((meant, _)) = test.meant {
                let name = &test.column;
                let problem =
                    format!("column {} holds text, which ‹conditions› would compare letter by letter", quoted(name));
                let remedy =
                    format!("give ‹types={name}={meant}› and ‹rejects=FILE›, or ‹types={name}=text› if that is meant");
                return Err(ErrorKind::TypeMismatch.in_file(inputs.first(), problem, remedy));
            }
        }
        let schema = binder.read_schema();
        Ok(Self {
            conditions,
            encoding,
            schema: StoreColumns::encode_schema(&schema),
            bound: BoundFilter { condition, schema }.into(),
        })
    }

    pub fn bind(&self, runtime: &Runtime) -> Result<&BoundFilter> {
        if let Some(bound) = self.bound.get() {
            return Ok(bound);
        }
        let schema = SchemaRef::new(decode_schema(&self.schema).encoding()?);
        let formula =
            parse_conditions(&self.conditions, &owned_names(&schema), self.encoding.as_deref(), &runtime.silenced())?;
        let condition = Binder::new(String::new(), schema.clone(), Vec::new(), &[]).condition(&formula)?;
        Ok(self.bound.get_or_init(|| BoundFilter { condition, schema }))
    }
}

impl BoundFilter {
    pub fn apply(&self, batch: PointBatch) -> Result<PointBatch> {
        let kept = self.condition.holds(&input::conform(&batch.rows, &self.schema)?)?;
        kept.map(|kept| batch.filter(&kept)).unwrap_or(Ok(batch))
    }
}
