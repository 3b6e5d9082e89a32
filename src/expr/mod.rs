//! The one expression language: parsed from text into trees, bound to a schema, and evaluated on a batch.

mod aggregate;
mod arithmetic;
mod binder;
mod column;
mod comparison;
mod filter;
mod functions;
mod grammar;
mod hashed_ids;
mod items;
mod join;
mod keys;
mod lexing;
mod literal;
mod logic;
mod operands;
mod operators;
mod period;
mod predicate;
mod printing;
mod projection;
mod roles;
mod terms;
mod tree;
mod value_set;

#[cfg(test)]
mod tests;

pub use aggregate::Aggregate;
pub use binder::Binder;
pub use column::{Column, areas_of};
pub use filter::{Filter, Test};
pub use grammar::ParseContext;
pub use hashed_ids::{HashKey, HashedIds};
pub use join::JoinTable;
pub use keys::{GroupKey, SortKey, row_converter};
pub use logic::Logic;
pub use printing::word;
pub use projection::{Finishing, Projection, Top};
pub use tree::{AggregateFunction, Condition, Expr, Item, OrderBy, Predicate};
