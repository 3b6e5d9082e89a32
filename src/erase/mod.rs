//! Takes rows out of a store, and keeps them out: what a deletion, a replacement and a store's rules share.

mod criteria;
mod rewrite;
mod rule;
mod task;

pub use criteria::Criteria;
pub use rewrite::{Rewriter, TOLD, told_to};
pub use rule::{Rule, RuleBook, new_key};
pub use task::{EraseTask, Removal, count};
