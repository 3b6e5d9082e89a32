//! Random runs of the commands that change a store, held against a plain list of rows and rules.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;

use super::fault_tests::{contents_at, copy_tree};
use super::*;
use crate::areas::{Areas, Region};
use crate::build::{BuildOptions, build};
use crate::error::ErrorKind;
use crate::output::WriteOptions;
use crate::query::{Query, QueryOptions};
use crate::storage::faulty::{Failure, Faults};
use crate::store::Store;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Ping {
    name: String,
    device: String,
    day: u8,
    lon: u8,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Model {
    rows: Vec<Ping>,
    deleted_devices: BTreeSet<String>,
    /// Of the standing deletions of earlier days.
    first_days: BTreeSet<u8>,
}

#[derive(Clone, Debug)]
enum Step {
    Append(PathBuf, Vec<Ping>),
    Replace(PathBuf, Vec<Ping>),
    DeleteWestOf { lon: u8 },
    DeleteBeforeForGood { day: u8 },
    DeleteDevice(String),
    Restore(u64, Model),
    Compact,
    Vacuum,
}

const KINDS: usize = 8;

/// The versions that can be restored, with what each held.
type Past = Vec<(u64, Model)>;

fn device(rng: &mut Rng) -> String {
    format!("dev-{:08x}", rng.u32(..3))
}

impl Step {
    fn random(kind: usize, rng: &mut Rng, folder: &Path, past: &Past) -> Self {
        if kind < 2 {
            // Some row of a replacement must pass every rule.
            let day = rng.u8(2 * kind as u8..4);
            let row = |place| {
                let device = if place == 4 { "kept".into() } else { device(rng) };
                Ping { name: format!("row-{:08x}", rng.u32(..)), device, day, lon: rng.u8(..20) }
            };
            let rows: Vec<_> = (0..5).map(row).collect();
            let file = folder.join(format!("{}.csv", rows[0].name));
            let line = |Ping { name, device, day, lon }: &Ping| format!("{name},{device},{day},{lon},60\n");
            fs::write(&file, format!("name,device,day,lon,lat\n{}", String::from_iter(rows.iter().map(line)))).unwrap();
            return if kind == 0 { Self::Append(file, rows) } else { Self::Replace(file, rows) };
        }
        match kind {
            2 => Self::DeleteWestOf { lon: rng.u8(2..9) },
            3 => Self::DeleteBeforeForGood { day: rng.u8(1..3) },
            4 => Self::DeleteDevice(device(rng)),
            5 => rng.choice(past).map(|(version, model)| Self::Restore(*version, model.clone())).unwrap(),
            6 => Self::Compact,
            _ => Self::Vacuum,
        }
    }

    fn run(&self, store: &Path, runtime: &Runtime) -> Result<()> {
        let append = |file: &PathBuf, replacing| {
            let options = BuildOptions { append: true, replacing, partition_rows: Some(3), ..Default::default() };
            build(&[file], store, &options, runtime).map(drop)
        };
        let delete = |areas, conditions, standing| {
            delete(store, &DeleteOptions { areas, conditions, standing, force: true, ..Default::default() }, runtime)
                .map(drop)
        };
        match self {
            Self::Append(file, _) => append(file, Vec::new()),
            Self::Replace(file, rows) => append(file, vec![format!("day = {}", rows[0].day)]),
            Self::DeleteBeforeForGood { day } => delete(None, vec![format!("day < {day}")], true),
            Self::DeleteDevice(device) => delete(None, vec![format!("device = {device}")], false),
            Self::DeleteWestOf { lon } => {
                let west = Region::BBox(format!("-1,59,{lon}.5,61").parse()?);
                delete(Some(Areas::new(&west, None, runtime)?), Vec::new(), false)
            }
            Self::Restore(version, _) => restore(store, *version, runtime).map(drop),
            Self::Compact => compact(store, &CompactOptions { full: true }, runtime).map(drop),
            Self::Vacuum => vacuum(store, &VacuumOptions { older_than: Duration::ZERO }, runtime).map(drop),
        }
    }

    fn model(&self, before: &Model) -> Model {
        let mut model = before.clone();
        match self {
            Self::Append(_, new) => model.rows.extend(new.clone()),
            Self::Replace(_, new) => {
                model.rows.retain(|row| row.day != new[0].day);
                model.rows.extend(new.clone());
            }
            Self::DeleteWestOf { lon } => model.rows.retain(|row| row.lon > *lon),
            Self::DeleteBeforeForGood { day } => _ = model.first_days.insert(*day),
            Self::DeleteDevice(device) => _ = model.deleted_devices.insert(device.clone()),
            Self::Restore(_, earlier) => model = earlier.clone(),
            Self::Compact | Self::Vacuum => {}
        }
        let Model { rows, deleted_devices, first_days } = &mut model;
        rows.retain(|row| !deleted_devices.contains(&row.device) && first_days.iter().all(|day| row.day >= *day));
        rows.sort();
        model
    }
}

fn rows_at(store: &Path, version: Option<u64>) -> Vec<Ping> {
    rows_of(&contents_at(store, version).unwrap())
}

fn rows_of(csv: &str) -> Vec<Ping> {
    let row = |line: &str| {
        let [name, device, day, lon, _] = line.split(',').collect::<Vec<_>>()[..] else { panic!("{line}") };
        Ping {
            name: name.into(),
            device: device.into(),
            day: day.parse().unwrap(),
            lon: lon.parse::<f64>().unwrap() as u8,
        }
    };
    let mut rows: Vec<_> = csv.lines().skip(1).map(row).collect();
    rows.sort();
    rows
}

/// By `delta_kernel`, from a copy of the store that has only its partitions and its log.
fn rows_in_log(store: &Path) -> Vec<Ping> {
    let table = store.with_extension("table");
    let _ = fs::remove_dir_all(&table);
    copy_tree(store, &table);
    fs::remove_dir_all(table.join("_pointsieve")).unwrap();
    let result = store.with_extension("csv");
    let columns = Some(["name", "device", "day", "lon", "lat"].map(String::from).into());
    match Query::new(&[table], &QueryOptions { columns, ..Default::default() }, &sound()) {
        Err(error) if error.to_string().contains("no file of points") => return Vec::new(),
        query => query.unwrap().write(&WriteOptions { path: Some(result.clone()), ..Default::default() }).unwrap(),
    };
    rows_of(&fs::read_to_string(result).unwrap())
}

/// The rows, the number of deleted devices, and the other rules.
type Seen = (Vec<Ping>, u64, BTreeSet<String>);

fn seen(store: &Path) -> Seen {
    let rules = exclusions(store, &Default::default(), &sound()).unwrap().rules;
    let others = rules.iter().filter(|rule| rule.devices.is_none()).map(|rule| rule.rows.clone());
    (rows_at(store, None), rules.iter().filter_map(|rule| rule.devices).sum(), others.collect())
}

impl Model {
    fn seen(&self) -> Seen {
        let others = self.first_days.iter().map(|day| format!("day < {day}"));
        (self.rows.clone(), self.deleted_devices.len() as u64, others.collect())
    }
}

fn with(faults: Faults) -> Runtime {
    Runtime { threads: 1, faults: Some(faults.into()), ..Runtime::default() }.silenced()
}

/// It is also spared the waits for the disk.
fn sound() -> Runtime {
    with(Faults::new(usize::MAX, Failure::Refusal))
}

/// After a vacuum, the store is as expected, has only its own files, and no other row's name or device in any file.
fn assert_vacuumed_to(store: &Path, expected: &Seen, case: &str) {
    Step::Vacuum.run(store, &sound()).unwrap_or_else(|error| panic!("{case}: {error}"));
    assert_eq!(seen(store), *expected, "{case}");
    let rows = &expected.0;
    assert_eq!(rows_in_log(store), *rows, "{case}");
    let opened = Store::open(store, &sound()).unwrap();
    let files = opened.files().unwrap().len() + opened.snapshot.manifest.ids().count();
    assert_eq!(opened.snapshot.layout.written_files().unwrap().len(), files, "{case}");
    assert!(!opened.info().vacuum_due, "{case}");
    let commits = opened.history().unwrap();
    let balance = commits.iter().fold(0, |rows, commit| rows + commit.rows_added - commit.rows_removed);
    assert_eq!(balance, rows.len() as u64, "{case}");
    for file in glob::glob(store.join("**/*").to_str().unwrap()).unwrap().map(Result::unwrap) {
        assert!(!file.to_string_lossy().contains("lease-"), "{case}");
        let bytes = fs::read(&file).unwrap_or_default();
        for start in ["row-", "dev-"].into_iter().flat_map(|prefix| memchr::memmem::find_iter(&bytes, prefix)) {
            let name = &bytes[start..start + 12];
            let is_name = name[4..].iter().all(u8::is_ascii_hexdigit);
            let is_held = rows.iter().any(|row| row.name.as_bytes() == name || row.device.as_bytes() == name);
            assert!(!is_name || is_held, "{case}: {}", file.display());
        }
    }
}

/// What a step is tried on.
struct Trial<'a> {
    step: &'a Step,
    /// Gives the store as it was before the step.
    reset: &'a dyn Fn() -> PathBuf,
    old: &'a Model,
    past: &'a Past,
    /// The storage calls that the step makes.
    calls: usize,
}

