//! The only reader of partitions. It prunes by boxes and summaries, reads the blocks that are left, refines their
//! points against the areas, and fetches the columns of those that match. Raw files get the last two steps.

mod collector;
mod explain;
mod inspect;
mod marks;
mod matcher;
mod plan;
mod raw;
mod row_group;
mod rows;
mod statistics;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{RecordBatch, new_empty_array};
use arrow_schema::{DataType, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

pub use explain::Explanation;
pub use inspect::Trace;
pub use marks::Marked;
pub use matcher::first_areas;
pub use plan::StoreScan;
pub use row_group::RowGroup;
pub use statistics::{ColumnValues, ValueStatistics};

use crate::areas::{AreaIndex, Coverage};
use crate::arrays::{self, Encode, Producer, first_rows};
use crate::error::Result;
use crate::expr::{Binder, Filter};
use crate::geometry::{Bounds, BoxTree};
use crate::input::PointFiles;
use crate::parallel::Emit;
use crate::roles::{IdRules, Question};
use crate::runtime::Runtime;
use crate::store::Snapshot;

/// What becomes of the rows that no area holds, unlocated ones included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Unmatched {
    /// They are left out.
    #[default]
    Drop,
    /// They are returned too, with a null id.
    Keep,
    /// Only they are returned.
    Only,
}

/// What a query returned, read and skipped. It serialises as the JSON of `pointsieve query`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct QuerySummary {
    /// The rows that were returned or counted.
    pub rows: u64,
    /// For traces: the fixes that were followed; for visits and flows, those in the areas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub points: Option<u64>,
    /// Of those, the ones with a null device or time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows_left_out: Option<u64>,
    /// With `max_speed`: the fixes that were dropped as jumps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jumps_dropped: Option<u64>,
    /// With `suppress_below`: the groups that were too small.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups_suppressed: Option<u64>,
    /// The rows of the blocks that were read.
    pub rows_scanned: u64,
    /// All the rows of the source.
    pub source_rows: u64,
    /// The partitions, or raw files, that were opened.
    pub partitions_opened: u64,
    /// All the partitions, or raw files.
    pub source_partitions: u64,
    /// The blocks whose pages were read. Raw files have none.
    pub blocks_read: u64,
    /// The bytes read from the source, its index included.
    pub bytes_read: u64,
    /// The separate reads that this took.
    pub requests: u64,
    /// The features that were used.
    pub features: u64,
    /// Of those, the ones that share their id with another.
    pub features_sharing_ids: u64,
    /// The features that were passed over for being empty or no area.
    pub features_skipped: u64,
    /// The malformed lines of raw files that were set aside.
    pub rejected_lines: u64,
    /// The time that it took. That of opening the source and the areas counts only if the query opened them.
    pub seconds: f64,
}

/// Which rows and columns a scan is to give.
#[derive(Clone)]
pub struct ScanRequest {
    pub areas: Arc<AreaIndex>,
    pub refine: bool,
    pub first: bool,
    pub unmatched: Unmatched,
    pub filter: Filter,
    /// Rows outside all these boxes are of no use, and may be left out.
    pub surroundings: Option<Arc<BoxTree>>,
    /// The scan stops when it has given that many rows.
    pub limit: Option<u64>,
    /// In their plain types; those of the condition among them. In the batches, each row's area follows.
    pub columns: SchemaRef,
    /// Batches are to have only a number of rows and their area, so that blocks inside an area need not be read.
    pub only_counts: bool,
    /// What the next step adds to each row while a piece waits for its turn, as a sort's key or an aggregate's state.
    pub added_row_bytes: usize,
    /// Text may come as `UInt32` dictionaries.
    pub keeps_dictionaries: bool,
    pub runtime: Runtime,
}

impl ScanRequest {
    /// The rows in the areas, with no columns yet.
    pub fn new(areas: impl Into<Arc<AreaIndex>>, runtime: &Runtime) -> Self {
        Self {
            areas: areas.into(),
            refine: true,
            first: false,
            unmatched: Unmatched::Drop,
            filter: Filter::default(),
            surroundings: None,
            limit: None,
            columns: Schema::empty().into(),
            only_counts: false,
            added_row_bytes: 0,
            keeps_dictionaries: false,
            runtime: runtime.clone(),
        }
    }

    pub fn everything(runtime: &Runtime) -> Self {
        Self::new(AreaIndex::empty(Coverage::Everything), runtime)
    }

    pub fn window(window: Bounds, runtime: &Runtime) -> Self {
        Self::new(AreaIndex::of_boxes([(0, window)], 1, None), runtime)
    }

