//! Sorts files of points into a store: runs, then ranges, then a commit.

mod append;
mod attempt;
mod compact;
mod criteria;
mod delete;
mod erase;
mod filter;
mod intake;
mod job;
mod ranges;
mod remembered;
mod repair;
mod replace;
mod revision;
mod runs;
mod sizes;
mod slices;
mod target;
mod widening;
mod worker;

#[cfg(test)]
mod model_tests;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::time::Instant;

use arrow_schema::Schema;
use serde::Serialize;

pub use compact::{CompactOptions, CompactSummary, compact};
pub use delete::{DeleteOptions, DeleteSummary, delete};
pub use repair::{VerifyOptions, verify};
pub use worker::run_task;

use crate::curve::Sort;
use crate::error::{ErrorKind, Result, refuse_any};
use crate::geometry::BBox;
use crate::input::{PointFiles, ReadOptions};
use crate::runtime::Runtime;
use crate::sort::Run;
use crate::storage::{Location, has_secrets};
use crate::store::{
    CommitKind, MOST_DECIMALS, Manifest, Set, Snapshot, StoreColumns, StoreInfo, Transaction, writer_of,
};
use crate::words::quoted;
use filter::RowFilter;
use intake::Intake;
use job::Job;
use revision::Reviser;
use runs::{Keying, Spilled};
use target::Target;

const REMEMBERED_SECRET: &str =
    "a store remembers ‹conditions›, so they take no URL with a key in it; download the list";

/// How to build a store.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BuildOptions {
    /// The order of the rows.
    pub sort: Sort,
    /// Sort by place alone. By default, the rows of each place are also sliced by their time, if they have one.
    pub no_time: bool,
    /// Replace a store that is already there. Its old files stay until a [`vacuum`](crate::vacuum).
    pub overwrite: bool,
    /// Add to a store that is already there, with its sort and its types. Inputs that it holds are skipped.
    pub append: bool,
    /// With `append`: a name for this input. If the store holds a batch of that name, nothing is added.
    pub batch_id: Option<String>,
    /// With `append`: delete the old rows that meet all these conditions, in the same commit. The new rows must too.
    pub replacing: Vec<String>,
    /// With `append`: take the inputs even if the store has taken them before.
    pub force: bool,
    /// Keep only the rows inside this box. Rows with no position are dropped too.
    pub bbox: Option<BBox>,
    /// Keep only the rows that meet all these conditions, such as `accuracy < 100`.
    pub conditions: Vec<String>,
    /// Keep only the first of the rows of this build that are equal in every column.
    pub drop_duplicates: bool,
    /// The most rows in one Parquet file. Default: from a million up, by the size of the store.
    pub partition_rows: Option<u64>,
    /// The rows in a block, the unit that a query reads or skips. Default: 1,024.
    pub block_rows: Option<u64>,
    /// Round the coordinates to this many decimal places, and store them in far less space.
    pub decimals: Option<u8>,
    /// Add a WKB column, which makes the partitions GeoParquet.
    pub geometry: bool,
    /// How to read the inputs. An append that sets nothing here but `types` or `rejects` reads as the first build did.
    pub read: ReadOptions,
    /// Do not remember the inputs, as for a pipe: they are temporary files, whose names mean nothing.
    pub forget_inputs: bool,
}

impl BuildOptions {
    fn check(&self) -> Result<()> {
        let block_rows = format!("‹block_rows› must be from 1 to {}", sizes::MOST_BLOCK_ROWS);
        let decimals = format!("‹decimals› must be from 0 to {MOST_DECIMALS}; 7 is about a centimetre");
        let is_batch_wrong = self.batch_id.as_ref().is_some_and(|id| id.is_empty() || !self.append);
        refuse_any(&[
            (self.append && self.overwrite, "give either ‹append› or ‹overwrite›"),
            (is_batch_wrong, "‹batch_id› needs ‹append›, and must not be empty"),
            (!self.append && !self.replacing.is_empty(), "‹replacing› needs ‹append›"),
            (self.conditions.iter().any(|condition| has_secrets(condition)), REMEMBERED_SECRET),
            (!self.append && self.force, "‹force› needs ‹append›"),
            (self.partition_rows == Some(0), "‹partition_rows› must be at least 1"),
            (self.block_rows.is_some_and(|rows| !(1..=sizes::MOST_BLOCK_ROWS).contains(&rows)), &block_rows),
            (self.decimals.is_some_and(|decimals| decimals > MOST_DECIMALS), &decimals),
        ])?;
        self.read.check()
    }
}

