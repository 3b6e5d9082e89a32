//! Commits an earlier version again.

use std::collections::HashSet;
use std::path::Path;

use serde::Serialize;

use super::{commit, fresh_job};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::Runtime;
use crate::storage::Location;
use crate::store::{CommitKind, Manifest, RuleKind, Snapshot, StoreInfo, Transaction};

/// What a restore did. It serialises as the JSON of `pointsieve restore`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RestoreSummary {
    /// The store as it now is.
    #[serde(flatten)]
    pub store: StoreInfo,
    /// The version that it now equals.
    pub restored_version: u64,
    /// The rows that it had just before.
    pub rows_before: u64,
    /// Whether standing deletions that were made since that version have been undone with the rest.
    pub undid_standing_deletions: bool,
}

/// Makes a store what it was at an earlier version, rules and all, by a new commit that copies no rows.
///
/// That works until a [`vacuum`](crate::vacuum) has removed the version's files.
pub fn restore(store: impl AsRef<Path>, version: u64, runtime: &Runtime) -> Result<RestoreSummary> {
    runtime.check()?;
    let root = Location::new(store, runtime)?;
    Snapshot::require(&root, None)?;
    let transaction = Transaction::begin_from(&root, Some(version))?;
    let job = fresh_job(&transaction, runtime)?;
    if transaction.is_vacuum_at_work()? {
        return Err(Error::overtaken(&root, "a vacuum is at work there, and may be removing that version's files"));
    }
    let before = transaction.snapshot()?;
    let earlier = before.at_version(version)?;
    require_files(&earlier, version)?;
    let store = commit(&transaction, &job, CommitKind::Restore, |latest| {
        // Its user has not seen what was committed meanwhile, and cannot have meant to undo that.
        if !latest.manifest.ids().eq(before.manifest.ids()) {
            return Err(Error::overtaken(&root, "meanwhile, another writer has committed there"));
        }
        Ok(Manifest { abandoned: Vec::new(), ..Manifest::clone(&earlier.manifest) })
    })?;
    let mut deletions = before.manifest.rules.iter().filter(|rule| rule.kind != RuleKind::Build);
    Ok(RestoreSummary {
        undid_standing_deletions: deletions.any(|rule| !store.manifest.rules.contains(rule)),
        store: store.info(),
        restored_version: version,
        rows_before: before.extent().rows,
    })
}

/// A vacuum that was stopped may have removed only some.
fn require_files(earlier: &Snapshot, version: u64) -> Result<()> {
    let layout = &earlier.layout;
    let present: HashSet<_> = layout.written_files()?.iter().map(|written| written.file.name().into_owned()).collect();
    let rules = earlier.manifest.rules.iter().map(|rule| Ok(layout.rule(&rule.id).name().into_owned()));
    for name in earlier.partitions(|_| true).map(|partition| Ok::<_, Error>(partition?.file.clone())).chain(rules) {
        if !present.contains(&name?) {
            let problem = format!("a vacuum has removed some of the files of its version {version}");
            return Err(ErrorKind::NotFound.in_store(&layout.root, problem, "choose another from pointsieve history"));
        }
    }
    Ok(())
}
