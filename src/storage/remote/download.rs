//! Reads an object by ranges, many at once.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures_util::{StreamExt, TryStreamExt};
use object_store::GetOptions;
use object_store::path::Path as Key;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use super::IN_FLIGHT;
use super::client::Client;
use super::web::Page;
use crate::storage::{Pin, Ranges};

/// Less than the line carries in the time that a request waits; small, since the bytes may be paid for.
const GAP: u64 = 512 << 10;
const FIRST_CHUNK: u64 = 64 << 10;
const MAX_CHUNK: u64 = 4 << 20;
const CHUNKS_AHEAD: usize = 3;

pub enum Server {
    Bucket(Arc<Client>, Key),
    Web(Page),
}

pub struct RemoteObject {
    pub server: Server,
    pub size: u64,
    pub pin: Pin,
}

impl RemoteObject {
    fn executor(&self) -> &'static Runtime {
        match &self.server {
            Server::Bucket(client, _) => client.executor(),
            Server::Web(page) => page.executor(),
        }
    }

    async fn fetch(&self, range: Range<u64>) -> io::Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let (size, bytes) = match &self.server {
            Server::Web(page) => page.fetch(range, &self.pin).await?,
            Server::Bucket(client, key) => {
                let options =
                    GetOptions { range: Some(range.into()), if_match: self.pin.tag(), ..GetOptions::default() };
                let get = || async {
                    let reply = client.store.get_opts(key, options.clone()).await?;
                    Ok((reply.meta.clone(), reply.bytes().await?))
                };
                let (object, bytes) = client.call(get).await?;
                self.pin.check(object.e_tag)?;
                (object.size, bytes)
            }
        };
        let problem = || format!("it has {size} bytes, and should have {}", self.size);
        if size == self.size { Ok(bytes) } else { Err(io::Error::new(io::ErrorKind::InvalidData, problem())) }
    }
}

impl Ranges for RemoteObject {
    fn size(&self) -> u64 {
        self.size
    }

    fn gap(&self) -> u64 {
        GAP
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let replies = futures_util::stream::iter(ranges).map(|range| self.fetch(range.clone()));
        self.executor().block_on(replies.buffered(IN_FLIGHT).try_collect())
    }
}

/// Reads on from an offset. Chunks start small, since many callers want only a header.
pub struct Download {
    object: Arc<RemoteObject>,
    asked_to: u64,
    chunk: u64,
    coming: VecDeque<JoinHandle<io::Result<Bytes>>>,
    at_hand: Bytes,
}

impl Download {
    pub fn new(object: RemoteObject, offset: u64) -> Self {
        let object = Arc::new(object);
        Self { object, asked_to: offset, chunk: FIRST_CHUNK, coming: VecDeque::new(), at_hand: Bytes::new() }
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let executor = self.object.executor();
        if self.at_hand.is_empty() {
            let ahead = if self.chunk == MAX_CHUNK { CHUNKS_AHEAD } else { 1 };
            while self.coming.len() < ahead && self.asked_to < self.object.size {
                let object = self.object.clone();
                let range = self.asked_to..self.object.size.min(self.asked_to + self.chunk);
                self.asked_to = range.end;
                self.chunk = MAX_CHUNK.min(4 * self.chunk);
                self.coming.push_back(executor.spawn(async move { object.fetch(range).await }));
            }
            if let Some(next) = self.coming.pop_front() {
                self.at_hand = executor.block_on(next)??;
            }
        }
        (&mut self.at_hand).reader().read(buffer)
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.coming.iter().for_each(JoinHandle::abort);
    }
}
