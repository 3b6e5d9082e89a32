//! Conditions, columns and keys: parsed from text, bound to a schema, and evaluated on a batch.

mod binder;
mod column;
mod condition;
mod grammar;
mod keys;

pub use binder::Binder;
pub use column::{Column, Projection, areas_of};
pub use condition::Condition;
pub use grammar::Clause;
pub use keys::{GroupKey, SortKey, possible_names, row_converter};
