//! Finds the latest version with no listing, and keeps the past ones small.
//!
//! A version's file is never removed, or a slow writer could commit into the past. But once nothing can need it whole,
//! a stub takes its place, with none of the users' values in it.

use std::time::SystemTime;

use super::format::{self, Stub, Version};
use super::{Layout, Manifest};
use crate::error::{ErrorKind, Result};

/// So many of the newest stay whole, for a repair to start from if the last is lost.
pub const WHOLE_VERSIONS: u64 = 3;

/// What is known of any version.
pub struct Past {
    /// The ids of its sets; at least of those that are not in the next.
    pub sets: Vec<String>,
    pub committed: SystemTime,
}

impl Layout {
    /// The latest version's number and file, and the requests that they took. `None` if only a listing can tell.
    pub(super) fn latest_by_copy(&self) -> Result<Option<(u64, Vec<u8>, u64)>> {
        let is_remote = self.root.is_remote();
        // To those who may not list a bucket, S3 denies what is missing.
        let if_there = |read: Result<Vec<u8>>| match read {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Access) || !is_remote => Ok(None),
            read => read.map(Some),
        };
        let Some(mut bytes) = if_there(self.latest_copy().read())? else { return Ok(None) };
        let Some(copied) = format::number_of(&bytes) else { return Ok(None) };
        // The copy is made after the commit, and a slow writer may even put back an older one.
        let mut version = copied;
        // A web server may answer any path with something.
        let is_manifest = |bytes: &Vec<u8>| !self.root.is_web() || bytes.starts_with(b"{\"format_version\"");
        while let Some(next) = if_there(self.manifest(version + 1).read())?.filter(is_manifest) {
            version += 1;
            bytes = next;
        }
        // On a disk it costs nothing to see that the manifest itself is not lost.
        let bytes = if is_remote || version > copied { Some(bytes) } else { if_there(self.manifest(version).read())? };
        Ok(bytes.map(|bytes| (version, bytes, 2 + version - copied)))
    }

    /// Where there is no listing: the numbers have no gaps, so doubling and then halving finds the last.
    pub(super) fn latest_by_asking(&self) -> Result<Option<u64>> {
        let is_there = |version| match self.version(version) {
            Err(error) if error.kind() == ErrorKind::Access => Ok(false),
            found => found.map(|found| found.is_some()),
        };
        let mut present = 0;
        let mut absent = 1;
        while absent < u32::MAX.into() && is_there(absent)? {
            present = absent;
            absent *= 2;
        }
        while absent - present > 1 {
            let middle = present.midpoint(absent);
            *(if is_there(middle)? { &mut present } else { &mut absent }) = middle;
        }
        Ok((present > 0).then_some(present))
    }

    /// `None` if it is missing or damaged.
    pub(super) fn version(&self, version: u64) -> Result<Option<Version>> {
        let file = self.manifest(version);
        match file.read().and_then(|bytes| format::decode_any(&bytes, &file)) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Damaged) => Ok(None),
            version => version.map(Some),
        }
    }

    /// `None` if it is missing or damaged.
    pub(super) fn past(&self, version: u64) -> Result<Option<Past>> {
        Ok(match self.version(version)? {
            Some(Version::Whole(manifest)) => {
                Some(Past { sets: set_ids(&manifest), committed: self.manifest(version).stamp()?.modified })
            }
            Some(Version::Stub(stub)) => Some(Past { sets: stub.dropped, committed: stub.committed }),
            None => None,
        })
    }

    /// Puts stubs in the place of that version and those before it: back to the first stub, or with `is_thorough` all.
    pub(super) fn retire(&self, last: u64, is_thorough: bool) -> Result<()> {
        let mut later = self.sound_manifest(last + 1)?.as_ref().map(set_ids).unwrap_or_default();
        for version in (1..=last).rev() {
            let manifest = match self.version(version)? {
                Some(Version::Whole(manifest)) => manifest,
                _ if is_thorough => {
                    later.clear();
                    continue;
                }
                _ => break,
            };
            self.manifest(version).write(&format::encode_stub(&self.stub_of(version, &manifest, &later)?, version)?)?;
            later = set_ids(&manifest);
        }
        Ok(())
    }

    /// `later` are the sorted ids of the next version's sets.
    pub(super) fn stub_of(&self, version: u64, manifest: &Manifest, later: &[String]) -> Result<Stub> {
        Ok(Stub {
            commit: manifest.commit.clone(),
            committed: self.manifest(version).stamp()?.modified,
            rows: manifest.rows(),
            sets: manifest.sets.len() as u64,
            dropped: set_ids(manifest).into_iter().filter(|id| later.binary_search(id).is_err()).collect(),
            change: manifest.change,
        })
    }

    /// The last version that has a set which `latest` lacks, if it is still whole.
    pub(super) fn last_with_other_sets(&self, latest: u64, manifest: &Manifest) -> Result<Option<u64>> {
        for version in (latest.saturating_sub(WHOLE_VERSIONS).max(1)..latest).rev() {
            if self.past(version)?.is_some_and(|past| past.sets.iter().any(|id| !manifest.has_set(id))) {
                return Ok(Some(version));
            }
        }
        Ok(None)
    }
}

fn set_ids(manifest: &Manifest) -> Vec<String> {
    let mut ids: Vec<_> = manifest.sets.iter().map(|set| set.id.clone()).collect();
    ids.sort_unstable();
    ids
}
