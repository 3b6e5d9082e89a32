//! Serves all the origins that need one row group, with two batches of reads: each one's nearest
//! blocks, and then any others that are still within its reach.

use std::ops::Range;
use std::sync::Arc;

use super::origins::{Neighbour, Origin, Placed};
use super::search::Search;
use crate::curve::Sort;
use crate::error::Result;
use crate::geometry::{PatchTree, PointTree, Queue, earth};
use crate::scan::RowGroup;

/// For more origins than this, rows of an unsorted store are sorted before they are searched.
const FEW_ORIGINS: usize = 16;

pub struct Visit<'a, 'b, 'c> {
    pub search: &'a Search<'a>,
    pub partition: &'a Arc<Placed>,
    pub group: &'a mut RowGroup<'b, 'c>,
}

impl Visit<'_, '_, '_> {
    pub fn serve(mut self, origins: &[&Origin]) -> Result<()> {
        let blocks = &self.group.table.blocks;
        let mut unread: Vec<_> = (0..blocks.len()).filter(|&block| !blocks[block].extent.bounds.is_empty()).collect();
        if self.search.scan.snapshot.sort() == Sort::None && origins.len() > FEW_ORIGINS.max(unread.len()) {
            return self.scan(&unread, origins.into());
        }
        // The nearest box may be a wide one whose points are far off, and few origins share no reads.
        let tries = if origins.len() <= FEW_ORIGINS { 3 } else { 1 };
        for only_nearest in std::iter::repeat_n(true, tries).chain([false]) {
            let (chosen, in_need) = self.choose(&unread, origins, only_nearest);
            let mut chosen = chosen.into_iter();
            let now: Vec<_> = unread.extract_if(.., |_| chosen.next() == Some(true)).collect();
            self.scan(&now, in_need)?;
        }
        Ok(())
    }

    /// Whether each of `blocks` is to be read, and the origins that have any within reach.
    fn choose<'s>(&self, blocks: &[usize], origins: &[&'s Origin], only_nearest: bool) -> (Vec<bool>, Vec<&'s Origin>) {
        let extent = |leaf: usize| self.group.table.blocks[blocks[leaf]].extent;
        let tree = PatchTree::new((0..blocks.len()).map(|leaf| extent(leaf).bounds).collect());
        let mut chosen = vec![false; blocks.len()];
        let mut in_need = Vec::new();
        let mut stack = Vec::new();
        let mut near = Vec::<(f64, usize)>::new();
        for &origin in origins {
            let reach = origin.best().reach;
            near.clear();
            tree.narrow(origin.xyz, reach, &mut stack, |leaf, gap| {
                near.insert(near.partition_point(|&(other, _)| other <= gap), (gap, leaf));
                let mut rows = 0;
                let is_enough = |&(_, leaf): &(f64, usize)| {
                    rows += extent(leaf).rows - extent(leaf).unlocated;
                    rows >= self.search.wanted as u64
                };
                let Some(last) = only_nearest.then(|| near.iter().position(is_enough)).flatten() else { return reach };
                near.truncate(last + 1);
                near[last].0
            });
            near.iter().for_each(|&(_, leaf)| chosen[leaf] = true);
            in_need.extend((!near.is_empty()).then_some(origin));
        }
        (chosen, in_need)
    }

    fn scan(&mut self, blocks: &[usize], origins: Vec<&Origin>) -> Result<()> {
        if blocks.is_empty() {
            return Ok(());
        }
        let ranges: Vec<_> = blocks.iter().map(|&block| self.group.table.blocks[block].rows.clone()).collect();
        self.group.read_positions(blocks)?;
        self.group.blank_failing(blocks)?;

        let xs = &self.group.positions.xs;
        let ys = &self.group.positions.ys;
        let wanted = self.search.wanted;
        if self.search.scan.snapshot.sort() != Sort::None || origins.len() <= FEW_ORIGINS {
            self.offer(&PointTree::new(xs, ys, ranges.into_iter(), wanted), |row| row, &origins);
            return Ok(());
        }
        let keyed = |rows: Range<usize>| Sort::Hilbert.keys(&xs[rows.clone()], &ys[rows.clone()]).into_iter().zip(rows);
        let mut order: Vec<_> = ranges.into_iter().flat_map(keyed).collect();
        order.sort_unstable();
        let [xs, ys] = [xs, ys].map(|axis| order.iter().map(|&(_, row)| axis[row]).collect::<Vec<_>>());
        let tree = PointTree::new(&xs, &ys, std::iter::once(0..order.len()), wanted);
        self.offer(&tree, |place| order[place].1, &origins);
        Ok(())
    }

    fn offer(&self, point_tree: &PointTree, row_of: impl Fn(usize) -> usize, origins: &[&Origin]) {
        let Search { wanted, most_metres, .. } = self.search;
        let mut queue = Queue::default();
        for origin in origins {
            let mut best = origin.best();
            let mut last = ([f64::NAN; 2], 0.0);
            point_tree.search(origin.xyz, best.reach, &mut queue, |place| {
                let row = row_of(place);
                let point = [self.group.positions.xs[row], self.group.positions.ys[row]];
                if point != last.0 {
                    last = (point, earth::geodesic(origin.point, point));
                }
                if last.1 <= *most_metres {
                    let partition = self.partition.clone();
                    let group = self.group.table.group as u32;
                    best.offer(Neighbour { metres: last.1, point, partition, group, row: row as u32 }, *wanted);
                }
                best.reach
            });
        }
    }
}
