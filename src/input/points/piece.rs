//! Reads one piece of one file into batches with positions. A piece is the unit of parallel work.

use std::io::Read;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{BooleanArray, RecordBatch, StringArray};
use serde::{Deserialize, Serialize};

use super::PointFiles;
use super::columns::UnitedColumns;
use super::json_points::JsonRows;
use super::plausibility::Tally;
use super::position::PositionSource;
use super::probe::{InputFormat, PointFile};
use super::raw::{RawBatch, RawColumn};
use super::sample::not_points;
use crate::columnar::{self, Positions};
use crate::error::{ErrorKind, OrEncoding, Result};
use crate::input::cells::{ColumnType, Evidence};
use crate::input::csv::{Header, Malformed, Role, Slabs, TableReader};
use crate::input::ipc::IpcInput;
use crate::input::parquet::{ParquetInput, decoded_bytes};
use crate::input::text::{self, Stream};
use crate::input::{crs, json};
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
    /// For a range of bytes, where its last record ends.
    pub end: u64,
}

pub struct PieceReader<'a> {
    pub(super) inputs: &'a PointFiles,
    pub(super) file: &'a PointFile,
    /// The final names of the columns to read beside the position; all if `None`.
    pub(super) wanted: Option<&'a [String]>,
    pub(super) emit: Emit<'a, Event>,
    /// Once a piece has columns for unreadable coordinates it keeps them, as a run has one schema.
    pub(super) keeps_text: bool,
    pub(super) summary: PieceSummary,
}

impl<'a> PieceReader<'a> {
    pub fn new(of: &'a PointFiles, file: &'a PointFile, wanted: Option<&'a [String]>, emit: Emit<'a, Event>) -> Self {
        Self { inputs: of, file, wanted, emit, keeps_text: false, summary: PieceSummary::default() }
    }

    /// Small enough to be parsed, keyed and matched while it is in the cache.
    fn slab_bytes(&self) -> usize {
        (self.inputs.runtime.memory_per_worker() / 256).clamp(4 << 10, 512 << 10)
    }

    /// A range of bytes must start where a record does.
    pub fn read(mut self, piece: &Piece) -> Result<PieceSummary> {
        match (piece, &self.file.format) {
            (Piece::Bytes(range), _) => {
                let limit = Some(range.end.saturating_sub(range.start));
                self.summary.end = range.start + self.read_lines(self.file.bytes_from(range.start)?, limit)?;
            }
            (Piece::Text(text), _) => self.read_lines(&text[..], None).map(drop)?,
            (Piece::RowGroups(groups), _) => self.read_parquet(groups.clone())?,
            (Piece::Whole, InputFormat::Arrow) => self.read_arrow()?,
            (Piece::Whole, InputFormat::JsonDocument) => self.read_document()?,
            (Piece::Whole, _) => self.read_lines(rows_text(self.inputs, self.file)?, None).map(drop)?,
        }
        Ok(self.summary)
    }

