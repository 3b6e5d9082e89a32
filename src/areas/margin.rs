//! Which points are within a margin of one area. Each area's bands are made when it is first asked about.

use std::collections::HashMap;

use super::AreaIndex;
use crate::geometry::{Band, Distance, Isa, Point, PointRun, Scratch};

pub struct Margins<'a> {
    areas: &'a AreaIndex,
    /// Beyond the features themselves.
    distance: Option<Distance>,
    bands: HashMap<u32, Vec<Band>, foldhash::fast::RandomState>,
    scratch: Scratch,
}

impl<'a> Margins<'a> {
    pub fn new(areas: &'a AreaIndex, metres: f64) -> Self {
        let distance = Distance::from_metres(metres + areas.within.map_or(0.0, Distance::metres)).ok();
        Self {
            areas,
            distance: distance.filter(|_| metres > 0.0),
            bands: HashMap::default(),
            scratch: Scratch::default(),
        }
    }

    /// Whether it is in the area, or within the margin.
    pub fn holds(&mut self, area: u32, point: Point) -> bool {
        let Self { areas, distance, bands, scratch } = self;
        let run = PointRun::new(Isa::best(), &point[..1], &point[1..]);
        let around = |distance: Distance| {
            let chains = areas.shapes_of(area).iter().flat_map(|(_, of)| of.shape.chains());
            chains.filter(|chain| !chain.is_empty()).flat_map(|chain| Band::around(chain, distance)).collect()
        };
        let bands = bands.entry(area).or_insert_with(|| distance.map_or_else(Vec::new, around));
        let parts = &areas.parts[areas.parts.partition_point(|part| part.area < area)..];
        let mut parts = parts.iter().take_while(|part| part.area == area);
        bands.iter().any(|band| band.select(&run, 1) != 0)
            || parts.any(|part| part.bounds.contains(point) && part.select(&run, 1, scratch) != 0)
    }
}
