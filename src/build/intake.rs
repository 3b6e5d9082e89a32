//! Which files a build is to read, and which of them a store holds already.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use twox_hash::XxHash3_64;

use super::{BuildOptions, remembered};
use crate::error::{Error, ErrorKind, Result};
use crate::input::{self, ReadOptions};
use crate::parallel;
use crate::runtime::Runtime;
use crate::storage::{Kind, Location, Tap};
use crate::store::{Fingerprint, Inputs, Remembered, Snapshot};
use crate::words::{counted, listed, quoted};

const REPLACE: &str = "take it in place of its old rows with ‹replacing=CONDITION›";
/// A larger file in a bucket is known by its tag, as hashing it would mean fetching it twice.
const MAX_FETCHED_BYTES: u64 = 16 << 20;

pub struct Intake {
    pub files: Vec<(Location, Kind)>,
    /// `None` for a pipe.
    marks: Vec<Option<Mark>>,
    /// With a batch id: what hashes each file.
    taps: Vec<Tap>,
    batch_id: Option<String>,
    is_replacing: bool,
    /// The batch id by which a store knows that this input has come as a replacement. `None` for a pipe with no id.
    replacement: Option<String>,
    is_forced: bool,
    /// What the store has of its tables' former files.
    left: Vec<(String, String)>,
    pub read: ReadOptions,
    pub skipped: u64,
}

#[derive(Clone)]
struct Mark {
    location: String,
    fingerprint: Fingerprint,
    /// Whether its path adds to its rows.
    has_path_values: bool,
}

impl Intake {
    /// A store among the inputs stands for its partitions.
    pub fn find(
        paths: &[impl AsRef<Path>],
        options: &BuildOptions,
        kept: Option<&Remembered>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let mut inputs = Vec::new();
        let mut partitions = HashSet::new();
        let mut read = options.read.clone();
        for path in paths {
            let location = Location::new(path, runtime)?;
            let Some(store) = Snapshot::find(&location, None)? else {
                inputs.push(location);
                continue;
            };
            for partition in store.partitions(|_| true) {
                inputs.push(location.join(&partition?.file));
                partitions.extend(inputs.last().map(|file| file.path().to_owned()));
            }
            if paths.len() == 1 && inputs.is_empty() {
                return Err(Error::input(location, "this store has no rows", "build from the points' own files"));
            }
            read.partitions_of = (paths.len() == 1).then(|| store.manifest.schema.clone());
            if paths.len() == 1 && read.lon.is_none() && read.point.is_none() {
                read.lon = Some(store.manifest.longitude.clone());
                read.lat = Some(store.manifest.latitude.clone());
            }
            read.device =
                read.device.or(store.device().filter(|_| paths.len() == 1 && kept.is_none() && !options.append));
        }
        let mut files = input::expand(&inputs, &*runtime.observer)?;
        let named: Vec<_> =
            files.iter().map(|(file, _)| file).filter(|file| !partitions.contains(file.path())).collect();
        Snapshot::refuse_stale(named.into_iter(), &*runtime.observer)?;

        let path_values =
            input::path_values(&kept.map_or(Ok(read.clone()), |kept| remembered::merged(&read, &kept.read))?)?;
        let mark = |(file, kind): &(Location, Kind)| {
            let bytes = match kind {
                _ if options.forget_inputs => return Ok(None),
                Kind::File { bytes } => Some(*bytes),
                // A server that ignores ranges may still tell one file from the next.
                _ if file.is_web() && file.stamp()?.tag.is_some() => None,
                _ => return Ok(None),
            };
            let salt = path_values(file);
            let location = file.identity().to_string_lossy().into_owned();
            Ok(Some(Mark {
                location,
                fingerprint: Fingerprint::of(file, bytes, &salt)?,
                has_path_values: !salt.is_empty(),
            }))
        };
        let marks = parallel::map(runtime.waiting_workers(files[0].0.parallelism()), &files, mark)?;
        let batch_id = options.batch_id.clone();
        let taps: Vec<_> = files.iter().filter(|_| batch_id.is_some()).map(|_| Tap::default()).collect();
        for ((file, _), tap) in files.iter_mut().zip(&taps).filter(|((_, kind), _)| *kind == Kind::Stream) {
            *file = file.tapped(tap);
        }
        let is_replacing = !options.replacing.is_empty();
        let replacement = replacement_id(&marks, batch_id.as_ref()).filter(|_| is_replacing);
        Ok(Self {
            files,
            marks,
            taps,
            batch_id,
            is_replacing,
            replacement,
            is_forced: options.force,
            left: Vec::new(),
            read,
            skipped: 0,
        })
    }

