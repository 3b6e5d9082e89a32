//! Cuts the files into pieces, reads them on many threads, and takes what they give in file order.
//!
//! A piece of a plain text file guesses that its first line break is not inside quotes. The piece
//! before it ends at the true boundary, so a wrong guess is noticed, dropped, and read again.

use arrow_schema::SchemaRef;

use super::PointFiles;
use super::columns::UnitedColumns;
use super::piece::{Piece, PieceReader, PointBatch};
use super::point_file::{InputFormat, PointFile};
use super::tasks::{Message, PieceTask};
use super::totals::RunningTotals;
use crate::error::Result;
use crate::expr::Filter;
use crate::input::csv::Slabs;
use crate::input::text;
use crate::parallel::{self, Emit};
use crate::runtime::Unit;

const MAX_FILES_PER_TASK: usize = 1024;
/// About how much text grows as it is unpacked.
const USUAL_PACKING: u64 = 8;

/// Does a caller's work on the batches of one piece. What it emits may be dropped unconsumed.
pub trait PieceWorker {
    type Output: Send;

    fn push(&mut self, batch: PointBatch, emit: Emit<Self::Output>) -> Result<()>;
    fn finish(self, emit: Emit<Self::Output>) -> Result<()>;
}

/// By default, everything.
#[derive(Clone, Copy, Default)]
pub struct Pushdown<'a> {
    /// By their final names. Positions come either way.
    pub columns: Option<&'a [String]>,
    /// Rows that cannot meet it may be skipped.
    pub filter: Option<&'a Filter>,
}

pub struct Reading<'a> {
    /// The name of this stage in the progress display.
    pub stage: &'a str,
    pub wanted: Pushdown<'a>,
    /// About how much input makes a piece.
    pub piece_bytes: u64,
    /// How many outputs a piece may hold while it waits for its turn.
    pub backlog: usize,
    /// Whether to warn and write the rejects: only one of two scans should.
    pub reports: bool,
}

/// What a whole scan found.
pub struct ScanSummary {
    pub schema: SchemaRef,
    /// The columns that are text only because they have held no value.
    pub empty_columns: Vec<String>,
    /// The columns with a time that is no whole number of milliseconds.
    pub fine_times: Vec<String>,
    pub time: Result<String, crate::roles::Question>,
    pub rows: u64,
    /// Beside those, the rows that statistics have ruled out.
    pub skipped_rows: u64,
    pub rejected_lines: u64,
    pub bytes: u64,
    pub pieces: u64,
}

/// How files are cut into pieces.
#[derive(Clone, Copy)]
pub struct Cutting {
    /// About how much input makes a piece.
    pub most_bytes: u64,
    /// Of all the files, or of those that an earlier attempt had.
    pub total_bytes: u64,
    /// How many pieces are read at once.
    pub workers: usize,
    /// Whether one thread may unpack a stream for the others to parse.
    pub splits_streams: bool,
}

/// A message, or first the task that the following ones are from.
enum TaskMessage<T> {
    Task { file: usize, number: usize, end: u64 },
    Message(Message<T>),
}

/// Hands on what it makes of each batch, if anything.
struct Relay<F>(F);

impl<T: Send, F: Fn(PointBatch) -> Result<Option<T>>> PieceWorker for Relay<F> {
    type Output = T;

    fn push(&mut self, batch: PointBatch, emit: Emit<T>) -> Result<()> {
        self.0(batch)?.map_or(Ok(()), emit)
    }

    fn finish(self, _: Emit<T>) -> Result<()> {
        Ok(())
    }
}

impl PointFiles {
    /// The united schema of the `wanted` columns, or of all. Text has to be read through for it.
    pub fn schema(&self, wanted: Option<&[String]>) -> Result<SchemaRef> {
        if wanted.is_some_and(<[_]>::is_empty) {
            return Ok(SchemaRef::new(arrow_schema::Schema::empty()));
        }
        let wanted = Pushdown { columns: wanted, filter: None };
        if self
            .files
            .iter()
            .all(|file| matches!(*file.format, InputFormat::Parquet { has_types: true, .. }) && file.time.is_none())
        {
            let mut columns = UnitedColumns::default();
            let footer_only =
                |file| Ok(PieceReader::new(self, file, wanted, &mut |_| Ok(())).read(&Piece::RowGroups(0..0))?.columns);
            parallel::map_in_order(self.runtime.workers(), self.files.iter(), footer_only, |more| columns.unite(more))?;
            return Ok(columns.settle(self)?.schema);
        }
        let piece_bytes = (self.runtime.memory_per_worker() as u64 / 8).min(16 << 20);
        let reading = Reading { stage: "finding types", wanted, piece_bytes, backlog: 1, reports: false };
        Ok(self.scan(&reading, || Relay(|_| Ok(None)), Ok)?.schema)
    }

