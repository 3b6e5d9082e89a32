//! The conditions that a build's rows must meet.

use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};

use crate::columnar::field_as_text::decode_schema;
use crate::columnar::find_column;
use crate::error::{ErrorKind, OrEncoding, Result};
use crate::expr::{Binder, Clause, Condition};
use crate::input::{self, PointBatch, PointFiles};
use crate::store::StoreColumns;
use crate::words::quoted;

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
    pub fn new(conditions: &[String], inputs: &PointFiles) -> Result<Self> {
        let clauses = Clause::parse_all(conditions)?;
        let schema = inputs.schema(Some(&clauses.iter().map(|clause| clause.column.clone()).collect::<Vec<_>>()))?;
        let mut binder = Binder::new(inputs.first().to_string(), schema, inputs.first_names(), &[]);
        binder.conditions(&clauses)?;
        let tested = binder.read_schema();
        // What a query would only warn of would here drop rows for good.
        for clause in &clauses {
            let is_column = |name: &str| find_column(&[name], &clause.column).is_some();
            let field = tested.fields().iter().find(|field| is_column(field.name()));
            let is_meant = inputs.has_given_type(&clause.column);
            if let Some(meant) =
                field.filter(|_| !is_meant).and_then(|field| Condition::meant_type(clause, field.data_type()))
            {
                let name = &clause.column;
                let problem =
                    format!("column {} holds text, which ‹conditions› would compare letter by letter", quoted(name));
                let remedy =
                    format!("give ‹types={name}={meant}› and ‹rejects=FILE›, or ‹types={name}=text› if that is meant");
                return Err(ErrorKind::TypeMismatch.in_file(inputs.first(), problem, remedy));
            }
        }
        Ok(Self { conditions: conditions.into(), schema: StoreColumns::encode_schema(&tested) })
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
