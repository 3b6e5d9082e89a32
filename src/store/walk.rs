//! Goes through the index depth first, and so in key order within each segment.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use super::index::{Branch, Entry};
use super::soundness::{UNSOUND, is_sound_node};
use super::span::read_spans;
use super::{Partition, Snapshot, Summary, damaged, open_file};
use crate::error::Result;
use crate::parallel::{self, lock};

/// Neighbouring branches are fetched together, since on an object store each fetch is a wait.
const MAX_NODES_AT_ONCE: usize = 64;
/// About 16 MB of the index, which is all of it up to 8,000 partitions.
const MAX_CACHED_NODES: usize = 1024;

/// The nodes that have been read, by their segment and their offset in its index.
pub type NodeCache = Mutex<HashMap<(usize, u64), Arc<[Entry]>>>;

pub struct Walk<'a, F> {
    snapshot: &'a Snapshot,
    wanted: F,
    /// The wanted entries that are still to be visited, each with its segment.
    queue: VecDeque<(usize, Entry)>,
}

impl<'a, F: Fn(&Summary) -> bool> Walk<'a, F> {
    pub fn new(snapshot: &'a Snapshot, wanted: F) -> Self {
        let segments = snapshot.manifest.segments.iter().enumerate().filter(|_| snapshot.only.is_none());
        let tops = segments
            .flat_map(|(index, segment)| segment.branches.iter().map(move |top| (index, Entry::Branch(top.clone()))));
        let only = snapshot.only.iter().flatten().map(|partition| (0, Entry::Partition(partition.clone())));
        Self { snapshot, queue: tops.chain(only).filter(|(_, entry)| wanted(entry.summary())).collect(), wanted }
    }

    /// Replaces the first branches by their wanted entries.
    fn descend(&mut self) -> Result<()> {
        let mut nodes = Vec::new();
        while let Some((segment, Entry::Branch(branch))) =
            self.queue.front().filter(|_| nodes.len() < MAX_NODES_AT_ONCE)
        {
            nodes.push((*segment, branch.clone()));
            self.queue.pop_front();
        }
        for ((segment, _), entries) in nodes.iter().zip(self.snapshot.read_nodes(&nodes)?).rev() {
            for entry in entries.iter().rev().filter(|entry| (self.wanted)(entry.summary())) {
                self.queue.push_front((*segment, entry.clone()));
            }
        }
        Ok(())
    }
}

impl Snapshot {
    fn read_nodes(&self, nodes: &[(usize, Arc<Branch>)]) -> Result<Vec<Arc<[Entry]>>> {
        let cached: Vec<_> =
            nodes.iter().map(|(segment, branch)| lock(&self.nodes).get(&(*segment, branch.node.0)).cloned()).collect();
        let missing: Vec<_> = nodes.iter().zip(&cached).filter(|(_, node)| node.is_none()).map(|(at, _)| at).collect();
        let read = |of_segment: &[&(usize, Arc<Branch>)]| {
            let segment = &self.manifest.segments[of_segment[0].0];
            let reader = open_file(&self.layout.index(&segment.id), segment.index_bytes, &self.traffic)?;
            let spans: Vec<_> = of_segment.iter().map(|(_, branch)| branch.node).collect();
            let parse = |(node, (_, branch)): (&bytes::Bytes, &&(usize, Arc<Branch>))| {
                let entries: Arc<[Entry]> =
                    serde_json::from_slice(node).map_err(|error| damaged(reader.location(), error))?;
                if is_sound_node(&entries, branch) { Ok(entries) } else { Err(damaged(reader.location(), UNSOUND)) }
            };
            read_spans(&spans, &reader)?.iter().zip(of_segment).map(parse).collect::<Result<Vec<_>>>()
        };
        let by_segment: Vec<_> = missing.chunk_by(|a, b| a.0 == b.0).collect();
        let read = parallel::map(self.root().parallelism(), by_segment, read)?.concat();
        let mut cache = lock(&self.nodes);
        if cache.len() + read.len() > MAX_CACHED_NODES {
            cache.clear();
        }
        cache.extend(missing.iter().map(|(segment, branch)| (*segment, branch.node.0)).zip(read.iter().cloned()));
        let mut read = read.into_iter();
        Ok(cached.into_iter().filter_map(|node| node.or_else(|| read.next())).collect())
    }
}

impl<F: Fn(&Summary) -> bool> Iterator for Walk<'_, F> {
    type Item = Result<Arc<Partition>>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.queue.pop_front()? {
                (_, Entry::Partition(partition)) => return Some(Ok(partition)),
                branch => self.queue.push_front(branch),
            }
            if let Err(error) = self.descend() {
                return Some(Err(error));
            }
        }
    }
}
