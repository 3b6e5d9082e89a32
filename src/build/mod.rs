//! Sorts files of points into a store: runs, then ranges, then a commit.

mod append;
mod delivery;
mod filter;
mod intake;
mod options;
mod ranges;
mod remembered;
mod replace;
mod resume;
mod rules;
mod runs;
pub mod sizes;
pub mod slices;
mod target;
mod widening;

use std::path::Path;
use std::time::Instant;

use arrow_schema::Schema;

pub use append::onto;
pub use options::{BuildOptions, BuildSummary};
pub use ranges::{DistinctTask, MergeTask, RangeTask, write_segment};
pub use runs::RunTask;
pub use target::Target;

use crate::arrays::names;
use crate::erase::{Criteria, Rewriter};
use crate::error::{Error, ErrorKind, Result};
use crate::geometry::earth;
use crate::input::{Limits, PointFiles};
use crate::job::{self, Job};
use crate::roles::find_device;
use crate::runtime::Runtime;
use crate::sort::Run;
use crate::storage::Location;
use crate::store::{CommitKind, Manifest, Plan, RuleKind, Segment, Snapshot, StoreColumns, Transaction, writer_of};
use crate::words::quoted;
use filter::RowFilter;
use intake::Intake;
use rules::BuildRules;
use runs::{Keying, Spilled};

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
        transaction.refuse_loss()?;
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
    if options.conditions.extract_if(.., |condition| condition.trim().is_empty()).count() > 0 && base.is_some() {
        runtime
            .observer
            .warn("an empty ‹conditions› does nothing; the store's own are lifted by pointsieve exclusions");
    }
    let options = &options;
    let base = base.as_ref();
    let first_input = inputs.first().map(AsRef::as_ref);
    let mut intake = Intake::find(inputs, options, kept, runtime)?;
    if options.append {
        intake.skip(&base.map(Snapshot::inputs).transpose()?.unwrap_or_default(), runtime)?;
    }
    transaction.clear_up_after_others(runtime)?;
    let finished =
        |summary| BuildSummary { skipped_files: intake.skipped, seconds: start.elapsed().as_secs_f64(), ..summary };
    let unchanged = || {
        transaction.layout.publish_log(&*runtime.observer)?;
        Ok(finished(BuildSummary { store: transaction.snapshot()?.info(), ..BuildSummary::default() }))
    };
    if intake.files.is_empty() {
        return unchanged();
    }

    let mut rules = BuildRules::of_store(&transaction, base)?;
    let mut inputs = remembered::open(&intake, kept, rules.need_types() || !options.conditions.is_empty(), runtime)?;
    prepare(&mut inputs, options, base, transaction.version > 0)?;
    rules.complete(options, &inputs, base, runtime)?;
    let replaced = replace::criteria(options, base, &inputs, &mut rules.slips, runtime)?;
    runtime.stop_at(&rules.slips, inputs.first(), options.force)?;

    let schema = base.map(|base| (&base.manifest.schema, &base.manifest.empty, kept));
    // As with a deletion, the digest would be a record of the condition's values.
    let files = intake.description().filter(|_| options.replacing.is_empty());
    let work = files.map(|_| format!("{options:?} {schema:?} {first_input:?} {}", rules.digest()));
    let (files, input_bytes) = (files.unwrap_or(0), inputs.readable_bytes());
    let digest = job::digest(&transaction, work, runtime)?;
    if !digest.is_empty()
        && transaction.committed_plans().any(|(_, plan)| (&plan.digest, plan.files) == (&digest, files))
    {
        return unchanged();
    } else if is_in_the_way {
        return in_the_way();
    }
    let mut job = Job::resume_or_begin(&transaction, Plan { digest, files, input_bytes, ..Plan::default() }, runtime)?;
    if std::mem::replace(&mut job.plan.files, files) != files {
        resume::keep_only_runs(&mut job, &transaction)?;
    }
    job.sort_in_memory_if_small(intake.bytes().unwrap_or(u64::MAX));
    inputs.run_with(&job.runtime);
    Build { job, transaction: &transaction, base, options, intake: &intake, inputs, rules, replaced }
        .run()
        .map(finished)
}

/// Tells the inputs what they are to join, and what is to stop them.
fn prepare(inputs: &mut PointFiles, options: &BuildOptions, base: Option<&Snapshot>, has_store: bool) -> Result<()> {
    let is_far_south = |base: &Snapshot| base.extent().bounds.north < earth::FAR_SOUTH;
    let refuses_misread = !options.force && has_store && !base.is_some_and(is_far_south);
    inputs.limits = Limits { rejects: Some(options.max_rejects), refuses_misread };
    let Some(base) = base else { return Ok(()) };
    let typed = base.schema().fields().iter().filter(|field| !base.manifest.empty.contains(field.name()));
    inputs.store_columns = Some(Schema::new(typed.cloned().collect::<Vec<_>>()).into());
    inputs.adopt_roles(base.schema(), base.device(), base.time())
}

