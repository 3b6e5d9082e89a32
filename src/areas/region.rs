//! How a user names some areas.

use std::path::{Path, PathBuf};

use super::Coverage;
use crate::error::{Result, refuse_any};
use crate::geometry::{BBox, Distance};
use crate::runtime::Runtime;
use crate::storage::Location;

/// Where the points must lie.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Region {
    /// In any of a file's polygons.
    Polygons(Polygons),
    /// In a box.
    BBox(BBox),
    /// Nowhere: the rows that have no usable position.
    Unlocated,
    /// Anywhere or nowhere: every row.
    #[default]
    Everywhere,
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
    /// The column of WKB or WKT, in a table where its name does not tell.
    pub geometry: Option<String>,
    /// The polygons' reference system, over any that the file declares.
    pub crs: Option<String>,
    /// The encoding of text that is not UTF-8, such as `windows-1252`.
    pub encoding: Option<String>,
}

impl Polygons {
    /// All the polygons of a file.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self { file: file.into(), ..Self::default() }
    }

    /// The ids in a file, for `only`: one on each line, or in a table's column that is named as `id` is.
    pub fn ids_in(&self, list: impl AsRef<Path>, runtime: &Runtime) -> Result<Vec<String>> {
        crate::input::read_list(&Location::new(list, runtime)?, self.id.as_deref(), self.encoding.as_deref(), runtime)
    }
}

impl Region {
    pub(crate) fn has_id(&self) -> bool {
        matches!(self, Self::Polygons(Polygons { id: Some(_), .. }))
    }

    pub(crate) fn coverage(&self) -> Coverage {
        match self {
            Self::Polygons(_) => Coverage::Shapes,
            Self::BBox(_) => Coverage::Boxes,
            Self::Unlocated => Coverage::Unlocated,
            Self::Everywhere => Coverage::Everything,
        }
    }

    pub(crate) fn check(&self, within: Option<Distance>) -> Result<()> {
        let Self::Polygons(polygons) = self else {
            let is_unlocated = matches!(self, Self::Unlocated);
            return refuse_any(&[
                (is_unlocated && within.is_some(), "‹region=Unlocated› takes no ‹within›"),
                (matches!(self, Self::Everywhere) && within.is_some(), "‹within› needs ‹polygons› or ‹bbox›"),
            ]);
        };
        refuse_any(&[
            (polygons.id.is_none() && polygons.only.is_some(), "‹only› picks ids, so it needs ‹id›"),
            (polygons.id.is_none() && !polygons.columns.is_empty(), "‹polygons.columns› needs ‹id›"),
        ])
    }
}
