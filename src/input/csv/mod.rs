//! Delimited text.
//!
//! The `csv` crate reads a stream from its start. Here a file is cut anywhere for threads, and one
//! stray quote must cost one line, not swallow the rest; so finding records is done by hand.

mod faults;
mod grid;
mod header;
mod records;
mod slabs;
mod table;

#[cfg(test)]
mod tests;

pub use faults::{Malformed, Misfits};
pub use header::{Header, HeaderHints, unique_names};
pub use records::{Dialect, MAX_RECORD_BYTES};
pub use slabs::Slabs;
pub use table::{Role, TableReader};