    /// Leaves out, with a warning, what is held already or has come twice.
    pub fn skip(&mut self, held: &Inputs, runtime: &Runtime) -> Result<()> {
        self.check_tables(held)?;
        let how_to_force = match held.hidden_files.is_empty() && held.hidden_batches.is_empty() {
            true => "",
            false => "; deleted rows stay deleted, unless you give ‹force›, or ‹replacing=CONDITION› if some remain",
        };
        let (id, warning) = match self.is_replacing {
            _ if self.is_forced => return self.hash_files(runtime.workers()),
            true => (
                self.replacement.clone(),
                "this input has replaced rows before, so it is skipped; to take it again, give ‹force›".into(),
            ),
            false => {
                let id = quoted(self.batch_id.as_deref().unwrap_or_default());
                (self.batch_id.clone(), format!("the store already holds batch {id}, so it is skipped{how_to_force}"))
            }
        };
        if let Some(id) = id.filter(|id| held.has_batch(id)) {
            self.refuse_other_contents(&id, held, runtime)?;
            runtime.observer.warn(&warning);
            self.skipped = std::mem::take(&mut self.files).len() as u64;
            return Ok(());
        }
        // A batch is known by all its files, also by those that are skipped.
        self.hash_files(runtime.workers())?;
        // A replacement is taken whole, since it also deletes the old rows of files that have not changed.
        let none = &Inputs::default();
        let skipped = self.skip_files(if self.is_replacing { none } else { held })?;
        self.skipped = skipped.len() as u64;
        if !skipped.is_empty() {
            let files = counted(self.skipped, "file");
            runtime
                .observer
                .warn(&format!("skipped {files} that the store already holds: {}{how_to_force}", listed(skipped)));
        }
        Ok(())
    }

    /// A table that has replaced files has put their rows into new ones, which would pass for new rows.
    fn check_tables(&mut self, held: &Inputs) -> Result<()> {
        let of = |table| self.table_files().filter(move |(own, _)| *own == table).map(|(_, location)| location);
        let mut left = Vec::new();
        for table in BTreeSet::from_iter(self.table_files().map(|(table, _)| table)) {
            left.extend(held.left(table, of(table)));
            if !left.is_empty() && !self.is_replacing && !self.is_forced {
                let problem = "this table has rewritten or deleted rows since the store took them";
                return Err(ErrorKind::Conflict.in_file(
                    table,
                    problem,
                    format!("build again with ‹overwrite›, or {REPLACE}"),
                ));
            }
        }
        self.left = left;
        Ok(())
    }

    /// Each file that belongs to a Delta table: the table, and its own location.
    fn table_files(&self) -> impl Iterator<Item = (&str, &String)> {
        let all = self.files.iter().zip(&self.marks);
        all.filter_map(|((file, _), mark)| Some((&*file.log_entry.as_ref()?.table, &mark.as_ref()?.location)))
    }

