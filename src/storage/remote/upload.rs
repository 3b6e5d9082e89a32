//! Writes an object: in one request if it is small, else in parts that go up while the next is made.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use object_store::multipart::PartId;
use object_store::path::Path as Key;
use object_store::{MultipartId, ObjectStoreExt, PutMode};
use tokio::task::JoinHandle;

use super::client::Client;
use crate::storage::Draft;

/// A partition of a million bare points fits in one.
const PART_BYTES: usize = 16 << 20;
/// An object has at most 10,000 parts, so they grow.
const PARTS_PER_DOUBLING: usize = 1500;
const PARTS_IN_FLIGHT: usize = 2;

pub struct Upload {
    client: Arc<Client>,
    key: Key,
    buffer: Vec<u8>,
    bytes_sent: u64,
    id: Option<MultipartId>,
    going: VecDeque<JoinHandle<io::Result<PartId>>>,
    parts: Vec<PartId>,
}

impl Upload {
    pub fn new(client: Arc<Client>, key: Key) -> Self {
        Self { client, key, buffer: Vec::new(), bytes_sent: 0, id: None, going: VecDeque::new(), parts: Vec::new() }
    }

    fn parts_begun(&self) -> usize {
        self.parts.len() + self.going.len()
    }

    fn wait_until(&mut self, in_flight: usize) -> io::Result<()> {
        for part in self.going.drain(..self.going.len().saturating_sub(in_flight)) {
            self.parts.push(self.client.executor().block_on(part)??);
        }
        Ok(())
    }

    fn send_part(&mut self) -> io::Result<MultipartId> {
        self.wait_until(PARTS_IN_FLIGHT - 1)?;
        let client = self.client.clone();
        let key = self.key.clone();
        let number = self.parts_begun();
        let id = match self.id.clone() {
            Some(id) => id,
            None => self.id.insert(client.wait(|| client.store.create_multipart(&key))?).clone(),
        };
        let part = Bytes::from(std::mem::take(&mut self.buffer));
        let own_id = id.clone();
        self.bytes_sent += part.len() as u64;
        let send =
            async move { client.call(|| client.store.put_part(&key, &own_id, number, part.clone().into())).await };
        self.going.push_back(self.client.executor().spawn(send));
        Ok(id)
    }

    fn put_whole(&mut self, mode: PutMode) -> io::Result<()> {
        let whole = Bytes::from(std::mem::take(&mut self.buffer));
        let store = &self.client.store;
        self.client.wait(|| store.put_opts(&self.key, whole.clone().into(), mode.clone().into())).map(drop)
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let part_bytes = |upload: &Self| PART_BYTES << (upload.parts_begun() / PARTS_PER_DOUBLING);
        if self.buffer.len() == part_bytes(self) && !bytes.is_empty() {
            self.send_part()?;
        }
        let taken = bytes.len().min(part_bytes(self) - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Draft for Upload {
    fn publish(mut self: Box<Self>) -> io::Result<()> {
        if self.id.is_none() {
            return self.put_whole(PutMode::Overwrite);
        }
        let id = self.send_part()?;
        self.wait_until(0)?;
        let client = &self.client;
        let key = &self.key;
        match client.wait(|| client.store.complete_multipart(key, &id, self.parts.clone())) {
            // If the first reply was lost, the second try finds the upload gone and the object there.
            Err(error)
                if error.kind() == io::ErrorKind::NotFound
                    && client.wait(|| client.store.head(key))?.size == self.bytes_sent => {}
            completed => completed.map(drop)?,
        }
        self.id = None;
        Ok(())
    }

    fn publish_if_absent(mut self: Box<Self>) -> io::Result<()> {
        if self.id.is_some() { Err(io::ErrorKind::FileTooLarge.into()) } else { self.put_whole(PutMode::Create) }
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.going.iter().for_each(JoinHandle::abort);
        if let Some(id) = &self.id {
            // Parts that stay are invisible, and a bucket's lifecycle rule removes them.
            let _ = self.client.wait(|| self.client.store.abort_multipart(&self.key, id));
        }
    }
}
