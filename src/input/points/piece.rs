//! Reads one piece of one file into batches with positions. A piece is the unit of parallel work.

use std::io::Read;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{BooleanArray, RecordBatch};
use parquet::file::metadata::RowGroupMetaData;
use serde::{Deserialize, Serialize};

use super::columns::UnitedColumns;
use super::json_points::{JsonRows, json_lines};
use super::plausibility::Tally;
use super::point_file::{CsvLayout, InputFormat, PointFile};
use super::position::PositionSource;
use super::raw::{RawBatch, RawColumn};
use super::sample::not_points;
use super::{PointFiles, Pushdown};
use crate::arrays::field_as_text::decode_schema;
use crate::arrays::{self, NameIndex, Positions};
use crate::columnar::ranges::ColumnRange;
use crate::error::{ErrorKind, OrEncoding, Result};
use crate::expr::Test;
use crate::input::cells::{ColumnType, Evidence, Zone};
use crate::input::csv::{Malformed, Misfits, Role, Slabs, TableReader};
use crate::input::ipc::IpcInput;
use crate::input::json::{Document, RowsAt};
use crate::input::parquet::{ParquetInput, decoded_bytes};
use crate::input::{crs, delta, json, text};
use crate::parallel::Emit;
use crate::words::quoted;

pub enum Piece {
    /// The records that start in this range of a plain text file.
    Bytes(Range<u64>),
    /// Whole records, cut from a stream.
    Text(Vec<u8>),
    RowGroups(Range<usize>),
    Whole,
}

/// Rows with plain types, which [`super::conform`] brings to the schema of the whole scan.
pub struct PointBatch {
    pub rows: RecordBatch,
    pub positions: Positions,
}

impl PointBatch {
    pub fn filter(&self, kept: &BooleanArray) -> Result<Self> {
        let pick = |axis: &[f64]| kept.values().set_indices().map(|row| axis[row]).collect::<Vec<_>>();
        let xs = pick(&self.positions.xs);
        let ys = pick(&self.positions.ys);
        let positions = Positions { unlocated: xs.iter().filter(|x| x.is_nan()).count(), xs: xs.into(), ys: ys.into() };
        Ok(Self { rows: arrow_select::filter::filter_record_batch(&self.rows, kept).encoding()?, positions })
    }
}

pub enum Event {
    Batch(PointBatch),
    /// Their line numbers count from the piece's start.
    Malformed(Vec<Malformed>),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PieceSummary {
    pub columns: UnitedColumns,
    pub tally: Tally,
    pub lines: u64,
    pub repeated_headers: u64,
    pub empty_rows: u64,
    pub skipped_rows: u64,
    pub skipped_bytes: u64,
    pub warning: Option<String>,
    /// For a range of bytes, where its last record ends.
    pub end: u64,
}

pub struct PieceReader<'a> {
    pub(super) inputs: &'a PointFiles,
    pub(super) file: &'a PointFile,
    pub(super) wanted: Pushdown<'a>,
    pub(super) wanted_names: Option<NameIndex<&'a str>>,
    pub(super) emit: Emit<'a, Event>,
    /// Once a piece has columns for unreadable coordinates it keeps them, as a run has one schema.
    pub(super) keeps_text: bool,
    pub(super) zone: Option<Zone>,
    pub(super) summary: PieceSummary,
}

impl<'a> PieceReader<'a> {
    pub fn new(of: &'a PointFiles, file: &'a PointFile, wanted: Pushdown<'a>, emit: Emit<'a, Event>) -> Self {
        let zone = of.options.zone().unwrap_or_default();
        let wanted_names = wanted.columns.map(|names| names.iter().map(String::as_str).collect());
        Self { inputs: of, file, wanted, wanted_names, emit, keeps_text: false, zone, summary: PieceSummary::default() }
    }

