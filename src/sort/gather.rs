//! Copies rows out of many arrays into one, with a short loop for numbers, times and the keys of dictionaries.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, DictionaryArray, UInt32Array, make_array};
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer, ScalarBuffer};

use crate::error::{OrEncoding, Result};

/// Each is a piece and a row in it.
pub trait Places: ExactSizeIterator<Item = (usize, usize)> + Clone {}
impl<T: ExactSizeIterator<Item = (usize, usize)> + Clone> Places for T {}

/// One column of all the batches, prepared once for many gatherings.
pub enum Gatherer {
    /// Values of eight bytes or of four, none null, and an array of their type.
    Wide(Vec<ScalarBuffer<u64>>, ArrayRef),
    Narrow(Vec<ScalarBuffer<u32>>, ArrayRef),
    Text(Dictionaries),
    Other(Vec<ArrayRef>),
}

/// The entries of all are numbered in one sequence.
pub struct Dictionaries {
    /// For each piece: its keys, the place of its dictionary, and the number of the first entry of that.
    pieces: Vec<(UInt32Array, usize, usize)>,
    dictionaries: Vec<ArrayRef>,
    entries: usize,
}

fn values_of<T: ArrowNativeType>(pieces: &[ArrayRef]) -> Option<Vec<ScalarBuffer<T>>> {
    let values = |piece: &ArrayRef| {
        let is_plain = piece.data_type().primitive_width() == Some(size_of::<T>()) && piece.null_count() == 0;
        let data = is_plain.then(|| piece.to_data())?;
        Some(ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len()))
    };
    pieces.iter().map(values).collect()
}

fn gather_values<T: ArrowNativeType>(
    pieces: &[ScalarBuffer<T>],
    like: &ArrayRef,
    places: impl Places,
) -> Result<ArrayRef> {
    let pieces = &Vec::from_iter(pieces.iter().map(|piece| &piece[..]))[..];
    let values = Vec::from_iter(places.map(move |(piece, row)| pieces[piece][row]));
    let data = like.to_data().into_builder().offset(0).len(values.len()).nulls(None);
    data.buffers(vec![Buffer::from_vec(values)]).build().map(make_array).encoding()
}

impl Gatherer {
    /// There must be at least one piece.
    pub fn new(pieces: Vec<ArrayRef>) -> Self {
        let like = pieces[0].slice(0, 0);
        if like.as_dictionary_opt::<UInt32Type>().is_some() {
            Self::Text(Dictionaries::new(&pieces))
        } else if let Some(values) = values_of(&pieces) {
            Self::Wide(values, like)
        } else if let Some(values) = values_of(&pieces) {
            Self::Narrow(values, like)
        } else {
            Self::Other(pieces)
        }
    }

    /// Brings the column into the cache. Read in order, it comes several times as fast as at random.
    pub fn warm(&self) {
        fn touch(bytes: &[u8]) {
            std::hint::black_box(bytes.iter().step_by(64).fold(0, |all, byte| all ^ byte));
        }
        match self {
            Self::Wide(pieces, _) => pieces.iter().for_each(|piece| touch(piece.inner())),
            Self::Narrow(pieces, _) => pieces.iter().for_each(|piece| touch(piece.inner())),
            Self::Text(text) => text.pieces.iter().for_each(|(keys, ..)| touch(keys.values().inner())),
            Self::Other(_) => {}
        }
    }

    pub fn gather(&self, places: impl Places) -> Result<ArrayRef> {
        match self {
            Self::Wide(pieces, like) => gather_values(pieces, like, places),
            Self::Narrow(pieces, like) => gather_values(pieces, like, places),
            Self::Text(dictionaries) => dictionaries.gather(places),
            Self::Other(pieces) => {
                let pieces: Vec<_> = pieces.iter().map(AsRef::as_ref).collect();
                arrow_select::interleave::interleave(&pieces, &places.collect::<Vec<_>>()).encoding()
            }
        }
    }
}

impl Dictionaries {
    fn new(pieces: &[ArrayRef]) -> Self {
        let mut all = Self { pieces: Vec::new(), dictionaries: Vec::new(), entries: 0 };
        let mut known = HashMap::new();
        for piece in pieces.iter().map(|piece| piece.as_dictionary::<UInt32Type>()) {
            let (place, first) = *known.entry(Arc::as_ptr(piece.values()).cast::<()>()).or_insert_with(|| {
                all.dictionaries.push(piece.values().clone());
                all.entries += piece.values().len();
                (all.dictionaries.len() - 1, all.entries - piece.values().len())
            });
            all.pieces.push((piece.keys().clone(), place, first));
        }
        all
    }

    /// The new dictionary has only the values in use.
    fn gather(&self, places: impl Places) -> Result<ArrayRef> {
        let pieces =
            &Vec::from_iter(self.pieces.iter().map(|(keys, _, first)| (&keys.values()[..], *first as u32)))[..];
        // In a loop of their own, the misses of the cache overlap.
        let mut keys =
            Vec::from_iter(places.clone().map(move |(piece, row)| pieces[piece].1.wrapping_add(pieces[piece].0[row])));
        let has_nulls = self.pieces.iter().any(|(keys, ..)| keys.null_count() > 0);
        let nulls = has_nulls
            .then(|| places.clone().map(|(piece, row)| self.pieces[piece].0.is_valid(row)).collect::<NullBuffer>());
        // From their keys to ours, plus one.
        let mut ours = vec![0u32; self.entries];
        let mut used = Vec::new();
        for (place, (key, (piece, _))) in keys.iter_mut().zip(places).enumerate() {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(place)) {
                *key = 0;
                continue;
            }
            let own = &mut ours[*key as usize];
            if *own == 0 {
                let (_, dictionary, first) = self.pieces[piece];
                used.push((dictionary, *key as usize - first));
                *own = used.len() as u32;
            }
            *key = *own - 1;
        }
        let texts: Vec<_> = self.dictionaries.iter().map(AsRef::as_ref).collect();
        let dictionary = arrow_select::interleave::interleave(&texts, &used).encoding()?;
        Ok(Arc::new(DictionaryArray::try_new(UInt32Array::new(keys.into(), nulls), dictionary).encoding()?))
    }
}
