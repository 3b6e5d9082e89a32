//! Rows as a format's reader gives them, before they have a position.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{DataType, Field};

use crate::columnar;
use crate::error::{OrEncoding, Result};
use crate::input::cells::Evidence;
use crate::input::find_column;

#[derive(Clone)]
pub struct RawColumn {
    /// With the type that the store is to declare; `values` has its plain form.
    pub field: Field,
    pub values: ArrayRef,
    /// Set if the values are text that may yet get a better type.
    pub evidence: Option<Evidence>,
}

impl RawColumn {
    pub fn typed(name: &str, values: ArrayRef) -> Self {
        Self { field: Field::new(name, values.data_type().clone(), true), values, evidence: None }
    }

    pub fn text(name: &str, values: StringArray, evidence: Evidence) -> Self {
        Self { field: Field::new(name, DataType::Utf8, true), values: Arc::new(values), evidence: Some(evidence) }
    }
}

#[derive(Clone, Default)]
pub struct RawBatch {
    pub columns: Vec<RawColumn>,
    pub rows: usize,
}

impl RawBatch {
    pub fn from_arrow(batch: &RecordBatch) -> Result<Self> {
        let column = |(field, values): (&Arc<Field>, &ArrayRef)| {
            let field = columnar::parquet_field(field);
            let values = columnar::convert(values, columnar::plain_field(&field).data_type()).encoding()?;
            Ok(RawColumn { field, values, evidence: None })
        };
        let columns = batch.schema_ref().fields().iter().zip(batch.columns()).map(column).collect::<Result<_>>()?;
        Ok(Self { columns, rows: batch.num_rows() })
    }

    pub fn names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| column.field.name().as_str()).collect()
    }

    /// By exact name.
    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.field.name() == name)
    }

    /// By a name as a user typed it.
    pub fn find(&self, name: &str) -> Option<usize> {
        find_column(&self.names(), name)
    }
}
