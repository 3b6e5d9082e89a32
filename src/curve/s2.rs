//! The id of the S2 leaf cell: a face of a cube, then a Hilbert curve of order 30 on that face.

use super::hilbert;

const LEVELS: u32 = 30;

#[inline]
pub fn key(longitude: f64, latitude: f64) -> u64 {
    let (sin_lon, cos_lon) = longitude.to_radians().sin_cos();
    let (z, cos_lat) = latitude.to_radians().sin_cos();
    let (face, u, v) = onto_cube(cos_lon * cos_lat, sin_lon * cos_lat, z);
    // Every other face has its axes swapped, so that the six curves join up.
    let (i, j) = if face % 2 == 0 { (cell(u), cell(v)) } else { (cell(v), cell(u)) };
    let along = hilbert::index(i << (32 - LEVELS), j << (32 - LEVELS)) >> (64 - 2 * LEVELS);
    (face << (2 * LEVELS) | along) << 1 | 1
}

/// The face that a direction points at, and where on it, from -1 to 1. A tie goes to the earlier axis.
#[inline]
fn onto_cube(x: f64, y: f64, z: f64) -> (u64, f64, f64) {
    if z.abs() > x.abs().max(y.abs()) {
        if z > 0.0 { (2, -x / z, -y / z) } else { (5, -y / z, -x / z) }
    } else if y.abs() > x.abs() {
        if y > 0.0 { (1, -x / y, z / y) } else { (4, z / y, -x / y) }
    } else if x > 0.0 {
        (0, y / x, z / x)
    } else {
        (3, z / x, y / x)
    }
}

/// S2's quadratic warp evens out the cells' areas.
#[inline]
fn cell(on_face: f64) -> u32 {
    let half = 0.5 * (1.0 + 3.0 * on_face.abs()).sqrt();
    let fraction = if on_face >= 0.0 { half } else { 1.0 - half };
    ((fraction * f64::from(1u32 << LEVELS)) as u32).min((1 << LEVELS) - 1)
}

#[cfg(test)]
mod tests {
    use ::s2::cellid::CellID;
    use ::s2::latlng::LatLng;

    use super::key;

    #[test]
    fn keys_equal_the_reference() {
        let mut rng = fastrand::Rng::with_seed(1);
        let random = (0..100_000).map(|_| (rng.f64() * 360.0 - 180.0, rng.f64() * 180.0 - 90.0));
        // The poles, the antimeridian, and the cube's edges and corners.
        let corner = 0.5f64.sqrt().atan().to_degrees();
        let latitudes = [-90.0, -45.0, -corner, -0.0, 0.0, corner, 45.0, 90.0];
        let seams = (-4..=4).flat_map(|eighth| latitudes.map(|y| (f64::from(eighth) * 45.0, y)));
        for (x, y) in random.chain(seams) {
            assert_eq!(key(x, y), CellID::from(LatLng::from_degrees(y, x)).0, "{x}, {y}");
        }
    }

    /// The first ids are from S2's own test suite; the rest are the faces' centres.
    #[test]
    fn keys_equal_published_ids() {
        assert_eq!(key(11.770681595, 49.703498679), 0x47a1_cbd5_9552_2b39);
        assert_eq!(key(-93.449700022, 45.486546517), 0x52b3_0b71_698e_729d);
        assert_eq!(key(133.823116966, -25.285264027), 0x2b2b_fd07_6787_c5df);
        assert_eq!(key(0.0, 0.0), 0x1000_0000_0000_0001);
        assert_eq!(key(0.0, 90.0), 0x5000_0000_0000_0001);
        assert_eq!(key(0.0, -90.0), 0xb000_0000_0000_0001);
    }
}
