//! What a set was made from, so that the same data is not appended twice.

use std::collections::{BTreeMap, BTreeSet};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::{Set, Snapshot, damaged, open_file};
use crate::error::Result;
use crate::parallel;
use crate::storage::Location;

/// Hashing a larger file would mean reading it from the disk twice.
const MOST_HASHED_BYTES: u64 = 16 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Inputs {
    /// From each file's full location to its fingerprint.
    pub files: BTreeMap<String, String>,
    pub batches: BTreeSet<String>,
    /// The writers whose sets it has taken the place of, at any remove. `None` in a set of release 0.1.
    #[serde(default)]
    pub replaces: Option<BTreeSet<String>>,
}

/// A file's size, and its object store's tag, or else a hash of its contents, or else its time of change.
pub fn fingerprint(file: &Location, bytes: u64) -> Result<String> {
    let stamp = file.stamp()?;
    let modified = stamp.modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    Ok(match stamp.tag {
        Some(tag) => format!("{bytes} etag {}", tag.trim_matches('"')),
        None if bytes <= MOST_HASHED_BYTES => format!("{bytes} xxh3 {:016x}", XxHash3_64::oneshot(&file.read()?)),
        None => format!("{bytes} modified {modified}"),
    })
}

impl Snapshot {
    /// The inputs of all its sets.
    pub fn inputs(&self) -> Result<Inputs> {
        let read = |set: &Set| {
            let reader = open_file(&self.layout.index(&set.writer), set.index_bytes, &self.traffic)?;
            serde_json::from_slice::<Inputs>(&set.inputs.read(&reader)?)
                .map_err(|error| damaged(reader.location(), error))
        };
        let mut all = Inputs::default();
        for inputs in parallel::map(self.layout.root.parallelism(), &self.manifest.sets, read)? {
            all.files.extend(inputs.files);
            all.batches.extend(inputs.batches);
            all.replaces.get_or_insert_default().extend(inputs.replaces.into_iter().flatten());
        }
        Ok(all)
    }
}
