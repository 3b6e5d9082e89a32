use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::*;
use crate::build::{BuildOptions, build};
use crate::output::WriteOptions;
use crate::query::{Query, QueryOptions};
use crate::storage::faulty::{Failure, Faults};
use crate::store::Store;

/// The rows in their stored order; `None` if there is no store.
fn contents(store: &Path) -> Option<String> {
    contents_at(store, None)
}

pub fn contents_at(store: &Path, at_version: Option<u64>) -> Option<String> {
    let runtime = Runtime::default();
    let result = store.with_extension("csv");
    Store::open(store, &runtime).ok()?;
    assert!(verify(store, &Default::default(), &runtime).unwrap().ok);
    let output = WriteOptions { path: Some(result.clone()), ..Default::default() };
    Query::new(&[store], &QueryOptions { at_version, ..Default::default() }, &runtime).unwrap().write(&output).unwrap();
    fs::read_to_string(result).ok()
}

pub fn copy_tree(from: &Path, to: &Path) {
    for entry in fs::read_dir(from).into_iter().flatten().map(Result::unwrap) {
        fs::create_dir_all(to).unwrap();
        match entry.path().is_dir() {
            true => copy_tree(&entry.path(), &to.join(entry.file_name())),
            false => fs::hard_link(entry.path(), to.join(entry.file_name())).unwrap(),
        }
    }
}

#[test]
fn a_fault_at_any_storage_call_leaves_the_old_store_or_the_new_and_a_rerun_completes_it() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second, before, store] = ["1.csv", "2.csv", "before", "store"].map(|name| folder.path().join(name));
    let padding = " ".repeat(140_000);
    fs::write(&first, format!("lon,lat\n5,5\n1,1\n3,3\n{padding}")).unwrap();
    fs::write(&second, "lon,lat,name\n4,4,a\n2,2,b\n6,6,c\n").unwrap();
    let options = |append, overwrite| BuildOptions { append, overwrite, partition_rows: Some(2), ..Default::default() };
    type Step<'a> = &'a dyn Fn(&Runtime) -> Result<()>;
    let steps: [Step; 4] = [
        &|runtime| build(&[&first], &store, &options(false, false), runtime).map(drop),
        &|runtime| build(&[&second], &store, &options(true, false), runtime).map(drop),
        &|runtime| compact(&store, &CompactOptions::default(), runtime).map(drop),
        &|runtime| build(&[&first], &store, &options(false, true), runtime).map(drop),
    ];
    // With memory to spare, the rows would never be spilled.
    let sound = Runtime { threads: 1, memory: 1 << 20, ..Runtime::default() }.silenced();
    for (number, step) in steps.iter().enumerate() {
        let attempt = |at: usize, failure: Failure| {
            let _ = fs::remove_dir_all(&store);
            copy_tree(&before, &store);
            let faults = Arc::new(Faults::new(at, failure));
            (step(&Runtime { faults: Some(faults.clone()), ..sound.clone() }), faults.calls.load(SeqCst))
        };
        let old = contents(&before);
        let calls = attempt(usize::MAX, Failure::Refusal).1;
        let new = contents(&store);
        assert!(calls > 50 && new.is_some() && new != old);
        let failures = [Failure::Refusal, Failure::LostReply, Failure::Death];
        let tried = super::model_tests::some_of(calls, &mut fastrand::Rng::with_seed(number as u64));
        for (at, failure) in tried.into_iter().flat_map(|at| failures.map(|failure| (at, failure))) {
            let outcome = attempt(at, failure).0;
            let case = format!("step {number}, {failure:?} at {at}");
            let now = contents(&store);
            assert!(now == new || (now == old && outcome.is_err()), "{case}");
            if outcome.is_err() {
                step(&sound).unwrap_or_else(|error| panic!("{case}: {error}"));
            }
            vacuum(&store, &VacuumOptions { older_than: std::time::Duration::ZERO }, &sound).unwrap();
            assert_eq!(contents(&store), new, "{case}");
            let opened = Store::open(&store, &sound).unwrap();
            let files = opened.files().unwrap().len() + opened.snapshot.manifest.segments.len();
            assert_eq!(opened.snapshot.layout.written_files().unwrap().len(), files, "{case}");
        }
        attempt(usize::MAX, Failure::Refusal).0.unwrap();
        let _ = fs::remove_dir_all(&before);
        fs::rename(&store, &before).unwrap();
    }
}
