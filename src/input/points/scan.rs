//! Cuts the files into pieces, reads them on many threads, and takes what they give in file order.
//!
//! A piece of a plain text file guesses that its first line break is not inside quotes. The piece
//! before it ends at the true boundary, so a wrong guess is noticed, dropped, and read again.

use arrow_schema::SchemaRef;

use super::PointFiles;
use super::columns::Columns;
use super::piece::{Event, Piece, PieceReader, PieceSummary, PointBatch, rows_text};
use super::plausibility::Tally;
use super::probe::{Format, PointFile};
use crate::error::{Error, Result};
use crate::input::csv::{Malformed, Slabs};
use crate::input::text;
use crate::parallel::{self, Emit};
use crate::runtime::Unit;
use crate::storage::{Location, Writer};
use crate::words::counted;

/// Does a caller's work on the batches of one piece. What it emits may be dropped unconsumed.
pub trait PieceWorker {
    type Output: Send;

    fn push(&mut self, batch: PointBatch, emit: Emit<Self::Output>) -> Result<()>;
    fn finish(self, emit: Emit<Self::Output>) -> Result<()>;
}

pub struct Reading<'a> {
    /// The name of this stage in the progress display.
    pub stage: &'a str,
    /// The columns to give; all if `None`. Positions come either way.
    pub columns: Option<&'a [String]>,
    /// About how much input makes a piece.
    pub piece_bytes: u64,
    /// How many outputs a piece may hold while it waits for its turn.
    pub backlog: usize,
    /// Whether to warn and write the rejects: only one of two scans should.
    pub reports: bool,
}

/// What a whole scan found.
pub struct Survey {
    pub schema: SchemaRef,
    pub rows: u64,
    pub rejected_lines: u64,
    pub bytes: u64,
    pub pieces: u64,
}

enum Message<T> {
    /// For a range of bytes: where its first record was guessed to start, and where the range ends.
    Begin {
        file: usize,
        guess: Option<(u64, u64)>,
    },
    Output(T),
    Malformed(Vec<Malformed>),
    End(Result<Box<PieceSummary>>),
}

/// For a scan that is only after the columns' types.
struct Idle;

impl PieceWorker for Idle {
    type Output = ();

    fn push(&mut self, _: PointBatch, _: Emit<()>) -> Result<()> {
        Ok(())
    }

    fn finish(self, _: Emit<()>) -> Result<()> {
        Ok(())
    }
}

impl PointFiles {
    /// The united schema of the `wanted` columns, or of all. Text has to be read through for it.
    pub fn schema(&self, wanted: Option<&[String]>) -> Result<SchemaRef> {
        if wanted.is_some_and(<[_]>::is_empty) {
            return Ok(SchemaRef::new(arrow_schema::Schema::empty()));
        }
        if self.files.iter().all(|file| matches!(file.format, Format::Parquet { .. })) {
            let mut columns = Columns::default();
            let footer_only =
                |file| Ok(PieceReader::new(self, file, wanted, &mut |_| Ok(())).read(&Piece::RowGroups(0..0))?.columns);
            parallel::stream(
                self.runtime.workers(),
                1,
                self.files.iter(),
                |file, emit| emit(footer_only(file)?),
                |more| columns.unite(more),
            )?;
            return columns.schema();
        }
        let piece_bytes = (self.runtime.memory_per_worker() as u64 / 8).min(16 << 20);
        let reading = Reading { stage: "finding types", columns: wanted, piece_bytes, backlog: 1, reports: false };
        Ok(self.scan(&reading, || Idle, Ok)?.schema)
    }

    pub fn scan<W: PieceWorker>(
        &self,
        reading: &Reading,
        new_worker: impl Fn() -> W + Sync,
        mut consume: impl FnMut(W::Output) -> Result<()>,
    ) -> Result<Survey> {
        self.runtime.observer.stage(reading.stage, self.bytes(), Unit::Bytes);
        let read = |file: usize, piece: &Piece, emit: Emit<Message<W::Output>>| {
            let summary = self.read_piece(&self.files[file], piece, reading, new_worker(), emit);
            emit(Message::End(summary.map(Box::new)))
        };
        let work = |job: Result<(usize, Piece)>, emit: Emit<Message<W::Output>>| {
            let (file, mut piece) = job?;
            let mut guess = None;
            if let Piece::Bytes(range) = &mut piece {
                range.start = guess_start(&self.files[file], range.start)?;
                guess = Some((range.start, range.end));
            }
            emit(Message::Begin { file, guess })?;
            read(file, &piece, emit)
        };

        let mut ledger = Ledger::new(self, reading.reports)?;
        let mut is_dropping = false;
        parallel::stream(
            self.runtime.workers(),
            reading.backlog + 2,
            self.pieces(reading.piece_bytes),
            work,
            |message| match message {
                Message::Begin { file, guess } => {
                    ledger.enter(file)?;
                    let true_start = ledger.next_offset;
                    let misplaced = guess.filter(|&(start, _)| start != true_start);
                    is_dropping = misplaced.is_some();
                    let mut take = |message| ledger.take(message, &mut consume);
                    misplaced.map_or(Ok(()), |(_, end)| read(file, &Piece::Bytes(true_start..end), &mut take))
                }
                _ if is_dropping => Ok(()),
                message => ledger.take(message, &mut consume),
            },
        )?;
        ledger.close()
    }

