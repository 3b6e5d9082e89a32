//! A file's attributes, and which of its features a query uses.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_schema::{DataType, Field, Schema};

use super::Polygons;
use crate::arrays::{self, Named, find_column};
use crate::error::{ErrorKind, Result};
use crate::expr::Binder;
use crate::input::{PolygonFile, Shape, TextParser};
use crate::runtime::Runtime;
use crate::storage::Location;
use crate::words::{counted, listed, quoted};

/// The features that a query uses.
pub struct Chosen {
    /// The id and then the other attributes, of all the file's features.
    pub attributes: Vec<Named>,
    pub ids: Option<StringArray>,
    pub total: usize,
    pub indices: Vec<usize>,
    pub shapes: Vec<Shape>,
}

impl Chosen {
    pub fn read(location: &Location, polygons: &Polygons, runtime: &Runtime) -> Result<Self> {
        let file = PolygonFile::open(
            location,
            polygons.layer.as_deref(),
            polygons.geometry.as_deref(),
            polygons.encoding.as_deref(),
            runtime,
        )?;
        let id = polygons.id.iter().map(|id| (id, "‹id›"));
        let mut attributes = Vec::new();
        for (name, option) in id.chain(polygons.columns.iter().map(|name| (name, "‹polygons.columns›"))) {
            let column = attribute(&file, name, option)?;
            if attributes.iter().all(|(taken, _)| *taken != column.0) {
                attributes.push(column);
            }
        }
        let ids = attributes.first().map(|(name, values)| as_text(name, values, location)).transpose()?;
        let total = file.count();
        let indices = choose(&file, polygons, ids.as_ref(), runtime)?;
        let shapes = file.shapes(&indices, polygons.crs.as_deref(), runtime)?;
        Ok(Self { attributes, ids, total, indices, shapes })
    }
}

/// An attribute by the name that a user gave. If there is none, the error shows what there is.
fn attribute(file: &PolygonFile, name: &str, option: &str) -> Result<Named> {
    let location = &file.file;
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
    Err(ErrorKind::UnknownColumn.in_file(location, format!("there is no column {} for {option}", quoted(name)), remedy))
}

/// Ids as they are written in CSV results.
pub fn as_text(name: &str, values: &ArrayRef, location: &Location) -> Result<StringArray> {
    let text = arrow_cast::cast(values, &DataType::Utf8).ok().filter(|_| !values.data_type().is_nested());
    let problem = || format!("column {} is {}, which cannot be an id", quoted(name), values.data_type());
    let text = text.ok_or_else(|| ErrorKind::TypeMismatch.in_file(location, problem(), "choose another ‹id›"))?;
    let whole = |id| str::strip_suffix(id, ".0").unwrap_or(id);
    let ids = text.as_string::<i32>();
    Ok(if values.data_type().is_floating() { ids.iter().map(|id| id.map(whole)).collect() } else { ids.clone() })
}

/// The features that meet the conditions.
fn meeting(file: &PolygonFile, polygons: &Polygons, runtime: &Runtime) -> Result<Vec<usize>> {
    const OPTION: &str = "‹polygons.conditions›";
    let parser = TextParser { columns: file.names().into(), encoding: polygons.encoding.as_deref(), runtime };
    let condition = parser.condition(&polygons.conditions)?;
    let names = BTreeSet::from_iter(condition.columns());
    let columns: BTreeMap<_, _> = names.iter().map(|name| attribute(file, name, OPTION)).collect::<Result<_>>()?;
    let fields = columns.iter().map(|(name, values)| Field::new(name, values.data_type().clone(), true));
    let table =
        arrays::batch(Schema::new(Vec::from_iter(fields)).into(), columns.values().cloned().collect(), file.count())?;
    let mut binder = Binder::new(file.file.to_string(), table.schema(), parser.columns, &[]);
    binder.takes_types = false;
    Ok(match binder.filter(&condition, OPTION)?.holds(&table)? {
        Some(holds) => holds.values().set_indices().collect(),
        None => (0..file.count()).collect(),
    })
}

/// The features that the conditions and `--only` leave.
fn choose(file: &PolygonFile, polygons: &Polygons, ids: Option<&StringArray>, runtime: &Runtime) -> Result<Vec<usize>> {
    let location = &file.file;
    let observer = &runtime.observer;
    let mut chosen = meeting(file, polygons, runtime)?;
    if chosen.is_empty() && file.count() > 0 {
        observer.warn(&format!("{location}: no feature meets ‹polygons.conditions›, so nothing can match"));
    }
    let (Some(only), Some(ids)) = (&polygons.only, ids) else { return Ok(chosen) };
    let wanted: HashSet<_> = only.iter().map(String::as_str).collect();
    chosen.retain(|&index| ids.is_valid(index) && wanted.contains(ids.value(index)));
    let mut seen: HashSet<_> = chosen.iter().map(|&index| ids.value(index)).collect();
    let missing: Vec<_> = only.iter().filter(|id| seen.insert(id)).map(|id| quoted(id)).collect();
    let among =
        if polygons.conditions.is_empty() { "" } else { " among the features that meet ‹polygons.conditions›" };
    missing_ids(missing, among, ids).inspect(|warning| observer.warn(&format!("{location}: {warning}")));
    Ok(chosen)
}

/// The warning for the `missing` ids, which are not `among` those that there are.
pub fn missing_ids(missing: Vec<String>, among: &str, ids: &StringArray) -> Option<String> {
    (!missing.is_empty()).then(|| {
        let problem = format!("{} of ‹only› not found{among}", counted(missing.len() as u64, "id"));
        let samples = listed(ids.iter().flatten().take(2).map(quoted));
        format!("{problem}: {}; its ids look like {samples}", listed(missing))
    })
}
