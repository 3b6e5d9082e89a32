//! The polygons of a query, grouped by id into areas and put in a tree.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray, UInt32Array};
use arrow_schema::DataType;

use super::condition::Condition;
use super::grammar::Clause;
use super::{Polygons, QueryOptions, Region};
use crate::error::{Error, OrEncoding, Place, Result};
use crate::geometry::{Bounds, BoxTree, Polygon};
use crate::input::{PolygonFile, find_column};
use crate::runtime::{Observer, Runtime};
use crate::storage::Location;
use crate::words::{counted, listed, quoted};

/// Features of one id with a gap this wide between them are more likely namesakes than one area.
const FAR_APART_KM: f64 = 100.0;
const KM_PER_DEGREE: f64 = 111.2;

pub struct Part {
    pub polygon: Polygon,
    pub area: u32,
    /// Its feature's place in the file.
    feature: usize,
}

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
            Region::Polygons(polygons) => Self::from_file(polygons, options.read.encoding.as_deref(), runtime),
            Region::Unlocated => Ok(Self::new(Vec::new(), 1)),
            Region::BBox(bbox) => {
                bbox.warning().inspect(|warning| runtime.observer.warn(warning));
                Ok(Self::new(
                    bbox.parts()
                        .into_iter()
                        .map(|bounds| Part { polygon: Polygon::rectangle(bounds), area: 0, feature: 0 })
                        .collect(),
                    1,
                ))
            }
        }
    }

    fn new(mut parts: Vec<Part>, count: u32) -> Self {
        parts.sort_by_key(|part| part.area);
        let boxes = || parts.iter().map(|part| part.polygon.bounds());
        let (tree, bounds) = (BoxTree::new(boxes()), boxes().collect());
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

    fn from_file(polygons: &Polygons, encoding: Option<&str>, runtime: &Runtime) -> Result<Self> {
        let (location, observer) = (Location::new(&polygons.file, runtime)?, &*runtime.observer);
        let file = PolygonFile::open(&location, polygons.layer.as_deref(), encoding, runtime)?;
        let mut attributes = Vec::new();
        for (name, flag) in polygons
            .id
            .iter()
            .map(|id| (id, "--id"))
            .chain(polygons.columns.iter().map(|name| (name, "--polygon-columns")))
        {
            let column = attribute(&file, name, flag, &location)?;
            if attributes.iter().all(|(taken, _)| *taken != column.0) {
                attributes.push(column);
            }
        }
        let ids = attributes.first().map(|(name, values)| as_text(name, values, &location)).transpose()?;
        let (total, chosen) = (file.count(), choose(&file, polygons, ids.as_ref(), &location, observer)?);
        let shapes = file.shapes(&chosen, polygons.crs.as_deref(), runtime)?;
        let features: Vec<_> = chosen
            .iter()
            .zip(shapes)
            .map(|(&index, shape)| (index, shape.polygons))
            .filter(|(_, parts)| !parts.is_empty())
            .collect();
        let skipped = (chosen.len() - features.len()) as u64;
        if features.is_empty() && skipped > 0 && chosen.len() == total {
            let problem = format!("none of its {} is a polygon", counted(skipped, "feature"));
            return Err(Error::input(location, problem, "check that it is the right file and layer"));
        } else if skipped > 0 {
            observer.warn(&format!(
                "{location}: skipped {} with no polygon (null, empty, points or lines)",
                counted(skipped, "feature")
            ));
        } else if total == 0 {
            observer.warn(&format!("{location} has no features, so nothing can match"));
        }

        let (mut numbers, mut members, mut parts) = (HashMap::new(), Vec::<Vec<(usize, Bounds)>>::new(), Vec::new());
        let used = features.len() as u64;
        for (index, polygons) in features {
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
                    members[area].push((index, polygons.iter().map(Polygon::bounds).collect()));
                    area as u32
                }
            };
            parts.extend(polygons.into_iter().map(|polygon| Part { polygon, area, feature: index }));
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
    let (mut areas, mut last) = (Vec::<Vec<_>>::new(), None);
    for Part { polygon, area, feature } in Areas::from_file(polygons, encoding, runtime)?.parts {
        let owner = Some(if polygons.id.is_some() { area as usize } else { feature });
        match areas.last_mut().filter(|_| last == owner) {
            Some(parts) => parts.push(polygon),
            None => areas.push(vec![polygon]),
        }
        last = owner;
    }
    Ok(areas)
}

/// An attribute by the name that a user gave. If there is none, the error shows what there is.
fn attribute(file: &PolygonFile, name: &str, flag: &str, location: &Location) -> Result<(String, ArrayRef)> {
    if let Some(index) = find_column(file.names(), name) {
        return Ok((file.names()[index].clone(), file.column(index)?));
    }
    if file.count() == 0 {
        return Ok((name.to_owned(), Arc::new(StringArray::new_null(0))));
    }
    let with_samples = |(index, name): (usize, &String)| {
        let values =
            file.column(index).and_then(|values| as_text(name, &values.slice(0, values.len().min(50)), location));
        let samples: Vec<_> = values.iter().flatten().flatten().take(2).map(quoted).collect();
        if samples.is_empty() { name.clone() } else { format!("{name} ({})", samples.join(", ")) }
    };
    let remedy = match file.names() {
        [] => "it has no columns at all (a Shapefile keeps them in its .dbf file)".into(),
        names => format!("its columns are {}", listed(names.iter().enumerate().map(with_samples))),
    };
    Err(Error::input(location, format!("there is no column {} for {flag}", quoted(name)), remedy))
}

