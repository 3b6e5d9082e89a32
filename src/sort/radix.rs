//! Sorts words by parting them on their leading bits, until the parts are small enough to be compared.
//! Points cluster, so passes over the trailing bits would cost more and part less.

const MAX_DIGIT_BITS: u32 = 14;
const FEW_WORDS: usize = 256;

pub fn sort(words: &mut [u64]) {
    sort_beside(words, &mut vec![0; words.len()]);
}

fn sort_beside(words: &mut [u64], spare: &mut [u64]) {
    if words.len() <= FEW_WORDS {
        return words.sort_unstable();
    }
    let top = u64::BITS - words.iter().fold(0, |differing, word| differing | (word ^ words[0])).leading_zeros();
    if top == 0 {
        return;
    }
    let bits = (words.len().ilog2() - 1).min(MAX_DIGIT_BITS).min(top);
    let digit = |word: u64| (word >> (top - bits)) as usize & ((1 << bits) - 1);
    let mut places = vec![0u32; 1 << bits];
    in_turns(words, |word| places[digit(word)] += 1);
    places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
    in_turns(words, |word| {
        let place = &mut places[digit(word)];
        spare[*place as usize] = word;
        *place += 1;
    });
    let mut start = 0;
    for end in places.into_iter().map(|end| end as usize) {
        if end > start {
            sort_beside(&mut spare[start..end], &mut words[start..end]);
            words[start..end].copy_from_slice(&spare[start..end]);
        }
        start = end;
    }
}

/// Takes a word from each quarter in turn. Neighbours mostly share a digit, and each would wait for the other's count.
#[inline(always)]
fn in_turns(words: &[u64], mut take: impl FnMut(u64)) {
    let length = words.len() / 4;
    let quarters = [0, 1, 2, 3].map(|quarter| &words[quarter * length..][..length]);
    for index in 0..length {
        quarters.map(|quarter| quarter[index]).into_iter().for_each(&mut take);
    }
    words[4 * length..].iter().copied().for_each(take);
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_equals_a_comparison_sort() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (count, mask) in
            [(5000, u64::MAX), (5000, 0xf000_0000_0000_ffff), (5003, 7), (50_000, 0xff00_0f00_000f_ffff)]
        {
            let mut words: Vec<_> = (0..count).map(|_| rng.u64(..) & mask).collect();
            let mut expected = words.clone();
            expected.sort_unstable();
            super::sort(&mut words);
            assert!(words == expected, "{count} of {mask:x}");
        }
    }
}
