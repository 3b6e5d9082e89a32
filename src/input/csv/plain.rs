//! The fast path: splits an ordinary record and parses its coordinates in one go.

use std::ops::Range;

use super::records::{Dialect, find_either};
use super::table::Role;

const EACH_BYTE: u64 = u64::MAX / 255;

/// The number of a coordinate, or else the place of a text.
#[derive(Clone, Default)]
pub struct Cell {
    pub number: f64,
    pub text: Range<usize>,
}

/// Whether the fast path can tell numbers from delimiters, and rows from a repeated header.
pub fn suits(dialect: Dialect, names: &[String], roles: &[Role]) -> bool {
    let is_word = |name: &String| fast_float2::parse::<f64, _>(name).is_err();
    !(dialect.delimiter.is_ascii_alphanumeric() || b"+-.()_".contains(&dialect.delimiter))
        && names.iter().zip(roles).any(|(name, role)| *role == Role::Coordinate && is_word(name))
}

/// Returns the record's end, or `None` for one that needs [`Dialect::record`].
#[inline]
pub fn record(dialect: Dialect, roles: &[Role], text: &[u8], mut at: usize, cells: &mut [Cell]) -> Option<usize> {
    let Dialect { delimiter, newline, .. } = dialect;
    for (column, (role, cell)) in roles.iter().zip(cells).enumerate() {
        let is_last = column + 1 == roles.len();
        if *role == Role::Coordinate {
            let rest = text.get(at..)?;
            let (number, length) = short_decimal(rest).or_else(|| fast_float2::parse_partial(rest).ok())?;
            (cell.number, at) = (number, at + length);
        } else {
            match *text.get(at)? {
                b' ' => return None,
                b'"' => {
                    let close = find_either(text, at + 1, b'"', newline);
                    (cell.text, at) = (at + 1..close, close + 1);
                    text.get(close).filter(|&&byte| byte == b'"')?;
                }
                _ => {
                    cell.text = at..find_either(text, at, delimiter, newline);
                    at = cell.text.end;
                    while is_last && text[cell.text.clone()].ends_with(b"\r") {
                        cell.text.end -= 1;
                    }
                }
            }
        }
        at += usize::from(is_last && newline == b'\n' && text.get(at) == Some(&b'\r'));
        text.get(at).filter(|&&byte| byte == if is_last { newline } else { delimiter })?;
        at += 1;
    }
    Some(at)
}

/// Up to three digits, a point, and up to eight more, with their length. Both sides of the division
/// are exact, so it rounds as a full parser does.
#[inline]
fn short_decimal(text: &[u8]) -> Option<(f64, usize)> {
    let text = text.first_chunk::<16>()?;
    let first = usize::from(text[0] == b'-');
    let (mut point, mut whole) = (first, 0);
    while point < first + 3 && text[point].is_ascii_digit() {
        (whole, point) = (whole * 10 + u64::from(text[point] - b'0'), point + 1);
    }
    let values = u64::from_le_bytes(*text[point + 1..].first_chunk()?) ^ (EACH_BYTE * u64::from(b'0'));
    let non_digits = (values.wrapping_add(EACH_BYTE * (0x80 - 10)) | values) & (EACH_BYTE * 0x80);
    let places = non_digits.trailing_zeros() as usize / 8;
    let end = point + 1 + places;
    if point == first
        || text[point] != b'.'
        || places == 0
        || text[end] >= b'0' && text[end] <= b'9'
        || text[end] | 32 == b'e'
    {
        return None;
    }
    // Neighbours join into numbers of two digits, then four, then eight.
    let mut fraction = values & u64::MAX >> (64 - 8 * places);
    fraction = (fraction * 10 + (fraction >> 8)) & 0x00ff_00ff_00ff_00ff;
    fraction = (fraction * 100 + (fraction >> 16)) & 0x0000_ffff_0000_ffff;
    fraction = (fraction.wrapping_mul(10_000) + (fraction >> 32)) & 0xffff_ffff;
    let size = (whole * 100_000_000 + fraction) as i64 as f64 / 1e8;
    Some((if first == 1 { -size } else { size }, end))
}

#[cfg(test)]
mod tests {
    use super::super::tests::COMMAS;
    use super::*;

    #[test]
    fn what_the_fast_path_takes_it_reads_as_the_full_one_does() {
        let (mut rng, mut taken) = (fastrand::Rng::with_seed(1), 0);
        let litter = ["\"", "\"a\"", "\r", "\n", ",", " ", "é", "e3", "-", ".", "0", "99999999", "nan"];
        for _ in 0..60_000 {
            let roles = [(); 3].map(|()| if rng.bool() { Role::Coordinate } else { Role::Text });
            let mut cell = |role: Role| {
                let number = format!("{:.*}", rng.usize(..11), (rng.f64() - 0.5) * 10f64.powi(rng.i32(-1..5)));
                let mut cell = if role == Role::Text && rng.bool() { format!("\"{number}\"") } else { number };
                while rng.u8(..5) == 0 {
                    let ends = [0, cell.len(), cell.floor_char_boundary(rng.usize(..=cell.len()))];
                    cell.insert_str(ends[rng.usize(..3)], litter[rng.usize(..litter.len())]);
                }
                cell
            };
            let text = (roles.map(&mut cell).join(",") + "\n1,2,3333333333333333\n").into_bytes();
            let (mut cells, mut fields) = ([(); 3].map(|()| Cell::default()), Vec::new());
            let Some(end) = record(COMMAS, &roles, &text, 0, &mut cells) else { continue };
            let (full, case) = (COMMAS.record(&text, 0, &mut fields), String::from_utf8_lossy(&text));
            assert_eq!((full.end, full.has_stray_quote, fields.len()), (end, false, 3), "{case}");
            for ((role, cell), field) in roles.iter().zip(cells).zip(fields) {
                let value = String::from_utf8(field.value(&text).into()).unwrap();
                match role {
                    Role::Coordinate => {
                        assert_eq!(cell.number.to_bits(), value.parse::<f64>().unwrap().to_bits(), "{case}")
                    }
                    _ => assert_eq!(&text[cell.text], value.as_bytes(), "{case}"),
                }
            }
            taken += 1;
        }
        assert!((30_000..55_000).contains(&taken), "{taken}");
    }
}
