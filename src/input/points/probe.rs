//! Looks at the start of a file to learn its format, its columns and where its position is.

use std::io::Read;
use std::sync::{Arc, Mutex};

use arrow_array::{RecordBatch, StringArray};
use arrow_schema::SchemaRef;
use tempfile::TempPath;

use super::json_points::JsonRows;
use super::position::{Position, Source};
use super::raw::{RawBatch, RawColumn};
use super::{ReadOptions, detect, files};
use crate::columnar;
use crate::error::{Error, Place, Result};
use crate::input::cells::{Evidence, parse_coordinate};
use crate::input::csv::{Dialect, Header, HeaderHints, MOST_RECORD_BYTES, Malformed, unique_names};
use crate::input::geo_column::GeoColumn;
use crate::input::ipc::{self, IpcInput};
use crate::input::json::{self, Record};
use crate::input::parquet::{self, ParquetInput};
use crate::input::text::{self, NAME_THE_ENCODING, NOT_UTF8, Stream};
use crate::runtime::{Observer, Runtime};
use crate::storage::{Kind, Location, Reader};
use crate::words::{counted, quoted};

const SAMPLE_ROWS: usize = 100;
const HEAD_BYTES: usize = 32 << 10;

pub struct PointFile {
    pub location: Location,
    /// `None` for a pipe.
    pub bytes: Option<u64>,
    pub format: Format,
    pub position: Position,
    /// Declared geometry columns by name, and whether each is the position.
    pub geo_columns: Vec<(String, GeoColumn, bool)>,
    pub hive_keys: Vec<(String, Option<String>)>,
    /// From this file's spelling of a column to an earlier file's.
    pub renames: Vec<(String, String)>,
    names: Vec<String>,
    access: Access,
}

pub enum Format {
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

/// What the start of a file shows.
struct Glimpse {
    format: Format,
    sample: RawBatch,
    geo_columns: Vec<GeoColumn>,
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
            let folder = runtime.temp_dir.clone().unwrap_or_else(std::env::temp_dir);
            let mut copy = tempfile::NamedTempFile::new_in(&folder)
                .map_err(|error| Error::io("write in", folder.display(), error))?;
            let size = std::io::copy(&mut stream, &mut copy).map_err(&failed)?;
            (access, is_plain) = (Access::Copy(copy.into_temp_path(), size), true);
            stream = access.location(location)?.stream(0)?;
        }

