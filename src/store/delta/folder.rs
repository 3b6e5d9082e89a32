//! The files of a Delta log: numbered versions, and checkpoints that stand for all before them.

use std::collections::{BTreeSet, HashMap};
use std::io::{BufRead, BufReader};
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::basic::Compression;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::WriterProperties;

use super::actions::{Action, TableState};
use crate::columnar::decoding;
use crate::error::{BoxedError, Error, OrEncoding, Result};
use crate::storage::{DELTA_LOG, Location, Writer};
use crate::store::{Layout, damaged};

const VERSION: &str = ".json";
const CHECKPOINT: &str = ".checkpoint.parquet";
/// Some readers find checkpoints only by this.
const HINT: &str = "_last_checkpoint";
const ACTIONS_AT_ONCE: usize = 4096;

pub struct LogFolder {
    pub path: Location,
    versions: BTreeSet<u64>,
    checkpoints: BTreeSet<u64>,
    has_hint: bool,
    pub drafts: Vec<Location>,
}

/// What a log comes to.
#[derive(Default)]
pub struct Table {
    /// The protocol and the metadata.
    pub definition: [Option<Action>; 2],
    /// Each with the digest of its action.
    pub files: HashMap<String, u64>,
}

pub struct NextVersion(Writer);

impl NextVersion {
    pub fn put(&mut self, action: &Action) -> Result<()> {
        let mut line = serde_json::to_vec(action).encoding()?;
        line.push(b'\n');
        self.0.put(&line)
    }
}

impl LogFolder {
    pub fn list(layout: &Layout) -> Result<Self> {
        let path = layout.root.join(DELTA_LOG);
        let files = if path.is_web() { Vec::new() } else { path.list()? };
        let number = |name: &str| name.parse().ok().filter(|number: &u64| format!("{number:020}") == name);
        let numbers = |end| files.iter().filter_map(|(file, _)| number(file.name().strip_suffix(end)?)).collect();
        let is_draft = |file: &&Location| file.name().starts_with('.') && file.name().ends_with(".tmp");
        Ok(Self {
            versions: numbers(VERSION),
            checkpoints: numbers(CHECKPOINT),
            has_hint: files.iter().any(|(file, _)| file.name() == HINT),
            drafts: files.iter().map(|(file, _)| file).filter(is_draft).cloned().collect(),
            path,
        })
    }

    fn file(&self, version: u64, end: &str) -> Location {
        self.path.join(format!("{version:020}{end}"))
    }

    pub fn names(&self) -> [&BTreeSet<u64>; 2] {
        [&self.versions, &self.checkpoints]
    }

    pub fn head(&self) -> Option<u64> {
        self.versions.last().copied()
    }

    /// Whether it has only what is left of an earlier log.
    pub fn is_stray(&self) -> bool {
        self.versions.is_empty() && (self.has_hint || !self.checkpoints.is_empty())
    }

    /// Whether the error is of a file here that is missing or damaged.
    pub fn is_to_blame(&self, error: &Error) -> bool {
        (error.is_not_found() || matches!(error, Error::Store { .. }))
            && error.to_string().contains(&self.path.to_string())
    }

    pub fn versions_since_checkpoint(&self) -> u64 {
        self.head().unwrap_or(0).saturating_sub(self.checkpoints.last().copied().unwrap_or(0))
    }

    /// The versions that follow the last checkpoint.
    fn tail(&self) -> std::ops::Range<u64> {
        self.checkpoints.last().map_or(0, |last| last + 1)..self.head().map_or(0, |head| head + 1)
    }

    /// `None` if there is no log.
    pub fn state(&self) -> Result<Option<TableState>> {
        let Some(head) = self.head() else { return Ok(None) };
        if self.checkpoints.last() > Some(&head) || !self.tail().all(|version| self.versions.contains(&version)) {
            return Err(damaged(&self.path, "some of its versions are missing"));
        }
        let file = self.file(head, VERSION);
        let mut line = Vec::new();
        BufReader::new(file.stream(0)?).read_until(b'\n', &mut line).map_err(file.failed("read"))?;
        match serde_json::from_slice(&line) {
            Ok(Action::CommitInfo { pointsieve, .. }) => Ok(Some(pointsieve)),
            _ => Err(damaged(&file, "it does not start as pointsieve's versions do")),
        }
    }

    pub fn replay(&self) -> Result<Table> {
        let mut table = Table::default();
        let mut take = |lines: &[u8]| {
            for action in serde_json::Deserializer::from_slice(lines).into_iter() {
                match action? {
                    protocol @ Action::Protocol { .. } => table.definition[0] = Some(protocol),
                    metadata @ Action::MetaData { .. } => table.definition[1] = Some(metadata),
                    Action::Add(add) => drop(table.files.insert(add.path.clone(), add.digest())),
                    Action::Remove { path, .. } => drop(table.files.remove(&path)),
                    Action::CommitInfo { .. } => {}
                }
            }
            Ok::<_, BoxedError>(())
        };
        if let Some(file) = self.checkpoints.last().map(|&last| self.file(last, CHECKPOINT)) {
            let bytes = Bytes::from(file.read()?);
            let read = || {
                ParquetRecordBatchReader::try_new(bytes, ACTIONS_AT_ONCE)?.try_for_each(|batch| {
                    let mut lines = arrow_json::LineDelimitedWriter::new(Vec::new());
                    lines.write(&batch?)?;
                    take(&lines.into_inner())
                })
            };
            decoding(read, |cause| damaged(&file, cause))?;
        }
        for file in self.tail().map(|version| self.file(version, VERSION)) {
            take(&file.read()?).map_err(|cause| damaged(&file, cause))?;
        }
        Ok(table)
    }

