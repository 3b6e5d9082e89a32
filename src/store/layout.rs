//! The names of a store's files.

use crate::error::Result;
use crate::input::STORE_MARKER;
use crate::storage::{Kind, Location};

#[derive(Clone)]
pub struct Layout {
    pub root: Location,
}

impl Layout {
    pub fn new(root: Location) -> Self {
        Self { root }
    }

    /// The folder of everything but the partitions.
    pub fn private(&self) -> Location {
        self.root.join(STORE_MARKER)
    }

    pub fn manifests(&self) -> Location {
        self.private().join("manifests")
    }

    pub fn manifest(&self, version: u64) -> Location {
        self.manifests().join(format!("{version:010}.json"))
    }

    pub fn index(&self, writer: &str) -> Location {
        self.private().join(format!("index-{writer}.jsonl"))
    }

    pub fn plan(&self, writer: &str) -> Location {
        self.private().join(format!("plan-{writer}.json"))
    }

    pub fn partition(&self, set: u64, writer: &str, number: u64) -> Location {
        self.root.join(format!("{set:06}-{writer}-{number:08}.parquet"))
    }

    /// Whether a build has ever started here.
    pub fn is_begun(&self) -> Result<bool> {
        Ok(self.private().kind()? == Some(Kind::Folder))
    }

    pub fn latest_version(&self) -> Result<Option<u64>> {
        let version = |(file, _): &(Location, Kind)| file.name().strip_suffix(".json")?.parse().ok();
        Ok(self.manifests().list()?.iter().filter_map(version).max())
    }

    /// Every file that some writer has made or begun here, but for the manifests, with that writer's id.
    /// Nothing of the user's is among them, unless it copies our names to the letter.
    pub fn written_files(&self) -> Result<Vec<(Location, Kind, String)>> {
        let is_id = |id: &str| id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_number = |text: &str| text.len() >= 6 && text.bytes().all(|byte| byte.is_ascii_digit());
        let writer_of = |name: &str| {
            // A file that is still being written has a dot before its name, and more after it.
            let whole = if name.ends_with(".tmp") { name.strip_prefix('.')?.rsplitn(3, '.').last()? } else { name };
            let (stem, extension) = whole.split_once('.').unwrap_or((whole, ""));
            match (&stem.split('-').collect::<Vec<_>>()[..], extension) {
                ([set, id, number], "parquet") if is_number(set) && is_number(number) && is_id(id) => {
                    Some(id.to_string())
                }
                (["index", id], "jsonl") | (["plan", id], "json") | (["spill", id], "") if is_id(id) => {
                    Some(id.to_string())
                }
                _ => None,
            }
        };
        let partitions = self.root.list()?.into_iter().filter(|(file, _)| file.name().contains(".parquet"));
        let entries = partitions.chain(self.private().list()?);
        Ok(entries
            .filter_map(|(file, kind)| writer_of(&file.name()).map(|writer| (file.clone(), kind, writer)))
            .collect())
    }
}
