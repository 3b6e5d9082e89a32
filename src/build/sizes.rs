//! The sizes of blocks, row groups and partitions, each from its own constraint.

use super::BuildOptions;
use crate::store::{Manifest, Size, Sizes};

pub const MAX_BLOCK_ROWS: u64 = crate::store::MAX_GROUP_ROWS;
const BLOCK_ROWS: u64 = 1024;
const GROUP_ROWS: u64 = 100_000;
const GROUP_BYTES: u64 = 16 << 20;
/// A footer takes about half as much for each column of each row group.
const MIN_CHUNK_BYTES: u64 = 2 << 10;
/// Readers and writers hold a whole footer.
const MAX_CHUNKS_PER_PARTITION: u64 = 1 << 16;
/// Keeps a block table small enough to be read whole.
const MAX_BLOCKS_PER_GROUP: u64 = 1024;
const MIN_PARTITION_ROWS: u64 = 1_000_000;
/// Beyond this, a footer is too large to fetch for the sake of one polygon.
const MAX_PARTITION_ROWS: u64 = 8_000_000;
const PARTITION_BYTES: u64 = 1 << 30;
/// Partitions grow once a store has this many, since each costs requests.
const FEW_PARTITIONS: u64 = 2048;

/// How a manifest records a size that was asked for.
const BY_BLOCK_ROWS: &str = "--block-rows";
const BY_PARTITION_ROWS: &str = "--partition-rows";
/// Half of Parquet's limit, since wide rows cut some groups short.
const MAX_GROUPS_PER_PARTITION: u64 = 1 << 14;

/// What a row group may take. It is held about four times over while it is encoded.
pub fn group_bytes(memory_per_worker: usize, columns: usize) -> u64 {
    GROUP_BYTES.min(memory_per_worker as u64 / 8).max(columns as u64 * MIN_CHUNK_BYTES)
}

/// The `--block-rows` and `--partition-rows` that the store's largest segment was given.
pub fn asked_for(manifest: &Manifest) -> (Option<u64>, Option<u64>) {
    let sizes = manifest.main_segment().map(|segment| &segment.sizes);
    let given = |size: &Size| [BY_BLOCK_ROWS, BY_PARTITION_ROWS].contains(&&*size.set_by).then_some(size.rows);
    sizes.map_or((None, None), |sizes| (given(&sizes.block), given(&sizes.partition)))
}

/// The sizes, and the number of partitions, for `rows` rows of `row_bytes` each.
pub fn choose(
    rows: u64,
    row_bytes: u64,
    columns: usize,
    options: &BuildOptions,
    memory_per_worker: usize,
) -> (Sizes, u64) {
    let size = |rows: u64, set_by: &str| Size { rows: rows.max(1), set_by: set_by.into() };
    let least = |sizes: &[Size]| sizes.iter().min_by_key(|size| size.rows).expect("there is a candidate").clone();

    let by_bytes = size(group_bytes(memory_per_worker, columns) / row_bytes, "the writer's memory");
    let block = match options.block_rows {
        Some(rows) => size(rows, BY_BLOCK_ROWS),
        None => size(BLOCK_ROWS, "rows read per row returned"),
    };
    let block = least(&[block, by_bytes.clone()]);
    let by_table = size(block.rows * MAX_BLOCKS_PER_GROUP, "the size of the block table");
    let mut row_group = least(&[size(GROUP_ROWS, "other tools' pruning"), by_bytes, by_table]);
    row_group.rows = (row_group.rows / block.rows).max(1) * block.rows;

    let (partitions, partition) = match options.partition_rows {
        Some(most) => {
            let most = most.min(row_group.rows * MAX_GROUPS_PER_PARTITION);
            (rows.div_ceil(most), size(most, BY_PARTITION_ROWS))
        }
        None => {
            let by_store =
                size((rows / FEW_PARTITIONS).clamp(MIN_PARTITION_ROWS, MAX_PARTITION_ROWS), "the size of the store");
            let by_footer = row_group.rows * (MAX_CHUNKS_PER_PARTITION / columns as u64).max(1);
            let target = least(&[by_store, size(by_footer.min(PARTITION_BYTES / row_bytes), "the width of the rows")]);
            let partitions = (rows / target.rows).max(1);
            (partitions.min(rows), size(rows.div_ceil(partitions), &target.set_by))
        }
    };
    (Sizes { block, row_group, partition, time_slices: None }, partitions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_follows_its_own_constraint() {
        let chosen = |rows, row_bytes| {
            let (Sizes { block, row_group, partition, .. }, _) =
                choose(rows, row_bytes, 3, &BuildOptions::default(), 512 << 20);
            [block.rows, row_group.rows, partition.rows]
        };
        assert_eq!(chosen(114_000_000, 24), [1024, 99_328, 1_000_000]);
        assert_eq!(chosen(3_000_000_000_000, 24), [1024, 99_328, 8_000_000]);
        assert_eq!(chosen(1 << 20, 1 << 16), [256, 256, 16_384]);
        let wide = choose(1 << 20, 80_000, 10_000, &BuildOptions::default(), 32 << 20).0;
        assert_eq!([wide.row_group.rows, wide.partition.rows], [256, 1538]);
        let huge = BuildOptions { block_rows: Some(1), partition_rows: Some(u64::MAX), ..BuildOptions::default() };
        assert_eq!(choose(1 << 26, 24, 3, &huge, 512 << 20).1, 4, "a file cannot hold 65,536 row groups");
    }
}
