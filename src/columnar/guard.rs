//! Turns a decoder's failure into an error about the file.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::{BoxedError, Error, Result};

thread_local! {
    static DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Runs a library's decoder on bytes that may be damaged, where some decoders panic.
pub fn decoding<T, E: Into<BoxedError>>(
    decode: impl FnOnce() -> Result<T, E>,
    damaged: impl FnOnce(String) -> Error,
) -> Result<T> {
    let outer = DECODING.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(decode));
    DECODING.set(outer);
    match outcome {
        Ok(decoded) => decoded.map_err(|error| Error::unwrap_or(error.into(), |error| damaged(error.to_string()))),
        Err(_) => Err(damaged("its contents do not fit together".into())),
    }
}

/// Whether this thread is in another crate's decoder, whose panic would be returned as an error about a damaged file.
/// A program's own panic hook may then print nothing.
pub fn is_decoding() -> bool {
    DECODING.get()
}
