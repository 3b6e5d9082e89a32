//! How a result's columns are made from the rows that a scan gives.

use std::fmt::Display;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{ArrayRef, DictionaryArray, Float64Array, RecordBatch, UInt32Array};
use arrow_schema::{DataType, Field, Schema};

use super::SortKey;
use crate::columnar::{self, Positions, Values};
use crate::error::{ErrorKind, OrEncoding, Result};
use crate::words::quoted;

/// The number of each row's area, which is the last column of a scan's batches.
pub fn areas_of(batch: &RecordBatch) -> &UInt32Array {
    batch.column(batch.num_columns() - 1).as_primitive()
}

/// Whether `number()` has to read the column, which it need not if that holds floats already.
pub fn check_number(field: &Field, file: &dyn Display) -> Result<bool> {
    if field.data_type().is_string() || field.data_type().is_numeric() {
        return Ok(!field.data_type().is_floating());
    }
    let problem = format!("number() reads text, but column {} is {}", quoted(field.name()), field.data_type());
    Err(ErrorKind::TypeMismatch.in_file(file, problem, "use the column as it is"))
}

/// As doubles, and null where it is no finite number.
pub fn as_numbers(column: &ArrayRef) -> ArrayRef {
    let Some(Values::Texts(texts)) = Values::of(column) else {
        return arrow_cast::cast(column, &DataType::Float64).unwrap_or_else(|_| column.clone());
    };
    let number = |text: &str| fast_float2::parse::<f64, _>(text.trim()).ok().filter(|number| number.is_finite());
    Arc::new(texts.iter().map(|text| Some(number(text?)? + 0.0)).collect::<Float64Array>())
}

#[derive(Clone)]
pub struct Column {
    /// As a result declares it.
    pub field: Field,
    pub(super) source: ColumnSource,
}

#[derive(Clone)]
pub(super) enum ColumnSource {
    /// Its place among the columns that are read.
    Read(usize),
    Area,
    /// A value for each area.
    Attribute(ArrayRef),
    /// WKB, from the longitudes and latitudes at these places.
    Geometry([usize; 2]),
}

impl Column {
    pub fn area() -> Self {
        Self { field: Field::new("", DataType::UInt32, false), source: ColumnSource::Area }
    }

    /// Among the columns that are read.
    pub fn place(&self) -> Option<usize> {
        if let ColumnSource::Read(place) = self.source { Some(place) } else { None }
    }

    pub fn is_area(&self) -> bool {
        matches!(self.source, ColumnSource::Area)
    }

    pub fn is_geometry(&self) -> bool {
        matches!(self.source, ColumnSource::Geometry(_))
    }

    pub fn is_attribute(&self) -> bool {
        matches!(self.source, ColumnSource::Attribute(_))
    }

    /// In its plain type; but text may come as a dictionary.
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        Ok(match &self.source {
            ColumnSource::Read(place) => batch.column(*place).clone(),
            ColumnSource::Area => Arc::new(areas_of(batch).clone()),
            ColumnSource::Attribute(values) if *values.data_type() == DataType::Utf8 => {
                Arc::new(DictionaryArray::try_new(areas_of(batch).clone(), values.clone()).encoding()?)
            }
            ColumnSource::Attribute(values) => arrow_select::take::take(values, areas_of(batch), None).encoding()?,
            ColumnSource::Geometry(position) => columnar::wkb_points(&Positions::of(batch, *position)?),
        })
    }

    /// With one zero and one NaN, so that equal values have equal bytes; and in a dictionary, equal keys.
    pub fn comparable(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        let values = self.evaluate(batch)?;
        Ok(if let Some(doubles) = values.as_primitive_opt::<Float64Type>() {
            Arc::new(doubles.unary::<_, Float64Type>(|value| if value.is_nan() { f64::NAN } else { value + 0.0 }))
        } else if let Some(floats) = values.as_primitive_opt::<Float32Type>() {
            Arc::new(floats.unary::<_, Float32Type>(|value| if value.is_nan() { f32::NAN } else { value + 0.0 }))
        } else if self.place().is_some() {
            values
        } else {
            columnar::convert(&values, columnar::plain_field(&self.field).data_type()).encoding()?
        })
    }
}

/// A result's columns, and the order of its rows.
pub struct Projection {
    pub columns: Vec<Column>,
    pub order: Vec<SortKey>,
    /// Only this many of the ordered rows are wanted.
    pub limit: Option<u64>,
}

impl Projection {
    /// As the result declares it. Batches have its plain types, or dictionaries for text.
    pub fn schema(&self) -> Schema {
        Schema::new(self.columns.iter().map(|column| column.field.clone()).collect::<Vec<_>>())
    }

    /// The most that the areas' attributes add to a row, of those that are long.
    pub fn heavy_attribute_bytes(&self) -> usize {
        let heaviest = |column: &Column| match &column.source {
            ColumnSource::Attribute(values) => columnar::cell_weights(values).into_iter().max(),
            _ => None,
        };
        self.columns.iter().filter_map(heaviest).filter(|&bytes| bytes > columnar::LIGHT_CELL_BYTES).sum()
    }

    /// Makes the rows come area by area, with the area's number as one more column.
    pub fn split_by_area(&mut self) {
        self.order.insert(0, SortKey { column: Column::area(), descending: false });
        self.columns.push(Column::area());
    }

    pub fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let columns = self.columns.iter().map(|column| Ok((column.field.name(), column.evaluate(batch)?)));
        columnar::named_batch(columns.collect::<Result<Vec<_>>>()?)
    }
}
