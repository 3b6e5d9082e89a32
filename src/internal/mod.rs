//! What the Python package and the benchmarks need. It is no part of the library's interface, and changes freely.

mod copy;
#[cfg(feature = "benchmarks")]
pub mod kernels;
mod question;

use std::sync::Arc;

pub use copy::TableCopy;
pub use question::{Question, Shares};

pub use crate::build::run_task;
pub use crate::columnar::hush_decoder_panics;
pub use crate::output::Sink;
pub use crate::runtime::Cluster;
use crate::{BuildOptions, Interrupt, Runtime};

/// The client only waits on storage, so its threads need no cores.
const CLIENT_THREADS: usize = 8;

/// A runtime whose builds and compactions run on a cluster, with `runtime.memory` for each task.
pub fn on_cluster(runtime: Runtime, cluster: Arc<dyn Cluster>) -> Runtime {
    let runtime = Runtime { threads: 1, cluster: Some(cluster), ..runtime };
    let shared = Runtime { threads: CLIENT_THREADS, memory: runtime.memory * CLIENT_THREADS as u64, ..runtime.clone() };
    if shared.workers() == CLIENT_THREADS { shared } else { runtime }
}

/// The options for building from a [`TableCopy`].
pub fn for_copy(options: BuildOptions) -> BuildOptions {
    BuildOptions { inputs_are_copies: true, ..options }
}

/// Lets what was interrupted be run again.
pub fn lower(interrupt: &Interrupt) {
    interrupt.lower();
}

/// Whether the job is to stop.
pub fn is_raised(interrupt: &Interrupt) -> bool {
    interrupt.check().is_err()
}