/// Ids as they are written in CSV results.
pub fn as_text(name: &str, values: &ArrayRef, location: &Location) -> Result<StringArray> {
    let text = arrow_cast::cast(values, &DataType::Utf8).ok().filter(|_| !values.data_type().is_nested());
    let text = text.ok_or_else(|| {
        Error::input(
            location,
            format!("column {} is {}, which cannot be an id", quoted(name), values.data_type()),
            "choose another --id",
        )
    })?;
    let whole = |id| if values.data_type().is_floating() { str::strip_suffix(id, ".0").unwrap_or(id) } else { id };
    Ok(if values.data_type().is_floating() {
        text.as_string::<i32>().iter().map(|id| id.map(whole)).collect()
    } else {
        text.as_string().clone()
    })
}

/// The features that the conditions and `--only` leave.
fn choose(
    file: &PolygonFile,
    polygons: &Polygons,
    ids: Option<&StringArray>,
    location: &Location,
    observer: &dyn Observer,
) -> Result<Vec<usize>> {
    let mut chosen: Vec<_> = (0..file.count()).collect();
    for text in &polygons.conditions {
        let clause = Clause::parse(text)?;
        let (name, values) = attribute(file, &clause.column, "--polygons-where", location)?;
        let holds = Condition::new(&clause, &name, values.data_type(), location)?.holds(&values);
        chosen.retain(|&index| holds.value(index));
    }
    if chosen.is_empty() && file.count() > 0 {
        observer.warn(&format!("{location}: no feature meets --polygons-where, so nothing can match"));
    }
    let (Some(only), Some(ids)) = (&polygons.only, ids) else { return Ok(chosen) };
    let wanted: HashSet<_> = only.iter().map(String::as_str).collect();
    chosen.retain(|&index| ids.is_valid(index) && wanted.contains(ids.value(index)));
    let mut seen: HashSet<_> = chosen.iter().map(|&index| ids.value(index)).collect();
    let missing: Vec<_> = only.iter().filter(|id| seen.insert(id)).map(|id| quoted(id)).collect();
    if !missing.is_empty() {
        let (count, samples) = (counted(missing.len() as u64, "id"), listed(ids.iter().flatten().take(2).map(quoted)));
        let among = if polygons.conditions.is_empty() { "" } else { " among the features that meet --polygons-where" };
        observer.warn(&format!(
            "{location}: {count} of --only not found{among}: {}; its ids look like {samples}",
            listed(missing)
        ));
    }
    Ok(chosen)
}

fn warn_of_namesakes(
    shared: &[&[(usize, Bounds)]],
    ids: &StringArray,
    attributes: &[(String, ArrayRef)],
    observer: &dyn Observer,
) {
    let scattered = shared.iter().filter(|features| is_scattered(features));
    if let Some(worst) = scattered.clone().rev().max_by_key(|features| features.len()) {
        observer.warn(&format!(
            "for {}, features that lie far apart are taken as one area, such as the {} with the {} {}; if they are different places, choose an --id that is unique",
            counted(scattered.count() as u64, "id"),
            worst.len(),
            attributes[0].0,
            quoted(ids.value(worst[0].0)),
        ));
    }
    for (name, values) in &attributes[1..] {
        let varies = |features: &&&[(usize, Bounds)]| {
            features.iter().any(|(index, _)| *values.slice(*index, 1) != *values.slice(features[0].0, 1))
        };
        if let Some(features) = shared.iter().find(varies) {
            observer.warn(&format!(
                "features with one id, such as {}, differ in {name}; each id gets its first feature's",
                quoted(ids.value(features[0].0))
            ));
        }
    }
}

/// Whether some features cannot be reached from the first by short steps from box to box.
fn is_scattered(features: &[(usize, Bounds)]) -> bool {
    let tree = BoxTree::new(features.iter().map(|(_, bounds)| *bounds));
    let (mut reached, mut frontier, mut unreached) = (vec![false; features.len()], vec![0], features.len() - 1);
    reached[0] = true;
    while let Some(feature) = frontier.pop().filter(|_| unreached > 0) {
        let Bounds { west, south, east, north } = features[feature].1;
        let rise = FAR_APART_KM / KM_PER_DEGREE;
        let run = rise / south.midpoint(north).to_radians().cos().max(0.01);
        for turn in [0.0, -360.0, 360.0] {
            tree.all(
                &Bounds::new(west - run + turn, south - rise, east + run + turn, north + rise),
                &mut Vec::new(),
                |near| {
                    if !std::mem::replace(&mut reached[near], true) {
                        frontier.push(near);
                        unreached -= 1;
                    }
                    true
                },
            );
        }
    }
    unreached > 0
}
