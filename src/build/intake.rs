//! Which files a build is to read, and which of them a store holds already.

use std::collections::{BTreeSet, HashSet};
use std::hash::{Hash, Hasher};
use std::path::Path;

use twox_hash::XxHash3_64;

use super::BuildOptions;
use crate::error::{ErrorKind, Result};
use crate::input::{self, ReadOptions};
use crate::parallel;
use crate::runtime::Runtime;
use crate::storage::{Kind, Location};
use crate::store::{Inputs, Snapshot, fingerprint};
use crate::words::{counted, listed, quoted};

pub struct Intake {
    pub files: Vec<(Location, Kind)>,
    /// Each file's full location and fingerprint; `None` for a pipe.
    marks: Vec<Option<(String, String)>>,
    batch_id: Option<String>,
    pub read: ReadOptions,
    pub skipped: u64,
}

impl Intake {
    /// A store among the inputs stands for its partitions.
    pub fn find(paths: &[impl AsRef<Path>], options: &BuildOptions, runtime: &Runtime) -> Result<Self> {
        let mut inputs = Vec::new();
        let mut read = options.read.clone();
        for path in paths {
            let location = Location::new(path, runtime)?;
            let Some(store) = Snapshot::find(&location, None, &*runtime.observer)? else {
                inputs.push(location);
                continue;
            };
            for partition in store.partitions(|_| true) {
                inputs.push(location.join(&partition?.file));
            }
            read.partitions_of = (paths.len() == 1).then(|| store.manifest.schema.clone());
            if paths.len() == 1 && read.lon.is_none() && read.point.is_none() {
                read.lon = Some(store.manifest.longitude.clone());
                read.lat = Some(store.manifest.latitude.clone());
            }
        }
        let files = input::expand(&inputs, &*runtime.observer)?;
        let mark = |(file, kind): &(Location, Kind)| match kind {
            Kind::File { bytes } if !options.forget_inputs => {
                Ok(Some((file.identity().to_string_lossy().into_owned(), fingerprint(file, *bytes)?)))
            }
            _ => Ok(None),
        };
        let marks = parallel::map(runtime.waiting_workers(files[0].0.parallelism()), &files, mark)?;
        Ok(Self { files, marks, batch_id: options.batch_id.clone(), read, skipped: 0 })
    }

    /// Leaves out, with a warning, what is held already.
    pub fn skip(&mut self, held: &Inputs, runtime: &Runtime) -> Result<()> {
        let all = std::mem::take(&mut self.files).into_iter().zip(std::mem::take(&mut self.marks));
        if let Some(id) = self.batch_id.as_ref().filter(|id| held.batches.contains(*id)) {
            runtime.observer.warn(&format!(
                "the store already holds batch {}, so it is skipped{}",
                quoted(id),
                doubt(all.clone(), held)
            ));
            self.skipped = all.len() as u64;
            return Ok(());
        }
        let mut skipped = Vec::new();
        for (file, mark) in all {
            match mark.as_ref().and_then(|(location, fingerprint)| Some(held.files.get(location)? == fingerprint)) {
                Some(true) => skipped.push(file.0),
                Some(false) => {
                    let remedy = "if it holds only new rows, give it a new name; else build again with ‹overwrite›";
                    let problem = "it has changed since it was added to the store";
                    return Err(ErrorKind::Conflict.in_file(file.0, problem, remedy));
                }
                None => {
                    self.files.push(file);
                    self.marks.push(mark);
                }
            }
        }
        self.skipped = skipped.len() as u64;
        if !skipped.is_empty() {
            let files = counted(self.skipped, "file");
            runtime.observer.warn(&format!("skipped {files} that the store already holds: {}", listed(skipped)));
        }
        Ok(())
    }

    /// `None` if one is a pipe.
    pub fn bytes(&self) -> Option<u64> {
        self.files.iter().map(|(_, kind)| if let Kind::File { bytes } = kind { Some(bytes) } else { None }).sum()
    }

    /// What a set made of these files is to remember.
    pub fn inputs(&self, replaces: BTreeSet<String>) -> Inputs {
        let files = self.marks.iter().flatten().cloned().collect();
        Inputs { files, batches: self.batch_id.iter().cloned().collect(), replaces: Some(replaces) }
    }

    /// A hash of the files as they now are, in order; `None` if one is a pipe.
    pub fn description(&self) -> Option<u64> {
        let mut hasher = XxHash3_64::new();
        for ((file, _), mark) in self.files.iter().zip(&self.marks) {
            // The path as given decides the columns that come from it.
            (file.path(), mark.as_ref()?).hash(&mut hasher);
        }
        Some(hasher.finish())
    }
}

/// What is to be said of a batch that is skipped, unless its files are known to be those that the store has taken.
fn doubt(files: impl Iterator<Item = ((Location, Kind), Option<(String, String)>)>, held: &Inputs) -> String {
    const REPLACE: &str = "to take it in place of the old rows, append it under a new id with ‹replacing=CONDITION›";
    let known: HashSet<_> = held.files.values().collect();
    for ((file, _), mark) in files {
        match mark {
            Some((_, fingerprint)) if known.contains(&fingerprint) => {}
            Some((_, fingerprint)) if !known.is_empty() => {
                // A large file is known by its size and its time of change, and a copy has only the first.
                let (size, method) = fingerprint.split_once(' ').unwrap_or_default();
                let may_be_copy = known.iter().filter_map(|other| other.split_once(' ')).any(|(other_size, other)| {
                    other_size == size && (method.starts_with("modified") || other.get(..4) != method.get(..4))
                });
                let verb = if may_be_copy { "may differ" } else { "differ" };
                return format!(", but the contents of {file} {verb} from what the store has taken; {REPLACE}");
            }
            _ => {
                return format!(", and whether its contents differ cannot be told; if it is corrected, then {REPLACE}");
            }
        }
    }
    String::new()
}
