//! The partitions, row groups and blocks that a query has to look at, for the scan and for whatever predicts it.

use std::sync::Arc;

use super::condition::Condition;
use super::matcher::{Matcher, Plan};
use crate::error::Result;
use crate::store::{BlockTable, Partition, Store, Summary};

/// This much of the index is walked before any work, to size the tasks and the progress bar.
const PARTITIONS_PLANNED_AHEAD: usize = 4096;
/// A task's result waits in memory for its turn, so tasks are short.
pub const MOST_GROUPS_PER_TASK: usize = 5;

/// One or more row groups of a partition.
pub struct Visit {
    pub partition: Arc<Partition>,
    pub groups: Vec<usize>,
}

impl Visit {
    pub fn rows(&self) -> u64 {
        self.groups.iter().map(|&group| self.partition.groups[group].extent.rows).sum()
    }
}

/// A visit for each partition that may hold a match, in order.
pub fn visits<'a>(
    store: &'a Store,
    conditions: &'a [Condition],
    matcher: &'a Matcher,
) -> impl Iterator<Item = Result<Visit>> + Send {
    let may_hold_rows = move |summary: &Summary| {
        conditions.iter().all(|condition| condition.may_hold(summary.columns.get(&condition.column)))
            && matcher.may_match(&summary.extent)
    };
    let visit = move |partition: Partition| {
        let is_touched = |group: &usize| matcher.may_match(&partition.groups[*group].extent);
        let groups: Vec<_> = (0..partition.groups.len()).filter(is_touched).collect();
        (!groups.is_empty()).then(|| Visit { partition: Arc::new(partition), groups })
    };
    store.partitions(may_hold_rows).filter_map(move |partition| partition.map(visit).transpose())
}

/// What the first visits tell of the work.
pub struct Outlook {
    /// The row groups and the rows of all the visits, if those are few enough to be known.
    pub total: Option<(usize, u64)>,
    /// On an object store, the groups of a task share their requests for tables and the footer.
    pub groups_per_task: usize,
}

/// Gives all the visits back.
pub fn look_ahead(
    mut visits: impl Iterator<Item = Result<Visit>> + Send,
    store: &Store,
    workers: usize,
) -> Result<(Outlook, impl Iterator<Item = Result<Visit>> + Send)> {
    let ahead = visits.by_ref().take(PARTITIONS_PLANNED_AHEAD).collect::<Result<Vec<_>>>()?;
    let groups: usize = ahead.iter().map(|visit| visit.groups.len()).sum();
    let least_per_task = if store.layout.root.is_remote() { 3 } else { 1 };
    let outlook = Outlook {
        total: (ahead.len() < PARTITIONS_PLANNED_AHEAD).then(|| (groups, ahead.iter().map(Visit::rows).sum())),
        groups_per_task: (groups / (8 * workers)).clamp(least_per_task, MOST_GROUPS_PER_TASK),
    };
    Ok((outlook, ahead.into_iter().map(Ok).chain(visits)))
}

/// The blocks that may have a row in the answer.
pub fn wanted_blocks(table: &BlockTable, matcher: &mut Matcher) -> Vec<(usize, Plan)> {
    let wanted = table.blocks.iter().enumerate().filter_map(|(index, block)| {
        let plan = matcher.plan(&block.extent.bounds);
        (!plan.is_settled() || matcher.settled_counts(&plan, &block.extent).next().is_some()).then_some((index, plan))
    });
    wanted.collect()
}
