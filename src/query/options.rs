//! What can be asked.

use std::path::PathBuf;

use super::grammar::Clause;
use crate::error::{Error, Result};
use crate::geometry::{BBox, Distance};
use crate::input::ReadOptions;

/// Where the points must lie.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Region {
    /// In any of a file's polygons.
    Polygons(Polygons),
    /// In a box.
    BBox(BBox),
    /// Nowhere: the rows that have no usable position.
    Unlocated,
}

/// A file of polygons, and which of them to use.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Polygons {
    /// GeoJSON, a Shapefile (loose or zipped), GeoParquet, GeoPackage, FlatGeobuf, KML, WKT, or CSV with WKT.
    pub file: PathBuf,
    /// The attribute that names the areas. With it the query is a join: a row for each point and
    /// distinct id that holds it. Without, each matching row comes once.
    pub id: Option<String>,
    /// Use only the features with these ids.
    pub only: Option<Vec<String>>,
    /// Use only the features that meet all these conditions, such as `state = CA`.
    pub conditions: Vec<String>,
    /// More attributes to carry along, after the id.
    pub columns: Vec<String>,
    /// The layer of a GeoPackage, or of an archive with several.
    pub layer: Option<String>,
    /// The polygons' reference system, over any that the file declares.
    pub crs: Option<String>,
}

impl Polygons {
    /// All the polygons of a file.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self { file: file.into(), ..Self::default() }
    }
}

/// What becomes of the rows that no area holds, unlocated ones included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unmatched {
    /// They are left out.
    #[default]
    Drop,
    /// They are returned too, with a null id.
    Keep,
    /// Only they are returned.
    Only,
}

/// A question about points.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QueryOptions {
    /// Where the points must lie.
    pub region: Region,
    /// Also match the points within this distance of the region, whose features may then be points or lines.
    pub within: Option<Distance>,
    /// Give each point only the first id, in file order, that holds it.
    pub first: bool,
    /// What becomes of the other rows.
    pub unmatched: Unmatched,
    /// Test points against the polygons themselves; if false, only against their parts' boxes. Default: true.
    pub refine: bool,
    /// Conditions that the points must all meet, such as `mag > 3`.
    pub conditions: Vec<String>,
    /// Write counts in place of rows.
    pub count: bool,
    /// With `count`: columns to group by, or `year(COLUMN)`, `month(COLUMN)` or `day(COLUMN)`.
    pub by: Vec<String>,
    /// The points' columns to keep, in this order. Default: all.
    pub columns: Option<Vec<String>>,
    /// Columns to sort the rows by, each perhaps followed by `desc`.
    pub order_by: Vec<String>,
    /// How to read raw files.
    pub read: ReadOptions,
}

impl QueryOptions {
    /// All columns of the rows in a region, exactly.
    pub fn new(region: Region) -> Self {
        Self {
            region,
            within: None,
            first: false,
            unmatched: Unmatched::Drop,
            refine: true,
            conditions: Vec::new(),
            count: false,
            by: Vec::new(),
            columns: None,
            order_by: Vec::new(),
            read: ReadOptions::default(),
        }
    }

    pub(crate) fn polygons(&self) -> Option<&Polygons> {
        if let Region::Polygons(polygons) = &self.region { Some(polygons) } else { None }
    }

    pub(crate) fn has_id(&self) -> bool {
        self.polygons().is_some_and(|polygons| polygons.id.is_some())
    }

    pub(crate) fn check(&self) -> Result<()> {
        let polygons = self.polygons();
        let has_id = self.has_id();
        let wrongs = [
            (!has_id && polygons.is_some_and(|polygons| polygons.only.is_some()), "--only picks ids, so it needs --id"),
            (!has_id && polygons.is_some_and(|polygons| !polygons.columns.is_empty()), "--polygon-columns needs --id"),
            (!has_id && self.first, "--first picks among ids, so it needs --id"),
            (
                !self.refine && self.first,
                "--first cannot be combined with --no-refine: the first box is not the first polygon",
            ),
            (
                !self.refine && self.unmatched == Unmatched::Only,
                "--invert cannot be combined with --no-refine, which would lose rows",
            ),
            (
                matches!(self.region, Region::Unlocated) && self.unmatched != Unmatched::Drop,
                "--unlocated takes neither --keep-unmatched nor --invert",
            ),
            (matches!(self.region, Region::Unlocated) && self.within.is_some(), "--unlocated takes no --within"),
            (!self.count && !self.by.is_empty(), "--by groups counts, so it needs --count"),
            (
                self.count && self.columns.is_some(),
                "--count returns no rows, so it takes no --columns; to group by a column, use --by",
            ),
            (self.count && !self.order_by.is_empty(), "--count has its own order, so it takes no --order-by"),
            (self.columns.as_ref().is_some_and(Vec::is_empty), "--columns needs at least one column"),
        ];
        if let Some((_, message)) = wrongs.iter().find(|(is_wrong, _)| *is_wrong) {
            return Err(Error::usage(message));
        }
        let conditions = self.conditions.iter().chain(polygons.iter().flat_map(|polygons| &polygons.conditions));
        conditions.into_iter().try_for_each(|text| Clause::parse(text).map(drop))?;
        self.read.check()
    }
}
