//! The versions of the manifest's file. Each is read into the one [`Manifest`] that the rest of the code knows.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::log::Change;
use super::soundness::UNSOUND;
use super::span::checksum;
use super::{Manifest, damaged};
use crate::error::{BoxedError, ErrorKind, OrEncoding, Result};
use crate::storage::Location;

/// The version that is written.
pub const FORMAT: u32 = 3;
/// The first whose manifests know their own numbers, and have copies and stubs.
pub const NUMBERED_FORMAT: u32 = 2;

/// All that every version has.
#[derive(Deserialize)]
struct AnyVersion {
    format_version: u64,
}

/// Format 1 has only a `store`.
#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format_version: u32,
    /// By which a copy is known.
    version: Option<u64>,
    /// Of the text of `store` or `stub`, plus any `version`.
    checksum: u32,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    store: Option<&'a RawValue>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    stub: Option<&'a RawValue>,
}

/// What is kept for ever of a version.
#[derive(Serialize, Deserialize)]
pub struct Stub {
    pub commit: String,
    pub committed: SystemTime,
    pub rows: u64,
    #[serde(default)]
    #[serde(rename = "sets")]
    pub segments: u64,
    /// The ids of the segments and rules that the next version no longer has. With none, that version tells what this was.
    pub dropped: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
}

pub enum Version {
    Whole(Box<Manifest>),
    Stub(Stub),
}

impl Envelope<'_> {
    fn true_checksum(&self) -> u32 {
        let text = self.store.or(self.stub).map_or("", RawValue::get);
        checksum(text.as_bytes()).wrapping_add(self.version.unwrap_or(0) as u32)
    }

    fn open(self) -> Result<Version, BoxedError> {
        match (self.store, self.stub) {
            _ if self.checksum != self.true_checksum() => Err("its checksum does not match".into()),
            (_, Some(stub)) => Ok(Version::Stub(serde_json::from_str(stub.get())?)),
            (store, None) => {
                let manifest: Manifest = serde_json::from_str(store.map_or("", RawValue::get))?;
                manifest.is_sound().then_some(()).ok_or(UNSOUND)?;
                Ok(Version::Whole(Manifest { read_as: Some(self.format_version), ..manifest }.into()))
            }
        }
    }

    fn seal(format_version: u32, version: u64, store: Option<&RawValue>, stub: Option<&RawValue>) -> Result<Vec<u8>> {
        let envelope = Envelope { format_version, version: Some(version), checksum: 0, store, stub };
        serde_json::to_vec(&Envelope { checksum: envelope.true_checksum(), ..envelope }).encoding()
    }
}

pub fn read(file: &Location) -> Result<Manifest> {
    decode(&file.read()?, file)
}

pub fn decode(bytes: &[u8], file: &Location) -> Result<Manifest> {
    match decode_any(bytes, file)? {
        Version::Whole(manifest) => Ok(*manifest),
        Version::Stub(_) => Err(damaged(file, "later versions have superseded it")),
    }
}

pub fn decode_any(bytes: &[u8], file: &Location) -> Result<Version> {
    let AnyVersion { format_version } = serde_json::from_slice(bytes).map_err(|error| damaged(file, error))?;
    if !(1..=FORMAT.into()).contains(&format_version) {
        let problem = format!("it has format version {format_version}, and this pointsieve reads only up to {FORMAT}");
        return Err(ErrorKind::NewerFormat.in_store(file, problem, "use a newer pointsieve"));
    }
    let envelope: Envelope = serde_json::from_slice(bytes).map_err(|error| damaged(file, error))?;
    envelope.open().map_err(|cause| damaged(file, cause))
}

/// Of the version that a sound file is.
pub fn number_of(bytes: &[u8]) -> Option<u64> {
    serde_json::from_slice::<Envelope>(bytes)
        .ok()
        .filter(|envelope| {
            (NUMBERED_FORMAT..=FORMAT).contains(&envelope.format_version)
                && envelope.checksum == envelope.true_checksum()
        })?
        .version
}

/// One that was read keeps its format, so that only a commit shuts older releases out.
pub fn encode(manifest: &Manifest, version: u64) -> Result<Vec<u8>> {
    Envelope::seal(
        manifest.read_as.unwrap_or(FORMAT).max(NUMBERED_FORMAT),
        version,
        Some(&serde_json::value::to_raw_value(manifest).encoding()?),
        None,
    )
}

pub fn encode_stub(stub: &Stub, version: u64) -> Result<Vec<u8>> {
    Envelope::seal(NUMBERED_FORMAT, version, None, Some(&serde_json::value::to_raw_value(stub).encoding()?))
}

impl Version {
    pub fn change(&self) -> Option<Change> {
        match self {
            Self::Whole(manifest) => manifest.change,
            Self::Stub(stub) => stub.change,
        }
    }

    pub fn commit(&self) -> &str {
        match self {
            Self::Whole(manifest) => &manifest.commit,
            Self::Stub(stub) => &stub.commit,
        }
    }
}
