//! An expression that is bound: how its values are made from the rows that a scan gives.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{ArrayRef, DictionaryArray, RecordBatch, UInt32Array, new_empty_array};
use arrow_schema::{DataType, Field, TimeUnit};

use crate::arrays::{self, Positions};
use crate::error::{OrEncoding, Result};
use crate::roles::IdRules;
use crate::time::Zone;

/// The number of each row's area, which is the last column of a scan's batches.
pub fn areas_of(batch: &RecordBatch) -> &UInt32Array {
    batch.column(batch.num_columns() - 1).as_primitive()
}

#[derive(Clone)]
pub struct Column {
    /// As a result declares it.
    pub field: Field,
    pub(super) source: ColumnSource,
}

type Compute = dyn Fn(&RecordBatch) -> Result<ArrayRef> + Send + Sync;

#[derive(Clone)]
pub(super) enum ColumnSource {
    /// Its place among the columns that are read, and its name, by which it is found in a batch of only some.
    Read(usize, String),
    Area,
    /// A value for each area.
    Attribute(ArrayRef),
    /// WKB, from the longitudes and latitudes at these places.
    Geometry([usize; 2]),
    Computed(Arc<Compute>),
    Changed(Box<Column>, Change),
}

/// What a column's role does to its values. It is still that column.
#[derive(Clone)]
pub(super) enum Change {
    Devices(Arc<IdRules>),
    /// From the clocks of that zone.
    Instants(TimeUnit, Zone),
    /// The same instants, to be shown in that zone.
    Zone(TimeUnit, Zone),
}

impl Change {
    fn apply(&self, name: &str, values: &ArrayRef) -> Result<ArrayRef> {
        match self {
            Self::Devices(rules) => rules.devices(name, values),
            Self::Instants(unit, zone) => Ok(zone.instants(values, *unit).encoding()?.0),
            Self::Zone(unit, zone) => arrays::with_zone(values, *unit, Some(zone.to_string().into())).encoding(),
        }
    }
}

/// Applies a kernel to text, and to only the distinct values of text that comes as a dictionary.
pub(super) fn for_each_distinct(values: &ArrayRef, kernel: impl Fn(&ArrayRef) -> Result<ArrayRef>) -> Result<ArrayRef> {
    match values.as_any_dictionary_opt() {
        Some(dictionary) if dictionary.values().len() <= values.len() => {
            arrow_select::take::take(&kernel(dictionary.values())?, dictionary.keys(), None).encoding()
        }
        _ => kernel(&arrays::plain_column(values)?),
    }
}

impl Column {
    pub fn area() -> Self {
        Self { field: Field::new("", DataType::UInt32, false), source: ColumnSource::Area }
    }

    pub(super) fn computed(
        name: &str,
        data_type: DataType,
        compute: impl Fn(&RecordBatch) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        Self { field: Field::new(name, data_type, true), source: ColumnSource::Computed(Arc::new(compute)) }
    }

    /// What a kernel makes of some columns. Its type is what it gives for no rows.
    pub(super) fn of_kernel<const N: usize>(
        name: &str,
        inputs: [Self; N],
        kernel: impl Fn([&ArrayRef; N]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Self> {
        let data_type = kernel(inputs.each_ref().map(Self::empty).each_ref())?.data_type().clone();
        Ok(Self::computed(name, data_type, move |batch| {
            let values = inputs.iter().map(|input| input.evaluate(batch)).collect::<Result<Vec<_>>>()?;
            kernel(std::array::from_fn(|place| &values[place]))
        }))
    }

    /// `value` has one row.
    pub(super) fn constant(name: &str, value: ArrayRef) -> Self {
        Self::computed(name, value.data_type().clone(), move |batch| {
            arrow_select::take::take(&value, &UInt32Array::from_value(0, batch.num_rows()), None).encoding()
        })
    }

    pub(super) fn changed(self, change: Change) -> Result<Self> {
        let data_type = change.apply(self.field.name(), &self.empty())?.data_type().clone();
        let field = Field::new(self.field.name(), data_type, true);
        Ok(Self { field, source: ColumnSource::Changed(self.into(), change) })
    }

    /// The source's column whose statistics tell of its values, and whether its times lie up to a day from those.
    pub(super) fn stored(&self) -> Option<(&str, bool)> {
        match &self.source {
            ColumnSource::Read(_, name) => Some((name, false)),
            ColumnSource::Changed(clocks, Change::Instants(_, zone)) => Some((clocks.stored()?.0, !zone.is_utc())),
            _ => None,
        }
    }

    pub(super) fn named(mut self, name: &str) -> Self {
        self.field.set_name(name);
        self
    }

    pub fn plain_type(&self) -> DataType {
        arrays::plain_field(&self.field).data_type().clone()
    }

    pub fn empty(&self) -> ArrayRef {
        new_empty_array(&self.plain_type())
    }

    /// Among the columns that are read, if it has the values of one.
    pub fn place(&self) -> Option<usize> {
        match &self.source {
            ColumnSource::Read(place, _) => Some(*place),
            ColumnSource::Changed(clocks, Change::Instants(_, zone)) if zone.is_utc() => clocks.place(),
            _ => None,
        }
    }

    /// Whether it needs no column but the source's of its name.
    pub fn is_read(&self) -> bool {
        match &self.source {
            ColumnSource::Changed(own, _) => own.is_read(),
            source => matches!(source, ColumnSource::Read(_, name) if name == self.field.name()),
        }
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
            ColumnSource::Read(place, name) => match batch.schema_ref().fields().get(*place) {
                Some(field) if field.name() == name => batch.column(*place).clone(),
                _ => batch.column(batch.schema_ref().index_of(name).encoding()?).clone(),
            },
            ColumnSource::Area => Arc::new(areas_of(batch).clone()),
            ColumnSource::Attribute(values) if *values.data_type() == DataType::Utf8 => {
                Arc::new(DictionaryArray::try_new(areas_of(batch).clone(), values.clone()).encoding()?)
            }
            ColumnSource::Attribute(values) => arrow_select::take::take(values, areas_of(batch), None).encoding()?,
            ColumnSource::Geometry(position) => arrays::wkb_points(&Positions::of(batch, *position)?),
            ColumnSource::Computed(compute) => compute(batch)?,
            ColumnSource::Changed(own, change) => change.apply(own.field.name(), &own.evaluate(batch)?)?,
        })
    }

    /// With one zero and one NaN, so that equal values have equal bytes; and in a dictionary, equal keys.
    pub fn comparable(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        let values = self.evaluate(batch)?;
        Ok(if let Some(doubles) = values.as_primitive_opt::<Float64Type>() {
            Arc::new(doubles.unary::<_, Float64Type>(|value| if value.is_nan() { f64::NAN } else { value + 0.0 }))
        } else if let Some(floats) = values.as_primitive_opt::<Float32Type>() {
            Arc::new(floats.unary::<_, Float32Type>(|value| if value.is_nan() { f32::NAN } else { value + 0.0 }))
        } else if matches!(self.source, ColumnSource::Read(..) | ColumnSource::Changed(..)) {
            values
        } else {
            arrays::convert(&values, &self.plain_type()).encoding()?
        })
    }
}
