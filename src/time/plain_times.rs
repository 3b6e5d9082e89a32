//! Columns of ISO times that are all spelled alike, as nearly all are, read with no search for their fields.

use arrow_array::StringArray;

use super::DateTime;

const DATE_BYTES: usize = 10;
const CLOCK_END: usize = 19;

/// Each cell's microseconds since 1970, and zero for null. `None` unless all are spelled as `like` is, which must have
/// seconds, up to six places, and no offset but `Z`. They are then in the years that nanoseconds reach, and no leap second.
pub fn plain_times(cells: &StringArray, like: &[u8]) -> Option<Vec<i64>> {
    let places = match like.strip_suffix(b"Z").unwrap_or(like).get(DATE_BYTES..)? {
        [b'T' | b' ', _, _, b':', _, _, b':', _, _] => 0,
        [b'T' | b' ', _, _, b':', _, _, b':', _, _, b'.', places @ ..] if (1..=6).contains(&places.len()) => {
            places.len()
        }
        _ => return None,
    };
    let per_place = 10i64.pow(6 - places as u32);
    let (mut date, mut midnight) = (*b"1970-01-01", 0);
    let mut read = |cell: &[u8]| {
        let (start, rest) = cell.split_first_chunk::<CLOCK_END>().filter(|_| cell.len() == like.len())?;
        let (own_date, own_clock) = (start.first_chunk()?, start.last_chunk()?);
        if *own_date != date {
            (date, midnight) = (
                *own_date,
                i64::try_from(DateTime::parse(own_date)?.nanos).ok().filter(|nanos| nanos.abs() < 9 * 10i64.pow(18))?
                    / 1000,
            );
        }
        let mut micros =
            midnight + seconds_of(*own_clock).filter(|_| start[DATE_BYTES] == like[DATE_BYTES])? * 1_000_000;
        if let [b'.', digits @ ..] = rest.get(..=places).filter(|_| places > 0).unwrap_or(b".") {
            let push = |number: i64, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + i64::from(digit - b'0'));
            micros += digits.iter().try_fold(0, push)? * per_place;
            return (rest.last() == Some(&b'Z')).eq(&(like.last() == Some(&b'Z'))).then_some(micros);
        }
        None
    };
    let mut all = vec![0; cells.iter().len()];
    for (micros, cell) in all.iter_mut().zip(cells) {
        *micros = cell.map_or(Some(0), |cell| read(cell.as_bytes()))?;
    }
    Some(all)
}

/// Of `HH:MM:SS`, with all its bytes in one word.
#[inline]
fn seconds_of(clock: [u8; 8]) -> Option<i64> {
    const TOP_BITS: u64 = u64::from_le_bytes([0x80; 8]);
    // Added to a byte, each of these sets its top bit if it is past the greatest that may stand there.
    const ROOM: u64 = u64::from_le_bytes([127 - 2, 127 - 9, 127, 127 - 5, 127 - 9, 127, 127 - 5, 127 - 9]);
    let digits = u64::from_le_bytes(clock) ^ u64::from_le_bytes(*b"00:00:00");
    let [hour, _, _, minute, _, _, second, _] =
        digits.wrapping_mul(10).wrapping_add(digits >> 8).to_le_bytes().map(i64::from);
    ((digits | digits.wrapping_add(ROOM)) & TOP_BITS == 0 && hour < 24).then_some((hour * 60 + minute) * 60 + second)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_as_the_general_parser_does_or_not_at_all() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut read = 0;
        for like in
            ["2024-02-28 23:59:59", "1969-12-31T00:00:00Z", "2024-02-20T13:50:50.25", "2250-10-10 10:10:10.123456Z"]
        {
            assert!(plain_times(&vec![like].into(), like.as_bytes()).is_some());
            for _ in 0..4000 {
                let mut cell = like.as_bytes().to_vec();
                (0..2).for_each(|_| cell[rng.usize(..like.len())] = *rng.choice(b"0123456789012345:-. TZ/;").unwrap());
                let Some(micros) = plain_times(&vec![str::from_utf8(&cell).unwrap()].into(), like.as_bytes()) else {
                    continue;
                };
                let (own, usual) = (DateTime::parse(&cell).unwrap(), DateTime::parse(like.as_bytes()).unwrap());
                assert_eq!((i128::from(micros[0]) * 1000, usual.has_offset), (own.nanos, own.has_offset));
                read += 1;
            }
        }
        assert!(read > 1000);
    }
}
