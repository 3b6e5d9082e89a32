//! From what the user named to a list of files, and what their folders' names add to the rows.

use std::collections::HashSet;

use crate::error::{Error, ErrorKind, Result};
use crate::runtime::Observer;
use crate::storage::{Kind, Location};
use crate::words::{counted, listed};

/// A folder with this in it is a store.
pub const STORE_MARKER: &str = "_pointsieve";

/// In a folder, only these are read, and files with no extension, as Hive and Athena write them.
const EXTENSIONS: [&[&str]; 4] = [
    &["csv", "tsv", "psv", "tab", "txt", "dat"],
    &["parquet", "parq", "pq", "geoparquet"],
    &["arrow", "arrows", "feather", "ipc"],
    &["json", "jsonl", "ndjson", "geojson", "geojsonl"],
];

pub fn expand(inputs: &[Location], observer: &dyn Observer) -> Result<Vec<(Location, Kind)>> {
    let mut search = FileSearch::default();
    for input in inputs {
        let before = search.files.len();
        match input.kind()? {
            Some(kind) => search.add(input.clone(), kind)?,
            None => match input.matches()? {
                Some(found) => found.into_iter().try_for_each(|(entry, kind)| search.add_found(entry, kind, false))?,
                None => search.add(input.clone(), input.existing_kind()?)?,
            },
        }
        if search.files.len() == before {
            let endings = listed(EXTENSIONS.concat());
            let remedy = format!("check the path; in a folder, the files read are those that end in {endings}");
            return Err(ErrorKind::NotFound.in_file(input, "no file of points is there", remedy));
        }
    }
    if search.files.is_empty() {
        return Err(Error::usage("give at least one file or folder of points"));
    }
    let mut seen = HashSet::new();
    let repeated: Vec<_> = search.files.extract_if(.., |(file, _)| !seen.insert(file.identity())).collect();
    if !repeated.is_empty() {
        let names = listed(repeated.iter().map(|(file, _)| file));
        observer.warn(&format!("named more than once, but read only once: {names}"));
    }
    if !search.passed_over.is_empty() {
        let count = counted(search.passed_over.len() as u64, "name");
        observer.warn(&format!("passed over {count} that are no files of points: {}", listed(search.passed_over)));
    }
    Ok(search.files)
}

#[derive(Default)]
struct FileSearch {
    files: Vec<(Location, Kind)>,
    passed_over: Vec<Location>,
    /// Links can lead back into a folder.
    folders: HashSet<std::path::PathBuf>,
}

impl FileSearch {
    fn add(&mut self, location: Location, kind: Kind) -> Result<()> {
        if kind != Kind::Folder {
            self.files.push((location, kind));
        } else if self.folders.insert(location.identity()) {
            for (entry, kind) in location.list()? {
                self.add_found(entry, kind, true)?;
            }
        }
        Ok(())
    }

    fn add_found(&mut self, entry: Location, kind: Kind, by_extension: bool) -> Result<()> {
        let name = entry.name().to_lowercase();
        if name.starts_with(['.', '_']) && !name.contains('=') {
            return Ok(());
        }
        let unpacked = [".gz", ".zst", ".zstd"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(&name);
        let is_wanted = match (kind, unpacked.rsplit_once('.')) {
            // A store built inside its own input must not be read back in by the next build.
            (Kind::Folder, _) => entry.join(STORE_MARKER).kind()?.is_none(),
            _ if !by_extension => true,
            _ if name.starts_with("readme") || name.starts_with("license") => false,
            (_, extension) => extension.is_none_or(|(_, own)| EXTENSIONS.iter().any(|format| format.contains(&own))),
        };
        if is_wanted {
            return self.add(entry, kind);
        }
        self.passed_over.push(entry);
        Ok(())
    }
}

/// The `key=value` folders above a file, as Hive writes them.
pub fn hive_keys(file: &Location) -> Vec<(String, Option<String>)> {
    let folders = file.path().parent().into_iter().flatten().filter_map(|folder| folder.to_str()?.split_once('='));
    let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let value = |value| (!matches!(value, "" | "__HIVE_DEFAULT_PARTITION__" | "NULL")).then(|| decode(value));
    folders.filter(|(key, _)| !key.is_empty()).map(|(key, text)| (decode(key), value(text))).collect()
}
