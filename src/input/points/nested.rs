//! A position inside a column: in a struct, or in a JSON object.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray, new_null_array};
use arrow_schema::DataType;
use serde_json::Value;

use super::raw::{RawBatch, RawColumn};
use crate::arrays::position_columns::pairs;
use crate::error::{OrEncoding, Result};

const MAX_DEPTH: usize = 4;

#[derive(Clone, PartialEq)]
pub struct NestedPair {
    pub column: String,
    /// The members that lead to the longitude, and to the latitude.
    paths: [Vec<String>; 2],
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
        let Some(cells) = column.as_string_opt::<i32>() else {
            return Ok([member(column, &self.paths[0])?, member(column, &self.paths[1])?]);
        };
        let parse = |cell: &str| serde_json::from_str(cell).unwrap_or_else(|_| Value::from(cell));
        let objects: Vec<_> = cells.iter().map(|cell| cell.map(parse)).collect();
        Ok(self.paths.each_ref().map(|path| {
            let step = |value: &'_ Value, name: &String| -> Option<Value> {
                // What is no object stays, and is reported as unreadable.
                value
                    .get(name)
                    .or_else(|| value.get(name.parse::<usize>().ok()?))
                    .or(value.is_string().then_some(value))
                    .cloned()
            };
            let text = |object: &Option<Value>| {
                let first = step(object.as_ref()?, &path[0])?;
                let value = path[1..].iter().try_fold(first, |value, name| step(&value, name))?;
                Some(value.as_str().map_or_else(|| value.to_string(), String::from))
            };
            Arc::new(objects.iter().map(text).collect::<StringArray>()) as ArrayRef
        }))
    }
}

fn member(column: &ArrayRef, path: &[String]) -> Result<ArrayRef> {
    let Some((name, rest)) = path.split_first() else { return Ok(column.clone()) };
    let Some(inner) = column.as_struct_opt().and_then(|members| members.column_by_name(name)) else {
        return Ok(new_null_array(&DataType::Null, column.len()));
    };
    // Under a struct that is null, a member may hold anything.
    arrow_select::nullif::nullif(&member(inner, rest)?, &arrow_arith::boolean::is_null(column).encoding()?).encoding()
}
