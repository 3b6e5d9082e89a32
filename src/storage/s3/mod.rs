//! A bucket of S3, or of a server that speaks its protocol.

mod client;
mod download;
mod settings;
mod upload;

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::StreamExt;
use object_store::path::Path as Key;
use object_store::{ObjectStore, ObjectStoreExt};

use super::{Backend, Draft, Kind, Ranges, Stamp, is_absent};
use crate::error::{Error, Result};
use crate::runtime::S3Options;
use client::Client;
use settings::Settings;

/// A request mostly waits, so each thread keeps this many going.
const IN_FLIGHT: usize = 16;

pub struct Bucket {
    client: Arc<Client>,
    /// `s3://bucket`, with which all its paths start.
    url: String,
}

impl Bucket {
    /// `url` is `SCHEME://BUCKET`, and perhaps more.
    pub fn of(url: &str, options: &S3Options) -> Result<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let name = rest.split('/').next().unwrap_or_default();
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte)) {
            // It is not repeated, in case keys were put before the name.
            return Err(Error::usage("write an S3 location as s3://BUCKET/PATH, with any keys in the environment"));
        }
        let settings = Settings::choose(url, options, |name| std::env::var(name).ok())?;
        let client = Client::shared(name, settings).map_err(|error| Error::io("reach", url, error))?;
        Ok(Self { client, url: format!("{scheme}://{name}") })
    }

    fn key(&self, path: &Path) -> io::Result<Key> {
        let key = path.to_str().and_then(|path| path.strip_prefix(&self.url)).ok_or(io::ErrorKind::InvalidFilename)?;
        Key::parse(key).map_err(io::Error::other)
    }

    fn head(&self, path: &Path) -> io::Result<object_store::ObjectMeta> {
        let key = self.key(path)?;
        self.client.wait(|| self.client.store.head(&key))
    }
}

impl Backend for Bucket {
    fn kind(&self, path: &Path) -> io::Result<Option<Kind>> {
        let key = self.key(path)?;
        let store = &self.client.store;
        let is_folder_name = key.as_ref().is_empty() || path.to_string_lossy().ends_with('/');
        match (!is_folder_name).then(|| self.head(path)) {
            Some(Ok(object)) => return Ok(Some(Kind::File { bytes: object.size })),
            // The reply to a HEAD has no body to say why it was refused. A listing's does.
            Some(Err(error)) if !is_absent(&error) && error.kind() != io::ErrorKind::PermissionDenied => {
                return Err(error);
            }
            _ => {}
        }
        let first = self.client.wait(|| async { store.list(Some(&key)).next().await.transpose() })?;
        Ok(first.map(|_| Kind::Folder))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(PathBuf, Kind)>> {
        let key = self.key(folder)?;
        let listing = self.client.wait(|| self.client.store.list_with_delimiter(Some(&key)))?;
        let files = listing.objects.into_iter().map(|object| (object.location, Kind::File { bytes: object.size }));
        let entries = files.chain(listing.common_prefixes.into_iter().map(|prefix| (prefix, Kind::Folder)));
        // Consoles make a folder by writing an empty object of its name.
        let entries = entries.filter(|(entry, _)| *entry != key);
        Ok(entries.map(|(entry, kind)| (format!("{}/{entry}", self.url).into(), kind)).collect())
    }

    fn stamp(&self, path: &Path) -> io::Result<Stamp> {
        self.head(path).map(|object| Stamp { modified: object.last_modified.into(), tag: object.e_tag })
    }

    fn open(&self, path: &Path, size: u64) -> io::Result<Box<dyn Ranges>> {
        Ok(Box::new(download::RemoteObject { client: self.client.clone(), key: self.key(path)?, size, tag: None }))
    }

    fn stream(&self, path: &Path, offset: u64) -> io::Result<Box<dyn Read + Send>> {
        let object_store::ObjectMeta { location: key, size, e_tag: tag, .. } = self.head(path)?;
        let object = download::RemoteObject { client: self.client.clone(), key, size, tag };
        Ok(Box::new(download::Download::new(object, offset)))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let key = self.key(path)?;
        self.client.wait(|| async { self.client.store.get(&key).await?.bytes().await }).map(Vec::from)
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn Draft>> {
        Ok(Box::new(upload::Upload::new(self.client.clone(), self.key(path)?)))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let key = self.key(path)?;
        self.client.wait(|| self.client.store.delete(&key))
    }

    fn parallelism(&self) -> usize {
        IN_FLIGHT
    }
}
