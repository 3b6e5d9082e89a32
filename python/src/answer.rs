//! The native side of a `Result`.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::{ArrowError, SchemaRef};
use pointsieve::internal::{Question, Shares};
use pointsieve::{Error, Result};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use serde_json::Value;

use crate::job::Job;
use crate::keywords::Keywords;
use crate::options;
use crate::source::Source;

pub const STREAM: &std::ffi::CStr = c"arrow_array_stream";
/// How far the engine may be ahead of whoever reads a stream.
const BATCHES_AHEAD: usize = 2;

#[pyclass(frozen)]
pub struct Answer(Arc<Prepared>);

struct Prepared {
    question: Question,
    job: Job,
    /// With no geometry.
    schema: SchemaRef,
    preparation: Duration,
    /// Of the last run that came to its end.
    summary: Mutex<Option<String>>,
}

impl Prepared {
    /// The time in between, while the result lay unused, is left out of the summary.
    fn summarised(&self, run: impl FnOnce() -> Result<Value>) -> Result<String> {
        let start = Instant::now();
        let mut summary = run()?;
        summary["seconds"] = (self.preparation + start.elapsed()).as_secs_f64().into();
        Ok(self.summary.lock().unwrap_or_else(PoisonError::into_inner).insert(summary.to_string()).clone())
    }
}

impl Answer {
    fn new(py: Python, job: &Job, ask: impl FnOnce() -> Result<Question> + Send) -> PyResult<Self> {
        let start = Instant::now();
        let (schema, question) = job.run(py, || ask().and_then(|question| Ok((question.schema(false)?, question))))?;
        let job = job.clone();
        let preparation = start.elapsed();
        Ok(Self(Arc::new(Prepared { question, job, schema, preparation, summary: Mutex::default() })))
    }
}

#[pymethods]
impl Answer {
    /// With `version`, on a worker, as [`Answer::shares`] gave it.
    #[staticmethod]
    #[pyo3(signature = (store, polygons, options, count = false, version = None))]
    fn query(
        store: PathBuf,
        polygons: Option<&Bound<PyAny>>,
        options: &Bound<PyDict>,
        count: bool,
        version: Option<&str>,
    ) -> PyResult<Self> {
        let py = options.py();
        let keywords = Keywords::new(options)?;
        let mut job = Job::new(&keywords)?;
        let file = polygons.map(|polygons| Source::polygons(polygons, &mut job)).transpose()?;
        let mut options = options::query(file, &keywords)?;
        options.count = count;
        keywords.finish()?;
        Self::new(py, &job, || match version {
            Some(version) => Question::of_version(&store, version, &options, &job.runtime),
            None => Question::query(&store, &options, &job.runtime),
        })
    }

    #[staticmethod]
    fn nearest(store: PathBuf, points: &Bound<PyAny>, options: &Bound<PyDict>) -> PyResult<Self> {
        let keywords = Keywords::new(options)?;
        let mut job = Job::new(&keywords)?;
        let options = options::nearest(&keywords)?;
        keywords.finish()?;
        let files = Source::points(points, &mut job)?.files;
        Self::new(points.py(), &job, || Question::nearest(store, files, options, job.runtime.clone()))
    }

    fn shares(&self, py: Python) -> PyResult<(String, Option<Vec<u8>>, Vec<String>)> {
        let Shares { version, polygons, shares } = self.0.job.run(py, || self.0.question.shares())?;
        Ok((version, polygons, shares))
    }

    fn share(&self, py: Python, share: &str) -> PyResult<Self> {
        Self::new(py, &self.0.job, || self.0.question.share(share))
    }

    fn schema(&self) -> Stream {
        Stream::of(Vec::new().into_iter(), self.0.schema.clone())
    }

    /// The whole answer, taken now, so that a failure is an exception of ours.
    fn collect(&self, py: Python, geometry: bool) -> PyResult<Stream> {
        let prepared = &self.0;
        let mut batches = Vec::new();
        let schema = prepared.job.run(py, || {
            let schema = if geometry { prepared.question.schema(true)? } else { prepared.schema.clone() };
            let mut keep = |batch| {
                batches.push(Ok(batch));
                Ok(())
            };
            prepared.summarised(|| prepared.question.batches(geometry, &mut keep)).map(|_| schema)
        })?;
        Ok(Stream::of(batches.into_iter(), schema))
    }

    /// Nothing is read before the first batch is asked for, since some readers first ask only for the schema.
    fn stream(&self) -> Stream {
        let prepared = self.0.clone();
        let start = move || {
            let (sender, batches) = std::sync::mpsc::sync_channel(BATCHES_AHEAD);
            let engine = std::thread::spawn(move || {
                let mut send = |batch| sender.send(Ok(batch)).map_err(|_| Error::Closed);
                let outcome = prepared.summarised(|| prepared.question.batches(false, &mut send));
                outcome.map_err(|error| prepared.job.reword(error.to_string()))
            });
            let failure =
                std::iter::once_with(|| engine.join().unwrap_or_else(|_| Err("the query crashed".into())).err());
            batches.into_iter().chain(failure.flatten().map(|message| Err(ArrowError::ExternalError(message.into()))))
        };
        Stream::of(std::iter::once_with(start).flatten(), self.0.schema.clone())
    }

    fn write(&self, path: PathBuf, options: &Bound<PyDict>) -> PyResult<String> {
        let keywords = Keywords::new(options)?;
        let output = options::write(path, &keywords)?;
        keywords.finish()?;
        self.0.job.run(options.py(), || self.0.summarised(|| self.0.question.write(&output)))
    }

    fn summary(&self, py: Python) -> PyResult<String> {
        let known = self.0.summary.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let run = || self.0.summarised(|| self.0.question.batches(false, &mut |_| Ok(())));
        self.0.job.run(py, || known.map_or_else(run, Ok))
    }
}

/// Batches that can be taken once.
#[pyclass(frozen)]
struct Stream(Mutex<Option<FFI_ArrowArrayStream>>);

impl Stream {
    fn of(batches: impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send + 'static, schema: SchemaRef) -> Self {
        // Buffers cross over with no types of their own, and a file that is read again may have changed.
        let promised = schema.clone();
        let batches = batches.map(move |batch| match batch? {
            batch if batch.schema_ref().fields() == promised.fields() => Ok(batch),
            _ => Err(ArrowError::SchemaError("an input has changed since this result was made; ask again".into())),
        });
        Self(Mutex::new(Some(FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, schema))))))
    }
}

#[pymethods]
impl Stream {
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer keep to its own schema.
        let _ = requested_schema;
        let stream = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        PyCapsule::new_with_value(py, stream.unwrap_or_else(FFI_ArrowArrayStream::empty), STREAM)
    }
}
