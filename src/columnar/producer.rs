//! How batches pass from one step of a command to the next.

use arrow_array::{ArrayRef, RecordBatch, UInt32Array};

use crate::error::{OrEncoding, Result};
use crate::parallel::Emit;

/// The next step's work on some consecutive batches. It runs on the thread that made them.
pub type Encode<'a, P> = &'a (dyn Fn(Vec<RecordBatch>) -> Result<P> + Sync);

/// Makes batches on many threads.
pub trait Producer {
    /// What it has to say at the end.
    type Summary;

    /// Has all the batches encoded, and gives the pieces to `consume`, in order, on this thread.
    fn produce<P: Send>(&self, encode: Encode<P>, consume: Emit<P>) -> Result<Self::Summary>;

    /// Gives the batches themselves to `consume`.
    fn for_each(&self, mut consume: impl FnMut(RecordBatch) -> Result<()>) -> Result<Self::Summary> {
        self.produce(&Ok, &mut |batches| batches.into_iter().try_for_each(&mut consume))
    }
}

/// A table that is already there.
impl Producer for RecordBatch {
    type Summary = ();

    fn produce<P: Send>(&self, encode: Encode<P>, consume: Emit<P>) -> Result<()> {
        if self.num_rows() == 0 { Ok(()) } else { consume(encode(vec![self.clone()])?) }
    }
}

/// Picks rows out of columns. The indices must be in range.
pub fn take(columns: &[ArrayRef], rows: &UInt32Array) -> Result<Vec<ArrayRef>> {
    arrow_select::take::take_arrays(columns, rows, None).encoding()
}
