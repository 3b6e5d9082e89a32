//! What a job may use, and whom it tells how it is going.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use crate::error::{Error, Result, refuse_any};
use crate::parallel::lock;
use crate::scratch::ScratchFolder;

/// Below this, the program itself outweighs its budget.
const MIN_MEMORY: u64 = 1 << 20;
/// A thread with less than this would spend its time on tiny runs.
const MIN_MEMORY_PER_THREAD: u64 = 16 << 20;
const MAX_WAITING_THREADS: usize = 128;
const MAX_THREADS: usize = 1024;

/// The threads, memory and scratch space that a job may use.
#[derive(Clone)]
#[non_exhaustive]
pub struct Runtime {
    /// How many threads work at once. Fewer are used if `memory` cannot feed them. Default: one per core.
    pub threads: usize,
    /// The bytes of rows to hold at once, over all threads. Default: 1 GiB, or 128 MiB a core if that is more.
    pub memory: u64,
    /// Where a sort spills. It may be in a bucket. Default: inside the store for a build on a disk, else the system's temporary folder.
    pub temp_dir: Option<PathBuf>,
    /// Who hears of progress and warnings. Default: warnings are printed on standard error.
    pub observer: Arc<dyn Observer>,
    /// How to reach buckets, of any cloud.
    pub s3: S3Options,
    /// Stops the job when it is raised.
    pub interrupt: Interrupt,
    pub(crate) cluster: Option<Arc<dyn Cluster>>,
    /// False where conditions come from a request, which must name no file.
    pub(crate) reads_lists: bool,
    /// The folder that its temporary files share while there are any, with the one that it was made in.
    pub(crate) scratch: Arc<Mutex<(PathBuf, Weak<ScratchFolder>)>>,
    #[cfg(test)]
    pub(crate) faults: Option<Arc<crate::storage::faulty::Faults>>,
}

/// How to reach S3, Google Cloud Storage and Azure. By default, each cloud's usual variables and files say that.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct S3Options {
    /// Send no credentials, as for a public bucket.
    pub no_sign_request: bool,
    /// Ask the cloud's instance metadata service for credentials. Without this, it is never contacted.
    pub instance_role: bool,
    /// Values that take the place of environment variables, such as `AWS_PROFILE` or `AZURE_STORAGE_ACCOUNT_KEY`.
    pub variables: BTreeMap<String, String>,
}

/// A flag that stops a job from any thread. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicBool>, Option<Arc<Interrupt>>);

impl Interrupt {
    /// The job soon fails with [`Error::Interrupted`]. A build keeps its finished work for the next run.
    pub fn raise(&self) {
        self.0.store(true, Relaxed);
    }

    /// Lets what was interrupted be run again.
    pub fn lower(&self) {
        self.0.store(false, Relaxed);
    }

    /// Fails if it is raised.
    pub fn check(&self) -> Result<()> {
        if self.0.load(Relaxed) { Err(Error::Interrupted) } else { self.1.iter().try_for_each(|outer| outer.check()) }
    }

    /// A flag for one part of the job, which this one raises too.
    pub(crate) fn inner(&self) -> Self {
        Self(Arc::default(), Some(Arc::new(self.clone())))
    }
}

/// Other machines that share the job's storage, and can run its tasks.
pub trait Cluster: Send + Sync {
    /// How many tasks run at once.
    fn slots(&self) -> usize;
    /// Has each task given to [`run_task`](crate::run_task) at least once, and returns when all have ended.
    fn run(&self, tasks: Vec<String>) -> Result<()>;
}

impl Default for Runtime {
    fn default() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            threads,
            memory: (threads as u64 * (128 << 20)).max(1 << 30),
            temp_dir: None,
            observer: Arc::new(StandardError),
            s3: S3Options::default(),
            interrupt: Interrupt::default(),
            cluster: None,
            reads_lists: true,
            scratch: Arc::default(),
            #[cfg(test)]
            faults: None,
        }
    }
}

impl Runtime {
    /// Has builds and compactions run on a cluster, with `memory` for each task.
    pub fn on_cluster(self, cluster: Arc<dyn Cluster>) -> Self {
        // The client only waits on storage, so its threads need no cores.
        const CLIENT_THREADS: usize = 8;
        let threads = if self.memory >= MIN_MEMORY_PER_THREAD { CLIENT_THREADS } else { 1 };
        Self { threads, memory: self.memory * threads as u64, cluster: Some(cluster), ..self }
    }

