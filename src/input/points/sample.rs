//! What the start of a file shows: its format, its columns and a sample of its rows.

use arrow_array::{RecordBatch, StringArray};
use arrow_schema::SchemaRef;

use super::json_points::JsonRows;
use super::probe::InputFormat;
use super::raw::{RawBatch, RawColumn};
use super::{ReadOptions, detect};
use crate::columnar;
use crate::error::{Error, ErrorKind, Place, Result};
use crate::input::cells::Evidence;
use crate::input::csv::{Header, HeaderHints, MOST_RECORD_BYTES, Malformed, unique_names};
use crate::input::geo_column::GeoColumn;
use crate::input::ipc::IpcInput;
use crate::input::json::{self, Record};
use crate::input::parquet::{self, ParquetInput};
use crate::input::text::{self, NAME_THE_ENCODING, NOT_UTF8, Stream};
use crate::storage::{Location, Reader};
use crate::words::quoted;

const SAMPLE_ROWS: usize = 100;
const HEAD_BYTES: usize = 32 << 10;

pub struct FileSample {
    pub format: InputFormat,
    pub sample: RawBatch,
    pub geo_columns: Vec<GeoColumn>,
}

pub fn refuse_foreign(magic: &[u8], file: &Location) -> Result<()> {
    let (problem, remedy) = match magic {
        [b'P', b'K', 3, 4, ..] => ("it is a zip archive or an Excel workbook", "unzip it, or save the sheet as CSV"),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => ("it is an Excel workbook", "save the sheet as CSV"),
        [b'B', b'Z', b'h', _, b'1', b'A', ..] | [0xfd, b'7', b'z', b'X', ..] => {
            ("it is packed with bzip2 or xz", "unpack it into a pipe, and give - as the input")
        }
        [0, 0, 0x27, 0x0a, ..] | [b'f', b'g', b'b', ..=9, ..] | b"SQLite f" => {
            ("Shapefile, FlatGeobuf and GeoPackage are read only for ‹polygons›", "convert points to GeoParquet or CSV")
        }
        _ => return Ok(()),
    };
    Err(Error::input(file, problem, remedy))
}

/// Enough text to hold a header and some rows; whether that is all; and the stream as it was.
pub fn read_head(mut stream: Stream) -> std::io::Result<(Vec<u8>, bool, Stream)> {
    let mut wanted = HEAD_BYTES;
    loop {
        let head;
        (head, stream) = text::peek(stream, wanted)?;
        let lines = memchr::memchr2_iter(b'\n', b'\r', &head).count();
        let is_enough = lines > 2 * SAMPLE_ROWS || (wanted >= 1 << 20 && (lines > 4 || json::starts_as_json(&head)));
        let is_all = head.len() < wanted;
        if is_all || is_enough || wanted > MOST_RECORD_BYTES {
            return Ok((head, is_all, stream));
        }
        wanted *= 4;
    }
}

pub fn sample_binary(reader: Reader, magic: &[u8]) -> Result<FileSample> {
    let file = reader.location().clone();
    let sample = |schema: &SchemaRef, first: Option<Result<RecordBatch>>| {
        let mut seen = std::collections::HashSet::new();
        if let Some(repeated) = schema.fields().iter().find(|field| !seen.insert(field.name())) {
            let problem = format!("two columns are named {}", quoted(repeated.name()));
            return Err(Error::input(&file, problem, "rename one"));
        }
        let first = first.transpose()?.unwrap_or_else(|| RecordBatch::new_empty(schema.clone()));
        let plain = columnar::plain_schema(schema);
        if let Some(odd) = plain.flattened_fields().iter().find(|field| !columnar::is_storable(field.data_type())) {
            let problem = format!("column {} is {}, which Parquet cannot hold", quoted(odd.name()), odd.data_type());
            return Err(ErrorKind::TypeMismatch.in_file(&file, problem, "leave it out, or give it another type"));
        }
        RawBatch::from_arrow(&first.slice(0, first.num_rows().min(SAMPLE_ROWS)))
    };
    if !magic.starts_with(parquet::MAGIC) {
        let mut input = IpcInput::open(reader)?;
        let schema = input.schema();
        let geo_columns = GeoColumn::declared(&schema, schema.metadata());
        return Ok(FileSample { format: InputFormat::Arrow, sample: sample(&schema, input.next())?, geo_columns });
    }
    let input = ParquetInput::open(reader)?;
    let first = input.all_batches(SAMPLE_ROWS)?.next();
    let sizes = input.row_groups().iter().map(|group| (group.compressed_size() as u64, parquet::decoded_bytes(group)));
    let format = InputFormat::Parquet { groups: sizes.collect() };
    Ok(FileSample { format, sample: sample(input.schema(), first)?, geo_columns: input.geo_columns() })
}

