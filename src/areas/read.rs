//! Groups a file's features by id into areas.

use std::collections::HashMap;

use arrow_array::Array;

use super::choice::Chosen;
use super::namesakes::warn_of_namesakes;
use super::part::PreparedShape;
use super::{AreaIndex, Polygons};
use crate::error::{Error, Result};
use crate::geometry::{Bounds, Distance};
use crate::input::{Shape, check_loose_vertices};
use crate::runtime::Runtime;
use crate::storage::Location;
use crate::words::{counted, quoted};

pub fn read(polygons: &Polygons, within: Option<Distance>, runtime: &Runtime) -> Result<AreaIndex> {
    let location = Location::new(&polygons.file, runtime)?;
    let observer = &*runtime.observer;
    let Chosen { attributes, ids, total, indices: chosen, shapes } = Chosen::read(&location, polygons, runtime)?;
    let is_usable = |(_, shape): &(usize, Shape)| match within {
        Some(_) => shape.chains().any(|chain| !chain.is_empty()),
        None => !shape.polygons.is_empty(),
    };
    let features: Vec<_> = chosen.iter().copied().zip(shapes).filter(is_usable).collect();
    let skipped = (chosen.len() - features.len()) as u64;
    let (wanted, others, remedy) = match within {
        Some(_) => ("geometry", "null or empty", ""),
        None => ("polygon", "null, empty, points or lines", "; for points or lines, give ‹within›"),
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
    let mut shapes = Vec::new();
    for (index, shape) in features {
        if within.is_some() {
            check_loose_vertices(&shape, &location).map_err(|error| error.at_feature(index))?;
        }
        let area = match &ids {
            None => 0,
            Some(ids) if ids.is_null(index) => {
                let remedy =
                    "give it one, choose another ‹id›, or leave it out with ‹polygons.conditions=COLUMN is not null›";
                let problem = format!("its {} is null", quoted(&attributes[0].0));
                return Err(Error::input(location, problem, remedy).at_feature(index));
            }
            Some(ids) => {
                let area = *numbers.entry(ids.value(index)).or_insert(members.len());
                members.resize_with(numbers.len(), Vec::new);
                members[area].push((index, shape.bounds()));
                area as u32
            }
        };
        shapes.push((area, PreparedShape::new(shape, within)));
    }
    let shared: Vec<_> = members.iter().filter(|features| features.len() > 1).map(Vec::as_slice).collect();
    ids.iter().for_each(|ids| warn_of_namesakes(&shared, ids, &attributes, observer));

    let mut areas = AreaIndex::new(shapes, if ids.is_some() { members.len() as u32 } else { 1 }, within);
    ids.iter()
        .try_for_each(|ids| areas.label(&attributes, ids, members.iter().map(|features| features[0].0 as u32)))?;
    areas.asked_ids = polygons.only.clone();
    areas.file = Some(location);
    areas.features_skipped = skipped;
    Ok(areas)
}
