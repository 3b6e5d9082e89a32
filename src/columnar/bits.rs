//! Parquet's encodings of integers: bits that are packed, runs of them, and deltas.
//!
//! The `parquet` crate keeps its own private. The readers here give `None` for bytes that the writers did not make.

use crate::geometry::{Isa, Level, for_each_isa};

/// Values in a delta block, and in each of its four parts with a width of its own.
const DELTA_BLOCK: usize = 128;
const MINIBLOCK: usize = 32;

pub fn push_varint(bytes: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

pub fn take_varint(bytes: &mut &[u8]) -> Option<usize> {
    let length = bytes.iter().take(10).position(|byte| *byte < 0x80)? + 1;
    Some(bytes.split_off(..length)?.iter().rev().fold(0, |value, byte| value << 7 | usize::from(byte & 0x7f)))
}

fn push_signed(bytes: &mut Vec<u8>, value: i64) {
    push_varint(bytes, (value << 1 ^ value >> 63) as usize);
}

fn take_signed(bytes: &mut &[u8]) -> Option<u64> {
    take_varint(bytes).map(|zigzag| (zigzag as u64 >> 1) ^ (zigzag as u64 & 1).wrapping_neg())
}

pub fn width_of(most: u64) -> usize {
    (u64::BITS - most.leading_zeros()) as usize
}

/// A function for each width up to 40, with which each value takes a few instructions and no branch.
macro_rules! for_widths {
    ($function:ident $(, $more:expr)?) => {
        for_widths!(@ $function ($($more)?) 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40)
    };
    (@ $function:ident $more:tt $($width:literal)*) => { [$(for_widths!(@one $function $more $width)),*] };
    (@one $function:ident ($($more:expr)?) $width:literal) => { $function::<$width $(, $more)?> };
}

type Miniblock = [u64; MINIBLOCK];
type Pack = fn(&Miniblock, &mut Miniblock);
const PACK: [Pack; 41] = for_widths!(pack_known);

fn pack_known<const WIDTH: usize>(values: &Miniblock, words: &mut Miniblock) {
    pack_into(values, WIDTH, words);
}

#[inline(always)]
fn pack_into(values: &Miniblock, width: usize, words: &mut Miniblock) {
    let mut word = 0;
    // In steps that the compiler unrolls.
    pack_octet(values, 0, width, &mut word, words);
    pack_octet(values, 8, width, &mut word, words);
    pack_octet(values, 16, width, &mut word, words);
    pack_octet(values, 24, width, &mut word, words);
}

/// `word` has the bits that do not yet fill one.
#[inline(always)]
fn pack_octet(values: &Miniblock, first: usize, width: usize, word: &mut u64, words: &mut Miniblock) {
    for (index, value) in (first..).zip(&values[first..first + 8]) {
        let (place, shift) = (index * width / 64, index * width % 64);
        *word |= value << shift;
        words[place] = *word;
        if shift + width >= 64 && place + 1 < MINIBLOCK {
            *word = value.unbounded_shr(64 - shift as u32);
            words[place + 1] = *word;
        }
    }
}

#[inline(always)]
fn pack(bytes: &mut Vec<u8>, values: &Miniblock, width: usize) {
    let mut words = [0; MINIBLOCK];
    match PACK.get(width) {
        Some(pack) => pack(values, &mut words),
        None => pack_into(values, width, &mut words),
    }
    // A copy of fixed size is a few instructions.
    let end = bytes.len() + MINIBLOCK * width / 8;
    bytes.extend_from_slice(bytemuck::cast_slice(&words));
    bytes.truncate(end);
}

/// Takes up to a miniblock of values off the bytes, by one of the `known` functions if it has that width. Returns the last.
#[inline(always)]
fn unpack(bytes: &[u8], width: usize, known: Option<&Unpack>, [least, last]: [u64; 2], into: &mut [u64]) -> u64 {
    if let (Some(unpack), Some(bytes), Some(into)) = (known, bytes.first_chunk(), into.first_chunk_mut()) {
        return unpack(bytes, least, last, into);
    }
    unpack_padded(bytes, width, known, [least, last], into)
}

/// For the end of a page, and for wide deltas.
fn unpack_padded(
    bytes: &[u8],
    width: usize,
    known: Option<&Unpack>,
    [least, mut last]: [u64; 2],
    into: &mut [u64],
) -> u64 {
    let (mut padded, mut whole) = ([0; MINIBLOCK * 8 + 16], [0; MINIBLOCK]);
    let length = bytes.len().min(MINIBLOCK * width / 8);
    padded[..length].copy_from_slice(&bytes[..length]);
    if let Some((unpack, padded)) = known.zip(padded.first_chunk()) {
        last = unpack(padded, least, last, &mut whole);
        into.copy_from_slice(&whole[..into.len()]);
        return last;
    }
    for (value, place) in into.iter_mut().zip((0..).map(|index| index * width)) {
        let wide = u128::from_le_bytes(std::array::from_fn(|byte| padded[place / 8 + byte]));
        last = last.wrapping_add(least).wrapping_add((wide >> (place % 8)) as u64 & u64::MAX >> (64 - width));
        *value = last;
    }
    last
}

/// A page of dictionary keys: as runs if that is shorter, and else packed.
pub fn push_keys(bytes: &mut Vec<u8>, keys: &[u32]) {
    let width = width_of(keys.iter().fold(1, |all, key| all | key).into());
    let runs = 1 + keys.iter().zip(keys.iter().skip(1)).filter(|(a, b)| a != b).count();
    if runs * (1 + width.div_ceil(8)) * 8 < keys.len() * width {
        return push_runs(bytes, &Vec::from_iter(keys.chunk_by(u32::eq).map(|run| (run[0], run.len()))));
    }
    bytes.push(width as u8);
    if !keys.is_empty() {
        push_varint(bytes, keys.len().div_ceil(8) << 1 | 1);
        let end = bytes.len() + keys.len().div_ceil(8) * width;
        let (whole, rest) = keys.as_chunks::<MINIBLOCK>();
        whole.iter().for_each(|keys| pack(bytes, &keys.map(u64::from), width));
        pack(bytes, &std::array::from_fn(|place| rest.get(place).map_or(0, |&key| key.into())), width);
        bytes.truncate(end);
    }
}

/// A page of dictionary keys, each with how often it comes in a row.
pub fn push_runs(bytes: &mut Vec<u8>, runs: &[(u32, usize)]) {
    let width = width_of(runs.iter().fold(1, |all, (key, _)| all | key).into());
    bytes.push(width as u8);
    for (key, length) in runs {
        push_varint(bytes, length << 1);
        bytes.extend(&key.to_le_bytes()[..width.div_ceil(8)]);
    }
}

/// Gives what `look_up` makes of each key.
#[inline]
pub fn take_keys(mut bytes: &[u8], mut into: &mut [u64], look_up: impl Fn(u64) -> u64) -> Option<()> {
    let width = Some(usize::from(*bytes.split_off_first()?)).filter(|width| *width <= 32)?;
    while !into.is_empty() {
        let header = take_varint(&mut bytes)?;
        if header & 1 == 1 {
            (bytes.len() * 8 >= into.len() * width).then_some(())?;
            for (part, number) in into.chunks_mut(MINIBLOCK).zip(0..) {
                unpack(&bytes[number * MINIBLOCK * width / 8..], width, UNPACK.get(width), [0, 0], part);
            }
            into.iter_mut().for_each(|key| *key = look_up(*key));
            return Some(());
        }
        let key = bytes.split_off(..width.div_ceil(8))?.iter().rev().fold(0, |key, &byte| key << 8 | u64::from(byte));
        into.split_off_mut(..header >> 1)?.fill(look_up(key));
    }
    Some(())
}

pub fn push_deltas(bytes: &mut Vec<u8>, values: &[u64]) {
    [DELTA_BLOCK, DELTA_BLOCK / MINIBLOCK, values.len()].into_iter().for_each(|number| push_varint(bytes, number));
    push_signed(bytes, values.first().map_or(0, |&first| first as i64));
    Isa::best().push_delta_blocks(bytes, values);
}

for_each_isa! {
    fn push_delta_blocks(bytes: &mut Vec<u8>, values: &[u64]) -> () {
        let mut deltas = [0; DELTA_BLOCK];
        for (block, before) in values.get(1..).unwrap_or_default().chunks(DELTA_BLOCK).zip(values.chunks(DELTA_BLOCK)) {
            let mut least = i64::MAX;
            for (delta, (value, before)) in deltas.iter_mut().zip(block.iter().zip(before)) {
                *delta = value.wrapping_sub(*before);
                least = least.min(*delta as i64);
            }
            deltas[block.len()..].fill(least as u64);
            push_signed(bytes, least);
            let widths = bytes.len();
            bytes.extend([0; DELTA_BLOCK / MINIBLOCK]);
            for (place, part) in deltas.as_chunks_mut::<MINIBLOCK>().0.iter_mut().enumerate() {
                let mut all = 0;
                for delta in part.iter_mut() {
                    *delta = delta.wrapping_sub(least as u64);
                    all |= *delta;
                }
                bytes[widths + place] = width_of(all) as u8;
                pack(bytes, part, width_of(all));
            }
        }
    }
}

/// Unpacks a miniblock and, if it `IS_DELTAS`, adds it up.
fn unpack_known<const WIDTH: usize, const IS_DELTAS: bool>(
    bytes: &PaddedMiniblock,
    least: u64,
    mut last: u64,
    into: &mut Miniblock,
) -> u64 {
    for (values, start) in into.as_chunks_mut::<8>().0.iter_mut().zip((0..).map(|octet| octet * WIDTH)) {
        for (index, value) in values.iter_mut().enumerate() {
            let word = u64::from_le_bytes(std::array::from_fn(|byte| bytes[start + index * WIDTH / 8 + byte]));
            let own = word >> (index * WIDTH % 8) & ((1 << WIDTH) - 1);
            last = if IS_DELTAS { last.wrapping_add(own.wrapping_add(least)) } else { own };
            *value = last;
        }
    }
    last
}

type PaddedMiniblock = [u8; MINIBLOCK * 5 + 8];
type Unpack = fn(&PaddedMiniblock, u64, u64, &mut Miniblock) -> u64;
const UNPACK: [Unpack; 41] = for_widths!(unpack_known, false);
const ADD_UP: [Unpack; 41] = for_widths!(unpack_known, true);

pub fn take_deltas(mut bytes: &[u8], into: &mut [u64]) -> Option<()> {
    let header = [(); 3].map(|()| take_varint(&mut bytes));
    (header == [DELTA_BLOCK, DELTA_BLOCK / MINIBLOCK, into.len()].map(Some)).then_some(())?;
    let mut last = take_signed(&mut bytes)?;
    let Some((first, rest)) = into.split_first_mut() else { return Some(()) };
    *first = last;
    for block in rest.chunks_mut(DELTA_BLOCK) {
        let least = take_signed(&mut bytes)?;
        for (&width, part) in bytes.split_off(..DELTA_BLOCK / MINIBLOCK)?.iter().zip(block.chunks_mut(MINIBLOCK)) {
            let width = Some(usize::from(width)).filter(|width| *width <= 64)?;
            last = unpack(bytes, width, ADD_UP.get(width), [least, last], part);
            bytes.split_off(..MINIBLOCK * width / 8)?;
        }
    }
    Some(())
}

/// Each value's first byte, then each one's second, and so on.
pub fn take_split(bytes: &[u8], into: &mut [u64]) -> Option<()> {
    let count = into.len();
    (bytes.len() == 8 * count).then_some(())?;
    let [a, b, c, d, e, f, g, h] = std::array::from_fn(|plane| &bytes[plane * count..][..count]);
    for (row, value) in bytemuck::cast_slice_mut::<_, [u8; 8]>(into)[..count].iter_mut().enumerate() {
        *value = [a[row], b[row], c[row], d[row], e[row], f[row], g[row], h[row]];
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_and_length_comes_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (width, count) in (0..=64).flat_map(|width| [0, 1, 2, 33, 129, 300].map(|count| (width, count))) {
            let values: Vec<_> = (0..count).map(|_| rng.u64(..).unbounded_shr(64 - width)).collect();
            let keys: Vec<_> = (0..count).map(|row| values[row / [1, 50][width as usize % 2]] as u32).collect();
            let mut bytes = [(); 3].map(|()| Vec::new());
            push_deltas(&mut bytes[0], &values);
            bytes[1].extend((0..8).flat_map(|plane| values.iter().map(move |value| value.to_le_bytes()[plane])));
            push_keys(&mut bytes[2], &keys);
            let mut read = [(); 3].map(|()| vec![7; count]);
            take_deltas(&bytes[0], &mut read[0]).unwrap();
            take_split(&bytes[1], &mut read[1]).unwrap();
            take_keys(&bytes[2], &mut read[2], |key| key).unwrap();
            assert_eq!(read, [values.clone(), values, keys.into_iter().map(u64::from).collect()], "{count} of {width}");
            assert!(take_deltas(&bytes[0][..bytes[0].len() / 2], &mut read[0]).is_none());
        }
    }
}