pub fn sample_json(head: &[u8], start: Option<u64>, file: &Location) -> Result<Option<FileSample>> {
    let mut rows = JsonRows::default();
    let mut crs = None;
    let is_record = |line: &[u8]| {
        let line = line.strip_prefix(&[json::RECORD_SEPARATOR]).unwrap_or(line);
        serde_json::from_str::<Record>(&String::from_utf8_lossy(line)).is_ok_and(|record| !record.is_collection())
    };
    let mut lines = head.trim_ascii_start().split(|&byte| byte == b'\n');
    let first = lines.next().unwrap_or_default();
    // A document's first line leaves its list open; a damaged record's does not.
    let is_lines = is_record(first) || (!first.contains(&b'[') && lines.next().is_some_and(is_record));
    let (format, fault) = if is_lines {
        let malformed = rows.push_lines(head);
        (InputFormat::JsonLines { split_from: start }, malformed.first().map(|line| line.error(file, 0)))
    } else {
        let mut push = |record| rows.push(record).map_err(|problem| not_points(file, problem, 1));
        (InputFormat::JsonDocument, json::read_records(json::stream_parser(head), file, &mut crs, &mut push).err())
    };
    let has_geometry = rows.has_geometry();
    let sample = rows.drain();
    // The head is cut off anywhere, so a fault only counts if nothing came before it.
    if sample.rows == 0 {
        return fault.map_or(Ok(None), Err);
    }
    let geo_columns = has_geometry.then(|| GeoColumn { crs, ..GeoColumn::plain(sample.columns.len() - 1) });
    Ok(Some(FileSample { format, sample, geo_columns: geo_columns.into_iter().collect() }))
}

pub fn not_points(file: &Location, problem: String, feature: u64) -> Error {
    let remedy = "a file of points can hold only points; polygons go to ‹polygons›";
    Error::input(file, problem, remedy).at(Place::Feature(feature))
}

pub fn sample_csv(
    head: &[u8],
    is_all: bool,
    start: Option<u64>,
    options: &ReadOptions,
    file: &Location,
) -> Result<Option<FileSample>> {
    if head.iter().take(200).filter(|&&byte| byte == 0).count() > 3 {
        let remedy = "give CSV, JSON, Parquet or Arrow; if it is UTF-16 text, use ‹encoding=utf-16le›";
        return Err(Error::input(file, "it is not text, nor any known format", remedy));
    }
    let recognise = &|names: &[String], rows: &[&[String]]| detect::is_header(names, rows, options);
    let ReadOptions { delimiter, no_header, .. } = *options;
    let hints = HeaderHints { delimiter, has_header: !no_header, most_record_bytes: MOST_RECORD_BYTES, recognise };
    let not_utf8 = |line| ErrorKind::TextEncoding.in_file(file, NOT_UTF8, NAME_THE_ENCODING).at(Place::Line(line));
    let header = match Header::find(head, is_all, &hints) {
        Some(header) if header.is_utf8 => header,
        Some(header) => return Err(not_utf8(header.data_line.max(1))),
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
    let format = InputFormat::Csv { header, names, decimal_mark: b'.', split_from };
    Ok(Some(FileSample { format, sample, geo_columns: Vec::new() }))
}
