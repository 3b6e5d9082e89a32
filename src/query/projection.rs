//! Which columns a scan reads, and how a result's columns are made from them and from the areas.

use std::sync::Arc;

use arrow_array::{ArrayRef, DictionaryArray};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};

use super::Query;
use super::condition::Condition;
use super::grammar::Clause;
use super::selection::Matches;
use crate::columnar::{self, Positions};
use crate::error::{OrEncoding, Result};
use crate::input::{find_column, names, require_column};

/// Where a column of a result comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// Its place among the columns that are read.
    Point(usize),
    /// Its place among the areas' attributes.
    Attribute(usize),
    /// WKB, from the longitudes and latitudes at these places.
    Geometry([usize; 2]),
}

/// Gathers the columns to read as they are asked for by name.
pub struct Projection<'a> {
    query: &'a Query,
    source: SchemaRef,
    read: Vec<FieldRef>,
    /// The areas' attributes, under the names that they have in a result.
    attributes: Vec<Field>,
    pub conditions: Vec<Condition>,
}

impl<'a> Projection<'a> {
    /// `wanted` has every name that will be asked for, but for the conditions'; `None` is all.
    pub fn new(query: &'a Query, wanted: Option<Vec<String>>) -> Result<Self> {
        let clauses = query.options.conditions.iter().map(|text| Clause::parse(text)).collect::<Result<Vec<_>>>()?;
        let wanted = wanted.map(|names| {
            names.into_iter().chain(clauses.iter().map(|clause| clause.column.clone())).collect::<Vec<_>>()
        });
        let source = query.source.schema(wanted.as_deref())?;

        let mut taken = [query.source.names(), names(&source).into_iter().map(String::from).collect()].concat();
        let attribute = |(name, values): &(String, ArrayRef)| {
            taken.push(columnar::free_name(name, "polygon_", taken.iter()));
            Field::new(&taken[taken.len() - 1], values.data_type().clone(), true)
        };
        let attributes = query.areas.attributes.iter().map(attribute).collect();
        let mut projection = Self { query, source, read: Vec::new(), attributes, conditions: Vec::new() };
        for clause in &clauses {
            let place = projection.point_column(&clause.column, "--where")?;
            let field = columnar::plain_field(&projection.read[place]);
            Condition::warning(clause, field.data_type()).inspect(|warning| query.runtime.observer.warn(warning));
            projection.conditions.push(Condition::new(clause, field.name(), field.data_type(), query.source.name())?);
        }
        Ok(projection)
    }

    pub fn source_names(&self) -> Vec<String> {
        names(&self.source).into_iter().map(String::from).collect()
    }

    /// Has a column of the points read, and returns its place.
    pub fn point_column(&mut self, name: &str, flag: &str) -> Result<usize> {
        let Some(index) = find_column(&names(&self.source), name) else {
            // A scan for only some columns does not know the others, which the message should list.
            let mut known = self.query.source.names();
            known.retain(|known| find_column(&[known], name).is_none());
            return require_column(&known, name, flag, self.query.source.name());
        };
        let field = &self.source.fields()[index];
        Ok(self.read.iter().position(|read| read.name() == field.name()).unwrap_or_else(|| {
            self.read.push(field.clone());
            self.read.len() - 1
        }))
    }

    /// A column of the points, or else an attribute that the areas carry.
    pub fn any_column(&mut self, name: &str, flag: &str) -> Result<Origin> {
        match find_column(&self.attributes.iter().map(Field::name).collect::<Vec<_>>(), name) {
            Some(place) => Ok(Origin::Attribute(place)),
            None => self.point_column(name, flag).map(Origin::Point),
        }
    }

    pub fn attributes(&self) -> impl Iterator<Item = Origin> + use<> {
        (0..self.attributes.len()).map(Origin::Attribute)
    }

    /// The field that a result declares.
    pub fn field(&self, origin: Origin) -> Field {
        match origin {
            Origin::Point(place) => Field::clone(&self.read[place]),
            Origin::Attribute(place) => self.attributes[place].clone(),
            Origin::Geometry(_) => columnar::geometry_field(
                self.read.iter().map(|field| field.name()).chain(self.attributes.iter().map(Field::name)),
            ),
        }
    }

    /// The plain schema of the rows that a scan is to give.
    pub fn read_schema(&self) -> SchemaRef {
        columnar::plain_schema(&Schema::new(self.read.clone()))
    }

    /// A column in its plain type; but an attribute that is text comes as a dictionary, uncopied.
    pub fn column(&self, origin: Origin, matches: &Matches) -> Result<ArrayRef> {
        match origin {
            Origin::Point(place) => Ok(matches.rows.column(place).clone()),
            Origin::Attribute(place) => {
                let values = &self.query.areas.attributes[place].1;
                match values.data_type() {
                    DataType::Utf8 => {
                        Ok(Arc::new(DictionaryArray::try_new(matches.areas.clone(), values.clone()).encoding()?))
                    }
                    _ => arrow_select::take::take(values, &matches.areas, None).encoding(),
                }
            }
            Origin::Geometry([x, y]) => {
                Ok(columnar::wkb_points(&Positions::new(matches.rows.column(x), matches.rows.column(y))?))
            }
        }
    }
}
