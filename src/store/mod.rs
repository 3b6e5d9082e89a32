//! The store's format: a manifest, a tree of boxes, and Parquet partitions with their block tables.
//! docs/format.md specifies it.

mod blocks;
mod columns;
mod index;
mod info;
mod inputs;
mod layout;
mod manifest;
mod ranges;
mod reader;
mod span;
#[cfg(any(test, feature = "benchmarks"))]
pub mod synthetic;
mod vacuum;
mod verify;
mod walk;
mod writer;

use std::path::Path;
use std::sync::Arc;

pub use blocks::BlockTable;
pub use columns::{MOST_DECIMALS, StoreColumns};
pub use index::{Extent, Group, IndexWriter, Partition, Summary};
pub use info::StoreInfo;
pub use inputs::{Inputs, fingerprint};
pub use layout::{Layout, Plan, Written};
pub use manifest::{Manifest, Set, Size, Sizes};
pub use ranges::ColumnRange;
pub use reader::{Coordinates, PartitionReader};
pub use vacuum::{VacuumOptions, VacuumSummary, remove_written, vacuum};
pub use verify::{Damage, Verdict};
pub use writer::PartitionWriter;

use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::storage::{Kind, Location, Traffic};

/// One version of a store, which later commits do not change.
pub struct Store {
    pub(crate) layout: Layout,
    pub(crate) manifest: Manifest,
    pub(crate) columns: StoreColumns,
    pub(crate) traffic: Arc<Traffic>,
    /// The bytes and requests that finding and reading the manifest took.
    pub(crate) opening_traffic: (u64, u64),
    /// On a cluster, the partitions that one task is to see in place of the index.
    pub(crate) share: Option<Vec<Partition>>,
}

impl Store {
    /// Opens the store in a folder.
    pub fn open(path: impl AsRef<Path>, runtime: &Runtime) -> Result<Self> {
        Self::require(&Location::new(path, runtime)?)
    }

    pub(crate) fn require(root: &Location) -> Result<Self> {
        Self::find(root)?.ok_or_else(|| match root.kind() {
            Ok(None) => Error::store(root, "no such store", "check the path"),
            _ => Error::store(root, "it is not a pointsieve store", "make one with pointsieve build"),
        })
    }

    /// `None` if there is no sign of a store there.
    pub(crate) fn find(root: &Location) -> Result<Option<Self>> {
        let layout = Layout::new(root.clone());
        let traffic = Traffic::default();
        traffic.record(1, 0);
        let latest = match layout.latest_version() {
            // A public file may be read by someone who may not list its bucket.
            Err(_) if matches!(root.kind(), Ok(Some(Kind::File { .. }))) => return Ok(None),
            latest => latest?,
        };
        let Some(version) = latest else {
            return match layout.is_begun()? {
                true => Err(Error::store(
                    root,
                    "this store is unfinished, or has lost its manifest",
                    "wait for its build, or run that again to resume it",
                )),
                false => Ok(None),
            };
        };
        Self::at(layout, version, &traffic).map(Some)
    }

    pub(crate) fn at(layout: Layout, version: u64, traffic: &Traffic) -> Result<Self> {
        let file = layout.manifest(version);
        let manifest = Manifest::read(&file, traffic)?;
        let columns = StoreColumns::of(&manifest).map_err(|cause| damaged(&file, cause))?;
        Ok(Self { opening_traffic: (traffic.bytes(), traffic.requests()), ..Self::new(layout, manifest, columns) })
    }

    /// The same store with only some of its sets.
    pub(crate) fn with_sets(&self, sets: &[Set]) -> Self {
        Self::new(self.layout.clone(), Manifest { sets: sets.into(), ..self.manifest.clone() }, self.columns.clone())
    }

    /// The same version, with nothing read yet.
    pub(crate) fn afresh(&self) -> Self {
        self.with_sets(&self.manifest.sets)
    }

    pub(crate) fn new(layout: Layout, manifest: Manifest, columns: StoreColumns) -> Self {
        Self { layout, manifest, columns, traffic: Arc::default(), opening_traffic: (0, 0), share: None }
    }

    /// The partitions, in order, under the branches that `wanted` accepts.
    pub(crate) fn partitions<'a>(
        &'a self,
        wanted: impl Fn(&Summary) -> bool + Send + 'a,
    ) -> impl Iterator<Item = Result<Partition>> + Send {
        walk::Walk::new(self, wanted)
    }
}

pub(crate) fn damaged(file: &Location, cause: impl std::fmt::Display) -> Error {
    Error::store(file, format!("this file of the store is damaged ({cause})"), RESTORE)
}

pub const RESTORE: &str = "restore it from a copy, or build the store again with --overwrite";

/// Opens one of the store's files, which must be there and have the size that the index gives.
fn open_file(file: &Location, size: u64, traffic: &Arc<Traffic>) -> Result<crate::storage::Reader> {
    match file.open(size, traffic) {
        Ok(reader) if reader.size() == size => Ok(reader),
        Ok(reader) => Err(damaged(file, format!("it has {} bytes, and should have {size}", reader.size()))),
        Err(error) => Err(blame_store(file, error)),
    }
}

fn blame_store(file: &Location, error: Error) -> Error {
    match error {
        _ if error.is_not_found() => Error::store(
            file,
            "this file of the store is missing",
            format!("if the store was just vacuumed, try again; else {RESTORE}"),
        ),
        Error::Io { source, .. } if source.kind() == std::io::ErrorKind::InvalidData => damaged(file, source),
        other => other,
    }
}