    /// Returns their names.
    fn skip_files(&mut self, held: &Inputs) -> Result<Vec<String>> {
        let mut states: HashSet<_> = held.fingerprints().cloned().collect();
        let mut samples: HashSet<_> = held.samples.iter().cloned().collect();
        let size = |text: &String| text.split(' ').next().unwrap_or_default().to_owned();
        // Release 0.2 took no samples.
        let mut without_samples = HashMap::<_, i64>::new();
        states.iter().for_each(|state| *without_samples.entry(size(state)).or_default() += 1);
        samples.iter().for_each(|sample| *without_samples.entry(size(sample)).or_default() -= 1);
        let unsampled: HashSet<_> = states.iter().filter(|state| without_samples[&size(state)] > 0).cloned().collect();
        let dated_sizes: HashSet<_> =
            unsampled.iter().filter(|state| Fingerprint::is_by_date(state)).map(size).collect();

        let mut skipped = Vec::new();
        let mut is_taken = Vec::new();
        for ((file, _), mark) in self.files.iter().zip(&self.marks) {
            let Some(Mark { location, fingerprint: Fingerprint { state, sample }, has_path_values }) = mark else {
                is_taken.push(true);
                continue;
            };
            let known_here = held.fingerprints_at(location);
            let is_alike = sample.as_ref().is_some_and(|sample| {
                samples.contains(sample)
                    || (!has_path_values && (unsampled.contains(state) || dated_sizes.contains(&size(state))))
            });
            let name = match () {
                () if known_here.contains(&state) => Some(file.to_string()),
                () if !known_here.is_empty() => {
                    let remedy = format!(
                        "if it holds only new rows, give it a new name; else {REPLACE}, or build again with ‹overwrite›"
                    );
                    return Err(ErrorKind::Conflict.in_file(
                        file,
                        "it has changed since it was added to the store",
                        remedy,
                    ));
                }
                () if is_alike && states.contains(state) && !Fingerprint::is_by_date(state) => {
                    Some(format!("{file} (a copy of another, which ‹force› takes all the same)"))
                }
                () if is_alike => {
                    let problem = "it seems to be a copy of a file that the store has taken, or of another input";
                    return Err(Error::doubtful(file, problem, format!("leave it out, or {REPLACE}")));
                }
                () => None,
            };
            is_taken.push(name.is_none());
            skipped.extend(name);
            states.insert(state.clone());
            samples.extend(sample.clone());
        }

        let mut is_taken = [(); 2].map(|()| is_taken.iter().copied());
        self.files.retain(|_| is_taken[0].next() == Some(true));
        self.marks.retain(|_| is_taken[1].next() == Some(true));
        Ok(skipped)
    }

    /// Fills in the taps of all but the pipes, which fill their own as they are read.
    fn hash_files(&self, threads: usize) -> Result<()> {
        let all = self.files.iter().zip(&self.marks).zip(&self.taps);
        let hash = |(((file, kind), mark), tap): ((&(Location, Kind), &Option<Mark>), &Tap)| match (kind, mark) {
            (Kind::Stream, _) => Ok(()),
            (Kind::File { bytes }, Some(mark)) if file.is_remote() && *bytes > MAX_FETCHED_BYTES => {
                drain(&mut tap.on(Box::new(std::io::Cursor::new(mark.fingerprint.state.clone()))), file)
            }
            _ => drain(&mut file.tapped(tap).stream(0)?, file),
        };
        parallel::map(threads, all, hash).map(drop)
    }

