//! One file of points, once its format, its columns and the place of its position are known.

use std::io::Read;
use std::sync::{Arc, Mutex};

use tempfile::TempPath;

use super::position::Position;
use super::sample::{FileSample, read_head, refuse_foreign, sample_binary, sample_csv, sample_json};
use super::{ReadOptions, detect, files};
use crate::error::{Error, Result};
use crate::input::cells::parse_coordinate;
use crate::input::csv::{Dialect, Header};
use crate::input::geo_column::GeoColumn;
use crate::input::text::{self, Stream};
use crate::input::{ipc, json, parquet};
use crate::runtime::{Observer, Runtime};
use crate::storage::{Kind, Location, Reader};

pub struct PointFile {
    pub location: Location,
    /// `None` for a pipe.
    pub bytes: Option<u64>,
    pub format: InputFormat,
    pub position: Position,
    /// Declared geometry columns by name, and whether each is the position.
    pub geo_columns: Vec<(String, GeoColumn, bool)>,
    pub hive_keys: Vec<(String, Option<String>)>,
    /// From this file's spelling of a column to an earlier file's.
    pub renames: Vec<(String, String)>,
    names: Vec<String>,
    access: Access,
}

pub enum InputFormat {
    /// `split_from` is where the rows start, if the file can be read from any offset.
    Csv {
        header: Header,
        names: Vec<String>,
        decimal_mark: u8,
        split_from: Option<u64>,
    },
    JsonLines {
        split_from: Option<u64>,
    },
    JsonDocument,
    /// The stored and the decoded size of each row group.
    Parquet {
        groups: Vec<(u64, u64)>,
    },
    Arrow,
}

enum Access {
    File,
    /// The text of a pipe, which has been peeked at and can be taken once.
    Pipe(Mutex<Option<Stream>>),
    /// A temporary copy of a pipe or of a compressed binary file.
    Copy(TempPath, u64),
}

impl PointFile {
    /// `None` if the file is empty.
    pub fn probe(
        location: &Location,
        kind: Kind,
        options: &ReadOptions,
        rereadable: bool,
        runtime: &Runtime,
    ) -> Result<Option<Self>> {
        let failed = text::read_failed(location);
        let bytes = if let Kind::File { bytes } = kind { Some(bytes) } else { None };
        let (packed_magic, stream) = text::peek(location.stream(0)?, 4).map_err(&failed)?;
        let (magic, mut stream) =
            text::decompressed(stream).and_then(|stream| text::peek(stream, 8)).map_err(&failed)?;
        refuse_foreign(&magic, location)?;
        let is_binary = magic.starts_with(parquet::MAGIC) || ipc::is_arrow(&magic);
        let mut is_plain = bytes.is_some() && !text::is_compressed(&packed_magic);
        let mut access = Access::File;
        if (is_binary && !is_plain) || (rereadable && bytes.is_none()) {
            let mut copy = runtime.scratch_file()?;
            let size = std::io::copy(&mut stream, &mut copy).map_err(&failed)?;
            access = Access::Copy(copy.into_temp_path(), size);
            is_plain = true;
            stream = access.location(location).stream(0)?;
        }

        let sampled = if is_binary {
            sample_binary(access.reader(location, bytes)?, &magic)?
        } else {
            let encoding = options.text_encoding()?.filter(|&encoding| encoding != encoding_rs::UTF_8);
            let mark = encoding_rs::Encoding::for_bom(&magic);
            let is_utf8 = mark.map_or(encoding.is_none(), |(marked, _)| marked == encoding_rs::UTF_8);
            let start = (is_plain && is_utf8).then_some(mark.map_or(0, |(_, length)| length as u64));
            let (head, is_all, stream) = read_head(text::decoded(stream, encoding)).map_err(&failed)?;
            if bytes.is_none() && matches!(access, Access::File) {
                access = Access::Pipe(Mutex::new(Some(stream)));
            }
            let sampled = match json::starts_as_json(&head) {
                true => sample_json(&head, start, location)?,
                false => sample_csv(&head, is_all, start, options, location)?,
            };
            let Some(sampled) = sampled else { return Ok(None) };
            sampled
        };
        Self::new(location, bytes, access, sampled, options).map(Some)
    }

