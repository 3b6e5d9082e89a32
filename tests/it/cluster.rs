//! Builds, compactions and deletions on a cluster that repeats and reorders its tasks.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use pointsieve::*;

/// The rows in their stored order; `None` if there is no store.
fn contents(store: &Path) -> Option<String> {
    let runtime = Runtime::default();
    let result = store.with_extension("csv");
    Store::open(store, &runtime).ok()?;
    assert!(verify(store, &Default::default(), &runtime).unwrap().ok);
    let mut output = WriteOptions::default();
    output.path = Some(result.clone());
    Query::new(&[store], &QueryOptions::default(), &runtime).unwrap().write(&output).unwrap();
    fs::read_to_string(result).ok()
}

fn fully() -> CompactOptions {
    let mut options = CompactOptions::default();
    options.full = true;
    options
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
    let mut threads = Runtime::default();
    threads.memory = 1 << 20;
    let cluster = Arc::new(Echo(AtomicUsize::new(0), || ()));
    let on_cluster = threads.clone().on_cluster(cluster.clone());
    let mut options = BuildOptions::default();
    options.partition_rows = Some(9000);
    options.append = true;
    for (store, runtime) in [(&local, &threads), (&remote, &on_cluster)] {
        build(&[&input], store, &options, runtime).unwrap();
        build(&["data/pings.csv"], store, &options, runtime).unwrap();
        compact(store, &fully(), runtime).unwrap();
        let near = Areas::new(&Region::BBox("10,10,60,40".parse().unwrap()), "500km".parse().ok(), runtime).unwrap();
        let mut deletion = DeleteOptions::default();
        deletion.areas = Some(near);
        deletion.conditions.push("lat != 13".into());
        assert!(delete(store, &deletion, runtime).unwrap().partitions_rewritten > 1);
    }
    assert!(contents(&local) == contents(&remote));
    assert!(cluster.0.load(SeqCst) > 20, "{:?}", cluster.0);

    let small = folder.path().join("small");
    fs::create_dir(&small).unwrap();
    for file in 0..40 {
        fs::write(small.join(format!("{file}.txt")), format!("{file} 1 {}/03/2021\n", file % 28 + 1).repeat(3))
            .unwrap();
    }
    let mut chosen = BuildOptions::default();
    chosen.read.names = ["lon", "lat", "day"].map(String::from).into();
    chosen.read.path_columns.push(("file".into(), r"(\d+)\.txt".into()));
    chosen.conditions.push("lon < 30".into());
    chosen.drop_duplicates = true;
    chosen.overwrite = true;
    for (store, runtime) in [(&local, &threads), (&remote, &on_cluster)] {
        assert_eq!(build(&[&small], store, &chosen, runtime).unwrap().added_rows, 30);
    }
    assert!(contents(&local) == contents(&remote));

    fs::write(&input, text + "1\n").unwrap();
    let error = build(&[&input], folder.path().join("broken"), &options, &on_cluster).unwrap_err();
    assert!(error.to_string().contains("in.csv, line 120002"), "{error}");
}

#[test]
fn workers_keep_to_the_rules_and_to_the_lists_as_the_client_has_read_them() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second, list, store] = ["1.csv", "2.csv", "out.txt", "store"].map(|name| folder.path().join(name));
    fs::write(&first, "device,lon,lat\na,1,1\nb,1,1\nc,1,1\n").unwrap();
    fs::write(&second, "device,lon,lat\na,2,2\nb,2,2\nc,2,2\n").unwrap();
    struct Late(std::path::PathBuf);
    impl Cluster for Late {
        fn slots(&self) -> usize {
            1
        }

        fn run(&self, tasks: Vec<String>) -> Result<()> {
            fs::write(&self.0, "a\n").unwrap();
            tasks.iter().try_for_each(|task| run_task(task, &Runtime::default()))
        }
    }
    let runtime = Runtime::default().on_cluster(Arc::new(Late(list.clone())));
    let mut options = BuildOptions::default();
    build(&[first], &store, &options, &runtime).unwrap();
    let mut deletion = DeleteOptions::default();
    deletion.conditions.push("device != a and device != c".into());
    delete(&store, &deletion, &runtime).unwrap();
    fs::write(&list, "c\n").unwrap();
    options.append = true;
    options.conditions.push(format!("device not in @{}", list.display()));
    build(&[second], &store, &options, &runtime).unwrap();
    assert_eq!(contents(&store).unwrap(), "device,lon,lat\na,1,1\nc,1,1\na,2,2\n");
}

