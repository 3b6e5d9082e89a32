//! What each commit did, which is kept for ever.

use std::time::SystemTime;

use serde::{Deserialize, Serialize, Serializer};

use super::Store;
use super::format::{Stub, Version};
use crate::error::Result;
use crate::parallel;

/// What a commit did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CommitKind {
    /// It made the store.
    Build,
    /// It added rows.
    Append,
    /// It put other rows in the place of all.
    Overwrite,
    /// It merged segments.
    Compact,
    /// It removed rows.
    Delete,
    /// It removed rows and added others.
    Replace,
    /// It brought an earlier version back.
    Restore,
    /// It lifted rules.
    Lift,
    /// It gave up unfinished work, or found that no file holds deleted rows any more.
    Vacuum,
    /// It adopted segments whose manifests were lost.
    Repair,
    /// The release that made it did not say. Its rows are only the difference in the store's.
    #[serde(other)]
    Unknown,
}

/// One version of a store. It serialises as an entry in the JSON of `pointsieve history`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Commit {
    /// Counts from 1.
    pub version: u64,
    /// When it was made. In JSON, this is ISO 8601 in UTC.
    #[serde(serialize_with = "in_iso_8601")]
    pub time: SystemTime,
    /// What it did.
    pub kind: CommitKind,
    /// The rows that it added.
    pub rows_added: u64,
    /// The rows that it removed.
    pub rows_removed: u64,
    /// The rows in the store afterwards.
    pub rows: u64,
}

fn in_iso_8601<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    let seconds = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    let time = chrono::DateTime::from_timestamp(seconds as i64, 0).unwrap_or_default();
    serializer.serialize_str(&time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true))
}

/// As a manifest records it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Change {
    pub kind: CommitKind,
    /// A copy of the store would change its files' own times.
    pub time: SystemTime,
    pub added: u64,
    pub removed: u64,
    /// The version that it brought back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored: Option<u64>,
}

impl Change {
    /// With nothing to it but the store's rows before and after.
    pub fn between(kind: CommitKind, before: u64, after: u64) -> Self {
        let added = after.saturating_sub(before);
        Self { kind, time: SystemTime::now(), added, removed: before.saturating_sub(after), restored: None }
    }
}

impl Store {
    /// The commits that have led to this version, oldest first. Those whose manifests are lost are left out.
    pub fn history(&self) -> Result<Vec<Commit>> {
        let layout = &self.snapshot.layout;
        let read = |version: u64| {
            Ok(match layout.version(version)? {
                Some(Version::Whole(manifest)) => Some((version, layout.stub_of(version, &manifest, None)?)),
                Some(Version::Stub(stub)) => Some((version, stub)),
                None => None,
            })
        };
        let versions = Vec::from_iter(1..=layout.latest_version()?.unwrap_or(0));
        let mut commits = Vec::<Commit>::new();
        let mut earlier_segments = 0;
        for (version, stub) in parallel::map(layout.root.parallelism(), versions, read)?.into_iter().flatten() {
            let Stub { commit, committed, rows, segments, change, .. } = stub;
            let before = commits.last().map_or(0, |last| last.rows);
            let Change { kind, time, added, removed, .. } = change.unwrap_or_else(|| {
                let kind = match earlier_segments {
                    _ if version == 1 => CommitKind::Build,
                    1.. if segments == earlier_segments + 1 => CommitKind::Append,
                    _ if segments < earlier_segments && rows == before => CommitKind::Compact,
                    _ => CommitKind::Unknown,
                };
                Change { time: committed, ..Change::between(kind, before, rows) }
            });
            commits.push(Commit { version, time, kind, rows_added: added, rows_removed: removed, rows });
            earlier_segments = segments;
            if commit == self.snapshot.commit() {
                break;
            }
        }
        Ok(commits)
    }
}
