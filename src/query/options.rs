//! What can be asked.

use crate::areas::Region;
use crate::error::{Result, refuse_any};
use crate::expr::Clause;
use crate::geometry::Distance;
use crate::input::ReadOptions;
use crate::scan::Unmatched;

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
    /// With `count`: columns to group by, or `year(COLUMN)`, `month(COLUMN)` or `day(COLUMN)`.
    pub by: Vec<String>,
    /// The points' columns to keep, in this order. Default: all.
    pub columns: Option<Vec<String>>,
    /// Columns to sort the rows by, each perhaps followed by `desc`.
    pub order_by: Vec<String>,
    /// How to read raw files.
    pub read: ReadOptions,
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
            columns: None,
            order_by: Vec::new(),
            read: ReadOptions::default(),
        }
    }

    pub(super) fn check(&self, has_id: bool, only_unlocated: bool) -> Result<()> {
        let Self { first, refine, count, unmatched, .. } = *self;
        let inverts = unmatched == Unmatched::Only;
        let keeps_unmatched = unmatched != Unmatched::Drop;
        refuse_any(&[
            (!has_id && first, "‹first› picks among ids, so it needs ‹id›"),
            (!refine && first, "‹first› cannot go with ‹refine=false›: the first box is not the first polygon"),
            (!refine && inverts, "‹unmatched=Only› cannot be combined with ‹refine=false›, which would lose rows"),
            (only_unlocated && keeps_unmatched, "‹region=Unlocated› takes no ‹unmatched=Keep› or ‹unmatched=Only›"),
            (!count && !self.by.is_empty(), "‹by› groups counts, so it needs ‹count›"),
            (count && self.columns.is_some(), "‹count› takes no ‹columns›; to group by a column, use ‹by›"),
            (self.count && !self.order_by.is_empty(), "‹count› has its own order, so it takes no ‹order_by›"),
            (self.columns.as_ref().is_some_and(Vec::is_empty), "‹columns› needs at least one column"),
        ])?;
        Clause::parse_all(&self.conditions)?;
        self.read.check()
    }
}

impl Default for QueryOptions {
    fn default() -> Self {
        Self::new(Region::Everywhere)
    }
}