/// What a build did. It serialises as the JSON of `pointsieve build`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct BuildSummary {
    /// The store as it now is.
    #[serde(flatten)]
    pub store: StoreInfo,
    /// The files that were read.
    pub input_files: u64,
    /// The files that were not, since the store holds them already.
    pub skipped_files: u64,
    /// The files that held nothing, and were passed over.
    pub empty_files: u64,
    /// The rows that this build stored.
    pub added_rows: u64,
    /// The old rows that `replacing` deleted.
    pub replaced_rows: u64,
    /// The rows that were dropped for failing the `conditions`.
    pub filtered_rows: u64,
    /// The rows that were dropped as duplicates.
    pub duplicate_rows: u64,
    /// The rows that were dropped for lying outside the `bbox`.
    pub cropped_rows: u64,
    /// The rows whose position was changed by `decimals`.
    pub rounded_rows: u64,
    /// The malformed lines that were set aside.
    pub rejected_lines: u64,
    /// The sorted runs that were merged.
    pub runs: u64,
    /// The tasks that an earlier, unfinished run had done.
    pub resumed_tasks: u64,
    /// The time that it took.
    pub seconds: f64,
}

/// Sorts `inputs` (files, folders, globs, stores or `-`) into a store.
///
/// The rows appear all at once or not at all, and a failure leaves what was there as it was. Called
/// again after a kill, it does only what is missing.
pub fn build(
    inputs: &[impl AsRef<Path>],
    store: impl AsRef<Path>,
    options: &BuildOptions,
    runtime: &Runtime,
) -> Result<BuildSummary> {
    let start = Instant::now();
    options.check()?;
    runtime.check()?;
    let transaction = Transaction::begin(&Location::new(store, runtime)?)?;
    if !options.overwrite {
        transaction.refuse_orphans()?;
    }
    let is_in_the_way = transaction.version > 0 && !options.append && !options.overwrite;
    let in_the_way = || {
        let remedy = "use ‹append› to add to it or ‹overwrite› to replace it, or choose another folder";
        Err(ErrorKind::AlreadyExists.in_store(&transaction.layout.root, "a store is already there", remedy))
    };
    if is_in_the_way && transaction.committed_plans().next().is_none() {
        return in_the_way();
    }
    let base = (options.append && transaction.version > 0).then(|| transaction.snapshot()).transpose()?;
    let mut options = base.as_ref().map_or_else(|| Ok(options.clone()), |base| append::settle(options, base))?;
    let kept = base.as_ref().and_then(|base| base.manifest.remembered.as_ref());
    remembered::choose_rows(&mut options, kept, runtime);
    let options = &options;
    let mut intake = Intake::find(inputs, options, runtime)?;
    base.iter().try_for_each(|base| intake.skip(&base.inputs()?, runtime))?;
    let schema = base.as_ref().map(|base| (&base.manifest.schema, &base.manifest.empty, kept));
    // As with a deletion, the digest would be a record of the condition's values.
    let work = intake
        .description()
        .filter(|_| options.replacing.is_empty())
        .map(|files| format!("{options:?} {schema:?} {files}"));
    let digest = attempt::digest(&transaction, work, runtime)?;

    let is_done = intake.files.is_empty()
        || (!digest.is_empty() && transaction.committed_plans().any(|(_, plan)| plan.digest == digest));
    transaction.clear_up_after_others(runtime)?;
    let summary = match is_done {
        true => BuildSummary { store: transaction.snapshot()?.info(), ..BuildSummary::default() },
        false if is_in_the_way => return in_the_way(),
        false => {
            let mut job = Job::resume_or_begin(&transaction, digest, runtime)?;
            job.sort_in_memory_if_small(intake.bytes().unwrap_or(u64::MAX));
            Build { job, transaction: &transaction, base: base.as_ref(), options, intake: &intake }.run()?
        }
    };
    Ok(BuildSummary { skipped_files: intake.skipped, seconds: start.elapsed().as_secs_f64(), ..summary })
}

struct Build<'a> {
    job: Job,
    transaction: &'a Transaction,
    /// The store that is being appended to.
    base: Option<&'a Snapshot>,
    options: &'a BuildOptions,
    intake: &'a Intake,
}

