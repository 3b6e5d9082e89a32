//! The root of the index. Creating the next numbered manifest is what commits a change.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::index::{Branch, Extent};
use super::span::{Span, checksum};
use super::{Layout, damaged};
use crate::curve::Sort;
use crate::error::{Error, OrEncoding, Result};
use crate::storage::{Location, Traffic};

pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    /// The id of the writer that made this commit.
    pub commit: String,
    pub sort: Sort,
    /// The Arrow schema of a query's rows, in the encoding that Parquet footers use.
    pub schema: String,
    pub longitude: String,
    pub latitude: String,
    pub decimals: Option<u8>,
    pub geometry: bool,
    pub sets: Vec<Set>,
    /// The writers whose unfinished files have been removed, and which must therefore never commit.
    pub abandoned: Vec<String>,
}

/// Partitions that are sorted together.
#[derive(Clone, Serialize, Deserialize)]
pub struct Set {
    pub number: u64,
    /// The id in the names of its files.
    pub writer: String,
    pub partitions: u64,
    /// Of the partitions.
    pub bytes: u64,
    pub index_bytes: u64,
    /// The place in the index file of the list of its inputs.
    pub inputs: Span,
    pub sizes: Sizes,
    pub branches: Vec<Branch>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sizes {
    pub block: Size,
    pub row_group: Size,
    pub partition: Size,
}

/// The most rows in a unit of the store, and the constraint that this came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Size {
    pub rows: u64,
    pub set_by: String,
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format_version: u32,
    /// Of the text of `store`.
    checksum: u32,
    #[serde(borrow)]
    store: &'a RawValue,
}

impl Set {
    pub fn extent(&self) -> Extent {
        self.branches.iter().map(|branch| branch.summary.extent).sum()
    }
}

impl Manifest {
    pub const USE_NEWER: &str = "use a newer pointsieve";

    pub fn has_set_of(&self, writer: &str) -> bool {
        self.sets.iter().any(|set| set.writer == writer)
    }

    /// The set with the most rows, or the earliest of those.
    pub fn main_set(&self) -> Option<&Set> {
        self.sets.iter().rev().max_by_key(|set| set.extent().rows)
    }

    pub fn extent(&self) -> Extent {
        self.sets.iter().map(Set::extent).sum()
    }

    pub fn read(file: &Location, traffic: &Traffic) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format_version: u64,
        }
        let bytes = file.read()?;
        traffic.record(1, bytes.len() as u64);
        let unreadable = |error| damaged(file, error);
        let Version { format_version } = serde_json::from_slice(&bytes).map_err(unreadable)?;
        if format_version != u64::from(FORMAT_VERSION) {
            let problem = format!(
                "the store has format version {format_version}, and this pointsieve reads only version {FORMAT_VERSION}"
            );
            return Err(Error::store(file, problem, Self::USE_NEWER));
        }
        let envelope: Envelope = serde_json::from_slice(&bytes).map_err(unreadable)?;
        if checksum(envelope.store.get().as_bytes()) != envelope.checksum {
            return Err(damaged(file, "its checksum does not match"));
        }
        serde_json::from_str(envelope.store.get()).map_err(unreadable)
    }

    /// Makes this the store's `version`, unless another writer has taken that number.
    pub fn commit(&self, layout: &Layout, version: u64) -> Result<bool> {
        let store = serde_json::value::to_raw_value(self).encoding()?;
        let envelope =
            Envelope { format_version: FORMAT_VERSION, checksum: checksum(store.get().as_bytes()), store: &store };
        layout.manifests().create_folder()?;
        for folder in [layout.private(), layout.root.clone()] {
            folder.sync()?;
        }
        let mut file = layout.manifest(version).create()?;
        file.put(&serde_json::to_vec(&envelope).encoding()?)?;
        match file.publish_if_absent() {
            Ok(true) => Ok(true),
            // If a reply was lost, the manifest that is in the way may be this very one.
            outcome => match Self::read(&layout.manifest(version), &Traffic::default()) {
                Ok(standing) if standing.commit == self.commit => layout.manifests().sync().map(|()| true),
                Ok(_) => Ok(false),
                Err(error) => outcome.and(Err(error)),
            },
        }
    }
}