    /// Small enough to be parsed, keyed and matched while it is in the cache, unless that is too little for each column.
    fn slab_bytes(&self) -> usize {
        let least = self.file.names.len() * arrays::MIN_COLUMN_BYTES / 4;
        (self.inputs.runtime.memory_per_worker() / 256).clamp(4 << 10, 512 << 10).max(least)
    }

    /// A range of bytes must start where a record does.
    pub fn read(mut self, piece: &Piece) -> Result<PieceSummary> {
        match (piece, &*self.file.format) {
            (Piece::Bytes(range), _) => {
                let limit = Some(range.end.saturating_sub(range.start));
                self.summary.end = range.start + self.read_lines(self.file.source.stream(range.start)?, limit)?;
            }
            (Piece::Text(text), _) => self.read_lines(&text[..], None).map(drop)?,
            (Piece::RowGroups(groups), _) => self.read_parquet(groups.clone())?,
            (Piece::Whole, InputFormat::Arrow) => self.read_arrow()?,
            (Piece::Whole, InputFormat::Parquet { groups, .. }) => self.read_parquet(0..groups.len())?,
            (Piece::Whole, InputFormat::JsonDocument { is_wrapped }) => self.read_document(*is_wrapped)?,
            (Piece::Whole, InputFormat::Features(format)) => {
                let Self { inputs, file, .. } = self;
                let text = || file.rows_text(&inputs.runtime.observer);
                format
                    .read(&file.source, text, &inputs.options, self.slab_bytes() / 128, |batch, _| self.finish(batch))?
            }
            (Piece::Whole, _) => {
                self.read_lines(self.file.rows_text(&self.inputs.runtime.observer)?, None).map(drop)?
            }
        }
        Ok(self.summary)
    }

    /// Reads the records that start within `limit` bytes, and returns how many bytes they took.
    fn read_lines(&mut self, source: impl Read, limit: Option<u64>) -> Result<u64> {
        let Some((dialect, ..)) = self.file.lines() else { return Ok(0) };
        let mut slabs = Slabs::new(source, dialect);
        let mut json_rows = JsonRows::new(!self.inputs.has_position());
        let mut read = 0;
        loop {
            let left = limit.map_or(u64::MAX, |limit| limit.saturating_sub(read));
            let text = match left.min(self.slab_bytes() as u64) {
                0 => &[][..],
                least => slabs.next(least as usize).map_err(text::read_failed(&self.file.source.location))?,
            };
            // Even a piece with no rows has columns to report.
            if text.is_empty() && read > 0 {
                return Ok(read);
            }
            let lines = memchr::memchr_iter(dialect.newline, text).count();
            match &*self.file.format {
                InputFormat::Csv(layout) => self.read_csv(layout, text, lines)?,
                _ => {
                    let mut lines = json_lines(text).peekable();
                    loop {
                        self.report(json_rows.push_lines(&mut lines))?;
                        self.finish(json_rows.drain())?;
                        if lines.peek().is_none() {
                            break;
                        }
                    }
                }
            }
            self.summary.lines += lines as u64;
            read += text.len() as u64;
            if limit.is_some() {
                self.inputs.runtime.observer.advance(left.min(text.len() as u64));
            }
            if text.is_empty() {
                return Ok(read);
            }
        }
    }

    fn report(&mut self, mut malformed: Vec<Malformed>) -> Result<()> {
        malformed.iter_mut().for_each(|record| record.line += self.summary.lines);
        if malformed.is_empty() { Ok(()) } else { (self.emit)(Event::Malformed(malformed)) }
    }

