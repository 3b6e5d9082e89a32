//! A bucket or container of any cloud.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::sync::Arc;

use object_store::ObjectStoreExt;
use object_store::path::Path as Key;

use super::client::Client;
use super::download::{Download, RemoteObject, Server};
use super::settings::{Cloud, Settings, Variables};
use super::{IN_FLIGHT, upload};
use crate::error::{Error, Result};
use crate::storage::{Backend, Draft, Kind, Pin, Ranges, Stamp, is_absent};

pub struct Bucket {
    client: Arc<Client>,
    /// `s3://bucket`, with which all its paths start.
    url: String,
}

impl Bucket {
    /// `url` is `SCHEME://BUCKET`, and perhaps more.
    pub fn of(cloud: Cloud, url: &str, variables: Variables) -> Result<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let name = rest.split('/').next().unwrap_or_default();
        let marks: &[u8] = if cloud == Cloud::Azure { b".-$@" } else { b".-_" };
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || marks.contains(&byte)) {
            // It is not repeated, in case keys were put before the name.
            return Err(Error::usage(format!("write it as {scheme}://BUCKET/PATH, with any keys in the environment")));
        }
        let settings = Settings::choose(cloud, name, url, variables)?;
        let client = Client::shared(settings).map_err(|error| Error::io("reach", url, error))?;
        Ok(Self { client, url: format!("{scheme}://{name}") })
    }

    /// What follows the bucket and its slash.
    fn name(&self, path: &Path) -> io::Result<String> {
        let path = path.to_str().ok_or(io::ErrorKind::InvalidFilename)?.replace(MAIN_SEPARATOR, "/");
        let name = path.strip_prefix(&self.url).ok_or(io::ErrorKind::InvalidFilename)?;
        Ok(name.strip_prefix('/').unwrap_or(name).into())
    }

    fn key(&self, path: &Path) -> io::Result<Key> {
        let name = self.name(path)?;
        let problem = "its key has a control character, or a part that is empty or only dots; rename or move it";
        let key = Key::parse(&name).ok().filter(|_| !name.starts_with('/'));
        key.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidFilename, problem))
    }

    fn prefix(&self, folder: &Path) -> io::Result<String> {
        let name = self.name(folder)?;
        Ok(if name.is_empty() || name.ends_with('/') { name } else { name + "/" })
    }

    fn head(&self, path: &Path) -> io::Result<object_store::ObjectMeta> {
        let key = self.key(path)?;
        let head = || self.client.wait(|| self.client.store.head(&key));
        match head() {
            // The reply to a HEAD has no body to say why it was refused. That to a GET has, and may renew a token.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                self.client.wait(|| self.client.store.get_range(&key, 0..1)).and_then(|_| head())
            }
            head => head,
        }
    }
}

impl Backend for Bucket {
    fn kind(&self, path: &Path) -> io::Result<Option<Kind>> {
        use io::ErrorKind::{InvalidFilename, PermissionDenied};
        let prefix = self.prefix(path)?;
        match (prefix != self.name(path)?).then(|| self.head(path)) {
            // Hadoop and blobfuse mark a folder with an empty object of its name.
            Some(Ok(object)) if object.size == 0 => {
                let is_folder = match self.client.list(&prefix, true, Some(1)) {
                    Err(error) if error.kind() == PermissionDenied => false,
                    entries => !entries?.is_empty(),
                };
                return Ok(Some(if is_folder { Kind::Folder } else { Kind::File { bytes: 0 } }));
            }
            Some(Ok(object)) => return Ok(Some(Kind::File { bytes: object.size })),
            // If access is denied, the listing will say why.
            Some(Err(error)) if !is_absent(&error) && !matches!(error.kind(), PermissionDenied | InvalidFilename) => {
                return Err(error);
            }
            _ => {}
        }
        Ok(self.client.list(&prefix, true, Some(1))?.first().map(|_| Kind::Folder))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(PathBuf, Kind)>> {
        let prefix = self.prefix(folder)?;
        let mut entries = Vec::new();
        for (name, kind) in self.client.list(&prefix, true, None)? {
            match name.strip_prefix(&prefix).filter(|_| kind == Kind::Folder) {
                // As a path it would be this folder, or the one above.
                Some("/" | "./" | "../") => entries.extend(self.client.list(&name, false, None)?),
                _ => entries.push((name, kind)),
            }
        }
        // Consoles make a folder by writing an empty object of its name.
        entries.retain(|(name, kind)| *kind == Kind::Folder || !name.ends_with('/'));
        let folders: HashSet<_> =
            entries.iter().filter(|(_, kind)| *kind == Kind::Folder).map(|(name, _)| name.clone()).collect();
        let is_marker = |name: &str| name.ends_with("_$folder$") || folders.contains(&format!("{name}/"));
        entries.retain(|(name, kind)| *kind != Kind::File { bytes: 0 } || !is_marker(name));
        // Nothing is lost with an empty object that cannot be opened.
        entries.retain(|(name, kind)| *kind != Kind::File { bytes: 0 } || Key::parse(name).is_ok());
        let path = |name: String| format!("{}/{}", self.url, name.trim_end_matches('/')).into();
        Ok(entries.into_iter().map(|(name, kind)| (path(name), kind)).collect())
    }

    fn stamp(&self, path: &Path) -> io::Result<Stamp> {
        self.head(path).map(|object| Stamp { modified: object.last_modified.into(), tag: object.e_tag })
    }

    fn open(&self, path: &Path, size: u64, pin: Pin) -> io::Result<Box<dyn Ranges>> {
        Ok(Box::new(RemoteObject { server: Server::Bucket(self.client.clone(), self.key(path)?), size, pin }))
    }

    fn stream(&self, path: &Path, offset: u64, pin: Pin) -> io::Result<Box<dyn Read + Send>> {
        let object_store::ObjectMeta { location: key, size, e_tag: tag, .. } = self.head(path)?;
        pin.check(tag)?;
        let object = RemoteObject { server: Server::Bucket(self.client.clone(), key), size, pin };
        Ok(Box::new(Download::new(object, offset)))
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

    /// Azure's Data Lake has folders of its own, and removes only an empty one.
    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        let is_ours = path.file_name().is_some_and(|name| name.to_string_lossy().contains("spill-"));
        if self.client.settings.cloud == Cloud::Azure && is_ours { self.remove(path) } else { Ok(()) }
    }

    fn parallelism(&self) -> usize {
        IN_FLIGHT
    }
}