    /// Of a batch: a digest of all its bytes, once they have been read.
    fn contents(&self) -> Option<String> {
        let mut digests =
            self.taps.iter().map(Tap::digest).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())?;
        digests.sort_unstable();
        Some(format!("{:016x}", XxHash3_64::oneshot(&Vec::from_iter(digests.into_iter().flat_map(u64::to_le_bytes)))))
    }

    fn refuse_other_contents(&self, id: &str, held: &Inputs, runtime: &Runtime) -> Result<()> {
        let Some(name) = &self.batch_id else { return Ok(()) };
        let known = held.contents_of(id);
        let differs = if known.is_empty() {
            // Release 0.2 kept only the fingerprints of the files, whose sizes at least can be compared.
            let size = |state: &str| state.split(' ').next().map(String::from);
            let fits = |state: &String, known: &String| {
                state == known || (!state.contains(" xxh3 ") && size(state) == size(known))
            };
            let is_known = |mark: &Mark| held.fingerprints().any(|known| fits(&mark.fingerprint.state, known));
            held.fingerprints().next().is_some() && !self.marks.iter().flatten().all(is_known)
        } else {
            self.hash_files(runtime.workers())?;
            let mut pipes = self.files.iter().filter(|(_, kind)| *kind == Kind::Stream);
            pipes.try_for_each(|(pipe, _)| drain(&mut pipe.stream(0)?, pipe))?;
            self.contents().is_none_or(|contents| !known.contains(&&contents))
        };
        let problem = format!("the store has taken a batch {}, with other contents", quoted(name));
        let remedy = format!(
            "give new rows a new ‹batch_id›{}",
            if self.is_replacing { String::new() } else { format!(", or {REPLACE}") }
        );
        if differs { Err(Error::doubtful(&self.files[0].0, problem, remedy)) } else { Ok(()) }
    }

    /// `None` if one is a pipe.
    pub fn bytes(&self) -> Option<u64> {
        self.files.iter().map(|(_, kind)| if let Kind::File { bytes } = kind { Some(bytes) } else { None }).sum()
    }

    /// What a segment made of these files is to remember, once they have been read.
    pub fn inputs(&self, replaces: BTreeSet<String>) -> Inputs {
        let marks = || self.marks.iter().flatten();
        let mut inputs = Inputs {
            files: marks().map(|mark| (mark.location.clone(), mark.fingerprint.state.clone())).collect(),
            samples: marks().filter_map(|mark| mark.fingerprint.sample.clone()).collect(),
            contents: self.left.iter().cloned().collect(),
            repeats: self.is_replacing || self.is_forced,
            replaces: Some(replaces),
            ..Inputs::default()
        };
        self.table_files().for_each(|(table, location)| inputs.add_table_file(table, location));
        self.batch_id
            .iter()
            .chain(&self.replacement)
            .cloned()
            .for_each(|id| inputs.add_batch(id, self.contents().as_ref()));
        inputs
    }

    /// A hash of each file as it now is, by its path as given, which decides the columns that come from that.
    pub fn states(&self) -> BTreeMap<&Path, u64> {
        let state = |file: &Location, Mark { location, fingerprint, .. }: &Mark| {
            let columns = file.log_entry.as_ref().map(|entry| (&entry.schemas, &entry.transform));
            XxHash3_64::oneshot(format!("{:?}", (file.path(), location, &fingerprint.state, columns)).as_bytes())
        };
        let all = self.files.iter().zip(&self.marks);
        all.filter_map(|((file, _), mark)| Some((file.path(), state(file, mark.as_ref()?)))).collect()
    }

    /// A hash of all the files, in order; `None` if one is a pipe.
    pub fn description(&self) -> Option<u64> {
        let states = self.bytes().map(|_| self.states())?;
        let states = self.files.iter().map(|(file, _)| states.get(file.path()).copied()).collect::<Option<Vec<_>>>()?;
        Some(XxHash3_64::oneshot(bytemuck::cast_slice(&states)))
    }
}

/// Under an id of the user's, the files may lie anywhere.
fn replacement_id(marks: &[Option<Mark>], batch_id: Option<&String>) -> Option<String> {
    let mut parts = Vec::new();
    for mark in marks {
        match (mark, batch_id) {
            (mark, Some(_)) => parts.extend(mark.iter().map(|mark| mark.fingerprint.state.clone())),
            (Some(mark), None) => parts.push(format!("{} {}", mark.location, mark.fingerprint.state)),
            (None, None) => return None,
        }
    }
    parts.sort();
    parts.extend(batch_id.cloned());
    Some(format!("\0replacing {:016x}", XxHash3_64::oneshot(parts.join("\0").as_bytes())))
}

fn drain(stream: &mut dyn std::io::Read, file: &Location) -> Result<()> {
    let mut stream = std::io::BufReader::with_capacity(1 << 20, stream);
    std::io::copy(&mut stream, &mut std::io::sink()).map(drop).map_err(file.failed("read"))
}
