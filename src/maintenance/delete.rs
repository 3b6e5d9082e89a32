//! Removes the rows that a query would return, in one commit.

use std::path::Path;

use std::time::Instant;

use serde::Serialize;

use super::standing::{Standing, listed_and_matched};
use super::{commit, fresh_job};
use crate::areas::{Areas, Coverage};
use crate::arrays::owned_names;
use crate::erase::{self, Criteria, Removal, Rewriter};
use crate::error::{Error, Result, refuse_any};
use crate::expr::Predicate;
use crate::input::TextParser;
use crate::runtime::Runtime;
use crate::storage::Location;
use crate::store::{CommitKind, Manifest, Snapshot, StoreInfo, Transaction};

const EMPTIES: &str = "that would delete every row";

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
    /// The IANA zone of the store's clocks that have none.
    pub input_timezone: Option<String>,
    /// Of the conditions' lists, if it is not UTF-8.
    pub encoding: Option<String>,
    /// Remove only what is there. By default, a deletion by device alone also keeps those devices out of later builds.
    pub once: bool,
    /// Keep all that it selects out of later builds, whatever it selects by.
    pub standing: bool,
    /// The store's device column, where its name does not tell. The store remembers it.
    pub device: Option<String>,
    /// Go on past what a query would warn of, and even if no row would be left.
    pub force: bool,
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
    /// The values in the conditions' lists and, for a device, in the conditions themselves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listed_values: Option<u64>,
    /// Of those, the ones that a deleted row had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matched_values: Option<u64>,
    /// Whether later builds leave such rows out.
    pub standing: bool,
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
        (options.once && options.standing, "give either ‹once› or ‹standing›"),
        (options.invert && !can_invert, "‹unmatched=Only› needs ‹polygons› or ‹bbox›"),
    ])?;
    runtime.check()?;
    let root = Location::new(store, runtime)?;
    let store = Snapshot::require(&root, None)?;
    let DeleteOptions { conditions, encoding, timezone, input_timezone, invert, dry_run, force, .. } = options.clone();
    let (condition, mut warnings) =
        TextParser { columns: owned_names(store.schema()), encoding: encoding.as_deref(), runtime }
            .condition_and_slips(&conditions)?;
    // An export that has come out empty would take every row with it.
    let no_areas = "there are no areas, so ‹unmatched=Only› would delete every row; check the polygons";
    let is_empty_list =
        |predicate: &&Predicate| predicate.is_negated && predicate.list.is_some() && predicate.values.is_empty();
    refuse_any(&[
        (!force && invert && options.areas.iter().any(|areas| areas.0.shapes.is_empty()), no_areas),
        (
            !force && condition.tests().iter().any(is_empty_list),
            "\"not in\" an empty list would delete every row; check the list",
        ),
    ])?;
    warnings.extend(condition.warnings_of_empty_lists());
    let mut criteria = Criteria {
        timezone,
        input_timezone,
        invert,
        id_column: options.device.clone(),
        ..Criteria::anywhere(condition)
    };
    criteria.areas = options.areas.as_ref().map_or(criteria.areas, |areas| areas.0.clone());
    let request = criteria.request(&store, runtime)?;
    warnings
        .extend(request.filter.warnings().into_iter().chain(criteria.areas.warning_if_apart(store.extent().bounds)));
    // Those of the areas have been told as they were read.
    let goes_on = force || dry_run;
    warnings.extend(criteria.areas.warnings.iter().filter(|_| !goes_on).cloned());
    runtime.stop_at(&warnings, &root, goes_on)?;
    let standing = Standing::of(options, &mut criteria, &request, &store)?;

    let (store, removal) = if dry_run {
        let removal = erase::count(&store, &request, &criteria.watched)?;
        if !force && removal.rows > 0 && removal.rows == store.extent().rows {
            runtime.observer.warn(&format!("{EMPTIES}, which takes ‹force›"));
        }
        (store, removal)
    } else {
        carry_out(&root, &criteria, &standing, force, runtime)?
    };
    standing.note(&criteria, &request).filter(|_| !options.once).inspect(|note| runtime.observer.note(note));
    let (listed_values, matched_values) = listed_and_matched(&criteria, &removal).unzip();
    Ok(DeleteSummary {
        store: store.info(),
        rows_deleted: removal.rows,
        partitions_rewritten: removal.rewritten,
        partitions_dropped: removal.dropped,
        listed_values,
        matched_values,
        standing: standing.stands(),
        dry_run,
        seconds: start.elapsed().as_secs_f64(),
    })
}

fn carry_out(
    root: &Location,
    criteria: &Criteria,
    standing: &Standing,
    force: bool,
    runtime: &Runtime,
) -> Result<(Snapshot, Removal)> {
    let transaction = Transaction::begin(root)?;
    let job = fresh_job(&transaction, runtime)?;
    let mut rewriter = Rewriter::new(&job, &transaction, criteria);
    let store = commit(&transaction, &job, CommitKind::Delete, |latest| {
        let next = rewriter.apply(Manifest::clone(&latest.manifest))?;
        if !force && rewriter.removal.rows > 0 && next.rows() == 0 {
            return Err(Error::doubtful(root, EMPTIES, "check the conditions and the areas"));
        }
        standing.apply(next, criteria, &rewriter.removal, &job.layout, &job.writer)
    })?;
    Ok((store, rewriter.removal))
}
