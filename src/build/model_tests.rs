//! Random runs of the commands that change a store, held against a plain list of rows.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;

use super::tests::{contents, copy_tree};
use super::*;
use crate::areas::{Areas, Region};
use crate::storage::faulty::{Failure, Faults};
use crate::store::{Store, VacuumOptions, vacuum};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Ping {
    name: String,
    day: u8,
    lon: u8,
}

impl Ping {
    fn line(&self) -> String {
        format!("{},{},{},1", self.name, self.day, self.lon)
    }
}

#[derive(Clone, Debug)]
enum Step {
    Append(PathBuf, Vec<Ping>),
    Replace(PathBuf, Vec<Ping>),
    DeleteBefore { day: u8 },
    DeleteWestOf { lon: u8 },
    Compact,
    Vacuum,
}

const KINDS: usize = 6;

impl Step {
    fn random(kind: usize, rng: &mut Rng, folder: &Path) -> Self {
        if kind < 2 {
            let day = rng.u8(..4);
            let row = |_| Ping { name: format!("row-{:08x}", rng.u32(..)), day, lon: rng.u8(..20) };
            let rows: Vec<_> = (0..5).map(row).collect();
            let file = folder.join(format!("{}.csv", rows[0].name));
            let lines: String = rows.iter().map(|row| row.line() + "\n").collect();
            fs::write(&file, format!("name,day,lon,lat\n{lines}")).unwrap();
            return if kind == 0 { Self::Append(file, rows) } else { Self::Replace(file, rows) };
        }
        match kind {
            2 => Self::DeleteWestOf { lon: rng.u8(2..9) },
            3 => Self::DeleteBefore { day: rng.u8(1..3) },
            4 => Self::Compact,
            _ => Self::Vacuum,
        }
    }

    fn run(&self, store: &Path, runtime: &Runtime) -> Result<()> {
        let append = |file: &PathBuf, replacing| {
            let options = BuildOptions { append: true, replacing, partition_rows: Some(3), ..Default::default() };
            build(&[file], store, &options, runtime).map(drop)
        };
        let delete = |areas, conditions| {
            delete(store, &DeleteOptions { areas, conditions, ..Default::default() }, runtime).map(drop)
        };
        match self {
            Self::Append(file, _) => append(file, Vec::new()),
            Self::Replace(file, rows) => append(file, vec![format!("day = {}", rows[0].day)]),
            Self::DeleteBefore { day } => delete(None, vec![format!("day < {day}")]),
            Self::DeleteWestOf { lon } => {
                let west = Region::BBox(format!("-1,0,{lon}.5,2").parse()?);
                delete(Some(Areas::new(&west, None, runtime)?), Vec::new())
            }
            Self::Compact => compact(store, &CompactOptions { full: true }, runtime).map(drop),
            Self::Vacuum => vacuum(store, &VacuumOptions { older_than: Duration::ZERO }, runtime).map(drop),
        }
    }

    fn model(&self, rows: &[Ping]) -> Vec<Ping> {
        let stays = |row: &&Ping| match self {
            Self::Replace(_, new) => row.day != new[0].day,
            Self::DeleteBefore { day } => row.day >= *day,
            Self::DeleteWestOf { lon } => row.lon > *lon,
            _ => true,
        };
        let new = if let Self::Append(_, new) | Self::Replace(_, new) = self { &new[..] } else { &[] };
        let mut rows: Vec<_> = rows.iter().filter(stays).chain(new).cloned().collect();
        rows.sort();
        rows
    }
}

fn rows_of(store: &Path) -> Vec<Ping> {
    let row = |line: &str| {
        let fields: Vec<_> = line.split(',').collect();
        Ping { name: fields[0].into(), day: fields[1].parse().unwrap(), lon: fields[2].parse().unwrap() }
    };
    let mut rows: Vec<_> = contents(store).unwrap().lines().skip(1).map(row).collect();
    rows.sort();
    rows
}

fn with(faults: Faults) -> Runtime {
    Runtime { threads: 1, faults: Some(faults.into()), ..Runtime::default() }
}

/// It is also spared the waits for the disk.
fn sound() -> Runtime {
    with(Faults::new(usize::MAX, Failure::Refusal))
}

