//! The features that a query uses, as one file for machines that cannot see the user's.

use std::sync::Arc;

use arrow_array::{ArrayRef, LargeBinaryArray, UInt64Array};
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{DataType, Field, Schema};

use super::choice::Chosen;
use crate::columnar;
use crate::error::{OrEncoding, Result};
use crate::input::Shape;
use crate::query::Polygons;
use crate::runtime::Runtime;
use crate::storage::Location;

/// An Arrow stream of the id, the carried attributes, and WKB in longitude and latitude.
pub fn export_polygons(polygons: &Polygons, encoding: Option<&str>, runtime: &Runtime) -> Result<Vec<u8>> {
    let chosen = Chosen::read(&Location::new(&polygons.file, runtime)?, polygons, encoding, runtime)?;
    let indices = UInt64Array::from_iter_values(chosen.indices.iter().map(|&index| index as u64));
    let mut fields = Vec::new();
    let mut columns = Vec::<ArrayRef>::new();
    for (name, values) in &chosen.attributes {
        fields.push(Field::new(name, values.data_type().clone(), true));
        columns.push(arrow_select::take::take(values, &indices, None).encoding()?);
    }
    fields.push(columnar::geometry_field(fields.iter().map(Field::name)).with_data_type(DataType::LargeBinary));
    columns.push(Arc::new(LargeBinaryArray::from_iter_values(chosen.shapes.iter().map(Shape::to_wkb))));

    let table = columnar::batch(Arc::new(Schema::new(fields)), columns, indices.len())?;
    let mut writer = StreamWriter::try_new(Vec::new(), table.schema_ref()).encoding()?;
    writer.write(&table).and_then(|()| writer.into_inner()).encoding()
}