/// Takes a store through every kind of step in a random order.
fn random_run(seed: u64, try_out: impl Fn(Trial, &mut Rng)) {
    let folder = tempfile::tempdir().unwrap();
    let [before, store] = ["before", "store"].map(|name| folder.path().join(name));
    let reset = &|| {
        let _ = fs::remove_dir_all(&store);
        copy_tree(&before, &store);
        store.clone()
    };
    let mut rng = Rng::with_seed(seed);
    let mut kinds = Vec::from_iter(0..KINDS);
    rng.shuffle(&mut kinds);
    let (mut model, mut past) = (Model::default(), Past::new());
    for (number, kind) in [0, 0, 0, 2, 4].into_iter().chain(kinds).enumerate() {
        let step = &Step::random(kind, &mut rng, folder.path(), &past);
        if number >= 5 {
            let counting = sound();
            step.run(&reset(), &counting).unwrap();
            let calls = counting.faults.unwrap().calls.load(SeqCst);
            try_out(Trial { step, reset, old: &model, past: &past, calls }, &mut rng);
        }
        step.run(&before, &sound()).unwrap();
        model = step.model(&model);
        assert_eq!(seen(&before), model.seen(), "seed {seed}, {step:?}");

        let opened = Store::open(&before, &sound()).unwrap();
        past.push((opened.history().unwrap().last().unwrap().version, model.clone()));
        past.retain(|(version, _)| match opened.at_version(*version) {
            Err(error) if matches!(step, Step::Vacuum) && error.kind() == ErrorKind::NotFound => false,
            opened => opened.map(|_| true).unwrap(),
        });
        for (version, held) in &past {
            assert_eq!(rows_at(&before, Some(*version)), held.rows, "seed {seed}, version {version} after {step:?}");
        }
    }
}

