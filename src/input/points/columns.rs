//! Unites the columns of many files by name, and brings any of their rows to the united schema.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{RecordBatch, new_null_array};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::raw::{RawBatch, RawColumn};
use crate::columnar::{self, POSITION_KEY, widen};
use crate::error::{Error, ErrorKind, Result};
use crate::input::cells::{Evidence, parse_column};
use crate::storage::Location;
use crate::words::quoted;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct UnitedColumns {
    columns: Vec<UnitedColumn>,
    /// Whether any file has been added, even one with no columns that were wanted.
    is_begun: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct UnitedColumn {
    /// Its type unites only the files that have types, and is `Null` if there are none.
    #[serde(with = "columnar::field_as_text")]
    field: Field,
    typed_in: String,
    /// What the files without types held, and the file that last widened it.
    text: Option<(Evidence, String)>,
}

impl UnitedColumns {
    pub fn of(batch: &RawBatch, file: &Location) -> Self {
        let column = |RawColumn { field, evidence, .. }: &RawColumn| UnitedColumn {
            field: if evidence.is_some() { field.clone().with_data_type(DataType::Null) } else { field.clone() },
            typed_in: file.to_string(),
            text: evidence.map(|evidence| (evidence, file.to_string())),
        };
        Self { columns: batch.columns.iter().map(column).collect(), is_begun: true }
    }

    pub fn unite(&mut self, other: Self) -> Result<()> {
        if !self.is_begun || !other.is_begun {
            *self = if self.is_begun { std::mem::take(self) } else { other };
            return Ok(());
        }
        let mut in_both = vec![false; self.columns.len()];
        for (place, mut column) in other.columns.into_iter().enumerate() {
            // Nearly always it is in the same place, which keeps a wide table from taking square time.
            let mut places = (place..self.columns.len()).chain(0..place.min(self.columns.len()));
            match places.find(|&index| self.columns[index].field.name() == column.field.name()) {
                Some(index) => {
                    self.columns[index].unite(column)?;
                    in_both[index] = true;
                }
                None => {
                    column.allow_absence();
                    self.columns.push(column);
                    in_both.push(true);
                }
            }
        }
        let absent = self.columns.iter_mut().zip(in_both).filter(|(_, in_both)| !in_both);
        absent.for_each(|(column, _)| column.allow_absence());
        Ok(())
    }

    pub fn schema(&self) -> Result<SchemaRef> {
        let field = |column: &UnitedColumn| Ok(column.field.clone().with_data_type(column.data_type()?));
        Ok(Arc::new(Schema::new(self.columns.iter().map(field).collect::<Result<Vec<_>>>()?)))
    }
}

impl UnitedColumn {
    fn allow_absence(&mut self) {
        self.field.set_nullable(true);
        self.field.metadata_mut().remove(POSITION_KEY);
    }

    fn unite(&mut self, other: Self) -> Result<()> {
        let ours = self.field.data_type();
        let theirs = other.field.data_type();
        let united = widen(ours, theirs).ok_or_else(|| self.clash(theirs, &other.typed_in))?;
        if ours.is_null() {
            self.typed_in = other.typed_in;
        }
        self.field.set_data_type(united);
        self.field.set_nullable(self.field.is_nullable() || other.field.is_nullable());
        self.field.metadata_mut().retain(|key, value| other.field.metadata().get(key) == Some(value));
        self.text = match (self.text.take(), other.text) {
            (Some((seen, _)), Some((more, file))) if seen | more != seen => Some((seen | more, file)),
            (ours, theirs) => ours.or(theirs),
        };
        self.data_type().map(drop)
    }

    fn data_type(&self) -> Result<DataType> {
        let typed = self.field.data_type();
        let plain = columnar::plain_field(&self.field);
        match &self.text {
            None => Ok(typed.clone()),
            Some((evidence, _)) if typed.is_null() => Ok(evidence.data_type()),
            Some((Evidence::NONE, _)) => Ok(typed.clone()),
            Some(_) if plain.data_type().is_string() => Ok(plain.data_type().clone()),
            Some((evidence, file)) => widen(typed, &evidence.data_type())
                .filter(|united| !united.is_floating() || evidence.fits_double())
                .ok_or_else(|| self.clash(&evidence.data_type(), file)),
        }
    }

    fn clash(&self, other_type: &DataType, other_file: &str) -> Error {
        let name = self.field.name();
        let ours = format!("{} in {}", self.field.data_type(), self.typed_in);
        let problem = format!("column {} is {other_type} here, but {ours}", quoted(name));
        ErrorKind::TypeMismatch.in_file(other_file, problem, format!("give it one type, as in ‹types={name}=text›"))
    }
}

/// The columns of `schema`, which is plain, from a batch that a scan gave. Those it lacks are null.
pub fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    if batch.schema_ref() == schema {
        return Ok(batch.clone());
    }
    let column = |(place, field): (usize, &FieldRef)| {
        let in_place = batch.schema_ref().fields().get(place).is_some_and(|own| own.name() == field.name());
        let converted = match if in_place { Some(batch.column(place)) } else { batch.column_by_name(field.name()) } {
            None => Ok(new_null_array(field.data_type(), batch.num_rows())),
            Some(values) if values.data_type() == field.data_type() => Ok(values.clone()),
            Some(values) => match values.as_string_opt() {
                Some(cells) => parse_column(cells, field.data_type()),
                None => columnar::convert(values, field.data_type()).map_err(|error| error.to_string()),
            },
        };
        converted.map_err(|cause| {
            let problem = format!("the files' values do not all fit {} ({cause})", field.data_type());
            let remedy = format!("use ‹types={}=text›", field.name());
            ErrorKind::TypeMismatch.in_file(format!("column {}", quoted(field.name())), problem, remedy)
        })
    };
    columnar::try_batch(schema, schema.fields().iter().enumerate().map(column), batch.num_rows())
}
