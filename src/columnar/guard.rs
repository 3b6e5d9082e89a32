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

/// Keeps those panics from being printed that [`decoding`] reports as a damaged file. It holds for the whole process.
pub fn hush_decoder_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !DECODING.get() {
            report(panic);
        }
    }));
}
