//! The root of the index. Creating the next numbered manifest is what commits a change.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_schema::{DataType, Schema};
use serde::{Deserialize, Serialize};

use super::index::{Branch, Extent};
use super::layout::{is_rewritten, writer_of};
use super::log::Change;
use super::rules::RuleFile;
use super::span::Span;
use crate::arrays::is_time;
use crate::columnar::decimal::DecimalCounts;
use crate::columnar::ranges::ColumnRange;
use crate::columnar::stored_form;
use crate::curve::Sort;
use crate::roles::{Question, choose_time};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    /// The format version of its file, if it was read from one.
    #[serde(skip)]
    pub read_as: Option<u32>,
    /// The id of the writer that made this commit.
    pub commit: String,
    /// Absent in format 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    /// The last version that deleted rows, until a vacuum has removed all that held them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vacuum_due: Option<u64>,
    pub sort: Sort,
    /// The Arrow schema of a query's rows, in the encoding that Parquet footers use.
    pub schema: String,
    pub longitude: String,
    pub latitude: String,
    /// Without it, the time is found by its type and name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    /// Why it has no time, which is then not sought.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_question: Option<Question>,
    /// Without it, the device is found by its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<RuleFile>,
    /// The columns that are text only because they have held no value, and may yet take any type.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub empty: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remembered: Option<Remembered>,
    /// The places that the coordinates are rounded to.
    pub decimals: Option<u8>,
    /// Or else the places that they are held with, beside the exact values of those that have more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exact_decimals: Option<u8>,
    /// Whether they are to be doubles, whatever their digits.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub doubles: bool,
    /// The columns of timestamps that have held only whole milliseconds, and so are written as those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub milliseconds: Vec<String>,
    pub geometry: bool,
    /// Whether its rows are to go by place alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_time: bool,
    /// Whether it is to publish no Delta log.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_delta: bool,
    #[serde(rename = "sets")]
    pub segments: Vec<Segment>,
    /// The writers whose files are to be removed though no version may list them. They must never commit.
    pub abandoned: Vec<String>,
}

/// How the first build read its input.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Remembered {
    pub read: RememberedReading,
    /// Only in a store of release 0.2, until a deletion makes rules of them.
    pub conditions: Vec<String>,
    pub drop_duplicates: bool,
}

/// The reading options as they are on disk, which does not change when those of the library do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RememberedReading {
    pub lon: Option<String>,
    pub lat: Option<String>,
    pub point: Option<String>,
    pub scale: Option<f64>,
    pub crs: Option<String>,
    pub no_header: bool,
    pub delimiter: Option<u8>,
    pub encoding: Option<String>,
    /// Each column's name, and its type as `--type` takes it.
    pub types: Vec<(String, String)>,
    pub names: Vec<String>,
    pub skip_lines: usize,
    pub path_columns: Vec<(String, String)>,
    pub time: Option<String>,
    pub input_timezone: Option<String>,
    pub quote: Option<u8>,
    pub no_quote: bool,
    pub escape: Option<u8>,
    pub wrap_longitudes: bool,
    pub input_layer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notation: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nulls: Vec<String>,
}

/// Partitions that are sorted together.
#[derive(Clone, Serialize, Deserialize)]
pub struct Segment {
    pub number: u64,
    /// In the names of its files: its writer's id and, if it is what a deletion has left of another segment, a number.
    #[serde(rename = "writer")]
    pub id: String,
    /// The ids of the earlier segments whose partitions it has taken over.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[serde(rename = "lenders")]
    pub referenced: BTreeSet<String>,
    pub partitions: u64,
    /// Once a deletion has made them uneven.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocks: Option<u64>,
    /// Of the partitions.
    pub bytes: u64,
    pub index_bytes: u64,
    /// The place in the index file of the list of its inputs.
    pub inputs: Span,
    pub sizes: Sizes,
    /// The format that its partitions are laid out for. Absent for 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layout: Option<u32>,
    pub branches: Vec<Arc<Branch>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sizes {
    pub block: Size,
    pub row_group: Size,
    pub partition: Size,
    /// The least number of blocks that a stretch of the curve is sliced into by time, if it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_slices: Option<u64>,
}

/// The most rows in a unit of the store, and the constraint that this came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Size {
    pub rows: u64,
    pub set_by: String,
}

impl Segment {
    /// With its index as [`IndexWriter::finish`](super::IndexWriter::finish) gives it, and its partitions yet to be counted.
    pub fn new(number: u64, id: &str, sizes: Sizes, (branches, inputs): (Vec<Arc<Branch>>, Span)) -> Self {
        let index_bytes = inputs.range().end;
        Self {
            number,
            id: id.into(),
            referenced: BTreeSet::new(),
            partitions: 0,
            blocks: None,
            bytes: 0,
            index_bytes,
            inputs,
            sizes,
            layout: None,
            branches,
        }
    }

