//! What a segment was made from, so that the same data is not appended twice.

use std::collections::{BTreeMap, BTreeSet};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::{Segment, Snapshot, damaged, open_file};
use crate::error::Result;
use crate::parallel;
use crate::storage::Location;

/// Hashing a larger file would mean reading it from the disk twice.
const MAX_HASHED_BYTES: u64 = 16 << 20;
const SAMPLE_BYTES: u64 = 16 << 10;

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
    /// Of each file, by which a copy under another name is known.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub samples: BTreeSet<String>,
    /// The digest of each batch's id, with that of all its bytes.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub contents: BTreeSet<(String, String)>,
    /// Whether it may have taken an input that another segment has too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeats: bool,
    /// The ids of the segments that it has taken the place of, at any remove. `None` in a segment of release 0.1.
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
        self.samples.extend(more.samples);
        self.contents.extend(more.contents);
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

    pub fn add_batch(&mut self, id: String, contents: Option<&String>) {
        self.contents.extend(contents.map(|contents| (digest(&id), contents.clone())));
        self.batches.insert(id);
    }

    /// The digests of what has come under that id. None are known of a batch that release 0.2 took.
    pub fn contents_of(&self, id: &str) -> Vec<&String> {
        let id = digest(id);
        self.contents.iter().filter(|(own, _)| *own == id).map(|(_, contents)| contents).collect()
    }

    /// Notes that a file has been taken as part of a Delta table.
    pub fn add_table_file(&mut self, table: &str, location: &str) {
        self.contents.insert((digest(&format!("\0table {table}")), digest(location)));
    }

    /// The files that it has taken of that table, and that the table no longer has, as entries for `contents`.
    /// Once those are there, the files are accounted for.
    pub fn left<'a>(&self, table: &str, present: impl Iterator<Item = &'a String>) -> Vec<(String, String)> {
        let gone = format!("\0gone from {table}");
        let known: BTreeSet<_> =
            present.map(|location| digest(location)).chain(self.contents_of(&gone).into_iter().cloned()).collect();
        let left = self.contents_of(&format!("\0table {table}")).into_iter().filter(|taken| !known.contains(*taken));
        left.map(|taken| (digest(&gone), taken.clone())).collect()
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
            || !self.samples.is_disjoint(&new.samples)
    }
}

/// What a file is known by.
#[derive(Clone)]
pub struct Fingerprint {
    /// Its size, and its object store's tag, or else a hash of its contents, or else its time of change.
    pub state: String,
    /// Its size and a hash of its start, its middle and its end, which are the same wherever it is copied to.
    pub sample: Option<String>,
}

impl Fingerprint {
    /// `bytes` is `None` for a file that cannot be read by ranges. `salt` is what its path adds to its rows.
    pub fn of(file: &Location, bytes: Option<u64>, salt: &str) -> Result<Self> {
        let stamp = file.stamp()?;
        let size = bytes.unwrap_or(0);
        let whole = (stamp.tag.is_none() && size <= MAX_HASHED_BYTES).then(|| file.read()).transpose()?;
        let state = match (stamp.tag, &whole) {
            (Some(tag), _) => format!("{size} etag {}", tag.trim_matches('"')),
            (_, Some(whole)) => format!("{size} xxh3 {:016x}", XxHash3_64::oneshot(whole)),
            _ => {
                format!("{size} modified {}", stamp.modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos())
            }
        };
        let deleted = file.log_entry.as_ref().map(|entry| &entry.deleted_rows).filter(|rows| !rows.is_empty());
        let state = deleted
            .into_iter()
            .fold(state, |state, rows| format!("{state} without {:016x}", XxHash3_64::oneshot(rows)));
        if size == 0 {
            return Ok(Self { state, sample: None });
        }
        let ranges = match size > 3 * SAMPLE_BYTES {
            true => [0, (size - SAMPLE_BYTES) / 2, size - SAMPLE_BYTES].map(|start| start..start + SAMPLE_BYTES).into(),
            false => Vec::from_iter(std::iter::once(0..size)),
        };
        let mut sample = Vec::from(salt);
        match whole.filter(|whole| whole.len() as u64 == size) {
            Some(whole) => {
                ranges.iter().for_each(|range| sample.extend(&whole[range.start as usize..range.end as usize]))
            }
            None => file
                .open(size, &Default::default())?
                .read_ranges(&ranges)?
                .iter()
                .for_each(|piece| sample.extend_from_slice(piece)),
        }
        Ok(Self { state, sample: Some(format!("{size} {:016x}", XxHash3_64::oneshot(&sample))) })
    }

    /// Whether a state says nothing of the contents but their size.
    pub fn is_by_date(state: &str) -> bool {
        state.contains(" modified ")
    }
}

impl Snapshot {
    /// The inputs of all its segments.
    pub fn inputs(&self) -> Result<Inputs> {
        let read = |segment: &Segment| {
            let reader = open_file(&self.layout.index(&segment.id), segment.index_bytes, &self.traffic)?;
            serde_json::from_slice::<Inputs>(&segment.inputs.read(&reader)?)
                .map_err(|error| damaged(reader.location(), error))
        };
        let mut all = Inputs::default();
        for inputs in parallel::map(self.layout.root.parallelism(), &self.manifest.segments, read)? {
            all.extend(inputs);
        }
        Ok(all)
    }
}
