//! From the rows that a format's reader gives to rows with a position and their final columns.

use std::sync::Arc;

use arrow_array::StringArray;
use arrow_buffer::ScalarBuffer;
use arrow_schema::Schema;

use super::columns::UnitedColumns;
use super::hemisphere::Signs;
use super::piece::{Event, PieceReader, PointBatch};
use super::plausibility::Tally;
use super::position::PositionSource;
use super::raw::{RawBatch, RawColumn};
use crate::arrays::{self, Positions};
use crate::error::{ErrorKind, Result};
use crate::input::limits::refuse_many_columns;

impl PieceReader<'_> {
    pub(super) fn is_wanted(&self, own_name: &str) -> bool {
        self.wanted_names.as_ref().is_none_or(|wanted| wanted.has_loosely(self.file.renamed(own_name)))
    }

    pub(super) fn is_source(&self, own_name: &str) -> bool {
        self.file.position.source.columns().iter().any(|source| source == own_name)
    }

    pub(super) fn is_coordinate(&self, own_name: &str) -> bool {
        !self.file.position.is_derived && self.is_source(own_name)
    }

    /// Whether a column has to be read, if only for the sake of another.
    pub(super) fn is_needed(&self, own_name: &str) -> bool {
        let is_hemisphere =
            self.file.position.signs.iter().flatten().filter_map(Signs::column).any(|name| name == own_name);
        let is_time = self.file.time.as_ref().is_some_and(|time| time.is_from(own_name));
        let has_member = self.file.members.iter().any(|member| member.column == own_name);
        self.is_source(own_name) || is_hemisphere || is_time || has_member || self.is_wanted(own_name)
    }

    /// For formats with no lines to set aside, where a value that does not fit is an error.
    pub(super) fn finish(&mut self, mut batch: RawBatch) -> Result<()> {
        refuse_many_columns(batch.columns.len(), &self.file.source.location)?;
        match self.type_columns(&mut batch, b'.')?.pop_first() {
            None => self.finish_typed(batch, [None, None]),
            Some((_, (problem, hint))) => {
                let remedy = hint + "correct the value, or choose another type";
                Err(ErrorKind::TypeMismatch.in_file(&self.file.source.location, problem, remedy))
            }
        }
    }

    pub(super) fn finish_typed(
        &mut self,
        mut batch: RawBatch,
        mut unreadable_text: [Option<StringArray>; 2],
    ) -> Result<()> {
        let file = self.file;
        let positions = if file.position.source == PositionSource::Absent {
            self.summary.tally.rows += batch.rows as u64;
            let nowhere = ScalarBuffer::from(vec![f64::NAN; batch.rows]);
            Positions { xs: nowhere.clone(), ys: nowhere, unlocated: batch.rows }
        } else {
            let (places, unreadable) = file.position.apply(&mut batch, &mut unreadable_text)?;
            let [xs, ys] = places.map(|place| arrays::doubles(&batch.columns[place].values));
            let degrees = [xs?, ys?];
            let positions = Positions::new(&degrees[0], &degrees[1])?;
            self.summary.tally.add(&Tally::of(&degrees, &positions, unreadable));
            positions
        };

        self.keeps_text |= unreadable_text.iter().any(Option::is_some);
        for (name, text) in self.inputs.position_names().iter().zip(unreadable_text).filter(|_| self.keeps_text) {
            let taken = batch.columns.iter().map(|column| column.field.name());
            let name = arrays::free_name(&format!("{name}_text"), "point_", taken);
            let text = text.unwrap_or_else(|| StringArray::new_null(batch.rows));
            batch.columns.push(RawColumn::typed(&name, Arc::new(text)));
        }
        batch.columns.retain(|column| self.is_wanted(column.field.name()));
        batch.columns.iter_mut().for_each(|column| self.settle(column));
        self.summary.columns.unite(UnitedColumns::of(&batch, &file.source.location))?;

        let fields: Vec<_> = batch.columns.iter().map(|column| arrays::plain_field(&column.field)).collect();
        let columns = batch.columns.into_iter().map(|column| column.values).collect();
        let rows = arrays::batch(Arc::new(Schema::new(fields)), columns, batch.rows)?;
        if batch.rows == 0 { Ok(()) } else { (self.emit)(Event::Batch(PointBatch { rows, positions })) }
    }

    /// Gives a column its final name, and any geometry metadata that it is known to have.
    fn settle(&self, column: &mut RawColumn) {
        let name = column.field.name().clone();
        if let Some((_, geo, is_position)) = self.file.geo_columns.iter().find(|(geo_name, ..)| *geo_name == name) {
            geo.mark(&mut column.field, &column.values, *is_position);
        }
        column.field.set_name(self.file.renamed(&name));
    }
}
