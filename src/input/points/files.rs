//! From what the user named to a list of files, and what their folders' names add to the rows.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::ReadOptions;
use super::choice::{self, NameKind, OTHERS, TABLES};
use crate::error::{Error, ErrorKind, Result};
use crate::input::delta;
use crate::runtime::Observer;
use crate::storage::{DELTA_LOG, Kind, Location, STORE_MARKER, is_hidden};
use crate::words::{counted, listed};

pub fn expand(inputs: &[Location], observer: &dyn Observer) -> Result<Vec<(Location, Kind)>> {
    let mut search = FileSearch::default();
    let mut checked = HashSet::new();
    for input in inputs {
        let before = search.files.len();
        let kind = input.kind()?;
        match kind {
            Some(kind) => search.add(input.clone(), kind)?,
            None => match input.matches()? {
                Some(found) => found.into_iter().try_for_each(|(entry, kind)| search.add_found(entry, kind, false))?,
                None => search.add(input.clone(), input.existing_kind()?)?,
            },
        }
        let others = std::mem::take(&mut search.others);
        if search.files.len() == before {
            search.files.extend(others);
        } else {
            search.passed_over.extend(others.into_iter().map(|(file, _)| file));
        }
        if search.files.len() == before {
            let endings = listed([TABLES.concat(), OTHERS.concat()].concat());
            let remedy = format!("check the path; in a folder, the files read are those that end in {endings}");
            return Err(ErrorKind::NotFound.in_file(input, "no file of points is there", remedy));
        }
        match search.files[before..].iter().find_map(|(file, _)| managed_table(file, &mut checked)) {
            // One file is what it is. Several, as a shell's glob gives them, are meant for the table.
            Some(refusal) if inputs.len() == 1 && matches!(kind, Some(Kind::File { .. })) => {
                observer.warn(&refusal.to_string())
            }
            Some(refusal) => return Err(refusal),
            None => {}
        }
    }
    if search.files.is_empty() {
        return Err(Error::usage("give at least one file or folder of points"));
    }
    choice::drop_companions(&mut search.files, |(file, _)| file.path());
    let mut seen = HashSet::new();
    let repeated: Vec<_> =
        search.files.extract_if(.., |(file, _)| !seen.insert(file.identity().into_os_string())).collect();
    if !repeated.is_empty() {
        let names = listed(repeated.iter().map(|(file, _)| file));
        observer.warn(&format!("named more than once, but read only once: {names}"));
    }
    warn_of_passed_over(&search.passed_over, observer);
    Ok(search.files)
}

pub fn warn_of_passed_over(names: &[Location], observer: &dyn Observer) {
    if !names.is_empty() {
        let count = counted(names.len() as u64, "name");
        observer.warn(&format!("passed over {count} not taken for files of points: {}", listed(names)));
    }
}

/// The refusal of a Parquet file that belongs to a table whose log says which files still count.
/// Folders that have been `checked` are not looked at again.
fn managed_table(file: &Location, checked: &mut HashSet<PathBuf>) -> Option<Error> {
    let is_partition = |folder: &&Path| folder.file_name().is_some_and(|name| name.to_string_lossy().contains('='));
    let is_data = |folder: &&Path| folder.file_name().is_some_and(|name| name == "data");
    // Athena and S3's own layout for Iceberg put folders of hashes between `data` and the partitions.
    let path = if file.is_remote() { file.path().into() } else { file.absolute() };
    let above = path.ancestors().skip(1);
    let folders = above.clone().skip_while(is_partition).take(2).chain(above.filter(is_data).filter_map(Path::parent));
    let folders = folders.filter(|_| file.name().ends_with(".parquet") && !file.is_web() && file.log_entry.is_none());
    let refusal = |folder: &Path| {
        let folder = file.with_path(if folder.as_os_str().is_empty() { ".".into() } else { folder.into() });
        // What may not be looked at is no table of the user's.
        let has = |name| folder.join(name).kind().is_ok_and(|kind| kind == Some(Kind::Folder));
        let is_iceberg = || {
            let is_snapshot = |(entry, _): &(Location, Kind)| entry.name().contains(".metadata.json");
            has("metadata") && folder.join("metadata").list().is_ok_and(|entries| entries.iter().any(is_snapshot))
        };
        let export = "export it to plain Parquet with a tool that reads its log, such as DuckDB or Spark, or give Python's build its Arrow stream";
        let (format, remedy) = match () {
            () if has(DELTA_LOG) && !has(STORE_MARKER) => {
                ("a Delta Lake", "name the table's folder, and not its files")
            }
            () if has(".hoodie") => ("a Hudi", export),
            () if is_iceberg() => ("an Iceberg", export),
            () => return None,
        };
        let problem = format!("it is {format} table, whose files also hold rows that were deleted or replaced");
        Some(Error::input(folder, problem, remedy))
    };
    folders.filter(|folder| !checked.contains(*folder) && checked.insert(folder.into())).find_map(refusal)
}

