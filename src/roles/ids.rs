//! When two ids are one device, and when an id is none.
//!
//! Rows keep their ids as they were delivered. These rules hold wherever ids are compared, counted or grouped, so they
//! also hold for a column that only a query names as the device.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{ArrayRef, BooleanArray, DictionaryArray, StringArray};
use arrow_schema::DataType;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::is_named_as_device;
use crate::arrays::{self, find_column, is_uuid};
use crate::error::{OrEncoding, Result};

/// In their case, as `Nan` and `Nat` may be somebody's names.
const NULL_WORDS: [&str; 18] = [
    "",
    "NAN",
    "none",
    "NONE",
    "undefined",
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "<NA>",
    "NaN",
    "nan",
    "NULL",
    "null",
    "(null)",
    "None",
    "\\N",
    "-",
];
/// Phones that refuse tracking all report it.
const ZERO_IDS: [&str; 2] = ["00000000-0000-0000-0000-000000000000", "00000000000000000000000000000000"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct IdRules {
    /// It holds ids, as does any column that is named as a device.
    pub device: Option<String>,
    /// More words for no device.
    pub nulls: Vec<String>,
    /// The columns whose UUIDs come in capitals, and are to be shown so.
    pub capitals: Vec<String>,
}

/// The same for `101`, `101.0` and `1.01e2`, for a UUID in either case, and with or without padding.
pub fn canonical_id(id: &str) -> Cow<'_, str> {
    in_case(id, false)
}

#[inline]
fn in_case(id: &str, in_capitals: bool) -> Cow<'_, str> {
    let id = id.trim_ascii();
    let bytes = id.as_bytes();
    if is_uuid(id) {
        let other_a = if in_capitals { b'a' } else { b'A' };
        return match bytes.iter().fold(false, |any, byte| any | (byte.wrapping_sub(other_a) < 26)) {
            false => id.into(),
            true if in_capitals => id.to_ascii_uppercase().into(),
            true => id.to_ascii_lowercase().into(),
        };
    }
    let has_exponent = bytes.get(1) == Some(&b'.') && id.contains(['e', 'E']);
    if has_exponent && let Some(whole) = id.parse::<f64>().ok().filter(|number| number.fract() == 0.0 && *number < 9e15)
    {
        return whole.to_string().into();
    }
    let is_integer = |whole: &&str| whole.strip_prefix('-').unwrap_or(whole).bytes().all(|byte| byte.is_ascii_digit());
    let whole = id.trim_end_matches('0').strip_suffix('.').filter(|whole| whole.len() + 1 < id.len());
    whole.filter(is_integer).unwrap_or(id).into()
}

/// Each value as text. `None` for a type that has no such form.
pub fn id_texts(column: &ArrayRef) -> Option<StringArray> {
    Some(arrays::convert(column, &DataType::Utf8).ok()?.as_string().clone())
}

impl IdRules {
    pub fn holds_ids(&self, column: &str) -> bool {
        is_named_as_device(column) || find_column(self.device.as_slice(), column).is_some()
    }

    #[inline]
    fn device_of<'a>(&self, id: &'a str, in_capitals: bool) -> Option<Cow<'a, str>> {
        let id = in_case(id, in_capitals);
        let words: &[&str] = if id.len() < 32 { &NULL_WORDS } else { &ZERO_IDS };
        let is_null = words.iter().any(|word| word.as_bytes().first() == id.as_bytes().first() && *word == id);
        (!is_null && self.nulls.iter().all(|null| *null != id)).then_some(id)
    }

    /// With one value for each device, and null for none. A dictionary stays one, with no value twice.
    pub fn devices(&self, column: &str, ids: &ArrayRef) -> Result<ArrayRef> {
        let in_capitals = self.capitals.iter().any(|own| own == column);
        let device = |id| self.device_of(id, in_capitals);
        let is_kept = |id| matches!(device(id), Some(Cow::Borrowed(own)) if own.len() == str::len(id));
        if let Some(dictionary) = ids.as_dictionary_opt::<UInt32Type>() {
            let texts = dictionary.values().as_string::<i32>();
            if texts.iter().flatten().all(is_kept) {
                return Ok(ids.clone());
            }
            let mut devices = IndexSet::<_, foldhash::fast::RandomState>::default();
            let places: Vec<_> = texts.iter().map(|id| Some(devices.insert_full(device(id?)?).0 as u32)).collect();
            let keys = dictionary.keys().unary_opt::<_, UInt32Type>(|key| places[key as usize]);
            return Ok(Arc::new(
                DictionaryArray::try_new(keys, Arc::new(StringArray::from_iter_values(devices))).encoding()?,
            ));
        }
        let is_null: BooleanArray = match ids.data_type() {
            DataType::Utf8 if ids.as_string::<i32>().iter().flatten().all(is_kept) => return Ok(ids.clone()),
            DataType::Utf8 => {
                return Ok(Arc::new(ids.as_string::<i32>().iter().map(|id| device(id?)).collect::<StringArray>()));
            }
            DataType::LargeUtf8 | DataType::FixedSizeBinary(16) => {
                return self.devices(column, &arrays::convert(ids, &DataType::Utf8).encoding()?);
            }
            numbers if numbers.is_floating() || (numbers.is_numeric() && !self.nulls.is_empty()) => {
                let nulls: Vec<f64> = self.nulls.iter().filter_map(|null| null.parse().ok()).collect();
                BooleanArray::from_unary(&arrays::doubles(ids)?, |id| id.is_nan() || nulls.contains(&id))
            }
            _ => return Ok(ids.clone()),
        };
        arrow_select::nullif::nullif(ids, &is_null).encoding()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_spellings_of_one_id_are_joined() {
        let uuid = "38400000-8CF0-11BD-B23E-10B96E40000D";
        assert_eq!(canonical_id(uuid), uuid.to_lowercase());
        assert_eq!([" 101 ", "101.0", "101.00", "1.01e2"].map(canonical_id), ["101"; 4]);
        for id in ["100", "007", "1.10", "v1.0", "101.", "Ab"] {
            assert_eq!(canonical_id(id), id);
        }
    }
}
