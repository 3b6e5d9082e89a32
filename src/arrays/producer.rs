//! How batches pass from one step of a command to the next.

use arrow_array::{ArrayRef, RecordBatch, UInt32Array};

use crate::error::{Error, OrEncoding, Result};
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

/// Has `input` produce at most `limit` rows, and then stops it. Returns how many it gave.
pub fn first_rows<P: Send>(
    input: &impl Producer<Summary = ()>,
    limit: Option<u64>,
    encode: Encode<P>,
    consume: Emit<P>,
) -> Result<u64> {
    let limit = limit.unwrap_or(u64::MAX);
    let mut given = 0;
    let mut is_done = limit == 0;
    // Only the consumer knows which piece is the last, so any may have to be cut and encoded again.
    let encode_whole = |batches: Vec<RecordBatch>| {
        let rows = batches.iter().map(RecordBatch::num_rows).sum::<usize>() as u64;
        let kept = if limit == u64::MAX { Vec::new() } else { batches.clone() };
        Ok((rows, (rows <= limit).then(|| encode(batches)).transpose()?, kept))
    };
    let mut take = |(rows, piece, mut batches): (u64, Option<P>, Vec<RecordBatch>)| {
        let mut wanted = rows.min(limit - given) as usize;
        given += wanted as u64;
        match piece.filter(|_| wanted as u64 == rows) {
            Some(piece) => consume(piece)?,
            None => {
                batches.retain_mut(|batch| {
                    *batch = batch.slice(0, wanted.min(batch.num_rows()));
                    wanted -= batch.num_rows();
                    batch.num_rows() > 0
                });
                consume(encode(batches)?)?;
            }
        }
        is_done = given == limit;
        if is_done { Err(Error::Closed) } else { Ok(()) }
    };
    match if limit == 0 { Ok(()) } else { input.produce(&encode_whole, &mut take) } {
        Err(error) if !is_done => Err(error),
        _ => Ok(given),
    }
}

/// Picks rows out of columns. The indices must be in range.
pub fn take(columns: &[ArrayRef], rows: &UInt32Array) -> Result<Vec<ArrayRef>> {
    arrow_select::take::take_arrays(columns, rows, None).encoding()
}
