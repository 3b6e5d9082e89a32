//! Hemispheres that stand apart from the degrees: in columns of their own, as GPS loggers write them, or in the header.

use arrow_array::cast::AsArray;
use arrow_array::{Array, Float64Array, StringArray};
use arrow_schema::DataType;

use super::ReadOptions;
use super::position::numbers;
use super::raw::RawBatch;
use crate::arrays::{self, name_words};
use crate::error::{OrEncoding, Result};
use crate::input::cells::is_missing;
use crate::words::quoted;

const SIDES: [[&str; 2]; 2] = [["east", "west"], ["north", "south"]];

/// Where a coordinate's sign comes from.
#[derive(PartialEq)]
pub enum Signs {
    /// A row needs a letter there, unless the sample had none at all.
    Letters { column: String, are_required: bool },
    /// Its name or its unit says west or south.
    Negative,
}

/// Whether `W` or `north` is the negative side of that axis. `None` if it is no side of it.
fn is_negative(cell: &str, axis: usize) -> Option<bool> {
    let is_cell = |word: &str| cell.trim().eq_ignore_ascii_case(word);
    SIDES[axis].iter().position(|word| is_cell(word) || is_cell(&word[..1])).map(|side| side == 1)
}

/// How many cells of a column are sides of that axis, unless more of them are something else.
fn letters(sample: &RawBatch, place: usize, axis: usize) -> Option<usize> {
    let values = &sample.columns.get(place)?.values;
    let cells = values.data_type().is_string().then(|| arrays::convert(values, &DataType::Utf8).ok())??;
    let cells = cells.as_string::<i32>().iter().flatten().filter(|cell| !is_missing(cell.as_bytes()));
    let sides = cells.clone().filter(|cell| is_negative(cell, axis).is_some()).count();
    let is_other_axis = |cell: &str| is_negative(cell, 1 - axis).is_some();
    (2 * sides >= cells.clone().count() && !cells.clone().any(is_other_axis)).then_some(sides)
}

fn is_named_for(name: &str, axis: usize) -> bool {
    const KINDS: [&str; 5] = ["dir", "direction", "ref", "sign", "indicator"];
    let words = name_words(name);
    let joined = words.concat();
    let is_kind = |word: &String| word.starts_with("hem") || KINDS.contains(&word.as_str());
    let is_axis = |word: &String| word.starts_with(["lon", "lat"][axis]) || (axis == 0 && word == "lng");
    let initials = ["ew", "ns"][axis];
    let has_initials = words.iter().any(|word| word == initials)
        || words.array_windows().any(|[a, b]| [&a[..], b].concat() == initials);
    has_initials || joined.contains(&SIDES[axis].concat()) || (words.iter().any(is_kind) && words.iter().any(is_axis))
}

/// Whether a column holds hemispheres or, if the sample shows nothing, is named as if it did.
pub fn is_letters(sample: &RawBatch, place: usize) -> bool {
    let name = sample.columns[place].field.name();
    (0..2).any(|axis| letters(sample, place, axis).is_some_and(|count| count > 0 || is_named_for(name, axis)))
}

/// For the coordinates at those places, which have those `units` if the file gives any.
pub fn find(
    sample: &RawBatch,
    coordinates: [usize; 2],
    units: Option<&[String]>,
    options: &ReadOptions,
) -> [Option<Signs>; 2] {
    let name = |place: usize| sample.columns[place].field.name();
    let are_mostly_unsigned = |axis: usize| {
        let Ok((values, _)) = numbers(&sample.columns[coordinates[axis]].values, axis) else { return false };
        2 * values.iter().flatten().filter(|value| (-180.0..0.0).contains(value)).count() <= sample.rows
    };
    // With no telling names, both must stand beside their degrees, and a type says that they are something else.
    let beside = |offset| {
        let is_fit =
            |place: usize, axis| letters(sample, place, axis) > Some(0) && options.type_of(name(place)).is_none();
        let own = |axis: usize| coordinates[axis].checked_add_signed(offset).filter(|&place| is_fit(place, axis));
        Some([own(0)?, own(1)?]).filter(|_| (0..2).all(are_mostly_unsigned))
    };
    let beside = beside(1).or_else(|| beside(-1));
    [0, 1].map(|axis| {
        let own = coordinates[axis];
        let is_fit =
            |&place: &usize| place != own && is_named_for(name(place), axis) && letters(sample, place, axis).is_some();
        let named = || (0..sample.columns.len()).filter(is_fit).min_by_key(|place| (2 * place).abs_diff(2 * own + 1));
        if let Some(place) = beside.map(|places| places[axis]).or_else(named) {
            return Some(Signs::Letters {
                column: name(place).clone(),
                are_required: letters(sample, place, axis) > Some(0),
            });
        }
        let bracketed = name(own).split_once(['(', '[']).map(|(_, unit)| unit);
        let unit = name_words(&units.map(|units| &units[own][..]).or(bracketed)?.replace(['(', '['], " "));
        let sides: Vec<_> = unit.iter().filter_map(|word| is_negative(word, axis)).collect();
        (sides == [true] && are_mostly_unsigned(axis)).then_some(Signs::Negative)
    })
}

impl Signs {
    pub fn column(&self) -> Option<&String> {
        if let Self::Letters { column, .. } = self { Some(column) } else { None }
    }

    pub fn description(&self, axis: usize) -> String {
        let [positive, negative] = SIDES[axis];
        self.column()
            .map_or(format!("all {negative}"), |column| format!("{positive} or {negative} by {}", quoted(column)))
    }

    /// The values with their signs. One that lacks its hemisphere becomes null, and is noted in `unreadable`.
    pub fn apply(
        &self,
        values: &Float64Array,
        batch: &RawBatch,
        axis: usize,
        unreadable: &mut Option<StringArray>,
    ) -> Result<Float64Array> {
        let Self::Letters { column, are_required } = self else { return Ok(values.unary(|value| 0.0 - value.abs())) };
        let letters =
            batch.index_of(column).map(|place| arrays::convert(&batch.columns[place].values, &DataType::Utf8));
        let letters = letters
            .transpose()
            .encoding()?
            .map_or(StringArray::new_null(batch.rows), |letters| letters.as_string().clone());
        let sign = |(value, letter): (Option<f64>, Option<&str>)| match is_negative(letter.unwrap_or_default(), axis) {
            Some(true) => value.map(|value| 0.0 - value.abs()),
            Some(false) => value,
            None => value.filter(|&value| value <= 0.0 || value.is_nan() || !are_required),
        };
        let signed: Float64Array = values.iter().zip(&letters).map(sign).collect();
        if signed.null_count() > values.null_count() {
            let odd = |row| match unreadable.as_ref().filter(|texts| texts.is_valid(row)) {
                Some(texts) => Some(texts.value(row).to_owned()),
                None => (values.is_valid(row) && signed.is_null(row))
                    .then(|| format!("{} with no hemisphere", values.value(row))),
            };
            *unreadable = Some((0..values.len()).map(odd).collect());
        }
        Ok(signed)
    }
}