    /// Has `prepare` take each batch on any thread, and `consume` the results in file order.
    pub fn read_through<T: Send>(
        &self,
        stage: &str,
        prepare: impl Fn(PointBatch) -> Result<T> + Sync,
        consume: impl FnMut(T) -> Result<()>,
    ) -> Result<ScanSummary> {
        let piece_bytes = (self.runtime.memory_per_worker() as u64 / 128).min(4 << 20);
        let reading = Reading { stage, wanted: Pushdown::default(), piece_bytes, backlog: 4, reports: true };
        self.scan(&reading, || Relay(|batch| prepare(batch).map(Some)), consume)
    }

    pub fn scan<W: PieceWorker>(
        &self,
        reading: &Reading,
        new_worker: impl Fn() -> W + Sync,
        consume: impl FnMut(W::Output) -> Result<()>,
    ) -> Result<ScanSummary> {
        let cutting = Cutting {
            most_bytes: reading.piece_bytes,
            total_bytes: self.readable_bytes(),
            workers: self.runtime.workers(),
            splits_streams: true,
        };
        self.runtime.observer.stage(reading.stage, self.bytes(), Unit::Bytes);
        self.scan_by(reading, cutting, |task, emit| self.read_piece(task, reading.wanted, new_worker(), emit), consume)
    }

    /// As [`PointFiles::scan`], where `run` gives what [`PointFiles::read_piece`] would.
    pub fn scan_by<T: Send>(
        &self,
        reading: &Reading,
        cutting: Cutting,
        run: impl Fn(&PieceTask, Emit<Message<T>>) -> Result<()> + Sync,
        mut consume: impl FnMut(T) -> Result<()>,
    ) -> Result<ScanSummary> {
        let work = |task: Result<PieceTask>, emit: Emit<TaskMessage<T>>| {
            let task = task?;
            let end = if let Piece::Bytes(range) = &task.piece { range.end } else { 0 };
            emit(TaskMessage::Task { file: task.file, number: task.number, end })?;
            run(&task, &mut |message| emit(TaskMessage::Message(message)))
        };
        let mut totals = RunningTotals::new(self, reading.reports)?;
        let mut again = None;
        let mut is_dropping = false;
        let take = |report| match report {
            TaskMessage::Task { file, number, end } => {
                totals.enter(self, file)?;
                let piece = Piece::Bytes(totals.next_offset..end);
                again = Some(PieceTask { file, number, piece, is_exact: true, more_files: 0 });
                is_dropping = false;
                Ok(())
            }
            TaskMessage::Message(Message::Begin(Some(guess))) if guess != totals.next_offset => {
                is_dropping = true;
                again.iter().try_for_each(|task| run(task, &mut |message| totals.take(self, message, &mut consume)))
            }
            TaskMessage::Message(_) if is_dropping => Ok(()),
            TaskMessage::Message(message) => totals.take(self, message, &mut consume),
        };
        parallel::stream(self.runtime.workers(), reading.backlog + 3, self.pieces(cutting), work, take)?;
        totals.close(self)
    }

