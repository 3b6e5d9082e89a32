//! The store: a manifest, a tree of boxes, and Parquet partitions with their block tables, as docs/format.md specifies.
//! A [`Snapshot`] is the only way to read one, and a [`Transaction`] the only way to change one.

mod blocks;
mod check;
mod columns;
mod delta;
mod description;
mod format;
mod history;
mod holdings;
mod index;
mod info;
mod inputs;
mod layout;
mod leases;
mod log;
mod manifest;
mod merging;
mod orphans;
mod pages;
mod reader;
mod receipts;
mod recovery;
mod rewrite;
mod rules;
mod snapshot;
mod soundness;
mod span;
#[cfg(any(test, feature = "benchmarks"))]
pub mod synthetic;
mod transaction;

mod walk;
mod writer;

use std::path::Path;
use std::sync::Arc;

pub use blocks::{Block, BlockTable};
pub use columns::StoreColumns;
pub use delta::{DeltaLog, PUBLISH};
pub use description::StoreDescription;
pub use format::{FORMAT, NUMBERED_FORMAT};
pub use holdings::Holdings;
pub use index::{Extent, Group, IndexWriter, Partition, Summary};
pub use info::StoreInfo;
pub use inputs::{Fingerprint, Inputs};
pub use layout::{Layout, Plan, Written, is_rewritten, origin_of, rewritten_id, writer_of};
pub use leases::{Holder, VACUUM};
pub use log::{Change, Commit, CommitKind};
pub use manifest::{Manifest, Remembered, RememberedReading, Segment, Size, Sizes};
pub use merging::segments_to_merge;
pub use orphans::{Loss, Orphan, REPAIR};
pub use reader::{Coordinates, PartitionReader};
pub use receipts::Lineage;
pub use recovery::Recovered;
pub use rules::{RuleFile, RuleKind};
pub use snapshot::Snapshot;
pub use soundness::MAX_GROUP_ROWS;
pub use span::Span;
pub use transaction::{Transaction, remove_written};
pub use writer::PartitionWriter;

use crate::error::{Error, ErrorKind, Result};
use crate::runtime::Runtime;
use crate::storage::{Location, Traffic};

/// One version of a store, which later commits do not change.
///
/// It keeps the parts of its index that queries have read. Clones share them, and any number of threads may use it.
#[derive(Clone)]
pub struct Store {
    pub(crate) snapshot: Snapshot,
    pub(crate) runtime: Runtime,
}

impl Store {
    /// Opens the latest version of the store in a folder. Its queries run with `runtime`.
    pub fn open(path: impl AsRef<Path>, runtime: &Runtime) -> Result<Self> {
        let snapshot = Snapshot::require(&Location::new(path, runtime)?, None)?;
        Ok(Self { snapshot, runtime: runtime.clone() })
    }

    /// As [`Store::open`] on the same folder, but if this is still the latest version, the two share their index.
    pub fn reopen(&self, runtime: &Runtime) -> Result<Self> {
        let root = Location::new(self.snapshot.root().address(), runtime)?;
        let snapshot = Snapshot::require(&root, Some(&self.snapshot))?;
        Ok(Self { snapshot, runtime: runtime.clone() })
    }

    /// An earlier version, by its number in the [`history`](Store::history), unless a vacuum has removed its files.
    pub fn at_version(&self, version: u64) -> Result<Self> {
        Ok(Self { snapshot: self.snapshot.at_version(version)?, runtime: self.runtime.clone() })
    }

    /// Describes the store from its manifest alone.
    pub fn info(&self) -> StoreInfo {
        self.snapshot.info()
    }

    /// The paths of the partitions, in order. Together they hold each row once.
    pub fn files(&self) -> Result<Vec<String>> {
        let snapshot = self.snapshot.metered();
        snapshot.partitions(|_| true).map(|partition| Ok(snapshot.root().join(&partition?.file).to_string())).collect()
    }
}

pub fn damaged(file: &Location, cause: impl std::fmt::Display) -> Error {
    ErrorKind::Damaged.in_store(file, format!("this file of the store is damaged ({cause})"), RESTORE)
}

pub const RESTORE: &str = "restore it from a copy, or build the store again with ‹overwrite›";

/// Opens one of the store's files, which must be there and have the size that the index gives.
fn open_file(file: &Location, size: u64, traffic: &Arc<Traffic>) -> Result<crate::storage::Reader> {
    match file.open(size, traffic) {
        Ok(reader) if reader.size() == size => Ok(reader),
        Ok(reader) => Err(damaged(file, format!("it has {} bytes, and should have {size}", reader.size()))),
        Err(error) => Err(blame_store(file, error)),
    }
}

fn blame_store(file: &Location, error: Error) -> Error {
    let remedy = || format!("if the store was just vacuumed, try again; else {RESTORE}");
    match error {
        _ if error.is_not_found() => ErrorKind::Damaged.in_store(file, "this file of the store is missing", remedy()),
        Error::Io { source, .. } if source.kind() == std::io::ErrorKind::InvalidData => damaged(file, source),
        other => other,
    }
}
