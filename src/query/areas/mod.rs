//! The features of a query, grouped by id into areas and put in a tree.

mod assembled;
mod choice;
mod export;
mod namesakes;
mod part;

use std::collections::HashMap;

use arrow_array::{Array, ArrayRef, UInt32Array};

pub use choice::as_text;
pub use export::export_polygons;
pub use part::Part;

use super::{Polygons, QueryOptions, Region};
use crate::error::{Error, OrEncoding, Place, Result};
use crate::geometry::{Bounds, BoxTree, Distance, Polygon};
use crate::input::Shape;
use crate::runtime::Runtime;
use crate::storage::Location;
use crate::words::{counted, quoted};
use choice::Chosen;
use namesakes::warn_of_namesakes;

pub struct Areas {
    /// In the order of their areas, which is that of the ids' first features.
    pub parts: Vec<Part>,
    pub tree: BoxTree,
    pub bounds: Bounds,
    /// How many there are. As an area's number, it stands for "none".
    pub count: u32,
    /// The id and then the other attributes; none for a filter. Each ends in a null, for "no area".
    pub attributes: Vec<(String, ArrayRef)>,
    pub features: u64,
    pub features_sharing_ids: u64,
    pub features_skipped: u64,
}

impl Areas {
    pub fn read(options: &QueryOptions, runtime: &Runtime) -> Result<Self> {
        match &options.region {
            Region::Polygons(polygons) => {
                Self::from_file(polygons, options.within, options.read.encoding.as_deref(), runtime)
            }
            Region::Unlocated => Ok(Self::new(Vec::new(), 1)),
            Region::BBox(bbox) => {
                bbox.warning().inspect(|warning| runtime.observer.warn(warning));
                let polygons = bbox.parts().into_iter().map(Polygon::rectangle).collect();
                Ok(Self::new(Part::all_of(Shape { polygons, ..Shape::default() }, options.within, 0, 0), 1))
            }
        }
    }

    pub fn new(mut parts: Vec<Part>, count: u32) -> Self {
        parts.sort_by_key(|part| part.area);
        let boxes = || parts.iter().map(Part::bounds);
        let tree = BoxTree::new(boxes());
        let bounds = boxes().collect();
        Self {
            parts,
            tree,
            bounds,
            count,
            attributes: Vec::new(),
            features: 0,
            features_sharing_ids: 0,
            features_skipped: 0,
        }
    }

    pub fn has_part_near(&self, bounds: &Bounds) -> bool {
        !self.tree.all(bounds, &mut Vec::new(), |_| false)
    }

    fn from_file(
        polygons: &Polygons,
        within: Option<Distance>,
        encoding: Option<&str>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let location = Location::new(&polygons.file, runtime)?;
        let observer = &*runtime.observer;
        let Chosen { attributes, ids, total, indices: chosen, shapes } =
            Chosen::read(&location, polygons, encoding, runtime)?;
        let features: Vec<_> = chosen
            .iter()
            .zip(shapes)
            .map(|(&index, shape)| (index, shape))
            .filter(|(_, shape)| {
                if within.is_some() {
                    shape.chains().any(|chain| !chain.is_empty())
                } else {
                    !shape.polygons.is_empty()
                }
            })
            .collect();
        let skipped = (chosen.len() - features.len()) as u64;
        let (wanted, others, remedy) = match within {
            Some(_) => ("geometry", "null or empty", ""),
            None => ("polygon", "null, empty, points or lines", "; for points or lines, give --within"),
        };
        if features.is_empty() && skipped > 0 && chosen.len() == total {
            let problem = format!("none of its {} is a {wanted}", counted(skipped, "feature"));
            return Err(Error::input(location, problem, format!("check that it is the right file and layer{remedy}")));
        } else if skipped > 0 {
            observer.warn(&format!("{location}: skipped {} with no {wanted} ({others})", counted(skipped, "feature")));
        } else if total == 0 {
            observer.warn(&format!("{location} has no features, so nothing can match"));
        }

        let mut numbers = HashMap::new();
        let mut members = Vec::<Vec<(usize, Bounds)>>::new();
        let mut parts = Vec::new();
        let used = features.len() as u64;
        for (index, shape) in features {
            if within.is_some() {
                part::check_range(&shape, &location).map_err(|error| error.at(Place::Feature(index as u64 + 1)))?;
            }
            let area = match &ids {
                None => 0,
                Some(ids) if ids.is_null(index) => {
                    let remedy =
                        "give it one, choose another --id, or leave it out with --polygons-where 'COLUMN is not null'";
                    return Err(Error::input(location, format!("its {} is null", quoted(&attributes[0].0)), remedy)
                        .at(Place::Feature(index as u64 + 1)));
                }
                Some(ids) => {
                    let area = *numbers.entry(ids.value(index)).or_insert(members.len());
                    members.resize_with(numbers.len(), Vec::new);
                    members[area].push((index, part::bounds_of(&shape)));
                    area as u32
                }
            };
            parts.extend(Part::all_of(shape, within, area, index));
        }
        let shared: Vec<_> = members.iter().filter(|features| features.len() > 1).map(Vec::as_slice).collect();
        ids.iter().for_each(|ids| warn_of_namesakes(&shared, ids, &attributes, observer));

        let firsts: UInt32Array = members.iter().map(|features| Some(features[0].0 as u32)).chain([None]).collect();
        let by_area = |(name, values): (String, ArrayRef)| {
            Ok((name, arrow_select::take::take(&values, &firsts, None).encoding()?))
        };
        Ok(Self {
            attributes: attributes.into_iter().map(by_area).collect::<Result<_>>()?,
            features: used,
            features_sharing_ids: shared.iter().map(|features| features.len() as u64).sum(),
            features_skipped: skipped,
            ..Self::new(parts, if ids.is_some() { members.len() as u32 } else { 1 })
        })
    }
}

/// The parts of each id or, without ids, of each feature.
pub fn read_areas(polygons: &Polygons, encoding: Option<&str>, runtime: &Runtime) -> Result<Vec<Vec<Polygon>>> {
    let mut areas = Vec::<Vec<_>>::new();
    let mut last = None;
    for Part { polygon, area, feature, .. } in Areas::from_file(polygons, None, encoding, runtime)?.parts {
        let owner = Some(if polygons.id.is_some() { area as usize } else { feature });
        match areas.last_mut().filter(|_| last == owner) {
            Some(parts) => parts.push(polygon),
            None => areas.push(vec![polygon]),
        }
        last = owner;
    }
    Ok(areas)
}
