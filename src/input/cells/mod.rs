//! The types of columns that arrive as text.
//!
//! Such a column stays text, with a record of what was seen in it, until all files are read. Only
//! then is its type chosen, so a late surprise widens it and no earlier value has been respelled.

mod column_type;
mod coordinate;
mod decimal;
mod evidence;
mod sexagesimal;
mod times;
mod typed;

use crate::time::DateTime;
pub use crate::time::{ClockChanges, Zone};
pub use column_type::ColumnType;
pub use coordinate::{CoordinateColumn, is_missing, parse_coordinate};
pub use evidence::Evidence;
pub use sexagesimal::{HEMISPHERES, parse_sexagesimal};
pub use times::{DAY_ORDER_KEY, TimeFormat, TimeLayout, TimeReader, ZONE_KEY, day_order, epoch_unit};
pub use typed::{parse_cells, parse_column, parse_field, ungrouped};