struct Build<'a> {
    job: Job,
    transaction: &'a Transaction,
    /// The store that is being appended to.
    base: Option<&'a Snapshot>,
    options: &'a BuildOptions,
    intake: &'a Intake,
    inputs: PointFiles,
    rules: BuildRules,
    replaced: Option<Criteria>,
}

impl Build<'_> {
    fn run(&self) -> Result<BuildSummary> {
        let Self { job, transaction, options, intake, inputs, rules, replaced, .. } = self;
        let filter = RowFilter::new(&rules.all, rules.own, inputs, self.base, job)?;
        job.runtime.stop_at(&filter.warnings(rules.own), inputs.first(), options.force)?;
        let keying =
            Keying { sort: options.sort, decimals: options.decimals, filter, takes_samples: self.base.is_some() };
        let mut rewriter = replaced.as_ref().map(|criteria| Rewriter::new(job, transaction, criteria));
        let mut summary = BuildSummary {
            input_files: inputs.count() as u64,
            empty_files: inputs.empty_files,
            ..BuildSummary::default()
        };
        let manifest = job.carry_out(transaction, || {
            job.runtime.cluster.iter().try_for_each(|_| RowFilter::publish(&rules.all, job))?;
            let spilled = runs::spill(job, inputs, &intake.states(), &keying)?;
            (!options.force).then(|| self.check_input(&spilled)).transpose()?;
            summary.filtered_rows = spilled.left_out.filtered;
            summary.cropped_rows = spilled.left_out.cropped;
            summary.excluded_rows = spilled.left_out.excluded;
            summary.rounded_rows = spilled.rounded_rows;
            summary.rejected_lines = spilled.scanned.rejected_lines;
            summary.runs = spilled.runs.len() as u64;
            let target = self.target(&spilled)?;
            let held =
                intake.inputs(if options.append { Default::default() } else { transaction.segments_so_far()? });
            let rows: u64 = spilled.runs.iter().map(Run::rows).sum();
            let mut recorded = held.clone();
            // A file may be named for a device that has been deleted.
            (summary.excluded_rows > 0).then(|| recorded.hide_names());
            let segments =
                vec![ranges::write_segment(job, &target, spilled.runs, &recorded, options, slices::MIN_SLICES)?];
            summary.duplicate_rows = rows - segments[0].extent().rows;
            let mut ours = Manifest { segments, ..target.manifest };
            summary.added_rows = ours.rows();
            let added = Snapshot::new(job.layout.clone(), ours.clone())?;
            match self.base {
                Some(base) if !options.force => delivery::refuse_other_unit(&ours, inputs, base)?,
                Some(_) => {}
                None => rules.save_own(&mut ours, transaction, &job.writer)?,
            }
            replaced
                .iter()
                .try_for_each(|criteria| replace::check_new_rows(criteria, &added, inputs, options, &job.runtime))?;
            let kind = match options.append {
                true if replaced.is_some() => CommitKind::Replace,
                true => CommitKind::Append,
                false => CommitKind::Overwrite,
            };
            transaction.commit(&job.writer, &job.spills, kind, |latest| {
                latest.iter().try_for_each(|latest| rules.refuse_overtaken(latest, &added, &job.runtime))?;
                summary.is_new_store = latest.is_none();
                match latest {
                    Some(latest) if options.append => {
                        let base = transaction.manifest.as_ref();
                        // What may be widened was decided on the rows that were there then.
                        let may_widen = base
                            .is_some_and(|base| latest.segments.iter().all(|segment| base.has_segment(&segment.id)));
                        let next = append::onto(latest, &ours, &held, base, may_widen, &transaction.layout.root)?;
                        match &mut rewriter {
                            Some(rewriter) => rewriter.apply(next),
                            None => Ok(next),
                        }
                    }
                    latest => self.overwriting(latest.as_ref(), &ours),
                }
            })
        })?;
        if options.overwrite && transaction.version > 0 {
            let note = "the old store's files stay, for any query that is reading them, until pointsieve vacuum";
            job.runtime.observer.note(note);
        }
        if options.append && summary.is_new_store {
            job.runtime
                .observer
                .warn(&format!("there was no store to append to, so {} is a new one", transaction.layout.root));
        }
        let replaced_rows = rewriter.map_or(0, |rewriter| rewriter.removal.rows);
        if let Some(question) = manifest.time_question.as_ref().filter(|_| manifest.time.is_none() && !manifest.no_time)
        {
            let remark = format!(
                "the store has no time, as {}; to give it one, build it with {}",
                question.problem,
                question.remedy()
            );
            if question.has_rival { job.runtime.observer.warn(&remark) } else { job.runtime.observer.note(&remark) }
        }
        let store = Snapshot::new(transaction.layout.clone(), manifest)?.info();
        for (role, column) in [("time", &store.time), ("device", &store.device)] {
            column
                .iter()
                .for_each(|name| job.runtime.observer.note(&format!("taking the {role} from column {}", quoted(name))));
        }
        Ok(BuildSummary { store, replaced_rows, resumed_tasks: job.resumed_tasks(), ..summary })
    }

    fn check_input(&self, Spilled { scanned, samples, runs, .. }: &Spilled) -> Result<()> {
        let Self { inputs, base, job, transaction, options, .. } = self;
        if options.overwrite
            && runs.iter().all(|run| run.rows() == 0)
            && transaction.manifest.iter().any(|old| old.rows() > 0)
        {
            return Err(Error::doubtful(
                inputs.first(),
                "no row is left of it, so the store would be empty",
                "check the input",
            ));
        }
        delivery::refuse_renamed(inputs, scanned, *base)?;
        base.iter().try_for_each(|base| delivery::refuse_swapped(samples, inputs, base, &job.runtime))
    }

    fn target(&self, spilled: &Spilled) -> Result<Target> {
        let inputs = &self.inputs;
        let columns = names(&spilled.scanned.schema);
        if let Some(named) = inputs.device().filter(|_| self.options.read.device.is_some() && self.base.is_none()) {
            crate::arrays::require_column(&columns, named, "‹device›", inputs.first())?;
        }
        let device = inputs.device().or(find_device(&columns)).filter(|device| columns.contains(device));
        let BuildOptions { sort, decimals, doubles, geometry, .. } = self.options.clone();
        let [longitude, latitude] = inputs.position_names().clone();
        let mut own = Manifest {
            doubles,
            commit: self.job.writer.clone(),
            schema: StoreColumns::encode_schema(&spilled.scanned.schema),
            time: spilled.scanned.time.clone().ok(),
            time_question: spilled.scanned.time.clone().err().filter(|question| !question.answers.is_empty()),
            device: device.map(String::from),
            empty: spilled.scanned.empty_columns.clone(),
            remembered: remembered::of(self.options, inputs),
            sort,
            longitude,
            latitude,
            decimals,
            geometry,
            no_time: self.options.no_time,
            no_delta: self.options.no_delta,
            ..Manifest::default()
        };
        own.choose_forms(&spilled.scanned.schema, &spilled.decimal_counts, &spilled.scanned.fine_times);
        match self.base {
            Some(base) => append::target(base, own, &spilled.scanned.fine_times, self.options, inputs),
            None => Ok(Target { manifest: own, appended: None }),
        }
    }

    /// Replaces only the rows that were there when this run began.
    fn overwriting(&self, latest: Option<&Manifest>, ours: &Manifest) -> Result<Manifest> {
        let Transaction { layout, manifest: base, plans, loss, version, .. } = self.transaction;
        let was_there = |segment: &Segment| base.iter().any(|base| base.has_segment(&segment.id));
        if !latest.iter().flat_map(|latest| &latest.segments).all(was_there) {
            let problem = "meanwhile, another writer has committed there, and its rows are kept";
            let remedy = "to replace them too, build again with ‹overwrite›";
            return Err(ErrorKind::Conflict.in_store(&layout.root, problem, remedy));
        }
        // Where there was no store, no query can be reading what earlier builds left, and they cannot commit after this.
        let is_first = *version == 0 && !self.options.append;
        let earlier = plans.iter().map(|(writer, _)| writer).filter(|writer| is_first && **writer != self.job.writer);
        let abandoned = earlier.chain(loss.orphans.iter().map(|orphan| &orphan.id));
        let mut rules = match latest {
            Some(latest) if loss.version.is_none() => latest.rules.clone(),
            _ => self.transaction.rules()?,
        };
        rules.retain(|rule| rule.kind != RuleKind::Build);
        Ok(Manifest {
            rules: [ours.rules.clone(), rules].concat(),
            abandoned: abandoned.map(|id| writer_of(id).into()).collect(),
            ..ours.clone()
        })
    }
}
