//! The first 64 bits of a geohash, as an integer.

use super::cell;

#[inline]
pub fn key(longitude: f64, latitude: f64) -> u64 {
    spread(cell(longitude, 180.0)) << 1 | spread(cell(latitude, 90.0))
}

/// Puts a zero before each bit.
#[inline]
fn spread(value: u32) -> u64 {
    [16, 8, 4, 2, 1]
        .into_iter()
        .fold(u64::from(value), |bits, gap| (bits | bits << gap) & (u64::MAX / ((1 << gap) + 1)))
}

#[cfg(test)]
mod tests {
    use super::key;

    #[test]
    fn keys_spell_the_reference_geohash() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let (x, y) = (rng.f64() * 360.0 - 180.0, rng.f64() * 180.0 - 90.0);
            let letter =
                |place: u32| b"0123456789bcdefghjkmnpqrstuvwxyz"[(key(x, y) >> (59 - 5 * place) & 31) as usize];
            let spelled: String = (0..12).map(letter).map(char::from).collect();
            assert_eq!(spelled, geohash::encode(geohash::Coord { x, y }, 12).unwrap());
        }
    }

    #[test]
    fn the_far_edges_do_not_wrap() {
        assert_eq!((key(-180.0, -90.0), key(180.0, 90.0)), (0, u64::MAX));
    }
}
