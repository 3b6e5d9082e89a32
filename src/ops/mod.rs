//! Batches in, batches out.

mod batches;
mod count;
mod exact_sum;
mod figure;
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
pub use count::{Counting, count_by_area};
pub use flows::Flows;
pub use outline::{Outlined, Outliner};
pub use project::{Mapped, Projected};
pub use records::{Omissions, RecordSorter, Records, Reduction};
pub use track::Track;
pub use visits::Visits;
