//! Goes through the partitions and blocks that a scan would.

use crate::error::Result;
use crate::parallel::{self, Emit};
use crate::query::Query;
use crate::query::condition::Condition;
use crate::query::matcher::{Matcher, Plan};
use crate::query::store_scan::{MOST_GROUPS_PER_TASK, PARTITIONS_PLANNED_AHEAD, groups_per_task, may_hold_rows};
use crate::store::{BlockTable, Partition, Store};

/// A partition that the scan would open.
pub struct Visit {
    pub partition: Partition,
    groups: Vec<usize>,
    groups_per_task: usize,
}

impl Visit {
    /// The row groups of each of the scan's tasks, which reads its own tables and footer.
    pub fn tasks(&self) -> impl Iterator<Item = &[usize]> {
        self.groups.chunks(self.groups_per_task)
    }
}

pub fn run<T: Send>(
    query: &Query,
    store: &Store,
    conditions: &[Condition],
    work: impl Fn(&Visit, Emit<T>) -> Result<()> + Sync,
    consume: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let (matcher, workers) =
        (&Matcher::new(&query.areas, &query.options), query.runtime.waiting_workers(store.layout.root.parallelism()));
    let visit = |partition: Partition| {
        let touched = |group: &usize| matcher.may_match(&partition.groups[*group].extent);
        Visit { groups: (0..partition.groups.len()).filter(touched).collect(), partition, groups_per_task: 1 }
    };
    let mut visits =
        store.partitions(|summary| may_hold_rows(summary, conditions, matcher)).map(|partition| partition.map(visit));
    let ahead = visits.by_ref().take(PARTITIONS_PLANNED_AHEAD).collect::<Result<Vec<_>>>()?;
    let groups: usize = ahead.iter().map(|visit| visit.groups.len()).sum();
    let groups_per_task = groups_per_task(store, groups, workers);
    let work = |visit: Result<Visit>, emit: Emit<T>| match visit? {
        visit if visit.groups.is_empty() => Ok(()),
        visit => work(&Visit { groups_per_task, ..visit }, emit),
    };
    parallel::stream(workers, MOST_GROUPS_PER_TASK, ahead.into_iter().map(Ok).chain(visits), work, consume)
}

/// The blocks that may have a row in the answer.
pub fn wanted_blocks(table: &BlockTable, matcher: &mut Matcher) -> Vec<(usize, Plan)> {
    let wanted = table.blocks.iter().enumerate().filter_map(|(index, block)| {
        let plan = matcher.plan(&block.extent.bounds);
        (!plan.is_settled() || matcher.settled_counts(&plan, &block.extent).next().is_some()).then_some((index, plan))
    });
    wanted.collect()
}
