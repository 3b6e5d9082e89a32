//! A table whose columns each point gets, by the value that it has in one of them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use arrow_array::{Array, ArrayRef, RecordBatch, UInt32Array};
use foldhash::fast::RandomState;
use serde::{Deserialize, Serialize};

use super::column::{ColumnSource, for_each_distinct};
use super::{Binder, Column};
use crate::arrays::{self, Named, require_column};
use crate::error::{Error, ErrorKind, OrEncoding, Result};
use crate::roles::{canonical_id, id_texts};
use crate::words::quoted;

/// With its rows, so that every machine has the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JoinTable {
    /// For messages.
    pub file: String,
    pub on: String,
    #[serde(with = "arrays::batch_as_text")]
    pub rows: RecordBatch,
    #[serde(skip)]
    pub matches: Arc<Matches>,
}

/// What the look-ups have come to so far.
#[derive(Debug, Default)]
pub struct Matches {
    has_any: AtomicBool,
    first_miss: OnceLock<String>,
}

struct JoinIndex {
    /// From each value to its row.
    rows: HashMap<Box<str>, u32, RandomState>,
    /// Whether one side is numbers, which have lost any leading zeros.
    ignores_zeros: bool,
    matches: Arc<Matches>,
}

impl JoinIndex {
    fn new(table: &JoinTable, own: &ArrayRef, key: &Column) -> Result<Self> {
        let (name, theirs) = (quoted(&table.on), key.plain_type());
        let misfit = || {
            let problem = format!("its column {name} is {}, which cannot be joined with {theirs}", own.data_type());
            ErrorKind::TypeMismatch.in_file(&table.file, problem, "give both the same type")
        };
        // Ids are equal by their text, whether they are held as that or as numbers.
        let is_id = |data_type: &arrow_schema::DataType| data_type.is_string() || data_type.is_numeric();
        let typed = if is_id(&theirs) && is_id(own.data_type()) {
            own.clone()
        } else {
            arrays::convert(own, &theirs).map_err(|_| misfit())?
        };
        let texts = id_texts(&typed).ok_or_else(misfit)?;
        let rows = HashMap::with_capacity_and_hasher(texts.len(), RandomState::default());
        let mut index = Self {
            rows,
            ignores_zeros: theirs.is_numeric() != own.data_type().is_numeric(),
            matches: table.matches.clone(),
        };
        for (text, row) in texts.iter().zip(0..) {
            if let Some(text) = text.filter(|text| index.rows.insert(index.key(text).into(), row).is_some()) {
                let problem = format!("it has {} twice in column {name}, so a point would get two rows", quoted(text));
                return Err(ErrorKind::Conflict.in_file(&table.file, problem, "keep one row for each value"));
            }
        }
        Ok(index)
    }

    fn key<'a>(&self, id: &'a str) -> Cow<'a, str> {
        let has_zeros = self.ignores_zeros && id.len() > 1 && id.bytes().all(|byte| byte.is_ascii_digit());
        canonical_id(if has_zeros { &id[id.find(|digit| digit != '0').unwrap_or(id.len() - 1)..] } else { id })
    }

    /// The `values` of the table's rows that have those keys, or null.
    fn look_up(&self, keys: &ArrayRef, values: &ArrayRef) -> Result<ArrayRef> {
        let rows = for_each_distinct(keys, |keys| {
            let texts = id_texts(keys).unwrap_or_else(|| arrow_array::StringArray::new_null(keys.len()));
            let rows: UInt32Array = texts.iter().map(|text| self.rows.get(&*self.key(text?)).copied()).collect();
            if rows.null_count() < rows.len() {
                self.matches.has_any.store(true, Relaxed);
            } else if let Some(text) = texts.iter().flatten().next() {
                self.matches.first_miss.get_or_init(|| text.into());
            }
            Ok(Arc::new(rows))
        })?;
        arrow_select::take::take(values, &rows, None).encoding()
    }
}

impl JoinTable {
    /// Its other columns, each with `joined_` before a name that is `taken`.
    pub fn columns(&self, mut taken: Vec<String>) -> Result<Vec<Named>> {
        let key = self.key()?;
        let others = self
            .rows
            .schema_ref()
            .fields()
            .iter()
            .zip(self.rows.columns())
            .enumerate()
            .filter(|(place, _)| *place != key);
        let named = others.map(|(_, (field, values))| {
            taken.push(arrays::free_name(field.name(), "joined_", taken.iter()));
            (taken[taken.len() - 1].clone(), values.clone())
        });
        Ok(named.collect())
    }

    /// After a run: a join that matches nothing is more often a slip than not.
    pub fn warning(&self) -> Option<String> {
        let missed = self.matches.first_miss.get().filter(|_| !self.matches.has_any.load(Relaxed))?;
        Some(format!(
            "{}: no row was joined, as column {} has no value such as {}",
            self.file,
            quoted(&self.on),
            quoted(missed)
        ))
    }

    fn key(&self) -> Result<usize> {
        require_column(&arrays::names(self.rows.schema_ref()), &self.on, "‹on›", &self.file)
    }
}

impl Binder {
    /// On an attribute of the areas, its columns become attributes too.
    pub fn join(&mut self, table: &JoinTable) -> Result<()> {
        let key = self.column(&table.on, "‹on›").map_err(|mut error| {
            if let (Error::Input { remedy, .. }, false) = (&mut error, self.attributes.is_empty()) {
                *remedy += "; if it is the polygons', name it in ‹polygons.columns› too";
            }
            error
        })?;
        let index = Arc::new(JoinIndex::new(table, table.rows.column(table.key()?), &key)?);
        for (name, values) in table.columns(self.names())? {
            let (index, data_type) = (index.clone(), values.data_type().clone());
            if let ColumnSource::Attribute(keys) = &key.source {
                let field = arrow_schema::Field::new(name, data_type, true);
                self.attributes.push(Column { field, source: ColumnSource::Attribute(index.look_up(keys, &values)?) });
                continue;
            }
            let own = key.clone();
            let column = Column::computed(&name, data_type, move |batch| index.look_up(&own.evaluate(batch)?, &values));
            self.joined.push((column, key.field.name().clone()));
        }
        Ok(())
    }

    /// Those of the areas' attributes that a join has added.
    pub fn attributes_after(&self, own: usize) -> Vec<Named> {
        let named = |column: &Column| match &column.source {
            ColumnSource::Attribute(values) => Some((column.field.name().clone(), values.clone())),
            _ => None,
        };
        self.attributes[own..].iter().filter_map(named).collect()
    }
}
