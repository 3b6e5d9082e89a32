//! Short decimals, which is what coordinates and readings nearly always are, read several cells at once.

use std::ops::Range;

use crate::geometry::{Isa, Level, for_each_isa};

const STEP: usize = 128;
const ZEROS: u32 = u32::from_le_bytes([b'0'; 4]);

for_each_isa! {
    /// Appends a value for each cell of up to three digits and eight decimal places, and NaN for any other,
    /// or for one at the very edge of the text. Returns whether there was no NaN.
    pub(super) fn short_decimals(text: &[u8], cells: &[Range<u32>], values: &mut Vec<f64>) -> bool {
        let mut are_all_short = true;
        let mut windows = [[0; 16]; STEP];
        let mut lengths = [0; STEP];
        let mut signs = [0; STEP];
        let mut heads = [0; STEP];
        let mut tails = [[0; STEP]; 2];
        let mut wholes = [0; STEP];
        let mut fractions = [0; STEP];
        let mut step = [0.0; STEP];
        // Only the first loop takes a cell at a time. Each of the others has lanes of one width.
        for cells in cells.chunks(STEP) {
            for ((window, length), cell) in windows.iter_mut().zip(&mut lengths).zip(cells) {
                match text[..cell.end as usize].last_chunk() {
                    Some(bytes) => (*window, *length) = (*bytes, cell.end - cell.start),
                    None => *length = 0,
                }
            }
            for lane in 0..STEP {
                (signs[lane], heads[lane], [tails[0][lane], tails[1][lane]]) = ends(windows[lane], lengths[lane]);
            }
            for lane in 0..STEP {
                let length = lengths[lane].wrapping_sub(signs[lane]);
                (wholes[lane], fractions[lane]) = parts(heads[lane], [tails[0][lane], tails[1][lane]], length);
            }
            for lane in 0..STEP {
                // Both sides of the division are exact, so it rounds as a full parser does.
                let size = (f64::from(wholes[lane]) * 1e8 + f64::from(fractions[lane])) / 1e8;
                let value = f64::from_bits(size.to_bits() | u64::from(signs[lane]) << 63);
                step[lane] = if wholes[lane] < 0 { f64::NAN } else { value };
            }
            are_all_short &= wholes[..cells.len()].iter().fold(0, |all, whole| all | whole) >= 0;
            values.extend_from_slice(&step[..cells.len()]);
        }
        are_all_short
    }
}

/// Of the cell that ends the window: 1 for a minus, the next four bytes, and the last eight.
#[inline(always)]
fn ends(window: [u8; 16], length: u32) -> (u32, u32, [u32; 2]) {
    let [early, late] = [0, 1].map(|half| u64::from_le_bytes(window.as_chunks().0[half]));
    let skipped = 128u32.wrapping_sub(length << 3);
    let head = early.unbounded_shr(skipped)
        | late.unbounded_shl(64u32.wrapping_sub(skipped))
        | late.unbounded_shr(skipped.wrapping_sub(64));
    let is_negative = head & 0xff == u64::from(b'-');
    (is_negative.into(), if is_negative { head >> 8 } else { head } as u32, [late as u32, (late >> 32) as u32])
}

/// From the first four and the last eight bytes of a number with no sign: its whole part or else -1,
/// and its eight decimal places.
#[inline(always)]
fn parts(head: u32, tail: [u32; 2], length: u32) -> (i32, i32) {
    let ends_at = |digits: u32| (length == digits) | (head >> (8 * digits) & 0xff == u32::from(b'.'));
    let digits = 3 - u32::from(ends_at(1) | ends_at(2)) - u32::from(ends_at(1));
    let places = length.saturating_sub(digits + 1);

    let whole = (head ^ ZEROS) << (32 - 8 * digits);
    let [early, late] = tail.map(|half| half ^ ZEROS);
    let skipped = 64u32.wrapping_sub(places << 3);
    let early = early.unbounded_shr(skipped)
        | late.unbounded_shl(32u32.wrapping_sub(skipped))
        | late.unbounded_shr(skipped.wrapping_sub(32));
    let late = late.unbounded_shr(skipped);
    let above_nine = |values: u32| (values.wrapping_add(0x7676_7676) | values) & 0x8080_8080;
    let is_short = (ends_at(1) | ends_at(2) | ends_at(3))
        & (places <= 8)
        & (above_nine(whole) | above_nine(early) | above_nine(late) == 0);
    (if is_short { joined(whole) } else { -1 }, joined(early) * 10_000 + joined(late))
}

/// Neighbouring digits join into numbers of two, and then of four.
#[inline(always)]
fn joined(digits: u32) -> i32 {
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff;
    (pairs.wrapping_mul(100 << 16 | 1) >> 16) as i32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_it_takes_it_reads_as_a_full_parser_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut text = String::new();
        let mut cells = Vec::new();
        let litter = ["", " ", "é", "e3", "-", "+", ".", "0", "99999999", "nan", ":", "/"];
        for _ in 0..100_000 {
            let mut cell = format!("{:.*}", rng.usize(..11), (rng.f64() - 0.5) * 10f64.powi(rng.i32(-9..5)));
            while rng.u8(..5) == 0 {
                cell.insert_str(cell.floor_char_boundary(rng.usize(..=cell.len())), litter[rng.usize(..litter.len())]);
            }
            cell.truncate(cell.floor_char_boundary(rng.usize(..60)));
            cells.push(text.len() as u32..(text.len() + cell.len()) as u32);
            text.extend([&cell, litter[rng.usize(..litter.len())]]);
        }
        for isa in Isa::available() {
            let mut values = Vec::new();
            assert!(!isa.short_decimals(text.as_bytes(), &cells, &mut values));
            let taken: Vec<_> = values.iter().zip(&cells).filter(|(value, _)| !value.is_nan()).collect();
            for (value, cell) in &taken {
                let cell = &text[cell.start as usize..cell.end as usize];
                assert_eq!(Ok(value.to_bits()), cell.parse().map(f64::to_bits), "{cell} with {isa:?}");
            }
            assert!(values.len() == cells.len() && (55_000..75_000).contains(&taken.len()), "{}", taken.len());
        }
    }
}
