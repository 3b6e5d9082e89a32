//! The native half of the Python package: keywords become options, and errors become exceptions.

mod answer;
mod areas;
mod cluster;
mod errors;
mod job;
mod keywords;
mod options;
mod source;
mod store;
mod stream;

use std::ffi::OsString;
use std::path::PathBuf;

use pointsieve::{CompactOptions, ExclusionsOptions, Store, VacuumOptions, VerifyOptions};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use job::{Job, json};
use keywords::Keywords;
use source::Source;

// As in the command: touching fresh pages costs more than most of the work done on them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyfunction]
fn build(inputs: &Bound<PyAny>, store: PathBuf, options: &Bound<PyDict>) -> PyResult<String> {
    let keywords = Keywords::new(options)?;
    let mut job = Job::new(&keywords)?;
    let mut options = options::build(&keywords)?;
    keywords.finish()?;
    let Source { files, is_copy } = Source::points(inputs, &mut job)?;
    options.forget_inputs = is_copy;
    job.run(inputs.py(), || json(pointsieve::build(&files, &store, &options, &job.runtime)?))
}

#[pyfunction]
fn delete(store: PathBuf, areas: Option<&areas::Areas>, options: &Bound<PyDict>) -> PyResult<String> {
    let py = options.py();
    let keywords = Keywords::new(options)?;
    let job = Job::new(&keywords)?;
    let options = options::delete(areas::Areas::of_query(areas, &keywords, &job, py)?, &keywords)?;
    keywords.finish()?;
    job.run(py, || json(pointsieve::delete(&store, &options, &job.runtime)?))
}

/// Runs one of the commands that take only a store.
#[pyfunction]
fn maintain(command: &str, store: PathBuf, options: &Bound<PyDict>) -> PyResult<String> {
    let keywords = Keywords::new(options)?;
    let mut compact = CompactOptions::default();
    let mut vacuum = VacuumOptions::default();
    let mut verify = VerifyOptions::default();
    let mut exclusions = ExclusionsOptions::default();
    let job = Job::new(&keywords)?;
    let version = keywords.take("version")?.unwrap_or_default();
    exclusions.lift = keywords.parsed("lift")?;
    exclusions.encoding = keywords.take("encoding")?;
    keywords.set("clear", &mut exclusions.clear)?;
    keywords.set("repair", &mut verify.repair)?;
    keywords.set("full", &mut compact.full)?;
    vacuum.older_than = keywords.parsed_by("older_than", pointsieve::cli::parse_age)?.unwrap_or(vacuum.older_than);
    keywords.finish()?;
    let runtime = &job.runtime;
    job.run(options.py(), || match command {
        "compact" => json(pointsieve::compact(&store, &compact, runtime)?),
        "vacuum" => json(pointsieve::vacuum(&store, &vacuum, runtime)?),
        "verify" => {
            let verdict = pointsieve::verify(&store, &verify, runtime)?;
            verdict.require_ok(store.display()).and(json(verdict))
        }
        "restore" => json(pointsieve::restore(&store, version, runtime)?),
        "exclusions" => json(pointsieve::exclusions(&store, &exclusions, runtime)?),
        "history" => json(Store::open(&store, runtime)?.history()?),
        "files" => json(Store::open(&store, runtime)?.files()?),
        _ => json(Store::open(&store, runtime)?.info()),
    })
}

#[pyfunction]
fn run_task(order: &str, options: &Bound<PyDict>) -> PyResult<()> {
    let job = Job::new(&Keywords::new(options)?)?;
    job.run(options.py(), || pointsieve::run_task(order, &job.runtime))
}

#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| pointsieve::cli::run(arguments))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<answer::Answer>()?;
    module.add_class::<areas::Areas>()?;
    module.add_class::<store::OpenStore>()?;
    module.add_function(wrap_pyfunction!(build, module)?)?;
    module.add_function(wrap_pyfunction!(delete, module)?)?;
    module.add_function(wrap_pyfunction!(maintain, module)?)?;
    module.add_function(wrap_pyfunction!(run_task, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)
}