    /// Reads the records that start within `limit` bytes, and returns how many bytes they took.
    fn read_lines(&mut self, source: impl Read, limit: Option<u64>) -> Result<u64> {
        let Some((dialect, ..)) = self.file.format.lines() else { return Ok(0) };
        let mut slabs = Slabs::new(source, dialect);
        let mut json_rows = JsonRows::default();
        let mut read = 0;
        loop {
            let left = limit.map_or(u64::MAX, |limit| limit.saturating_sub(read));
            let text = match left.min(self.slab_bytes() as u64) {
                0 => &[][..],
                least => slabs.next(least as usize).map_err(text::read_failed(&self.file.location))?,
            };
            // Even a piece with no rows has columns to report.
            if text.is_empty() && read > 0 {
                return Ok(read);
            }
            let lines = memchr::memchr_iter(dialect.newline, text).count();
            let (batch, unreadable, mut malformed) = match &self.file.format {
                InputFormat::Csv { .. } => self.parse_csv(text, lines)?,
                _ => {
                    let malformed = json_rows.push_lines(text);
                    (json_rows.drain(), [None, None], malformed)
                }
            };
            if !malformed.is_empty() {
                malformed.iter_mut().for_each(|record| record.line += self.summary.lines);
                (self.emit)(Event::Malformed(malformed))?;
            }
            self.finish(batch, unreadable)?;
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

    fn parse_csv(&mut self, text: &[u8], lines: usize) -> Result<(RawBatch, [Option<StringArray>; 2], Vec<Malformed>)> {
        let InputFormat::Csv { header, names, decimal_mark, .. } = &self.file.format else {
            return Ok(Default::default());
        };
        let role = |name: &String| match name {
            _ if self.is_coordinate(name) => Role::Coordinate,
            _ if self.is_source(name) || self.is_wanted(name) => Role::Text,
            _ => Role::Skip,
        };
        let roles: Vec<_> = names.iter().map(role).collect();
        let checks = names.iter().enumerate().filter_map(|(index, name)| Some((index, self.forced_type(name)?)));
        let checks: Vec<_> = checks.filter(|&(_, forced)| forced != ColumnType::Text).collect();
        let Header { dialect, names: ref written, .. } = *header;
        let decimal_mark = *decimal_mark;
        let reader = TableReader { dialect, names: written, roles: &roles, checks: &checks, decimal_mark };
        let slab = reader.read(text, lines)?;
        self.summary.repeated_headers += slab.repeated_headers;

        let read_names = names.iter().zip(&roles).filter(|(_, role)| **role != Role::Skip).map(|(name, _)| name);
        let column = |(name, values): (&String, arrow_array::ArrayRef)| match values.as_string_opt() {
            Some(cells) => RawColumn::text(name, cells.clone(), Evidence::of_column(cells, decimal_mark)),
            None => RawColumn::typed(name, values),
        };
        let batch = RawBatch { columns: read_names.zip(slab.columns).map(column).collect(), rows: slab.rows };
        let mut unreadable = [None, None];
        for (place, text) in slab.unreadable {
            unreadable[usize::from(*batch.columns[place].field.name() != self.file.position.names[0])] = Some(text);
        }
        Ok((batch, unreadable, slab.malformed))
    }

    fn read_parquet(&mut self, groups: Range<usize>) -> Result<()> {
        let input = ParquetInput::open(self.file.reader()?)?;
        let is_read = |name: &String| self.is_source(name) || self.is_wanted(name);
        let columns: Vec<_> =
            (0..input.schema().fields().len()).filter(|&index| is_read(input.schema().field(index).name())).collect();
        self.finish_arrow(&RecordBatch::new_empty(input.schema().clone()))?;
        for (index, group) in input.row_groups().iter().enumerate().take(groups.end).skip(groups.start) {
            let row_bytes = decoded_bytes(group) / group.num_rows().max(1) as u64;
            let batch_rows = (self.slab_bytes() / row_bytes.max(16) as usize).max(1);
            for batch in input.batches(vec![index], &columns, None, batch_rows)? {
                self.finish_arrow(&batch?)?;
            }
            self.inputs.runtime.observer.advance(group.compressed_size() as u64);
        }
        Ok(())
    }

    fn read_arrow(&mut self) -> Result<()> {
        let input = IpcInput::open(self.file.reader()?)?;
        self.finish_arrow(&RecordBatch::new_empty(input.schema()))?;
        for batch in input {
            let batch = batch?;
            let rows = self.slab_bytes() * batch.num_rows() / columnar::weight(&batch).max(1);
            columnar::slices(&batch, rows).try_for_each(|slice| self.finish_arrow(&slice))?;
        }
        self.inputs.runtime.observer.advance(self.file.readable_bytes());
        Ok(())
    }

    fn read_document(&mut self) -> Result<()> {
        let file = self.file;
        let mut rows = JsonRows::default();
        let mut features = 0;
        let mut late_crs = None;
        let parser = json::stream_parser(file.text(&self.inputs.options, &self.inputs.runtime.observer)?);
        json::read_records(parser, &file.location, &mut late_crs, &mut |record| {
            features += 1;
            rows.push(record).map_err(|problem| not_points(&file.location, problem, features))?;
            if rows.bytes >= self.slab_bytes() { self.finish(rows.drain(), [None, None]) } else { Ok(()) }
        })?;
        if let Some(definition) = late_crs.filter(|definition| !crs::is_plainly_lon_lat(definition))
            && file.position.reprojection.is_none()
            && matches!(file.position.source, PositionSource::Geometry { .. })
        {
            let problem = format!("it declares the CRS {} only after its features", quoted(&definition));
            return Err(ErrorKind::Coordinates.in_file(&file.location, problem, "give that CRS with ‹crs›"));
        }
        self.finish(rows.drain(), [None, None])
    }

    fn finish_arrow(&mut self, batch: &RecordBatch) -> Result<()> {
        self.finish(RawBatch::from_arrow(batch)?, [None, None])
    }
}

/// A file of lines as UTF-8, from its first row on.
pub fn rows_text(inputs: &PointFiles, file: &PointFile) -> Result<Stream> {
    let mut text = file.text(&inputs.options, &inputs.runtime.observer)?;
    if let InputFormat::Csv { header, .. } = &file.format {
        let mut above = text.by_ref().take(header.data_offset as u64);
        std::io::copy(&mut above, &mut std::io::sink()).map_err(text::read_failed(&file.location))?;
    }
    Ok(text)
}
