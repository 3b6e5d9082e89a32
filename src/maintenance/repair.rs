//! Commits again what lost manifests had: from the copy of the latest, or else from the finished segments' own files.

use std::collections::HashSet;

use super::verify::{Verdict, verify_version};
use crate::build;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::Runtime;
use crate::storage::{Location, unique_id};
use crate::store::{
    Change, CommitKind, Extent, Inputs, Layout, Lineage, Manifest, Recovered, Segment, Snapshot, Transaction,
    is_rewritten, writer_of,
};

/// `None` if there is nothing to repair.
pub fn repair(root: &Location, runtime: &Runtime) -> Result<Option<Verdict>> {
    while Layout::new(root.clone()).is_begun()? {
        let transaction = Transaction::begin(root)?;
        let Transaction { layout, loss, .. } = &transaction;
        let is_damaged = transaction.version > 0 && transaction.manifest.is_none();
        if loss.is_empty() && !is_damaged {
            break;
        }
        let lineage = layout.lineage(transaction.last_version())?;
        if lineage.base.is_none() && loss.orphans.is_empty() {
            break;
        }
        // Whoever looks for a segment's manifest starts at the number in its name.
        let version = loss.orphans.iter().map(|orphan| orphan.number).fold(transaction.last_version() + 1, u64::max);
        let mut manifest = adopt(&transaction, &lineage, runtime)?;
        let has_restore = lineage.commits.iter().any(|commit| commit.restored.is_some());
        if has_restore || loss.orphans.iter().any(|orphan| is_rewritten(&orphan.id)) {
            manifest.vacuum_due = Some(version);
        }
        if has_restore && lineage.commits.last().is_some_and(|last| last.rows != manifest.rows()) {
            let problem = "a lost commit restored an earlier version, which the files that are left do not tell";
            return Err(ErrorKind::LostManifest.in_store(root, problem, "put the lost manifests back from a copy"));
        }
        let verdict = verify_version(&Snapshot::new(layout.clone(), manifest.clone())?, runtime)?;
        if !verdict.ok {
            runtime.observer.warn("no segment is adopted, since the store would not be sound");
            return Ok(Some(Verdict {
                unaccounted_sets: loss.orphans.len() as u64,
                lost_version: loss.version,
                ..verdict
            }));
        }
        if transaction.commit_as(version, &manifest)? {
            transaction.warn_of_upgrade(runtime);
            let adopted = loss.orphans.iter().filter(|orphan| manifest.has_segment(&orphan.id));
            return Ok(Some(Verdict { adopted_sets: adopted.count() as u64, ..verdict }));
        }
    }
    Ok(None)
}

