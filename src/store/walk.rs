//! Goes through the index depth first, and so in key order within each set.

use std::collections::VecDeque;

use super::index::Entry;
use super::span::{Span, read_spans};
use super::{Partition, Store, Summary, damaged, open_file};
use crate::error::Result;
use crate::parallel;

/// Neighbouring branches are fetched together, since on an object store each fetch is a wait.
const MOST_NODES_AT_ONCE: usize = 64;

pub struct Walk<'a, F> {
    store: &'a Store,
    wanted: F,
    /// The wanted entries that are still to be visited, each with its set.
    queue: VecDeque<(usize, Entry)>,
}

impl<'a, F: Fn(&Summary) -> bool> Walk<'a, F> {
    pub fn new(store: &'a Store, wanted: F) -> Self {
        if let Some(share) = &store.share {
            let queue = share.iter().map(|partition| (0, Entry::Partition(partition.clone().into()))).collect();
            return Self { store, wanted, queue };
        }
        let sets = store.manifest.sets.iter().enumerate();
        let tops =
            sets.flat_map(|(index, set)| set.branches.iter().map(move |branch| (index, Entry::Branch(branch.clone()))));
        Self { store, queue: tops.filter(|(_, entry)| wanted(entry.summary())).collect(), wanted }
    }

    /// Replaces the first branches by their wanted entries.
    fn descend(&mut self) -> Result<()> {
        let mut nodes = Vec::new();
        while let Some((set, Entry::Branch(branch))) = self.queue.front().filter(|_| nodes.len() < MOST_NODES_AT_ONCE) {
            nodes.push((*set, branch.node));
            self.queue.pop_front();
        }
        let store = self.store;
        let read = |nodes: &[(usize, Span)]| {
            let index = nodes[0].0;
            let spans: Vec<_> = nodes.iter().map(|node| node.1).collect();
            let set = &store.manifest.sets[index];
            let reader = open_file(&store.layout.index(&set.writer), set.index_bytes, &store.traffic)?;
            let parse =
                |node: &bytes::Bytes| serde_json::from_slice(node).map_err(|error| damaged(reader.location(), error));
            Ok((index, read_spans(&spans, &reader)?.iter().map(parse).collect::<Result<Vec<Vec<Entry>>>>()?))
        };
        let by_set: Vec<_> = nodes.chunk_by(|a, b| a.0 == b.0).collect();
        for (set, nodes) in parallel::map(store.layout.root.parallelism(), by_set, read)?.into_iter().rev() {
            for entry in nodes.into_iter().flatten().rev().filter(|entry| (self.wanted)(entry.summary())) {
                self.queue.push_front((set, entry));
            }
        }
        Ok(())
    }
}

impl<F: Fn(&Summary) -> bool> Iterator for Walk<'_, F> {
    type Item = Result<Partition>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.queue.pop_front()? {
                (_, Entry::Partition(partition)) => return Some(Ok(*partition)),
                branch => self.queue.push_front(branch),
            }
            if let Err(error) = self.descend() {
                return Some(Err(error));
            }
        }
    }
}
