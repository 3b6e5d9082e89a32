//! A piece of a file as a task: what it reports can be written down, and another machine can run it.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::columns::UnitedColumns;
use super::piece::{Event, Piece, PieceReader, PieceSummary};
use super::point_file::PointFile;
use super::probe::Prober;
pub use super::scan::Cutting;
use super::{PieceWorker, PointFiles, Pushdown, ReadOptions};
use crate::error::{Error, ErrorKind, Place, Result};
use crate::input::csv::{Malformed, Slabs};
use crate::parallel::Emit;
use crate::runtime::Runtime;
use crate::storage::{Kind, Location, LogEntry};

pub struct PieceTask {
    pub(super) file: usize,
    pub(super) number: usize,
    pub(super) piece: Piece,
    /// Whether a range of bytes is known to start where a record does.
    pub(super) is_exact: bool,
    /// How many of the following files are read with it, whole.
    pub(super) more_files: usize,
}

/// What a piece reports, in this order.
#[derive(Clone, Serialize, Deserialize)]
pub enum Message<T> {
    /// For a range of bytes, where its first record was taken to start.
    Begin(Option<u64>),
    Output(T),
    Malformed(Vec<Malformed>),
    /// The ends of that many files, after each of which the next begins.
    Files(Vec<PieceSummary>),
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
    files: Vec<PortableFile>,
    position_names: [String; 2],
    bytes: Option<Range<u64>>,
    row_groups: Option<Range<usize>>,
    is_exact: bool,
    options: ReadOptions,
}

#[derive(Serialize, Deserialize)]
struct PortableFile {
    path: PathBuf,
    bytes: u64,
    tag: Option<String>,
    log_entry: Option<Arc<LogEntry>>,
    renames: BTreeMap<String, String>,
}

impl PieceTask {
    /// The stored bytes that it stands for, where that is known.
    pub fn bytes(&self) -> u64 {
        if let Piece::Bytes(range) = &self.piece { range.end.saturating_sub(range.start) } else { 0 }
    }
}

impl PointFiles {
    /// Gives a text that is the same for pieces with the same rows, whatever other files there are. `states` has a hash
    /// of each file that was named.
    pub fn piece_identity(&self, states: &BTreeMap<&Path, u64>) -> impl Fn(&PieceTask) -> String {
        let reading = format!("{:?}", (&self.options, &self.position_names, &self.device));
        move |task| {
            let mut hasher = XxHash3_64::new();
            (&reading, task.is_exact).hash(&mut hasher);
            for file in &self.files[task.file..][..=task.more_files] {
                let path = file.source.location.path();
                (path, path.ancestors().find_map(|named| states.get(named)), &file.renames).hash(&mut hasher);
            }
            match &task.piece {
                Piece::Bytes(range) => range.hash(&mut hasher),
                Piece::RowGroups(groups) => groups.hash(&mut hasher),
                Piece::Text(text) => text.len().hash(&mut hasher),
                Piece::Whole => {}
            }
            format!("{:016x}-{}", hasher.finish(), task.number)
        }
    }

    /// Reads a piece, giving its batches to `worker`.
    pub fn read_piece<W: PieceWorker>(
        &self,
        task: &PieceTask,
        wanted: Pushdown,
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
        let range = range.map(Piece::Bytes);
        // They wait for a line that needs its number, so that a task ahead of its turn has little to hand on.
        let mut ended = Vec::new();
        let mut united = UnitedColumns::default();
        let mut read = |file| {
            let mut on_event = |event| match event {
                Event::Batch(batch) => worker.push(batch, &mut |output| emit(Message::Output(output))),
                Event::Malformed(lines) => {
                    emit(Message::Files(std::mem::take(&mut ended)))?;
                    emit(Message::Malformed(lines))
                }
            };
            let mut summary =
                PieceReader::new(self, file, wanted, &mut on_event).read(range.as_ref().unwrap_or(&task.piece))?;
            united.unite(std::mem::take(&mut summary.columns))?;
            ended.push(summary);
            Ok(())
        };
        match self.files[task.file..][..=task.more_files].iter().try_for_each(&mut read) {
            Ok(()) => {
                worker.finish(&mut |output| emit(Message::Output(output)))?;
                let last = PieceSummary { columns: united, ..ended.pop().unwrap_or_default() };
                (!ended.is_empty()).then(|| emit(Message::Files(ended))).transpose()?;
                emit(Message::End(Box::new(last)))
            }
            Err(Error::Input { kind, file, place, problem, remedy }) => {
                emit(Message::Fault { kind, file, place, problem, remedy })
            }
            Err(error) => Err(error),
        }
    }

    /// `None` for a piece of a pipe or of an archive, which only this process can read.
    pub fn portable(&self, task: &PieceTask) -> Option<PortablePiece> {
        let (bytes, row_groups) = match &task.piece {
            Piece::Bytes(range) => (Some(range.clone()), None),
            Piece::RowGroups(groups) => (None, Some(groups.clone())),
            Piece::Whole => (None, None),
            Piece::Text(_) => return None,
        };
        let portable = |file: &PointFile| {
            Some(PortableFile {
                path: file.source.location.address(),
                bytes: file.stored_bytes?,
                tag: file.source.location.pinned_tag(),
                log_entry: file.source.location.log_entry.clone(),
                renames: file.renames.clone(),
            })
        };
        Some(PortablePiece {
            files: self.files[task.file..][..=task.more_files].iter().map(portable).collect::<Option<_>>()?,
            position_names: self.position_names.clone(),
            bytes,
            row_groups,
            is_exact: task.is_exact,
            options: self.options.clone(),
        })
    }
}

impl PortablePiece {
    pub fn open(&self, runtime: &Runtime) -> Result<(PointFiles, PieceTask)> {
        let prober = Prober::new(&self.options, false, runtime)?;
        let probe = |PortableFile { path, bytes, tag, log_entry, renames }: &PortableFile| {
            let location = Location::new(path, runtime)?.with_log_entry(log_entry.clone()).pinned(tag.clone());
            let kind = Kind::File { bytes: *bytes };
            let is_same = location.kind()? == Some(kind);
            let probed = is_same.then(|| prober.probe_all(&[(location.clone(), kind)])).transpose()?;
            let file = probed
                .and_then(|mut probed| probed.files.pop())
                .map(|file| PointFile { renames: renames.clone(), ..file });
            let remedy = "every worker must see the same files, in a bucket or on a shared disk";
            file.ok_or_else(|| Error::input(location, "it is missing or different on a worker", remedy))
        };
        let files = self.files.iter().map(probe).collect::<Result<Vec<_>>>()?;
        let row_groups = self.row_groups.clone().map_or(Piece::Whole, Piece::RowGroups);
        let piece = self.bytes.clone().map_or(row_groups, Piece::Bytes);
        let task = PieceTask { file: 0, number: 0, piece, is_exact: self.is_exact, more_files: files.len() - 1 };
        Ok((PointFiles::new(files, self.position_names.clone(), &self.options, runtime), task))
    }

    pub fn keeps_rejects(&self) -> bool {
        self.options.rejects.is_some()
    }
}

/// The start of the first line at or after `offset`.
fn guess_start(file: &PointFile, offset: u64) -> Result<u64> {
    let Some((dialect, _, _)) = file.lines().filter(|&(_, first_row, _)| first_row != Some(offset)) else {
        return Ok(offset);
    };
    let skipped = Slabs::new(file.source.stream(offset - 1)?, dialect)
        .skip_line()
        .map_err(file.source.location.failed("read"))?;
    Ok(offset - 1 + skipped as u64)
}
