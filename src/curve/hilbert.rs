//! The Hilbert curve of order 32, with no branch or table, so that the compiler keys several points at once.
//!
//! Going down a level may swap the axes and mirror them. That is an affine map on those two bits,
//! chosen by the level's bits of x and y. Maps compose, so five doublings give all 32 levels'
//! states, each in its own bit of a word.

use super::spread;

/// A map from (swapped, mirrored) to the same, for each level: two rows of factors, each with a constant.
type Maps = [[u32; 3]; 2];

#[inline]
pub fn index(x: u32, y: u32) -> u64 {
    let (odd, even) = digits(x, y);
    spread(odd) << 1 | spread(even)
}

/// The index's odd and even bits.
#[inline(always)]
pub fn digits(x: u32, y: u32) -> (u32, u32) {
    let differ = x ^ y;
    let mut maps: Maps = [[!differ, !0, !y], [differ, !differ, differ & !y]];
    for levels in [1, 2, 4, 8, 16] {
        // Above the top these are zero, which is the state that the curve starts in.
        let above = |row: usize, term: usize| maps[row][term] >> levels;
        let term = |row: usize, term: usize| (maps[row][0] & above(0, term)) ^ (maps[row][1] & above(1, term));
        maps = [[term(0, 0), term(0, 1), term(0, 2) ^ maps[0][2]], [term(1, 0), term(1, 1), term(1, 2) ^ maps[1][2]]];
    }
    let swapped = maps[0][2] >> 1;
    let mirrored = maps[1][2] >> 1;
    (x ^ (swapped & differ) ^ mirrored, differ)
}

#[cfg(test)]
mod tests {
    #[test]
    fn keys_equal_the_reference() {
        let mut rng = fastrand::Rng::with_seed(1);
        let random = (0..100_000).map(|_| (rng.u32(..) >> rng.u32(..32), rng.u32(..)));
        for (x, y) in random.chain([(0, 0), (u32::MAX, 0), (0, u32::MAX), (u32::MAX, u32::MAX)]) {
            assert_eq!(super::index(x, y), fast_hilbert::xy2h(x, y, 32), "{x}, {y}");
        }
    }
}