    pub fn create_next(&self) -> Result<NextVersion> {
        self.versions.is_empty().then(|| self.path.create_folder()).transpose()?;
        self.file(self.tail().end, VERSION).create().map(NextVersion)
    }

    /// False if its number has been taken.
    pub fn publish(&mut self, next: NextVersion) -> Result<bool> {
        Ok(next.0.publish_if_absent()? && self.versions.insert(self.tail().end))
    }

    /// Of the last version, which those actions make up.
    pub fn checkpoint(&mut self, mut actions: impl Iterator<Item = Result<Action>>) -> Result<()> {
        let (version, schema) = (self.head().unwrap_or(0), Arc::new(checkpoint_schema()));
        let mut decoder = arrow_json::ReaderBuilder::new(schema.clone())
            .with_batch_size(ACTIONS_AT_ONCE)
            .build_decoder()
            .encoding()?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let mut writer = ArrowWriter::try_new(Vec::new(), schema, Some(properties)).encoding()?;
        while let some @ [_, ..] = &actions.by_ref().take(ACTIONS_AT_ONCE).collect::<Result<Vec<_>>>()?[..] {
            for action in some {
                decoder.decode(&serde_json::to_vec(action).encoding()?).encoding()?;
            }
            decoder.flush().encoding()?.iter().try_for_each(|batch| writer.write(batch)).encoding()?;
        }
        let mut file = self.file(version, CHECKPOINT).create()?;
        file.put(&writer.into_inner().encoding()?)?;
        file.publish_if_absent()?;
        self.checkpoints.insert(version);
        Ok(())
    }

    /// A publisher may have been killed between a checkpoint and its hint.
    pub fn hint_at_last_checkpoint(&self) -> Result<()> {
        let (Some(&last), hint) = (self.checkpoints.last(), self.path.join(HINT)) else { return Ok(()) };
        let standing = self.has_hint.then(|| hint.read()).transpose()?;
        let version =
            standing.and_then(|json| serde_json::from_slice::<serde_json::Value>(&json).ok()?["version"].as_u64());
        if version.is_some_and(|version| version >= last) {
            return Ok(());
        }
        let file = self.file(last, CHECKPOINT);
        let footer = ParquetMetaDataReader::new().parse_and_finish(&Bytes::from(file.read()?));
        let size = footer.map_err(|cause| damaged(&file, cause))?.file_metadata().num_rows();
        hint.write(format!("{{\"version\":{last},\"size\":{size}}}\n").as_bytes())
    }

    /// Removes all that comes before that many of the last checkpoints, oldest first.
    pub fn keep_checkpoints(&self, count: usize) -> Result<()> {
        let Some(&oldest) = self.checkpoints.iter().nth_back(count - 1) else { return Ok(()) };
        self.checkpoints.range(..oldest).try_for_each(|&version| self.file(version, CHECKPOINT).remove())?;
        self.versions.range(..oldest).try_for_each(|&version| self.file(version, VERSION).remove())
    }

    /// Oldest first, so that what is left at any moment is no table, and not an older one.
    pub fn remove_all(&self) -> Result<()> {
        if self.versions.is_empty() && !self.is_stray() {
            return Ok(());
        }
        self.path.join(HINT).remove()?;
        self.checkpoints.iter().try_for_each(|&version| self.file(version, CHECKPOINT).remove())?;
        self.versions.iter().try_for_each(|&version| self.file(version, VERSION).remove())?;
        self.path.remove_if_empty();
        Ok(())
    }
}

fn checkpoint_schema() -> Schema {
    let of = |data_type: DataType| move |name: &str| Field::new(name, data_type.clone(), true);
    let [text, int, long, flag] = [DataType::Utf8, DataType::Int32, DataType::Int64, DataType::Boolean].map(of);
    let texts = |name| Field::new_list(name, text("element"), true);
    let map = |name| Field::new_map(name, "key_value", text("key").with_nullable(false), text("value"), false, true);
    let group = |name, fields: Vec<Field>| Field::new_struct(name, fields, true);
    let format = group("format", vec![text("provider"), map("options")]);
    let add = vec![
        text("path"),
        map("partitionValues"),
        long("size"),
        long("modificationTime"),
        flag("dataChange"),
        text("stats"),
    ];
    Schema::new(vec![
        group(
            "protocol",
            vec![int("minReaderVersion"), int("minWriterVersion"), texts("readerFeatures"), texts("writerFeatures")],
        ),
        group(
            "metaData",
            vec![text("id"), format, text("schemaString"), texts("partitionColumns"), map("configuration")],
        ),
        group("add", add),
        group("remove", vec![text("path"), long("deletionTimestamp"), flag("dataChange")]),
    ])
}
