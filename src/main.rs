//! The `pointsieve` command.

use std::ffi::{c_int, c_long};
use std::process::ExitCode;

// The system's allocator hands large buffers back to the kernel at once, and touching fresh
// pages costs more than most of the work done on them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

unsafe extern "C" {
    // Both only touch a table of numbers, and check the index.
    safe fn mi_option_get(option: c_int) -> c_long;
    safe fn mi_option_set(option: c_int, value: c_long);
}

/// In milliseconds: how long mimalloc keeps freed memory. Its default is shorter than a build's tasks.
const PURGE_DELAY: c_int = 15;

fn main() -> ExitCode {
    if mi_option_get(PURGE_DELAY) == 1000 {
        mi_option_set(PURGE_DELAY, 30_000);
    }
    pointsieve::cli::run(std::env::args_os()).into()
}
