//! The `pointsieve` command.

// The system's allocator hands large buffers back to the kernel at once, and touching fresh
// pages costs more than most of the work done on them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    pointsieve::cli::run(std::env::args_os()).into()
}
