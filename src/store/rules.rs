//! The files of the rules by which a store leaves rows of later deliveries out.

use serde::{Deserialize, Serialize};

use super::span::checksum;
use super::{Layout, blame_store, damaged};
use crate::error::{Error, ErrorKind, Result};
use crate::storage::{Location, unique_id};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleKind {
    /// Rows must meet it. It is a condition or the box of the first build, and ends with an overwrite.
    Build,
    /// Rows must not meet it.
    Deletion,
    /// The one deletion that has all the deleted devices.
    Devices,
}

/// As a manifest lists it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct RuleFile {
    pub id: String,
    pub kind: RuleKind,
    pub checksum: u32,
}

impl RuleFile {
    /// The first line of such a file is JSON that has its kind.
    pub(super) fn of(id: String, bytes: &[u8], file: &Location) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            kind: RuleKind,
        }
        let line = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let Header { kind } = serde_json::from_slice(line).map_err(|error| damaged(file, error))?;
        Ok(Self { id, kind, checksum: checksum(bytes) })
    }

    pub fn holds(&self, bytes: &[u8]) -> bool {
        self.checksum == checksum(bytes)
    }
}

impl Layout {
    pub fn rule(&self, id: &str) -> Location {
        self.private().join(format!("rule-{id}.bin"))
    }

    pub fn write_rule(&self, writer: &str, bytes: &[u8]) -> Result<RuleFile> {
        let id = format!("{writer}_{}", unique_id());
        let file = self.rule(&id);
        file.write(bytes)?;
        file.sync()?;
        RuleFile::of(id, bytes, &file)
    }

    pub fn read_rule(&self, rule: &RuleFile) -> Result<Vec<u8>> {
        let file = self.rule(&rule.id);
        let error = match file.read() {
            Ok(bytes) if rule.holds(&bytes) => return Ok(bytes),
            Ok(_) => damaged(&file, "its checksum does not match"),
            Err(error) => blame_store(&file, error),
        };
        let Error::Store { problem, .. } = error else { return Err(error) };
        let remedy = "restore it from a copy, or lift all rules by pointsieve exclusions ‹clear› and delete again";
        Err(ErrorKind::Damaged.in_store(file, problem, remedy))
    }
}
