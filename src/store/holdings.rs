//! Which files some segments are made of. After a deletion, their names alone no longer tell.

use std::collections::HashSet;

use super::index::{self, Entry};
use super::layout::is_rewritten;
use super::{Layout, Snapshot, Written};
use crate::error::{ErrorKind, Result};

#[derive(Default)]
pub struct Holdings {
    /// With all the files that were written for them. The rules are among them.
    segments: HashSet<String>,
    /// The partitions of other segments that they list.
    partitions: HashSet<String>,
}

impl Holdings {
    pub fn of(store: &Snapshot) -> Result<Self> {
        let segments = &store.manifest.segments;
        let borrowers = store
            .with_segments(&Vec::from_iter(segments.iter().filter(|segment| !segment.referenced.is_empty()).cloned()));
        let partitions = borrowers.partitions(|_| true).map(|found| Ok(found?.file.clone())).collect::<Result<_>>()?;
        Ok(Self { segments: store.manifest.ids().cloned().collect(), partitions })
    }

    /// For a segment whose manifest may be only a stub by now.
    pub fn add_superseded(&mut self, id: &str, layout: &Layout) -> Result<()> {
        if !self.segments.insert(id.into()) || !is_rewritten(id) {
            return Ok(());
        }
        let name = |entry| if let Entry::Partition(partition) = entry { Some(partition.file.clone()) } else { None };
        let add = |entries: Vec<Entry>, _| self.partitions.extend(entries.into_iter().filter_map(name));
        match index::read_through(&layout.index(id), add) {
            // Then nobody can be reading it.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Damaged) => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    pub fn has_segment(&self, id: &str) -> bool {
        self.segments.contains(id)
    }

    pub fn has(&self, written: &Written) -> bool {
        !written.is_scaffolding()
            && (self.segments.contains(&written.segment) || self.partitions.contains(&*written.file.name()))
    }
}
