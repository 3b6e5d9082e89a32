//! Searches the store in rounds of a widening horizon. The first visits the row groups whose boxes
//! hold an origin, which leaves most with so short a reach that they need no other.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::origins::{Neighbour, Origin, Placed, Round};
use super::visit::Visit;
use crate::curve::Sort;
use crate::error::{OrEncoding, Result};
use crate::geometry::{Distance, Patch, earth};
use crate::parallel;
use crate::query::condition::Condition;
use crate::runtime::Runtime;
use crate::store::{Coordinates, Extent, Partition, Store, Summary};

/// Chords in metres. Each round walks the index again, and so they are few.
const HORIZONS: [f64; 6] = [1.0, 5e3, 4e4, 3e5, 2e6, f64::INFINITY];

pub struct Search<'a> {
    pub store: &'a Store,
    pub conditions: &'a [Condition],
    /// The places in the store of the conditions' columns.
    pub condition_columns: Vec<usize>,
    pub wanted: usize,
    pub most_metres: f64,
    pub threads: usize,
    pub rows_scanned: AtomicU64,
    pub blocks_read: AtomicU64,
    opened: Mutex<HashSet<String>>,
    /// Fresh memory is slow to touch, so each visit leaves its buffers for the next.
    spare: Mutex<Vec<Coordinates>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn patch_of(extent: &Extent) -> Option<Patch> {
    (!extent.bounds.is_empty()).then(|| Patch::new(&extent.bounds))
}

/// A row group that is due in this round.
struct Job {
    partition: Arc<Placed>,
    group: usize,
    patch: Patch,
    /// The horizon of the last round that looked at it.
    served: f64,
    /// From one of the origins that need it.
    gap: f64,
}

impl<'a> Search<'a> {
    pub fn new(
        store: &'a Store,
        conditions: &'a [Condition],
        wanted: usize,
        most: Option<Distance>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let place = |condition: &Condition| store.columns.schema.index_of(&condition.column).encoding();
        Ok(Self {
            store,
            conditions,
            condition_columns: conditions.iter().map(place).collect::<Result<_>>()?,
            wanted,
            most_metres: most.map_or(f64::INFINITY, Distance::metres),
            threads: runtime.waiting_workers(store.layout.root.parallelism()),
            rows_scanned: AtomicU64::new(0),
            blocks_read: AtomicU64::new(0),
            opened: Mutex::default(),
            spare: Mutex::default(),
        })
    }

    pub fn partitions_opened(&self) -> u64 {
        lock(&self.opened).len() as u64
    }

    /// The neighbours of each point, nearest first. One that is NaN has none.
    pub fn run(&self, xs: &[f64], ys: &[f64]) -> Result<Vec<Vec<Neighbour>>> {
        let mut along_curve: Vec<_> = Sort::Hilbert.keys(xs, ys).into_iter().zip(0..).collect();
        along_curve.sort_unstable();
        let located = along_curve.into_iter().filter(|&(_, place): &(_, usize)| !xs[place].is_nan());
        let reach = earth::longest_chord(self.most_metres);
        let origins: Vec<_> =
            located.map(|(_, place)| Origin::new(place, [xs[place], ys[place]], self.wanted, reach)).collect();

        let mut unsettled = origins.iter().collect::<Vec<_>>();
        let mut seen = HashMap::new();
        for horizon in HORIZONS {
            if unsettled.is_empty() {
                break;
            }
            let round = Round::new(&unsettled, horizon);
            let jobs = self.jobs(&round, horizon, &mut seen)?;
            parallel::map(self.threads, &jobs, |job| self.visit(job, &round))?;
            unsettled.retain(|origin| origin.best().reach > horizon);
        }

        let mut found: Vec<_> = xs.iter().map(|_| Vec::new()).collect();
        for origin in origins {
            found[origin.place] = std::mem::take(&mut origin.best().neighbours).into_sorted_vec();
        }
        Ok(found)
    }

    /// The row groups that some origin needs, nearest first. `seen` has the partitions of earlier rounds.
    fn jobs(&self, round: &Round, horizon: f64, seen: &mut HashMap<String, (Arc<Placed>, f64)>) -> Result<Vec<Job>> {
        let is_wanted = |summary: &Summary| {
            self.conditions.iter().all(|condition| condition.may_hold(summary.columns.get(&condition.column)))
                && patch_of(&summary.extent).is_some_and(|patch| round.may_need(&patch))
        };
        let mut jobs = Vec::new();
        for entry in self.store.partitions(is_wanted) {
            let entry = entry?;
            let (partition, last_horizon) = seen.entry(entry.file.clone()).or_insert_with(|| (self.place(entry), -1.0));
            let served = std::mem::replace(last_horizon, horizon);
            for (group, listed) in partition.entry.groups.iter().enumerate() {
                let (Some(patch), mut gap) = (patch_of(&listed.extent), 0.0) else { continue };
                let note_first = |_: &Origin, own| {
                    gap = own;
                    false
                };
                if !round.all_in_need(&patch, served, note_first) {
                    jobs.push(Job { partition: partition.clone(), group, patch, served, gap });
                }
            }
        }
        jobs.sort_by(|a, b| a.gap.total_cmp(&b.gap));
        Ok(jobs)
    }

    fn place(&self, entry: Partition) -> Arc<Placed> {
        let set = self.store.manifest.sets.iter().position(|set| entry.file.contains(&set.writer));
        Arc::new(Placed { set: set.unwrap_or_default(), entry })
    }

    fn visit(&self, job: &Job, round: &Round) -> Result<()> {
        let mut origins = Vec::new();
        round.all_in_need(&job.patch, job.served, |origin, _| {
            origins.push(origin);
            true
        });
        if !origins.is_empty() {
            lock(&self.opened).insert(job.partition.entry.file.clone());
            let mut coordinates = lock(&self.spare).pop().unwrap_or_default();
            Visit::open(self, &job.partition, job.group, &mut coordinates)?.serve(&origins)?;
            lock(&self.spare).push(coordinates);
        }
        Ok(())
    }
}