        let glimpse = if is_binary {
            glimpse_binary(access.reader(location, bytes)?, &magic)?
        } else {
            let encoding = options.text_encoding()?.filter(|&encoding| encoding != encoding_rs::UTF_8);
            let mark = encoding_rs::Encoding::for_bom(&magic);
            let is_utf8 = mark.map_or(encoding.is_none(), |(marked, _)| marked == encoding_rs::UTF_8);
            let start = (is_plain && is_utf8).then_some(mark.map_or(0, |(_, length)| length as u64));
            let (head, is_all, stream) = read_head(text::decoded(stream, encoding)).map_err(&failed)?;
            if bytes.is_none() && matches!(access, Access::File) {
                access = Access::Pipe(Mutex::new(Some(stream)));
            }
            let glimpse = match json::starts_as_json(&head) {
                true => glimpse_json(&head, start, location)?,
                false => glimpse_csv(&head, is_all, start, options, location)?,
            };
            let Some(glimpse) = glimpse else { return Ok(None) };
            glimpse
        };
        Self::new(location, bytes, access, glimpse, options).map(Some)
    }

    fn new(
        location: &Location,
        bytes: Option<u64>,
        access: Access,
        glimpse: Glimpse,
        options: &ReadOptions,
    ) -> Result<Self> {
        let Glimpse { mut format, sample, geo_columns } = glimpse;
        let names: Vec<_> = sample.names().into_iter().map(String::from).collect();
        let written = if let Format::Csv { header, .. } = &format { &header.names } else { &names };
        let chosen = options.point.as_ref().and_then(|point| sample.find(point));
        let declared = geo_columns.iter().find(|column| chosen.is_none_or(|index| index == column.index));
        let source = detect::find(&sample, written, declared, options, location)?;
        let places: Vec<_> = source.columns().iter().filter_map(|name| sample.index_of(name)).collect();
        let declared_crs = declared.filter(|column| places == [column.index]).and_then(|column| column.crs.as_deref());
        let position = Position::new(source, &sample, declared_crs, options, location)?;

        if let Format::Csv { header, decimal_mark, .. } = &mut format {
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
        Ok(Self {
            location: location.clone(),
            bytes,
            format,
            position,
            geo_columns,
            hive_keys,
            renames: Vec::new(),
            names,
            access,
        })
    }

    pub fn is_json(&self) -> bool {
        matches!(self.format, Format::JsonLines { .. } | Format::JsonDocument)
    }

    pub fn renamed<'a>(&'a self, name: &'a str) -> &'a str {
        self.renames.iter().find(|(own, _)| own == name).map_or(name, |(_, new)| new)
    }

    fn own_names(&self) -> impl Iterator<Item = &String> {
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
        self.access.location(&self.location)?.stream(offset)
    }

    /// The whole file as UTF-8. `observer` hears of the bytes as they are read.
    pub fn text(&self, options: &ReadOptions, observer: &Arc<dyn Observer>) -> Result<Stream> {
        let watched = |stream| Box::new(Watched(stream, observer.clone()));
        if let Access::Pipe(pipe) = &self.access {
            let stream = pipe.lock().ok().and_then(|mut pipe| pipe.take());
            return Ok(watched(
                stream
                    .ok_or_else(|| Error::input(&self.location, "a pipe cannot be read twice", "save it to a file"))?,
            ));
        }
        let bytes = text::decompressed(watched(self.bytes_from(0)?)).map_err(text::read_failed(&self.location))?;
        Ok(text::decoded(bytes, options.text_encoding()?))
    }
}

impl Access {
    fn location(&self, original: &Location) -> Result<Location> {
        if let Self::Copy(path, _) = self { Ok(Location::local(path)) } else { Ok(original.clone()) }
    }

    fn reader(&self, original: &Location, bytes: Option<u64>) -> Result<Reader> {
        Ok(self.location(original)?.open(bytes.unwrap_or(0), &Arc::default())?.named(original.clone()))
    }
}

struct Watched(Stream, Arc<dyn Observer>);

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer).inspect(|&read| self.1.advance(read as u64))
    }
}

fn refuse_foreign(magic: &[u8], file: &Location) -> Result<()> {
    let (problem, remedy) = match magic {
        [b'P', b'K', 3, 4, ..] => ("it is a zip archive or an Excel workbook", "unzip it, or save the sheet as CSV"),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => ("it is an Excel workbook", "save the sheet as CSV"),
        [b'B', b'Z', b'h', _, b'1', b'A', ..] | [0xfd, b'7', b'z', b'X', ..] => {
            ("it is packed with bzip2 or xz", "unpack it into a pipe, and give - as the input")
        }
        [0, 0, 0x27, 0x0a, ..] | [b'f', b'g', b'b', ..=9, ..] | b"SQLite f" => {
            ("Shapefile, FlatGeobuf and GeoPackage are read only for --polygons", "convert points to GeoParquet or CSV")
        }
        _ => return Ok(()),
    };
    Err(Error::input(file, problem, remedy))
}

/// Enough text to hold a header and some rows; whether that is all; and the stream as it was.
fn read_head(mut stream: Stream) -> std::io::Result<(Vec<u8>, bool, Stream)> {
    let mut wanted = HEAD_BYTES;
    loop {
        let head;
        (head, stream) = text::peek(stream, wanted)?;
        let lines = memchr::memchr2_iter(b'\n', b'\r', &head).count();
        let is_enough = lines > 2 * SAMPLE_ROWS || (wanted >= 1 << 20 && (lines > 4 || json::starts_as_json(&head)));
        if head.len() < wanted || is_enough || wanted > MOST_RECORD_BYTES {
            let is_all = head.len() < wanted;
            return Ok((head, is_all, stream));
        }
        wanted *= 4;
    }
}

