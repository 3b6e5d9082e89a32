//! One file for each id. The rows come sorted by area, so only one file is open at a time.

use std::collections::HashSet;
use std::fmt::Write;

use super::{Encoder, Format, Target};
use crate::error::{Error, Result};
use crate::query::{Query, QuerySummary, Rows};
use crate::storage::{Kind, Location};

/// File systems allow 255 bytes, and a temporary name and a number need some of them.
const MOST_STEM_BYTES: usize = 120;
/// No id's file starts with a parenthesis.
const UNMATCHED_STEM: &str = "(unmatched)";
/// Marks a folder whose writer was killed. It is there from the first file until after the last.
const UNFINISHED: &str = "_UNFINISHED";

/// A folder that was new or empty. Dropped before it is complete, it is left as it was found.
pub struct Folder {
    location: Location,
    extension: &'static str,
    is_new: bool,
    written: Vec<Location>,
}

impl Folder {
    pub fn claim(location: &Location, format: Format) -> Result<Self> {
        let kind = location.kind()?;
        if kind.is_some_and(|kind| kind != Kind::Folder) || !location.list()?.is_empty() {
            return Err(Error::input(location, "it is in the way", "--split needs a new or empty folder"));
        }
        let extension = match format {
            Format::Csv => "csv",
            Format::Parquet => "parquet",
            Format::Arrow => "arrow",
            Format::GeoJson => "geojson",
        };
        location.create_folder()?;
        let folder = Self {
            location: location.clone(),
            extension,
            is_new: kind.is_none(),
            written: vec![location.join(UNFINISHED)],
        };
        folder.written[0].write(b"pointsieve has not finished writing this folder.\n")?;
        Ok(folder)
    }

    pub fn write<E: Encoder>(mut self, query: &Query, rows: &Rows, encoder: &E) -> Result<QuerySummary> {
        let mut ids = query.ids()?;
        let only = query.options.polygons().and_then(|polygons| polygons.only.as_ref());
        let unmatched = ids.len();
        let mut known = HashSet::<_>::from_iter(ids.clone());
        ids.extend(only.into_iter().flatten().filter(|&id| known.insert(id.clone())).cloned());
        let mut stems = file_stems(&ids);
        stems.insert(unmatched, UNMATCHED_STEM.into());
        let mut open = None;
        let mut has_file = vec![false; stems.len()];
        let close = |open: Option<(u32, E::File)>| open.map_or(Ok(()), |(_, file)| encoder.end(file)?.finish());
        let summary = rows.run(
            true,
            |batches| encoder.encode(batches),
            |area, piece| {
                let mut file = match open.take() {
                    Some((same, file)) if same == area => file,
                    other => {
                        close(other)?;
                        has_file[area as usize] = true;
                        self.begin(&stems[area as usize], encoder)?
                    }
                };
                encoder.append(&mut file, piece)?;
                open = Some((area, file));
                Ok(())
            },
        )?;
        close(open)?;
        // Whoever asked for an id by name expects its file, even if nothing is in it.
        for area in (0..stems.len()).filter(|&area| only.is_some() && area != unmatched && !has_file[area]) {
            encoder.end(self.begin(&stems[area], encoder)?)?.finish()?;
        }
        self.written[0].remove()?;
        self.written = Vec::new();
        self.is_new = false;
        Ok(summary)
    }

    fn begin<E: Encoder>(&mut self, stem: &str, encoder: &E) -> Result<E::File> {
        self.written.push(self.location.join(format!("{stem}.{}", self.extension)));
        encoder.begin(Target::open(self.written.last())?)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // The marker goes last, and so stays if anything else must.
        if self.written.iter().rev().try_for_each(Location::remove).is_ok() && self.is_new {
            self.location.remove_if_empty();
        }
    }
}

/// Names that are safe on every file system, and differ even where case is ignored.
///
/// Whatever is not a letter, digit, `-`, `_`, `.` or inner space is written as in a URL. Only ASCII
/// stays, since file systems disagree on which other names are the same.
fn file_stems(ids: &[String]) -> Vec<String> {
    const DEVICES: [&str; 4] = ["con", "prn", "aux", "nul"];
    let mut taken = HashSet::new();
    let stem = |id: &String| {
        let first_word = id.split(['.', ' ']).next().unwrap_or_default().to_ascii_lowercase();
        let is_device = DEVICES.contains(&first_word.as_str())
            || matches!(first_word.as_bytes(), [b'c', b'o', b'm', b'0'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9']);
        let mut stem = if id.is_empty() { "(empty)".into() } else { String::new() };
        for (place, byte) in id.bytes().enumerate() {
            // At the start, a dot hides a file, an underscore makes Spark skip it and a minus makes it a flag.
            let is_inner = place > 0 && (place + 1 < id.len() || b"-_".contains(&byte));
            if stem.len() >= MOST_STEM_BYTES {
                break;
            } else if (byte.is_ascii_alphanumeric() && !(is_device && place == 0))
                || (is_inner && b"-_. ".contains(&byte))
            {
                stem.push(byte.into());
            } else {
                let _ = write!(stem, "%{byte:02X}");
            }
        }
        let candidates = (1..).map(|repeat| if repeat == 1 { stem.clone() } else { format!("{stem}~{repeat}") });
        candidates.into_iter().find(|candidate| taken.insert(candidate.to_ascii_lowercase())).unwrap_or_default()
    };
    ids.iter().map(stem).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_id_gets_a_safe_name_of_its_own() {
        let ids = [
            "01730",
            "New York",
            "new york",
            "../x",
            "a/b",
            "a%2Fb",
            "",
            ".",
            "CON",
            "-rf",
            "é",
            "(unmatched)",
            "new york~2",
        ];
        let expected = [
            "01730",
            "New York",
            "new york~2",
            "%2E.%2Fx",
            "a%2Fb",
            "a%252Fb",
            "(empty)",
            "%2E",
            "%43ON",
            "%2Drf",
            "%C3%A9",
            "%28unmatched%29",
            "new york%7E2",
        ];
        assert_eq!(super::file_stems(&ids.map(String::from)), expected);
        let long = super::file_stems(&["x".repeat(300), "x".repeat(301)]);
        assert_eq!((long[0].len(), &long[1][120..]), (120, "~2"));
    }
}