    fn read_csv(&mut self, layout: &CsvLayout, text: &[u8], lines: usize) -> Result<()> {
        let CsvLayout { header, names, padding_from, decimal_mark } = layout;
        let text = &*header.dialect.without_nul_padding(text);
        let position = &self.file.position;
        // Every scan must set the same lines aside, whatever columns it wants.
        let is_checked = |name: &str| self.forced_type(name).is_some_and(|forced| forced != ColumnType::Text);
        let role = |name: &String| match position.names.iter().position(|axis| axis == name) {
            Some(axis) if !position.is_derived => Role::Coordinate(axis),
            _ if self.is_needed(name) || is_checked(name) => Role::Text,
            _ => Role::Skip,
        };
        let roles = &names.iter().map(role).collect::<Vec<_>>();
        let is_number =
            |place: &usize| matches!(&position.source, PositionSource::Pair(pair) if pair.contains(&names[*place]));
        let coordinates = &(0..names.len()).filter(is_number).collect::<Vec<_>>();
        let mut misfits = Misfits::new();
        loop {
            let reader =
                TableReader { dialect: header.dialect, names: &header.names, roles, coordinates, misfits: &misfits };
            let slab = reader.read(text, lines)?;
            let mut unreadable = [None, None];
            let mut batch = RawBatch { columns: Vec::new(), rows: slab.rows };
            for (place, values) in (0..names.len()).filter(|&place| roles[place] != Role::Skip).zip(slab.columns) {
                let name = &names[place];
                batch.columns.push(match values.as_string_opt() {
                    _ if place >= *padding_from && values.null_count() == values.len() => continue,
                    Some(cells) if self.forced_type(name).is_some() => {
                        RawColumn::text(name, cells.clone(), Evidence::TEXT)
                    }
                    Some(cells) => RawColumn::text(name, cells.clone(), Evidence::of_column(cells, *decimal_mark)),
                    None => RawColumn::typed(name, values),
                });
            }
            for (axis, text) in slab.unreadable {
                unreadable[axis] = Some(text);
            }
            let found = self.type_columns(&mut batch, *decimal_mark)?;
            // Rows that do not fit are rare, so only a second reading looks for their lines.
            if found.is_empty() || !misfits.is_empty() {
                self.summary.repeated_headers += slab.repeated_headers;
                self.summary.empty_rows += slab.empty_rows;
                self.report(slab.malformed)?;
                return self.finish_typed(batch, unreadable);
            }
            misfits = found;
        }
    }

    fn read_parquet(&mut self, groups: Range<usize>) -> Result<()> {
        let input = ParquetInput::open(self.file.source.reader()?)?;
        if let Some(entry) = self.file.source.location.log_entry.clone() {
            let own = &input.row_groups()[groups.clone()];
            let batch_rows = own.iter().map(|group| self.batch_rows(group)).min().unwrap_or(1);
            delta::batches(&input, entry, groups, batch_rows)?.try_for_each(|batch| self.finish_arrow(&batch?))?;
            self.inputs.runtime.observer.advance(own.iter().map(|group| group.compressed_size() as u64).sum());
            return Ok(());
        }
        let is_read = |index: &usize| self.is_needed(input.schema().field(*index).name());
        let columns: Vec<_> = (0..input.schema().fields().len()).filter(is_read).collect();
        let old_times: Vec<_> = input.int96_columns().into_iter().filter(is_read).collect();
        let coarse = (!old_times.is_empty()).then(|| input.in_microseconds(&old_times)).transpose()?;
        let store = self.inputs.options.partitions_of.as_deref().map(decode_schema).transpose().encoding()?;
        let position = &self.file.position.names;
        let raw = |batch: &RecordBatch| {
            let batch = RawBatch::from_arrow(batch)?;
            store.iter().try_fold(batch, |batch, store| batch.widened(store, position))
        };
        self.finish(raw(&RecordBatch::new_empty(coarse.as_ref().unwrap_or(&input).schema().clone()))?)?;
        for (index, group) in input.row_groups().iter().enumerate().take(groups.end).skip(groups.start) {
            if !self.may_hold(&input, group) {
                self.summary.skipped_rows += group.num_rows() as u64;
                self.summary.skipped_bytes += group.compressed_size() as u64;
                self.inputs.runtime.observer.advance(group.compressed_size() as u64);
                continue;
            }
            let batch_rows = self.batch_rows(group);
            let micros = coarse.as_ref().map(|coarse| coarse.batches(vec![index], &old_times, None, batch_rows));
            let mut micros = micros.transpose()?.into_iter().flatten();
            for batch in input.batches(vec![index], &columns, None, batch_rows)? {
                let mut batch = raw(&batch?)?;
                if let Some(micros) = micros.next() {
                    batch.prefer_microseconds(RawBatch::from_arrow(&micros?)?);
                }
                self.finish(batch)?;
            }
            self.inputs.runtime.observer.advance(group.compressed_size() as u64);
        }
        Ok(())
    }

