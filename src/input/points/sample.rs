//! What the start of a file shows: its format, its columns and a sample of its rows.

use arrow_array::{RecordBatch, StringArray};
use arrow_schema::SchemaRef;

use super::feature_points::FeatureFormat;
use super::json_points::{JsonRows, json_lines};
use super::point_file::{CsvLayout, InputFormat};
use super::raw::{RawBatch, RawColumn};
use super::{PositionNeed, ReadOptions, detect};
use crate::arrays;
use crate::error::{Error, ErrorKind, OrEncoding, Place, Result};
use crate::input::cells::Evidence;
use crate::input::csv::{Dialect, Header, HeaderHints, MAX_RECORD_BYTES, Malformed, unique_names};
use crate::input::delta;
use crate::input::file::InputFile;
use crate::input::geo_column::GeoColumn;
use crate::input::ipc::IpcInput;
use crate::input::json::{self, Document, Record, RowsAt};
use crate::input::limits::{MAX_COLUMN_DEPTH, deep_column, depth_of, refuse_many_columns};
use crate::input::parquet::{self, ParquetInput};
use crate::input::text::{NAME_THE_ENCODING, NOT_UTF8};
use crate::storage::{Location, Reader};
use crate::words::{counted, quoted};

const SAMPLE_ROWS: usize = 100;

pub struct FileSample {
    pub format: InputFormat,
    pub sample: RawBatch,
    pub geo_columns: Vec<GeoColumn>,
}

/// Whether the start of a text holds a header and some rows.
pub fn is_enough(head: &[u8]) -> bool {
    let lines = memchr::memchr2_iter(b'\n', b'\r', head).take(2 * SAMPLE_ROWS + 1).count();
    lines > 2 * SAMPLE_ROWS || (head.len() >= 1 << 20 && (lines > 4 || json::starts_as_json(head)))
}

pub fn after_lines(mut text: &[u8], lines: usize) -> &[u8] {
    for _ in 0..lines.min(text.len()) {
        let rest = &text[memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())..];
        text = rest.strip_prefix(b"\r\n").or(rest.get(1..)).unwrap_or_default();
    }
    text
}

/// `None` if it has no features. A format of text is sampled from its `head`.
pub fn sample_features(
    format: FeatureFormat,
    file: &InputFile,
    head: Option<&[u8]>,
    options: &ReadOptions,
) -> Result<Option<FileSample>> {
    let mut first = None;
    let mut sample = |rows| {
        let keep = |batch, crs: &Option<String>| {
            first = Some((batch, crs.clone()));
            Err(Error::Closed)
        };
        format.read(file, || Ok(head.unwrap_or_default()), options, rows, keep)
    };
    // The head is cut off anywhere, so a fault only counts if nothing came before it.
    match sample(SAMPLE_ROWS).or_else(|error| if matches!(error, Error::Closed) { Ok(()) } else { sample(1) }) {
        Ok(()) | Err(Error::Closed) => {}
        Err(error) => return Err(error),
    }
    Ok(first.filter(|(sample, _)| sample.rows > 0).map(|(sample, crs)| {
        let geometry = format.has_geometry().then(|| GeoColumn { crs, ..GeoColumn::plain(sample.columns.len() - 1) });
        FileSample { format: InputFormat::Features(format), sample, geo_columns: Vec::from_iter(geometry) }
    }))
}

