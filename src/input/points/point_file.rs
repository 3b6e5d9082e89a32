//! One file of points, once its format, its columns and the places of its position and its time are known.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Arc, Mutex};

use encoding_rs::Encoding;
use regex::Regex;

use super::feature_points::FeatureFormat;
use super::nested::Member;
use super::position::Position;
use super::raw::{RawBatch, RawColumn};
use super::sample::FileSample;
use super::time::{self, TimeSource};
use super::{ReadOptions, detect, files, hints};
use crate::arrays::is_uuid;
use crate::error::{Error, ErrorKind, Result};
use crate::input::cells::{Evidence, parse_coordinate};
use crate::input::csv::{Dialect, Header};
use crate::input::file::InputFile;
use crate::input::find_column;
use crate::input::geo_column::GeoColumn;
use crate::input::text::{self, Stream};
use crate::roles::Clue;
use crate::runtime::Observer;
use crate::storage::Location;
use crate::words::quoted;
use arrow_array::cast::AsArray;

pub struct PointFile {
    pub source: InputFile,
    /// Its size, if another machine could open it by its name.
    pub stored_bytes: Option<u64>,
    pub format: Arc<InputFormat>,
    pub position: Arc<Position>,
    pub time: Option<TimeSource>,
    pub members: Vec<Member>,
    /// Declared geometry columns by name, and whether each is the position.
    pub geo_columns: Vec<(String, GeoColumn, bool)>,
    /// The columns that its path gives, with their values.
    pub path_cells: Vec<(String, Option<String>, Evidence)>,
    /// From this file's spelling of a column to an earlier file's.
    pub renames: BTreeMap<String, String>,
    /// What was decided for the user, until it has been said.
    pub notes: Vec<String>,
    pub(super) names: Arc<[String]>,
    pub(super) clues: Arc<Clues>,
    pub(super) text: TextAccess,
}

/// What its first rows show of the roles.
pub struct Clues {
    pub times: Vec<Clue>,
    /// The columns whose UUIDs are in capitals.
    pub capitals: Vec<String>,
}

pub enum InputFormat {
    Csv(CsvLayout),
    JsonLines,
    /// Whether the rows are an array somewhere in an object.
    JsonDocument {
        is_wrapped: bool,
    },
    /// The stored and the decoded size of each row group, and whether the footer gives the columns' types for sure.
    Parquet {
        groups: Vec<(u64, u64)>,
        has_types: bool,
    },
    Arrow,
    Features(FeatureFormat),
}

#[derive(PartialEq)]
pub struct CsvLayout {
    pub header: Header,
    pub names: Vec<String>,
    /// From here on the columns have no name, and may be no more than a separator at the end of each line.
    pub padding_from: usize,
    pub decimal_mark: u8,
}

#[derive(Default)]
pub struct TextAccess {
    pub encoding: Option<&'static Encoding>,
    /// Where the text starts, if the file can be read from any offset.
    pub start: Option<u64>,
    pub skipped_bytes: usize,
    pub skipped_lines: u64,
    /// The text of a pipe, which has been peeked at and can be taken once.
    pub pipe: Option<Mutex<Option<Stream>>>,
}

