//! Copies rows out of many arrays into one, with a short loop for coordinates, times and other values of eight bytes.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, DictionaryArray, StringArray, UInt32Array, make_array};
use arrow_buffer::{Buffer, NullBuffer, ScalarBuffer};

use crate::error::{OrEncoding, Result};

/// One column of all the batches, prepared once for many gatherings.
pub enum Gatherer {
    /// Values of eight bytes, none null.
    Words(Vec<ScalarBuffer<u64>>, ArrayRef),
    /// Dictionaries of text, each with where its keys start among those of all, and then how many those are.
    Dictionary(Vec<(UInt32Array, StringArray, usize)>, usize),
    Other(Vec<ArrayRef>),
}

impl Gatherer {
    /// There must be at least one piece.
    pub fn new(pieces: Vec<ArrayRef>) -> Self {
        if pieces[0].as_dictionary_opt::<UInt32Type>().is_some() {
            let mut starts = HashMap::new();
            let mut count = 0;
            let dictionary = |piece: &ArrayRef| {
                let piece = piece.as_dictionary::<UInt32Type>();
                let start = *starts.entry(Arc::as_ptr(piece.values()).cast::<()>()).or_insert(count);
                count = count.max(start + piece.values().len());
                (piece.keys().clone(), piece.values().as_string().clone(), start)
            };
            return Self::Dictionary(pieces.iter().map(dictionary).collect(), count);
        }
        let words = |piece: &ArrayRef| {
            let is_plain = piece.data_type().primitive_width() == Some(8) && piece.null_count() == 0;
            let data = is_plain.then(|| piece.to_data())?;
            Some(ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len()))
        };
        match pieces.iter().map(words).collect() {
            Some(words) => Self::Words(words, pieces[0].slice(0, 0)),
            None => Self::Other(pieces),
        }
    }

    /// Each place is a piece and a row in it.
    pub fn gather(&self, places: impl ExactSizeIterator<Item = (usize, usize)>) -> Result<ArrayRef> {
        match self {
            Self::Words(pieces, like) => {
                let pieces: Vec<&[u64]> = pieces.iter().map(|piece| &piece[..]).collect();
                let pieces = &pieces[..];
                let mut words = vec![0; places.len()];
                for (word, (piece, row)) in words.iter_mut().zip(places) {
                    *word = pieces[piece][row];
                }
                let data = like.to_data().into_builder().offset(0).len(words.len()).nulls(None);
                data.buffers(vec![Buffer::from_vec(words)]).build().map(make_array).encoding()
            }
            Self::Dictionary(pieces, count) => {
                let keys: Vec<_> = pieces.iter().map(|(keys, _, start)| (&keys.values()[..], *start)).collect();
                let places: Vec<_> = places.collect();
                // In a loop of their own, the misses of the cache overlap.
                let theirs: Vec<_> =
                    places.iter().map(|&(piece, row)| keys[piece].1 + keys[piece].0[row] as usize).collect();
                let has_nulls = pieces.iter().any(|(keys, ..)| keys.null_count() > 0);
                let nulls = has_nulls
                    .then(|| places.iter().map(|&(piece, row)| pieces[piece].0.is_valid(row)).collect::<NullBuffer>());
                // From their keys to ours, plus one. The new dictionary has only the values in use.
                let mut ours = vec![0u32; *count];
                let mut used = Vec::new();
                let key = |(place, their_key): (usize, usize)| {
                    if nulls.as_ref().is_some_and(|nulls| nulls.is_null(place)) {
                        return 0;
                    } else if ours[their_key] == 0 {
                        used.push((places[place].0, their_key - keys[places[place].0].1));
                        ours[their_key] = used.len() as u32;
                    }
                    ours[their_key] - 1
                };
                let keys = UInt32Array::new(theirs.into_iter().enumerate().map(key).collect(), nulls.clone());
                let texts: Vec<_> = pieces.iter().map(|(_, texts, _)| texts as &dyn Array).collect();
                let dictionary = arrow_select::interleave::interleave(&texts, &used).encoding()?;
                Ok(Arc::new(DictionaryArray::try_new(keys, dictionary).encoding()?))
            }
            Self::Other(pieces) => {
                let pieces: Vec<_> = pieces.iter().map(AsRef::as_ref).collect();
                arrow_select::interleave::interleave(&pieces, &places.collect::<Vec<_>>()).encoding()
            }
        }
    }
}
