//! Ids that can be recognised, but not read.

use std::sync::OnceLock;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::BooleanBuffer;
use bytes::Bytes;
use siphasher::sip128::SipHasher24;

use crate::roles::{canonical_id, id_texts};

/// With a billion ids on either side, the odds that any two are taken for one are 1 in 80 billion.
type IdHash = [u8; 12];
pub type HashKey = [u64; 2];

/// Bits of the filter for each id. One other id in 16, at most, then gets as far as the search.
const FILTER_BITS_PER_ID: usize = 16;

#[derive(Debug)]
pub struct HashedIds {
    key: HashKey,
    /// Sorted, each once.
    hashes: Bytes,
    filter: OnceLock<Vec<u64>>,
}

impl PartialEq for HashedIds {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key && self.hashes == other.hashes
    }
}

fn hash([low, high]: HashKey, id: &str) -> IdHash {
    let whole = SipHasher24::new_with_keys(low, high).hash(canonical_id(id).as_bytes()).as_bytes();
    std::array::from_fn(|place| whole[place])
}

/// The word of the filter and the bit in it, which rise with the hash.
fn bit_of(hash: &IdHash, words: usize) -> (usize, u64) {
    let start = u64::from_be_bytes(std::array::from_fn(|place| hash[place]));
    let bit = ((u128::from(start) * 64 * words as u128) >> 64) as usize;
    (bit / 64, 1 << (bit % 64))
}

impl HashedIds {
    pub fn of<'a>(ids: impl IntoIterator<Item = &'a str>, key: HashKey) -> Self {
        Self::sorting(ids.into_iter().map(|id| hash(key, id)).collect(), key)
    }

    fn sorting(mut hashes: Vec<IdHash>, key: HashKey) -> Self {
        hashes.sort();
        hashes.dedup();
        Self::from_bytes(hashes.into_flattened().into(), key)
    }

    pub fn from_bytes(hashes: Bytes, key: HashKey) -> Self {
        Self { key, hashes, filter: OnceLock::new() }
    }

    pub fn bytes(&self) -> &Bytes {
        &self.hashes
    }

    fn hashes(&self) -> &[IdHash] {
        self.hashes.as_chunks().0
    }

    pub fn count(&self) -> u64 {
        self.hashes().len() as u64
    }

    /// `others` have the same key, here and in [`HashedIds::without`].
    pub fn with(&self, others: &Self) -> Self {
        Self::sorting([self.hashes(), others.hashes()].concat(), self.key)
    }

    pub fn without(&self, others: &Self) -> Self {
        let stays = |hash: &&IdHash| others.hashes().binary_search(hash).is_err();
        Self::sorting(self.hashes().iter().filter(stays).copied().collect(), self.key)
    }

    /// What it says of null means nothing.
    pub fn contains(&self, column: &ArrayRef) -> BooleanBuffer {
        let Some(ids) = id_texts(column) else { return BooleanBuffer::new_unset(column.len()) };
        let hashes = self.hashes();
        let filter = self.filter.get_or_init(|| {
            let mut filter = vec![0; 1 + hashes.len() * FILTER_BITS_PER_ID / 64];
            for hash in hashes {
                let (word, bit) = bit_of(hash, filter.len());
                filter[word] |= bit;
            }
            filter
        });
        // Traces often come device by device.
        let starts: Vec<_> = (0..ids.len()).filter(|&row| row == 0 || ids.value(row) != ids.value(row - 1)).collect();
        // In loops of their own, the filter's cache misses overlap.
        let asked: Vec<_> = starts.iter().map(|&row| hash(self.key, ids.value(row))).collect();
        let may_be_known = BooleanBuffer::collect_bool(asked.len(), |run| {
            let (word, bit) = bit_of(&asked[run], filter.len());
            filter[word] & bit != 0
        });
        let mut known = vec![false; ids.len()];
        for run in may_be_known.set_indices().filter(|&run| hashes.binary_search(&asked[run]).is_ok()) {
            known[starts[run]..starts.get(run + 1).copied().unwrap_or(ids.len())].fill(true);
        }
        known.into()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Arc;

    use arrow_array::Int64Array;

    use super::*;

    #[test]
    fn it_agrees_with_a_set_of_the_ids() {
        let mut rng = fastrand::Rng::with_seed(1);
        for size in [0, 1, 50, 5000] {
            let [added, lifted] =
                [size, size / 2].map(|size| HashSet::<_>::from_iter((0..size).map(|_| rng.i64(0..9000))));
            let [known, others] = [&added, &lifted].map(|ids| {
                let texts: Vec<_> = ids.iter().map(|id| format!("{id}.0")).collect();
                HashedIds::of(texts.iter().map(String::as_str), [1, 2])
            });
            let rows: Vec<_> = (0..4000).flat_map(|_| vec![rng.i64(0..9000); rng.usize(1..4)]).collect();
            let column: ArrayRef = Arc::new(Int64Array::from(rows.clone()));
            let expected = rows.iter().map(|id| added.contains(id) && !lifted.contains(id));
            assert!(known.with(&others).without(&others).contains(&column).iter().eq(expected));
        }
    }
}
