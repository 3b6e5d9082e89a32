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

const LATEST: u32 = 3;
/// The one that partitions are laid out for, and that a manifest with no rules is written in.
pub const LAYOUT: u32 = 2;

/// A release that knows no rules must refuse a store that has some, or its appends would bring deleted rows back.
pub fn version_for(manifest: &Manifest) -> u32 {
    if manifest.rules.is_empty() { LAYOUT } else { LATEST }
}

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
    if !(1..=LATEST.into()).contains(&format_version) {
        let problem = format!("it has format version {format_version}, and this pointsieve reads only up to {LATEST}");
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
            (LAYOUT..=LATEST).contains(&envelope.format_version) && envelope.checksum == envelope.true_checksum()
        })?
        .version
}

pub fn encode(manifest: &Manifest, version: u64) -> Result<Vec<u8>> {
    Envelope::seal(version_for(manifest), version, Some(&serde_json::value::to_raw_value(manifest).encoding()?), None)
}

pub fn encode_stub(stub: &Stub, version: u64) -> Result<Vec<u8>> {
    Envelope::seal(LAYOUT, version, None, Some(&serde_json::value::to_raw_value(stub).encoding()?))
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
