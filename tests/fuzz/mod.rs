//! What each fuzz target does with its bytes. All go through the public library, where any input may be refused,
//! but none may panic, hang, fill the memory, or get two different answers. Each returns whether it was answered.

pub mod shapes;
pub mod stores;
pub mod texts;

use std::path::{Path, PathBuf};

use pointsieve::{Areas, Distance, Query, QueryOptions, Region, Result, Runtime, WriteOptions};

/// The fuzzer stops at any panic, also at one in another crate's decoder, which the library turns into an error.
pub fn ignore_decoders_panics() {
    let stop = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !pointsieve::is_decoding() {
            stop(panic)
        }
    }));
}

/// A file of the repository, whether this is compiled in fuzz/ or among the tests.
fn in_repository(path: &str) -> PathBuf {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    if here.join("tests").is_dir() { here.join(path) } else { here.join("..").join(path) }
}

fn sample_store() -> PathBuf {
    in_repository("tests/stores/v2/plain")
}

struct Bench {
    folder: tempfile::TempDir,
    runtime: Runtime,
}

impl Bench {
    fn new() -> Self {
        let mut runtime = Runtime::default();
        runtime.threads = 1;
        Self { folder: tempfile::tempdir().unwrap(), runtime }
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }

    /// As CSV.
    fn ask(&self, source: &Path, options: &QueryOptions) -> Result<Vec<u8>> {
        let mut output = WriteOptions::default();
        let path = output.path.insert(self.folder.path().join("result.csv")).clone();
        Query::new(&[source], options, &self.runtime)?.write(&output)?;
        Ok(std::fs::read(path).unwrap())
    }

    /// The sample store must count as many rows as its partitions do as raw files, which skips nothing by an index.
    fn counts_agree(&self, options: &QueryOptions) -> bool {
        self.counts_agree_in(&Region::Everywhere, None, options)
    }

    fn counts_agree_in(&self, region: &Region, within: Option<Distance>, options: &QueryOptions) -> bool {
        let Ok(areas) = &Areas::new(region, within, &self.runtime) else { return false };
        let count = |source: PathBuf| {
            Some(Query::in_areas(&[source], areas, options, &self.runtime).ok()?.count().ok()?.summary.rows)
        };
        let Some(rows) = count(sample_store()) else { return false };
        assert_eq!(count(sample_store().join("*.parquet")).unwrap_or(rows), rows);
        true
    }
}

/// The first line, and the others.
fn split_line(data: &[u8]) -> (&[u8], &[u8]) {
    let end = data.iter().position(|&byte| byte == b'\n').unwrap_or(data.len());
    (&data[..end], data.get(end + 1..).unwrap_or_default())
}
