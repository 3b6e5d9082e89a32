//! Which column is the rows' device, and when two of its values are one device.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringArray};
use arrow_schema::DataType;

use super::name_words;

/// With their words joined. One of the second kind counts only where there is none of the first.
const DEVICE_NAMES: [&str; 2] = [
    "device deviceid deviceuuid maid mmsi vehicle vehicleid adid advertisingid advertiserid mobileadid idfa aaid gaid ifa \
     imei icao24",
    "taxi taxiid cab cabid user userid uid bikeid busid carid truckid unitid trackerid tagid animalid vin \
     individuallocalidentifier",
];

fn rank(name: &str) -> Option<usize> {
    let joined = name_words(name).concat();
    DEVICE_NAMES.iter().position(|names| names.split(' ').any(|known| known == joined))
}

pub fn is_named_as_device(name: &str) -> bool {
    rank(name).is_some()
}

/// The one column that is plainly named so.
pub fn find_device<S: AsRef<str>>(names: &[S]) -> Option<&str> {
    let ranked: Vec<_> = names.iter().filter_map(|name| Some((rank(name.as_ref())?, name.as_ref()))).collect();
    let &(best, name) = ranked.iter().min()?;
    (ranked.iter().filter(|(rank, _)| *rank == best).count() == 1).then_some(name)
}

#[inline]
pub fn is_uuid(id: &str) -> bool {
    id.len() == 36 && [8, 13, 18, 23].iter().all(|&at| id.as_bytes()[at] == b'-')
}

/// The same for `101`, `101.0` and `1.01e2`, for a UUID in either case, and with or without padding.
pub fn canonical_id(id: &str) -> Cow<'_, str> {
    let id = id.trim_ascii();
    let bytes = id.as_bytes();
    if is_uuid(id) {
        let has_capitals = bytes.iter().fold(false, |any, byte| any | byte.is_ascii_uppercase());
        return if has_capitals { id.to_ascii_lowercase().into() } else { id.into() };
    }
    let has_exponent = bytes.get(1) == Some(&b'.') && id.contains(['e', 'E']);
    if has_exponent && let Some(whole) = id.parse::<f64>().ok().filter(|number| number.fract() == 0.0 && *number < 9e15)
    {
        return whole.to_string().into();
    }
    let is_integer = |whole: &&str| whole.strip_prefix('-').unwrap_or(whole).bytes().all(|byte| byte.is_ascii_digit());
    id.trim_end_matches('0')
        .strip_suffix('.')
        .filter(|whole| whole.len() + 1 < id.len())
        .filter(is_integer)
        .unwrap_or(id)
        .into()
}

/// Each value as text. `None` for a type that has no such form.
pub fn id_texts(column: &ArrayRef) -> Option<StringArray> {
    let uuid = |bytes: &[u8]| {
        let digits: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        [&digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]].join("-")
    };
    let texts: ArrayRef = match column.data_type() {
        DataType::FixedSizeBinary(16) => {
            Arc::new(column.as_fixed_size_binary().iter().map(|id| id.map(uuid)).collect::<StringArray>())
        }
        _ => arrow_cast::cast(column, &DataType::Utf8).ok()?,
    };
    Some(texts.as_string().clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_device_is_found_only_where_it_has_no_rival() {
        assert_eq!(find_device(&["time", "Device ID", "user_id"]), Some("Device ID"));
        assert_eq!(find_device(&["taxi_id", "device_type"]), Some("taxi_id"));
        assert_eq!([find_device(&["maid", "device"]), find_device(&["id", "name"])], [None, None]);
    }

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
