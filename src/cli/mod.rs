//! The command line: arguments in, checked options out. The only code that prints.
//! It uses only what the library makes public, which the tests check by compiling it outside.

#![allow(clippy::field_reassign_with_default, reason = "outside the library, its options have no literals")]

mod bench;
mod build;
mod common;
mod completions;
mod delete;
mod exclusions;
mod flags;
mod history;
mod info;
mod maintenance;
mod map;
mod nearest;
mod query;
mod reading;
mod restore;
#[cfg(feature = "serve")]
mod serve;
mod terminal;
mod tiles;
mod traces;

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::{Error, Interrupt};
use common::CommonArgs;
pub use common::{parse_share, parse_size};
pub use maintenance::parse_age;
pub use reading::{parse_delimiter, parse_mark, parse_quote};
use terminal::Terminal;

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// Sort billions of points once, then pull out those inside any polygons, exactly and fast.
#[derive(Parser)]
#[command(name = "pointsieve", version, propagate_version = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(Subcommand)]
enum Command {
    Build(Box<build::BuildArgs>),
    Query(Box<query::QueryArgs>),
    Steps(Box<traces::StepsArgs>),
    Stays(Box<traces::StaysArgs>),
    Trips(Box<traces::TripsArgs>),
    Visits(Box<traces::VisitsArgs>),
    Flows(Box<traces::FlowsArgs>),
    Nearest(Box<nearest::NearestArgs>),
    Tiles(tiles::TilesArgs),
    Bench(Box<bench::BenchArgs>),
    Map(Box<map::MapArgs>),
    #[cfg(feature = "serve")]
    Serve(Box<serve::ServeArgs>),
    Info(Box<info::InfoArgs>),
    History(history::HistoryArgs),
    Delete(Box<delete::DeleteArgs>),
    Exclusions(exclusions::ExclusionsArgs),
    Restore(restore::RestoreArgs),
    Verify(maintenance::VerifyArgs),
    Compact(maintenance::CompactArgs),
    Vacuum(maintenance::VacuumArgs),
    Completions(completions::CompletionsArgs),
}

/// Runs a command line, whose first word is the program's name, and returns its exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let parsed =
        Cli::command().try_get_matches_from(arguments).and_then(|given| Ok((Cli::from_arg_matches(&given)?, given)));
    let (cli, given) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => {
            // If even this cannot be printed, the status still tells.
            let _ = error.print();
            return error.exit_code() as u8;
        }
    };
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !crate::is_decoding() {
            report_panic(panic)
        }
    }));

    let terminal =
        Arc::new(Terminal::new(given.subcommand_name().unwrap_or_default(), cli.common.quiet, cli.common.json));
    let Err(error) = execute(cli, &terminal) else { return 0 };
    let status = match error.downcast_ref() {
        Some(Error::Closed) => return 0,
        Some(Error::Usage(_)) => 2,
        _ => 1,
    };
    terminal.error(&*error);
    status
}

/// `ctrlc` takes over SIGHUP even where `nohup` has it ignored. Blocked before any thread starts, it reaches none.
#[cfg(unix)]
fn honour_nohup() {
    use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
    // SAFETY: ignoring a signal runs no code in its handler, and the former handler is only looked at.
    if matches!(unsafe { signal(Signal::SIGHUP, SigHandler::SigIgn) }, Ok(SigHandler::SigIgn)) {
        let _ = SigSet::from(Signal::SIGHUP).thread_block();
    }
}

fn stop_on_signal(interrupt: Interrupt, terminal: Arc<Terminal>) {
    #[cfg(unix)]
    honour_nohup();
    // With no handler a signal kills the process, which a store survives too.
    let _ = ctrlc::set_handler(move || {
        interrupt.raise();
        // Only a job that is stuck on a pipe or the network is still there by then.
        std::thread::sleep(Duration::from_secs(3));
        terminal.error(&Error::Interrupted);
        std::process::exit(1);
    });
}

/// The allocator keeps for a second what has been freed, and a sort frees more than a small budget in that time.
fn return_memory_after(milliseconds: std::ffi::c_long) {
    const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
    // SAFETY: it sets a number that the allocator only reads, before any job has started a thread.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY, milliseconds) }
}

/// Huge pages that are partly used add tens of MiB, which only a small budget notices.
#[cfg(target_os = "linux")]
fn use_small_pages() {
    let _ = nix::sys::prctl::set_thp_disable(true);
}

fn execute(cli: Cli, terminal: &Arc<Terminal>) -> Outcome {
    let runtime = cli.common.runtime(terminal.clone())?;
    (runtime.memory < 1 << 30).then(|| return_memory_after(if runtime.memory < 128 << 20 { 0 } else { 50 }));
    #[cfg(target_os = "linux")]
    (runtime.memory < 256 << 20).then(use_small_pages);
    stop_on_signal(runtime.interrupt.clone(), terminal.clone());
    match cli.command {
        Command::Build(arguments) => arguments.run(&runtime, terminal),
        Command::Query(arguments) => arguments.run(&runtime, terminal),
        Command::Steps(arguments) => arguments.run(&runtime, terminal),
        Command::Stays(arguments) => arguments.run(&runtime, terminal),
        Command::Trips(arguments) => arguments.run(&runtime, terminal),
        Command::Visits(arguments) => arguments.run(&runtime, terminal),
        Command::Flows(arguments) => arguments.run(&runtime, terminal),
        Command::Info(arguments) => arguments.run(&runtime, terminal),
        Command::Nearest(arguments) => arguments.run(&runtime, terminal),
        Command::Tiles(arguments) => arguments.run(&runtime, terminal),
        Command::Map(arguments) => arguments.run(&runtime, terminal),
        #[cfg(feature = "serve")]
        Command::Serve(arguments) => arguments.run(&runtime, terminal),
        Command::Completions(arguments) => arguments.run(&runtime, terminal),
        Command::History(arguments) => arguments.run(&runtime, terminal),
        Command::Delete(arguments) => arguments.run(&runtime, terminal),
        Command::Exclusions(arguments) => arguments.run(&runtime, terminal),
        Command::Restore(arguments) => arguments.run(&runtime, terminal),
        Command::Verify(arguments) => arguments.run(&runtime, terminal),
        Command::Compact(arguments) => arguments.run(&runtime, terminal),
        Command::Vacuum(arguments) => arguments.run(&runtime, terminal),
        Command::Bench(arguments) => arguments.run(&runtime, terminal),
    }
}
