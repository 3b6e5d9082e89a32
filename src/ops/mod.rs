//! Batches in, batches out.

mod batches;
mod count;
mod project;

pub use batches::Batches;
pub use count::{Groups, count, count_by_area};
pub use project::{Mapped, Projected};
