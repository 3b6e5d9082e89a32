//! Checks a store, and takes back the finished sets whose manifests are lost.

use std::collections::HashSet;
use std::path::Path;

use super::append;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::Runtime;
use crate::storage::{Location, unique_id};
use crate::store::{
    self, Change, CommitKind, Extent, Inputs, Manifest, Recovered, Set, Snapshot, Transaction, Verdict, is_revision,
    writer_of,
};

/// What a [`verify`] may do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// Adopt the finished sets that no manifest accounts for, if the store is then sound.
    pub repair: bool,
}

/// As [`Store::verify`](crate::Store::verify), also for a store whose manifests are lost or damaged.
pub fn verify(store: impl AsRef<Path>, options: &VerifyOptions, runtime: &Runtime) -> Result<Verdict> {
    runtime.check()?;
    let root = Location::new(store, runtime)?;
    while options.repair && store::Layout::new(root.clone()).is_begun()? {
        let transaction = Transaction::begin(&root)?;
        let Some(last) = transaction.orphans.last() else { break };
        // Whoever looks for a set's manifest starts at the number in its name.
        let version = last.number.max(transaction.version + 1);
        let mut manifest = adopt(&transaction, runtime)?;
        if transaction.orphans.iter().any(|orphan| is_revision(&orphan.id)) {
            manifest.vacuum_due = Some(version);
        }
        let verdict = Snapshot::new(transaction.layout.clone(), manifest.clone())?.verify(runtime)?;
        if !verdict.ok {
            runtime.observer.warn("no set is adopted, since the store would not be sound");
            return Ok(Verdict { unaccounted_sets: transaction.orphans.len() as u64, ..verdict });
        }
        if transaction.commit_as(version, &manifest)? {
            transaction.warn_of_upgrade(runtime);
            let adopted = transaction.orphans.iter().filter(|orphan| manifest.has_set(&orphan.id));
            return Ok(Verdict { adopted_sets: adopted.count() as u64, ..verdict });
        }
    }
    store::verify_folder(&root, runtime)
}

/// Repeats the commits that are lost.
fn adopt(Transaction { layout, orphans, .. }: &Transaction, runtime: &Runtime) -> Result<Manifest> {
    let base = layout.last_sound_manifest()?.map(|(_, manifest)| manifest);
    let mut sets = Vec::new();
    for set in base.iter().flat_map(|base| &base.sets) {
        let alone = Manifest { sets: vec![set.clone()], ..base.clone().unwrap_or_default() };
        // A lost commit may have superseded it, and a vacuum removed it.
        let inputs = Snapshot::new(layout.clone(), alone)?.inputs();
        let inputs = inputs.or_else(|error| if error.may_pass() { Err(error) } else { Ok(Inputs::default()) })?;
        sets.push((set.clone(), inputs));
    }
    // A set that a deletion has revised may have lost its index to a vacuum, and not its partitions.
    let read: Vec<_> = orphans.iter().map(|orphan| Recovered::read(layout, orphan)).collect();
    let inputs = sets.iter().map(|(_, inputs)| inputs).chain(read.iter().flatten().map(|set| &set.inputs));
    let superseded: HashSet<_> = inputs.flat_map(|inputs| inputs.replaces.iter().flatten()).cloned().collect();
    let mut found = Vec::new();
    for (orphan, recovered) in orphans.iter().zip(read) {
        if superseded.contains(&orphan.id) && !recovered.as_ref().is_err_and(Error::may_pass) {
            continue;
        }
        let recovered = recovered?;
        let replaced = replaced_by(&recovered, &sets);
        let place = sets.iter().position(|(set, _)| replaced.contains(&set.id)).unwrap_or(sets.len());
        sets.retain(|(set, _)| !replaced.contains(&set.id));
        sets.insert(place, (recovered.set.clone(), recovered.inputs.clone()));
        found.push(recovered);
    }

    let place = |set: &Set| sets.iter().position(|(kept, _)| kept.id == set.id);
    let mut manifest = base.clone().filter(|base| base.sets.iter().any(|set| place(set).is_some()));
    manifest.iter_mut().for_each(|manifest| manifest.sets.retain(|set| place(set).is_some()));
    let copy = layout.copied_manifest();
    // A set with no rows tells nothing of the store's settings.
    found.sort_by_key(|recovered| recovered.set.is_tombstone());
    for recovered in found.into_iter().filter(|recovered| place(&recovered.set).is_some()) {
        let inputs = if recovered.inputs.repeats { Inputs::default() } else { recovered.inputs.clone() };
        let own = recovered.manifest(layout, manifest.as_ref().or(base.as_ref()).or(copy.as_ref()), runtime)?;
        let misfit = |error: Error| {
            let misfits = "has other settings or columns than the store, or some of the same input";
            let problem = format!("the set of writer {} {misfits}", own.sets[0].id);
            let remedy = "move its index and partitions out of the store, and append the rows that are wanted";
            if error.may_pass() { error } else { ErrorKind::Conflict.in_store(&layout.root, problem, remedy) }
        };
        manifest = Some(match manifest {
            Some(manifest) => append::onto(manifest, &own, &inputs, None, true, &layout.root).map_err(misfit)?,
            None => own.clone(),
        });
    }
    let mut manifest = Manifest { commit: unique_id(), ..manifest.unwrap_or_default() };
    manifest.sets.sort_by_key(place);
    // The files do not tell how they were read.
    if let Some(copy) = copy.filter(|copy| copy.sets.iter().any(|set| manifest.has_set(&set.id))) {
        manifest.vacuum_due = copy.vacuum_due;
        manifest = Manifest { remembered: copy.remembered, time: copy.time, no_time: copy.no_time, ..manifest };
    }
    manifest.change =
        Some(Change::between(CommitKind::Repair, base.as_ref().map_or(0, Manifest::rows), manifest.rows()));
    let writers = orphans.iter().map(|orphan| writer_of(&orphan.id).to_owned());
    let given_up = writers.filter(|writer| !manifest.has_files_of(writer));
    manifest.abandoned = base.into_iter().flat_map(|base| base.abandoned).chain(given_up).collect();
    Ok(manifest)
}

/// The ids of those sets whose rows a later set has too, or has replaced.
fn replaced_by(later: &Recovered, sets: &[(Set, Inputs)]) -> Vec<String> {
    let is_carried = |(_, inputs): &(Set, Inputs)| {
        inputs.files.iter().all(|(file, fingerprint)| later.inputs.files.get(file) == Some(fingerprint))
            && inputs.batches.is_subset(&later.inputs.batches)
    };
    // An append never repeats an input unasked, and all but the sets of release 0.1 record what they replace.
    let is_repeated = |set: &&(Set, Inputs)| set.1.files.len() + set.1.batches.len() > 0 && is_carried(set);
    let repeated = sets.iter().filter(|_| later.inputs.replaces.is_none()).filter(is_repeated);
    // Release 0.1 did not record what a compaction merged, but the inputs, rows and boxes of neighbours add up.
    let adds_up = |merged: &&[(Set, Inputs)]| {
        later.inputs.replaces.is_none()
            && merged.iter().all(is_carried)
            && merged.iter().map(|(set, _)| set.extent()).sum::<Extent>() == later.set.extent()
    };
    let merged = (2..=sets.len()).find_map(|count| sets.windows(count).find(adds_up)).unwrap_or_default();
    let recorded = later.inputs.replaces.iter().flatten();
    repeated.chain(merged).map(|(set, _)| &set.id).chain(recorded).cloned().collect()
}
