//! What a job may use, and whom it tells how it is going.

use std::path::PathBuf;
use std::sync::Arc;

use crate::error::{Error, Result};

/// Below this, the program itself outweighs its budget.
const LEAST_MEMORY: u64 = 1 << 20;
/// A thread with less than this would spend its time on tiny runs.
const LEAST_MEMORY_PER_THREAD: u64 = 16 << 20;
const MOST_THREADS: usize = 1024;

/// The threads, memory and scratch space that a job may use.
#[derive(Clone)]
#[non_exhaustive]
pub struct Runtime {
    /// How many threads work at once. Fewer are used if `memory` cannot feed them. Default: one per core.
    pub threads: usize,
    /// The bytes of rows to hold at once, over all threads. Default: 1 GiB, or 128 MiB a core if that is more.
    pub memory: u64,
    /// Where a sort spills. Default: inside the store for a build, else the system's temporary folder.
    pub temp_dir: Option<PathBuf>,
    /// Who hears of progress and warnings. Default: nobody.
    pub observer: Arc<dyn Observer>,
}

impl Default for Runtime {
    fn default() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let memory = (threads as u64 * (128 << 20)).max(1 << 30);
        Self { threads, memory, temp_dir: None, observer: Arc::new(Silence) }
    }
}

impl Runtime {
    pub(crate) fn check(&self) -> Result<()> {
        if !(1..=MOST_THREADS).contains(&self.threads) {
            return Err(Error::usage(format!("--threads must be from 1 to {MOST_THREADS}")));
        }
        if self.memory < LEAST_MEMORY {
            return Err(Error::usage("--memory must be at least 1MiB; give it with a unit, as in 512MiB or 4GiB"));
        }
        Ok(())
    }

    pub(crate) fn workers(&self) -> usize {
        self.threads.min((self.memory / LEAST_MEMORY_PER_THREAD) as usize).max(1)
    }

    pub(crate) fn memory_per_worker(&self) -> usize {
        (self.memory / self.workers() as u64) as usize
    }
}

/// Hears how a job is going. It is called from many threads.
pub trait Observer: Send + Sync {
    /// A stage begins, with `total` units of work if that is known.
    fn stage(&self, _name: &str, _total: Option<u64>, _unit: Unit) {}
    /// That many more units of the current stage are done.
    fn advance(&self, _units: u64) {}
    /// Something was decided for the user, such as which columns hold the position.
    fn note(&self, _message: &str) {}
    /// The job goes on, but its answer may not be the one that the user wants.
    fn warn(&self, _message: &str) {}
}

/// What a stage's progress is counted in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// Bytes of input, as stored.
    Bytes,
    /// Rows.
    Rows,
    /// Timed queries of a benchmark.
    Queries,
}

pub(crate) struct Silence;

impl Observer for Silence {}