#[derive(Default)]
struct FileSearch {
    files: Vec<(Location, Kind)>,
    /// These are read only if their input has no tables.
    others: Vec<(Location, Kind)>,
    passed_over: Vec<Location>,
    /// Links can lead back into a folder.
    folders: HashSet<PathBuf>,
}

impl FileSearch {
    fn add(&mut self, location: Location, kind: Kind) -> Result<()> {
        if kind != Kind::Folder {
            self.files.push((location, kind));
        } else if self.folders.insert(location.identity()) {
            let mut entries = location.list()?;
            let has = |name| entries.iter().any(|(entry, kind)| *kind == Kind::Folder && entry.name() == name);
            if has(DELTA_LOG) && !has(STORE_MARKER) {
                self.files.extend(delta::files(&location)?);
                return Ok(());
            }
            choice::drop_companions(&mut entries, |(entry, _)| entry.path());
            // Whoever has unpacked a download often keeps it.
            let is_download = |name: &str| name.ends_with(".xz") || name.ends_with(".bz2");
            let names: HashSet<_> = entries.iter().map(|(entry, _)| entry.name().into_owned()).collect();
            for (entry, kind) in entries {
                match is_download(&entry.name()) && names.contains(choice::unpacked(&entry.name())) {
                    true => self.passed_over.push(entry),
                    false => self.add_found(entry, kind, true)?,
                }
            }
        }
        Ok(())
    }

    fn add_found(&mut self, entry: Location, kind: Kind, by_extension: bool) -> Result<()> {
        if is_hidden(&entry.name()) {
            let is_usual =
                ["_temporary", "_started", "_committed", DELTA_LOG, "_spark_metadata", "__MACOSX", "__pycache__", "."];
            let is_odd = kind == Kind::Folder && !is_usual.iter().any(|start| entry.name().starts_with(start));
            self.passed_over.extend(is_odd.then_some(entry));
            return Ok(());
        }
        let name_kind = match kind {
            // A store built inside its own input must not be read back in by the next build.
            Kind::Folder if entry.join(STORE_MARKER).kind()?.is_some() => NameKind::Foreign,
            _ if kind == Kind::Folder || !by_extension => NameKind::Table,
            _ => choice::kind_of(&entry.name()),
        };
        match name_kind {
            NameKind::Table => self.add(entry, kind)?,
            NameKind::Other => self.others.push((entry, kind)),
            NameKind::Foreign => self.passed_over.push(entry),
        }
        Ok(())
    }
}

/// Gives all that a file's path, or its table's log, adds to its rows, as one text.
pub fn path_values(options: &ReadOptions) -> Result<impl Fn(&Location) -> String + Sync + use<>> {
    let patterns = options.path_patterns()?;
    Ok(move |file: &Location| {
        let path = file.path().to_string_lossy();
        let found =
            patterns.iter().filter_map(|(_, pattern)| Some(pattern.captures(&path)?.get(1)?.as_str().to_owned()));
        let keys = hive_keys(file).into_iter().map(|(key, value)| format!("{key}={}", value.unwrap_or_default()));
        let logged = file.log_entry.iter().map(|entry| entry.transform.clone()).filter(|json| json != "null");
        Vec::from_iter(keys.chain(logged).chain(found)).join("\0")
    })
}

/// The `key=value` folders above a file, as Hive writes them. A table's log tells those of its own files.
pub fn hive_keys(file: &Location) -> Vec<(String, Option<String>)> {
    let folders = file.path().parent().into_iter().flatten().filter_map(|folder| folder.to_str()?.split_once('='));
    let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let value = |value| (!matches!(value, "" | "__HIVE_DEFAULT_PARTITION__" | "NULL")).then(|| decode(value));
    folders
        .filter(|(key, _)| !key.is_empty() && file.log_entry.is_none())
        .map(|(key, text)| (decode(key), value(text)))
        .collect()
}