/// After a vacuum, the store has those rows, only their files, and no other row's name in any file.
fn assert_vacuumed_to(store: &Path, rows: &[Ping], case: &str) {
    Step::Vacuum.run(store, &sound()).unwrap_or_else(|error| panic!("{case}: {error}"));
    assert_eq!(rows_of(store), rows, "{case}");
    let opened = Store::open(store, &sound()).unwrap();
    let files = opened.files().unwrap().len() + opened.snapshot.manifest.sets.len();
    assert_eq!(opened.snapshot.layout.written_files().unwrap().len(), files, "{case}");
    assert!(!opened.info().vacuum_due, "{case}");
    let commits = opened.history().unwrap();
    let balance = commits.iter().fold(0, |rows, commit| rows + commit.rows_added - commit.rows_removed);
    assert_eq!(balance, rows.len() as u64, "{case}");
    for file in glob::glob(store.join("**/*.*").to_str().unwrap()).unwrap().map(Result::unwrap) {
        let bytes = fs::read(&file).unwrap();
        for start in memchr::memmem::find_iter(&bytes, "row-") {
            let name = &bytes[start..start + 12];
            let is_name = name[4..].iter().all(u8::is_ascii_hexdigit);
            assert!(!is_name || rows.iter().any(|row| row.name.as_bytes() == name), "{case}: {}", file.display());
        }
    }
}

/// Takes a store through every kind of step in a random order. `attack` gets a way to restore the store as it was
/// before the step, its rows then, and the storage calls that the step makes.
fn random_run(seed: u64, attack: impl Fn(&Step, &dyn Fn() -> PathBuf, &[Ping], usize, &mut Rng)) {
    let folder = tempfile::tempdir().unwrap();
    let [before, store] = ["before", "store"].map(|name| folder.path().join(name));
    let mut rng = Rng::with_seed(seed);
    let mut rows = Vec::new();
    for kind in [0, 0, 0, 2] {
        let step = Step::random(kind, &mut rng, folder.path());
        step.run(&before, &sound()).unwrap();
        rows = step.model(&rows);
    }
    let restore = || {
        let _ = fs::remove_dir_all(&store);
        copy_tree(&before, &store);
        store.clone()
    };
    let mut kinds = Vec::from_iter(0..KINDS);
    rng.shuffle(&mut kinds);
    for kind in kinds {
        let step = Step::random(kind, &mut rng, folder.path());
        let counting = sound();
        step.run(&restore(), &counting).unwrap();
        attack(&step, &restore, &rows, counting.faults.unwrap().calls.load(SeqCst), &mut rng);
        step.run(&before, &sound()).unwrap();
        rows = step.model(&rows);
        assert_eq!(rows_of(&before), rows, "seed {seed}, {step:?}");
    }
}

/// More can be asked for, as in `POINTSIEVE_SEEDS=20`.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("POINTSIEVE_SEEDS").map_or(1, |seeds| seeds.parse().unwrap())
}

#[test]
fn a_fault_at_any_storage_call_leaves_the_old_rows_or_the_new() {
    for seed in seeds() {
        random_run(seed, |step, restore, old, calls, rng| {
            let new = step.model(old);
            for at in 0..calls {
                let store = restore();
                let failure = [Failure::Refusal, Failure::LostReply, Failure::Death][rng.usize(..3)];
                let case = format!("seed {seed}, {step:?}, {failure:?} at {at}");
                let outcome = step.run(&store, &with(Faults::new(at, failure)));
                let now = rows_of(&store);
                assert!(now == new || (now == old && outcome.is_err()), "{case}");
                if outcome.is_err() {
                    step.run(&store, &sound()).unwrap_or_else(|error| panic!("{case}: {error}"));
                }
                assert_vacuumed_to(&store, &new, &case);
            }
        });
    }
}

#[test]
fn two_commands_at_once_end_as_in_some_order_or_one_changes_nothing() {
    for seed in seeds() {
        random_run(1000 + seed, |step, restore, old, calls, rng| {
            for at in 0..calls {
                let store = restore();
                let other = Step::random(rng.usize(..KINDS), rng, store.parent().unwrap());
                let case = format!("seed {seed}, {other:?} at call {at} of {step:?}");
                let theirs = Arc::new(Mutex::new(None));
                let meanwhile = {
                    let (other, store, theirs) = (other.clone(), store.clone(), theirs.clone());
                    move || *theirs.lock().unwrap() = Some(other.run(&store, &sound()))
                };
                let racing = Faults { meanwhile: Some(Box::new(meanwhile)), ..Faults::new(at, Failure::Refusal) };
                let ours = step.run(&store, &with(racing));
                let Some(theirs) = theirs.lock().unwrap().take() else { continue };
                theirs.unwrap_or_else(|error| panic!("{case}: {error}"));
                let now = rows_of(&store);
                match ours {
                    Ok(()) => {
                        assert!(now == step.model(&other.model(old)) || now == other.model(&step.model(old)), "{case}")
                    }
                    Err(error) => assert_eq!(now, other.model(old), "{case}: {error}"),
                }
                assert_vacuumed_to(&store, &now, &case);
            }
        });
    }
}
