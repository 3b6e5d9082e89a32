//! The other end of a cluster: runs one task that was sent here.

use serde::de::DeserializeOwned;

use crate::build::{DistinctTask, MergeTask, RangeTask, RunTask};
use crate::erase::EraseTask;
use crate::error::{Error, ErrorKind, OrEncoding, Result};
use crate::job::{Job, Order, Task};
use crate::maintenance::{RereadTask, VerifyTask};
use crate::runtime::Runtime;
use crate::storage::Location;
use crate::store::Layout;

/// Runs a task that a [`Cluster`](crate::Cluster) was given, on this thread and in the memory that its plan gives it.
pub fn run_task(order: &str, runtime: &Runtime) -> Result<()> {
    let order = serde_json::from_str::<Order>(order).ok().filter(|order| order.version == env!("CARGO_PKG_VERSION"));
    let order =
        order.ok_or_else(|| Error::usage("a worker has another version of pointsieve; install the same on all"))?;
    let layout = Layout::new(Location::new(&order.root, runtime)?);
    let runtime = Runtime { threads: 1, ..runtime.clone() };
    if layout.plan(&order.writer).kind()?.is_none() {
        let remedy = "the store must be in a bucket, or on a disk that all the workers share";
        return Err(ErrorKind::NotFound.in_store(&layout.root, "a worker finds no build in progress there", remedy));
    }
    if !layout.has_plan(&order.writer, &order.plan)? {
        return Err(Error::overtaken(&layout.root, "meanwhile, this build has been resumed with other files"));
    }
    let job = Job::new(layout, order.writer.clone(), order.plan.clone(), &runtime)?;
    if job.is_recorded(&order.name)? {
        return Ok(());
    }
    match order.kind.as_str() {
        RunTask::KIND => run::<RunTask>(&order, &job),
        RereadTask::KIND => run::<RereadTask>(&order, &job),
        EraseTask::KIND => run::<EraseTask>(&order, &job),
        VerifyTask::KIND => run::<VerifyTask>(&order, &job),
        MergeTask::KIND => run::<MergeTask>(&order, &job),
        DistinctTask::KIND => run::<DistinctTask>(&order, &job),
        _ => run::<RangeTask>(&order, &job),
    }
}

fn run<T: Task + DeserializeOwned>(order: &Order, job: &Job) -> Result<()> {
    job.keep(&order.name, &serde_json::from_str::<T>(order.task.get()).encoding()?.run(job)?)
}
