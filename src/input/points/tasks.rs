//! A piece of a file as a task: what it reports can be written down, and another machine can run it.

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::piece::{Event, Piece, PieceReader, PieceSummary};
use super::probe::PointFile;
pub use super::scan::Cutting;
use super::{PieceWorker, PointFiles, ReadOptions};
use crate::error::{Error, ErrorKind, Place, Result};
use crate::input::csv::{Malformed, Slabs};
use crate::parallel::Emit;
use crate::runtime::Runtime;
use crate::storage::{Kind, Location};

pub struct PieceTask {
    pub(super) file: usize,
    pub(super) number: usize,
    pub(super) piece: Piece,
    /// Whether a range of bytes is known to start where a record does.
    pub(super) is_exact: bool,
}

/// What a piece reports, in this order.
#[derive(Clone, Serialize, Deserialize)]
pub enum Message<T> {
    /// For a range of bytes, where its first record was taken to start.
    Begin(Option<u64>),
    Output(T),
    Malformed(Vec<Malformed>),
    End(Box<PieceSummary>),
    /// In place of `End`. It counts only if the piece began at the right place.
    Fault {
        kind: ErrorKind,
        file: String,
        place: Option<Place>,
        problem: String,
        remedy: String,
    },
}

/// A task with all that another machine must know of its file.
#[derive(Serialize, Deserialize)]
pub struct PortablePiece {
    /// The first of all the files, which names the position's columns, and then this piece's, if it is another.
    files: Vec<(PathBuf, u64)>,
    renames: Vec<(String, String)>,
    bytes: Option<Range<u64>>,
    row_groups: Option<Range<usize>>,
    is_exact: bool,
    options: ReadOptions,
}

impl PieceTask {
    /// The same whenever the same files are cut in the same way.
    pub fn name(&self) -> String {
        format!("piece-{}-{}{}", self.file, self.number, if self.is_exact { "-exact" } else { "" })
    }

    /// The stored bytes that it stands for, where that is known.
    pub fn bytes(&self) -> u64 {
        if let Piece::Bytes(range) = &self.piece { range.end.saturating_sub(range.start) } else { 0 }
    }
}

impl PointFiles {
    /// Reads a piece, giving its batches to `worker`. `columns` is as in [`super::Reading`].
    pub fn read_piece<W: PieceWorker>(
        &self,
        task: &PieceTask,
        columns: Option<&[String]>,
        mut worker: W,
        emit: Emit<Message<W::Output>>,
    ) -> Result<()> {
        let file = &self.files[task.file];
        let range = match &task.piece {
            Piece::Bytes(range) if !task.is_exact => Some(guess_start(file, range.start)?..range.end),
            Piece::Bytes(range) => Some(range.clone()),
            _ => None,
        };
        emit(Message::Begin(range.as_ref().map(|range| range.start)))?;
        let mut on_event = |event| match event {
            Event::Batch(batch) => worker.push(batch, &mut |output| emit(Message::Output(output))),
            Event::Malformed(lines) => emit(Message::Malformed(lines)),
        };
        let summary = PieceReader::new(self, file, columns, &mut on_event)
            .read(range.map(Piece::Bytes).as_ref().unwrap_or(&task.piece));
        match summary {
            Ok(summary) => {
                worker.finish(&mut |output| emit(Message::Output(output)))?;
                emit(Message::End(Box::new(summary)))
            }
            Err(Error::Input { kind, file, place, problem, remedy }) => {
                emit(Message::Fault { kind, file, place, problem, remedy })
            }
            Err(error) => Err(error),
        }
    }

    /// `None` for a piece of a pipe, which only this process can read.
    pub fn portable(&self, task: &PieceTask) -> Option<PortablePiece> {
        let (bytes, row_groups) = match &task.piece {
            Piece::Bytes(range) => (Some(range.clone()), None),
            Piece::RowGroups(groups) => (None, Some(groups.clone())),
            Piece::Whole => (None, None),
            Piece::Text(_) => return None,
        };
        let files = [0, task.file].into_iter().take(1 + task.file.min(1)).map(|index| &self.files[index]);
        Some(PortablePiece {
            files: files.map(|file| Some((file.location.path().to_owned(), file.bytes?))).collect::<Option<_>>()?,
            renames: self.files[task.file].renames.clone(),
            bytes,
            row_groups,
            is_exact: task.is_exact,
            options: self.options.clone(),
        })
    }
}

impl PortablePiece {
    pub fn open(&self, runtime: &Runtime) -> Result<(PointFiles, PieceTask)> {
        let probe = |(path, bytes): &(PathBuf, u64)| {
            let location = Location::new(path, runtime)?;
            let kind = Kind::File { bytes: *bytes };
            let is_same = location.kind()? == Some(kind);
            let file = is_same.then(|| PointFile::probe(&location, kind, &self.options, false, runtime)).transpose()?;
            let remedy = "every worker must see the same files, on S3 or a shared disk";
            file.flatten().ok_or_else(|| Error::input(location, "it is missing or different on a worker", remedy))
        };
        let mut files = self.files.iter().map(probe).collect::<Result<Vec<_>>>()?;
        let file = files.len() - 1;
        files[file].renames = self.renames.clone();
        let row_groups = self.row_groups.clone().map_or(Piece::Whole, Piece::RowGroups);
        let piece = self.bytes.clone().map_or(row_groups, Piece::Bytes);
        let task = PieceTask { file, number: 0, piece, is_exact: self.is_exact };
        Ok((PointFiles { files, options: self.options.clone(), runtime: runtime.clone() }, task))
    }

    pub fn keeps_rejects(&self) -> bool {
        self.options.rejects.is_some()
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
