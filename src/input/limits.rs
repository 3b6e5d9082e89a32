//! How wide and how deep a user's table may be.

use std::fmt::Display;

use arrow_schema::DataType::{self, *};

use crate::error::{Error, Result};
use crate::words::{grouped, quoted};

/// More than a spreadsheet or a database has. Each column costs memory in every batch, however empty it is.
pub const MAX_COLUMNS: usize = 20_000;
/// Arrow cannot read a deeper schema back.
pub const MAX_COLUMN_DEPTH: usize = 60;

pub fn many_columns() -> String {
    format!("it has more columns than the limit of {}", grouped(MAX_COLUMNS as u64))
}

pub fn refuse_many_columns(columns: usize, file: &dyn Display) -> Result<()> {
    let remedy = "check its delimiter and its line breaks, or leave out the columns that are not needed";
    if columns <= MAX_COLUMNS { Ok(()) } else { Err(Error::input(file, many_columns(), remedy)) }
}

pub fn deep_column(name: &str, file: &dyn Display) -> Error {
    let problem = format!("column {} is nested deeper than the limit of {MAX_COLUMN_DEPTH}", quoted(name));
    Error::input(file, problem, "flatten it, or leave it out")
}

/// How many types a value may lie within.
pub fn depth_of(data_type: &DataType) -> usize {
    match data_type {
        Struct(fields) => 1 + fields.iter().map(|field| depth_of(field.data_type())).max().unwrap_or(0),
        List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) | Map(item, _) => {
            1 + depth_of(item.data_type())
        }
        Dictionary(_, values) => 1 + depth_of(values),
        _ => 0,
    }
}