pub fn sample_binary(reader: Reader, magic: &[u8]) -> Result<FileSample> {
    let file = reader.location().clone();
    let sample = |schema: &SchemaRef, batches: &mut dyn Iterator<Item = Result<RecordBatch>>| {
        refuse_many_columns(schema.flattened_fields().len(), &file)?;
        if let Some(deep) = schema.fields().iter().find(|field| depth_of(field.data_type()) > MAX_COLUMN_DEPTH) {
            return Err(deep_column(deep.name(), &file));
        }
        let mut seen = std::collections::HashSet::new();
        if let Some(repeated) = schema.fields().iter().find(|field| !seen.insert(field.name())) {
            let problem = format!("two columns are named {}", quoted(repeated.name()));
            return Err(Error::input(&file, problem, "rename one"));
        }
        let first = batches.next().transpose()?.unwrap_or_else(|| RecordBatch::new_empty(schema.clone()));
        let plain = arrays::plain_schema(schema);
        if let Some(odd) = plain.flattened_fields().iter().find(|field| !arrays::is_storable(field.data_type())) {
            let problem = format!("column {} is {}, which Parquet cannot hold", quoted(odd.name()), odd.data_type());
            return Err(ErrorKind::TypeMismatch.in_file(&file, problem, "leave it out, or give it another type"));
        }
        RawBatch::from_arrow(&first.slice(0, first.num_rows().min(SAMPLE_ROWS)))
    };
    if !magic.starts_with(parquet::MAGIC) {
        let mut input = IpcInput::open(reader)?;
        let schema = input.schema();
        let geo_columns = GeoColumn::declared(&schema, schema.metadata());
        return Ok(FileSample { format: InputFormat::Arrow, sample: sample(&schema, &mut input)?, geo_columns });
    }
    let input = ParquetInput::open(reader)?;
    let sizes = input.row_groups().iter().map(|group| (group.compressed_size() as u64, parquet::decoded_bytes(group)));
    let format = InputFormat::Parquet { groups: sizes.collect(), has_types: input.int96_columns().is_empty() };
    let Some(entry) = file.log_entry.clone() else {
        let sample = sample(input.schema(), &mut input.all_batches(SAMPLE_ROWS)?)?;
        return Ok(FileSample { format, sample, geo_columns: input.geo_columns() });
    };
    let mut batches = delta::batches(&input, entry, 0..input.row_groups().len(), SAMPLE_ROWS)?;
    let schema = batches.next().ok_or("it has no columns").encoding()??.schema();
    let mut with_rows = batches.filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0));
    Ok(FileSample { format, sample: sample(&schema, &mut with_rows)?, geo_columns: Vec::new() })
}

pub fn sample_json(head: &[u8], rows_at: RowsAt, options: &ReadOptions, file: &Location) -> Result<Option<FileSample>> {
    let mut rows = JsonRows::new(options.may_lack_position() || options.position_need == PositionNeed::Ignored);
    let mut document = Document::default();
    let is_record = |line: &[u8]| {
        let line = line.strip_prefix(&[json::RECORD_SEPARATOR]).unwrap_or(line);
        serde_json::from_str::<Record>(&String::from_utf8_lossy(line)).is_ok_and(|record| !record.is_collection())
    };
    let mut lines = head.trim_ascii_start().split(|&byte| byte == b'\n');
    let first = lines.next().unwrap_or_default();
    // A document's first line leaves its list open; a damaged record's does not.
    let is_lines = is_record(first) || (!first.contains(&b'[') && lines.next().is_some_and(is_record));
    let (format, fault) = if is_lines && matches!(rows_at, RowsAt::Top) {
        let malformed = rows.push_lines(&mut json_lines(head));
        (InputFormat::JsonLines, malformed.first().map(|line| line.error(file, 0)))
    } else {
        let mut push = |record| {
            rows.push(record).map_err(|problem| not_points(file, problem, 1))?;
            if rows.is_full() { Err(Error::Closed) } else { Ok(()) }
        };
        let fault = document.read(json::stream_parser(head), rows_at, file, &mut push).err();
        (InputFormat::JsonDocument { is_wrapped: document.rows_name.is_some() }, fault)
    };
    let has_geometry = rows.has_geometry();
    let sample = rows.drain();
    // The head is cut off anywhere, so a fault only counts if nothing came before it.
    if sample.rows == 0 || fault.as_ref().is_some_and(|fault| fault.kind() == ErrorKind::Conflict) {
        return fault.map_or(Ok(None), Err);
    }
    let geo_columns =
        has_geometry.then(|| GeoColumn { crs: document.crs, ..GeoColumn::plain(sample.columns.len() - 1) });
    Ok(Some(FileSample { format, sample, geo_columns: geo_columns.into_iter().collect() }))
}

pub fn not_points(file: &Location, problem: String, feature: u64) -> Error {
    let remedy = "a file of points can hold only points; polygons go to ‹polygons›";
    Error::input(file, problem, remedy).at(Place::Feature(feature))
}