impl PointFile {
    pub fn new(
        source: InputFile,
        sampled: FileSample,
        options: &ReadOptions,
        patterns: &[(String, Regex)],
    ) -> Result<Self> {
        let FileSample { mut format, mut sample, geo_columns } = sampled;
        let location = &source.location;
        let mut names: Vec<_> = sample.names().into_iter().map(String::from).collect();
        let header = if let InputFormat::Csv(layout) = &format { Some(&layout.header) } else { None };
        let chosen = options.point.as_ref().and_then(|point| sample.find(point));
        let declared = geo_columns.iter().find(|column| chosen.is_none_or(|index| index == column.index));
        let found = detect::find(&sample, header.map_or(&names, |header| &header.names), declared, options, location)?;
        let found = found.ok_or_else(|| hints::no_position(&sample, header, options, location))?;
        let places: Vec<_> = found.columns().iter().filter_map(|name| sample.index_of(name)).collect();

        let mut notes = Vec::new();
        let mut units = None;
        if let InputFormat::Csv(CsvLayout { header, decimal_mark, padding_from, .. }) = &mut format {
            if header.sample.first().is_some_and(|row| !places.is_empty() && detect::is_units(row, &places)) {
                notes.push("passing over a row of units below the header".into());
                units = header.sample.first().cloned();
                header.pass_over_first_row();
                sample = sample.without_first_row();
            }
            let rows = std::mem::take(&mut header.sample);
            let has_comma = |cell: &String| cell.contains(',') && parse_coordinate(cell.as_bytes()).is_some();
            // With no coordinates to tell, any number does in which the comma cannot part thousands.
            let is_fraction =
                |cell: &String| has_comma(cell) && cell.rsplit(',').next().is_some_and(|digits| digits.len() != 3);
            let has_point = |cell: &String| cell.contains('.') && cell.parse::<f64>().is_ok();
            let cells = || rows.iter().flatten();
            let is_table_with_commas = places.is_empty()
                && header.dialect.delimiter != b','
                && cells().any(is_fraction)
                && !cells().any(has_point);
            if is_table_with_commas
                || (places.len() == 2 && rows.iter().any(|row| places.iter().any(|&place| has_comma(&row[place]))))
            {
                *decimal_mark = b',';
            }
            names.truncate(*padding_from);
        }
        let declared_crs = declared.filter(|column| places == [column.index]).and_then(|column| column.crs.as_deref());
        let position = Position::new(found, &sample, units.as_deref(), declared_crs, options, location)?;
        let primary = declared.map(|column| column.index);
        let describe = |mut column: GeoColumn| {
            let is_position = match places[..] {
                [x, y] => detect::agree(&sample, [x, y], &column, 0.0),
                [] => {
                    Some(column.index) == primary
                        && column.crs.as_deref().is_none_or(crate::input::crs::is_plainly_lon_lat)
                }
                _ => places == [column.index],
            };
            if is_position && options.crs.is_some() {
                column.crs = options.crs.clone();
            }
            column.has_measures |= GeoColumn::holds_measures(&sample.columns[column.index].values);
            (names[column.index].clone(), column, is_position && position.is_as_written())
        };
        let geo_columns = geo_columns.into_iter().map(describe).collect();

        let path_cells = path_cells(location, &sample, patterns)?;
        let members = Member::find(&sample, [options.device.as_ref(), options.time.as_ref()]);
        for member in &members {
            sample.columns.push(member.lift(&sample)?);
            names.push(member.name.clone());
        }
        let all_names: Vec<_> = names.iter().chain(path_cells.iter().map(|(name, ..)| name)).collect();
        let time = TimeSource::find(&all_names, &sample, options, location)?;
        let decimal_mark = if let InputFormat::Csv(layout) = &format { layout.decimal_mark } else { b'.' };
        notes.extend(hints::of_types(&sample, time.as_ref(), decimal_mark, options));
        let text = TextAccess::default();
        let is_in_capitals = |column: &&RawColumn| {
            let greatest = column
                .values
                .as_string_opt::<i32>()
                .and_then(|ids| ids.iter().flatten().filter(|id| is_uuid(id)).max());
            greatest.is_some_and(|id| id.contains(char::is_uppercase))
        };
        let capitals = sample.columns.iter().filter(is_in_capitals).map(|column| column.field.name().clone()).collect();
        let clues = Arc::new(Clues { times: time::clues(&sample), capitals });
        Ok(Self {
            source,
            stored_bytes: None,
            format: format.into(),
            position: position.into(),
            time,
            members,
            geo_columns,
            path_cells,
            renames: BTreeMap::new(),
            notes,
            names: names.into(),
            clues,
            text,
        })
    }

    /// Takes what is the same from another file, so that many thousands of them need little memory.
    pub fn share_with(&mut self, other: &Self) {
        if let (InputFormat::Csv(ours), InputFormat::Csv(theirs)) = (&*self.format, &*other.format)
            && ours == theirs
        {
            self.format = other.format.clone();
        }
        if self.names == other.names {
            self.names = other.names.clone();
            if self.clues.times == other.clues.times {
                self.clues = other.clues.clone();
            }
        }
        if self.position.is_like(&other.position) {
            self.position = other.position.clone();
        }
    }

    pub fn may_gain_columns(&self) -> bool {
        matches!(
            *self.format,
            InputFormat::JsonLines
                | InputFormat::JsonDocument { .. }
                | InputFormat::Features(FeatureFormat::Gpx | FeatureFormat::Kml)
        )
    }

