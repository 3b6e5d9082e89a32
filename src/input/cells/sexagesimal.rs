//! Degrees with a hemisphere's letter, or with minutes and seconds.

use super::typed::parse_double;

/// For longitude and for latitude: the positive side's letter, and the negative side's.
pub const HEMISPHERES: [[char; 2]; 2] = [['E', 'W'], ['N', 'S']];

const MARKS: [char; 11] = ['°', 'º', '˚', ':', '\'', '′', '’', '"', '″', '”', '´'];

/// The degrees of `40°42'46"N`, `W 74 0.35` or `74.05W`, and their axis if a letter gives it.
pub fn parse_sexagesimal(text: &str) -> Option<(f64, Option<usize>)> {
    let lettered = |(axis, letters): (usize, &[char; 2])| {
        let side = |(side, letter): (usize, &char)| {
            let letter = [*letter, letter.to_ascii_lowercase()];
            Some((text.strip_suffix(letter).or(text.strip_prefix(letter))?, side == 1, Some(axis)))
        };
        letters.iter().enumerate().find_map(side)
    };
    // Bare numbers in a row could be anything.
    let signed =
        || text.contains(MARKS).then(|| text.strip_prefix('-').map_or((text, false, None), |rest| (rest, true, None)));
    let (rest, is_negative, axis) = HEMISPHERES.iter().enumerate().find_map(lettered).or_else(signed)?;
    let parts: Vec<_> = rest
        .split(|letter: char| letter.is_whitespace() || MARKS.contains(&letter))
        .filter(|part| !part.is_empty())
        .collect();
    let (_, wholes) = parts.split_last().filter(|_| parts.len() <= 3)?;
    let is_digits = |part: &&str| part.bytes().all(|byte| byte.is_ascii_digit());
    let mut total = 0.0;
    for (place, part) in parts.iter().enumerate() {
        let is_plain = part.bytes().all(|byte| byte.is_ascii_digit() || b".,".contains(&byte));
        // Rounding makes 60 of 59.99.
        total =
            total * 60.0 + parse_double(part.as_bytes()).filter(|&value| is_plain && (place == 0 || value <= 60.0))?;
    }
    let degrees = total / 60f64.powi(wholes.len() as i32);
    wholes.iter().all(is_digits).then_some((if is_negative { -degrees } else { degrees }, axis))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_give_the_sign_and_the_axis() {
        for text in ["74°30'36\"W", "74° 30′ 36″ W", "W 74 30.6", "74.51W", "74,51° w", "74:30:36W"] {
            let (degrees, axis) = parse_sexagesimal(text).unwrap();
            assert!((degrees + 74.51).abs() < 1e-13 && axis == Some(0), "{text}");
        }
        assert_eq!(parse_sexagesimal("-0°30'"), Some((-0.5, None)));
        assert_eq!(parse_sexagesimal("40.7S"), Some((-40.7, Some(1))));
        for text in ["40 42 46", "N", "-74W", "40°61'N", "40.5°30'N", "N40E", "1 2 3 4 N", "none"] {
            assert_eq!(parse_sexagesimal(text), None, "{text}");
        }
    }
}
