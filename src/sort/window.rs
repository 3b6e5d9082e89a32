//! Narrows runs to the run parts that a range of ranks needs, so that a task stays small however large the sort.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Run;

/// A range of the sorted order of some runs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Window {
    pub runs: Vec<Run>,
    pub ranks: Range<u64>,
}

/// Opens run parts in the order of their first rows. One whose successor is open lies wholly before that.
#[derive(Clone)]
struct RunPartSweep<'a> {
    runs: &'a [Run],
    /// The run of each run part that is not yet open, the next last.
    upcoming: Vec<usize>,
    opened: Vec<usize>,
    rows_opened: u64,
    rows_passed: u64,
}

impl RunPartSweep<'_> {
    /// `may_open` gets the rows that would then be opened and passed.
    fn advance(&mut self, may_open: impl Fn(u64, u64) -> bool) {
        while let Some(&run) = self.upcoming.last() {
            let (before, rest) = self.runs[run].run_parts.split_at(self.opened[run]);
            let opened = self.rows_opened + rest[0].rows;
            let passed = self.rows_passed + before.last().map_or(0, |run_part| run_part.rows);
            if !may_open(opened, passed) {
                return;
            }
            self.rows_opened = opened;
            self.rows_passed = passed;
            self.upcoming.pop();
            self.opened[run] += 1;
        }
    }
}

/// A window for each range. The ranges must rise.
pub fn windows(runs: &[Run], ranges: impl Iterator<Item = Range<u64>>) -> impl Iterator<Item = Window> {
    let run_parts = runs.iter().zip(0..).flat_map(|(run, index)| run.run_parts.iter().zip(std::iter::repeat(index)));
    let mut firsts: Vec<_> = run_parts.map(|(run_part, run)| (&run_part.first_key, run)).collect();
    firsts.sort();
    let upcoming = firsts.into_iter().rev().map(|(_, run)| run).collect();
    let mut start = RunPartSweep { runs, upcoming, opened: vec![0; runs.len()], rows_opened: 0, rows_passed: 0 };
    let mut end = start.clone();
    let window = move |ranks: Range<u64>| {
        start.advance(|opened, _| opened <= ranks.start);
        end.advance(|_, passed| passed < ranks.end);
        let narrow = |(index, run): (usize, &Run)| Run {
            run_parts: run.run_parts[start.opened[index].saturating_sub(1)..end.opened[index]].into(),
        };
        let runs = runs.iter().enumerate().map(narrow).filter(|run| !run.run_parts.is_empty()).collect();
        Window { runs, ranks: ranks.start - start.rows_passed..ranks.end - start.rows_passed }
    };
    ranges.map(window)
}
