//! Binds the names that a user gave to a source's columns, and gathers those that have to be read.

use arrow_schema::{Field, FieldRef, Schema, SchemaRef};

use super::column::ColumnSource;
use super::{Clause, Column, Condition, Projection};
use crate::columnar::{self, Named, find_column, names, require_column};
use crate::error::Result;

pub struct Binder {
    /// What messages call the source.
    pub(super) subject: String,
    source: SchemaRef,
    /// A scan of raw text for only some columns does not know the types of these others.
    all_names: Vec<String>,
    attributes: Vec<Column>,
    read: Vec<FieldRef>,
    pub warnings: Vec<String>,
}

impl Binder {
    /// `attributes` have a value for each area.
    pub fn new(subject: String, source: SchemaRef, all_names: Vec<String>, attributes: &[Named]) -> Self {
        let mut taken = [all_names.clone(), columnar::owned_names(&source)].concat();
        let attribute = |(name, values): &Named| {
            let field =
                Field::new(columnar::free_name(name, "polygon_", taken.iter()), values.data_type().clone(), true);
            taken.push(field.name().clone());
            Column { field, source: ColumnSource::Attribute(values.clone()) }
        };
        let attributes = attributes.iter().map(attribute).collect();
        Self { subject, source, all_names, attributes, read: Vec::new(), warnings: Vec::new() }
    }

    /// The plain schema of the columns that have been bound.
    pub fn read_schema(&self) -> SchemaRef {
        columnar::plain_schema(&Schema::new(self.read.clone()))
    }

    pub(super) fn has_exactly(&self, name: &str) -> bool {
        self.source.index_of(name).is_ok()
    }

    /// Has a column of the source read, and returns its place among those that are.
    fn read(&mut self, name: &str, option: &str) -> Result<usize> {
        let Some(index) = find_column(&names(&self.source), name) else {
            let others: Vec<_> = self.all_names.iter().filter(|known| find_column(&[known], name).is_none()).collect();
            return require_column(&others, name, option, &self.subject);
        };
        let field = &self.source.fields()[index];
        Ok(self.read.iter().position(|read| read.name() == field.name()).unwrap_or_else(|| {
            self.read.push(field.clone());
            self.read.len() - 1
        }))
    }

    /// An attribute of the areas, or else a column of the source. `option` is what named it.
    pub fn column(&mut self, name: &str, option: &str) -> Result<Column> {
        let attributes: Vec<_> = self.attributes.iter().map(|column| column.field.name()).collect();
        if let Some(place) = find_column(&attributes, name) {
            return Ok(self.attributes[place].clone());
        }
        let place = self.read(name, option)?;
        Ok(Column { field: Field::clone(&self.read[place]), source: ColumnSource::Read(place) })
    }

    pub fn conditions(&mut self, clauses: &[Clause]) -> Result<Vec<Condition>> {
        let bind = |clause: &Clause| {
            let place = self.read(&clause.column, "‹conditions›")?;
            let field = columnar::plain_field(&self.read[place]);
            self.warnings.extend(Condition::warning(clause, field.data_type()));
            Condition::new(clause, field.name(), field.data_type(), &self.subject)
        };
        clauses.iter().map(bind).collect()
    }

    /// The named columns or else all, and then the areas' attributes. With `position`, the rows have a column of WKB:
    /// the source's own, or else one that is made from those two.
    pub fn projection(
        &mut self,
        named: Option<&[String]>,
        position: Option<[&str; 2]>,
        order_by: &[String],
    ) -> Result<Projection> {
        let named = named.map_or_else(|| columnar::owned_names(&self.source), <[_]>::to_vec);
        let mut columns = named.iter().map(|name| self.column(name, "‹columns›")).collect::<Result<Vec<_>>>()?;
        if let Some([x, y]) = position.filter(|_| !columns.iter().any(|column| columnar::is_position(&column.field))) {
            let source = ColumnSource::Geometry([self.read(x, "the geometry")?, self.read(y, "the geometry")?]);
            let attributes = self.attributes.iter().map(|column| column.field.name());
            let field = columnar::geometry_field(self.read.iter().map(|field| field.name()).chain(attributes));
            columns.push(Column { field, source });
        }
        columns.extend(self.attributes.iter().cloned());
        let mut seen = std::collections::HashSet::new();
        columns.retain(|column| seen.insert(column.field.name().clone()));
        Ok(Projection { columns, order: order_by.iter().map(|text| self.sort_key(text)).collect::<Result<_>>()? })
    }
}
