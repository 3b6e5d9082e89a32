//! Searches the store in rounds of a widening horizon. The first visits the row groups whose boxes
//! hold an origin, which leaves most with so short a reach that they need no other.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use super::origins::{Neighbour, Origin, Placed, Round};
use super::visit::Visit;
use crate::curve::Sort;
use crate::error::Result;
use crate::geometry::{Distance, Patch, earth};
use crate::parallel::{self, lock};
use crate::scan::StoreScan;
use crate::store::Extent;

/// Chords in metres. Each round walks the index again, and so they are few.
const HORIZONS: [f64; 6] = [1.0, 5e3, 4e4, 3e5, 2e6, f64::INFINITY];

pub struct Search<'a> {
    pub scan: &'a StoreScan<'a>,
    pub wanted: usize,
    pub most_metres: f64,
    opened: Mutex<HashSet<String>>,
}

fn patch_of(extent: &Extent) -> Option<Patch> {
    (!extent.bounds.is_empty()).then(|| Patch::new(&extent.bounds))
}

/// The partitions of earlier rounds by name, each with the horizon of the last that looked at it.
type SeenPartitions = HashMap<String, (Arc<Placed>, f64)>;

/// A row group that is due in this round.
struct DueGroup {
    partition: Arc<Placed>,
    group: usize,
    patch: Patch,
    /// The horizon of the last round that looked at it.
    served: f64,
    /// From one of the origins that need it.
    gap: f64,
}

impl<'a> Search<'a> {
    pub fn new(scan: &'a StoreScan<'a>, wanted: usize, most: Option<Distance>) -> Self {
        Self { scan, wanted, most_metres: most.map_or(f64::INFINITY, Distance::metres), opened: Mutex::default() }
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
            let due_groups = self.due_groups(&round, horizon, &mut seen)?;
            parallel::map(self.scan.workers, &due_groups, |due| self.visit(due, &round))?;
            unsettled.retain(|origin| origin.best().reach > horizon);
        }

        let mut found: Vec<_> = xs.iter().map(|_| Vec::new()).collect();
        for origin in origins {
            found[origin.place] = std::mem::take(&mut origin.best().neighbours).into_sorted_vec();
        }
        Ok(found)
    }

    /// The row groups that some origin needs, nearest first.
    fn due_groups(&self, round: &Round, horizon: f64, seen: &mut SeenPartitions) -> Result<Vec<DueGroup>> {
        let mut due_groups = Vec::new();
        for entry in self.scan.partitions(|extent| patch_of(extent).is_some_and(|patch| round.may_need(&patch))) {
            let entry = entry?;
            let place = || Arc::new(Placed { place: self.scan.snapshot.place_of(&entry), entry: entry.clone() });
            let (partition, last_horizon) = seen.entry(entry.file.clone()).or_insert_with(|| (place(), -1.0));
            let served = std::mem::replace(last_horizon, horizon);
            for (group, listed) in partition.entry.groups.iter().enumerate() {
                let Some(patch) = patch_of(&listed.extent) else { continue };
                let mut gap = 0.0;
                let note_first = |_: &Origin, own| {
                    gap = own;
                    false
                };
                if !round.all_in_need(&patch, served, note_first) {
                    due_groups.push(DueGroup { partition: partition.clone(), group, patch, served, gap });
                }
            }
        }
        due_groups.sort_by(|a, b| a.gap.total_cmp(&b.gap));
        Ok(due_groups)
    }

    fn visit(&self, due: &DueGroup, round: &Round) -> Result<()> {
        let mut origins = Vec::new();
        round.all_in_need(&due.patch, due.served, |origin, _| {
            origins.push(origin);
            true
        });
        if !origins.is_empty() {
            lock(&self.opened).insert(due.partition.entry.file.clone());
            self.scan.open(&due.partition.entry, &[due.group], |group| {
                Visit { search: self, partition: &due.partition, group }.serve(&origins)
            })?;
        }
        Ok(())
    }
}
