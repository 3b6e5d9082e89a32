use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{ArrayRef, BinaryArray, UInt32Array, UInt64Array};
use fastrand::Rng;

use super::*;

#[test]
fn any_range_of_ranks_equals_a_stable_sort_in_memory() {
    for seed in 0..24 {
        let rng = &mut Rng::with_seed(seed);
        let folder = tempfile::tempdir().unwrap();
        let mut workspace =
            Workspace::new(Location::local(folder.path()), [60_000, 200_000, 4 << 20][seed as usize % 3]);
        workspace.keep_in_memory([0, 0, 0, 300_000, 300_000, usize::MAX, usize::MAX][seed as usize % 7]);
        // All equal; few distinct; differing only in bits that a packed word drops; anything.
        let mask = [0, 0x0700_0000_0000_0003, 1 << 63 | 0xfff, u64::MAX][seed as usize % 4];
        let keys: Vec<u64> = (0..rng.usize(1..90_000)).map(|_| rng.u64(..) & mask).collect();

        let mut spiller = Spiller::new(&workspace);
        let mut runs = Vec::new();
        let mut first = 0;
        for keys in keys.chunks(rng.usize(100..900)) {
            let ids: ArrayRef = Arc::new(UInt32Array::from_iter_values(first..first + keys.len() as u32));
            first += keys.len() as u32;
            let long = |key: &u64| format!("a shared start {key:020}");
            let keys: ArrayRef = match seed % 5 {
                0 => Arc::new(BinaryArray::from_iter_values(keys.iter().map(|key| key.to_be_bytes()))),
                1 => Arc::new(BinaryArray::from_iter_values(keys.iter().map(long))),
                _ => Arc::new(UInt64Array::from(keys.to_vec())),
            };
            runs.extend(spiller.push(RecordBatch::try_from_iter([("id", ids), ("key", keys)]).unwrap()).unwrap());
        }
        runs.extend(spiller.spill().unwrap());
        let runs = workspace.reduce(runs, &Ok, 2).unwrap();
        assert!(runs.len() <= workspace.fan_in(&runs));

        let mut sorted: Vec<u32> = Vec::new();
        for Window { runs, ranks } in windows(&runs, equal_ranges(keys.len() as u64, rng.u64(1..12))) {
            let mut merger = Merger::new(&workspace, &runs, ranks, &Ok).unwrap();
            while let Some(batch) = merger.next(rng.usize(1..5000)).unwrap() {
                sorted.extend(batch.column(0).as_primitive::<UInt32Type>().values());
            }
        }
        let mut expected: Vec<u32> = (0..first).collect();
        expected.sort_by_key(|&id| keys[id as usize]);
        assert!(sorted == expected, "seed {seed}");
    }
}
