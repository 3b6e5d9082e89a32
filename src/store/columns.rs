//! A store's columns: as a query gives them, and as the partitions hold them.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field, Schema, SchemaRef};

use super::Manifest;
use crate::arrays::{self, Positions};
use crate::columnar::{decimal, stored_form};
use crate::error::{BoxedError, Result};

#[derive(Clone)]
pub struct StoreColumns {
    /// What a query returns.
    pub schema: SchemaRef,
    /// The places of longitude and latitude.
    pub position: [usize; 2],
    /// What the partitions declare: the same, but for decimal coordinates and times in milliseconds, and then any
    /// geometry and the coordinates' exact values.
    pub stored: SchemaRef,
    /// The places of the coordinates, if they are held as decimals.
    pub decimals: Option<u8>,
}

impl StoreColumns {
    pub fn of(manifest: &Manifest) -> Result<Self, BoxedError> {
        let schema = arrays::field_as_text::decode_schema(&manifest.schema)?;
        let position = [schema.index_of(&manifest.longitude)?, schema.index_of(&manifest.latitude)?];
        let mut fields: Vec<_> = schema.fields().iter().map(|field| Field::clone(field)).collect();
        let are_doubles = position.iter().all(|&axis| *fields[axis].data_type() == arrow_schema::DataType::Float64);
        let decimals = manifest.decimals.or(manifest.exact_decimals.filter(|_| are_doubles));
        for (place, field) in fields.iter_mut().enumerate() {
            let decimal = decimals
                .filter(|_| position.contains(&place))
                .map(|decimals| stored_form::decimal_field(field, decimals));
            let millis = || manifest.milliseconds.contains(field.name()).then(|| stored_form::millis_field(field))?;
            if let Some(stored) = decimal.or_else(millis) {
                *field = stored;
            }
        }
        if manifest.geometry && !fields.iter().any(arrays::is_position) {
            fields.push(arrays::geometry_field(fields.iter().map(Field::name)));
        }
        for axis in position.into_iter().filter(|_| decimals.is_some() && manifest.decimals.is_none()) {
            fields.push(stored_form::exact_field(fields[axis].name(), fields.iter().map(Field::name)));
        }
        let stored =
            if manifest.geometry { arrays::with_geo_metadata(Schema::new(fields)) } else { Schema::new(fields) };
        Ok(Self { schema: Arc::new(schema), position, stored: Arc::new(stored), decimals })
    }

    pub fn encode_schema(schema: &Schema) -> String {
        parquet::arrow::encode_arrow_schema(schema)
    }

    pub fn position_names(&self) -> [&str; 2] {
        self.position.map(|axis| self.schema.field(axis).name().as_str())
    }

    /// Rows as a partition's encoder takes them.
    pub fn to_stored(&self, rows: &RecordBatch, positions: &Positions) -> Result<RecordBatch> {
        let mut columns = rows.columns()[..self.schema.fields().len()].to_vec();
        for ((values, own), stored) in columns.iter_mut().zip(self.schema.fields()).zip(self.stored.fields()) {
            if own.data_type().is_temporal() && own.data_type() != stored.data_type() {
                *values = stored_form::in_millis(values)?;
            }
        }
        if self.stored.fields().get(columns.len()).is_some_and(|field| arrays::is_position(field)) {
            columns.push(arrays::wkb_points(positions));
        }
        for (decimals, axis) in
            self.decimals.into_iter().flat_map(|decimals| self.position.map(|axis| (decimals, axis)))
        {
            let (units, exact) = decimal::split(&arrays::doubles(&columns[axis])?, decimals);
            columns[axis] = Arc::new(units);
            // Coordinates that have been rounded need none.
            columns.extend((columns.len() < self.stored.fields().len()).then(|| Arc::new(exact) as ArrayRef));
        }
        arrays::named_batch(self.stored.fields().iter().map(|field| field.name()).zip(columns))
    }
}
