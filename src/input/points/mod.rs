//! Files of points, read in pieces on many threads, as one table with a position for each row.

mod columns;
mod detect;
mod files;
mod finish;
mod json_points;
mod naming;
mod piece;
mod plausibility;
mod position;
mod probe;
mod raw;
mod sample;
mod scan;
pub mod tasks;
mod totals;

use std::path::PathBuf;

use encoding_rs::Encoding;

pub use columns::conform;
pub use detect::only_pair;
pub use files::{STORE_MARKER, expand};
pub use piece::PointBatch;
pub use position::numbers;
pub use scan::{PieceWorker, Reading, Survey};

use super::cells::ColumnType;
use super::text;
use crate::error::{Error, Result, refuse_any};
use crate::parallel;
use crate::runtime::Runtime;
use crate::storage::{Kind, Location};
use crate::words::{counted, listed};
use probe::PointFile;

/// How to read files of points. The defaults suit most files; an error says which option to set.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The column of longitudes (or of eastings, with `crs`). Default: found by its name.
    pub lon: Option<String>,
    /// The column of latitudes (or of northings, with `crs`). Default: found by its name.
    pub lat: Option<String>,
    /// One column with the whole position: WKT, WKB, or text such as `40.7, -74.0`, latitude first.
    pub point: Option<String>,
    /// What the coordinates were multiplied by, such as `1e7`.
    pub scale: Option<f64>,
    /// The coordinates' reference system, such as `EPSG:2263`, over any that the files declare.
    pub crs: Option<String>,
    /// Text files have no header line, and their columns are `column1`, `column2` and so on.
    pub no_header: bool,
    /// What parts the fields of text files. Default: a comma, semicolon, tab or bar, whichever fits.
    pub delimiter: Option<u8>,
    /// The encoding of text files, such as `windows-1252`. Default: UTF-8, or as a byte order mark says.
    pub encoding: Option<String>,
    /// Columns that are to have a type, whatever they look like.
    pub types: Vec<(String, ColumnType)>,
    /// A file to set malformed lines aside in, as they were written. Default: the first one is an error.
    pub rejects: Option<PathBuf>,
}

impl ReadOptions {
    pub(crate) fn check(&self) -> Result<()> {
        let Self { lon, lat, point, scale, delimiter, .. } = self;
        let is_unfit = |byte: u8| !byte.is_ascii() || b"\"\r\n".contains(&byte);
        refuse_any(&[
            (lon.is_some() != lat.is_some(), "give ‹lon› and ‹lat› together"),
            (point.is_some() && lon.is_some(), "give either ‹point›, or ‹lon› and ‹lat›"),
            (lon.is_some() && lon == lat, "‹lon› and ‹lat› name the same column; for one with both, use ‹point›"),
            (scale.is_some_and(|by| !(by.is_finite() && by > 0.0)), "‹scale› must be a positive number, such as 1e7"),
            (delimiter.is_some_and(is_unfit), "‹delimiter› must be one ASCII character, and no quote or line break"),
        ])?;
        self.text_encoding().map(drop)
    }

    fn text_encoding(&self) -> Result<Option<&'static Encoding>> {
        self.encoding.as_deref().map(text::encoding_named).transpose()
    }
}

/// Input files whose headers have been read and found to make sense.
pub struct PointFiles {
    files: Vec<PointFile>,
    options: ReadOptions,
    runtime: Runtime,
}

impl PointFiles {
    /// `inputs` are files, folders, globs or `-`. If they are to be scanned more than once, say so
    /// with `rereadable`: a pipe is then copied to a temporary file.
    pub fn open(inputs: &[Location], options: &ReadOptions, rereadable: bool, runtime: &Runtime) -> Result<Self> {
        options.check()?;
        Self::of_files(&files::expand(inputs, &*runtime.observer)?, options, rereadable, runtime)
    }

    /// As [`PointFiles::open`], for what [`expand`] has found.
    pub fn of_files(
        found: &[(Location, Kind)],
        options: &ReadOptions,
        rereadable: bool,
        runtime: &Runtime,
    ) -> Result<Self> {
        let probe = |(location, kind): &(Location, _)| PointFile::probe(location, *kind, options, rereadable, runtime);
        let probed = parallel::map(runtime.workers().max(found[0].0.parallelism()), found, probe)?;
        let empty: Vec<_> =
            found.iter().zip(&probed).filter(|(_, file)| file.is_none()).map(|(found, _)| &found.0).collect();
        let mut files: Vec<_> = probed.into_iter().flatten().collect();
        if files.is_empty() {
            return Err(Error::input(listed(empty), "it is empty, without even a header", "check how it was made"));
        }
        if !empty.is_empty() {
            let count = counted(empty.len() as u64, "empty file");
            runtime.observer.warn(&format!("passed over {count}: {}", listed(empty)));
        }
        naming::align_names(&mut files, &*runtime.observer)?;
        let opened = Self { files, options: options.clone(), runtime: runtime.clone() };
        opened.check_options().map(|()| opened)
    }

    fn check_options(&self) -> Result<()> {
        if let Some(rejects) = &self.options.rejects {
            self.refuse_to_replace(&Location::new(rejects, &self.runtime)?, "‹rejects›")?;
        }
        // Only the first records of JSON have been seen, so a name may still turn up.
        if self.files.iter().any(PointFile::is_json) {
            return Ok(());
        }
        let known = self.first_names();
        let require = |(name, _): &(String, _)| super::require_column(&known, name, "‹types›", self.first()).map(drop);
        self.options.types.iter().try_for_each(require)
    }

    /// Fails if writing to `output` would destroy an input.
    pub fn refuse_to_replace(&self, output: &Location, option: &str) -> Result<()> {
        let identity = output.identity();
        let is_input = self.files.iter().any(|file| file.bytes.is_some() && file.location.identity() == identity);
        refuse_any(&[(is_input, &format!("{output} is an input, so {option} cannot replace it; choose another name"))])
    }

    /// The columns that are known without a scan.
    pub fn first_names(&self) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        self.files.iter().flat_map(PointFile::final_names).filter(|name| seen.insert(name.clone())).collect()
    }

    /// The columns of longitude and latitude in the rows that a scan gives.
    pub fn position_names(&self) -> &[String; 2] {
        &self.files[0].position.names
    }

    pub fn first(&self) -> &Location {
        &self.files[0].location
    }

    pub fn count(&self) -> usize {
        self.files.len()
    }

    /// As [`PointFiles::bytes`], if they are all uncompressed text.
    pub fn plain_text_bytes(&self) -> Option<u64> {
        self.bytes().filter(|_| self.files.iter().all(|file| matches!(file.format.lines(), Some((_, Some(_), _)))))
    }

    /// The size of the files as they are stored, unless one is a pipe.
    pub fn bytes(&self) -> Option<u64> {
        self.files.iter().map(|file| file.bytes).sum()
    }
}
