//! A local or mounted file system.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use tempfile::NamedTempFile;

use super::{Backend, Draft, Kind, Ranges, STANDARD_INPUT, Stamp, is_absent};

pub struct Disk;

fn kind_of(metadata: &Metadata) -> Kind {
    match metadata.file_type() {
        kind if kind.is_dir() => Kind::Folder,
        kind if kind.is_file() => Kind::File { bytes: metadata.len() },
        _ => Kind::Stream,
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl Backend for Disk {
    fn kind(&self, path: &Path) -> io::Result<Option<Kind>> {
        match fs::metadata(path) {
            _ if path == Path::new(STANDARD_INPUT) => Ok(Some(Kind::Stream)),
            Err(error) if is_absent(&error) => Ok(None),
            metadata => Ok(Some(kind_of(&metadata?))),
        }
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(PathBuf, Kind)>> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(if folder.as_os_str().is_empty() { Path::new(".") } else { folder })? {
            let path = folder.join(entry?.file_name());
            match self.kind(&path)? {
                Some(kind) => entries.push((path, kind)),
                // A broken link is listed, so that whoever needs its rows fails to open it.
                None if path.is_symlink() => entries.push((path, Kind::Stream)),
                None => {}
            }
        }
        Ok(entries)
    }

    fn stamp(&self, path: &Path) -> io::Result<Stamp> {
        Ok(Stamp { modified: fs::metadata(path)?.modified()?, tag: None })
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.stream(path, 0, super::Pin::default())?.read_to_end(&mut bytes).map(|_| bytes)
    }

    fn parallelism(&self) -> usize {
        1
    }

    fn open(&self, path: &Path, _: u64, _: super::Pin) -> io::Result<Box<dyn Ranges>> {
        let file = File::open(path)?;
        Ok(Box::new(OpenFile { size: file.metadata()?.len(), file }))
    }

    fn stream(&self, path: &Path, offset: u64, _: super::Pin) -> io::Result<Box<dyn Read + Send>> {
        if path == Path::new(STANDARD_INPUT) {
            return Ok(Box::new(io::stdin()));
        }
        let mut file = File::open(path)?;
        if offset > 0 {
            file.seek(SeekFrom::Start(offset))?;
        }
        Ok(Box::new(file))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn Draft>> {
        let path = match self.kind(path)? {
            // Renaming onto a device or a link would replace it, not write to it.
            Some(Kind::Stream) => return Ok(Box::new(File::options().write(true).open(path)?)),
            Some(Kind::Folder) => return Err(io::ErrorKind::IsADirectory.into()),
            Some(Kind::File { .. }) => path.canonicalize()?,
            None => path.to_owned(),
        };
        // The leading dot and the suffix keep it out of other tools' globs and our own folder scans.
        let prefix = format!(".{:.60}.", path.file_name().unwrap_or_default().to_string_lossy());
        let create = |path: &Path| File::create_new(path);
        let file = tempfile::Builder::new().prefix(&prefix).suffix(".tmp").make_in(folder_of(&path), create)?;
        Ok(Box::new(HiddenFile { file, path }))
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        if cfg!(windows) && path.is_dir() {
            return Ok(());
        }
        match File::options().read(true).write(cfg!(windows)).open(path)?.sync_all() {
            // Some network and FUSE file systems cannot sync a folder, and keep its names by their own means.
            Err(error)
                if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported)
                    && path.is_dir() =>
            {
                Ok(())
            }
            synced => synced,
        }
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir(path)
    }
}

struct OpenFile {
    file: File,
    size: u64,
}

impl Ranges for OpenFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn gap(&self) -> u64 {
        4096
    }

    fn is_local_file(&self) -> bool {
        true
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let read = |range: &Range<u64>| {
            let length = (range.end - range.start) as usize;
            let mut bytes = Vec::with_capacity(length);
            while bytes.len() < length {
                if read_more(&self.file, range.start + bytes.len() as u64, &mut bytes)? == 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
            bytes.truncate(length);
            Ok(bytes.into())
        };
        ranges.iter().map(read).collect()
    }
}

/// Into the spare capacity, which thus need not be zeroed first.
#[cfg(unix)]
fn read_more(file: &File, offset: u64, bytes: &mut Vec<u8>) -> io::Result<usize> {
    Ok(rustix::io::retry_on_intr(|| rustix::io::pread(file, rustix::buffer::spare_capacity(bytes), offset))?)
}

#[cfg(windows)]
fn read_more(file: &File, offset: u64, bytes: &mut Vec<u8>) -> io::Result<usize> {
    let start = bytes.len();
    bytes.resize(bytes.capacity(), 0);
    std::os::windows::fs::FileExt::seek_read(file, &mut bytes[start..], offset)
        .inspect(|read| bytes.truncate(start + read))
}

struct HiddenFile {
    file: NamedTempFile,
    path: PathBuf,
}

impl Write for HiddenFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Draft for HiddenFile {
    fn publish(self: Box<Self>) -> io::Result<()> {
        self.file.persist(&self.path)?;
        Ok(())
    }

    /// Before it renames over a file, ext4 starts to write the new one out, which is a tenth of a query.
    #[cfg(target_os = "linux")]
    fn publish_result(self: Box<Self>) -> io::Result<()> {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        // The old file then has the hidden name, and goes with it.
        let exchange = || renameat_with(CWD, self.file.path(), CWD, &self.path, RenameFlags::EXCHANGE).is_ok();
        if self.path.is_file() && exchange() { self.file.close() } else { self.publish() }
    }

    fn publish_if_absent(self: Box<Self>) -> io::Result<()> {
        self.file.as_file().sync_all()?;
        self.file.persist_noclobber(&self.path)?;
        Disk.sync(folder_of(&self.path))
    }
}

impl Draft for File {
    fn publish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }

    fn publish_if_absent(self: Box<Self>) -> io::Result<()> {
        Err(io::ErrorKind::AlreadyExists.into())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_cannot_be_synced_is_no_failure_but_such_a_file_is() {
        assert!(File::open("/proc").unwrap().sync_all().is_err());
        assert!(Disk.sync(Path::new("/proc")).is_ok() && Disk.sync(Path::new("/proc/version")).is_err());
    }
}
