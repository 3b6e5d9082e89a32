//! A file to be read: one that the user named, a member of an archive, or a temporary copy of either.

use std::io::{self, Read, Seek};
use std::sync::Arc;

use tempfile::{NamedTempFile, TempPath};
use zip::ZipArchive;
use zip::read::ZipFile;
use zip::result::ZipError;

use super::text::{self, Stream};
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::scratch::ScratchFolder;
use crate::storage::{Cursor, Kind, Location, Reader};

pub const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
const TAR_MAGIC: &[u8] = b"ustar";
const TAR_MAGIC_OFFSET: usize = 257;
/// Enough of a file's start to tell its format.
pub const MAGIC_BYTES: usize = TAR_MAGIC_OFFSET + TAR_MAGIC.len();

pub fn is_tar(magic: &[u8]) -> bool {
    magic.get(TAR_MAGIC_OFFSET..MAGIC_BYTES) == Some(TAR_MAGIC)
}

#[derive(Clone)]
pub struct InputFile {
    /// What messages call it. A member's name follows its archive's, as if that were a folder.
    pub location: Location,
    /// The size of what [`InputFile::stream`] gives; `None` for a pipe.
    pub bytes: Option<u64>,
    access: Access,
}

#[derive(Clone)]
enum Access {
    Direct,
    Copy(Arc<(TempPath, Arc<ScratchFolder>)>),
    Zipped(Arc<ZipArchive<LazyCursor>>, usize),
}

impl InputFile {
    pub fn new(location: &Location, kind: Kind) -> Self {
        let bytes = if let Kind::File { bytes } = kind { Some(bytes) } else { None };
        Self { location: location.pinned(None), bytes, access: Access::Direct }
    }

    /// A temporary file of what `write` writes.
    pub fn temporary(
        location: Location,
        runtime: &Runtime,
        write: impl FnOnce(&mut dyn io::Write) -> Result<()>,
    ) -> Result<Self> {
        let folder = runtime.shared_scratch()?;
        let copy = NamedTempFile::new_in(folder.path()).map_err(Location::local(folder.path()).failed("write in"))?;
        let place = Location::local(copy.path());
        let mut writer = io::BufWriter::with_capacity(256 << 10, copy.as_file());
        write(&mut writer)?;
        let bytes = writer.stream_position().map_err(place.failed("write"))?;
        drop(writer);
        Ok(Self { location, bytes: Some(bytes), access: Access::Copy((copy.into_temp_path(), folder).into()) })
    }

    pub fn copy_of(location: &Location, mut source: impl Read, runtime: &Runtime) -> Result<Self> {
        let copy =
            |file: &mut dyn io::Write| io::copy(&mut source, file).map(drop).map_err(text::read_failed(location));
        Self::temporary(location.clone(), runtime, copy)
    }

    /// Whether it can be read from any offset.
    pub fn is_seekable(&self) -> bool {
        self.bytes.is_some() && !matches!(self.access, Access::Zipped(..))
    }

    /// `offset` must be zero unless it is seekable.
    pub fn stream(&self, offset: u64) -> Result<Stream> {
        let Access::Zipped(archive, index) = &self.access else { return self.place().stream(offset) };
        let archive = self_cell::MutBorrow::new(ZipArchive::clone(archive));
        let member = OpenMember::try_new(archive, |archive| archive.borrow_mut().by_index(*index));
        Ok(Box::new(member.map_err(damaged_zip(&self.location))?))
    }

    /// For one that is seekable.
    pub fn reader(&self) -> Result<Reader> {
        Ok(self.place().open(self.bytes.unwrap_or(0), &Arc::default())?.named(self.location.clone()))
    }

    /// Where its bytes are.
    pub fn place(&self) -> Location {
        if let Access::Copy(copy) = &self.access { Location::local(&*copy.0) } else { self.location.clone() }
    }

    fn member_location(&self, name: &str) -> Location {
        self.location.join(name.replace('\\', "/").trim_start_matches("./").trim_start_matches('/'))
    }

    /// The files in a zip archive, which must be seekable. They are unpacked as they are read.
    pub fn zip_members(&self) -> Result<Vec<Self>> {
        let failed = damaged_zip(&self.location);
        let open = ZipArchive::new(LazyCursor { file: self.clone().into(), open: None }).map_err(&failed)?;
        let archive = Arc::new(open.clone());
        let mut members = Vec::new();
        for index in 0..archive.len() {
            let entry = archive.by_index_data(index).map_err(&failed)?;
            let location = self.member_location(&entry.name().map_err(&failed)?);
            let member = Self { location, bytes: Some(entry.size()), access: Access::Zipped(archive.clone(), index) };
            members.extend(entry.is_file().then_some(member));
        }
        Ok(members)
    }

    /// The files in a tar archive, which can only be read through, so each is copied.
    pub fn tar_members(&self, unpacked: Stream, runtime: &Runtime) -> Result<Vec<Self>> {
        let failed = text::read_failed(&self.location);
        let mut archive = tar::Archive::new(unpacked);
        // Archives that were joined with `cat` have an end mark after each.
        archive.set_ignore_zeros(true);
        let mut members = Vec::new();
        for entry in archive.entries().map_err(&failed)? {
            let entry = entry.map_err(&failed)?;
            let location = self.member_location(&String::from_utf8_lossy(&entry.path_bytes()));
            let size = entry.size();
            if entry.header().entry_type().is_file() || entry.header().entry_type().is_gnu_sparse() {
                let member = Self::copy_of(&location, entry, runtime)?;
                if member.bytes < Some(size) {
                    return Err(Error::cut_short(location, "its archive ends inside it"));
                }
                members.push(member);
            }
        }
        Ok(members)
    }
}

pub fn damaged_zip(file: &Location) -> impl Fn(ZipError) -> Error {
    let remedy = "unzip it yourself or, if it is damaged, get a whole copy";
    move |error| match error {
        ZipError::Io(error) => text::read_failed(file)(error),
        error => Error::input(file, format!("it cannot be read as a zip archive ({error})"), remedy),
    }
}

/// A clone is closed until it is read, so that thousands of archives need not all be open.
struct LazyCursor {
    file: Arc<InputFile>,
    open: Option<Cursor>,
}

impl LazyCursor {
    fn cursor(&mut self) -> io::Result<&mut Cursor> {
        let open = || self.file.reader().map(|reader| reader.cursor(0, 64 << 10)).map_err(io::Error::other);
        let cursor = self.open.take().map_or_else(open, Ok)?;
        Ok(self.open.insert(cursor))
    }
}

impl Clone for LazyCursor {
    fn clone(&self) -> Self {
        Self { file: self.file.clone(), open: None }
    }
}

impl Read for LazyCursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.cursor()?.read(buffer)
    }
}

impl Seek for LazyCursor {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.cursor()?.seek(to)
    }
}

type MemberReader<'a> = ZipFile<'a, LazyCursor>;

self_cell::self_cell!(
    struct OpenMember {
        owner: self_cell::MutBorrow<ZipArchive<LazyCursor>>,
        #[not_covariant]
        dependent: MemberReader,
    }
);

impl Read for OpenMember {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.with_dependent_mut(|_, member| member.read(buffer))
    }
}