pub fn sample_csv(head: &[u8], is_all: bool, options: &ReadOptions, file: &Location) -> Result<Option<FileSample>> {
    let start = &head[..head.len().min(200)];
    let has_only_padding = |delimiter| {
        let text = Dialect { delimiter, ..Dialect::COMMAS }.without_nul_padding(start);
        text.contains(&delimiter) && text.iter().all(|byte| *byte >= b' ' || byte.is_ascii_whitespace())
    };
    if start.iter().filter(|&&byte| byte == 0).count() > 3 && !b",;\t|".iter().copied().any(has_only_padding) {
        let remedy =
            "give CSV, JSON, Parquet, Arrow, Excel or a GIS format; if it is UTF-16 text, use ‹encoding=utf-16le›";
        return Err(Error::input(file, "it is not text, nor any known format", remedy));
    }
    let remedy = |lines| format!("remove it, or pass over it with ‹skip_lines={}›", options.skip_lines + lines);
    json::below_other_lines(head, file, remedy).map_or(Ok(()), Err)?;
    let recognise = &|names: &[String], rows: &[&[String]]| detect::is_header(names, rows, options);
    let has_header = options.has_header();
    // One column of "latitude longitude" is no two columns.
    let may_be_spaces = has_header || options.point.is_none() || options.names.len() > 1;
    let hints = HeaderHints {
        delimiter: options.delimiter,
        has_header,
        names: &options.names,
        may_be_spaces,
        dialect: options.dialect(),
        recognise,
    };
    let not_utf8 = |line| ErrorKind::TextEncoding.in_file(file, NOT_UTF8, NAME_THE_ENCODING).at(Place::Line(line));
    let mut header = match Header::find(head, is_all, &hints) {
        Some(header) if header.is_utf8 => header,
        Some(header) => return Err(not_utf8(header.data_line.max(1))),
        None if is_all => return Ok(None),
        None => return Err(Malformed::too_long(1, MAX_RECORD_BYTES).error(file, 0)),
    };
    refuse_many_columns(header.names.len(), file)?;
    check_names(&mut header, options, file)?;
    let names = unique_names(&header.names);
    let column = |(index, name): (usize, &String)| {
        let cells: StringArray =
            header.sample.iter().map(|row| Some(&row[index]).filter(|cell| !cell.is_empty())).collect();
        RawColumn::text(name, cells, Evidence::NONE)
    };
    let sample = RawBatch { columns: names.iter().enumerate().map(column).collect(), rows: header.sample.len() };
    let is_used =
        |place: usize| !header.names[place].is_empty() || sample.columns[place].values.null_count() < sample.rows;
    let padding_from = (0..names.len()).rposition(is_used).map_or(names.len(), |last| last + 1);
    let format = InputFormat::Csv(CsvLayout { header, names, padding_from, decimal_mark: b'.' });
    Ok(Some(FileSample { format, sample, geo_columns: Vec::new() }))
}

/// Holds a file that is said to have no header against its first line.
fn check_names(header: &mut Header, options: &ReadOptions, file: &Location) -> Result<()> {
    let first_line = Place::Line(header.data_line + 1);
    if !options.names.is_empty() && header.names[0].is_empty() {
        let fields = counted(header.names.len() as u64, "field");
        let problem = format!("the line has {fields}, but ‹names› has {}", options.names.len());
        let remedy = "name every column, pass over title lines with ‹skip_lines›, or give the ‹delimiter›";
        return Err(Error::input(file, problem, remedy).at(first_line));
    }
    let is_checked = !options.names.is_empty() || (options.no_header && options.is_remembered);
    match header.sample.first().filter(|_| is_checked) {
        Some(first) if *first == header.names => header.pass_over_first_row(),
        Some(first) if arrays::only_pair(first).is_some() => {
            let remedy = format!("leave out ‹names›, or pass over it with ‹skip_lines={}›", options.skip_lines + 1);
            return Err(Error::input(file, "the line looks like a header", remedy).at(first_line));
        }
        _ => {}
    }
    Ok(())
}