/// More can be asked for, as in `POINTSIEVE_SEEDS=20`.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("POINTSIEVE_SEEDS").map_or(1, |seeds| seeds.parse().unwrap())
}

/// Every one of so many calls if seeds are asked for, and else one in each ten.
pub fn some_of(calls: usize, rng: &mut Rng) -> Vec<usize> {
    let step = if std::env::var_os("POINTSIEVE_SEEDS").is_some() { 1 } else { 10 };
    (0..calls).step_by(step).map(|first| rng.usize(first..calls.min(first + step))).collect()
}

#[test]
fn a_fault_at_any_storage_call_leaves_the_old_rows_and_rules_or_the_new() {
    for seed in seeds() {
        random_run(seed, |Trial { step, reset, old, calls, .. }, rng| {
            let new = step.model(old).seen();
            for at in some_of(calls, rng) {
                let store = reset();
                let failure = [Failure::Refusal, Failure::LostReply, Failure::Death][rng.usize(..3)];
                let case = format!("seed {seed}, {step:?}, {failure:?} at {at}");
                let outcome = step.run(&store, &with(Faults::new(at, failure)));
                let now = seen(&store);
                assert!(now == new || (now == old.seen() && outcome.is_err()), "{case}");
                let logged = rows_in_log(&store);
                assert!(logged == now.0 || (logged == old.rows && outcome.is_err()), "{case}");
                if outcome.is_err() {
                    step.run(&store, &sound()).unwrap_or_else(|error| panic!("{case}: {error}"));
                }
                assert_vacuumed_to(&store, &new, &case);
            }
        });
    }
}

