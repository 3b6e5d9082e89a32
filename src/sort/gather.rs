//! Copies rows out of many arrays into one, with a short loop for coordinates, times and other values of eight bytes.

use arrow_array::{Array, ArrayRef, make_array};
use arrow_buffer::{Buffer, ScalarBuffer};

use crate::error::{OrEncoding, Result};

/// One column of all the batches, prepared once for many gatherings.
pub enum Gatherer {
    /// Values of eight bytes, none null.
    Words(Vec<ScalarBuffer<u64>>, ArrayRef),
    Other(Vec<ArrayRef>),
}

impl Gatherer {
    /// There must be at least one piece.
    pub fn new(pieces: Vec<ArrayRef>) -> Self {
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
            Self::Other(pieces) => {
                let pieces: Vec<_> = pieces.iter().map(AsRef::as_ref).collect();
                arrow_select::interleave::interleave(&pieces, &places.collect::<Vec<_>>()).encoding()
            }
        }
    }
}
