//! Files of points, as people really have them.

mod cases;
mod containers;
mod dumps;
mod features;
mod formats;
mod position;
mod roles;
mod samples;
mod text;
mod times;
mod types;

use crate::support::{Outcome, Sandbox};

/// Asks for every row, with a position or without.
pub const EVERY_ROW: &str = "--bbox -180,-90,180,90 --keep-unmatched";

/// Every row of `input`, which is the file `in`, as a query on the raw file gives it.
fn read(input: impl AsRef<[u8]>, flags: &str) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.write("in", input);
    sandbox.run(&format!("query in {EVERY_ROW} {flags}"))
}

/// A query on the raw files and one on their store must both give this CSV.
#[track_caller]
fn assert_files_give(sandbox: &Sandbox, files: &str, expected: &str) -> Outcome {
    assert_eq!(sandbox.ok(&format!("query {files} {EVERY_ROW}")).stdout, expected, "{files}");
    let built = sandbox.ok(&format!("build {files} -o store --overwrite --sort none"));
    assert_eq!(sandbox.ok(&format!("query store {EVERY_ROW}")).stdout, expected, "the store of {files}");
    built
}

#[track_caller]
fn assert_gives(input: impl AsRef<[u8]>, flags: &str, expected: &str) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.write("in", input);
    assert_files_give(&sandbox, &format!("in {flags}"), expected)
}

#[track_caller]
fn assert_refused(input: impl AsRef<[u8]>, flags: &str, phrases: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.write("in", input);
    sandbox.fails(&format!("build in -o store {flags}"), 1, phrases);
    assert_eq!(sandbox.run("info store").status, Some(1), "a failed build left a store");
}

/// Changes a few bytes, and sometimes cuts the end off.
pub fn damaged(bytes: &[u8], rng: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.usize(1..4) {
        let from = rng.usize(..bytes.len());
        let to = rng.usize(..bytes.len());
        bytes[to] = [bytes[from], bytes[from], 0, 0xff, rng.u8(..)][rng.usize(..5)];
    }
    if rng.u8(..8) == 0 {
        bytes.truncate(rng.usize(..bytes.len()));
    }
    bytes
}

/// Runs a query in this process, which is quick enough for thousands; a panic fails the test.
pub fn is_answered(source: &std::path::Path, region: pointsieve::Region, by: &str) -> bool {
    let mut options = pointsieve::QueryOptions::default();
    options.conditions = vec![format!("{by} is not null")];
    let mut runtime = pointsieve::Runtime::default();
    runtime.threads = 1;
    pointsieve::Areas::new(&region, None, &runtime)
        .and_then(|areas| pointsieve::Query::in_areas(&[source], &areas, &options, &runtime))
        .and_then(|query| query.count())
        .is_ok()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut packer, bytes).unwrap();
    packer.finish().unwrap()
}

pub fn zip(members: impl IntoIterator<Item = (String, Vec<u8>)>) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut archive, &bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
