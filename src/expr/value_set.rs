//! The values that a predicate accepts.

use arrow_array::Array;
use arrow_buffer::BooleanBuffer;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::arrays::{Scalar, Values};
use crate::geometry::{Isa, Level, for_each_isa};

pub enum ValueSet {
    /// Rising bounds. The set has the values from the first up to the second, from the third up to the fourth, and so
    /// on, each time without the upper bound, of which the last may be missing.
    Spans(Vec<Scalar>),
    /// A text is also in it with spaces around it. Sorted. A hash finds one of a million ids many times as fast as a search.
    Texts(IndexSet<Box<str>, RandomState>),
}

/// The least value that is greater. Infinity has none.
pub fn successor(value: Scalar) -> Option<Scalar> {
    match value {
        Scalar::Int(integer) => integer.checked_add(1).map(Scalar::Int),
        Scalar::Float(float) => (float < f64::INFINITY).then(|| Scalar::Float(float.next_up())),
        Scalar::Text(text) => Some(Scalar::Text(text + "\0")),
    }
}

for_each_isa! {
    /// A bit for each value.
    fn at_least(values: &[i64], least: i64) -> Vec<u64> {
        let mut words = vec![0; values.len().div_ceil(64)];
        for (word, values) in words.iter_mut().zip(values.chunks(64)) {
            for (lane, &value) in values.iter().enumerate() {
                *word |= u64::from(value >= least) << (lane % 64);
            }
        }
        words
    }
}

impl ValueSet {
    /// Each span is its least and its greatest value.
    pub fn of_spans(mut spans: Vec<[Scalar; 2]>) -> Self {
        spans.retain(|[low, high]| low <= high);
        spans.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        spans.dedup_by(|[low, high], [_, held]| {
            let overlaps = *low <= *held;
            if overlaps && *high > *held {
                *held = high.clone();
            }
            overlaps
        });
        Self::Spans(spans.into_iter().flat_map(|[low, high]| [Some(low), successor(high)]).flatten().collect())
    }

    pub fn of_texts(texts: &[String]) -> Self {
        let mut texts: Vec<_> = texts.iter().map(String::as_str).collect();
        texts.sort_unstable();
        Self::Texts(texts.into_iter().map(Box::from).collect())
    }

    /// Whether it may have some of the values from `low` to `high`, and whether it surely has all.
    pub fn overlap(&self, low: &Scalar, high: &Scalar) -> (bool, bool) {
        match (self, low, high) {
            (Self::Spans(bounds), ..) => {
                let [first, last] = [low, high].map(|end| bounds.partition_point(|bound| bound <= end));
                (first != last || first % 2 == 1, first == last && first % 2 == 1)
            }
            (Self::Texts(texts), Scalar::Text(low), Scalar::Text(high)) => {
                // Padding makes a text sort first, or else just after itself.
                let unpadded = low.split(|letter| letter < ' ').next().unwrap_or_default().trim_end_matches(' ');
                let next = texts.get_index(texts.partition_point(|text| **text < *unpadded));
                (**low < *"!" || next.is_some_and(|text| **text <= **high), low == high && texts.contains(&**low))
            }
            (Self::Texts(_), ..) => (true, false),
        }
    }

    /// For values of the type that it was made for. What it says of null and NaN means nothing.
    pub fn contains(&self, values: &Values) -> BooleanBuffer {
        fn each<T>(
            bounds: &[Scalar],
            rows: usize,
            value: impl Fn(usize) -> T,
            reaches: impl Fn(&T, &Scalar) -> bool,
        ) -> BooleanBuffer {
            match bounds {
                [only] => BooleanBuffer::collect_bool(rows, |row| reaches(&value(row), only)),
                _ => BooleanBuffer::collect_bool(rows, |row| {
                    let value = value(row);
                    bounds.partition_point(|bound| reaches(&value, bound)) % 2 == 1
                }),
            }
        }
        let int = |value: &i128, bound: &Scalar| matches!(bound, Scalar::Int(bound) if value >= bound);
        let float = |value: &f64, bound: &Scalar| matches!(bound, Scalar::Float(bound) if value >= bound);
        let text = |value: &&str, bound: &Scalar| matches!(bound, Scalar::Text(bound) if **value >= **bound);
        match (self, values) {
            (Self::Spans(bounds), Values::Ints(ints, factor))
                if let [Scalar::Int(bound)] = bounds[..]
                    && let Ok(least) =
                        i64::try_from(bound.div_euclid(*factor) + i128::from(bound.rem_euclid(*factor) > 0)) =>
            {
                BooleanBuffer::new(Isa::best().at_least(ints.values(), least).into(), 0, ints.len())
            }
            (Self::Spans(bounds), Values::Ints(ints, factor)) => {
                each(bounds, ints.len(), |row| i128::from(ints.value(row)) * factor, int)
            }
            (Self::Spans(bounds), Values::Wide(values)) => each(bounds, values.len(), |row| values.value(row), int),
            (Self::Spans(bounds), Values::Floats(values)) => each(bounds, values.len(), |row| values.value(row), float),
            (Self::Spans(bounds), Values::Texts(values)) => each(bounds, values.len(), |row| values.value(row), text),
            (Self::Texts(texts), Values::Texts(values)) => {
                let only = texts.first().filter(|_| texts.len() == 1);
                let has = |text: &str| only.map_or_else(|| texts.contains(text), |only| text == &**only);
                let is_padded = |text: &str| matches!(text.as_bytes(), [b' ', ..] | [.., b' ']);
                BooleanBuffer::collect_bool(values.len(), |row| {
                    let text = values.value(row);
                    has(text) || (is_padded(text) && has(text.trim_matches(' ')))
                })
            }
            (Self::Texts(_), _) => unreachable!("a set of texts is made only for a column of text"),
        }
    }
}