/// Runs `other` whole, just before that storage call of the trial's step.
fn race(Trial { step, reset, old, .. }: &Trial, at: usize, other: impl FnOnce(&Path) -> Vec<Step>) {
    let store = reset();
    let others = other(store.parent().unwrap());
    let case = format!("{others:?} at call {at} of {step:?}");
    let theirs = Arc::new(Mutex::new(None));
    let meanwhile = {
        let (others, store, theirs) = (others.clone(), store.clone(), theirs.clone());
        move || *theirs.lock().unwrap() = Some(others.iter().try_for_each(|other| other.run(&store, &sound())))
    };
    let ours =
        step.run(&store, &with(Faults { meanwhile: Some(Box::new(meanwhile)), ..Faults::new(at, Failure::Refusal) }));
    let Some(theirs) = theirs.lock().unwrap().take() else { return };
    let is_restore = |step: &Step| matches!(step, Step::Restore(..));
    let is_vacuum = |step: &Step| matches!(step, Step::Vacuum);
    // Only a restore may lose to a vacuum, and then it changes nothing.
    let others = match theirs {
        Err(_) if is_vacuum(step) && is_restore(&others[0]) => &[][..],
        theirs => theirs.map(|()| &others[..]).unwrap_or_else(|error| panic!("{case}: {error}")),
    };
    let after_others = |model: &Model| others.iter().fold(model.clone(), |model, other| other.model(&model));
    let now = seen(&store);
    assert_eq!(rows_in_log(&store), now.0, "{case}");
    match ours {
        Ok(()) => assert!(
            now == step.model(&after_others(old)).seen() || now == after_others(&step.model(old)).seen(),
            "{case}"
        ),
        Err(error) => {
            assert!(is_restore(step) || !others.iter().all(is_vacuum), "{case}: {error}");
            assert_eq!(now, after_others(old).seen(), "{case}: {error}");
        }
    }
    assert_vacuumed_to(&store, &now, &case);
}

#[test]
fn two_commands_at_once_end_as_in_some_order_or_one_changes_nothing() {
    for seed in seeds() {
        random_run(1000 + seed, |trial, rng| {
            for at in some_of(trial.calls, rng) {
                race(&trial, at, |folder| vec![Step::random(rng.usize(..KINDS - 1), rng, folder, trial.past)]);
            }
        });
    }
}

#[test]
fn a_vacuum_at_any_storage_call_of_a_writer_does_it_no_harm() {
    for seed in seeds() {
        random_run(2000 + seed, |trial, rng| {
            some_of(trial.calls, rng).into_iter().for_each(|at| race(&trial, at, |_| vec![Step::Vacuum]))
        });
    }
}

#[test]
fn a_vacuum_at_any_storage_call_of_a_first_build_does_it_no_harm() {
    let folder = tempfile::tempdir().unwrap();
    let step = Step::random(0, &mut Rng::with_seed(1), folder.path(), &Past::new());
    for at in 0.. {
        let store = folder.path().join(at.to_string());
        let meanwhile = {
            let store = store.clone();
            move || {
                Step::Vacuum
                    .run(&store, &sound())
                    .or_else(|error| (error.kind() == ErrorKind::NotFound).then_some(()).ok_or(error))
                    .unwrap()
            }
        };
        let runtime = with(Faults { meanwhile: Some(Box::new(meanwhile)), ..Faults::new(at, Failure::Refusal) });
        step.run(&store, &runtime).unwrap_or_else(|error| panic!("at call {at}: {error}"));
        assert_eq!(seen(&store), step.model(&Model::default()).seen(), "at call {at}");
        if runtime.faults.unwrap().calls.load(SeqCst) <= at {
            return assert!(at > 50);
        }
    }
}
