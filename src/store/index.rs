//! A segment's tree of boxes: small nodes of JSON in one file, each read only if a query needs it.

use std::io::{BufRead, BufReader};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::span::Span;
use super::{Inputs, damaged};
use crate::columnar::ranges::{self, ColumnRanges};
use crate::error::{OrEncoding, Result};
use crate::geometry::Bounds;
use crate::storage::{Location, Writer};

/// A node is closed when it reaches this size, which costs about one request's delay to fetch.
const NODE_BYTES: usize = 16 << 10;
/// However large the entries, each level must be well shorter than the one below.
const MIN_BRANCHES: usize = 8;

/// Some rows, and the box around those that have a position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    pub bounds: Bounds,
    pub rows: u64,
    pub unlocated: u64,
}

impl std::iter::Sum for Extent {
    fn sum<I: Iterator<Item = Self>>(extents: I) -> Self {
        extents.fold(Self::default(), |sum, more| Self {
            bounds: sum.bounds.union(more.bounds),
            rows: sum.rows + more.rows,
            unlocated: sum.unlocated + more.unlocated,
        })
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub extent: Extent,
    #[serde(default, skip_serializing_if = "ColumnRanges::is_empty")]
    pub columns: ColumnRanges,
}

impl Summary {
    /// Of these rows and any others together.
    pub fn with(&self, others: Option<Self>) -> Self {
        let Some(others) = others else { return self.clone() };
        Self {
            extent: [others.extent, self.extent].into_iter().sum(),
            columns: ranges::union(others.columns, &self.columns),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Partition {
    pub file: String,
    pub bytes: u64,
    /// XXH3-64 of the whole file, and the first and last sort key, in hexadecimal.
    pub checksum: String,
    pub keys: [String; 2],
    /// Whether the rows within a row group go by time too, and not only by their keys.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_sliced: bool,
    pub summary: Summary,
    /// Parquet's page indexes and footer.
    pub footer: Span,
    pub groups: Vec<Group>,
}

/// A row group, with the place of its block table in the partition.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub extent: Extent,
    pub table: Span,
    /// Once a deletion has made them uneven.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocks: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Branch {
    pub summary: Summary,
    pub node: Span,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    Branch(Arc<Branch>),
    Partition(Arc<Partition>),
}

impl Entry {
    pub fn summary(&self) -> &Summary {
        match self {
            Self::Branch(branch) => &branch.summary,
            Self::Partition(partition) => &partition.summary,
        }
    }
}

/// Reads an index from its start, with no manifest: each node with its place, and last the inputs with theirs.
pub fn read_through(file: &Location, mut take: impl FnMut(Vec<Entry>, Span)) -> Result<(Inputs, Span)> {
    let mut lines = BufReader::new(file.stream(0)?);
    let mut place = Span::default();
    loop {
        let mut line = Vec::new();
        lines.read_until(b'\n', &mut line).map_err(file.failed("read"))?;
        place = Span::of(place.range().end, &line);
        if !line.starts_with(b"[") {
            return Ok((serde_json::from_slice(&line).map_err(|error| damaged(file, error))?, place));
        }
        take(serde_json::from_slice(&line).map_err(|error| damaged(file, error))?, place);
    }
}

/// Writes the leaves as the partitions come, and the levels above at the end.
pub struct IndexWriter {
    file: Writer,
    node: Vec<u8>,
    node_entries: usize,
    node_summary: Option<Summary>,
    level: Vec<Arc<Branch>>,
}

impl IndexWriter {
    pub fn new(file: &Location) -> Result<Self> {
        Ok(Self { file: file.create()?, node: Vec::new(), node_entries: 0, node_summary: None, level: Vec::new() })
    }

    pub fn push(&mut self, partition: Partition) -> Result<()> {
        self.push_entry(&Entry::Partition(partition.into()), 1)
    }

    fn push_entry(&mut self, entry: &Entry, least_entries: usize) -> Result<()> {
        self.node.push(if self.node.is_empty() { b'[' } else { b',' });
        serde_json::to_writer(&mut self.node, entry).encoding()?;
        self.node_entries += 1;
        self.node_summary = Some(entry.summary().with(self.node_summary.take()));
        if self.node.len() >= NODE_BYTES && self.node_entries >= least_entries { self.close_node() } else { Ok(()) }
    }

    fn close_node(&mut self) -> Result<()> {
        let Some(summary) = self.node_summary.take() else { return Ok(()) };
        self.node.extend(b"]\n");
        self.level.push(Branch { summary, node: Span::of(self.file.position(), &self.node) }.into());
        self.node_entries = 0;
        self.file.put(&std::mem::take(&mut self.node))
    }

    /// Returns the top level and the place of the inputs, which go in the manifest. The file ends with the inputs.
    pub fn finish(mut self, inputs: &Inputs) -> Result<(Vec<Arc<Branch>>, Span)> {
        self.close_node()?;
        while self.level.len() > MIN_BRANCHES && serde_json::to_vec(&self.level).encoding()?.len() > NODE_BYTES {
            for branch in std::mem::take(&mut self.level) {
                self.push_entry(&Entry::Branch(branch), MIN_BRANCHES)?;
            }
            self.close_node()?;
        }
        let line = [serde_json::to_vec(inputs).encoding()?, b"\n".into()].concat();
        let inputs = Span::of(self.file.position(), &line);
        self.file.put(&line)?;
        self.file.publish()?;
        Ok((self.level, inputs))
    }
}
