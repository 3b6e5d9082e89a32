//! Takes up an unfinished build whose files have changed since: the runs of those that are the same are kept.

use std::collections::HashSet;

use super::runs::{PIECE, RunReport};
use crate::error::Result;
use crate::input::tasks::Message;
use crate::job::Job;
use crate::parallel;
use crate::store::{Transaction, Written};

/// Gives up all that was made of the old files together: merged runs and partitions.
pub fn keep_only_runs(job: &mut Job, transaction: &Transaction) -> Result<()> {
    let (pieces, later): (Vec<_>, Vec<_>) = job.inherited().cloned().partition(|name| name.starts_with(PIECE));
    if !later.is_empty() {
        // A merge removes the runs that it has taken.
        let present: HashSet<_> = job.spills.list()?.iter().map(|(file, _)| file.name().into_owned()).collect();
        let is_there = |message: &Message<RunReport>| match message {
            Message::Output(RunReport::Run(run)) => run.run_parts.iter().all(|part| present.contains(&part.name)),
            _ => true,
        };
        let spent = |name: String| {
            let messages: Option<Vec<_>> = serde_json::from_slice(&job.record(&name).read()?).ok();
            Ok(messages.is_none_or(|messages| !messages.iter().all(is_there)).then_some(name))
        };
        let spent = Vec::from_iter(parallel::map(job.spills.parallelism(), pieces, spent)?.into_iter().flatten());
        job.disown(&spent)?;
        job.disown(&later)?;
    }
    transaction.remove(&job.writer, |file: &Written| !file.is_scaffolding(), &job.runtime)
}
