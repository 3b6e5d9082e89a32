//! What takes the place of a reader whose cargo feature is off: an error that names the feature.

use crate::error::Error;
use crate::storage::Location;

fn lacking(file: &Location, format: &str, feature: &str) -> Error {
    Error::input(
        file,
        format!("it is {format}, which this build cannot read"),
        format!("build with the cargo feature \"{feature}\""),
    )
}

#[cfg(not(feature = "gis"))]
pub mod flatgeobuf {
    use crate::input::features::FeatureSink;

    pub fn read(reader: &crate::storage::Reader, _: &mut FeatureSink) -> crate::error::Result<()> {
        Err(super::lacking(reader.location(), "FlatGeobuf", "gis"))
    }
}

#[cfg(not(feature = "gis"))]
pub mod geopackage {
    use crate::input::features::FeatureSink;

    pub fn read(
        _: &std::path::Path,
        file: &super::Location,
        _: Option<&str>,
        _: &mut FeatureSink,
    ) -> crate::error::Result<()> {
        Err(super::lacking(file, "a GeoPackage", "gis"))
    }
}

#[cfg(not(feature = "sheets"))]
pub mod workbook {
    use crate::input::file::InputFile;
    use crate::runtime::Runtime;

    pub fn sheets(
        file: &InputFile,
        _: impl Fn(&str, bool) -> bool,
        _: &Runtime,
    ) -> crate::error::Result<Vec<InputFile>> {
        Err(super::lacking(&file.location, "a workbook", "sheets"))
    }
}

#[cfg(not(feature = "delta"))]
pub mod delta {
    use crate::error::Result;
    use crate::input::parquet::ParquetInput;
    use crate::storage::{Kind, Location, LogEntry};

    pub fn files(root: &Location) -> Result<Vec<(Location, Kind)>> {
        Err(super::lacking(root, "a Delta table", "delta"))
    }

    pub fn batches(
        _: &ParquetInput,
        entry: std::sync::Arc<LogEntry>,
        _: std::ops::Range<usize>,
        _: usize,
    ) -> Result<std::iter::Empty<Result<arrow_array::RecordBatch>>> {
        Err(super::lacking(&Location::local(&*entry.table), "a Delta table", "delta"))
    }
}