    /// A batch of its rows with none in it.
    pub fn empty_batch(&self) -> Result<RecordBatch> {
        crate::sort::with_keys(&RecordBatch::new_empty(self.columns.clone()), new_empty_array(&DataType::UInt32))
    }

    /// Whether the rows in that area, or in none, are among those that it asks for.
    pub fn wants(&self, area: u32) -> bool {
        let is_matched = area < self.areas.count;
        self.areas.coverage == Coverage::Everything
            || self.unmatched != if is_matched { Unmatched::Only } else { Unmatched::Drop }
    }

    /// Whether a block's box can stand for its rows.
    fn counts_by_boxes(&self) -> bool {
        self.only_counts && self.filter.is_empty()
    }
}

#[derive(Clone)]
pub enum Source {
    Store(Snapshot),
    Files(Arc<PointFiles>),
}

impl Source {
    /// For the source's columns; at least those in `wanted`, if they exist. For raw text, this takes a scan.
    pub fn binder(&self, wanted: Option<&[String]>, areas: &Arc<AreaIndex>) -> Result<Binder> {
        let schema = self.schema(wanted)?;
        let name = match self {
            Self::Store(store) => store.root(),
            Self::Files(files) => files.first(),
        };
        let time = self.time_in(&schema);
        let mut binder = Binder::new(name.to_string(), schema, self.names(), &areas.attributes);
        binder.position = self.position();
        binder.time = Some(time);
        binder.ids = self.id_rules();
        let areas = areas.clone();
        binder.locator = Some(Arc::new(move |positions| matcher::first_areas(&areas, positions)));
        Ok(binder)
    }

    pub fn schema(&self, wanted: Option<&[String]>) -> Result<SchemaRef> {
        match self {
            Self::Store(store) => Ok(store.schema().clone()),
            Self::Files(files) => files.schema(wanted),
        }
    }

    /// The columns that are known with no scan.
    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Store(store) => arrays::owned_names(store.schema()),
            Self::Files(files) => files.first_names(),
        }
    }

    pub fn time_in(&self, schema: &Schema) -> Result<String, Question> {
        match self {
            Self::Store(store) => store.manifest.time_in(schema),
            Self::Files(files) => files.time_in(schema),
        }
    }

    /// The column of times, if that is known with no scan.
    pub fn time_name(&self) -> Option<String> {
        match self {
            Self::Store(store) => store.time(),
            Self::Files(files) => files.named_time().map(String::from),
        }
    }

    pub fn id_rules(&self) -> IdRules {
        match self {
            Self::Store(store) => store.id_rules(),
            Self::Files(files) => {
                IdRules { device: files.device().map(String::from), nulls: Vec::new(), capitals: files.capitals() }
            }
        }
    }

    /// The columns of longitude and latitude, which a plain table lacks.
    pub fn position(&self) -> Option<[String; 2]> {
        match self {
            Self::Store(store) => Some(store.columns.position_names().map(String::from)),
            Self::Files(files) => files.has_position().then(|| files.position_names().clone()),
        }
    }
}

/// Produces the matching rows, in the source's order.
pub struct Scan<'a> {
    pub source: &'a Source,
    pub request: &'a ScanRequest,
}

impl Producer for Scan<'_> {
    type Summary = QuerySummary;

    fn produce<P: Send>(&self, encode: Encode<P>, consume: Emit<P>) -> Result<QuerySummary> {
        let Self { source, request } = *self;
        let weigh = |batch: &RecordBatch| batch.column(0).as_primitive::<UInt64Type>().values().iter().sum::<u64>();
        let encode: Encode<_> = &|batches| {
            let counted: u64 = batches.iter().filter(|_| request.only_counts).map(weigh).sum();
            Ok((encode(batches)?, counted))
        };
        let mut counted = 0;
        let consume: Emit<_> = &mut |(piece, more)| {
            counted += more;
            consume(piece)
        };
        let (given, summary) = match source {
            Source::Store(store) => {
                let store = store.metered();
                let scan = StoreScan::new(&store, request)?;
                (first_rows(&scan, request.limit, encode, consume)?, scan.summary())
            }
            Source::Files(files) => {
                let scan = raw::FileScan::new(files, request);
                (first_rows(&scan, request.limit, encode, consume)?, scan.summary())
            }
        };
        Ok(QuerySummary { rows: if request.only_counts { counted } else { given }, ..summary })
    }
}

impl QuerySummary {
    /// Before anything is read.
    fn of(areas: &AreaIndex) -> Self {
        let (features, features_sharing_ids) = areas.feature_counts();
        Self { features, features_sharing_ids, features_skipped: areas.features_skipped, ..Self::default() }
    }
}
