//! Removes the rows that a query would return, in one commit.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use super::criteria::{Criteria, Terms};
use super::erase::Removal;
use super::job::Job;
use super::revision::Reviser;
use crate::areas::{Areas, Coverage};
use crate::columnar::owned_names;
use crate::error::{Error, Result, refuse_any};
use crate::expr::Clause;
use crate::input::parse_conditions;
use crate::parallel;
use crate::runtime::Runtime;
use crate::scan::{ScanRequest, StoreScan};
use crate::storage::Location;
use crate::store::{CommitKind, Partition, Snapshot, StoreInfo, Transaction};

/// Which rows to delete. It must have areas, conditions or both.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DeleteOptions {
    /// Where the points must lie. Default: anywhere, or nowhere.
    pub areas: Option<Areas>,
    /// Take the rows that no area holds, in place of those that one does.
    pub invert: bool,
    /// Conditions that the rows must all meet, such as `device in @opted-out.txt`.
    pub conditions: Vec<String>,
    /// The IANA zone of times that are typed with no offset. Default: UTC.
    pub timezone: Option<String>,
    /// Of the conditions' lists, if it is not UTF-8.
    pub encoding: Option<String>,
    /// Only count, and change nothing.
    pub dry_run: bool,
}

/// What a deletion did, or would do. It serialises as the JSON of `pointsieve delete`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DeleteSummary {
    /// The store as it now is.
    #[serde(flatten)]
    pub store: StoreInfo,
    /// The rows that matched.
    pub rows_deleted: u64,
    /// The partitions that were written again without them.
    pub partitions_rewritten: u64,
    /// The partitions that had no other rows.
    pub partitions_dropped: u64,
    /// Whether nothing was changed, on request.
    pub dry_run: bool,
    /// The time that it took.
    pub seconds: f64,
}

/// Removes rows from a store, all at once or not at all. Old files hold them until a [`vacuum`](crate::vacuum).
pub fn delete(store: impl AsRef<Path>, options: &DeleteOptions, runtime: &Runtime) -> Result<DeleteSummary> {
    let start = Instant::now();
    let coverage = options.areas.as_ref().map_or(Coverage::Everything, |areas| areas.0.coverage);
    let selects_nothing = "say which rows to delete, with ‹polygons›, ‹bbox› or ‹conditions›";
    let can_invert = matches!(coverage, Coverage::Shapes | Coverage::Boxes);
    refuse_any(&[
        (coverage == Coverage::Everything && options.conditions.is_empty(), selects_nothing),
        (options.invert && !can_invert, "‹unmatched=Only› needs ‹polygons› or ‹bbox›"),
    ])?;
    runtime.check()?;
    let root = Location::new(store, runtime)?;
    let store = Snapshot::require(&root, None, &*runtime.observer)?;
    let DeleteOptions { conditions, encoding, timezone, invert, dry_run, .. } = options.clone();
    let formula = parse_conditions(&conditions, &owned_names(store.schema()), encoding.as_deref(), runtime)?;
    // An export that has come out empty would take every row with it.
    let no_areas = "there are no areas, so ‹unmatched=Only› would delete every row; check the polygons";
    let is_empty_list = |clause: &&Clause| clause.is_negated && clause.list.is_some() && clause.values.is_empty();
    refuse_any(&[
        (invert && options.areas.iter().any(|areas| areas.0.shapes.is_empty()), no_areas),
        (formula.tests().iter().any(is_empty_list), "\"not in\" an empty list would delete every row; check the list"),
    ])?;
    let mut criteria = Criteria::anywhere(Terms { formula, timezone, invert });
    criteria.areas = options.areas.as_ref().map_or(criteria.areas, |areas| areas.0.clone());
    let request = criteria.request(&store, runtime)?;
    let warnings =
        request.condition.warnings().into_iter().chain(criteria.areas.warning_if_apart(store.extent().bounds));
    warnings.for_each(|warning| runtime.observer.warn(&warning));

    let (store, removal) = match dry_run {
        true => (store.info(), count(&store, &request)?),
        false => commit(&root, &criteria, runtime)?,
    };
    Ok(DeleteSummary {
        store,
        rows_deleted: removal.rows,
        partitions_rewritten: removal.rewritten,
        partitions_dropped: removal.dropped,
        dry_run,
        seconds: start.elapsed().as_secs_f64(),
    })
}

/// What deleting the request's rows would come to.
pub(super) fn count(store: &Snapshot, request: &ScanRequest) -> Result<Removal> {
    let scan = StoreScan::new(store, request)?;
    let look = |partition: Result<Arc<Partition>>| {
        let partition = partition?;
        let rows = scan.mark(&partition)?.rows;
        Ok(Removal::of_partition(rows, rows < partition.summary.extent.rows))
    };
    let mut removal = Removal::default();
    parallel::map_in_order(scan.workers, scan.candidates(), look, |more| {
        removal.add(more);
        Ok(())
    })?;
    Ok(removal)
}

fn commit(root: &Location, criteria: &Criteria, runtime: &Runtime) -> Result<(StoreInfo, Removal)> {
    let transaction = Transaction::begin(root)?;
    transaction.refuse_orphans()?;
    transaction.clear_up_after_others(runtime)?;
    // It is never resumed: the digest in its plan would be a record of the condition's values.
    let job = Job::resume_or_begin(&transaction, String::new(), runtime)?;
    let mut reviser = Reviser::new(&job, &transaction, criteria);
    let manifest = job.carry_out(&transaction, || {
        transaction.commit(&job.writer, &job.spills, CommitKind::Delete, |latest| {
            reviser.apply(latest.ok_or_else(|| Error::overtaken(root, "meanwhile, the store has been removed"))?)
        })
    })?;
    Ok((Snapshot::new(transaction.layout.clone(), manifest)?.info(), reviser.removal))
}