#[test]
fn a_compaction_keeps_an_append_that_lands_meanwhile() {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("store");
    let append = move |x: u32| {
        let input = folder.path().join(format!("{x}.csv"));
        fs::write(&input, format!("lon,lat,c{x}\n{x},0,y\n")).unwrap();
        let mut options = BuildOptions::default();
        options.append = true;
        options.sort = Sort::None;
        build(&[input], folder.path().join("store"), &options, &Runtime::default()).unwrap();
    };
    (1..=2).for_each(&append);
    let runtime = Runtime::default().on_cluster(Arc::new(Echo(AtomicUsize::new(0), move || append(3))));
    assert_eq!(compact(&store, &fully(), &runtime).unwrap().merged_rows, 2);
    assert_eq!(contents(&store).unwrap(), "lon,lat,c1,c2,c3\n1,0,y,,\n2,0,,y,\n3,0,,,y\n");
}

#[test]
fn a_compaction_applies_the_deletions_that_land_meanwhile() {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("store");
    let mut options = BuildOptions::default();
    (options.append, options.sort, options.partition_rows) = (true, Sort::None, Some(2));
    for x in 1..=3 {
        let input = folder.path().join(format!("{x}.csv"));
        fs::write(&input, format!("device,lon,lat\ngone,{x},1\nkept,{x},2\nkept,{x},3\n")).unwrap();
        build(&[input], &store, &options, &Runtime::default()).unwrap();
    }
    let (conditions, there) =
        (std::sync::Mutex::new(vec!["lon = 1", "device = gone", "lat = 3 and lon = 2"]), store.clone());
    let meanwhile = move || {
        let Some(condition) = conditions.lock().unwrap().pop() else { return };
        let mut deletion = DeleteOptions::default();
        deletion.conditions.push(condition.into());
        delete(&there, &deletion, &Runtime::default()).unwrap();
    };
    let runtime = Runtime::default().on_cluster(Arc::new(Echo(AtomicUsize::new(0), meanwhile)));
    assert_eq!(compact(&store, &fully(), &runtime).unwrap().store.sets, 1);
    let mut at_once = VacuumOptions::default();
    at_once.older_than = Default::default();
    assert!(!vacuum(&store, &at_once, &runtime).unwrap().vacuum_due);
    assert_eq!(contents(&store).unwrap(), "device,lon,lat\nkept,2,2\nkept,3,2\nkept,3,3\n");
    for file in glob::glob(store.join("**/*.*").to_str().unwrap()).unwrap() {
        assert!(!String::from_utf8_lossy(&fs::read(file.unwrap()).unwrap()).contains("gone"));
    }
}

#[test]
fn a_cluster_finds_the_damage_that_threads_find_and_leaves_nothing() {
    let sandbox = crate::support::Sandbox::new();
    sandbox.ok("build pings.csv -o store --partition-rows 500");
    let files = sandbox.files("store");
    sandbox.write(&format!("store/{}", files[1]), "spoiled");
    let cluster = Arc::new(Echo(AtomicUsize::new(0), || ()));
    let [by_threads, by_cluster] =
        [Runtime::default(), Runtime::default().on_cluster(cluster.clone())].map(|runtime| {
            serde_json::to_value(verify(sandbox.path("store"), &Default::default(), &runtime).unwrap()).unwrap()
        });
    assert_eq!((&by_cluster, by_cluster["partitions"].as_u64()), (&by_threads, Some(3)));
    assert_eq!((cluster.0.load(SeqCst), sandbox.files("store")), (4, files));
}
