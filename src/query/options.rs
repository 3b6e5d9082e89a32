//! What can be asked.

use std::path::PathBuf;

use super::tracks::{TraceTable, Tracks};
use crate::areas::{Coverage, Region};
use crate::error::{Result, refuse_any};
use crate::input::ReadOptions;
use crate::scan::Unmatched;
use crate::time::Zone;

/// A question about points, as it is typed. A query parses it once, into its [`QuerySpec`](super::QuerySpec).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QueryOptions {
    /// Give each point only the first id, in file order, that holds it.
    pub first: bool,
    /// What becomes of the other rows.
    pub unmatched: Unmatched,
    /// Test points against the polygons themselves; if false, only against their parts' boxes. Default: true.
    pub refine: bool,
    /// A table whose columns each point gets, from the row that has its value in the column `on`.
    pub join: Option<PathBuf>,
    /// The column that the points, or the areas, share with the table to `join`.
    pub on: Option<String>,
    /// Conditions that the points must all meet, such as `mag > 3`.
    pub conditions: Vec<String>,
    /// Give counts in place of rows.
    pub count: bool,
    /// For counts and flows, the keys to group by: a column, or an expression such as `day(time)` or `h3(8)`.
    pub by: Vec<String>,
    /// What to give beside the count, such as `distinct(device)` or `median(speed) as usual`. They imply `count`.
    pub aggregates: Vec<String>,
    /// Leave out the groups whose first `distinct`, or else devices, or else count, is under this.
    pub suppress_below: Option<u64>,
    /// Give each row of a count the outline of its cell or its area.
    pub polygon_geometry: bool,
    /// Give steps, stays, trips, visits or flows in place of the points. Counts and all later stages are then of those.
    pub tracks: Option<Tracks>,
    /// The IANA zone of keys, of the result's times, and of those that are typed with no offset. Default: UTC.
    pub timezone: Option<String>,
    /// Columns to add to the result, such as `count / population as rate`.
    pub add: Vec<String>,
    /// Conditions that the result's rows must all meet, after any aggregate.
    pub having: Vec<String>,
    /// Keep only that many rows for each value of `per`: the first by `order_by`.
    pub top: Option<u64>,
    /// The column for whose values the `top` rows are kept.
    pub per: Option<String>,
    /// Give only the first rows, and stop there.
    pub limit: Option<u64>,
    /// The columns to keep, in this order. Default: all.
    pub columns: Option<Vec<String>>,
    /// Columns or expressions to sort the rows by, each perhaps followed by `desc`.
    pub order_by: Vec<String>,
    /// For a store: read this version of its history, and not the one that is open or the latest.
    pub at_version: Option<u64>,
    /// How to read raw files. Its `device`, `nulls` and `input_timezone` hold for a store too.
    pub read: ReadOptions,
}

/// All columns of all rows that match, exactly.
impl Default for QueryOptions {
    fn default() -> Self {
        Self {
            join: None,
            on: None,
            add: Vec::new(),
            having: Vec::new(),
            top: None,
            per: None,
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
}

impl QueryOptions {
    pub(super) fn has_groups(&self) -> bool {
        self.count || !self.aggregates.is_empty() || self.is_flows()
    }

    fn is_flows(&self) -> bool {
        self.tracks.as_ref().is_some_and(|tracks| tracks.table == TraceTable::Flows)
    }

    /// Fails if they do not fit each other or that region. A query checks this too, but its areas have been read by then.
    pub fn check(&self, region: &Region) -> Result<()> {
        self.check_for(region.has_id(), region.coverage())
    }

    pub(super) fn check_for(&self, has_id: bool, coverage: Coverage) -> Result<()> {
        let Self { first, refine, unmatched, .. } = *self;
        let has_groups = self.has_groups();
        let count = has_groups && !self.is_flows();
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
            (
                coverage == Coverage::Unlocated && self.tracks.is_some(),
                "a trace has only fixes with a position, so it takes no ‹region=Unlocated›",
            ),
            (!has_groups && !self.by.is_empty(), "‹by› groups counts, so it needs ‹count› or ‹aggregates›"),
            (
                !has_groups && self.suppress_below.is_some(),
                "‹suppress_below› is for groups, so it needs ‹count› or ‹aggregates›",
            ),
            (
                !has_groups && self.polygon_geometry,
                "‹polygon_geometry› is for counts, so it needs ‹count› or ‹aggregates›",
            ),
            (
                count && self.columns.is_some() && self.add.is_empty(),
                "‹count› takes no ‹columns›; to group by a column, use ‹by›",
            ),
            (self.join.is_some() != self.on.is_some(), "give ‹join› and ‹on› together"),
            (
                self.top.is_some() != self.per.is_some(),
                "give ‹top› and ‹per› together; for the first rows of all, use ‹limit›",
            ),
            (self.top == Some(0), "‹top› must be at least 1"),
            (self.top.is_some() && self.order_by.is_empty(), "‹top› needs ‹order_by›, which says what comes first"),
            (self.columns.as_ref().is_some_and(Vec::is_empty), "‹columns› needs at least one column"),
        ])?;
        self.timezone.as_deref().map(str::parse::<Zone>).transpose()?;
        self.tracks.iter().try_for_each(Tracks::check)?;
        self.read.check()
    }
}
