//! Snappy for pages of coordinates, where searching for repeats takes most of a query's time and
//! seldom finds any. A sample shows whether it would; if not, the stream is written with no search.

use snap::raw::Encoder;

use super::bits::push_varint;

const SAMPLE_BYTES: usize = 1024;
/// A WKB point in a page: its length and header, which all share, and then its coordinates.
pub const POINT_PREFIX: [u8; 9] = [21, 0, 0, 0, 1, 1, 0, 0, 0];
const POINT_BYTES: usize = POINT_PREFIX.len() + 16;
/// "Repeat 9 bytes from 25 back", and "16 bytes follow".
const NEXT_POINT: [u8; 3] = [(POINT_PREFIX.len() as u8 - 4) << 2 | 1, POINT_BYTES as u8, 15 << 2];
const COMPRESSED_POINT_BYTES: usize = NEXT_POINT.len() + 16;

/// What a page's values are.
#[derive(Clone, Copy)]
pub enum PageContent {
    Anything,
    Doubles,
    Points,
}

/// Compresses a page, which is `head` and then `values`, into two parts that follow each other too.
pub fn compress<'a>(
    encoder: &mut Encoder,
    mut head: Vec<u8>,
    values: &'a [u8],
    content: PageContent,
) -> snap::Result<(Vec<u8>, &'a [u8])> {
    let unsearched_sample = match content {
        PageContent::Anything => None,
        PageContent::Doubles => Some(SAMPLE_BYTES),
        PageContent::Points => Some(SAMPLE_BYTES * COMPRESSED_POINT_BYTES / POINT_BYTES),
    };
    let is_worth_a_search = match unsearched_sample.zip(values.last_chunk::<SAMPLE_BYTES>()) {
        Some((unsearched, sample)) => encoder.compress_vec(sample)?.len() < unsearched * 5 / 8,
        None => true,
    };
    if is_worth_a_search {
        head.extend_from_slice(values);
        return Ok((encoder.compress_vec(&head)?, &[]));
    }
    let (literal, points) =
        values.split_at(if matches!(content, PageContent::Points) { POINT_BYTES } else { values.len() });
    let mut stream = Vec::with_capacity(head.len() + points.len() + 64);
    push_varint(&mut stream, head.len() + values.len());
    // "The length follows, in four bytes."
    stream.push(63 << 2);
    stream.extend(((head.len() + literal.len()) as u32 - 1).to_le_bytes());
    stream.extend(head);
    if points.is_empty() {
        return Ok((stream, literal));
    }
    stream.extend_from_slice(literal);
    for point in points.as_chunks::<POINT_BYTES>().0 {
        let mut compressed = [0; COMPRESSED_POINT_BYTES];
        compressed[..NEXT_POINT.len()].copy_from_slice(&NEXT_POINT);
        compressed[NEXT_POINT.len()..].copy_from_slice(&point[POINT_PREFIX.len()..]);
        stream.extend_from_slice(&compressed);
    }
    Ok((stream, &[]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_page_comes_back_and_repeats_are_still_found() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (count, distinct) in [(1, u128::MAX), (170, u128::MAX), (8192, u128::MAX), (8192, 2)] {
            let mut point = |_| [&POINT_PREFIX[..], &rng.u128(..distinct).to_le_bytes()].concat();
            let points: Vec<u8> = (0..count).flat_map(&mut point).collect();
            let doubles: Vec<u8> = (0..count).flat_map(|index| point(index).split_off(POINT_PREFIX.len())).collect();
            for (page, content) in [(points, PageContent::Points), (doubles, PageContent::Doubles)] {
                let (start, rest) = compress(&mut Encoder::new(), vec![7; 6], &page, content).unwrap();
                let stream = [&start, rest].concat();
                assert_eq!(snap::raw::Decoder::new().decompress_vec(&stream).unwrap(), [&[7; 6], &page[..]].concat());
                assert_eq!(stream.len() < page.len() / 3, distinct == 2);
            }
        }
    }
}
