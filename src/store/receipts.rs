//! A small note of each commit, apart from its manifest, by which the loss of that manifest is noticed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Layout, Manifest, RuleFile, RuleKind, format};
use crate::error::{ErrorKind, OrEncoding, Result};
use crate::parallel;
use crate::storage::Location;

#[derive(Clone, Serialize, Deserialize)]
pub struct Receipt {
    pub commit: String,
    pub rows: u64,
    /// The version that it brought back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored: Option<u64>,
    checksum: u32,
}

impl Receipt {
    fn true_checksum(&self) -> u32 {
        super::span::checksum(format!("{} {} {}", self.commit, self.rows, self.restored.unwrap_or(0)).as_bytes())
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok().filter(|receipt: &Self| receipt.checksum == receipt.true_checksum())
    }
}

/// How the latest version came about, where its manifest may be lost.
#[derive(Default)]
pub struct Lineage {
    /// The nearest of its forebears that can be read.
    pub base: Option<Manifest>,
    /// The commits that led from there to it, in order.
    pub commits: Vec<Receipt>,
    /// The writers of all the other commits, whose work is in the base or has been superseded or undone.
    pub others: Vec<String>,
}

impl Layout {
    pub fn receipts(&self) -> Location {
        self.private().join("receipts")
    }

    fn receipt_file(&self, version: u64) -> Location {
        self.receipts().join(format!("{version:010}.json"))
    }

    /// `None` if it is missing or damaged.
    pub(super) fn receipt(&self, version: u64) -> Result<Option<Receipt>> {
        Ok(self.read_if_there(&self.receipt_file(version))?.and_then(|bytes| Receipt::decode(&bytes)))
    }

    /// The copy of the manifest and the latest version's receipt, if they are there and damaged.
    pub fn damaged_notes(&self) -> Result<Vec<Location>> {
        let (copy, receipt) = (self.latest_copy(), self.receipt_file(self.latest_version()?.unwrap_or(0)));
        let is_copy_damaged = self.read_if_there(&copy)?.is_some_and(|bytes| format::number_of(&bytes).is_none());
        let is_receipt_damaged = self.read_if_there(&receipt)?.is_some_and(|bytes| Receipt::decode(&bytes).is_none());
        Ok(is_copy_damaged.then_some(copy).into_iter().chain(is_receipt_damaged.then_some(receipt)).collect())
    }

    /// After a commit: writes the copy of its manifest, and its receipt.
    pub fn publish(&self, version: u64, manifest: &Manifest) -> Result<()> {
        let copied = self.latest_copy().write(&format::encode(manifest, version)?);
        let restored = manifest.change.and_then(|change| change.restored);
        let receipt = Receipt { commit: manifest.commit.clone(), rows: manifest.rows(), restored, checksum: 0 };
        let receipt = Receipt { checksum: receipt.true_checksum(), ..receipt };
        self.receipts().create_folder()?;
        self.receipt_file(version).write(&serde_json::to_vec(&receipt).encoding()?).and(copied)
    }

    /// The highest version that the copy or a receipt tells of.
    pub(super) fn attested_version(&self) -> Result<u64> {
        let copied = self.read_if_there(&self.latest_copy())?.and_then(|bytes| format::number_of(&bytes));
        let receipts = if self.root.is_web() { Vec::new() } else { super::layout::numbers_in(&self.receipts())? };
        Ok(receipts.into_iter().chain(copied).max().unwrap_or(0))
    }

    pub(super) fn copied(&self) -> Result<Option<(u64, Manifest)>> {
        let Some(bytes) = self.read_if_there(&self.latest_copy())? else { return Ok(None) };
        match format::decode(&bytes, &self.latest_copy()) {
            Err(error) if error.kind() == ErrorKind::Damaged => Ok(None),
            manifest => Ok(format::number_of(&bytes).zip(Some(manifest?))),
        }
    }

    /// Of that version, which is the last that has been committed.
    pub fn lineage(&self, mut version: u64) -> Result<Lineage> {
        let read = |version| Ok(self.receipt(version)?.map(|receipt| (version, receipt)));
        let receipts = parallel::map(self.root.parallelism(), super::layout::numbers_in(&self.receipts())?, read)?;
        let mut receipts: BTreeMap<_, _> = receipts.into_iter().flatten().collect();
        let copy = self.copied()?;
        let mut lineage = Lineage::default();
        while version > 0 {
            lineage.base = match &copy {
                Some((copied, manifest)) if *copied == version => Some(manifest.clone()),
                _ if lineage.commits.last().is_some_and(|last| last.restored.is_some()) => self.manifest_at(version)?,
                _ => self.sound_manifest(version)?,
            };
            if lineage.base.is_some() {
                break;
            }
            let receipt = receipts.remove(&version);
            version = receipt.iter().filter_map(|receipt| receipt.restored).fold(version - 1, u64::min);
            lineage.commits.extend(receipt);
        }
        lineage.commits.reverse();
        lineage.others = receipts.into_values().map(|receipt| receipt.commit).collect();
        Ok(lineage)
    }
}

impl Lineage {
    /// Those of the base, and those that the commits since have written. A rule that one of them lifted stands again.
    pub fn rules(&self, layout: &Layout) -> Result<Vec<RuleFile>> {
        let mut rules = self.base.as_ref().map_or_else(Vec::new, |base| base.rules.clone());
        let files = layout.private_files()?;
        for Receipt { commit, .. } in &self.commits {
            for file in files.iter().filter(|file| file.is_rule() && file.writer == *commit) {
                let rule = RuleFile::of(file.segment.clone(), &file.file.read()?, &file.file)?;
                rules.retain(|earlier| rule.kind != RuleKind::Devices || earlier.kind != RuleKind::Devices);
                rules.push(rule);
            }
        }
        Ok(rules)
    }
}
