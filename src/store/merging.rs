//! Which segments are worth merging. `compact` does that, and `info` tells whether it would.
//!
//! Segments of different weeks stay apart, so that expiring old rows drops whole files.

use std::ops::Range;
use std::time::UNIX_EPOCH;

use chrono::Datelike;

use super::Segment;
use crate::arrays::Scalar;
use crate::time::NANOS_PER_SECOND;

/// Segments with fewer rows than this between them are merged whatever their sizes.
const FEW_ROWS: u64 = 8_000_000;
const DAY: i128 = 86_400 * NANOS_PER_SECOND as i128;
/// A longer store keeps only its months apart, as a query reads from each of its segments.
const MAX_SPAN_BY_WEEKS: i128 = 400 * DAY;

impl Segment {
    /// Its first and last time, in nanoseconds.
    pub fn period(&self, time: &str) -> Option<[i128; 2]> {
        let whole = self.branches.iter().fold(None, |whole, branch| Some(branch.summary.with(whole)))?;
        let [Scalar::Int(start), Scalar::Int(end)] = *whole.columns.get(time)?.values.as_ref()? else { return None };
        Some([start, end])
    }
}

pub fn segments_to_merge(segments: &[Segment], time: Option<&str>) -> Option<Range<usize>> {
    // A tombstone goes along with its neighbours, but is no reason to rewrite one.
    let places = Vec::from_iter((0..segments.len()).filter(|&place| !segments[place].is_tombstone()));
    let rows = Vec::from_iter(places.iter().map(|&place| segments[place].extent().rows));
    // A segment with a time in the future would hold all that follow it.
    let tomorrow = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i128 + DAY;
    let period = |&place: &usize| segments[place].period(time?).filter(|[_, end]| *end <= tomorrow);
    let periods = Vec::from_iter(places.iter().map(period));
    let times = || periods.iter().flatten().map(|[_, end]| end);
    let by_weeks = times().max().zip(times().min()).is_none_or(|(last, first)| last - first <= MAX_SPAN_BY_WEEKS);
    let mut end = 0;
    let chosen = periods.chunk_by(|earlier, later| belong_together(*earlier, *later, by_weeks)).find_map(|alike| {
        end += alike.len();
        choose(&rows, end - alike.len()..end)
    })?;
    let start = chosen.start.checked_sub(1).map_or(0, |before| places[before] + 1);
    Some(start..places.get(chosen.end).copied().unwrap_or(segments.len()))
}

/// Whether two neighbours are of one week of a month, or of one month, or the later falls within the earlier.
fn belong_together(earlier: Option<[i128; 2]>, later: Option<[i128; 2]>, by_weeks: bool) -> bool {
    let (Some(earlier), Some(later)) = (earlier, later) else { return earlier == later };
    // By its end, as a delivery may have late rows; and half a day before that is the same date in any zone.
    let moment = |[start, end]: [i128; 2]| start.max(end - DAY / 2);
    let week = |period| {
        let day = chrono::NaiveDate::from_epoch_days(moment(period).div_euclid(DAY).try_into().ok()?)?;
        Some((day.year(), day.month(), if by_weeks { (day.day0() / 7).min(3) } else { 0 }))
    };
    week(earlier) == week(later) || (earlier[0]..=earlier[1]).contains(&moment(later))
}

/// Neighbours, so that unsorted rows keep their order. A large segment is rewritten only if it at least
/// doubles, so each row is rewritten only a few times however many appends follow.
fn choose(rows: &[u64], among: Range<usize>) -> Option<Range<usize>> {
    let largest = among.clone().max_by_key(|&segment| rows[segment]).filter(|_| among.len() > 1)?;
    let total: u64 = rows[among.clone()].iter().sum();
    if 2 * rows[largest] <= total || total < FEW_ROWS {
        return Some(among);
    }
    choose(rows, largest + 1..among.end).or_else(|| choose(rows, among.start..largest))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_large_segment_is_not_rewritten_for_the_sake_of_small_ones() {
        const M: u64 = 1_000_000;
        const G: u64 = 1_000_000_000;
        for (rows, chosen) in [
            (vec![1000], None),
            (vec![900_001, 900_000], Some(0..2)),
            (vec![8 * M, 10], None),
            (vec![G, G], Some(0..2)),
            (vec![G, 100, 10, 1], Some(1..4)),
            (vec![1000 * G, 100 * G, G, G, G], Some(2..5)),
            (vec![1000 * G, 100 * G, G], None),
            (vec![5, 1, G, 7], Some(0..2)),
        ] {
            assert_eq!(super::choose(&rows, 0..rows.len()), chosen, "{rows:?}");
        }
    }
}
