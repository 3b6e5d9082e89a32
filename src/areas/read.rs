//! Groups a file's features by id into areas.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use arrow_array::Array;
use hashbrown::HashTable;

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
    let is_usable = |shape: &Shape| match within {
        Some(_) => shape.chains().any(|chain| !chain.is_empty()),
        None => !shape.polygons.is_empty(),
    };
    let usable = shapes.iter().filter(|shape| is_usable(shape)).count();
    let skipped = (chosen.len() - usable) as u64;
    let (wanted, others, remedy) = match within {
        Some(_) => ("geometry", "null or empty", ""),
        None => ("polygon", "null, empty, points or lines", "; for points or lines, give ‹within›"),
    };
    if usable == 0 && skipped > 0 && chosen.len() == total {
        let problem = format!("none of its {} is a {wanted}", counted(skipped, "feature"));
        return Err(Error::input(location, problem, format!("check that it is the right file and layer{remedy}")));
    } else if skipped > 0 {
        observer.warn(&format!("{location}: skipped {} with no {wanted} ({others})", counted(skipped, "feature")));
    } else if total == 0 {
        observer.warn(&format!("{location} has no features, so nothing can match"));
    }

    let mut numbers = HashTable::with_capacity(if ids.is_some() { usable } else { 0 });
    let hasher = foldhash::fast::RandomState::default();
    // For each area, its first feature's place in the file and among the prepared shapes.
    let mut firsts = Vec::<(u32, u32)>::new();
    let mut shared = BTreeMap::<u32, Vec<(usize, Bounds)>>::new();
    let mut prepared = Vec::<(u32, Arc<PreparedShape>)>::with_capacity(usable);
    for (index, shape) in chosen.into_iter().zip(shapes).filter(|(_, shape)| is_usable(shape)) {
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
                let id = ids.value(index);
                let id_of = |area: &u32| ids.value(firsts[*area as usize].0 as usize);
                let known =
                    numbers.entry(hasher.hash_one(id), |area| id_of(area) == id, |area| hasher.hash_one(id_of(area)));
                let area = *known.or_insert(firsts.len() as u32).get();
                match firsts.get(area as usize) {
                    None => firsts.push((index as u32, prepared.len() as u32)),
                    Some(&(first, place)) => {
                        let first = || vec![(first as usize, prepared[place as usize].1.shape.bounds())];
                        shared.entry(area).or_insert_with(first).push((index, shape.bounds()));
                    }
                }
                area
            }
        };
        prepared.push((area, PreparedShape::new(shape, within)));
    }
    let shared: Vec<_> = shared.values().map(Vec::as_slice).collect();
    ids.iter().for_each(|ids| warn_of_namesakes(&shared, ids, &attributes, observer));

    let mut areas = AreaIndex::new(prepared, if ids.is_some() { firsts.len() as u32 } else { 1 }, within);
    ids.iter().try_for_each(|ids| areas.label(&attributes, ids, firsts.iter().map(|(first, _)| *first)))?;
    areas.asked_ids = polygons.only.clone();
    areas.file = Some(location);
    areas.features_skipped = skipped;
    Ok(areas)
}