    pub fn pieces(&self, cutting: Cutting) -> impl Iterator<Item = Result<PieceTask>> + Send {
        let Cutting { most_bytes, total_bytes, workers, splits_streams } = cutting;
        // Several for each thread, so that they end together; but none too small to be worth a task.
        let bytes = (total_bytes / (4 * workers as u64)).max(1 << 20).min(most_bytes).max(1);
        let splits_streams = splits_streams && workers > 1 && self.files.len() < 4 * workers;
        self.handfuls(bytes).flat_map(move |(index, more_files)| {
            let file = &self.files[index];
            let pieces: Box<dyn Iterator<Item = Result<Piece>> + Send> = match (&*file.format, file.lines()) {
                _ if more_files > 0 => Box::new([Ok(Piece::Whole)].into_iter()),
                (InputFormat::Parquet { groups, .. }, _) => {
                    Box::new(group_ranges(groups, bytes, most_bytes).into_iter().map(Piece::RowGroups).map(Ok))
                }
                (_, Some((_, Some(start), _))) => {
                    let length = file.readable_bytes().saturating_sub(start).max(1);
                    let ranges = parallel::equal_ranges(length, length.div_ceil(bytes));
                    Box::new(ranges.map(move |range| Ok(Piece::Bytes(start + range.start..start + range.end))))
                }
                // One thread unpacks, and the others parse; unless each has files of its own to unpack.
                (_, Some(_)) if splits_streams => Box::new(self.cut_stream(file, most_bytes as usize / 2)),
                _ => Box::new([Ok(Piece::Whole)].into_iter()),
            };
            let task = move |(number, piece): (_, Result<_>)| {
                Ok(PieceTask { file: index, number, piece: piece?, is_exact: false, more_files })
            };
            pieces.enumerate().map(task)
        })
    }

    /// Each task's first file, and how many small ones follow it there, so that they need not be a run each.
    fn handfuls(&self, bytes: u64) -> impl Iterator<Item = (usize, usize)> + Send {
        let byte_size = |file: &PointFile| match (&*file.format, file.lines()) {
            (InputFormat::Parquet { groups, .. }, _) => {
                groups.iter().map(|(_, decoded)| *decoded).fold(0, u64::saturating_add)
            }
            (_, Some((_, Some(_), _))) => file.readable_bytes(),
            _ => file.source.bytes.map_or(u64::MAX, |bytes| bytes.saturating_mul(USUAL_PACKING)),
        };
        let mut first = 0;
        std::iter::from_fn(move || {
            let small = self.files.get(first..).filter(|rest| !rest.is_empty())?.iter().map(byte_size);
            let totals = small
                .take_while(|&own| own <= bytes / 4)
                .scan(0, |total, own| Some(*total + own).inspect(|more| *total = *more));
            let more_files =
                totals.take_while(|&total| total <= bytes).take(MAX_FILES_PER_TASK).count().saturating_sub(1);
            first += 1 + more_files;
            Some((first - 1 - more_files, more_files))
        })
    }

    fn cut_stream(&self, file: &PointFile, bytes: usize) -> impl Iterator<Item = Result<Piece>> + Send {
        let mut slabs = None;
        let mut is_over = false;
        std::iter::from_fn(move || {
            let (dialect, ..) = file.lines().filter(|_| !is_over)?;
            let mut next = || {
                let slabs = match &mut slabs {
                    Some(slabs) => slabs,
                    None => slabs.insert(Slabs::new(file.rows_text(&self.runtime.observer)?, dialect)),
                };
                let mut piece = Vec::new();
                while piece.len() < bytes
                    && let text @ [_, ..] =
                        slabs.next(bytes.min(256 << 10)).map_err(text::read_failed(&file.source.location))?
                {
                    piece.reserve(bytes.saturating_sub(piece.len()) + text.len());
                    piece.extend_from_slice(text);
                }
                Ok(piece)
            };
            let piece = next();
            is_over = piece.as_ref().map_or(true, |piece| piece.len() < bytes);
            Some(piece.map(Piece::Text))
        })
    }
}

fn group_ranges(groups: &[(u64, u64)], stored_limit: u64, decoded_limit: u64) -> Vec<std::ops::Range<usize>> {
    let mut ranges = Vec::new();
    let mut start = 0;
    let mut stored = 0u64;
    let mut decoded = 0u64;
    for (index, sizes) in groups.iter().enumerate() {
        if stored >= stored_limit || decoded >= decoded_limit {
            ranges.push(start..index);
            start = index;
            stored = 0;
            decoded = 0;
        }
        stored = stored.saturating_add(sizes.0);
        decoded = decoded.saturating_add(sizes.1);
    }
    ranges.push(start..groups.len());
    ranges
}
