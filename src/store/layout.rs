//! The names of a store's files.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Manifest, format};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::Runtime;
use crate::storage::STORE_MARKER;
use crate::storage::{Kind, Location};

#[derive(Clone)]
pub struct Layout {
    pub root: Location,
}

/// What a writer notes before it begins. It marks the folder as a store, lets a killed job be resumed,
/// and tells a vacuum where the spills are.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    /// Of the work and its options.
    pub digest: String,
    /// Of a build's files. With others, it keeps what it has made of those that are the same.
    pub files: u64,
    /// The size of the files that it began with, by which it cuts any into pieces.
    pub input_bytes: u64,
    /// Whether deletions are to tell it of themselves.
    pub is_compaction: bool,
    /// The number in the names of its partitions.
    #[serde(rename = "set")]
    pub segment: u64,
    /// What holds its folder of spills, if the store does not.
    pub temp_dir: Option<PathBuf>,
    /// These two fix how the work is cut into tasks, whatever machine resumes it.
    pub task_memory: usize,
    pub workers: usize,
}

/// Stands between a writer's id and a number in the id of each segment that a deletion makes.
const REWRITE_MARK: char = '_';

pub fn rewritten_id(writer: &str, number: usize) -> String {
    format!("{writer}{REWRITE_MARK}{number:04}")
}

pub fn is_rewritten(segment: &str) -> bool {
    segment.contains(REWRITE_MARK)
}

pub fn writer_of(segment: &str) -> &str {
    segment.split_once(REWRITE_MARK).map_or(segment, |(writer, _)| writer)
}

/// The id of the segment that it was written for, and its place there, which it keeps through deletions.
pub fn origin_of(partition: &str) -> (&str, u64) {
    let mut parts = partition.trim_end_matches(".parquet").split('-').skip(1);
    (parts.next().unwrap_or_default(), parts.next().and_then(|number| number.parse().ok()).unwrap_or_default())
}

/// The versions that a folder has a file for.
pub(super) fn numbers_in(folder: &Location) -> Result<Vec<u64>> {
    Ok(folder.list()?.iter().filter_map(|(file, _)| file.name().strip_suffix(".json")?.parse().ok()).collect())
}

/// A file or folder of some writer's.
#[derive(Clone)]
pub struct Written {
    pub file: Location,
    pub kind: Kind,
    pub writer: String,
    /// The id of the segment that it was written for, or of the rule that it is.
    pub segment: String,
}

impl Written {
    pub fn recognise((file, kind): (Location, Kind)) -> Option<Self> {
        let is_id = |id: &str| id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_number = |text: &str| text.len() >= 6 && text.bytes().all(|byte| byte.is_ascii_digit());
        let segment_of = |name: &str| {
            // A file that is still being written has a dot before its name, and more after it.
            let whole = if name.ends_with(".tmp") { name.strip_prefix('.')?.rsplitn(3, '.').last()? } else { name };
            let (stem, extension) = whole.split_once('.').unwrap_or((whole, ""));
            let id = match (&stem.split('-').collect::<Vec<_>>()[..], extension) {
                (&[segment, id, number], "parquet") if is_number(segment) && is_number(number) => id,
                (&["index", id], "jsonl") | (&["plan", id], "json") | (&["spill", id], "") | (&["rule", id], "bin") => {
                    id
                }
                _ => return None,
            };
            let (writer, rewrite) = id.split_once(REWRITE_MARK).unwrap_or((id, "0"));
            (is_id(writer) && (is_id(rewrite) || rewrite.parse::<usize>().is_ok())).then(|| id.to_owned())
        };
        let segment = segment_of(&file.name())?;
        Some(Self { writer: writer_of(&segment).into(), segment, file, kind })
    }

    pub fn is_plan(&self) -> bool {
        self.file.name().starts_with("plan-")
    }

    pub fn is_rule(&self) -> bool {
        self.file.name().starts_with("rule-")
    }

    /// Whether it serves only while its writer is at work.
    pub fn is_scaffolding(&self) -> bool {
        self.is_plan() || self.kind == Kind::Folder || self.file.name().starts_with('.')
    }

