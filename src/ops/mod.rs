//! Batches in, batches out.

mod accumulator;
mod batches;
mod count;
mod distinct;
mod exact_sum;
mod groups;
mod numbering;
mod order;
mod outline;
mod project;
mod ranks;
mod records;

pub use batches::Batches;
pub use count::{Counting, Suppression};
pub use numbering::Numbering;
pub use outline::{Outlined, Outliner};
pub use project::{Mapped, Projected};
pub use ranks::AreaRanks;
pub use records::{
    Operator, Payload, RecordSorter, Records, Tally, columns_of, double_bytes, integer_bytes, is_batch, put,
};
