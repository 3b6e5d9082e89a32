//! Which segments are worth merging. `compact` does that, and `info` tells whether it would.

use std::ops::Range;

use super::Segment;

/// Segments with fewer rows than this between them are merged whatever their sizes.
const FEW_ROWS: u64 = 8_000_000;

pub fn segments_to_merge(segments: &[Segment]) -> Option<Range<usize>> {
    // A tombstone goes along with its neighbours, but is no reason to rewrite one.
    let (places, rows): (Vec<_>, Vec<_>) = segments
        .iter()
        .enumerate()
        .filter(|(_, segment)| !segment.is_tombstone())
        .map(|(place, segment)| (place, segment.extent().rows))
        .unzip();
    let chosen = choose(&rows, 0..rows.len())?;
    let start = chosen.start.checked_sub(1).map_or(0, |before| places[before] + 1);
    Some(start..places.get(chosen.end).copied().unwrap_or(segments.len()))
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
