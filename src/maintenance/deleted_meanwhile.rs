//! Puts a compaction's segment in the place of those that it was made of, without the rows that have been deleted since.

use std::collections::BTreeSet;

use crate::erase::{Criteria, Rewriter, told_to};
use crate::error::{Error, OrEncoding, Result};
use crate::job::Job;
use crate::store::{CommitKind, Manifest, Segment, Snapshot, Transaction};

pub struct Merged<'a> {
    job: &'a Job,
    transaction: &'a Transaction,
    /// Those that it was made of, and those that deletions have made of them.
    replaced: BTreeSet<String>,
    /// One, as the deletions so far have left it.
    segments: Vec<Segment>,
    commits_seen: u64,
    next_number: usize,
}

impl<'a> Merged<'a> {
    pub fn new(job: &'a Job, transaction: &'a Transaction, ids: &[String], merged: Segment) -> Self {
        let replaced = ids.iter().cloned().collect();
        Self { job, transaction, replaced, segments: vec![merged], commits_seen: 0, next_number: 1 }
    }

    /// `forms` says how its partitions hold their values, which counts if there are no others.
    pub fn put_into(&mut self, mut latest: Manifest, forms: &Manifest) -> Result<Manifest> {
        let store = Snapshot::new(self.job.layout.clone(), latest.clone())?;
        let is_known = |segment: &&Segment| self.transaction.manifest.iter().any(|base| base.has_segment(&segment.id));
        let rewritten = latest.segments.iter().filter(|segment| segment.is_rewritten() && !segment.is_tombstone());
        for segment in rewritten.filter(|segment| !is_known(segment)) {
            let earlier = store.with_segments(std::slice::from_ref(segment)).inputs()?.replaces.unwrap_or_default();
            self.replaced.extend((!earlier.is_disjoint(&self.replaced)).then(|| segment.id.clone()));
        }
        let place = latest.segments.iter().position(|segment| self.replaced.contains(&segment.id)).unwrap_or(0);
        let old = Vec::from_iter(latest.segments.extract_if(.., |segment| self.replaced.contains(&segment.id)));
        if latest.segments.iter().all(Segment::is_tombstone) {
            (latest.exact_decimals, latest.milliseconds) = (forms.exact_decimals, forms.milliseconds.clone());
        }
        if old.len() < self.replaced.len() {
            self.catch_up(&latest)?;
        }
        let rows = |segments: &[Segment]| segments.iter().map(|segment| segment.extent().rows).sum::<u64>();
        if rows(&old) != rows(&self.segments) {
            return Err(self.overtaken());
        }
        latest.segments.splice(place..place, self.segments.clone());
        Ok(latest)
    }

    /// Every deletion since it began was for all the store, and so for its rows too.
    fn catch_up(&mut self, latest: &Manifest) -> Result<()> {
        let Self { job, transaction, .. } = *self;
        let commits = transaction.commits_after(transaction.version + self.commits_seen)?;
        // Any that are newer than `latest` wait for the next try.
        let count =
            commits.iter().position(|(writer, _)| *writer == latest.commit).map_or(commits.len(), |last| last + 1);
        for (writer, kind) in commits.into_iter().take(count) {
            use CommitKind::*;
            if !matches!(kind, Some(Append | Delete | Replace | Lift | Vacuum)) {
                return Err(self.overtaken());
            }
            self.commits_seen += 1;
            let told = match told_to(&job.layout, &job.writer, &writer).read() {
                Err(error) if error.is_not_found() => continue,
                told => told?,
            };
            let (criteria, (), _) = Criteria::decode(told).encoding()?;
            let mut rewriter = Rewriter::new(job, transaction, &criteria);
            (rewriter.next_number, rewriter.also_replaces) = (self.next_number, self.replaced.clone());
            self.segments = rewriter.apply(Manifest { segments: self.segments.clone(), ..latest.clone() })?.segments;
            self.next_number = rewriter.next_number;
        }
        Ok(())
    }

    fn overtaken(&self) -> Error {
        Error::overtaken(&self.job.layout.root, "meanwhile, another writer has compacted or replaced these segments")
    }
}
