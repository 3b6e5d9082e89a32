//! Points and polygons from users' files.

mod cells;
mod crs;
mod csv;
mod geo_column;
mod ipc;
mod json;
mod list;
mod parquet;
mod points;
mod polygons;
mod shape;
mod text;

pub use cells::ColumnType;
pub use list::read_list;
pub use points::{
    PieceWorker, PointBatch, PointFiles, ReadOptions, Reading, STORE_MARKER, Survey, conform, expand, tasks,
};
pub use polygons::PolygonFile;
pub use shape::{Shape, multipolygon_wkb};

use crate::error::{Error, Result};
use crate::words::{listed, quoted};

/// The index of the column that a user means: by its exact name, or else ignoring case and padding.
pub fn find_column<S: AsRef<str>>(names: &[S], wanted: &str) -> Option<usize> {
    let loosely = |name: &S| name.as_ref().trim().to_lowercase() == wanted.trim().to_lowercase();
    let exact = names.iter().position(|name| name.as_ref() == wanted);
    exact.or_else(|| names.iter().position(loosely).filter(|&first| Some(first) == names.iter().rposition(loosely)))
}

/// As [`find_column`], with an error that names the flag and lists the columns of `file`.
pub fn require_column<S: AsRef<str>>(
    names: &[S],
    wanted: &str,
    flag: &str,
    file: &dyn std::fmt::Display,
) -> Result<usize> {
    find_column(names, wanted).ok_or_else(|| {
        let remedy = format!("its columns are {}", listed(names.iter().map(|name| quoted(name.as_ref()))));
        Error::input(file, format!("there is no column {} for {flag}", quoted(wanted)), remedy)
    })
}

/// The names of a schema's columns.
pub fn names(schema: &arrow_schema::Schema) -> Vec<&str> {
    schema.fields().iter().map(|field| field.name().as_str()).collect()
}
