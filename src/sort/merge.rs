//! Reads an exact range of the sorted order out of runs, a few frames at a time.
//!
//! Frames are opened in the order of their first rows. Whatever lies before the first row of the
//! next unopened frame is complete, so it can be sorted and handed out: that is one round.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;

use arrow_array::RecordBatch;

use super::keys::{self, KeyBytes, Sorted};
use super::run_part::{Frame, RunPart};
use super::{Conform, Run, Workspace};
use crate::error::{Error, Result};
use crate::parallel;
use crate::storage::Location;

pub struct Merger<'a> {
    workspace: &'a Workspace,
    conform: Conform<'a>,
    cursors: Vec<RunCursor<'a>>,
    row_bytes: usize,
    frame_bytes: usize,
    round: Sorted,
    /// The next row to hand out, counted from the start of this round. It may lie beyond its end.
    position: usize,
    rows_left: u64,
}

/// What is still to come of one run.
struct RunCursor<'a> {
    /// Loaded, but not yet in a round.
    waiting: VecDeque<RecordBatch>,
    /// The rest of the first run part, once its directory has been read.
    frames: VecDeque<Frame>,
    run_parts: &'a [RunPart],
}

/// The first keys of what comes next in each run, the least on top. Ties go to the earlier run.
type Upcoming = BinaryHeap<Reverse<(KeyBytes, usize)>>;

impl<'a> Merger<'a> {
    /// Hands out the rows whose ranks in the sorted order are in `ranks`.
    pub fn new(workspace: &'a Workspace, runs: &'a [Run], ranks: Range<u64>, conform: Conform<'a>) -> Result<Self> {
        let run_parts =
            runs.iter().map(|run| run.run_parts.iter().map(|run_part| (&run_part.first_key, run_part.rows)));
        let (passed, rows_passed) = pass_over(run_parts, ranks.start);
        let cursor = |(run, passed): (&'a Run, usize)| {
            let run_parts = &run.run_parts[passed..];
            Ok(RunCursor {
                waiting: VecDeque::new(),
                frames: run_parts[0].frames(&workspace.folder)?.into(),
                run_parts,
            })
        };
        let mut cursors = parallel::map(workspace.folder.parallelism(), runs.iter().zip(passed), cursor)?;

        let frames = cursors.iter().map(|cursor| {
            let later = cursor.run_parts[1..].iter().map(|run_part| (&run_part.first_key, u64::MAX));
            cursor.frames.iter().map(|frame| (&frame.first_key, frame.rows)).chain(later)
        });
        let (passed, more_rows_passed) = pass_over(frames, ranks.start - rows_passed);
        for (cursor, passed) in cursors.iter_mut().zip(passed) {
            cursor.frames.drain(..passed);
        }

        Ok(Self {
            workspace,
            conform,
            cursors,
            row_bytes: super::row_bytes(runs) as usize,
            frame_bytes: workspace.frame_bytes(super::columns(runs)),
            round: Sorted::default(),
            position: (ranks.start - rows_passed - more_rows_passed) as usize,
            rows_left: ranks.end - ranks.start,
        })
    }

    /// About how many rows make a frame; at least one.
    pub fn frame_rows(&self) -> usize {
        (self.frame_bytes / self.row_bytes).max(1)
    }

    /// The next rows, at most `most_rows` of them, with their keys.
    pub fn next(&mut self, most_rows: usize) -> Result<Option<RecordBatch>> {
        self.advance(most_rows)?.map(|ranks| self.round.gather(ranks, true)).transpose()
    }

    /// As [`Merger::next`], with only the first and the last key.
    pub fn next_without_keys(&mut self, most_rows: usize) -> Result<Option<(RecordBatch, [KeyBytes; 2])>> {
        let Some(ranks) = self.advance(most_rows)? else { return Ok(None) };
        let ends = [ranks.start, ranks.end - 1].map(|rank| self.round.key(rank));
        Ok(Some((self.round.gather(ranks, false)?, ends)))
    }