/// Repeats the commits that are lost.
fn adopt(Transaction { layout, loss, .. }: &Transaction, lineage: &Lineage, runtime: &Runtime) -> Result<Manifest> {
    let base = lineage.base.clone();
    let is_settled = |writer: &str| {
        base.iter().any(|base| base.accounts_for(writer)) || lineage.others.iter().any(|other| other == writer)
    };
    let orphans: Vec<_> = loss.orphans.iter().filter(|orphan| !is_settled(writer_of(&orphan.id))).collect();
    let mut segments = Vec::new();
    for segment in base.iter().flat_map(|base| &base.segments) {
        let alone = Manifest { segments: vec![segment.clone()], ..base.clone().unwrap_or_default() };
        // A lost commit may have superseded it, and a vacuum removed it.
        let inputs = Snapshot::new(layout.clone(), alone)?.inputs();
        let inputs = inputs.or_else(|error| if error.may_pass() { Err(error) } else { Ok(Inputs::default()) })?;
        segments.push((segment.clone(), inputs));
    }
    // A segment that a deletion has rewritten may have lost its index to a vacuum, and not its partitions.
    let read: Vec<_> = orphans.iter().map(|orphan| Recovered::read(layout, orphan)).collect();
    let inputs = segments.iter().map(|(_, inputs)| inputs).chain(read.iter().flatten().map(|segment| &segment.inputs));
    let superseded: HashSet<_> = inputs.flat_map(|inputs| inputs.replaces.iter().flatten()).cloned().collect();
    let mut found = Vec::new();
    for (orphan, recovered) in orphans.iter().zip(read) {
        if superseded.contains(&orphan.id) && !recovered.as_ref().is_err_and(Error::may_pass) {
            continue;
        }
        let recovered = recovered?;
        let replaced = replaced_by(&recovered, &segments);
        let place = segments.iter().position(|(segment, _)| replaced.contains(&segment.id)).unwrap_or(segments.len());
        segments.retain(|(segment, _)| !replaced.contains(&segment.id));
        segments.insert(place, (recovered.segment.clone(), recovered.inputs.clone()));
        found.push(recovered);
    }

    let place = |segment: &Segment| segments.iter().position(|(kept, _)| kept.id == segment.id);
    let mut manifest = base.clone().filter(|base| base.segments.iter().any(|segment| place(segment).is_some()));
    manifest.iter_mut().for_each(|manifest| manifest.segments.retain(|segment| place(segment).is_some()));
    let copy = layout.copied_manifest();
    // A segment with no rows tells nothing of the store's settings.
    found.sort_by_key(|recovered| recovered.segment.is_tombstone());
    for recovered in found.into_iter().filter(|recovered| place(&recovered.segment).is_some()) {
        let inputs = if recovered.inputs.repeats { Inputs::default() } else { recovered.inputs.clone() };
        let own = recovered.manifest(layout, manifest.as_ref().or(base.as_ref()).or(copy.as_ref()), runtime)?;
        let misfit = |error: Error| {
            let misfits = "has other settings or columns than the store, or some of the same input";
            let problem = format!("the segment of writer {} {misfits}", own.segments[0].id);
            let remedy = "move its index and partitions out of the store, and append the rows that are wanted";
            if error.may_pass() { error } else { ErrorKind::Conflict.in_store(&layout.root, problem, remedy) }
        };
        manifest = Some(match manifest {
            Some(manifest) => build::onto(manifest, &own, &inputs, None, true, &layout.root).map_err(misfit)?,
            None => own.clone(),
        });
    }
    let mut manifest = Manifest { commit: unique_id(), read_as: None, ..manifest.unwrap_or_default() };
    manifest.segments.sort_by_key(place);
    // The files do not tell how they were read.
    if let Some(copy) = copy.filter(|copy| copy.segments.iter().any(|segment| manifest.has_segment(&segment.id))) {
        manifest.vacuum_due = copy.vacuum_due;
        manifest = Manifest {
            remembered: copy.remembered,
            time: copy.time,
            time_question: copy.time_question,
            no_time: copy.no_time,
            doubles: copy.doubles,
            no_delta: copy.no_delta,
            device: copy.device,
            ..manifest
        };
    }
    manifest.rules = lineage.rules(layout)?;
    manifest.change =
        Some(Change::between(CommitKind::Repair, base.as_ref().map_or(0, Manifest::rows), manifest.rows()));
    let writers = loss.orphans.iter().map(|orphan| writer_of(&orphan.id).to_owned());
    let given_up = writers.filter(|writer| !manifest.has_files_of(writer));
    manifest.abandoned = base.into_iter().flat_map(|base| base.abandoned).chain(given_up).collect();
    Ok(manifest)
}

/// The ids of those segments whose rows a later segment has too, or has replaced.
fn replaced_by(later: &Recovered, segments: &[(Segment, Inputs)]) -> Vec<String> {
    let is_carried = |(_, inputs): &(Segment, Inputs)| {
        inputs.files.iter().all(|(file, fingerprint)| later.inputs.files.get(file) == Some(fingerprint))
            && inputs.batches.is_subset(&later.inputs.batches)
    };
    // An append never repeats an input unasked, and all but the segments of release 0.1 record what they replace.
    let is_repeated =
        |segment: &&(Segment, Inputs)| segment.1.files.len() + segment.1.batches.len() > 0 && is_carried(segment);
    let repeated = segments.iter().filter(|_| later.inputs.replaces.is_none()).filter(is_repeated);
    // Release 0.1 did not record what a compaction merged, but the inputs, rows and boxes of neighbours add up.
    let adds_up = |merged: &&[(Segment, Inputs)]| {
        later.inputs.replaces.is_none()
            && merged.iter().all(is_carried)
            && merged.iter().map(|(segment, _)| segment.extent()).sum::<Extent>() == later.segment.extent()
    };
    let merged = (2..=segments.len()).find_map(|count| segments.windows(count).find(adds_up)).unwrap_or_default();
    let recorded = later.inputs.replaces.iter().flatten();
    repeated.chain(merged).map(|(segment, _)| &segment.id).chain(recorded).cloned().collect()
}
