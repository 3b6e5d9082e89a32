//! What takes the place of reprojection where the cargo feature `gis` is off.

use crate::geometry::Point;

pub struct Reprojection {
    pub warning: Option<String>,
}

impl Reprojection {
    pub fn new(definition: &str, _: impl Iterator<Item = Point>) -> Result<Self, String> {
        let lacking = || "its CRS is not longitude and latitude, and this build lacks the cargo feature \"gis\"".into();
        super::is_plainly_lon_lat(definition).then_some(Self { warning: None }).ok_or_else(lacking)
    }

    pub fn changes_nothing(&self) -> bool {
        true
    }

    pub fn apply(&self, point: Point) -> Point {
        point
    }
}
