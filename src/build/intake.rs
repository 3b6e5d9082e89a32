//! Which files a build is to read, and which of them a store holds already.

use std::collections::{BTreeSet, HashSet};
use std::hash::{Hash, Hasher};
use std::path::Path;

use twox_hash::XxHash3_64;

use super::BuildOptions;
use crate::error::{Error, ErrorKind, Result};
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
    is_replacing: bool,
    is_forced: bool,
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
            if paths.len() == 1 && inputs.is_empty() {
                return Err(Error::input(location, "this store has no rows", "build from the points' own files"));
            }
            read.partitions_of = (paths.len() == 1).then(|| store.manifest.schema.clone());
            if paths.len() == 1 && read.lon.is_none() && read.point.is_none() {
                read.lon = Some(store.manifest.longitude.clone());
                read.lat = Some(store.manifest.latitude.clone());
            }
        }
        let files = input::expand(&inputs, &*runtime.observer)?;
        let mark = |(file, kind): &(Location, Kind)| {
            let bytes = match kind {
                _ if options.forget_inputs => return Ok(None),
                Kind::File { bytes } => *bytes,
                // A server that ignores ranges may still tell one file from the next.
                _ if file.is_web() && file.stamp()?.tag.is_some() => 0,
                _ => return Ok(None),
            };
            Ok(Some((file.identity().to_string_lossy().into_owned(), fingerprint(file, bytes)?)))
        };
        let marks = parallel::map(runtime.waiting_workers(files[0].0.parallelism()), &files, mark)?;
        let batch_id = options.batch_id.clone();
        let is_replacing = !options.replacing.is_empty();
        Ok(Self { files, marks, batch_id, is_replacing, is_forced: options.force, read, skipped: 0 })
    }

    /// Leaves out, with a warning, what is held already.
    pub fn skip(&mut self, held: &Inputs, runtime: &Runtime) -> Result<()> {
        if self.is_replacing && !self.is_forced && self.replacement().is_some_and(|id| held.has_batch(&id)) {
            let warning = "this input has replaced rows before, so it is skipped; to take it again, give ‹force›";
            runtime.observer.warn(warning);
            self.skipped = std::mem::take(&mut self.files).len() as u64;
        }
        // A replacement is taken whole, since it also deletes the old rows of files that have not changed.
        if self.is_replacing || self.is_forced {
            return Ok(());
        }
        let how_to_force = match held.hidden_files.is_empty() && held.hidden_batches.is_empty() {
            true => "",
            false => "; deleted rows stay deleted, unless you give ‹force›, or ‹replacing=CONDITION› if some remain",
        };
        let all = std::mem::take(&mut self.files).into_iter().zip(std::mem::take(&mut self.marks));
        if let Some(id) = self.batch_id.as_ref().filter(|id| held.has_batch(id)) {
            let doubt = doubt(all.clone(), held);
            let id = quoted(id);
            runtime
                .observer
                .warn(&format!("the store already holds batch {id}, so it is skipped{doubt}{how_to_force}"));
            self.skipped = all.len() as u64;
            return Ok(());
        }
        let mut skipped = Vec::new();
        for (file, mark) in all {
            match mark.as_ref().map(|(location, fingerprint)| (held.fingerprints_at(location), fingerprint)) {
                Some((known, fingerprint)) if known.contains(&fingerprint) => skipped.push(file.0),
                Some((known, _)) if !known.is_empty() => {
                    let remedy = "if it holds only new rows, give it a new name; else take it in place of its old rows \
                                  with ‹replacing=CONDITION›, or build again with ‹overwrite›";
                    let problem = "it has changed since it was added to the store";
                    return Err(ErrorKind::Conflict.in_file(file.0, problem, remedy));
                }
                _ => {
                    self.files.push(file);
                    self.marks.push(mark);
                }
            }
        }
        self.skipped = skipped.len() as u64;
        if !skipped.is_empty() {
            let files = counted(self.skipped, "file");
            let names = listed(skipped);
            runtime.observer.warn(&format!("skipped {files} that the store already holds: {names}{how_to_force}"));
        }
        Ok(())
    }

    /// The batch id by which a store knows that this input has come as a replacement. Under an id of the user's, the
    /// files may lie anywhere. `None` for a pipe with no such id.
    fn replacement(&self) -> Option<String> {
        let mut marks = Vec::new();
        for mark in &self.marks {
            match (mark, &self.batch_id) {
                (mark, Some(_)) => marks.extend(mark.iter().map(|(_, fingerprint)| fingerprint.clone())),
                (Some((location, fingerprint)), None) => marks.push(format!("{location} {fingerprint}")),
                (None, None) => return None,
            }
        }
        marks.sort();
        marks.extend(self.batch_id.clone());
        Some(format!("\0replacing {:016x}", XxHash3_64::oneshot(marks.join("\0").as_bytes())))
    }

    /// `None` if one is a pipe.
    pub fn bytes(&self) -> Option<u64> {
        self.files.iter().map(|(_, kind)| if let Kind::File { bytes } = kind { Some(bytes) } else { None }).sum()
    }

    /// What a set made of these files is to remember.
    pub fn inputs(&self, replaces: BTreeSet<String>) -> Inputs {
        let files = self.marks.iter().flatten().cloned().collect();
        let replacement = self.replacement().filter(|_| self.is_replacing);
        let batches = self.batch_id.iter().cloned().chain(replacement).collect();
        let repeats = self.is_replacing || self.is_forced;
        Inputs { files, batches, repeats, replaces: Some(replaces), ..Inputs::default() }
    }

    /// A hash of the files as they now are, in order; `None` if one is a pipe.
    pub fn description(&self) -> Option<u64> {
        self.bytes()?;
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
    const REPLACE: &str = "to take it in place of the old rows, append it with ‹replacing=CONDITION›";
    let known: HashSet<_> = held.fingerprints().collect();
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
