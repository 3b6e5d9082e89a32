//! Goes through the partitions that a scan would.

use crate::error::Result;
use crate::parallel::{self, Emit};
use crate::query::Query;
use crate::query::condition::Condition;
use crate::query::matcher::Matcher;
use crate::query::route::{self, MOST_GROUPS_PER_TASK, Visit};
use crate::store::{Partition, Store};

/// The row groups of each of the scan's tasks in a partition. A task reads its own tables and footer.
pub type Tasks<'a> = std::slice::Chunks<'a, usize>;

pub fn run<T: Send>(
    query: &Query,
    store: &Store,
    conditions: &[Condition],
    work: impl Fn(&Partition, Tasks, Emit<T>) -> Result<()> + Sync,
    consume: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let matcher = Matcher::new(&query.areas, &query.options);
    let workers = query.runtime.waiting_workers(store.layout.root.parallelism());
    let (outlook, visits) = route::look_ahead(route::visits(store, conditions, &matcher), store, workers)?;
    let work = |visit: Result<Visit>, emit: Emit<T>| {
        let Visit { partition, groups } = visit?;
        work(&partition, groups.chunks(outlook.groups_per_task), emit)
    };
    parallel::stream(workers, MOST_GROUPS_PER_TASK, visits, work, consume)
}
