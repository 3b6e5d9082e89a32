//! What the Python package and the benchmarks need. It is no part of the library's interface, and changes freely.

pub use crate::build::run_task;
pub use crate::runtime::Cluster;
