//! UUIDs as text, and as the 16 bytes that Parquet keeps.

use arrow_array::{FixedSizeBinaryArray, StringArray};
use arrow_schema::ArrowError;

#[inline]
pub fn is_uuid(id: &str) -> bool {
    id.len() == 36 && [8, 13, 18, 23].iter().all(|&at| id.as_bytes()[at] == b'-')
}

pub fn to_text(ids: &FixedSizeBinaryArray) -> StringArray {
    let text = |bytes: &[u8]| {
        let digits = format!("{:032x}", u128::from_be_bytes(bytes.try_into().ok()?));
        Some([&digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]].join("-"))
    };
    ids.iter().map(|id| text(id?)).collect()
}

pub fn from_text(ids: &StringArray) -> Result<FixedSizeBinaryArray, ArrowError> {
    let bytes = |id: &str| {
        let number = u128::from_str_radix(&id.replace('-', ""), 16).ok().filter(|_| is_uuid(id));
        number.map(u128::to_be_bytes).ok_or_else(|| ArrowError::CastError(format!("{id} is no UUID")))
    };
    let ids = ids.iter().map(|id| id.map(str::trim).map(bytes).transpose()).collect::<Result<Vec<_>, _>>()?;
    FixedSizeBinaryArray::try_from_sparse_iter_with_size(ids.into_iter(), 16)
}
