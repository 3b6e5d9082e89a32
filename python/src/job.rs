//! Runs the engine without the GIL, while the calling thread watches for Ctrl-C and passes on warnings.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use pointsieve::{Error, Observer, Result, Runtime, TempTable};
use pyo3::prelude::*;

use crate::cluster::Dask;
use crate::errors::{exception, with_keywords};
use crate::keywords::Keywords;
use crate::options;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Job {
    pub runtime: Runtime,
    /// The tables that the job reads, each with what to call it in a message.
    pub copies: Vec<(Arc<TempTable>, &'static str)>,
    warnings: Arc<Warnings>,
}

#[derive(Default)]
struct Warnings(Mutex<Vec<String>>);

impl Observer for Warnings {
    fn warn(&self, message: &str) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(message.into());
    }
}

/// Tells the waiting thread that the work has ended, also by a panic.
struct Ending<'a>(&'a Mutex<bool>, &'a Condvar);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.1.notify_one();
    }
}

impl Job {
    pub fn new(keywords: &Keywords) -> PyResult<Self> {
        let mut runtime = Runtime::default();
        let warnings = Arc::<Warnings>::default();
        keywords.set("threads", &mut runtime.threads)?;
        runtime.memory = keywords.parsed_by("memory", pointsieve::cli::parse_size)?.unwrap_or(runtime.memory);
        runtime.temp_dir = keywords.take("temp_dir")?;
        if let Some(storage) = keywords.object("storage_options")? {
            options::storage(storage.cast()?, &mut runtime.s3)?;
        }
        if keywords.take("_quiet")? != Some(true) {
            runtime.observer = warnings.clone();
        }
        if let Some(cluster) = keywords.object("_cluster")? {
            let cluster = Dask::new(cluster, runtime.interrupt.clone())?;
            runtime = runtime.on_cluster(Arc::new(cluster));
        }
        Ok(Self { runtime, copies: Vec::new(), warnings })
    }

    pub fn run<T: Send>(&self, py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
        let has_ended = Mutex::new(false);
        let ending = Condvar::new();
        let mut raised = None;
        let outcome = py.detach(|| {
            std::thread::scope(|scope| {
                let worker = scope.spawn(|| {
                    let _ending = Ending(&has_ended, &ending);
                    work()
                });
                let is_running = || {
                    let has_ended = has_ended.lock().unwrap_or_else(PoisonError::into_inner);
                    let waited = ending.wait_timeout_while(has_ended, SIGNAL_INTERVAL, |has_ended| !*has_ended);
                    waited.is_ok_and(|(_, wait)| wait.timed_out())
                };
                while raised.is_none() && is_running() {
                    raised = Python::attach(|py| py.check_signals().and_then(|()| self.pass_on_warnings(py))).err();
                }
                raised.iter().for_each(|_| self.runtime.interrupt.raise());
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        });
        if raised.is_some() {
            self.runtime.interrupt.lower();
        }
        let warned = self.pass_on_warnings(py);
        raised.map_or(Ok(()), Err)?;
        let value = outcome.map_err(|error| self.exception(error))?;
        warned.map(|()| value)
    }

    /// For work that waits for nothing, and so needs no watching.
    pub fn run_briefly<T: Send>(&self, py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
        let outcome = py.detach(work).map_err(|error| self.exception(error));
        self.pass_on_warnings(py).and(outcome)
    }

    pub fn exception(&self, error: Error) -> PyErr {
        let message = self.reword(error.to_string());
        exception(error, message)
    }

    pub fn reword(&self, message: String) -> String {
        // The longer of two names that start alike comes later.
        let files = self.copies.iter().flat_map(|(copy, name)| copy.files().iter().rev().map(move |file| (file, name)));
        files.fold(with_keywords(&message), |message, (file, name)| message.replace(&*file.to_string_lossy(), name))
    }

    pub fn pass_on_warnings(&self, py: Python) -> PyResult<()> {
        let messages = std::mem::take(&mut *self.warnings.0.lock().unwrap_or_else(PoisonError::into_inner));
        for message in messages {
            py.import("pointsieve._errors")?.call_method1("warn", (self.reword(message),))?;
        }
        Ok(())
    }
}

pub fn json(summary: impl serde::Serialize) -> Result<String> {
    serde_json::to_string(&summary).map_err(|error| Error::Encoding(error.into()))
}
