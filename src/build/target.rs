//! The columns that a segment is to have, and how spilled rows are brought to them.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, new_null_array};
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::widening;
use crate::arrays::{self, NameIndex, field_as_text::decode_schema};
use crate::curve::Sort;
use crate::error::{ErrorKind, OrEncoding, Result};
use crate::input;
use crate::sort::{self, packed_text};
use crate::store::{Manifest, StoreColumns};
use crate::words::quoted;

#[derive(Clone, Serialize, Deserialize)]
pub struct Target {
    /// With no segments.
    pub manifest: Manifest,
    pub appended: Option<Appended>,
}

/// Rows that are to take a store's types in place of their own.
#[derive(Clone, Serialize, Deserialize)]
pub struct Appended {
    /// The input, for messages.
    pub name: String,
    pub schema: String,
    /// For each of the store's columns, its name in that schema.
    pub partners: Vec<Option<String>>,
    /// The columns of integers that doubles may not hold.
    pub too_large: Vec<String>,
}

impl Target {
    pub fn columns(&self) -> Result<StoreColumns> {
        StoreColumns::of(&self.manifest).encoding()
    }

    /// The place of the time, if the rows are to be sliced by it.
    pub fn sliced_column(&self) -> Result<Option<usize>> {
        let schema = self.columns()?.schema;
        let time =
            self.manifest.time_in(&schema).ok().filter(|_| !self.manifest.no_time && self.manifest.sort != Sort::None);
        time.map(|time| schema.index_of(&time).encoding()).transpose()
    }

    /// A [`sort::Conform`] for frames of any run. All text becomes dictionaries.
    pub fn conformer(&self) -> Result<impl Fn(RecordBatch) -> Result<RecordBatch> + Sync> {
        let plain = arrays::plain_schema(&self.columns()?.schema);
        let own = self.appended.as_ref().map(|appended| decode_schema(&appended.schema)).transpose().encoding()?;
        let appended = self.appended.as_ref().zip(own.map(|own| arrays::plain_schema(&own)));
        let field = |field: &FieldRef| match field.data_type() {
            DataType::Utf8 => Field::clone(field).with_data_type(packed_text::dictionary_type()).into(),
            _ => field.clone(),
        };
        let sorted = SchemaRef::new(Schema::new(plain.fields().iter().map(field).collect::<Vec<_>>()));
        Ok(move |frame: RecordBatch| {
            let (rows, keys) = sort::without_keys(&frame)?;
            let rows = match &appended {
                _ if rows.schema() == sorted => return Ok(frame),
                Some((appended, own)) => appended.cast(&packed_text::unpack(&rows, None)?, own, &plain)?,
                None => {
                    let rows = packed_text::unpack(&rows, Some(&plain))?;
                    // Text that is packed stays so.
                    let own = NameIndex::of(rows.schema_ref());
                    let field = |(plain, sorted): (&FieldRef, &FieldRef)| {
                        let is_compressed = own
                            .exactly(plain.name())
                            .is_some_and(|own| rows.column(own).data_type() == sorted.data_type());
                        if is_compressed { sorted.clone() } else { plain.clone() }
                    };
                    input::conform(
                        &rows,
                        &Schema::new(Vec::from_iter(plain.fields().iter().zip(sorted.fields()).map(field))).into(),
                    )?
                }
            };
            let column = |values: &ArrayRef| match values.data_type() {
                DataType::Utf8 => packed_text::as_dictionary(values),
                _ => Ok(values.clone()),
            };
            sort::with_keys(&arrays::try_batch(&sorted, rows.columns().iter().map(column), rows.num_rows())?, keys)
        })
    }
}

impl Appended {
    fn remedy(&self, field: &Field, added: &DataType) -> String {
        let name = field.name();
        match widening::wider(field.data_type(), added, !self.too_large.contains(name)) {
            Some(wider) => format!("correct the input, or widen the column with ‹append› ‹types={name}={wider}›"),
            None => {
                format!("correct the input, or give ‹types› for {} and set misfits aside with ‹rejects›", quoted(name))
            }
        }
    }

    fn cast(&self, rows: &RecordBatch, own: &Schema, store: &SchemaRef) -> Result<RecordBatch> {
        let typed = NameIndex::of(own);
        let present = NameIndex::of(rows.schema_ref());
        let column = |(field, partner): (&FieldRef, &Option<String>)| {
            let places = partner.as_ref().and_then(|name| typed.exactly(name).zip(present.exactly(name)));
            let Some((own, place)) = places.map(|(typed, place)| (own.field(typed), place)) else {
                return Ok(new_null_array(field.data_type(), rows.num_rows()));
            };
            // Text that only looks like numbers goes into a column of text as it was spelled.
            let is_text = field.data_type().is_string() && rows.column(place).data_type().is_string();
            let first = if is_text { own.clone().with_data_type(field.data_type().clone()) } else { own.clone() };
            let values = input::conform(&rows.project(&[place]).encoding()?, &Arc::new(Schema::new(vec![first])))?;
            cast_exactly(values.column(0), field.data_type()).map_err(|culprit| {
                let name = quoted(field.name());
                let problem =
                    format!("column {name} is {} in the store, which cannot hold {culprit}", field.data_type());
                let remedy = self.remedy(field, values.column(0).data_type());
                ErrorKind::TypeMismatch.in_file(&self.name, problem, remedy)
            })
        };
        arrays::try_batch(store, store.fields().iter().zip(&self.partners).map(column), rows.num_rows())
    }
}

/// Casts only what would come back the same. The error is the first value that would not, or else the type.
fn cast_exactly(values: &ArrayRef, to: &DataType) -> Result<ArrayRef, String> {
    let from = values.data_type();
    if from == to {
        return Ok(values.clone());
    } else if values.logical_null_count() == values.len() {
        return Ok(new_null_array(to, values.len()));
    }
    let is_related = arrays::widen(from, to).is_some() || (from.is_numeric() && to.is_numeric());
    let is_spelled = (from.is_string() && to.is_numeric()) || (from.is_integer() && to.is_string());
    let cast = |values: &ArrayRef, to| {
        arrow_cast::cast(values, to).ok().filter(|_| is_related || is_spelled).ok_or_else(|| from.to_string())
    };
    let converted = cast(values, to)?;
    let back = cast(&converted, from)?;
    if back == ArrayRef::clone(values) {
        return Ok(converted);
    }
    let row = (0..values.len()).find(|&row| *back.slice(row, 1) != *values.slice(row, 1)).unwrap_or(0);
    Err(array_value_to_string(values, row).map_or_else(|_| from.to_string(), |value| quoted(&value)))
}