    pub fn renamed<'a>(&'a self, name: &'a str) -> &'a str {
        self.renames.get(name).map_or(name, String::as_str)
    }

    pub fn own_names(&self) -> impl Iterator<Item = &String> {
        let derived = self.position.names.iter().filter(|_| self.position.is_derived);
        let time = self.time.iter().filter(|time| time.parts.is_some()).map(|time| &time.name);
        self.names.iter().chain(self.path_cells.iter().map(|(key, ..)| key)).chain(time).chain(derived)
    }

    pub fn final_names(&self) -> impl Iterator<Item = String> {
        self.own_names().map(|name| self.renamed(name).to_owned())
    }

    pub fn readable_bytes(&self) -> u64 {
        self.source.bytes.unwrap_or(0)
    }

    /// For formats of lines: how records end, where they start if the file can be split, and the lines before.
    pub fn lines(&self) -> Option<(Dialect, Option<u64>, u64)> {
        let (dialect, lines) = match &*self.format {
            InputFormat::Csv(CsvLayout { header, .. }) => (header.dialect, header.data_line),
            InputFormat::JsonLines => (Dialect::JSON_LINES, 0),
            _ => return None,
        };
        Some((dialect, self.text.start.map(|start| start + self.bytes_above_rows()), lines + self.text.skipped_lines))
    }

    fn bytes_above_rows(&self) -> u64 {
        let header = if let InputFormat::Csv(layout) = &*self.format { layout.header.data_offset } else { 0 };
        (self.text.skipped_bytes + header) as u64
    }

    /// The file as UTF-8, from its first row on. `observer` hears of the bytes as they are read.
    pub fn rows_text(&self, observer: &Arc<dyn Observer>) -> Result<Stream> {
        let location = &self.source.location;
        let watched = |stream| Box::new(Watched(stream, observer.clone()));
        let mut text: Stream = match (&self.text.pipe, self.text.start) {
            (Some(pipe), _) => {
                let spent = || Error::input(location, "a pipe cannot be read twice", "save it to a file");
                watched(crate::parallel::lock(pipe).take().ok_or_else(spent)?)
            }
            (None, Some(start)) => return Ok(watched(self.source.stream(start + self.bytes_above_rows())?)),
            (None, None) => {
                let bytes = text::decompressed(watched(self.source.stream(0)?)).map_err(text::read_failed(location))?;
                text::decoded(bytes, self.text.encoding)
            }
        };
        let mut above = text.by_ref().take(self.bytes_above_rows());
        std::io::copy(&mut above, &mut std::io::sink()).map_err(text::read_failed(location))?;
        Ok(text)
    }
}

fn path_cells(
    file: &Location,
    sample: &RawBatch,
    patterns: &[(String, Regex)],
) -> Result<Vec<(String, Option<String>, Evidence)>> {
    let is_free = |(key, _): &(String, _)| {
        sample.find(key).is_none() && patterns.iter().all(|(name, _)| find_column(&[key], name).is_none())
    };
    let with_evidence = |(key, value): (_, Option<String>)| {
        let evidence = value.as_ref().map_or(Evidence::NONE, |value| Evidence::of(value.as_bytes(), b'.').strictly());
        (key, value, evidence)
    };
    let mut cells: Vec<_> = files::hive_keys(file).into_iter().filter(is_free).map(with_evidence).collect();
    let path = file.path().to_string_lossy();
    for (name, pattern) in patterns {
        if sample.find(name).is_some() {
            let problem = format!("it has a column {} of its own", quoted(name));
            return Err(ErrorKind::Conflict.in_file(file, problem, "give ‹path_columns› another name"));
        }
        let groups = pattern.captures(&path).ok_or_else(|| {
            let problem = format!("its path does not match {}", quoted(pattern.as_str()));
            Error::input(
                file,
                problem,
                "correct ‹path_columns›, or leave the file out by naming the others with a glob",
            )
        })?;
        cells.push((name.clone(), groups.get(1).map(|group| group.as_str().to_owned()), Evidence::TEXT));
    }
    Ok(cells)
}

struct Watched(Stream, Arc<dyn Observer>);

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer).inspect(|&read| self.1.advance(read as u64))
    }
}
