//! The index of the H3 cell at the finest resolution. In numeric order, a cell's children lie together.

use h3o::{LatLng, Resolution};

pub fn key(longitude: f64, latitude: f64) -> u64 {
    LatLng::new(latitude, longitude).map_or(u64::MAX, |point| point.to_cell(Resolution::Fifteen).into())
}

#[cfg(test)]
mod tests {
    use h3o::{CellIndex, LatLng};

    use super::key;

    /// As H3's C library, version 4.5, gives them. The last is a pentagon.
    #[test]
    fn keys_equal_the_reference() {
        assert_eq!(key(0.0, 0.0), 0x8f754e64992d6d8);
        assert_eq!([key(0.0, 90.0), key(123.0, 90.0)], [0x8f0326233ab0399; 2]);
        assert_eq!(key(0.0, -90.0), 0x8ff29380e0d0cc4);
        assert_eq!([key(180.0, 0.0), key(-180.0, 0.0)], [0x8f7eb57221a2bb0; 2]);
        assert_eq!(key(10.536199, 64.7), 0x8f0800000000000);
    }

    /// The Statue of Liberty and San Francisco, which H3's documentation uses.
    #[test]
    fn keys_lie_in_published_cells() {
        for (x, y, cell) in [(-74.044444, 40.689167, 0x8a2a1072b59ffff), (-122.4184593, 37.7767023, 0x8928308280fffff)]
        {
            let cell = CellIndex::try_from(cell).unwrap();
            assert_eq!(CellIndex::try_from(key(x, y)).unwrap().parent(cell.resolution()), Some(cell));
        }
    }

    #[test]
    fn a_key_names_a_cell_within_a_metre() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5_000 {
            let x = rng.f64() * 360.0 - 180.0;
            let y = rng.f64() * 180.0 - 90.0;
            let centre = LatLng::from(CellIndex::try_from(key(x, y)).unwrap());
            assert!(centre.distance_m(LatLng::new(y, x).unwrap()) < 1.0, "{x}, {y}");
        }
    }
}
