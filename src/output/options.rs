//! Where a result goes, and in what form.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::destination::COMPRESSED;
use crate::error::{Error, Result, refuse_any};

/// A format for results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// With a header line.
    Csv,
    /// GeoParquet, unless the geometry is left out.
    Parquet,
    /// Arrow IPC: a file, or a stream on standard output or for a name that ends in `.arrows`.
    Arrow,
    /// A feature collection.
    GeoJson,
    /// One table, of features or, with no geometry, of attributes.
    GeoPackage,
    /// An Excel workbook.
    Xlsx,
}

impl Format {
    /// The usual ending of its files' names.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Parquet => "parquet",
            Self::Arrow => "arrow",
            Self::GeoJson => "geojson",
            Self::GeoPackage => "gpkg",
            Self::Xlsx => "xlsx",
        }
    }

    /// Whether it is lines of text.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::GeoJson)
    }

    pub(super) fn has_geometry(self) -> bool {
        !matches!(self, Self::Csv | Self::Xlsx)
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_lowercase().as_str() {
            "csv" | "tsv" | "txt" => Ok(Self::Csv),
            "parquet" | "geoparquet" | "pq" | "parq" => Ok(Self::Parquet),
            "arrow" | "arrows" | "feather" | "ipc" => Ok(Self::Arrow),
            "geojson" | "json" => Ok(Self::GeoJson),
            "gpkg" | "geopackage" => Ok(Self::GeoPackage),
            "xlsx" => Ok(Self::Xlsx),
            _ => Err(Error::usage("the formats are csv, parquet, arrow, geojson, gpkg and xlsx")),
        }
    }
}

/// Where a result goes, and in what form.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WriteOptions {
    /// The file, which appears only when it is whole. Text is compressed if the name ends in `.gz` or `.zst`.
    /// Default: standard output.
    pub path: Option<PathBuf>,
    /// Default: by the file's extension; CSV on standard output; Parquet when splitting.
    pub format: Option<Format>,
    /// Add no geometry column to Parquet, Arrow or a GeoPackage.
    pub no_geometry: bool,
    /// Make `path` a folder, with a file for each id.
    pub split: bool,
    /// Write CSV for Excel: with a byte order mark, and no text that it would run as a formula.
    pub spreadsheet: bool,
}

fn extension_of(file: &Path) -> Option<String> {
    // A URL's query may be a secret.
    file.extension()?.to_string_lossy().split('?').next().map(str::to_lowercase)
}

impl WriteOptions {
    /// `None` for standard output.
    pub fn file(&self) -> Option<&Path> {
        self.path.as_deref().filter(|path| *path != Path::new("-"))
    }

    /// The file's last extension, if it asks for compression.
    pub(super) fn compression(&self) -> Option<String> {
        self.file().filter(|_| !self.split).and_then(extension_of).filter(|last| COMPRESSED.contains(&last.as_str()))
    }

    /// The extension before any of compression.
    pub(super) fn extension(&self) -> Option<String> {
        let file = self.file().filter(|_| !self.split)?;
        extension_of(if self.compression().is_some() { file.file_stem()?.as_ref() } else { file })
    }

    /// The format, if the options make sense together.
    pub fn check(&self) -> Result<Format> {
        let format = match (self.format, self.extension()) {
            (Some(format), _) => format,
            (None, None) if self.split && !self.spreadsheet => Format::Parquet,
            (None, None) => Format::Csv,
            (None, Some(extension)) => extension.parse().map_err(|_| {
                Error::usage(format!("cannot tell a format from .{extension}; end ‹output› in .csv, .parquet, .arrow, .geojson, .gpkg or .xlsx, or give ‹format›"))
            })?,
        };
        refuse_any(&[
            (
                self.compression().is_some() && self.format.is_none() && !format.is_text(),
                "only CSV and GeoJSON are compressed, so leave that ending out of ‹output›",
            ),
            (self.spreadsheet && format.has_geometry(), "‹spreadsheet› is for CSV results"),
            (format == Format::GeoJson && self.no_geometry, "GeoJSON cannot do without its geometry"),
            (self.split && self.file().is_none(), "‹split› needs a folder, given with ‹output›"),
        ])?;
        Ok(format)
    }

    pub(crate) fn has_geometry(&self) -> Result<bool> {
        Ok(self.check()?.has_geometry() && !self.no_geometry)
    }
}