    /// For work whose progress and warnings the user has no use for.
    pub(crate) fn silenced(&self) -> Self {
        Self { observer: Arc::new(Silence), ..self.clone() }
    }

    /// A change to a store goes on past warnings only by force.
    pub(crate) fn stop_at(&self, warnings: &[String], at: impl std::fmt::Display, force: bool) -> Result<()> {
        if !force {
            return Error::if_warned(at, warnings);
        }
        warnings.iter().for_each(|warning| self.observer.warn(warning));
        Ok(())
    }

    /// For work whose warnings are to be weighed. They are passed on too.
    pub(crate) fn overheard(&self) -> (Self, Arc<Warnings>) {
        let warnings = Arc::new(Warnings { heard: Mutex::default(), observer: self.observer.clone() });
        (Self { observer: warnings.clone(), ..self.clone() }, warnings)
    }

    /// For work inside a task, which is to keep to the task's thread also on an object store.
    pub(crate) fn serial(&self) -> Self {
        Self { threads: 1, memory: self.memory.min(MIN_MEMORY_PER_THREAD), ..self.silenced() }
    }

    /// Where temporary files go; with `must_be_local`, on this machine even if spills go to a bucket.
    pub(crate) fn temp_folder(&self, must_be_local: bool) -> PathBuf {
        let will_do = |folder: &PathBuf| !(must_be_local && folder.to_string_lossy().contains("://"));
        self.temp_dir.clone().filter(will_do).unwrap_or_else(std::env::temp_dir)
    }

    /// A new folder on this machine, which goes when it is dropped.
    pub(crate) fn scratch_folder(&self) -> Result<ScratchFolder> {
        let parent = self.temp_folder(true);
        ScratchFolder::new(&parent).map_err(|error| Error::io("write in", parent.display(), error))
    }

    /// One for files with names of their own. There may be thousands, and each folder keeps a file open.
    pub(crate) fn shared_scratch(&self) -> Result<Arc<ScratchFolder>> {
        let parent = self.temp_folder(true);
        let mut shared = lock(&self.scratch);
        let known = shared.1.upgrade().filter(|_| shared.0 == parent);
        let folder = known.map_or_else(|| self.scratch_folder().map(Arc::new), Ok)?;
        *shared = (parent, Arc::downgrade(&folder));
        Ok(folder)
    }

    /// Fails if the threads or the memory are out of range.
    pub fn check(&self) -> Result<()> {
        refuse_any(&[
            (!(1..=MAX_THREADS).contains(&self.threads), &format!("‹threads› must be from 1 to {MAX_THREADS}")),
            (self.memory < MIN_MEMORY, "‹memory› must be at least 1MiB; give it with a unit, as in 512MiB or 4GiB"),
        ])
    }

    pub(crate) fn workers(&self) -> usize {
        self.threads.min((self.memory / MIN_MEMORY_PER_THREAD) as usize).max(1)
    }

    /// Threads for work that waits on storage that wants `parallelism` requests from each.
    pub(crate) fn waiting_workers(&self, parallelism: usize) -> usize {
        let threads = (self.threads * parallelism).min(MAX_WAITING_THREADS).max(self.threads);
        Self { threads, ..self.clone() }.workers()
    }

    pub(crate) fn memory_per_worker(&self) -> usize {
        (self.memory / self.workers() as u64) as usize
    }
}

/// Hears how a job is going. It is called from many threads. Messages may name [settings](crate::Setting).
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

struct Silence;

impl Observer for Silence {}

struct StandardError;

impl Observer for StandardError {
    fn warn(&self, message: &str) {
        // If nobody reads it, the job goes on.
        let _ = writeln!(std::io::stderr(), "pointsieve: warning: {}", crate::words::printable(message));
    }
}

pub struct Warnings {
    heard: Mutex<Vec<String>>,
    observer: Arc<dyn Observer>,
}

impl Warnings {
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.heard))
    }
}

impl Observer for Warnings {
    fn stage(&self, name: &str, total: Option<u64>, unit: Unit) {
        self.observer.stage(name, total, unit);
    }

    fn advance(&self, units: u64) {
        self.observer.advance(units);
    }

    fn note(&self, message: &str) {
        self.observer.note(message);
    }

    fn warn(&self, message: &str) {
        lock(&self.heard).push(message.into());
        self.observer.warn(message);
    }
}