    /// The next rows' places in the round.
    fn advance(&mut self, most_rows: usize) -> Result<Option<Range<usize>>> {
        if self.rows_left == 0 {
            return Ok(None);
        }
        while self.position >= self.round.len() {
            self.position -= std::mem::take(&mut self.round).len();
            let batches = self.next_round()?;
            let rows = batches.iter().map(RecordBatch::num_rows).sum();
            if self.position >= rows {
                self.position -= rows;
            } else {
                self.round = Sorted::new(batches);
            }
        }
        let rows = most_rows.min(self.round.len() - self.position).min(self.rows_left as usize);
        self.position += rows;
        self.rows_left -= rows as u64;
        Ok(Some(self.position - rows..self.position))
    }

    fn next_round(&mut self) -> Result<Vec<RecordBatch>> {
        let entry = |(run, cursor): (usize, &RunCursor)| Some(Reverse((cursor.next_key()?.clone(), run)));
        let mut upcoming: Upcoming = self.cursors.iter().enumerate().filter_map(entry).collect();
        if upcoming.is_empty() {
            return Err(Error::input(&self.workspace.folder, "the spill files lack rows", "run the command again"));
        }
        let folder = &self.workspace.folder;
        let mut chosen = Vec::new();
        let mut bytes = 0;
        while bytes < self.workspace.round_bytes()
            && let Some(Reverse((_, run))) = upcoming.pop()
            && let Some((run_part, frame)) = self.cursors[run].take_frame(folder)?
        {
            bytes += frame.bytes().max(frame.rows as usize * self.row_bytes);
            chosen.push((run, run_part, frame));
            upcoming.extend(entry((run, &self.cursors[run])));
        }
        let load = |(run, run_part, frame): (_, &RunPart, _)| Ok((run, run_part.load(folder, &frame)?));
        for (run, batch) in parallel::map(folder.parallelism(), chosen, load)? {
            self.cursors[run].waiting.push_back((self.conform)(batch)?);
        }

        let mut round = Vec::new();
        for (run, cursor) in self.cursors.iter_mut().enumerate() {
            while let Some(batch) = cursor.waiting.pop_front() {
                let complete = upcoming.peek().map_or(batch.num_rows(), |Reverse((limit, limit_run))| {
                    keys::rows_before(&batch, limit, run <= *limit_run)
                });
                if complete > 0 {
                    round.push(batch.slice(0, complete));
                }
                if complete < batch.num_rows() {
                    cursor.waiting.push_front(batch.slice(complete, batch.num_rows() - complete));
                    break;
                }
            }
        }
        Ok(round)
    }
}

impl<'a> RunCursor<'a> {
    fn next_key(&self) -> Option<&KeyBytes> {
        self.frames.front().map(|frame| &frame.first_key)
    }

    fn take_frame(&mut self, folder: &Location) -> Result<Option<(&'a RunPart, Frame)>> {
        let next = self.frames.pop_front().map(|frame| (&self.run_parts[0], frame));
        if self.frames.is_empty() && self.run_parts.len() > 1 {
            self.run_parts = &self.run_parts[1..];
            self.frames = self.run_parts[0].frames(folder)?.into();
        }
        Ok(next)
    }
}

/// Finds how many leading units (run parts or frames) of each run surely hold only rows of a rank
/// below `rank`, and how many rows they hold. Each unit is its first key and its row count.
///
/// Units are opened in order while all that are open hold at most `rank` rows. A unit whose
/// successor is open lies wholly before the last one opened, and so below `rank`.
fn pass_over<'k>(runs: impl Iterator<Item: Iterator<Item = (&'k KeyBytes, u64)>>, rank: u64) -> (Vec<usize>, u64) {
    let mut runs: Vec<_> = runs.collect();
    let mut next_of = |run: usize| runs.get_mut(run)?.next().map(|(key, rows)| Reverse((key, run, rows)));
    let mut upcoming: BinaryHeap<_> = (0..).map_while(&mut next_of).collect();
    let mut passed = vec![0; upcoming.len()];
    let mut open_rows = vec![0; upcoming.len()];
    let mut rows_opened = 0u64;
    let mut rows_passed = 0;
    while let Some(Reverse((_, run, rows))) = upcoming.pop()
        && rows_opened.saturating_add(rows) <= rank
    {
        rows_opened += rows;
        passed[run] += usize::from(open_rows[run] > 0);
        rows_passed += std::mem::replace(&mut open_rows[run], rows);
        upcoming.extend(next_of(run));
    }
    (passed, rows_passed)
}
