//! From the rows that a format's reader gives to rows with a position and their final columns.

use std::sync::Arc;

use arrow_array::StringArray;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Schema};

use super::columns::UnitedColumns;
use super::piece::{Event, PieceReader, PointBatch};
use super::plausibility::Tally;
use super::raw::{RawBatch, RawColumn};
use crate::columnar::{self, Positions};
use crate::error::{ErrorKind, Result};
use crate::input::cells::{ColumnType, Evidence, parse_column};
use crate::input::find_column;
use crate::words::quoted;

impl PieceReader<'_> {
    pub(super) fn is_wanted(&self, own_name: &str) -> bool {
        self.wanted.is_none_or(|wanted| {
            wanted.iter().any(|wanted| find_column(&[self.file.renamed(own_name)], wanted).is_some())
        })
    }

    pub(super) fn is_source(&self, own_name: &str) -> bool {
        self.file.position.source.columns().iter().any(|source| source == own_name)
    }

    pub(super) fn is_coordinate(&self, own_name: &str) -> bool {
        !self.file.position.is_derived && self.is_source(own_name)
    }

    pub(super) fn forced_type(&self, own_name: &str) -> Option<ColumnType> {
        let forced = self.inputs.options.types.iter().rfind(|(name, _)| find_column(&[own_name], name).is_some());
        forced.map(|&(_, column_type)| column_type).filter(|_| !self.is_coordinate(own_name))
    }

    pub(super) fn finish(&mut self, mut batch: RawBatch, mut unreadable_text: [Option<StringArray>; 2]) -> Result<()> {
        let file = self.file;
        for (key, value) in &file.hive_keys {
            let evidence = value.as_ref().map_or(Evidence::NONE, |value| Evidence::of(value.as_bytes(), b'.'));
            if self.is_wanted(key) && batch.index_of(key).is_none() {
                let cells = std::iter::repeat_n(value.as_ref(), batch.rows).collect();
                batch.columns.push(RawColumn::text(key, cells, evidence));
            }
        }
        let (places, unreadable) = file.position.apply(&mut batch, &mut unreadable_text)?;
        let [xs, ys] = places.map(|place| columnar::degrees(&batch.columns[place].values));
        let degrees = [xs?, ys?];
        let positions = Positions::new(&degrees[0], &degrees[1])?;
        self.summary.tally.add(&Tally::of(&degrees, &positions, unreadable));

        self.keeps_text |= unreadable_text.iter().any(Option::is_some);
        for (name, text) in self.inputs.position_names().iter().zip(unreadable_text).filter(|_| self.keeps_text) {
            let taken = batch.columns.iter().map(|column| column.field.name());
            let name = columnar::free_name(&format!("{name}_text"), "point_", taken);
            let text = text.unwrap_or_else(|| StringArray::new_null(batch.rows));
            batch.columns.push(RawColumn::typed(&name, Arc::new(text)));
        }
        batch.columns.retain(|column| self.is_wanted(column.field.name()));
        for column in &mut batch.columns {
            self.settle(column)?;
        }
        self.summary.columns.unite(UnitedColumns::of(&batch, &file.location))?;

        let fields: Vec<_> = batch.columns.iter().map(|column| columnar::plain_field(&column.field)).collect();
        let columns = batch.columns.into_iter().map(|column| column.values).collect();
        let rows = columnar::batch(Arc::new(Schema::new(fields)), columns, batch.rows)?;
        if batch.rows == 0 { Ok(()) } else { (self.emit)(Event::Batch(PointBatch { rows, positions })) }
    }

    /// Gives a column its final name, and any type or geometry metadata that it is known to have.
    fn settle(&self, column: &mut RawColumn) -> Result<()> {
        let name = column.field.name().clone();
        let differs =
            |forced: &ColumnType| column.evidence.is_some() || *column.field.data_type() != forced.data_type();
        if let Some(forced) = self.forced_type(&name).filter(differs) {
            let text = columnar::convert(&column.values, &DataType::Utf8).map_err(|error| error.to_string());
            let values =
                text.and_then(|text| parse_column(text.as_string(), &forced.data_type())).map_err(|cause| {
                    let problem = format!("column {} is not of the ‹types› {} ({cause})", quoted(&name), forced.name());
                    let remedy = "correct the value, or choose another type";
                    ErrorKind::TypeMismatch.in_file(&self.file.location, problem, remedy)
                })?;
            *column = RawColumn::typed(&name, values);
        }
        if let Some((_, geo, is_position)) = self.file.geo_columns.iter().find(|(geo_name, ..)| *geo_name == name) {
            geo.mark(&mut column.field, *is_position);
        }
        column.field.set_name(self.file.renamed(&name));
        Ok(())
    }
}
