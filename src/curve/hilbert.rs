//! The Hilbert curve of order 32, four levels to a table look-up.

use super::cell;

const LEVELS_PER_STEP: u32 = 4;

/// Indexed by orientation, four bits of x and four of y. Holds the next orientation in the same
/// bits, and eight bits of the key below it.
static STEPS: [u16; 1024] = {
    let mut steps = [0; 1024];
    let mut entry = 0;
    while entry < steps.len() {
        let (mut swapped, mut mirrored, mut key) = (entry >> 8 & 1, entry >> 9, 0);
        let mut level = LEVELS_PER_STEP;
        while level > 0 {
            level -= 1;
            let (x, y) = ((entry >> (4 + level) & 1) ^ mirrored, (entry >> level & 1) ^ mirrored);
            let (x, y) = if swapped == 1 { (y, x) } else { (x, y) };
            key = key << 2 | ((3 * x) ^ y);
            if y == 0 {
                swapped ^= 1;
                mirrored ^= x;
            }
        }
        steps[entry] = (mirrored << 9 | swapped << 8 | key) as u16;
        entry += 1;
    }
    steps
};

#[inline]
pub fn key(longitude: f64, latitude: f64) -> u64 {
    index(cell(longitude, 180.0), cell(latitude, 90.0))
}

#[inline]
pub fn index(x: u32, y: u32) -> u64 {
    let (mut key, mut step) = (0, 0);
    for shift in [28, 24, 20, 16, 12, 8, 4, 0] {
        step = STEPS[usize::from(step & 0x300u16) | ((x >> shift & 15) << 4 | y >> shift & 15) as usize];
        key = key << 8 | u64::from(step & 0xff);
    }
    key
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