fn glimpse_binary(reader: Reader, magic: &[u8]) -> Result<Glimpse> {
    let file = reader.location().clone();
    let sample = |schema: &SchemaRef, first: Option<Result<RecordBatch>>| {
        let mut seen = std::collections::HashSet::new();
        if let Some(repeated) = schema.fields().iter().find(|field| !seen.insert(field.name())) {
            return Err(Error::input(
                &file,
                format!("two columns are named {}", quoted(repeated.name())),
                "rename one",
            ));
        }
        let first = first.transpose()?.unwrap_or_else(|| RecordBatch::new_empty(schema.clone()));
        let storable = columnar::plain_schema(schema)
            .flattened_fields()
            .iter()
            .all(|field| columnar::is_storable(field.data_type()));
        if !storable {
            return Err(Error::input(
                &file,
                "a column is a union or an empty struct, which Parquet cannot hold",
                "leave it out",
            ));
        }
        RawBatch::from_arrow(&first.slice(0, first.num_rows().min(SAMPLE_ROWS)))
    };
    if !magic.starts_with(parquet::MAGIC) {
        let mut input = IpcInput::open(reader)?;
        let schema = input.schema();
        let geo_columns = GeoColumn::declared(&schema, schema.metadata());
        return Ok(Glimpse { format: Format::Arrow, sample: sample(&schema, input.next())?, geo_columns });
    }
    let input = ParquetInput::open(reader)?;
    let columns: Vec<_> = (0..input.schema().fields().len()).collect();
    let first = input.batches((0..input.row_groups().len()).collect(), &columns, None, SAMPLE_ROWS)?.next();
    let groups = input
        .row_groups()
        .iter()
        .map(|group| (group.compressed_size() as u64, parquet::decoded_bytes(group)))
        .collect();
    Ok(Glimpse {
        format: Format::Parquet { groups },
        sample: sample(input.schema(), first)?,
        geo_columns: input.geo_columns(),
    })
}

fn glimpse_json(head: &[u8], start: Option<u64>, file: &Location) -> Result<Option<Glimpse>> {
    let (mut rows, mut crs) = (JsonRows::default(), None);
    let is_record = |line: &[u8]| {
        let line = line.strip_prefix(&[json::RECORD_SEPARATOR]).unwrap_or(line);
        serde_json::from_str::<Record>(&String::from_utf8_lossy(line)).is_ok_and(|record| !record.is_collection())
    };
    let (format, fault) = if head.trim_ascii_start().split(|&byte| byte == b'\n').next().is_some_and(is_record) {
        let malformed = rows.push_lines(head);
        (Format::JsonLines { split_from: start }, malformed.first().map(|line| line.error(file, 0)))
    } else {
        let mut push = |record| rows.push(record).map_err(|problem| not_points(file, problem, 1));
        (Format::JsonDocument, json::read_records(json::stream_parser(head), file, &mut crs, &mut push).err())
    };
    let (has_geometry, sample) = (rows.has_geometry(), rows.drain());
    // The head is cut off anywhere, so a fault only counts if nothing came before it.
    if sample.rows == 0 {
        return fault.map_or(Ok(None), Err);
    }
    let geo_columns = has_geometry.then(|| GeoColumn { crs, ..GeoColumn::plain(sample.columns.len() - 1) });
    Ok(Some(Glimpse { format, sample, geo_columns: geo_columns.into_iter().collect() }))
}

pub fn not_points(file: &Location, problem: String, feature: u64) -> Error {
    Error::input(file, problem, "a file of points can hold only points; polygons go to --polygons")
        .at(Place::Feature(feature))
}