    pub fn has_old_layout(&self) -> bool {
        self.layout < Some(super::FORMAT)
    }

    /// Whether a deletion has made it.
    pub fn is_rewritten(&self) -> bool {
        is_rewritten(&self.id)
    }

    /// Whether it is there only to remember the inputs of segments that were deleted whole.
    pub fn is_tombstone(&self) -> bool {
        self.is_rewritten() && self.partitions == 0
    }

    /// Those in the names of its files.
    pub fn ids(&self) -> impl Iterator<Item = &String> {
        [&self.id].into_iter().chain(&self.referenced)
    }

    pub fn extent(&self) -> Extent {
        self.branches.iter().map(|branch| branch.summary.extent).sum()
    }
}

impl Manifest {
    /// The column of times, where `schema` is its own.
    pub fn time_in(&self, schema: &Schema) -> Result<String, Question> {
        let is_usable = |name: &String| schema.field_with_name(name).is_ok_and(|field| is_time(field.data_type()));
        match (self.time.clone().filter(is_usable), &self.time_question) {
            (Some(time), _) => Ok(time),
            (None, Some(question)) => Err(question.clone()),
            (None, None) => choose_time(schema, &[]),
        }
    }

    /// Says how all its rows are to be held, given their coordinates' decimals and the columns that have `fine_times`.
    pub fn choose_forms(&mut self, schema: &Schema, counts: &DecimalCounts, fine_times: &[String]) {
        let is_double =
            |name: &String| schema.field_with_name(name).is_ok_and(|field| *field.data_type() == DataType::Float64);
        let may_be_decimal =
            !self.doubles && self.decimals.is_none() && is_double(&self.longitude) && is_double(&self.latitude);
        self.exact_decimals = counts.best().filter(|_| may_be_decimal);
        let times = schema.fields().iter().filter(|field| stored_form::millis_field(field).is_some());
        self.milliseconds = times.map(|field| field.name().clone()).filter(|name| !fine_times.contains(name)).collect();
    }

    pub fn without_segments(&self) -> Self {
        Self { segments: Vec::new(), ..self.clone() }
    }

    /// A column's range in each branch of the index; `None` where it may hold anything.
    pub fn ranges_of(&self, column: &str) -> impl Iterator<Item = Option<&ColumnRange>> {
        self.segments.iter().flat_map(|segment| &segment.branches).map(move |branch| branch.summary.columns.get(column))
    }

    pub fn rows(&self) -> u64 {
        self.segments.iter().map(|segment| segment.extent().rows).sum()
    }

    pub fn has_segment(&self, id: &str) -> bool {
        self.segments.iter().any(|segment| segment.id == id)
    }

    pub fn has_files_of(&self, writer: &str) -> bool {
        let rules = self.rules.iter().map(|rule| &rule.id);
        self.segments.iter().flat_map(Segment::ids).chain(rules).any(|id| writer_of(id) == writer)
    }

    /// Of its segments and its rules.
    pub fn ids(&self) -> impl Iterator<Item = &String> {
        self.segments.iter().map(|segment| &segment.id).chain(self.rules.iter().map(|rule| &rule.id))
    }

    pub fn text_conditions(&self) -> &[String] {
        self.remembered.as_ref().map_or(&[], |remembered| &remembered.conditions)
    }

    /// Whether `later` differs from it in nothing that a reader sees, but for more segments at its end.
    pub fn is_start_of(&self, later: &Self) -> bool {
        let settings = |manifest: &Self| {
            let Self { commit, change, vacuum_due, abandoned, .. } = Self::default();
            serde_json::to_string(&Self { commit, change, vacuum_due, abandoned, ..manifest.without_segments() }).ok()
        };
        let start = later.segments.iter().take(self.segments.len());
        self.segments.iter().map(|segment| &segment.id).eq(start.map(|segment| &segment.id))
            && settings(self) == settings(later)
    }

    /// The segment with the most rows, or the earliest of those.
    pub fn main_segment(&self) -> Option<&Segment> {
        self.segments.iter().rev().max_by_key(|segment| segment.extent().rows)
    }

    /// Whether that writer's work is in the store, or has been given up.
    pub fn accounts_for(&self, writer: &str) -> bool {
        self.has_files_of(writer) || self.abandoned.iter().any(|abandoned| abandoned == writer)
    }
}
