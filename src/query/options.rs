//! What can be asked.

use std::time::Duration;

use crate::areas::{Coverage, Region};
use crate::columnar::Zone;
use crate::error::{Result, refuse_any};
use crate::expr::Formula;
use crate::geometry::Distance;
use crate::input::{ReadOptions, parse_conditions};
use crate::runtime::Runtime;
use crate::scan::{Source, Unmatched};

/// A question about points.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QueryOptions {
    /// Where the points must lie. A query that is given [`Areas`](crate::Areas) takes neither this nor `within`.
    pub region: Region,
    /// Also match the points within this distance of the region, whose features may then be points or lines.
    pub within: Option<Distance>,
    /// Give each point only the first id, in file order, that holds it.
    pub first: bool,
    /// What becomes of the other rows.
    pub unmatched: Unmatched,
    /// Test points against the polygons themselves; if false, only against their parts' boxes. Default: true.
    pub refine: bool,
    /// Conditions that the points must all meet, such as `mag > 3`.
    pub conditions: Vec<String>,
    /// Give counts in place of rows.
    pub count: bool,
    /// For counts and flows, the keys to group by: a column, or one such as `day(time)` or `h3(8)`.
    pub by: Vec<String>,
    /// Figures to give beside the count, such as `distinct(device)` or `mean(speed)`. They imply `count`.
    pub aggregates: Vec<String>,
    /// Leave out the groups whose first `distinct`, or else count, is under this.
    pub suppress_below: Option<u64>,
    /// Give each row of a count the outline of its cell or its area.
    pub polygon_geometry: bool,
    /// Give visits or flows in place of rows.
    pub tracks: Option<Tracks>,
    /// The IANA zone of keys, and of times that are typed with no offset. Default: UTC.
    pub timezone: Option<String>,
    /// Give only the first rows, and stop there.
    pub limit: Option<u64>,
    /// The points' columns to keep, in this order. Default: all.
    pub columns: Option<Vec<String>>,
    /// Columns to sort the rows by, each perhaps followed by `desc`.
    pub order_by: Vec<String>,
    /// For a store: read this version of its history, and not the one that is open or the latest.
    pub at_version: Option<u64>,
    /// How to read raw files.
    pub read: ReadOptions,
}

/// What is asked of the devices' tracks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tracks {
    /// The column that tells whose point a row is. If it is empty, the source's own.
    pub device: String,
    /// The column of times. Default: the source's own.
    pub time: Option<String>,
    /// The most time between two points of a visit, or between the two ends of a move.
    pub gap: Option<Duration>,
    /// Shorter runs of points in an area are left out.
    pub min_duration: Duration,
    is_flows: bool,
}

impl Tracks {
    /// A row for each run of one device's points in one area, with no gap of over 30 minutes.
    pub fn visits(device: impl Into<String>) -> Self {
        Self { gap: Some(Duration::from_mins(30)), is_flows: false, ..Self::flows(device) }
    }

    /// The count of moves between each two areas, however long they take.
    pub fn flows(device: impl Into<String>) -> Self {
        Self { device: device.into(), time: None, gap: None, min_duration: Duration::ZERO, is_flows: true }
    }
}

impl QueryOptions {
    /// All columns of the rows in a region, exactly.
    pub fn new(region: Region) -> Self {
        Self {
            region,
            within: None,
            first: false,
            unmatched: Unmatched::Drop,
            refine: true,
            conditions: Vec::new(),
            count: false,
            by: Vec::new(),
            aggregates: Vec::new(),
            suppress_below: None,
            polygon_geometry: false,
            tracks: None,
            timezone: None,
            limit: None,
            columns: None,
            order_by: Vec::new(),
            at_version: None,
            read: ReadOptions::default(),
        }
    }

    pub(super) fn is_count(&self) -> bool {
        self.count || !self.aggregates.is_empty()
    }

    pub(super) fn is_flows(&self) -> bool {
        self.tracks.as_ref().is_some_and(|tracks| tracks.is_flows)
    }

    /// Whether the answer is made of the rows, and is not the rows themselves.
    pub(super) fn is_table(&self) -> bool {
        self.is_count() || self.tracks.is_some()
    }

    pub(super) fn zone(&self) -> Result<Option<Zone>> {
        self.timezone.as_deref().map(str::parse).transpose()
    }

    pub(super) fn formula(&self, source: &Source, runtime: &Runtime) -> Result<Formula> {
        parse_conditions(&self.conditions, &source.names(), self.read.encoding.as_deref(), runtime)
    }

    pub(super) fn check(&self, has_id: bool, coverage: Coverage) -> Result<()> {
        let Self { first, refine, unmatched, .. } = *self;
        let count = self.is_count();
        let has_groups = count || self.is_flows();
        let inverts = unmatched == Unmatched::Only;
        let keeps_unmatched = unmatched != Unmatched::Drop;
        refuse_any(&[
            (!has_id && first, "‹first› picks among ids, so it needs ‹id›"),
            (!has_id && self.is_flows(), "flows go between areas, so they need ‹polygons› and ‹id›"),
            (!refine && first, "‹first› cannot go with ‹refine=false›: the first box is not the first polygon"),
            (!refine && inverts, "‹unmatched=Only› cannot be combined with ‹refine=false›, which would lose rows"),
            (
                coverage == Coverage::Unlocated && keeps_unmatched,
                "‹region=Unlocated› takes no ‹unmatched=Keep› or ‹unmatched=Only›",
            ),
            (coverage == Coverage::Everything && inverts, "‹unmatched=Only› needs ‹polygons› or ‹bbox›"),
            (count && self.tracks.is_some(), "visits and flows take no ‹count› or ‹aggregates›"),
            (!has_groups && !self.by.is_empty(), "‹by› groups counts, so it needs ‹count› or ‹aggregates›"),
            (
                !has_groups && self.suppress_below.is_some(),
                "‹suppress_below› is for groups, so it needs ‹count› or ‹aggregates›",
            ),
            (!count && self.polygon_geometry, "‹polygon_geometry› is for counts, so it needs ‹count› or ‹aggregates›"),
            (count && self.columns.is_some(), "‹count› takes no ‹columns›; to group by a column, use ‹by›"),
            (self.columns.as_ref().is_some_and(Vec::is_empty), "‹columns› needs at least one column"),
        ])?;
        self.zone()?;
        self.read.check()
    }
}

impl Default for QueryOptions {
    fn default() -> Self {
        Self::new(Region::Everywhere)
    }
}
