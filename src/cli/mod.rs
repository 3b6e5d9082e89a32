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

// Only the chosen command's flags are made, which saves a tenth of a small query.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Sort files of points into a store
    Build(Box<build::BuildArgs>),
    /// Find or count the points inside polygons or a box, near features, or anywhere
    Query(Box<query::QueryArgs>),
    /// Give each fix with the seconds, metres and speed since its device's last one
    Steps(Box<traces::StepsArgs>),
    /// List where each device stops, from when and until when
    Stays(Box<traces::StaysArgs>),
    /// List each device's trips from stay to stay, or while a condition holds
    Trips(Box<traces::TripsArgs>),
    /// List who was in each area, from when and until when
    Visits(Box<traces::VisitsArgs>),
    /// Count the moves from each area to each other
    Flows(Box<traces::FlowsArgs>),
    /// Find the nearest stored points to each point of a file
    Nearest(Box<nearest::NearestArgs>),
    /// Cut a store into tiles of equal row count, each with a halo, for neighbourhood rules of your own
    Tiles(tiles::TilesArgs),
    /// Time the sorts against an unsorted baseline, on your files or on generated data
    Bench(Box<bench::BenchArgs>),
    /// Draw a store's density, a value by area or cell, a device's track, or what a query reads and keeps
    Map(Box<map::MapArgs>),
    /// Show a store on a live map in the browser, with exact counts for what is drawn on it
    #[cfg(feature = "serve")]
    Serve(Box<serve::ServeArgs>),
    /// Tell what raw files or a store hold: the period, the devices, and each column's nulls and range
    Info(Box<info::InfoArgs>),
    /// List a store's commits: when, what kind, and the rows added and removed
    History(history::HistoryArgs),
    /// Remove the rows that a query with the same flags would return
    Delete(Box<delete::DeleteArgs>),
    /// List or lift the rules that keep rows of later deliveries out: standing deletions, and the first build's --where and --bbox
    Exclusions(exclusions::ExclusionsArgs),
    /// Undo later commits: make a store what it was at an earlier version, if no vacuum has removed that
    Restore(restore::RestoreArgs),
    /// Check every file of a store: checksums, row counts, order, boxes and the Delta log
    Verify(maintenance::VerifyArgs),
    /// Merge the small segments that appends have made
    Compact(maintenance::CompactArgs),
    /// Remove the files that a store no longer needs, deleted rows among them, and what killed builds have left
    Vacuum(maintenance::VacuumArgs),
    /// Print a script that makes a shell complete commands and flags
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
