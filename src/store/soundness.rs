//! What a checksum cannot tell: whether the numbers that a writer gave fit together. Readers rely on these.

use super::index::{Branch, Entry};
use super::{BlockTable, Extent, Group, Manifest, Partition, Segment, Span};
use crate::columnar::decimal::MAX_DECIMALS;
use crate::geometry::Bounds;

/// So that no sum or product of a store's counts overflows.
const MAX_COUNT: u64 = 1 << 50;
/// A reader makes room for all of a row group's positions. No block is larger either.
pub const MAX_GROUP_ROWS: u64 = 1 << 24;

pub const UNSOUND: &str = "its numbers do not fit together";

fn is_countable(counts: impl Iterator<Item = u64>) -> bool {
    counts.fold(0, u64::saturating_add) <= MAX_COUNT
}

/// One that stays within the store's folder.
fn is_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric) && !name.contains(['/', '\\', ':', '?'])
}

fn ends_by(span: &Span, end: u64) -> bool {
    span.range().end <= end
}

fn are_sound(mut extents: impl Iterator<Item = Extent> + Clone) -> bool {
    let is_sound = |Extent { bounds, rows, unlocated }: Extent| match rows.checked_sub(unlocated) {
        None => false,
        Some(0) => rows > 0 && bounds == Bounds::EMPTY,
        Some(_) => !bounds.is_empty() && Bounds::WORLD.covers(&bounds),
    };
    is_countable(extents.clone().map(|extent| extent.rows)) && extents.all(is_sound)
}

impl Manifest {
    pub fn is_sound(&self) -> bool {
        let counts = |segment: &Segment| {
            let sizes =
                [&segment.sizes.block, &segment.sizes.row_group, &segment.sizes.partition].map(|size| size.rows >> 16);
            [segment.number, segment.partitions, segment.blocks.unwrap_or(0), segment.bytes >> 10, segment.index_bytes]
                .into_iter()
                .chain(sizes)
        };
        let is_sound = |segment: &Segment| {
            let mut spans = segment.branches.iter().map(|branch| &branch.node).chain([&segment.inputs]);
            segment.ids().all(|id| is_name(id)) && spans.all(|span| ends_by(span, segment.index_bytes))
        };
        are_sound(self.segments.iter().flat_map(|segment| &segment.branches).map(|branch| branch.summary.extent))
            && is_countable(self.segments.iter().flat_map(counts))
            && self.segments.iter().all(is_sound)
            && self.rules.iter().all(|rule| is_name(&rule.id))
            && self.decimals.max(self.exact_decimals) <= Some(MAX_DECIMALS)
            && self.longitude != self.latitude
    }
}

/// For the node that a `branch` leads to. Nodes are written before those above them, so none can lead back to itself.
pub fn is_sound_node(entries: &[Entry], branch: &Branch) -> bool {
    let extents = entries.iter().map(|entry| entry.summary().extent);
    let is_sound = |entry: &Entry| match entry {
        Entry::Branch(below) => ends_by(&below.node, branch.node.0),
        Entry::Partition(partition) => partition.is_sound(),
    };
    are_sound(extents.clone()) && extents.sum::<Extent>() == branch.summary.extent && entries.iter().all(is_sound)
}

impl Partition {
    fn is_sound(&self) -> bool {
        let extents = self.groups.iter().map(|group| group.extent);
        let is_sound = |Group { extent, table, blocks }: &Group| {
            extent.rows <= MAX_GROUP_ROWS && blocks.unwrap_or(0) <= extent.rows && ends_by(table, self.bytes)
        };
        is_name(&self.file)
            && self.bytes <= MAX_COUNT
            && ends_by(&self.footer, self.bytes)
            && are_sound(extents.clone())
            && extents.sum::<Extent>() == self.summary.extent
            && self.groups.iter().all(is_sound)
    }
}

impl BlockTable {
    pub fn is_sound(&self, group: &Group) -> bool {
        let extents = self.blocks.iter().map(|block| block.extent);
        are_sound(extents.clone())
            && extents.sum::<Extent>() == group.extent
            && self.pages.last().is_some_and(|page| ends_by(page, group.table.0))
    }
}