    fn read_piece<W: PieceWorker>(
        &self,
        file: &PointFile,
        piece: &Piece,
        reading: &Reading,
        mut worker: W,
        emit: Emit<Message<W::Output>>,
    ) -> Result<PieceSummary> {
        let mut on_event = |event| match event {
            Event::Batch(batch) => worker.push(batch, &mut |output| emit(Message::Output(output))),
            Event::Malformed(lines) => emit(Message::Malformed(lines)),
        };
        let summary = PieceReader::new(self, file, reading.columns, &mut on_event).read(piece)?;
        worker.finish(&mut |output| emit(Message::Output(output)))?;
        Ok(summary)
    }

    fn pieces(&self, most_bytes: u64) -> impl Iterator<Item = Result<(usize, Piece)>> + Send {
        let workers = self.runtime.workers();
        let total: u64 = self.files.iter().map(PointFile::readable_bytes).sum();
        // Several for each thread, so that they end together; but none too small to be worth a task.
        let bytes = (total / (4 * workers as u64)).max(1 << 20).min(most_bytes).max(1);
        let is_many = self.files.len() >= 4 * workers;
        self.files.iter().enumerate().flat_map(move |(index, file)| {
            let pieces: Box<dyn Iterator<Item = Result<Piece>> + Send> = match (&file.format, file.format.lines()) {
                (Format::Parquet { groups }, _) => {
                    Box::new(group_ranges(groups, bytes, most_bytes).into_iter().map(Piece::RowGroups).map(Ok))
                }
                (_, Some((_, Some(start), _))) => {
                    let length = file.readable_bytes().saturating_sub(start).max(1);
                    let ranges = parallel::equal_ranges(length, length.div_ceil(bytes));
                    Box::new(ranges.map(move |range| Ok(Piece::Bytes(start + range.start..start + range.end))))
                }
                // One thread unpacks, and the others parse; unless each has files of its own to unpack.
                (_, Some(_)) if workers > 1 && !is_many => Box::new(self.cut_stream(file, most_bytes as usize / 2)),
                _ => Box::new([Ok(Piece::Whole)].into_iter()),
            };
            pieces.map(move |piece| Ok((index, piece?)))
        })
    }

