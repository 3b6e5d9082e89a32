//! A position, a device or a time inside a column: in a struct, or in a JSON object.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray, new_null_array};
use arrow_schema::DataType;
use serde_json::Value;

use super::raw::{RawBatch, RawColumn};
use crate::arrays::position_columns::pairs;
use crate::error::{OrEncoding, Result};
use crate::input::cells::Evidence;
use crate::roles::{is_named_as_device, is_named_as_time};

const MAX_DEPTH: usize = 4;

#[derive(Clone, PartialEq)]
pub struct NestedPair {
    pub column: String,
    /// The members that lead to the longitude, and to the latitude.
    paths: [Vec<String>; 2],
}

/// A member that becomes a column of its own, named as in `vehicle.id`.
#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub column: String,
    path: Vec<String>,
}

/// The paths to all that is inside a column, as its type or its first object shows.
fn paths_in(column: &RawColumn) -> Vec<Vec<String>> {
    fn of_type(data_type: &DataType, path: &[String], all: &mut Vec<Vec<String>>) {
        let DataType::Struct(fields) = data_type else { return all.push(path.into()) };
        fields.iter().for_each(|field| of_type(field.data_type(), &[path, &[field.name().clone()]].concat(), all));
    }
    fn of_json(value: &Value, path: &[String], all: &mut Vec<Vec<String>>) {
        let members: Vec<_> = match value {
            Value::Object(members) if path.len() < MAX_DEPTH => {
                members.iter().map(|(name, own)| (name.clone(), own)).collect()
            }
            Value::Array(items) if items.len() <= 3 => {
                items.iter().enumerate().map(|(place, own)| (place.to_string(), own)).collect()
            }
            _ => return all.push(path.into()),
        };
        members.into_iter().for_each(|(name, own)| of_json(own, &[path, &[name]].concat(), all));
    }
    let mut all = Vec::new();
    match column.values.as_string_opt::<i32>() {
        Some(cells) => {
            let objects =
                cells.iter().flatten().filter(|cell| cell.starts_with(['{', '[']) && cell.len() < 4096).take(10);
            objects.filter_map(|cell| serde_json::from_str(cell).ok()).for_each(|value| of_json(&value, &[], &mut all));
        }
        None => of_type(column.values.data_type(), &[], &mut all),
    }
    all.retain(|path| !path.is_empty());
    all.sort();
    all.dedup();
    all
}

impl NestedPair {
    /// Those in a column whose members are named as the `vocabularies` say.
    pub fn find(column: &RawColumn, vocabularies: [&[&str]; 2]) -> Vec<Self> {
        let mut paths = paths_in(column);
        // A list of positions is no one position.
        paths.retain(|path| path.iter().all(|member| member.parse::<usize>().is_err()));
        let names: Vec<_> = paths.iter().map(|path| path.join(".")).collect();
        let pair = |places: [usize; 2]| Self {
            column: column.field.name().clone(),
            paths: places.map(|place| paths[place].clone()),
        };
        pairs(&names, vocabularies).into_iter().map(pair).collect()
    }

    /// By names such as `location.lon`.
    pub fn named(sample: &RawBatch, names: [&String; 2]) -> Option<Self> {
        sample.columns.iter().find_map(|own| {
            let column = own.field.name();
            let [lon, lat] = names.map(|name| name.strip_prefix(column)?.strip_prefix('.'));
            let (wanted, known) = ([lon?, lat?], paths_in(own));
            let [lon, lat] = wanted.map(|wanted| known.iter().find(|path| path.join(".") == wanted).cloned());
            Some(Self { column: column.clone(), paths: [lon?, lat?] })
        })
    }

    pub fn names(&self) -> [String; 2] {
        self.paths.each_ref().map(|path| format!("{}.{}", self.column, path.join(".")))
    }

    /// The longitudes and the latitudes, as numbers or as text.
    pub fn values(&self, column: &ArrayRef) -> Result<[ArrayRef; 2]> {
        let values = members(column, &self.paths)?;
        Ok([values[0].clone(), values[1].clone()])
    }
}

impl Member {
    fn all(sample: &RawBatch) -> impl Iterator<Item = Self> {
        let of = |column: &RawColumn| {
            let own = column.field.name().clone();
            paths_in(column).into_iter().map(move |path| Self {
                name: format!("{own}.{}", path.join(".")),
                column: own.clone(),
                path,
            })
        };
        sample.columns.iter().flat_map(of).filter(|member| sample.find(&member.name).is_none())
    }

    /// Those that are `named`, and the id in an object that is named as a device, whose other members may change.
    pub fn find(sample: &RawBatch, named: [Option<&String>; 2]) -> Vec<Self> {
        Self::all(sample).filter(|member| named.contains(&Some(&member.name)) || member.is_device()).collect()
    }

    pub fn is_device(&self) -> bool {
        is_named_as_device(&self.column) && self.path == ["id"]
    }

    /// Those that are named as times, as columns.
    pub fn times(sample: &RawBatch) -> impl Iterator<Item = RawColumn> {
        let is_time = |member: &Self| member.path.last().is_some_and(|last| is_named_as_time(last));
        Self::all(sample).filter(is_time).filter_map(|member| member.lift(sample).ok())
    }

    pub fn lift(&self, batch: &RawBatch) -> Result<RawColumn> {
        let Some(place) = batch.index_of(&self.column) else {
            return Ok(RawColumn::text(&self.name, StringArray::new_null(batch.rows), Evidence::NONE));
        };
        let column = &batch.columns[place];
        let values = members(&column.values, std::slice::from_ref(&self.path))?.remove(0);
        Ok(match values.as_string_opt().filter(|_| column.evidence.is_some()) {
            Some(cells) => RawColumn::text(&self.name, cells.clone(), Evidence::of_column(cells, b'.')),
            None => RawColumn::typed(&self.name, values),
        })
    }
}

fn members(column: &ArrayRef, paths: &[Vec<String>]) -> Result<Vec<ArrayRef>> {
    let Some(cells) = column.as_string_opt::<i32>() else {
        return paths.iter().map(|path| member(column, path)).collect();
    };
    let parse = |cell: &str| serde_json::from_str(cell).unwrap_or_else(|_| Value::from(cell));
    let objects: Vec<_> = cells.iter().map(|cell| cell.map(parse)).collect();
    let step = |value: &'_ Value, name: &String| -> Option<Value> {
        // What is no object stays, and is reported as unreadable.
        let inner = value.get(name).or_else(|| value.get(name.parse::<usize>().ok()?));
        inner.or(value.is_string().then_some(value)).filter(|inner| !inner.is_null()).cloned()
    };
    let column = |path: &Vec<String>| {
        let text = |object: &Option<Value>| {
            let first = step(object.as_ref()?, &path[0])?;
            let value = path[1..].iter().try_fold(first, |value, name| step(&value, name))?;
            Some(value.as_str().map_or_else(|| value.to_string(), String::from))
        };
        Arc::new(objects.iter().map(text).collect::<StringArray>()) as ArrayRef
    };
    Ok(paths.iter().map(column).collect())
}

fn member(column: &ArrayRef, path: &[String]) -> Result<ArrayRef> {
    let Some((name, rest)) = path.split_first() else { return Ok(column.clone()) };
    let Some(inner) = column.as_struct_opt().and_then(|members| members.column_by_name(name)) else {
        return Ok(new_null_array(&DataType::Null, column.len()));
    };
    // Under a struct that is null, a member may hold anything.
    arrow_select::nullif::nullif(&member(inner, rest)?, &arrow_arith::boolean::is_null(column).encoding()?).encoding()
}
