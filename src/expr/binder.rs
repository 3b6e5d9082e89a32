//! Binds the names that a user gave to a source's columns, and gathers those that have to be read.

use std::sync::Arc;

use arrow_array::UInt32Array;
use arrow_schema::{Field, Schema, SchemaRef};
use indexmap::IndexSet;

use super::column::ColumnSource;
use super::{Column, Condition, Expr, Filter};
use crate::arrays::{self, NameIndex, Named, Positions, find_column, require_column};
use crate::error::{Error, ErrorKind, Result};
use crate::roles::{IdRules, Question};
use crate::time::Zone;
use crate::words::quoted;

/// Gives the number of the first area that holds each position, or that of no area.
pub type Locator = Arc<dyn Fn(&Positions) -> UInt32Array + Send + Sync>;

#[derive(Clone)]
pub struct Binder {
    /// What messages call the source.
    pub(super) subject: String,
    pub(super) source: SchemaRef,
    places: Arc<NameIndex<String>>,
    /// A scan of raw text for only some columns does not know the types of these others.
    all_names: Vec<String>,
    pub(super) attributes: Vec<Column>,
    /// Each with the source's column that it is found by.
    pub(super) joined: Vec<(Column, String)>,
    pub(super) added: Vec<Column>,
    /// The keys and aggregates that the columns of a result stand for.
    pub aliases: Vec<(Expr, String)>,
    /// Their places in the source.
    pub(super) read: IndexSet<usize>,
    /// The source's columns, as often as they have been bound.
    pub(super) touched: Vec<String>,
    /// A condition on the points is tested before they have areas.
    has_areas: bool,
    /// Of keys, and of times that are typed with no offset. Default: UTC.
    pub zone: Option<Zone>,
    /// Whether any part of a time has been bound.
    pub(super) uses_zone: bool,
    pub position: Option<[String; 2]>,
    pub locator: Option<Locator>,
    /// Whether the source's columns can be given types, which a remedy may then ask for.
    pub takes_types: bool,
    pub ids: IdRules,
    /// What the source says of its time. Default: what its columns' names and types do.
    pub time: Option<Result<String, Question>>,
    /// Of the source's clocks that have none.
    pub input_zone: Option<Zone>,
    /// Whether the source is itself a query's table.
    pub(super) is_result: bool,
    /// Whether a result starts with the areas' attributes. Otherwise it ends with them.
    pub attributes_lead: bool,
}

impl Binder {
    /// `attributes` have a value for each area.
    pub fn new(subject: String, source: SchemaRef, all_names: Vec<String>, attributes: &[Named]) -> Self {
        let mut taken = [all_names.clone(), arrays::owned_names(&source)].concat();
        let attribute = |(name, values): &Named| {
            let field = Field::new(arrays::free_name(name, "polygon_", taken.iter()), values.data_type().clone(), true);
            taken.push(field.name().clone());
            Column { field, source: ColumnSource::Attribute(values.clone()) }
        };
        Self {
            attributes: attributes.iter().map(attribute).collect(),
            places: Arc::new(arrays::owned_names(&source).into_iter().collect()),
            subject,
            source,
            all_names,
            joined: Vec::new(),
            added: Vec::new(),
            aliases: Vec::new(),
            read: IndexSet::new(),
            touched: Vec::new(),
            has_areas: true,
            zone: None,
            uses_zone: false,
            position: None,
            locator: None,
            takes_types: true,
            ids: IdRules::default(),
            time: None,
            input_zone: None,
            is_result: false,
            attributes_lead: false,
        }
    }

    /// For a table that a query has made, which is read whole. It has only some of `all_names`.
    pub fn of_table(table: SchemaRef, all_names: Vec<String>, attributes: &[Named], before: &Self) -> Self {
        Self {
            read: (0..table.fields().len()).collect(),
            zone: before.zone,
            uses_zone: before.uses_zone,
            locator: before.locator.clone(),
            ids: before.ids.clone(),
            takes_types: false,
            is_result: true,
            ..Self::new("the result".into(), table, all_names, attributes)
        }
    }

    /// Those whose types it knows.
    pub fn source_names(&self) -> Vec<String> {
        arrays::owned_names(&self.source)
    }

    /// The plain schema of the columns that have been bound.
    pub fn read_schema(&self) -> SchemaRef {
        arrays::plain_schema(&Schema::new(Vec::from_iter(
            self.read.iter().map(|&index| self.source.field(index).clone()),
        )))
    }

    /// Those that are not the source's own.
    fn others(&self) -> impl Iterator<Item = &Column> {
        self.joined.iter().map(|(column, _)| column).chain(&self.attributes).chain(&self.added)
    }

    /// All that a user could name.
    pub fn names(&self) -> Vec<String> {
        self.all_names.iter().chain(self.others().map(|column| column.field.name())).cloned().collect()
    }

    /// Has a column of the source read, and returns its place among those that are.
    pub(super) fn read(&mut self, name: &str, option: &str) -> Result<usize> {
        let Some(index) = self.places.find(name) else {
            let others: Vec<_> =
                self.names().into_iter().filter(|known| find_column(&[known], name).is_none()).collect();
            return require_column(&others, name, option, &self.subject);
        };
        self.touched.push(self.source.field(index).name().clone());
        Ok(self.read.insert_full(index).0)
    }

    /// One of the source's, the areas', a join's, or one that was added. `option` is what named it.
    pub fn column(&mut self, name: &str, option: &str) -> Result<Column> {
        let others: Vec<_> = self.others().collect();
        let names: Vec<_> = others.iter().map(|column| column.field.name()).collect();
        let Some(place) = find_column(&names, name).filter(|_| self.places.exactly(name).is_none()) else {
            let place = self.read(name, option)?;
            let field = self.source.field(self.read[place]).clone();
            return self.as_instants(Column { source: ColumnSource::Read(place, field.name().clone()), field });
        };
        let column = others[place].clone();
        if column.is_attribute() && !self.has_areas {
            let problem = format!("{} is a column of the areas, and {option} tests the points alone", quoted(name));
            return Err(ErrorKind::UnknownColumn.in_file(
                &self.subject,
                problem,
                "use ‹having› or, for a column of the polygons' own file, ‹polygons.conditions›",
            ));
        }
        self.touched.extend(self.joined.get(place).map(|(_, key)| key.clone()));
        Ok(column)
    }

    /// A condition on the points, which have no areas yet.
    pub fn filter(&mut self, condition: &Condition, option: &str) -> Result<Filter> {
        self.has_areas = false;
        let filter = condition.try_map(&mut |predicate| self.test(predicate, option));
        self.has_areas = true;
        match filter? {
            filter if !filter.is_empty() && filter.columns().is_empty() => Err(Error::usage(format!(
                "{option} must test a column, and {} tests none",
                quoted(&condition.print(&mut |_| None))
            ))),
            filter => Ok(filter),
        }
    }
}
