//! Points and polygons from users' files.

mod cells;
mod conditions;
mod crs;
mod csv;
mod features;
mod file;
mod geo_column;
mod ipc;
mod json;
mod limits;
mod list;
mod parquet;
mod parquet_depth;
mod points;
mod polygons;
mod shape;
mod temp_table;
mod text;
mod workbook;

pub use cells::{ColumnType, DAY_ORDER_KEY, TimeFormat};
pub use conditions::{parse_conditions, read_conditions};
pub use list::{read_list, read_values};
pub use points::{
    Limits, PieceWorker, PointBatch, PointFiles, Pushdown, ReadOptions, Reading, Role, STORE_MARKER, Survey, conform,
    expand, only_pair, path_values, tasks,
};
pub use polygons::{PolygonFile, check_loose_vertices};
pub use shape::Shape;
pub use temp_table::TempTable;

use crate::columnar::{find_column, names, require_column};