    fn new(
        location: &Location,
        bytes: Option<u64>,
        access: Access,
        sampled: FileSample,
        options: &ReadOptions,
    ) -> Result<Self> {
        let FileSample { mut format, sample, geo_columns } = sampled;
        let names: Vec<_> = sample.names().into_iter().map(String::from).collect();
        let written = if let InputFormat::Csv { header, .. } = &format { &header.names } else { &names };
        let chosen = options.point.as_ref().and_then(|point| sample.find(point));
        let declared = geo_columns.iter().find(|column| chosen.is_none_or(|index| index == column.index));
        let source = detect::find(&sample, written, declared, options, location)?;
        let places: Vec<_> = source.columns().iter().filter_map(|name| sample.index_of(name)).collect();
        let declared_crs = declared.filter(|column| places == [column.index]).and_then(|column| column.crs.as_deref());
        let position = Position::new(source, &sample, declared_crs, options, location)?;

        if let InputFormat::Csv { header, decimal_mark, .. } = &mut format {
            let rows = std::mem::take(&mut header.sample);
            let has_comma = |cell: &String| cell.contains(',') && parse_coordinate(cell.as_bytes()).is_some();
            if places.len() == 2 && rows.iter().any(|row| places.iter().any(|&place| has_comma(&row[place]))) {
                *decimal_mark = b',';
            }
        }
        let describe = |mut column: GeoColumn| {
            let is_position = match places[..] {
                [x, y] => detect::agree(&sample, [x, y], &column, 0.0),
                _ => places == [column.index],
            };
            if is_position && options.crs.is_some() {
                column.crs = options.crs.clone();
            }
            (names[column.index].clone(), column, is_position && position.is_as_written())
        };
        let geo_columns = geo_columns.into_iter().map(describe).collect();
        let mut hive_keys = files::hive_keys(location);
        hive_keys.retain(|(key, _)| sample.find(key).is_none());
        let location = location.clone();
        Ok(Self { location, bytes, format, position, geo_columns, hive_keys, renames: Vec::new(), names, access })
    }

    pub fn is_json(&self) -> bool {
        matches!(self.format, InputFormat::JsonLines { .. } | InputFormat::JsonDocument)
    }

    pub fn renamed<'a>(&'a self, name: &'a str) -> &'a str {
        self.renames.iter().find(|(own, _)| own == name).map_or(name, |(_, new)| new)
    }

    pub fn own_names(&self) -> impl Iterator<Item = &String> {
        let derived = self.position.names.iter().filter(|_| self.position.is_derived);
        self.names.iter().chain(self.hive_keys.iter().map(|(key, _)| key)).chain(derived)
    }

    pub fn final_names(&self) -> impl Iterator<Item = String> {
        self.own_names().map(|name| self.renamed(name).to_owned())
    }

    /// The size of what [`PointFile::bytes_from`] reads.
    pub fn readable_bytes(&self) -> u64 {
        if let Access::Copy(_, size) = self.access { size } else { self.bytes.unwrap_or(0) }
    }

    pub fn reader(&self) -> Result<Reader> {
        self.access.reader(&self.location, self.bytes)
    }

    pub fn bytes_from(&self, offset: u64) -> Result<Stream> {
        self.access.location(&self.location).stream(offset)
    }

    /// The whole file as UTF-8. `observer` hears of the bytes as they are read.
    pub fn text(&self, options: &ReadOptions, observer: &Arc<dyn Observer>) -> Result<Stream> {
        let watched = |stream| Box::new(Watched(stream, observer.clone()));
        if let Access::Pipe(pipe) = &self.access {
            let spent = || Error::input(&self.location, "a pipe cannot be read twice", "save it to a file");
            return Ok(watched(crate::parallel::lock(pipe).take().ok_or_else(spent)?));
        }
        let bytes = text::decompressed(watched(self.bytes_from(0)?)).map_err(text::read_failed(&self.location))?;
        Ok(text::decoded(bytes, options.text_encoding()?))
    }
}

impl Access {
    fn location(&self, original: &Location) -> Location {
        if let Self::Copy(path, _) = self { Location::local(path) } else { original.clone() }
    }

    fn reader(&self, original: &Location, bytes: Option<u64>) -> Result<Reader> {
        Ok(self.location(original).open(bytes.unwrap_or(0), &Arc::default())?.named(original.clone()))
    }
}

struct Watched(Stream, Arc<dyn Observer>);

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer).inspect(|&read| self.1.advance(read as u64))
    }
}

impl InputFormat {
    /// For formats of lines: how records end, where they start if the file can be split, and the lines before.
    pub fn lines(&self) -> Option<(Dialect, Option<u64>, u64)> {
        match self {
            Self::Csv { header, split_from, .. } => Some((header.dialect, *split_from, header.data_line)),
            Self::JsonLines { split_from } => Some((Dialect::JSON_LINES, *split_from, 0)),
            _ => None,
        }
    }
}
