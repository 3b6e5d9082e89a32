//! A store's columns: as a query gives them, and as the partitions hold them.

use std::sync::Arc;

use arrow_array::types::Decimal128Type;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::Manifest;
use crate::arrays::{self, Positions};
use crate::error::{BoxedError, Result};

/// Beyond this, 180 degrees times 10^N is no longer sure to be exact in a double.
pub const MAX_DECIMALS: u8 = 12;
/// The most that Parquet keeps in a 64-bit integer.
pub const DECIMAL_DIGITS: u8 = 18;

#[derive(Clone)]
pub struct StoreColumns {
    /// What a query returns.
    pub schema: SchemaRef,
    /// The places of longitude and latitude.
    pub position: [usize; 2],
    /// What the partitions declare: the same, but for decimal coordinates and an added geometry.
    pub stored: SchemaRef,
    decimals: Option<u8>,
}

impl StoreColumns {
    pub fn of(manifest: &Manifest) -> Result<Self, BoxedError> {
        let schema = arrays::field_as_text::decode_schema(&manifest.schema)?;
        let position = [schema.index_of(&manifest.longitude)?, schema.index_of(&manifest.latitude)?];
        let mut fields: Vec<_> = schema.fields().iter().map(|field| Field::clone(field)).collect();
        if let Some(decimals) = manifest.decimals {
            let decimal = DataType::Decimal128(DECIMAL_DIGITS, decimals as i8);
            position.iter().for_each(|&axis| fields[axis].set_data_type(decimal.clone()));
        }
        if manifest.geometry && !fields.iter().any(arrays::is_position) {
            fields.push(arrays::geometry_field(fields.iter().map(Field::name)));
        }
        let stored =
            if manifest.geometry { arrays::with_geo_metadata(Schema::new(fields)) } else { Schema::new(fields) };
        Ok(Self { schema: Arc::new(schema), position, stored: Arc::new(stored), decimals: manifest.decimals })
    }

    pub fn encode_schema(schema: &Schema) -> String {
        parquet::arrow::encode_arrow_schema(schema)
    }

    pub fn position_names(&self) -> [&str; 2] {
        self.position.map(|axis| self.schema.field(axis).name().as_str())
    }

    /// The nearest value with that many decimals; `None` for one that a decimal cannot hold.
    pub fn round(value: f64, decimals: u8) -> Option<f64> {
        let scale = 10f64.powi(decimals.into());
        let units = (value * scale).round();
        (units.abs() < 10f64.powi(DECIMAL_DIGITS.into())).then_some(units / scale + 0.0)
    }

    /// Rows as a partition holds them. The coordinates must have been rounded already.
    pub fn to_stored(&self, rows: &RecordBatch, positions: &Positions) -> Result<RecordBatch> {
        let mut columns = rows.columns()[..self.schema.fields().len()].to_vec();
        if let Some(decimals) = self.decimals {
            let scale = 10f64.powi(decimals.into());
            for axis in self.position {
                let units = arrays::doubles(&columns[axis])?
                    .unary::<_, Decimal128Type>(|value| ((value * scale).round() as i64).into());
                columns[axis] = Arc::new(units.with_data_type(self.stored.field(axis).data_type().clone())) as ArrayRef;
            }
        }
        if columns.len() < self.stored.fields().len() {
            columns.push(arrays::wkb_points(positions));
        }
        arrays::named_batch(self.stored.fields().iter().map(|field| field.name()).zip(columns))
    }
}
