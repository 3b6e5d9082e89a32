//! Rows as a format's reader gives them, before they have a position.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{Field, Schema};

use crate::arrays;
use crate::error::{OrEncoding, Result};
use crate::input::cells::{ClockChanges, Evidence};
use crate::input::find_column;

#[derive(Clone)]
pub struct RawColumn {
    /// With the type that the store is to declare; `values` has its plain form.
    pub field: Field,
    pub values: ArrayRef,
    /// Set if the values are text that may yet get a better type.
    pub evidence: Option<Evidence>,
    /// Under each [`DayOrder`](crate::time::DayOrder).
    pub changes: [ClockChanges; 2],
    /// Whether its times are in microseconds only because nanoseconds cannot reach them.
    pub has_distant_times: bool,
}

impl RawColumn {
    pub fn typed(name: &str, values: ArrayRef) -> Self {
        let field = Field::new(name, values.data_type().clone(), true);
        Self { field, values, evidence: None, changes: Default::default(), has_distant_times: false }
    }

    pub fn text(name: &str, values: StringArray, evidence: Evidence) -> Self {
        Self { evidence: Some(evidence), ..Self::typed(name, Arc::new(values)) }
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
            let field = arrays::parquet_field(field);
            let values = arrays::convert(values, arrays::plain_field(&field).data_type()).encoding()?;
            Ok(RawColumn { field, ..RawColumn::typed("", values) })
        };
        let columns = batch.schema_ref().fields().iter().zip(batch.columns()).map(column).collect::<Result<_>>()?;
        Ok(Self { columns, rows: batch.num_rows() })
    }

    /// One row of text, with no names.
    pub fn of_row(cells: &[&str]) -> Self {
        let column = |cell: &&str| RawColumn::text("", vec![*cell].into(), Evidence::NONE);
        Self { columns: cells.iter().map(column).collect(), rows: 1 }
    }

    pub fn without_first_row(mut self) -> Self {
        self.rows -= 1;
        self.columns.iter_mut().for_each(|column| column.values = column.values.slice(1, self.rows));
        self
    }

    /// Takes the columns of `micros` in place of its own of those names, unless these are finer and have not wrapped round.
    pub fn prefer_microseconds(&mut self, micros: Self) {
        for coarse in micros.columns {
            let Some(own) = self.columns.iter_mut().find(|own| own.field.name() == coarse.field.name()) else {
                continue;
            };
            match arrays::convert(&coarse.values, own.values.data_type()) {
                Err(_) => *own = RawColumn { has_distant_times: true, ..coarse },
                Ok(fine) if *fine == *own.values => *own = coarse,
                Ok(_) => {}
            }
        }
    }

    /// A partition's rows in the types that their `store` now has. The position stays as it is held.
    pub fn widened(mut self, store: &Schema, position: &[String; 2]) -> Result<Self> {
        let places = arrays::NameIndex::of(store);
        for column in self.columns.iter_mut().filter(|column| !position.contains(column.field.name())) {
            let Some(field) = places.exactly(column.field.name()).map(|place| store.field(place)) else { continue };
            if field.data_type() != column.field.data_type() {
                column.values =
                    arrays::as_widened(&column.values, arrays::plain_field(field).data_type()).encoding()?;
                column.field.set_data_type(field.data_type().clone());
            }
        }
        Ok(self)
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