fn glimpse_csv(
    head: &[u8],
    is_all: bool,
    start: Option<u64>,
    options: &ReadOptions,
    file: &Location,
) -> Result<Option<Glimpse>> {
    if head.iter().take(200).filter(|&&byte| byte == 0).count() > 3 {
        let remedy = "give CSV, JSON, Parquet or Arrow; if it is UTF-16 text, use --encoding utf-16le";
        return Err(Error::input(file, "it is not text, nor any known format", remedy));
    }
    let recognise = |names: &[String], rows: &[Vec<String>]| detect::is_header(names, rows, options);
    let hints = HeaderHints {
        delimiter: options.delimiter,
        has_header: !options.no_header,
        most_record_bytes: MOST_RECORD_BYTES,
        recognise: &recognise,
    };
    let header = match Header::find(head, is_all, &hints) {
        Some(header) if header.is_utf8 => header,
        Some(header) => {
            return Err(Error::input(file, NOT_UTF8, NAME_THE_ENCODING).at(Place::Line(header.data_line.max(1))));
        }
        None if is_all => return Ok(None),
        None => return Err(Malformed::too_long(1, MOST_RECORD_BYTES).error(file, 0)),
    };
    let names = unique_names(&header.names);
    let column = |(index, name): (usize, &String)| {
        let cells: StringArray =
            header.sample.iter().map(|row| Some(&row[index]).filter(|cell| !cell.is_empty())).collect();
        RawColumn::text(name, cells, Evidence::NONE)
    };
    let sample = RawBatch { columns: names.iter().enumerate().map(column).collect(), rows: header.sample.len() };
    let split_from = start.map(|start| start + header.data_offset as u64);
    Ok(Some(Glimpse {
        format: Format::Csv { header, names, decimal_mark: b'.', split_from },
        sample,
        geo_columns: Vec::new(),
    }))
}

impl Format {
    /// For formats of lines: how records end, where they start if the file can be split, and the lines before.
    pub fn lines(&self) -> Option<(Dialect, Option<u64>, u64)> {
        match self {
            Self::Csv { header, split_from, .. } => Some((header.dialect, *split_from, header.data_line)),
            Self::JsonLines { split_from } => Some((Dialect::JSON_LINES, *split_from, 0)),
            _ => None,
        }
    }
}

/// Gives later files the first one's names for the position, and for columns that differ only in case.
pub fn align_names(files: &mut [PointFile], observer: &dyn Observer) -> Result<()> {
    let (position, first) = (files[0].position.names.clone(), files[0].location.clone());
    let (mut known, mut said) = (Vec::<String>::new(), Vec::new());
    let mut say_once = |message: String, say: fn(&dyn Observer, &str)| {
        if !said.contains(&message) {
            say(observer, &message);
            said.push(message);
        }
    };
    for file in files {
        let own: Vec<_> = file.own_names().cloned().collect();
        for name in &own {
            let new = match file.position.names.iter().position(|axis| axis == name) {
                Some(axis) => &position[axis],
                None if known.contains(name) => name,
                None => {
                    known.iter().find(|known| known.eq_ignore_ascii_case(name) && !own.contains(known)).unwrap_or(name)
                }
            };
            if new != name && own.contains(new) {
                let problem = format!(
                    "its position is in {}, but in {first} it is in {}, which here means something else",
                    quoted(name),
                    quoted(new)
                );
                return Err(Error::input(&file.location, problem, "name the columns with --lon and --lat"));
            }
            file.renames.extend((new != name).then(|| (name.clone(), new.clone())));
        }
        let new_names: Vec<_> = file.final_names().filter(|name| !known.contains(name)).collect();
        known.extend(new_names);

        let taken = match &file.position.source {
            Source::Pair([lon, lat]) => format!("longitude from column {}, latitude from {}", quoted(lon), quoted(lat)),
            Source::Geometry { name, .. } => format!("the position from column {}", quoted(name)),
        };
        let is_moved = file.position.is_derived || file.position.names != position;
        let kept = if is_moved {
            format!(", into {} and {}", quoted(&position[0]), quoted(&position[1]))
        } else {
            String::new()
        };
        say_once(format!("taking {taken}{kept}"), |observer, message| observer.note(message));
        if let Some(warning) = file.position.reprojection.as_ref().and_then(|reprojection| reprojection.warning.clone())
        {
            say_once(warning, |observer, message| observer.warn(message));
        }
        if let Format::Csv { header: Header { title_lines: lines @ 1.., .. }, .. } = file.format {
            say_once(
                format!("passing over {} above the header", counted(lines as u64, "line")),
                |observer, message| observer.note(message),
            );
        }
    }
    Ok(())
}
