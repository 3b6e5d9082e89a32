//! Binds the names that a user gave to a source's columns, and gathers those that have to be read.

use arrow_schema::{Field, Schema, SchemaRef};
use indexmap::IndexSet;

use super::column::ColumnSource;
use super::{Column, Condition, Formula, Projection};
use crate::columnar::{self, NameIndex, Named, Zone, find_column, require_column};
use crate::error::{ErrorKind, Result};
use crate::words::{listed, quoted};

pub struct Binder {
    /// What messages call the source.
    pub(super) subject: String,
    source: SchemaRef,
    places: NameIndex<String>,
    /// A scan of raw text for only some columns does not know the types of these others.
    all_names: Vec<String>,
    attributes: Vec<Column>,
    /// Their places in the source.
    read: IndexSet<usize>,
    /// Of keys, and of times that are typed with no offset. Default: UTC.
    pub zone: Option<Zone>,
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
        let places = columnar::owned_names(&source).into_iter().collect();
        Self { subject, source, places, all_names, attributes, read: IndexSet::new(), zone: None }
    }

    /// The plain schema of the columns that have been bound.
    pub fn read_schema(&self) -> SchemaRef {
        columnar::plain_schema(&Schema::new(self.read_fields().cloned().collect::<Vec<_>>()))
    }

    fn read_fields(&self) -> impl Iterator<Item = &Field> + Clone {
        self.read.iter().map(|&index| self.source.field(index))
    }

    fn read_field(&self, place: usize) -> &Field {
        self.source.field(self.read[place])
    }

    pub(super) fn has_exactly(&self, name: &str) -> bool {
        self.places.exactly(name).is_some()
    }

    /// Whether a user could mean a column or an attribute by that name.
    pub(super) fn has(&self, name: &str) -> bool {
        let attributes: Vec<_> = self.attributes.iter().map(|column| column.field.name()).collect();
        self.places.find(name).or(find_column(&attributes, name)).is_some()
    }

    /// Has a column of the source read, and returns its place among those that are.
    pub(super) fn read(&mut self, name: &str, option: &str) -> Result<usize> {
        let Some(index) = self.places.find(name) else {
            let others: Vec<_> = self.all_names.iter().filter(|known| find_column(&[known], name).is_none()).collect();
            return require_column(&others, name, option, &self.subject);
        };
        Ok(self.read.insert_full(index).0)
    }

    /// An attribute of the areas, or else a column of the source. `option` is what named it.
    pub fn column(&mut self, name: &str, option: &str) -> Result<Column> {
        let attributes: Vec<_> = self.attributes.iter().map(|column| column.field.name()).collect();
        if let Some(place) = find_column(&attributes, name) {
            return Ok(self.attributes[place].clone());
        }
        let place = self.read(name, option)?;
        Ok(Column { field: self.read_field(place).clone(), source: ColumnSource::Read(place) })
    }

    /// The column that is named, or else the one that is plainly the time.
    pub fn time(&mut self, name: Option<&str>) -> Result<Column> {
        let Some(name) = name.map(String::from).or_else(|| columnar::find_time(&self.source)) else {
            let remedy = format!(
                "name it with ‹time›; its columns are {}",
                listed(self.all_names.iter().map(|name| quoted(name)))
            );
            return Err(ErrorKind::UnknownColumn.in_file(&self.subject, "no one column is plainly the time", remedy));
        };
        let column = self.column(&name, "‹time›")?;
        let field = columnar::plain_field(&column.field);
        if !columnar::is_time(field.data_type()) {
            let problem = format!("‹time› needs dates or times, but column {} is {}", quoted(&name), field.data_type());
            return Err(ErrorKind::TypeMismatch.in_file(&self.subject, problem, self.time_remedy(&name)));
        }
        Ok(column)
    }

    /// For a column that was taken for times, and is none.
    pub(super) fn time_remedy(&self, column: &str) -> String {
        let times =
            self.source.fields().iter().filter(|field| columnar::is_time(columnar::plain_field(field).data_type()));
        let times: Vec<_> = times.filter(|field| field.name() != column).map(|field| quoted(field.name())).collect();
        let choose = if times.is_empty() { String::new() } else { format!("choose one of {}, or ", listed(times)) };
        format!(
            "{choose}say how it is spelled where the files are read (for a store, in its first build), \
             as with ‹types={column}=epoch-s› or ‹types={column}=timestamp:FORMAT›"
        )
    }

    pub fn condition(&mut self, formula: &Formula) -> Result<Condition> {
        let subject = self.subject.clone();
        let zone = self.zone;
        let find =
            |name: &str| self.read(name, "‹conditions›").map(|place| columnar::plain_field(self.read_field(place)));
        formula.bind(find, zone, &subject)
    }

    /// Has the columns read of a condition that was bound before.
    pub fn read_for(&mut self, condition: &Condition) -> Result<()> {
        condition.tests().iter().try_for_each(|test| self.read(&test.column, "‹conditions›").map(drop))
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
            let field = columnar::geometry_field(self.read_fields().map(Field::name).chain(attributes));
            columns.push(Column { field, source });
        }
        columns.extend(self.attributes.iter().cloned());
        let mut seen = std::collections::HashSet::new();
        columns.retain(|column| seen.insert(column.field.name().clone()));
        let order = order_by.iter().map(|text| self.sort_key(text)).collect::<Result<_>>()?;
        Ok(Projection { columns, order, limit: None })
    }

    /// For a source that is itself a result, and is read whole: the attributes come first, and its own columns follow.
    pub fn table(&mut self, named: Option<&[String]>, order_by: &[String]) -> Result<Projection> {
        self.read = (0..self.source.fields().len()).collect();
        let attributes = self.attributes.iter().map(|column| column.field.name().clone());
        let all: Vec<_> = attributes.chain(columnar::owned_names(&self.source)).collect();
        self.all_names = all.clone();
        self.projection(Some(named.unwrap_or(&all)), None, order_by)
    }
}
