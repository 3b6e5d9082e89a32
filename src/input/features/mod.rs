//! The formats of GIS tools, whose features may be points or polygons. Each is read a feature at a time.

mod code_page;
pub mod dbf;
#[cfg(feature = "gis")]
pub mod flatgeobuf;
#[cfg(feature = "gis")]
pub mod geopackage;
pub mod gpx;
pub mod kml;
pub mod shapefile;
mod xml;

#[cfg(not(feature = "gis"))]
pub use super::absent::{flatgeobuf, geopackage};

use arrow_array::StringArray;

use super::cells::Evidence;
use super::json::TextTable;
use super::shape::{Fault, Shape};
use crate::error::{Error, Result};
use crate::storage::Location;

pub use xml::declared_encoding;

pub const MEND_FEATURE: &str = "correct or remove that feature";

pub fn bad_feature(file: &Location, index: usize) -> impl Fn(Fault) -> Error {
    move |fault| Error::input(file, fault, MEND_FEATURE).at_feature(index)
}

pub type TextColumns = Vec<(String, StringArray, Evidence)>;

/// Takes the features so far out of the table.
type Drain<'a> = &'a mut dyn FnMut(&mut FeatureTable) -> Result<()>;

#[derive(Default)]
pub struct FeatureTable {
    pub cells: TextTable,
    pub shapes: Vec<Shape>,
    pub crs: Option<String>,
}

/// What a format's reader fills.
#[derive(Default)]
pub struct FeatureSink<'a> {
    pub table: FeatureTable,
    /// How many features it has had.
    pub count: usize,
    /// Points are handed on, that many at a time. Polygons are all kept.
    drain: Option<(usize, Drain<'a>)>,
}

impl<'a> FeatureSink<'a> {
    pub fn of_points(rows: usize, drain: Drain<'a>) -> Self {
        Self { drain: Some((rows, drain)), ..Self::default() }
    }

    pub fn wants_points(&self) -> bool {
        self.drain.is_some()
    }

    /// Sets a cell that its format marks as a string. A point's may yet be a time; a polygon's is a label.
    pub fn set_string(&mut self, name: &str, text: &str) {
        let evidence = if self.wants_points() { Evidence::of_time(text.as_bytes()) } else { Evidence::TEXT };
        self.table.cells.set(name, Some((text, evidence)));
    }

    /// Sets a cell that its format marks as a number, a boolean or a time.
    pub fn set_literal(&mut self, name: &str, text: &str) {
        self.table.cells.set(name, Some((text, Evidence::of_literal(text.as_bytes()))).filter(|_| !text.is_empty()));
    }

    /// Ends the feature whose cells have been set. In a format whose position is among those, it has no shape.
    pub fn end_feature(&mut self, shape: Option<Shape>) -> Result<()> {
        self.table.cells.end_row();
        self.table.shapes.extend(shape);
        self.count += 1;
        match &mut self.drain {
            Some((rows, drain)) if self.table.cells.rows() >= *rows || self.table.cells.is_full() => {
                drain(&mut self.table)
            }
            _ => Ok(()),
        }
    }
}