    /// `None` if it is none, or is gone or unreadable.
    pub fn plan(&self) -> Result<Option<Plan>> {
        match self.is_plan().then(|| self.file.read()) {
            Some(Err(error)) if !error.is_not_found() => Err(error),
            bytes => Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes.ok()?).ok())),
        }
    }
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

    /// Of the latest manifest, or of one not long before it.
    pub fn latest_copy(&self) -> Location {
        self.private().join("latest.json")
    }

    pub fn index(&self, segment: &str) -> Location {
        self.private().join(format!("index-{segment}.jsonl"))
    }

    pub fn plan(&self, writer: &str) -> Location {
        self.private().join(format!("plan-{writer}.json"))
    }

    pub fn spills(&self, writer: &str, plan: &Plan, runtime: &Runtime) -> Result<Location> {
        Ok(match &plan.temp_dir {
            Some(folder) => Location::new(folder, runtime)?.join(format!("pointsieve-spill-{writer}")),
            None => self.own_folder(writer),
        })
    }

    /// A writer's folder in the store, which every machine can reach.
    pub fn own_folder(&self, writer: &str) -> Location {
        self.private().join(format!("spill-{writer}"))
    }

    pub fn partition(&self, segment: u64, id: &str, number: u64) -> Location {
        self.root.join(format!("{segment:06}-{id}-{number:08}.parquet"))
    }

    /// Whether a build has ever started here.
    pub fn is_begun(&self) -> Result<bool> {
        Ok(!self.root.is_web() && self.private().kind()? == Some(Kind::Folder))
    }

    pub fn latest_version(&self) -> Result<Option<u64>> {
        if self.root.is_web() {
            return self.latest_by_asking();
        }
        Ok(numbers_in(&self.manifests())?.into_iter().max())
    }

    /// To those who may not list a bucket, S3 denies what is missing.
    pub(super) fn read_if_there(&self, file: &Location) -> Result<Option<Vec<u8>>> {
        let is_no_file =
            |error: &io::Error| matches!(error.kind(), io::ErrorKind::NotADirectory | io::ErrorKind::InvalidFilename);
        match file.read() {
            Err(error) if error.is_not_found() || (error.kind() == ErrorKind::Access && file.is_remote()) => Ok(None),
            Err(Error::Io { source, .. }) if is_no_file(&source) => Ok(None),
            read => read.map(Some),
        }
    }

    /// `None` if it is missing, damaged, or only a stub.
    pub fn sound_manifest(&self, version: u64) -> Result<Option<Manifest>> {
        match format::read(&self.manifest(version)) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Damaged) => Ok(None),
            manifest => manifest.map(Some),
        }
    }

    /// What the copy has, which may be a manifest that is lost.
    pub fn copied_manifest(&self) -> Option<Manifest> {
        format::read(&self.latest_copy()).ok()
    }

    /// The last manifest that can be read, with its version.
    pub fn last_sound_manifest(&self) -> Result<Option<(u64, Manifest)>> {
        let sound = |version| Ok(self.sound_manifest(version)?.map(|manifest| (version, manifest)));
        let latest = self.latest_version()?.unwrap_or(0);
        let found = (1..=latest).rev().find_map(|version| sound(version).transpose()).transpose()?;
        // Meanwhile, later commits may have left only stubs of those.
        let is_overtaken = found.is_none() && self.latest_version()?.unwrap_or(0) > latest;
        if is_overtaken { self.last_sound_manifest() } else { Ok(found) }
    }

    /// Every file that some writer has made or begun here, but for the manifests.
    /// Nothing of the user's is among them, unless it copies our names to the letter.
    pub fn written_files(&self) -> Result<Vec<Written>> {
        // The plans are listed last: whoever has written a partition has a plan, or has committed by now.
        Ok([self.partition_files()?, self.private_files()?].concat())
    }

    pub fn partition_files(&self) -> Result<Vec<Written>> {
        let files = self.root.list()?.into_iter().filter(|(file, _)| file.name().contains(".parquet"));
        Ok(files.filter_map(Written::recognise).collect())
    }

    pub fn private_files(&self) -> Result<Vec<Written>> {
        Ok(self.private().list()?.into_iter().filter_map(Written::recognise).collect())
    }

    /// The writers that are at work, or were killed.
    pub fn plans(&self) -> Result<Vec<(String, Plan)>> {
        let plan = |file: Written| Some(file.plan().transpose()?.map(|plan| (file.writer, plan)));
        self.private_files()?.into_iter().filter_map(plan).collect()
    }

    /// Whether that writer's plan is still there, and still for the same files.
    pub fn has_plan(&self, writer: &str, plan: &Plan) -> Result<bool> {
        match self.plan(writer).read() {
            Err(error) if error.is_not_found() => Ok(false),
            bytes => Ok(serde_json::from_slice::<Plan>(&bytes?).is_ok_and(|own| own.files == plan.files)),
        }
    }
}
