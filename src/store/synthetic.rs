//! The index of a store far larger than any disk at hand. Its partitions do not exist.

use arrow_schema::{DataType, Field, Schema};

use super::span::Span;
use super::{
    Extent, Group, IndexWriter, Inputs, Manifest, Partition, Segment, Size, Sizes, StoreColumns, Summary, Transaction,
};
use crate::curve::hilbert;
use crate::error::Result;
use crate::geometry::Bounds;
use crate::storage::{Location, unique_id};

const LAND: Bounds = Bounds::new(-125.0, 24.0, -66.0, 50.0);
const GROUPS: u32 = 10;
const GROUP_ROWS: u64 = 100_000;

/// Covers the United States with `side` by `side` partitions, in the order of the curve.
pub fn write(root: &Location, side: u32) -> Result<()> {
    let transaction = Transaction::begin(root)?;
    let layout = &transaction.layout;
    let writer = unique_id();
    layout.private().create_folder()?;
    let mut cells: Vec<_> = (0..side).flat_map(|x| (0..side).map(move |y| (x, y))).collect();
    cells.sort_by_cached_key(|&(x, y)| hilbert::index(x, y));
    let width = (LAND.east - LAND.west) / f64::from(side);
    let height = (LAND.north - LAND.south) / f64::from(side * GROUPS);
    let mut index = IndexWriter::new(&layout.index(&writer))?;
    let span = Span(16_000_000, 5_000, u32::MAX);
    for (number, (x, y)) in (0..).zip(cells) {
        let group = |strip: u32| {
            let west = LAND.west + f64::from(x) * width;
            let south = LAND.south + f64::from(y * GROUPS + strip) * height;
            let bounds = Bounds::new(west, south, west + width, south + height);
            Group { extent: Extent { bounds, rows: GROUP_ROWS, unlocated: 0 }, table: span, blocks: None }
        };
        let groups: Vec<_> = (0..GROUPS).map(group).collect();
        index.push(Partition {
            is_sliced: false,
            file: layout.partition(1, &writer, number).name().into(),
            bytes: 16_100_000,
            checksum: writer.clone(),
            keys: [writer.clone(), writer.clone()],
            summary: Summary { extent: groups.iter().map(|group| group.extent).sum(), ..Summary::default() },
            footer: span,
            groups,
        })?;
    }
    let size = |rows| Size { rows, set_by: "invention".into() };
    let partition = size(GROUP_ROWS * u64::from(GROUPS));
    let sizes = Sizes { block: size(1024), row_group: size(GROUP_ROWS), partition, time_slices: None };
    let segment = Segment::new(1, &writer, sizes, index.finish(&Inputs::default())?);
    let segments = vec![Segment { partitions: u64::from(side * side), ..segment }];
    let [longitude, latitude] = ["longitude", "latitude"].map(String::from);
    let schema = Schema::new([&longitude, &latitude].map(|name| Field::new(name, DataType::Float64, true)).to_vec());
    let schema = StoreColumns::encode_schema(&schema);
    let manifest = Manifest { commit: writer, schema, longitude, latitude, segments, ..Manifest::default() };
    transaction.commit_as(1, &manifest).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_box_reads_a_small_part_of_a_deep_index() {
        let folder = tempfile::tempdir().unwrap();
        write(&Location::local(folder.path()), 64).unwrap();
        let store = crate::store::Store::open(folder.path(), &Default::default()).unwrap().snapshot;
        let near = Bounds::new(-74.1, 40.2, -73.0, 40.3);
        let files = |wanted: &(dyn Fn(&Summary) -> bool + Sync)| -> Vec<_> {
            let is_near = |partition: &std::sync::Arc<Partition>| partition.summary.extent.bounds.intersects(&near);
            store.partitions(wanted).map(Result::unwrap).filter(is_near).map(|it| it.file.clone()).collect()
        };
        let found = files(&|summary| summary.extent.bounds.intersects(&near));
        assert!(store.traffic.bytes() < store.manifest.segments[0].index_bytes / 50, "{}", store.traffic.bytes());
        let bytes = store.traffic.bytes();
        assert!(found == files(&|summary| summary.extent.bounds.intersects(&near)) && store.traffic.bytes() == bytes);
        assert!(found.len() >= 2 && found == files(&|_| true));
    }
}
