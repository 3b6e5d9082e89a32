//! Runs the command in a folder of its own, and reads what it wrote.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use arrow_array::{RecordBatch, RecordBatchReader};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;

/// A temporary folder that starts with the sample's `pings.csv` and `zones.geojson`.
pub struct Sandbox {
    folder: tempfile::TempDir,
    /// All that the command sees of the environment.
    pub environment: Vec<(String, String)>,
}

pub struct Outcome {
    pub status: Option<i32>,
    pub bytes: Vec<u8>,
    pub stdout: String,
    pub stderr: String,
}

/// A file of the real data. Tests that call this are marked `#[cfg_attr(not(real_data), ignore)]`.
pub fn real_data(name: &str) -> String {
    format!("{}/{name}", std::env::var("POINTSIEVE_DATA").expect("POINTSIEVE_DATA names the real data's folder"))
}

pub const WORLD: &str = "--bbox -180,-90,180,90";

/// CSV of `row,lon,lat` in the square from 0,0 to 10,10. A row's position depends only on its number.
pub fn random_points(rows: std::ops::Range<u64>) -> String {
    let line = |row| {
        let mut rng = fastrand::Rng::with_seed(row);
        let [x, y] = [(); 2].map(|()| f64::from(rng.u32(..100_000_000)) / 1e7);
        format!("{row},{x},{y}\n")
    };
    format!("row,lon,lat\n{}", rows.map(line).collect::<String>())
}

/// Splits at spaces, but not inside single quotes.
fn words(line: &str) -> Vec<&str> {
    let stretches = line.split('\'').enumerate();
    stretches
        .flat_map(|(place, text)| if place % 2 == 1 { vec![text] } else { text.split_whitespace().collect() })
        .collect()
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self { folder: tempfile::tempdir().unwrap(), environment: Vec::new() };
        sandbox.write("pings.csv", include_str!("../../data/pings.csv"));
        sandbox.write("zones.geojson", include_str!("../../data/zones.geojson"));
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Every file under a folder, by its path from there, sorted.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let paths = glob::glob(self.path(folder).join("**/*").to_str().unwrap()).unwrap().map(Result::unwrap);
        let name = |path: PathBuf| path.strip_prefix(self.path(folder)).unwrap().to_str().unwrap().to_owned();
        let mut names: Vec<_> = paths.filter(|path| path.is_file()).map(name).collect();
        names.sort();
        names
    }

    pub fn write_parquet(&self, name: &str, batch: &RecordBatch) {
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
        writer.write(batch).unwrap();
        self.write(name, writer.into_inner().unwrap());
    }

    pub fn read_parquet(&self, name: impl AsRef<Path>) -> RecordBatch {
        let file = File::open(self.path(name)).unwrap();
        let reader = ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap();
        let schema = reader.schema();
        arrow_select::concat::concat_batches(&schema, &reader.map(Result::unwrap).collect::<Vec<_>>()).unwrap()
    }

    /// The command, started by a shell after `setup`, such as `ulimit -n 64`.
    pub fn command(&self, setup: &str, line: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", &format!("{setup}\nexec \"$0\" \"$@\""), env!("CARGO_BIN_EXE_pointsieve")])
            .args(words(line));
        command.current_dir(self.folder.path()).env_clear().envs(self.environment.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run_with(&self, setup: &str, line: &str, input: &[u8]) -> Outcome {
        let mut child = self.command(setup, line).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            // A command that fails does not read all its input.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().unwrap()
        });
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        assert!(!stderr.contains("panicked"), "{line}: {stderr}");
        Outcome { status: output.status.code(), bytes: output.stdout, stdout, stderr }
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.run_with("", line, &[])
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Outcome {
        self.run(line).succeeded()
    }

    /// The command must end with that status, and its message must have all those phrases.
    #[track_caller]
    pub fn fails(&self, line: &str, status: i32, phrases: &[&str]) {
        let outcome = self.run(line);
        assert_eq!(outcome.status, Some(status), "{line}: {}", outcome.stderr);
        outcome.says(phrases);
    }
}

impl Outcome {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self
    }

    /// Standard error must have all those phrases.
    #[track_caller]
    pub fn says(&self, phrases: &[&str]) -> &Self {
        assert!(phrases.iter().all(|phrase| self.stderr.contains(phrase)), "{phrases:?} not all in: {}", self.stderr);
        self
    }

    pub fn lines(&self) -> Vec<&str> {
        self.stdout.lines().collect()
    }

    /// The lines below the header, sorted.
    pub fn sorted_rows(&self) -> Vec<String> {
        let mut rows: Vec<_> = self.stdout.lines().skip(1).map(String::from).collect();
        rows.sort();
        rows
    }

    /// The one number that `--count` prints.
    pub fn count(&self) -> u64 {
        self.stdout.trim().parse().unwrap()
    }

    /// The JSON on standard output.
    pub fn report(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// The JSON that ends standard error.
    pub fn summary(&self) -> Value {
        serde_json::from_str(self.stderr.lines().last().unwrap()).unwrap()
    }
}