    fn batch_rows(&self, group: &RowGroupMetaData) -> usize {
        let row_bytes = decoded_bytes(group) / group.num_rows().max(1) as u64;
        (self.slab_bytes() / row_bytes.max(16) as usize).max(1)
    }

    /// Statistics count only for a column that is read as it stands.
    fn may_hold(&self, input: &ParquetInput, group: &RowGroupMetaData) -> bool {
        let range = |test: &Test| {
            let mut fields = input.schema().fields().iter().enumerate();
            let (place, field) =
                fields.find(|(_, field)| Some(self.file.renamed(field.name())) == test.column.as_deref())?;
            let is_as_it_stands = *arrays::plain_field(field).data_type() == test.data_type
                && self.forced_type(field.name()).is_none()
                && self.inputs.options.nulls.is_empty()
                && !self.is_source(field.name())
                && !input.int96_columns().contains(&place);
            is_as_it_stands.then(|| {
                ColumnRange::of_groups(
                    field.name(),
                    &arrays::plain_schema(input.stored_schema()),
                    std::slice::from_ref(group),
                )
            })?
        };
        self.wanted.filter.is_none_or(|condition| condition.is_true(&|test| test.may_hold(range(test).as_ref())))
    }

    fn read_arrow(&mut self) -> Result<()> {
        let input = IpcInput::open(self.file.source.reader()?)?;
        self.finish_arrow(&RecordBatch::new_empty(input.schema()))?;
        for batch in input {
            let batch = batch?;
            let rows = self.slab_bytes() * batch.num_rows() / arrays::byte_size(&batch).max(1);
            arrays::slices(&batch, rows).try_for_each(|slice| self.finish_arrow(&slice))?;
        }
        self.inputs.runtime.observer.advance(self.file.readable_bytes());
        Ok(())
    }

    fn read_document(&mut self, is_wrapped: bool) -> Result<()> {
        let Self { inputs, file, .. } = *self;
        let location = &file.source.location;
        let mut rows = JsonRows::new(!inputs.has_position());
        let mut features = 0;
        let mut document = Document::default();
        let rows_at = if is_wrapped { RowsAt::Within(inputs.options.input_layer.as_deref()) } else { RowsAt::Top };
        document.read(
            json::stream_parser(file.rows_text(&inputs.runtime.observer)?),
            rows_at,
            location,
            &mut |record| {
                features += 1;
                rows.push(record).map_err(|problem| not_points(location, problem, features))?;
                if rows.bytes >= self.slab_bytes() || rows.is_full() { self.finish(rows.drain()) } else { Ok(()) }
            },
        )?;
        self.summary.warning = document.warning(location);
        if let Some(definition) = document.crs.filter(|definition| !crs::is_plainly_lon_lat(definition))
            && file.position.reprojection.is_none()
            && matches!(file.position.source, PositionSource::Geometry { .. })
        {
            let problem = format!("it declares the CRS {} only after its features", quoted(&definition));
            return Err(ErrorKind::Coordinates.in_file(location, problem, "give that CRS with ‹crs›"));
        }
        self.finish(rows.drain())
    }

    fn finish_arrow(&mut self, batch: &RecordBatch) -> Result<()> {
        self.finish(RawBatch::from_arrow(batch)?)
    }
}
