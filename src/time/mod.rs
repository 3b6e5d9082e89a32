//! Dates and times: their formats, units and zones.

mod datetime;
mod formatted_time;
mod plain_times;
mod zone;
mod zone_rules;

pub use datetime::{DateTime, NANOS_PER_SECOND, nanos_in_minute, nanos_per};
pub use formatted_time::DayOrder;
pub use plain_times::plain_times;
pub use zone::{ClockChanges, Offsets, Zone};
