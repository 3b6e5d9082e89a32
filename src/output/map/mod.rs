//! Pictures of a store, and of a query on it.

mod canvas;
mod density;
mod marks;
mod overview;
mod patches;
mod sieve;
mod view;

use serde::Serialize;

pub use canvas::{FONT, register_fonts};
pub use overview::overview;
pub use patches::RowsInBox;
pub use sieve::sieve;
pub use view::{View, bulk};

/// A PNG, and what it shows.
pub struct Picture {
    pub png: Vec<u8>,
    pub summary: MapSummary,
}

/// It serialises as the JSON of `pointsieve map`.
#[derive(Default, Serialize)]
pub struct MapSummary {
    pub width: u32,
    pub height: u32,
    /// West, south, east and north of what is drawn.
    pub bbox: Option<[f64; 4]>,
    /// The blocks whose points were read.
    pub blocks_read: u64,
    pub bytes_read: u64,
    /// With polygons: the points of those blocks that they hold, and the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows_kept: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows_dropped: Option<u64>,
}