impl Build<'_> {
    fn run(&self) -> Result<BuildSummary> {
        let Self { job, transaction, options, intake, .. } = self;
        let inputs = self.open_inputs()?;
        options.bbox.and_then(BBox::warning).inspect(|warning| job.runtime.observer.warn(warning));
        let filter =
            (!options.conditions.is_empty()).then(|| RowFilter::new(options, &inputs, &job.runtime)).transpose()?;
        let keying =
            Keying { sort: options.sort, decimals: options.decimals, crop: options.bbox.map(BBox::parts), filter };
        let replaced = replace::criteria(options, self.base, &inputs, &job.runtime)?;
        let mut reviser = replaced.as_ref().map(|criteria| Reviser::new(job, transaction, criteria));
        let mut summary = BuildSummary {
            input_files: inputs.count() as u64,
            empty_files: inputs.empty_files,
            ..BuildSummary::default()
        };
        let manifest = job.carry_out(transaction, || {
            let spilled = runs::spill(job, &inputs, &keying)?;
            summary.filtered_rows = spilled.filtered_rows;
            summary.cropped_rows = spilled.cropped_rows;
            summary.rounded_rows = spilled.rounded_rows;
            summary.rejected_lines = spilled.survey.rejected_lines;
            summary.runs = spilled.runs.len() as u64;
            let target = self.target(&inputs, &spilled)?;
            let held = intake.inputs(if options.append { Default::default() } else { transaction.sets_so_far()? });
            let rows: u64 = spilled.runs.iter().map(Run::rows).sum();
            let sets = vec![ranges::write_set(job, &target, spilled.runs, &held, options, slices::LEAST_SLICES)?];
            summary.duplicate_rows = rows - sets[0].extent().rows;
            let ours = Manifest { sets, ..target.manifest };
            summary.added_rows = ours.rows();
            if let Some(criteria) = &replaced {
                replace::check_new_rows(
                    criteria,
                    &Snapshot::new(job.layout.clone(), ours.clone())?,
                    &inputs,
                    &job.runtime,
                )?;
            }
            let kind = match options.append {
                true if replaced.is_some() => CommitKind::Replace,
                true => CommitKind::Append,
                false => CommitKind::Overwrite,
            };
            transaction.commit(&job.writer, &job.spills, kind, |latest| match latest {
                Some(latest) if options.append => {
                    let base = transaction.manifest.as_ref();
                    // What may be widened was decided on the rows that were there then.
                    let may_widen = base.is_some_and(|base| latest.sets.iter().all(|set| base.has_set(&set.id)));
                    let next = append::onto(latest, &ours, &held, base, may_widen, &transaction.layout.root)?;
                    match &mut reviser {
                        Some(reviser) => reviser.apply(next),
                        None => Ok(next),
                    }
                }
                latest => self.overwriting(latest.as_ref(), &ours),
            })
        })?;
        if options.overwrite && transaction.version > 0 {
            let note = "the old store's files stay, for any query that is reading them, until pointsieve vacuum";
            job.runtime.observer.note(note);
        }
        let replaced_rows = reviser.map_or(0, |reviser| reviser.removal.rows);
        let store = Snapshot::new(transaction.layout.clone(), manifest)?.info();
        store
            .time
            .iter()
            .for_each(|time| job.runtime.observer.note(&format!("taking the time from column {}", quoted(time))));
        Ok(BuildSummary { store, replaced_rows, resumed_tasks: job.resumed_tasks(), ..summary })
    }

    fn open_inputs(&self) -> Result<PointFiles> {
        let kept = self.base.and_then(|base| base.manifest.remembered.as_ref());
        let mut inputs = remembered::open(self.intake, kept, !self.options.conditions.is_empty(), &self.job.runtime)?;
        inputs.store_columns = self.base.map(|base| {
            let typed = base.schema().fields().iter().filter(|field| !base.manifest.empty.contains(field.name()));
            Schema::new(typed.cloned().collect::<Vec<_>>()).into()
        });
        Ok(inputs)
    }

    fn target(&self, inputs: &PointFiles, spilled: &Spilled) -> Result<Target> {
        let BuildOptions { sort, decimals, geometry, .. } = self.options.clone();
        let [longitude, latitude] = inputs.position_names().clone();
        let own = Manifest {
            commit: self.job.writer.clone(),
            schema: StoreColumns::encode_schema(&spilled.survey.schema),
            time: spilled.survey.time.clone(),
            empty: spilled.survey.empty_columns.clone(),
            remembered: remembered::of(self.options, inputs),
            sort,
            longitude,
            latitude,
            decimals,
            geometry,
            no_time: self.options.no_time,
            ..Manifest::default()
        };
        match self.base {
            Some(base) => append::target(base, own, self.options, inputs),
            None => Ok(Target { manifest: own, appended: None }),
        }
    }

    /// Replaces only the rows that were there when this run began.
    fn overwriting(&self, latest: Option<&Manifest>, ours: &Manifest) -> Result<Manifest> {
        let Transaction { layout, manifest: base, plans, orphans, version, .. } = self.transaction;
        let was_there = |set: &Set| base.iter().any(|base| base.has_set(&set.id));
        if !latest.iter().flat_map(|latest| &latest.sets).all(was_there) {
            let problem = "meanwhile, another writer has committed there, and its rows are kept";
            let remedy = "to replace them too, build again with ‹overwrite›";
            return Err(ErrorKind::Conflict.in_store(&layout.root, problem, remedy));
        }
        // Where there was no store, no query can be reading what earlier builds left, and they cannot commit after this.
        let is_first = *version == 0 && !self.options.append;
        let earlier = plans.iter().map(|(writer, _)| writer).filter(|writer| is_first && **writer != self.job.writer);
        let abandoned = earlier.chain(orphans.iter().map(|orphan| &orphan.id));
        Ok(Manifest { abandoned: abandoned.map(|id| writer_of(id).into()).collect(), ..ours.clone() })
    }
}
