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
    /// Once rows have been deleted, `files` and `batches` move here with only digests of their names, since a file may
    /// be named for its device.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub hidden_files: BTreeSet<(String, String)>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub hidden_batches: BTreeSet<String>,
    /// Whether it may have taken an input that another set has too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeats: bool,
    /// The ids of the sets that it has taken the place of, at any remove. `None` in a set of release 0.1.
    #[serde(default)]
    pub replaces: Option<BTreeSet<String>>,
}

fn digest(name: &str) -> String {
    format!("{:016x}", XxHash3_64::oneshot(name.as_bytes()))
}

impl Inputs {
    pub fn extend(&mut self, more: Self) {
        self.files.extend(more.files);
        self.batches.extend(more.batches);
        self.hidden_files.extend(more.hidden_files);
        self.hidden_batches.extend(more.hidden_batches);
        self.replaces.get_or_insert_default().extend(more.replaces.into_iter().flatten());
    }

    pub fn hide_names(&mut self) {
        let files = std::mem::take(&mut self.files).into_iter();
        self.hidden_files.extend(files.map(|(location, fingerprint)| (digest(&location), fingerprint)));
        self.hidden_batches.extend(std::mem::take(&mut self.batches).iter().map(|id| digest(id)));
    }

    pub fn has_batch(&self, id: &str) -> bool {
        self.batches.contains(id) || self.hidden_batches.contains(&digest(id))
    }

    /// Those that the file at a location has had.
    pub fn fingerprints_at(&self, location: &str) -> Vec<&String> {
        let name = digest(location);
        let hidden = self.hidden_files.range((name.clone(), String::new())..).take_while(|(own, _)| *own == name);
        hidden.map(|(_, fingerprint)| fingerprint).chain(self.files.get(location)).collect()
    }

    pub fn fingerprints(&self) -> impl Iterator<Item = &String> {
        self.files.values().chain(self.hidden_files.iter().map(|(_, fingerprint)| fingerprint))
    }

    /// Whether it has taken any of those that `new` names.
    pub fn overlaps(&self, new: &Self) -> bool {
        new.files.keys().any(|location| !self.fingerprints_at(location).is_empty())
            || new.batches.iter().any(|id| self.has_batch(id))
    }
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
            let reader = open_file(&self.layout.index(&set.id), set.index_bytes, &self.traffic)?;
            serde_json::from_slice::<Inputs>(&set.inputs.read(&reader)?)
                .map_err(|error| damaged(reader.location(), error))
        };
        let mut all = Inputs::default();
        for inputs in parallel::map(self.layout.root.parallelism(), &self.manifest.sets, read)? {
            all.extend(inputs);
        }
        Ok(all)
    }
}
