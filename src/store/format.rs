//! The versions of the manifest's file. Each is read into the one [`Manifest`] that the rest of the code knows.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::span::checksum;
use super::{Manifest, damaged};
use crate::error::{ErrorKind, OrEncoding, Result};
use crate::storage::Location;

/// The one that is written.
pub const LATEST: u32 = 1;

/// All that every version has.
#[derive(Deserialize)]
struct AnyVersion {
    format_version: u64,
}

#[derive(Serialize, Deserialize)]
struct Version1<'a> {
    format_version: u32,
    /// Of the text of `store`.
    checksum: u32,
    #[serde(borrow)]
    store: &'a RawValue,
}

pub fn read(file: &Location) -> Result<Manifest> {
    decode(&file.read()?, file)
}

pub fn decode(bytes: &[u8], file: &Location) -> Result<Manifest> {
    let AnyVersion { format_version } = serde_json::from_slice(bytes).map_err(|error| damaged(file, error))?;
    match format_version {
        1 => decode_version_1(bytes).map_err(|cause| damaged(file, cause)),
        _ => {
            let problem =
                format!("it has format version {format_version}, and this pointsieve reads only version {LATEST}");
            Err(ErrorKind::NewerFormat.in_store(file, problem, "use a newer pointsieve"))
        }
    }
}

fn decode_version_1(bytes: &[u8]) -> Result<Manifest, crate::error::BoxedError> {
    let Version1 { checksum: recorded, store, .. } = serde_json::from_slice(bytes)?;
    if checksum(store.get().as_bytes()) != recorded {
        return Err("its checksum does not match".into());
    }
    Ok(Manifest { read_as: Some(1), ..serde_json::from_str(store.get())? })
}

pub fn encode(manifest: &Manifest) -> Result<Vec<u8>> {
    let store = &serde_json::value::to_raw_value(manifest).encoding()?;
    serde_json::to_vec(&Version1 { format_version: LATEST, checksum: checksum(store.get().as_bytes()), store })
        .encoding()
}
