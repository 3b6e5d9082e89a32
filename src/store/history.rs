//! Finds the latest version with no listing, and keeps the past ones small.
//!
//! A version's file is never removed, or a slow writer could commit into the past. But a stub, with none of the users'
//! values in it, takes its place once the next version tells all that it did, or a vacuum has removed its files.

use std::collections::HashSet;
use std::time::SystemTime;

use super::format::{self, Stub, Version};
use super::{Layout, Manifest};
use crate::error::{ErrorKind, Result};
use crate::parallel;

/// So many of the newest stay whole, for a repair to start from if the last is lost.
pub const WHOLE_VERSIONS: u64 = 3;

/// What is known of any version.
pub struct Past {
    /// The ids of its segments and rules; at least of those that are not in the next.
    pub segments: Vec<String>,
    pub committed: SystemTime,
}

impl Layout {
    /// The latest version's number and file, and the requests that they took. `None` if only a listing can tell.
    pub(super) fn latest_by_copy(&self) -> Result<Option<(u64, Vec<u8>, u64)>> {
        let Some(mut bytes) = self.read_if_there(&self.latest_copy())? else { return Ok(None) };
        let Some(copied) = format::number_of(&bytes) else { return Ok(None) };
        // The copy is made after the commit, and a slow writer or a cache may even give an older one.
        let mut version = copied;
        loop {
            match self.probe(version + 1)? {
                (Some(next), _) => (version, bytes) = (version + 1, next),
                (None, true) => return Ok(None),
                (None, false) => break,
            }
        }
        // On a disk it costs nothing to see that the manifest itself is not lost.
        let is_at_hand = self.root.is_remote() || version > copied;
        let bytes = if is_at_hand { Some(bytes) } else { self.read_if_there(&self.manifest(version))? };
        Ok(bytes.map(|bytes| (version, bytes, 3 + 2 * (version - copied))))
    }

    /// A version's file, and whether it has a receipt. On an object store the two take one wait.
    fn probe(&self, version: u64) -> Result<(Option<Vec<u8>>, bool)> {
        // A web server may answer any path with something.
        let is_manifest = |bytes: &Vec<u8>| !self.root.is_web() || bytes.starts_with(b"{\"format_version\"");
        std::thread::scope(|scope| {
            let asking = self.root.is_remote().then(|| scope.spawn(|| self.receipt(version)));
            let manifest = self.read_if_there(&self.manifest(version))?.filter(is_manifest);
            let receipt = match asking {
                Some(asking) => asking.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                None => self.receipt(version),
            };
            Ok((manifest, receipt?.is_some()))
        })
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
    pub fn past(&self, version: u64) -> Result<Option<Past>> {
        Ok(match self.version(version)? {
            Some(Version::Whole(manifest)) => Some(Past {
                segments: manifest.ids().cloned().collect(),
                committed: self.manifest(version).stamp()?.modified,
            }),
            Some(Version::Stub(stub)) => Some(Past { segments: stub.dropped, committed: stub.committed }),
            None => None,
        })
    }

    /// `None` if it is missing or damaged, or a vacuum has found its files gone.
    pub fn manifest_at(&self, version: u64) -> Result<Option<Manifest>> {
        let stub = match self.version(version)? {
            Some(Version::Whole(manifest)) => return Ok(Some(*manifest)),
            Some(Version::Stub(stub)) => stub,
            None => return Ok(None),
        };
        let step = self.root.parallelism();
        for first in (version + 1..).step_by(step) {
            for later in parallel::map(step, Vec::from_iter(first..first + step as u64), |later| self.version(later))? {
                match later {
                    Some(Version::Stub(later)) if later.dropped.is_empty() => {}
                    Some(Version::Whole(later)) => return Ok(stub.filled_from(*later)),
                    _ => return Ok(None),
                }
            }
        }
        Ok(None)
    }

    /// After a commit: puts a stub in the place of that version, if the next tells all that it did.
    pub(super) fn abridge(&self, version: u64) -> Result<()> {
        match self.sound_manifest(version)?.zip(self.sound_manifest(version + 1)?) {
            Some((manifest, later)) if manifest.is_start_of(&later) => self
                .manifest(version)
                .write(&format::encode_stub(&self.stub_of(version, &manifest, Some(&later))?, version)?),
            _ => Ok(()),
        }
    }

    /// Leaves no manifest before the `latest` with the values of rows or conditions that the store no longer has.
    /// The segments and rules that `is_kept` accepts still have their files.
    pub fn forget_versions(&self, latest: u64, manifest: &Manifest, is_kept: impl Fn(&str) -> bool) -> Result<()> {
        let is_intact = |earlier: &Manifest| {
            earlier.ids().all(|id| is_kept(id))
                && earlier.text_conditions().iter().all(|text| manifest.text_conditions().contains(text))
        };
        let mut stubs = Vec::new();
        let mut later = Some(manifest.clone());
        let mut is_later_intact = true;
        for version in (1..latest).rev() {
            let (own, is_whole) = match self.version(version)? {
                Some(Version::Whole(own)) => (Some(*own), true),
                Some(Version::Stub(stub)) => (later.take().and_then(|later| stub.filled_from(later)), false),
                None => (None, false),
            };
            let is_own_intact = own.as_ref().is_some_and(is_intact);
            let is_told_by_later = |own: &Manifest| {
                is_later_intact
                    && version + WHOLE_VERSIONS <= latest
                    && later.iter().any(|later| own.is_start_of(later))
            };
            match &own {
                Some(own) if is_whole && (!is_own_intact || is_told_by_later(own)) => {
                    stubs.push((version, self.stub_of(version, own, later.as_ref())?));
                }
                // It has been read from a version that is about to go.
                Some(own) if !is_whole && is_own_intact && !is_later_intact => {
                    self.manifest(version).write(&format::encode(own, version)?)?;
                }
                _ => {}
            }
            (later, is_later_intact) = (own, is_own_intact);
        }
        stubs
            .iter()
            .try_for_each(|(version, stub)| self.manifest(*version).write(&format::encode_stub(stub, *version)?))
    }

    pub(super) fn stub_of(&self, version: u64, manifest: &Manifest, next: Option<&Manifest>) -> Result<Stub> {
        let kept: HashSet<_> = next.into_iter().flat_map(Manifest::ids).collect();
        Ok(Stub {
            commit: manifest.commit.clone(),
            committed: self.manifest(version).stamp()?.modified,
            rows: manifest.rows(),
            segments: manifest.segments.len() as u64,
            dropped: manifest.ids().filter(|id| !kept.contains(id)).cloned().collect(),
            change: manifest.change,
        })
    }
}

impl Stub {
    /// The version that it stands for, from a later one that has only added to it.
    fn filled_from(self, mut later: Manifest) -> Option<Manifest> {
        later.segments.truncate(self.segments as usize);
        let is_right = self.dropped.is_empty() && later.rows() == self.rows;
        is_right.then_some(Manifest { commit: self.commit, change: self.change, ..later })
    }
}
