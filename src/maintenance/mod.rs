//! All that is done to a store after its builds.

mod compact;
mod delete;
mod deleted_meanwhile;
mod exclusions;
mod repair;
mod restore;
mod standing;
mod vacuum;
mod verify;

#[cfg(test)]
mod fault_tests;
#[cfg(test)]
mod model_tests;

pub use compact::{CompactOptions, CompactSummary, RereadTask, compact};
pub use delete::{DeleteOptions, DeleteSummary, delete};
pub use exclusions::{Exclusion, Exclusions, ExclusionsOptions, exclusions};
pub use restore::{RestoreSummary, restore};
pub use vacuum::{VacuumOptions, VacuumSummary, vacuum};
pub use verify::{Damage, Verdict, VerifyOptions, VerifyTask, verify};

use crate::error::{Error, Result};
use crate::job::Job;
use crate::runtime::Runtime;
use crate::store::{CommitKind, Manifest, Plan, Snapshot, Transaction};

/// A job that is never resumed: the digest in its plan would be a record of a condition's values.
fn fresh_job(transaction: &Transaction, runtime: &Runtime) -> Result<Job> {
    transaction.refuse_loss()?;
    transaction.clear_up_after_others(runtime)?;
    Job::resume_or_begin(transaction, Plan::default(), runtime)
}

/// Commits what `change` makes of the latest version, whichever that is by then.
fn commit(
    transaction: &Transaction,
    job: &Job,
    kind: CommitKind,
    mut change: impl FnMut(Snapshot) -> Result<Manifest>,
) -> Result<Snapshot> {
    let layout = &transaction.layout;
    let change = |latest: Option<Manifest>| {
        let latest = latest.ok_or_else(|| Error::overtaken(&layout.root, "meanwhile, the store has been removed"))?;
        change(Snapshot::new(layout.clone(), latest)?)
    };
    let manifest = job.carry_out(transaction, || transaction.commit(&job.writer, &job.spills, kind, change))?;
    Snapshot::new(layout.clone(), manifest)
}
