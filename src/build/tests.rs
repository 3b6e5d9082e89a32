use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;
use crate::areas::Region;
use crate::output::WriteOptions;
use crate::query::{Query, QueryOptions};
use crate::runtime::Cluster;
use crate::storage::faulty::{Failure, Faults};
use crate::store::{Store, VacuumOptions, vacuum};

/// The rows in their stored order; `None` if there is no store.
fn contents(store: &Path) -> Option<String> {
    let runtime = Runtime::default();
    let result = store.with_extension("csv");
    assert!(Store::open(store, &runtime).ok()?.verify(&runtime).unwrap().ok);
    let everywhere = QueryOptions::new(Region::BBox(BBox::new(-180.0, -90.0, 180.0, 90.0).unwrap()));
    Query::new(&[store], &everywhere, &runtime)
        .unwrap()
        .write(&WriteOptions { path: Some(result.clone()), ..Default::default() })
        .unwrap();
    fs::read_to_string(result).ok()
}

fn copy_tree(from: &Path, to: &Path) {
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
    fs::write(&first, "lon,lat\n5,5\n1,1\n3,3\n").unwrap();
    fs::write(&second, "lon,lat,name\n4,4,a\n2,2,b\n6,6,c\n").unwrap();
    let options = |append, overwrite| BuildOptions { append, overwrite, partition_rows: Some(2), ..Default::default() };
    type Step<'a> = &'a dyn Fn(&Runtime) -> Result<()>;
    let steps: [Step; 4] = [
        &|runtime| build(&[&first], &store, &options(false, false), runtime).map(drop),
        &|runtime| build(&[&second], &store, &options(true, false), runtime).map(drop),
        &|runtime| compact(&store, &CompactOptions::default(), runtime).map(drop),
        &|runtime| build(&[&first], &store, &options(false, true), runtime).map(drop),
    ];
    let sound = Runtime { threads: 1, ..Runtime::default() };
    for (number, step) in steps.iter().enumerate() {
        let attempt = |at: usize, failure: Failure| {
            let _ = fs::remove_dir_all(&store);
            copy_tree(&before, &store);
            let faults = Arc::new(Faults { calls: AtomicUsize::new(0), at, failure });
            (step(&Runtime { faults: Some(faults.clone()), ..sound.clone() }), faults.calls.load(SeqCst))
        };
        let old = contents(&before);
        let calls = attempt(usize::MAX, Failure::Refusal).1;
        let new = contents(&store);
        assert!(calls > 50 && new.is_some() && new != old);
        for (at, failure) in (0..calls)
            .flat_map(|at| [Failure::Refusal, Failure::LostReply, Failure::Death].map(|failure| (at, failure)))
        {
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
            let layout = crate::store::Layout::new(Location::local(&store));
            assert_eq!(
                layout.written_files().unwrap().len(),
                opened.files().unwrap().len() + opened.snapshot.manifest.sets.len(),
                "{case}"
            );
        }
        attempt(usize::MAX, Failure::Refusal).0.unwrap();
        let _ = fs::remove_dir_all(&before);
        fs::rename(&store, &before).unwrap();
    }
}

/// Runs each task twice, last first, and then whatever else it is told to.
struct Echo<F>(AtomicUsize, F);

impl<F: Fn() + Send + Sync> Cluster for Echo<F> {
    fn slots(&self) -> usize {
        3
    }

    fn run(&self, tasks: Vec<String>) -> Result<()> {
        self.0.fetch_add(tasks.len(), SeqCst);
        tasks.iter().rev().chain(&tasks).try_for_each(|task| run_task(task, &Runtime::default()))?;
        self.1();
        Ok(())
    }
}

#[test]
fn a_cluster_gives_the_store_that_threads_give() {
    let folder = tempfile::tempdir().unwrap();
    let [input, local, remote] = ["in.csv", "local", "remote"].map(|name| folder.path().join(name));
    let line = |row: u32| format!("{},{},\"{row}\n1,2,three\"\n", row * 7 % 170, row * 13 % 80);
    let text = format!("lon,lat,text\n{}", (0..60_000).map(line).collect::<String>());
    fs::write(&input, &text).unwrap();
    let threads = Runtime { memory: 1 << 20, ..Runtime::default() };
    let cluster = Arc::new(Echo(AtomicUsize::new(0), || ()));
    let on_cluster = Runtime { cluster: Some(cluster.clone()), ..threads.clone() };
    let options = BuildOptions { partition_rows: Some(9000), append: true, ..Default::default() };
    for (store, runtime) in [(&local, &threads), (&remote, &on_cluster)] {
        build(&[&input], store, &options, runtime).unwrap();
        build(&["data/pings.csv"], store, &options, runtime).unwrap();
        compact(store, &CompactOptions { full: true }, runtime).unwrap();
    }
    assert!(contents(&local) == contents(&remote) && cluster.0.load(SeqCst) > 30);

    fs::write(&input, text + "1\n").unwrap();
    let error = build(&[&input], folder.path().join("broken"), &options, &on_cluster).unwrap_err();
    assert!(error.to_string().contains("in.csv, line 120002"), "{error}");
}

#[test]
fn a_compaction_keeps_an_append_that_lands_meanwhile() {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("store");
    let append = move |x: u32| {
        let input = folder.path().join(format!("{x}.csv"));
        fs::write(&input, format!("lon,lat,c{x}\n{x},0,y\n")).unwrap();
        build(
            &[input],
            folder.path().join("store"),
            &BuildOptions { append: true, sort: Sort::None, ..Default::default() },
            &Runtime::default(),
        )
        .unwrap();
    };
    (1..=2).for_each(&append);
    let runtime =
        Runtime { cluster: Some(Arc::new(Echo(AtomicUsize::new(0), move || append(3)))), ..Runtime::default() };
    assert_eq!(compact(&store, &CompactOptions { full: true }, &runtime).unwrap().merged_rows, 2);
    assert_eq!(contents(&store).unwrap(), "lon,lat,c1,c2,c3\n1,0,y,,\n2,0,,y,\n3,0,,,y\n");
}
