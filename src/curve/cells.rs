//! The named cells that points are counted in.

use h3o::{CellIndex, LatLng, Resolution};

use super::spread;
use crate::geometry::Point;

const GEOHASH_DIGITS: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";

#[derive(Clone, Copy)]
pub enum CellGrid {
    H3(Resolution),
    /// With that many letters.
    Geohash(u32),
}

impl CellGrid {
    pub fn named(name: &str, level: &str) -> Option<Self> {
        match (name, level.parse::<u8>().ok()?) {
            ("h3", level) => Resolution::try_from(level).ok().map(Self::H3),
            ("geohash", letters @ 1..=12) => Some(Self::Geohash(letters.into())),
            _ => None,
        }
    }

    /// The cells' numbers rise as their names do. `None` for NaN.
    pub fn cell(self, [x, y]: Point) -> Option<u64> {
        match self {
            Self::H3(resolution) => Some(LatLng::new(y, x).ok()?.to_cell(resolution).into()),
            Self::Geohash(letters) => (!x.is_nan())
                .then(|| (spread(exact_step(x, 180.0)) << 1 | spread(exact_step(y, 90.0))) >> (64 - 5 * letters)),
        }
    }

    pub fn name(self, cell: u64) -> String {
        match self {
            Self::H3(_) => format!("{cell:x}"),
            Self::Geohash(letters) => (0..letters)
                .rev()
                .map(|place| char::from(GEOHASH_DIGITS[(cell >> (5 * place)) as usize % 32]))
                .collect(),
        }
    }

    /// A named cell's corners, anticlockwise. Across the antimeridian, longitudes go on past 180.
    pub fn outline(self, name: &str) -> Option<Vec<Point>> {
        if let Self::H3(_) = self {
            return Some(h3_outline(name.parse().ok()?));
        }
        let mut spans = [[-180.0, 180.0], [-90.0, 90.0]];
        for (place, letter) in name.bytes().enumerate() {
            let digit = GEOHASH_DIGITS.iter().position(|&digit| digit == letter)?;
            for bit in 0..5 {
                let span: &mut [f64; 2] = &mut spans[(5 * place + bit) % 2];
                span[1 - (digit >> (4 - bit) & 1)] = span[0].midpoint(span[1]);
            }
        }
        let [[west, east], [south, north]] = spans;
        Some(vec![[west, south], [east, south], [east, north], [west, north]])
    }
}

/// Rounding may lift a value that is just below a step onto it, which a sort can bear and a name cannot.
fn exact_step(value: f64, reach: f64) -> u32 {
    let step = super::cell(value, reach);
    step.saturating_sub(u32::from(value < f64::from(step) * (reach / (1u64 << 31) as f64) - reach))
}

fn h3_outline(cell: CellIndex) -> Vec<Point> {
    let centre = LatLng::from(cell);
    let near = |x: f64, to: f64| x - 360.0 * ((x - to) / 360.0).round();
    let mut corners: Vec<Point> = Vec::new();
    for corner in cell.boundary().iter() {
        corners.push([near(corner.lng(), corners.last().map_or(centre.lng(), |last| last[0])), corner.lat()]);
    }
    // Around a pole the corners go once round the world, and the outline is closed along the map's edge.
    let [x, y] = corners[0];
    let end = near(x, corners[corners.len() - 1][0]);
    if end != x {
        let pole = 90f64.copysign(y);
        corners.extend([[end, y], [end, pole], [x, pole]]);
    }
    corners
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::{Bounds, Polygon, Relation};

    #[test]
    fn a_point_lies_in_the_geohash_that_it_is_named_for() {
        let mut rng = fastrand::Rng::with_seed(1);
        for letters in (1..=12).cycle().take(2_000) {
            let grid = CellGrid::Geohash(letters);
            let [x, y] = [rng.f64() * 360.0 - 180.0, rng.f64() * 180.0 - 90.0];
            let name = |point| grid.name(grid.cell(point).unwrap());
            assert_eq!(name([x, y]), geohash::encode(geohash::Coord { x, y }, letters as usize).unwrap());
            let [[west, south], _, [east, north], _] = grid.outline(&name([x, y])).unwrap()[..] else { panic!() };
            assert!((west..east).contains(&x) && (south..north).contains(&y));
            assert_eq!(
                [name([west, south]), name([east.next_down(), north.next_down()])],
                [name([x, y]), name([x, y])]
            );
        }
    }

    #[test]
    fn an_h3_outline_holds_its_point_at_the_antimeridian_and_the_poles_too() {
        let grid = CellGrid::H3(Resolution::Three);
        assert_eq!(grid.name(grid.cell([-74.044444, 40.689167]).unwrap()), "832a10fffffffff");
        for [x, y] in [[-74.044444, 40.689167], [179.999, 0.2], [10.0, 89.999], [10.0, -89.999]] {
            let outline = Polygon::from_rings([grid.outline(&grid.name(grid.cell([x, y]).unwrap())).unwrap()]);
            let holds = |x| outline.relate(&Bounds::at([x, y])) == Relation::Inside;
            assert!([x - 360.0, x, x + 360.0].into_iter().any(holds), "{x}, {y}");
            assert!(y.abs() > 89.0 || outline.bounds().east - outline.bounds().west < 3.0);
        }
    }
}
