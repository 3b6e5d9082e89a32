//! Conditions, columns, keys and aggregates: parsed from text, bound to a schema, and evaluated on a batch.

mod aggregate;
mod binder;
mod column;
mod condition;
mod grammar;
mod hashed_ids;
mod keys;
mod lexing;
mod literal;
mod logic;
mod period;
mod printing;
mod value_set;

#[cfg(test)]
mod tests;

pub use aggregate::{Aggregate, Function};
pub use binder::Binder;
pub use column::{Column, Projection, areas_of};
pub use condition::{ColumnTest, Condition};
pub use grammar::{Clause, Formula, ParseContext};
pub use hashed_ids::{HashKey, HashedIds};
pub use keys::{GroupKey, SortKey, possible_names, row_converter};
pub use logic::Logic;
pub use printing::word;
