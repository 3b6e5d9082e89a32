//! Reads ranges of a file in as few requests as pays, and counts them.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes};

use super::ahead::ReadAhead;
use super::{Location, Ranges};
use crate::error::{Error, Result};

/// What a job has read, over all its threads.
#[derive(Debug, Default)]
pub struct Traffic {
    bytes: AtomicU64,
    requests: AtomicU64,
}

impl Traffic {
    pub fn record(&self, requests: u64, bytes: u64) {
        self.requests.fetch_add(requests, Relaxed);
        self.bytes.fetch_add(bytes, Relaxed);
    }

    /// What has been counted so far, which this then forgets.
    pub fn take(&self) -> Self {
        Self { bytes: self.bytes.swap(0, Relaxed).into(), requests: self.requests.swap(0, Relaxed).into() }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    pub fn requests(&self) -> u64 {
        self.requests.load(Relaxed)
    }
}

/// An open file. Clones share it; each thread should open its own.
#[derive(Clone)]
pub struct Reader {
    location: Location,
    ranges: Arc<dyn Ranges>,
    size: u64,
    traffic: Arc<Traffic>,
    ahead: Option<Arc<Mutex<ReadAhead>>>,
}

impl Reader {
    pub(super) fn new(location: Location, ranges: Box<dyn Ranges>, traffic: Arc<Traffic>) -> Self {
        let ahead = location.is_remote().then(Arc::default);
        Self { location, size: ranges.size(), ranges: ranges.into(), traffic, ahead }
    }

    /// Reads from memory what was unpacked from `location`.
    pub fn of_bytes(location: Location, bytes: Bytes) -> Self {
        Self { ahead: None, ..Self::new(location, Box::new(bytes), Arc::default()) }
    }

    /// Makes errors speak of the user's file, where this is a copy of it.
    pub fn named(self, location: Location) -> Self {
        Self { location, ..self }
    }

    /// Whether a library can open the location's path for itself.
    pub fn is_local_file(&self) -> bool {
        self.ranges.is_local_file()
    }

    pub fn read_all(&self) -> Result<Bytes> {
        self.read(0..self.size)
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// For decoders that read a little at a time: in a remote file, it reads ahead.
    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let fetch = |range| Ok(self.read_ranges(&[range])?.remove(0));
        match self.ahead.as_ref().filter(|_| range.start < range.end).and_then(|ahead| ahead.lock().ok()) {
            Some(mut ahead) => ahead.read(range, self.size, fetch),
            None => fetch(range),
        }
    }

    /// The bytes of each range, in the order asked.
    pub fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.location.interrupt.check()?;
        if ranges.iter().any(|range| range.start > range.end || range.end > self.size) {
            return Err(Error::cut_short(&self.location, "the file ends before the data that it refers to"));
        }
        let requests = merge(ranges, self.ranges.gap());
        let replies = self.ranges.read(&requests).map_err(self.location.failed("read"))?;
        self.traffic.record(replies.len() as u64, replies.iter().map(|reply| reply.len() as u64).sum());
        let cut = |range: &Range<u64>| {
            let holder = requests.partition_point(|request| request.start <= range.start) - 1;
            let offset = (range.start - requests[holder].start) as usize;
            replies[holder].slice(offset..offset + (range.end - range.start) as usize)
        };
        Ok(ranges.iter().map(cut).collect())
    }

    /// The requests and the bytes that reading these ranges would take.
    pub fn cost(&self, ranges: &[Range<u64>]) -> (u64, u64) {
        let requests = merge(ranges, self.ranges.gap());
        (requests.len() as u64, requests.iter().map(|request| request.end - request.start).sum())
    }

    /// Reads on from `position`, fetching `step` bytes at a time.
    pub fn cursor(&self, position: u64, step: usize) -> Cursor {
        Cursor { reader: self.clone(), fetched_to: position, fetched: Bytes::new(), step }
    }
}

impl Ranges for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn gap(&self) -> u64 {
        0
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        Ok(ranges.iter().map(|range| self.slice(range.start as usize..range.end as usize)).collect())
    }
}

fn merge(ranges: &[Range<u64>], gap: u64) -> Vec<Range<u64>> {
    let mut merged = ranges.to_vec();
    merged.sort_unstable_by_key(|range| range.start);
    merged.dedup_by(|next, held| {
        let close = next.start <= held.end + gap;
        if close {
            held.end = held.end.max(next.end);
        }
        close
    });
    merged
}

/// Its errors are our own, so that a decompressor that reads it is not blamed for them.
pub(super) struct InterruptibleStream {
    pub stream: Box<dyn Read + Send>,
    pub location: Location,
}

impl Read for InterruptibleStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.location.interrupt.check().map_err(io::Error::other)?;
        self.stream.read(buffer).map_err(|error| io::Error::new(error.kind(), Error::io("read", &self.location, error)))
    }
}

pub struct Cursor {
    reader: Reader,
    fetched_to: u64,
    fetched: Bytes,
    step: usize,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.fetched.is_empty() && self.fetched_to < self.reader.size {
            let end = self.reader.size.min(self.fetched_to + self.step as u64);
            self.fetched = self.reader.read(self.fetched_to..end).map_err(io::Error::other)?;
            self.fetched_to = end;
        }
        (&mut self.fetched).reader().read(buffer)
    }
}

impl io::Seek for Cursor {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        let here = self.fetched_to - self.fetched.len() as u64;
        let target = match to {
            io::SeekFrom::Start(position) => Some(position),
            io::SeekFrom::Current(step) => here.checked_add_signed(step),
            io::SeekFrom::End(step) => self.reader.size.checked_add_signed(step),
        };
        let target = target.ok_or(io::ErrorKind::InvalidInput)?;
        if (here..=self.fetched_to).contains(&target) {
            self.fetched.advance((target - here) as usize);
        } else {
            self.fetched = Bytes::new();
            self.fetched_to = target;
        }
        Ok(target)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn close_ranges_become_one_request() {
        assert_eq!(super::merge(&[50..60, 0..10, 12..20, 5..8], 2), [0..20, 50..60]);
    }
}
