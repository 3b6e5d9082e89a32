//! Reads ahead in a remote file for decoders that ask for a page, or a page's header, at a time.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;

use crate::error::Result;

const MAX_HELD: u64 = 32 << 20;
const MIN_WINDOW: u64 = 64 << 10;
const MAX_WINDOW: u64 = 4 << 20;

/// A window for each place that is being read, as each column of a Parquet file is. The oldest is first.
#[derive(Default)]
pub struct ReadAhead(VecDeque<(u64, Bytes)>);

impl ReadAhead {
    pub fn read(
        &mut self,
        range: Range<u64>,
        size: u64,
        fetch: impl FnOnce(Range<u64>) -> Result<Bytes>,
    ) -> Result<Bytes> {
        let reaches =
            |(start, bytes): &(u64, Bytes), end: u64| *start <= range.start && end <= start + bytes.len() as u64;
        if let Some((start, bytes)) = self.0.iter().find(|window| reaches(window, range.end)) {
            return Ok(bytes.slice((range.start - start) as usize..(range.end - start) as usize));
        }
        // Only a window that has been read to its end is followed by a larger one.
        let spent =
            self.0.iter().position(|window| reaches(window, range.start)).and_then(|place| self.0.remove(place));
        let most = MAX_HELD / 2 / (self.0.len() as u64 + 1);
        let window = spent.map_or(0, |(_, bytes)| 4 * bytes.len() as u64).min(most).clamp(MIN_WINDOW, MAX_WINDOW);
        let wanted = range.end - range.start;
        let bytes = fetch(range.start..range.end.max(size.min(range.start + wanted + window)))?;
        self.0.push_back((range.start, bytes.clone()));
        while self.0.iter().map(|(_, bytes)| bytes.len() as u64).sum::<u64>() > MAX_HELD {
            self.0.pop_front();
        }
        Ok(bytes.slice(..wanted as usize))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_small_reads_give_the_right_bytes_in_few_requests() {
        let file: Bytes = (0..12u32 << 20).map(|place| (place % 251) as u8).collect();
        let mut ahead = ReadAhead::default();
        let mut requests = 0;
        for start in (0..4000).flat_map(|page| [0, 4 << 20, 8 << 20].map(|column| column + page * 1000)) {
            let fetch = |range: Range<u64>| {
                requests += 1;
                Ok(file.slice(range.start as usize..range.end as usize))
            };
            assert_eq!(ahead.read(start..start + 1024, 12 << 20, fetch).unwrap(), file[start as usize..][..1024]);
        }
        assert!(requests <= 18, "{requests}");
    }
}
