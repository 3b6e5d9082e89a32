//! Points and polygons from users' files.

#[cfg(not(all(feature = "delta", feature = "gis", feature = "sheets")))]
mod absent;
mod cells;
mod conditions;
mod crs;
mod csv;
#[cfg(feature = "delta")]
mod delta;
mod features;
mod file;
mod geo_column;
mod ipc;
mod json;
mod limits;
mod list;
mod magic;
mod parquet;
mod parquet_depth;
mod points;
mod polygons;
mod shape;
mod temp_table;
mod text;
#[cfg(feature = "sheets")]
mod workbook;

#[cfg(not(feature = "delta"))]
use absent::delta;
#[cfg(not(feature = "sheets"))]
use absent::workbook;

pub use cells::{ColumnType, DAY_ORDER_KEY, TimeFormat};
pub use conditions::TextParser;
pub use list::{read_list, read_values};
pub use points::{
    Limits, Notation, PieceWorker, PointBatch, PointFiles, PositionNeed, Pushdown, ReadOptions, Reading, Role,
    ScanSummary, conform, expand, path_values, read_table, tasks,
};
pub use polygons::{PolygonFile, check_loose_vertices};
pub use shape::Shape;
pub use temp_table::TempTable;

use crate::arrays::{find_column, names, require_column};
