//! One attempt at a job: beginning or resuming it, and what is kept if it fails.

use std::path::PathBuf;

use twox_hash::XxHash3_64;

use super::Job;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::Runtime;
use crate::storage::Location;
use crate::store::{Manifest, PUBLISH, Plan, Transaction, Written};

/// Where a job spills, if not in the store.
fn spill_folder(transaction: &Transaction, runtime: &Runtime) -> Result<Option<PathBuf>> {
    let is_elsewhere = runtime.temp_dir.is_some() || (transaction.layout.root.is_remote() && runtime.cluster.is_none());
    is_elsewhere.then(|| Ok(Location::new(runtime.temp_folder(false), runtime)?.absolute())).transpose()
}

/// The same for jobs that would write the same files. `work` is `None` for one that cannot be repeated.
pub fn digest(transaction: &Transaction, work: Option<String>, runtime: &Runtime) -> Result<String> {
    let circumstances = (env!("CARGO_PKG_VERSION"), spill_folder(transaction, runtime)?, runtime.cluster.is_some());
    let hash = |work| format!("{:016x}", XxHash3_64::oneshot(format!("{work} {circumstances:?}").as_bytes()));
    Ok(work.map_or_else(String::new, hash))
}

impl Job {
    /// An unfinished job with the digest of `wanted`, if this machine has the memory for its tasks; or else a new one.
    /// Its plan is the old one, which may be for other files.
    pub fn resume_or_begin(transaction: &Transaction, wanted: Plan, runtime: &Runtime) -> Result<Self> {
        let Transaction { layout, manifest, plans, .. } = transaction;
        let is_open = |(writer, plan): &&(String, Plan)| {
            !wanted.digest.is_empty()
                && !plan.digest.is_empty()
                && !manifest.iter().any(|manifest| manifest.accounts_for(writer))
        };
        let mut unfinished = Vec::from_iter(plans.iter().filter(is_open));
        unfinished.sort_by_key(|(_, plan)| plan.files != wanted.files);
        let mut passed_over = false;
        for (writer, plan) in unfinished {
            // A commit of other files may still be on its way.
            let may_change =
                || Ok::<_, Error>(!transaction.is_alive(writer)? && layout.index(writer).kind()?.is_none());
            let fits = plan.digest == wanted.digest && plan.task_memory as u64 <= runtime.memory;
            if fits && transaction.take_over(writer, plan)? && (plan.files == wanted.files || may_change()?) {
                let mut job = Self::new(layout.clone(), writer.clone(), plan.clone(), runtime)?;
                runtime.observer.note(&format!("resuming the unfinished work in {}", layout.root));
                return job.inherit().map(|()| job);
            }
            passed_over |= plan.is_compaction == wanted.is_compaction;
        }
        if passed_over {
            runtime
                .observer
                .note("starting afresh: the unfinished work there is another command's, or is still going on");
        }
        let plan = Plan {
            segment: transaction.last_version() + 1,
            temp_dir: spill_folder(transaction, runtime)?,
            task_memory: runtime.memory_per_worker(),
            workers: runtime.cluster.as_ref().map_or(runtime.workers(), |cluster| cluster.slots().max(1)),
            ..wanted
        };
        Self::new(layout.clone(), transaction.id.clone(), plan, runtime)
    }

    /// Runs `work`, which ends in a commit, and leaves the folder fit for whoever comes next.
    pub fn carry_out(&self, transaction: &Transaction, work: impl FnOnce() -> Result<Manifest>) -> Result<Manifest> {
        let Self { layout, writer, plan, runtime, .. } = self;
        let finish = |manifest: Manifest| {
            // Before the clearing up, as the plan tells the same command, run again, that it has committed.
            layout.publish_log(&*runtime.observer).or_else(|_| layout.publish_log(&*runtime.observer)).map_err(
                |error| {
                    let problem =
                        format!("the change is committed, but other engines do not see it in the Delta log: {error}");
                    ErrorKind::Unfinished.in_store(
                        &layout.root,
                        problem,
                        format!("do not repeat the change, but {PUBLISH}"),
                    )
                },
            )?;
            let clearing = match manifest.has_files_of(writer) {
                true => transaction.clear_up(writer, &manifest, runtime),
                false => transaction.roll_back(writer, runtime),
            };
            if let Err(error) = clearing {
                runtime.observer.warn(&format!("the store is complete, but needs a vacuum: {error}"));
            }
            Ok(manifest)
        };
        let blame_vacuum = |error: Error| {
            let is_given_up = error.is_not_found() && transaction.is_given_up(writer, &self.spills).unwrap_or(false);
            if is_given_up { transaction.given_up() } else { error }
        };
        let error = match transaction.announce(writer, plan, &self.spills).and_then(|()| work().map_err(blame_vacuum)) {
            Ok(manifest) => return finish(manifest),
            Err(error) => error,
        };
        match transaction.latest() {
            // The reply to the commit was lost, or the same command, run twice at once, has finished first.
            Ok((_, Some(latest))) if latest.has_files_of(writer) || latest.commit == *writer => return finish(latest),
            Ok(_) => {}
            Err(_) => return Err(error),
        }
        let is_resumed = transaction.plans.iter().any(|(earlier, _)| earlier == writer);
        let is_spoiled = matches!(&error, Error::Io { source, .. } if source.kind() == std::io::ErrorKind::InvalidData);
        // A commit that timed out on its way to an object store may still arrive, so its files must stay.
        let is_own_index = |file: &Written| file.writer == *writer && !file.is_scaffolding();
        let may_have_index = || layout.private_files().map_or(true, |files| files.iter().any(is_own_index));
        let is_in_doubt = || layout.root.is_remote() && error.may_pass() && may_have_index();
        // What cannot be removed now, a vacuum removes.
        if is_spoiled && !plan.digest.is_empty() {
            let _ = self.spills.remove_tree();
        } else if error.may_pass() && !plan.digest.is_empty() && (is_resumed || self.has_records()) {
            let remedy = "run the same command to go on, or free its space by a vacuum with ‹older_than=0s›";
            runtime.observer.warn(&format!("the work done so far is kept in {}: {remedy}", layout.root));
        } else if !is_in_doubt() {
            let _ = transaction.roll_back(writer, runtime);
        }
        Err(error)
    }
}