    fn cut_stream(&self, file: &PointFile, bytes: usize) -> impl Iterator<Item = Result<Piece>> + Send {
        let (mut slabs, mut is_over) = (None, false);
        std::iter::from_fn(move || {
            let (dialect, ..) = file.format.lines().filter(|_| !is_over)?;
            let mut next = || {
                let slabs = match &mut slabs {
                    Some(slabs) => slabs,
                    None => slabs.insert(Slabs::new(rows_text(self, file)?, dialect)),
                };
                let mut piece = Vec::new();
                while piece.len() < bytes
                    && let text @ [_, ..] =
                        slabs.next(bytes.min(256 << 10)).map_err(text::read_failed(&file.location))?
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

/// The start of the first line at or after `offset`.
fn guess_start(file: &PointFile, offset: u64) -> Result<u64> {
    let Some((dialect, _, _)) = file.format.lines().filter(|&(_, first_row, _)| first_row != Some(offset)) else {
        return Ok(offset);
    };
    let skipped =
        Slabs::new(file.bytes_from(offset - 1)?, dialect).skip_line().map_err(file.location.failed("read"))?;
    Ok(offset - 1 + skipped as u64)
}

fn group_ranges(groups: &[(u64, u64)], stored_limit: u64, decoded_limit: u64) -> Vec<std::ops::Range<usize>> {
    let (mut ranges, mut start, mut stored, mut decoded) = (Vec::new(), 0, 0u64, 0u64);
    for (index, sizes) in groups.iter().enumerate() {
        if stored >= stored_limit || decoded >= decoded_limit {
            ranges.push(start..index);
            (start, stored, decoded) = (index, 0, 0);
        }
        (stored, decoded) = (stored.saturating_add(sizes.0), decoded.saturating_add(sizes.1));
    }
    ranges.push(start..groups.len());
    ranges
}

/// Adds up the pieces in order, which is what gives a line its number.
struct Ledger<'a> {
    inputs: &'a PointFiles,
    reports: bool,
    file: Option<usize>,
    next_offset: u64,
    lines_before: u64,
    file_tally: Tally,
    tally: Tally,
    columns: Columns,
    warnings: Vec<String>,
    pieces: u64,
    repeated_headers: u64,
    rejects: Option<Writer>,
    rejected: u64,
    first_rejected: Option<Error>,
}

impl<'a> Ledger<'a> {
    fn new(inputs: &'a PointFiles, reports: bool) -> Result<Self> {
        let rejects = inputs
            .options
            .rejects
            .as_ref()
            .filter(|_| reports)
            .map(|path| Location::new(path, &inputs.runtime)?.create())
            .transpose()?;
        Ok(Self {
            inputs,
            reports,
            file: None,
            next_offset: 0,
            lines_before: 0,
            file_tally: Tally::default(),
            tally: Tally::default(),
            columns: Columns::default(),
            warnings: Vec::new(),
            pieces: 0,
            repeated_headers: 0,
            rejects,
            rejected: 0,
            first_rejected: None,
        })
    }

    fn current(&self) -> &'a PointFile {
        &self.inputs.files[self.file.unwrap_or(0)]
    }

    fn judge_file(&self) -> Result<Option<String>> {
        self.file_tally.judge(&self.current().location, &self.current().position, &self.inputs.options)
    }

    fn leave_file(&mut self) -> Result<()> {
        // One file's warning stands for all: a folder of them would fill the screen.
        let warning = self.judge_file()?.filter(|_| self.warnings.is_empty());
        self.warnings.extend(warning);
        self.tally.add(&std::mem::take(&mut self.file_tally));
        Ok(())
    }

    fn enter(&mut self, file: usize) -> Result<()> {
        if self.file != Some(file) {
            self.leave_file()?;
            self.file = Some(file);
            let lines = self.current().format.lines();
            (self.next_offset, self.lines_before) =
                lines.map_or((0, 0), |(_, start, lines)| (start.unwrap_or(0), lines));
        }
        Ok(())
    }

    fn take<T>(&mut self, message: Message<T>, consume: &mut impl FnMut(T) -> Result<()>) -> Result<()> {
        match message {
            Message::Begin { .. } => Ok(()),
            Message::Output(output) => consume(output),
            Message::Malformed(lines) => lines.iter().try_for_each(|line| self.reject(line)),
            Message::End(summary) => {
                let summary = summary?;
                self.pieces += 1;
                self.next_offset = summary.end;
                self.lines_before += summary.lines;
                self.repeated_headers += summary.repeated_headers;
                self.file_tally.add(&summary.tally);
                if self.file_tally.is_telling() {
                    self.judge_file()?;
                }
                self.columns.unite(summary.columns)
            }
        }
    }

    fn reject(&mut self, line: &Malformed) -> Result<()> {
        let (file, lines_before) = (&self.current().location, self.lines_before);
        let text = line
            .text
            .as_ref()
            .filter(|_| self.inputs.options.rejects.is_some())
            .ok_or_else(|| line.error(file, lines_before))?;
        if let Some(rejects) = &mut self.rejects {
            rejects.put(&[&text[..], if text.ends_with(b"\n") { &b""[..] } else { b"\n" }].concat())?;
        }
        self.rejected += 1;
        self.first_rejected.get_or_insert_with(|| line.error(file, lines_before));
        Ok(())
    }

    fn close(mut self) -> Result<Survey> {
        self.leave_file()?;
        self.warnings.extend(self.tally.warnings());
        if self.repeated_headers > 0 {
            self.warnings
                .push(format!("passed over {} of the header among the rows", counted(self.repeated_headers, "repeat")));
        }
        if let (Some(Error::Input { file, place: Some(place), problem, .. }), Some(path)) =
            (&self.first_rejected, &self.inputs.options.rejects)
        {
            let lines = counted(self.rejected, "malformed line");
            self.warnings
                .push(format!("set {lines} aside in {}; the first is {file}, {place}: {problem}", path.display()));
        }
        self.rejects.map(Writer::publish).transpose()?;
        self.warnings.iter().filter(|_| self.reports).for_each(|warning| self.inputs.runtime.observer.warn(warning));
        let bytes = self.inputs.files.iter().map(PointFile::readable_bytes).sum();
        Ok(Survey {
            schema: self.columns.schema()?,
            rows: self.tally.rows,
            rejected_lines: self.rejected,
            bytes,
            pieces: self.pieces,
        })
    }
}
