//! Great circles, by which the field's tools measure along a trace.

use super::Point;

const RADIUS: f64 = 6_371_000.0;

/// In metres.
#[inline]
pub fn great_circle([x, y]: Point, [other_x, other_y]: Point) -> f64 {
    let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let across = y.to_radians().cos() * other_y.to_radians().cos() * haversine(other_x - x);
    2.0 * RADIUS * (haversine(other_y - y) + across).sqrt().min(1.0).asin()
}

/// The degrees east from one longitude to another, the short way round.
#[inline]
pub fn eastward(from: f64, to: f64) -> f64 {
    match to - from {
        far if far > 180.0 => far - 360.0,
        far if far < -180.0 => far + 360.0,
        near => near,
    }
}

/// The points whose [`great_circle`] from a centre is less than a radius.
pub struct Disc {
    centre: Point,
    radius: f64,
    cosine: f64,
}

impl Disc {
    #[inline]
    pub fn new(centre: Point, radius: f64) -> Self {
        Self { centre, radius, cosine: centre[1].to_radians().cos() }
    }

    /// Most points are far from the rim, and bounds with no sines settle those.
    #[inline]
    pub fn holds(&self, point: Point) -> bool {
        let across = eastward(self.centre[0], point[0]).to_radians();
        let up = (point[1] - self.centre[1]).to_radians().abs();
        let square = |cosine: f64| (up * up + self.cosine * cosine * across * across) * (RADIUS * RADIUS);
        let limit = self.radius * self.radius;
        // Under a degree or so, an arc and its chord differ by far less than this slack.
        match across.abs() + up < 0.02 && self.radius > 0.01 {
            true if square(self.cosine + up) < limit * 0.999 => true,
            true if square(self.cosine - up) > limit * 1.001 => false,
            _ => great_circle(self.centre, point) < self.radius,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disc_holds_what_the_great_circle_says() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200_000 {
            let centre = [[179.9999, 12.0, -180.0][rng.usize(..3)], [0.0, 60.0, 89.99, -90.0][rng.usize(..4)]];
            let spread = 10f64.powi(rng.i32(-6..2));
            let [x, y] = centre.map(|degrees| degrees + spread * (rng.f64() - 0.5));
            let point = [eastward(0.0, x), y.clamp(-90.0, 90.0)];
            let metres = great_circle(centre, point);
            let radius = metres * [1.0, 0.9985, 1.0015, 0.5, 2.0][rng.usize(..5)];
            assert_eq!(Disc::new(centre, radius).holds(point), metres < radius, "{centre:?} {point:?} {radius}");
        }
    }
}
