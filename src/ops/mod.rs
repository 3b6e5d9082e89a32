//! Batches in, batches out.

mod accumulator;
mod batches;
mod count;
mod exact_sum;

mod flows;
mod groups;
mod numbering;
mod order;
mod outline;
mod project;
mod ranks;
mod records;
mod track;
mod visits;

pub use batches::Batches;
pub use count::Counting;
pub use flows::Flows;
pub use outline::{Outlined, Outliner};
pub use project::{Mapped, Projected};
pub use records::{Omissions, Operator, RecordSorter, Records};
pub use track::Track;
pub use visits::Visits;
