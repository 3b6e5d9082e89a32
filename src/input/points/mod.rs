//! Files of points, read in pieces on many threads, as one table with a position for each row.

mod choice;
mod columns;
mod detect;
mod feature_points;
mod files;
mod finish;
mod hemisphere;
mod hints;
mod json_points;
mod naming;
mod nested;
mod notation;
mod options;
mod piece;
mod plausibility;
mod point_file;
mod position;
mod probe;
mod raw;
mod roles;
mod sample;
mod scan;
mod table;
pub mod tasks;
mod time;
mod totals;
mod typing;

use arrow_schema::SchemaRef;

pub use columns::conform;
pub use files::{expand, path_values};
pub use notation::Notation;
pub use options::{PositionNeed, ReadOptions};
pub use piece::PointBatch;
pub use position::numbers;
pub use roles::Role;
pub use scan::{PieceWorker, Pushdown, Reading, ScanSummary};
pub use table::read_table;
pub use totals::Limits;

use crate::error::{Error, Result, refuse_any};
use crate::parallel;
use crate::runtime::Runtime;
use crate::storage::{Kind, Location};
use crate::words::{counted, listed};
use point_file::PointFile;
use position::PositionSource;
use probe::{Probed, Prober};

/// Input files whose headers have been read and found to make sense.
pub struct PointFiles {
    files: Vec<PointFile>,
    /// As the user named them: archives, not their members.
    stored: Vec<Location>,
    position_names: [String; 2],
    device: Option<String>,
    pub empty_files: u64,
    pub limits: Limits,
    /// The columns of a store that the rows are to join, whose types decide what text alone leaves open.
    pub store_columns: Option<SchemaRef>,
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
        let prober = Prober::new(options, rereadable, runtime)?;
        let mut all = Probed::default();
        let workers = runtime.workers().max(found[0].0.parallelism());
        // By the handful, as the threads would spend much of their time passing small files' results on.
        let handfuls = found.chunks((found.len() / (8 * workers)).clamp(1, 64));
        let gather = |probed| {
            all.extend(probed);
            Ok(())
        };
        parallel::map_in_order(workers, handfuls, |found| prober.probe_all(found), gather)?;
        let Probed { mut files, empty, passed_over, no_position } = all;
        match no_position {
            Some(error) if files.iter().any(|file| file.position.source != PositionSource::Absent) => {
                return Err(error);
            }
            Some(Error::Input { file, problem, remedy, .. }) => {
                runtime.observer.note(&format!("{file} is read as a plain table: {problem}; for points, {remedy}"));
            }
            _ => {}
        }
        let empty_files = empty.len() as u64;
        if files.is_empty() {
            return Err(Error::input(listed(empty), "it is empty, without even a header", "check how it was made"));
        } else if empty_files > 0 {
            runtime.observer.warn(&format!("passed over {}: {}", counted(empty_files, "empty file"), listed(empty)));
        }
        files::warn_of_passed_over(&passed_over, &*runtime.observer);
        naming::align_names(&mut files, &*runtime.observer)?;
        let stored = found.iter().filter(|(_, kind)| *kind != Kind::Stream).map(|(file, _)| file.clone()).collect();
        let position_names = files[0].position.names.clone();
        let mut opened = Self { stored, empty_files, ..Self::new(files, position_names, options, runtime) };
        opened.device = opened.find_device()?;
        let times = opened.files.iter().filter_map(|file| file.time.as_ref());
        opened.options.clock_digits = time::TimeSource::clock_digits(times, options, opened.first())?;
        opened.check_options().map(|()| opened)
    }

    fn new(files: Vec<PointFile>, position_names: [String; 2], options: &ReadOptions, runtime: &Runtime) -> Self {
        let options = options.clone();
        Self {
            files,
            stored: Vec::new(),
            position_names,
            device: None,
            empty_files: 0,
            limits: Limits::default(),
            store_columns: None,
            options,
            runtime: runtime.clone(),
        }
    }

    fn check_options(&self) -> Result<()> {
        if let Some(rejects) = &self.options.rejects {
            self.refuse_to_replace(&Location::new(rejects, &self.runtime)?, "‹rejects›")?;
        }
        // Only the first records of some formats have been seen, so a name may still turn up.
        if self.may_gain_columns() {
            return Ok(());
        }
        let known = self.first_names();
        let require = |(name, _): &(String, _)| super::require_column(&known, name, "‹types›", self.first()).map(drop);
        self.options.types.iter().try_for_each(require)
    }

    /// From now on it is read with these threads and this memory.
    pub fn run_with(&mut self, runtime: &Runtime) {
        self.runtime = runtime.clone();
    }

    /// As the user named them, but for pipes.
    pub fn stored(&self) -> &[Location] {
        &self.stored
    }

    /// Fails if writing to `output` would destroy an input.
    pub fn refuse_to_replace(&self, output: &Location, option: &str) -> Result<()> {
        let identity = output.identity();
        let is_input = self.stored.iter().any(|file| file.identity() == identity);
        refuse_any(&[(is_input, &format!("{output} is an input, so {option} cannot replace it; choose another name"))])
    }

    /// The columns that are known without a scan.
    pub fn first_names(&self) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        self.files.iter().flat_map(PointFile::final_names).filter(|name| seen.insert(name.clone())).collect()
    }

    /// Whether a scan may find more columns than [`PointFiles::first_names`].
    pub fn may_gain_columns(&self) -> bool {
        self.files.iter().any(PointFile::may_gain_columns)
    }

    /// Whether a plain table has a geometry for its rows all the same.
    pub fn has_shapes(&self) -> bool {
        self.files[0].geo_columns.iter().any(|(.., is_primary)| *is_primary)
    }

    pub fn has_position(&self) -> bool {
        self.files[0].position.source != PositionSource::Absent
    }

    /// The columns of longitude and latitude in the rows that a scan gives.
    pub fn position_names(&self) -> &[String; 2] {
        &self.position_names
    }

    /// The options, with the position's source named if what they say holds only for that.
    pub fn pinned(&self, mut options: ReadOptions) -> ReadOptions {
        if options.crs.is_some() || options.scale.is_some() || options.notation.is_some() {
            match self.files[0].position.source.clone() {
                PositionSource::Pair(pair) => [options.lon, options.lat] = pair.map(Some),
                PositionSource::Geometry { name, .. } => options.point = Some(name),
                PositionSource::Nested(nested) => [options.lon, options.lat] = nested.names().map(Some),
                PositionSource::Absent => {}
            }
        }
        options
    }

    /// The column that the options name as the time.
    pub fn named_time(&self) -> Option<&str> {
        self.files[0].time.as_ref().map(|time| self.files[0].renamed(&time.name))
    }

    pub fn encoding(&self) -> Option<&str> {
        self.options.encoding.as_deref()
    }

    pub fn keeps_rejects(&self) -> bool {
        self.options.rejects.is_some()
    }

    /// For a column by its final name.
    pub fn given_type(&self, column: &str) -> Option<super::ColumnType> {
        let file = &self.files[0];
        self.options.type_of(file.own_names().find(|own| file.renamed(own) == column).map_or(column, String::as_str))
    }

    pub fn first(&self) -> &Location {
        &self.files[0].source.location
    }

    pub fn count(&self) -> usize {
        self.files.len()
    }

    /// Whether they are all uncompressed text, and no pipe.
    pub fn is_plain_text(&self) -> bool {
        self.files.iter().all(|file| matches!(file.lines(), Some((_, Some(_), _))))
    }

    /// As [`PointFiles::bytes`], where a pipe counts for nothing.
    pub fn readable_bytes(&self) -> u64 {
        self.files.iter().map(PointFile::readable_bytes).sum()
    }

    /// The size of the files as they are read, unless one is a pipe.
    pub fn bytes(&self) -> Option<u64> {
        self.files.iter().map(|file| file.source.bytes).sum()
    }
}
