//! The types of columns that arrive as text.
//!
//! Such a column stays text, with a record of what was seen in it, until all files are read. Only
//! then is its type chosen, so a late surprise widens it and no earlier value has been respelled.

mod coordinate;
mod decimal;
mod evidence;
mod typed;

use crate::columnar::DateTime;
pub use coordinate::{CoordinateColumn, is_missing, parse_coordinate};
pub use evidence::Evidence;
pub use typed::{ColumnType, parse_column};
