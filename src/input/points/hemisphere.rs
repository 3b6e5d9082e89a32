//! Hemispheres in columns of their own, as GPS loggers write them.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Float64Array, StringArray};
use arrow_schema::DataType;

use super::position::numbers;
use super::raw::RawBatch;
use crate::columnar::{self, name_words};
use crate::error::{OrEncoding, Result};
use crate::input::cells::{HEMISPHERES, is_missing};

/// The axis of `N` or `west`, and whether it is the negative side.
fn side(cell: &str) -> Option<(usize, bool)> {
    let cell = cell.trim();
    let place = ["east", "west", "north", "south"]
        .iter()
        .position(|word| cell.eq_ignore_ascii_case(word) || cell.eq_ignore_ascii_case(&word[..1]))?;
    Some((place / 2, place % 2 == 1))
}

/// The sides in a column, if it has nothing else.
fn sides(sample: &RawBatch, place: usize) -> Option<Vec<(usize, bool)>> {
    let values = &sample.columns.get(place)?.values;
    let cells = values.data_type().is_string().then(|| columnar::convert(values, &DataType::Utf8).ok())??;
    cells.as_string::<i32>().iter().flatten().filter(|cell| !is_missing(cell.as_bytes())).map(side).collect()
}

fn is_named_for(name: &str, axis: usize) -> bool {
    let words = name_words(name);
    let letters = String::from_iter(HEMISPHERES[axis]).to_lowercase();
    let is_kind = |word: &String| {
        word.starts_with("hem") || ["dir", "direction", "ref", "sign", "indicator"].contains(&word.as_str())
    };
    let is_axis = |word: &String| word.starts_with(["lon", "lat"][axis]) || (axis == 0 && word == "lng");
    let joined = words.concat();
    [&letters[..], ["eastwest", "northsouth"][axis]]
        .iter()
        .any(|own| joined.trim_end_matches("indicator") == *own || words.iter().any(|word| word == own))
        || (words.iter().any(is_kind) && words.iter().any(is_axis))
}

/// Whether a column holds hemispheres or, if the sample shows nothing, is named as if it did.
pub fn is_letters(sample: &RawBatch, place: usize) -> bool {
    let is_named = || (0..2).any(|axis| is_named_for(sample.columns[place].field.name(), axis));
    sides(sample, place).is_some_and(|sides| !sides.is_empty() || is_named())
}

/// The column that signs each of the coordinates at those places. It is named for that, or else both stand beside theirs.
pub fn find(sample: &RawBatch, coordinates: [usize; 2]) -> [Option<String>; 2] {
    let fits =
        |place: usize, axis: usize| sides(sample, place).filter(|sides| sides.iter().all(|(own, _)| *own == axis));
    let name = |place: usize| sample.columns[place].field.name();
    let is_unsigned = |place: &usize| {
        numbers(&sample.columns[*place].values, 0)
            .is_ok_and(|(values, _)| values.iter().flatten().all(|value| value >= 0.0))
    };
    let beside = |offset| {
        let places = [0, 1].map(|axis| {
            coordinates[axis]
                .checked_add_signed(offset)
                .filter(|&place| fits(place, axis).is_some_and(|sides| !sides.is_empty()))
        });
        places[0].zip(places[1]).filter(|_| coordinates.iter().all(is_unsigned))
    };
    let beside = beside(1).or_else(|| beside(-1)).map(<[usize; 2]>::from);
    [0, 1].map(|axis| {
        let mut named = (0..sample.columns.len()).filter(|&place| {
            !coordinates.contains(&place) && fits(place, axis).is_some() && is_named_for(name(place), axis)
        });
        let nearest = || named.by_ref().min_by_key(|place| (2 * place).abs_diff(2 * coordinates[axis] + 1));
        beside
            .map(|places| places[axis])
            .or_else(nearest)
            .filter(|_| is_unsigned(&coordinates[axis]))
            .map(|place| name(place).clone())
    })
}

/// The values with their signs. One with no hemisphere becomes null, and is noted in `unreadable`.
pub fn signed(
    values: &Float64Array,
    letters: &ArrayRef,
    axis: usize,
    unreadable: &mut Option<StringArray>,
) -> Result<Float64Array> {
    let letters = columnar::convert(letters, &DataType::Utf8).encoding()?;
    let sign =
        |(value, letter): (Option<f64>, Option<&str>)| match letter.and_then(side).filter(|(own, _)| *own == axis)? {
            (_, true) => value.map(|value| -value.abs()),
            (_, false) => value,
        };
    let signed: Float64Array = values.iter().zip(letters.as_string::<i32>()).map(sign).collect();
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
