//! The native side of a `Result`.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, SchemaRef};
use pointsieve::{Batches, Error, NearestOptions, Query, Result, Store};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::areas::Areas;
use crate::job::{Job, json};
use crate::keywords::Keywords;
use crate::options;
use crate::source::Source;
use crate::store::OpenStore;
use crate::stream::{Stream, arrow_stream};

type Rows = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

#[pyclass(frozen)]
pub struct Answer {
    question: Question,
    job: Job,
    /// With no geometry.
    schema: SchemaRef,
    /// Of the last run that came to its end.
    summary: Arc<Mutex<Option<String>>>,
}

enum Question {
    Rows(Query),
    Kept(Query, Vec<RecordBatch>),
    /// Its files are opened for each run, since they may have changed.
    Nearest(Store, Vec<PathBuf>, Box<NearestOptions>),
}

impl Answer {
    fn new(py: Python, job: &Job, ask: impl FnOnce() -> Result<Question> + Send) -> PyResult<Self> {
        job.run(py, || {
            let question = ask()?;
            Ok(Self { schema: question.schema(false)?, question, job: job.clone(), summary: Arc::default() })
        })
    }

    fn asking(&self, question: Question) -> Self {
        Self { question, job: self.job.clone(), schema: self.schema.clone(), summary: self.summary.clone() }
    }

    fn as_query(&self) -> PyResult<&Query> {
        match &self.question {
            Question::Rows(query) | Question::Kept(query, _) => Ok(query),
            Question::Nearest(..) => Err(self.job.exception(Error::Usage("only a query can run on a cluster".into()))),
        }
    }

    fn rows(&self, geometry: bool) -> Result<Rows> {
        Ok(match &self.question {
            Question::Rows(query) if geometry => self.summarised(query.with_geometry().batches()),
            Question::Rows(query) => self.summarised(query.batches()),
            Question::Kept(_, table) => Box::new(table.clone().into_iter().map(Ok)),
            Question::Nearest(store, from, options) => {
                let nearest = store.nearest(from, options)?;
                self.summarised(if geometry { nearest.with_geometry().batches() } else { nearest.batches() })
            }
        })
    }

    fn summarised<S: serde::Serialize + Send + 'static>(&self, mut batches: Batches<S>) -> Rows {
        let kept = self.summary.clone();
        Box::new(std::iter::from_fn(move || {
            let next = batches.next();
            if let Some(summary) = batches.summary() {
                *kept.lock().unwrap_or_else(PoisonError::into_inner) = json(summary).ok();
            }
            next
        }))
    }

    fn last_summary(&self) -> std::sync::MutexGuard<'_, Option<String>> {
        self.summary.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Question {
    fn schema(&self, geometry: bool) -> Result<SchemaRef> {
        match self {
            Self::Rows(query) | Self::Kept(query, _) if geometry => query.with_geometry().schema(),
            Self::Rows(query) | Self::Kept(query, _) => query.schema(),
            Self::Nearest(store, from, options) if geometry => store.nearest(from, options)?.with_geometry().schema(),
            Self::Nearest(store, from, options) => store.nearest(from, options)?.schema(),
        }
    }
}

#[pymethods]
impl Answer {
    /// On a worker: one of the [`Answer::shards`], with their query's spec.
    #[staticmethod]
    fn of_shard(shard: &str, spec: &str, areas: Option<&Areas>, options: &Bound<PyDict>) -> PyResult<Self> {
        let keywords = Keywords::new(options)?;
        let job = Job::new(&keywords)?;
        let areas = Areas::of_query(areas, &keywords, &job, options.py())?;
        let spec = serde_json::from_str(spec).map_err(options::usage)?;
        Self::new(options.py(), &job, || Query::of_shard(shard, &areas, spec, &job.runtime).map(Question::Rows))
    }

    /// `source` is an open store, or raw points.
    #[staticmethod]
    fn query(source: &Bound<PyAny>, areas: Option<&Areas>, options: &Bound<PyDict>, kind: &str) -> PyResult<Self> {
        let py = options.py();
        let keywords = Keywords::new(options)?;
        let mut job = Job::new(&keywords)?;
        let areas = Areas::of_query(areas, &keywords, &job, py)?;
        let mut options = options::query(&keywords, kind)?;
        options.join = keywords
            .object("join")?
            .map(|table| Source::one_file(&table, "the table to join", &mut job))
            .transpose()?;
        let store = source.cast::<OpenStore>().ok().map(Bound::get);

        let mut files = Vec::new();
        if store.is_none() {
            options.read = options::read(&keywords)?;
            files = Source::points(source, &mut job)?.files;
        } else {
            options.read = options::roles(&keywords)?;
        }
        keywords.finish()?;
        let runtime = &job.runtime;
        Self::new(py, &job, || {
            Ok(Question::Rows(match store {
                Some(store) => store.latest(runtime)?.query(&areas, &options)?,
                None => Query::in_areas(&files, &areas, &options, runtime)?,
            }))
        })
    }

    fn contents(&self, py: Python) -> PyResult<String> {
        let query = self.as_query()?;
        self.job.run(py, || json(query.contents()?))
    }

    /// The same, with its rows taken now and kept.
    fn kept(&self, py: Python) -> PyResult<Self> {
        let table = self.job.run(py, || self.rows(false)?.collect())?;
        Ok(self.asking(Question::Kept(self.as_query()?.clone(), table)))
    }

    /// What a shard adds to a table.
    fn partials(&self, py: Python, is_first: bool) -> PyResult<Stream> {
        let (schema, batches) = self.as_query()?.partials(is_first);
        Ok(Stream::of(self.job.run(py, || batches.collect::<Result<Vec<_>>>())?.into_iter().map(Ok), schema))
    }

    /// The table that the partials of all the shards make.
    fn merging(&self, stage: usize, partials: &Bound<PyAny>) -> PyResult<Self> {
        let batches = arrow_stream(partials, "the partial results")?.collect::<Result<Vec<_>, _>>();
        let batches = batches.map_err(|error| {
            self.job.exception(Error::Usage(format!("the partial results cannot be read: {error}")))
        })?;
        Ok(self.asking(Question::Rows(
            self.as_query()?.merging(stage, &batches).map_err(|error| self.job.exception(error))?,
        )))
    }

    #[staticmethod]
    fn nearest(store: &OpenStore, points: &Bound<PyAny>, options: &Bound<PyDict>) -> PyResult<Self> {
        let keywords = Keywords::new(options)?;
        let mut job = Job::new(&keywords)?;
        let options = options::nearest(&keywords)?;
        keywords.finish()?;
        let files = Source::points(points, &mut job)?.files;
        Self::new(points.py(), &job, || Ok(Question::Nearest(store.latest(&job.runtime)?, files, options.into())))
    }

    fn shards(&self, py: Python) -> PyResult<(Vec<String>, String)> {
        let query = self.as_query()?;
        self.job.run(py, || Ok((query.shards()?, json(query.spec())?)))
    }

    fn shares(&self, py: Python) -> PyResult<Vec<u64>> {
        let query = self.as_query()?;
        self.job.run(py, || query.shares())
    }

    fn schema(&self) -> Stream {
        Stream::of(std::iter::empty(), self.schema.clone())
    }

    /// The whole answer, taken now, so that a failure is an exception of ours.
    fn collect(&self, py: Python, geometry: bool) -> PyResult<Stream> {
        let (schema, batches) = self.job.run(py, || {
            let schema = if geometry { self.question.schema(true)? } else { self.schema.clone() };
            Ok((schema, self.rows(geometry)?.collect::<Result<Vec<_>>>()?))
        })?;
        Ok(Stream::of(batches.into_iter().map(Ok), schema))
    }

    /// Nothing is read before the first batch is asked for, since some readers first ask only for the schema.
    fn stream(this: Py<Self>) -> Stream {
        let schema = this.get().schema.clone();
        let start = move || {
            let job = this.get().job.clone();
            let rows = this.get().rows(false).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
            rows.map(move |batch| {
                batch.map_err(|error| ArrowError::ExternalError(job.reword(error.to_string()).into()))
            })
        };
        Stream::of(std::iter::once_with(start).flatten(), schema)
    }

    fn write(&self, path: PathBuf, options: &Bound<PyDict>) -> PyResult<String> {
        let keywords = Keywords::new(options)?;
        let output = options::write(path, &keywords)?;
        keywords.finish()?;
        let summary = self.job.run(options.py(), || match &self.question {
            Question::Rows(query) | Question::Kept(query, _) => json(query.write(&output)?),
            Question::Nearest(store, from, options) => json(store.nearest(from, options)?.write(&output)?),
        })?;
        Ok(self.last_summary().insert(summary).clone())
    }

    fn summary(&self, py: Python) -> PyResult<String> {
        if self.last_summary().is_none() {
            self.job.run(py, || self.rows(false)?.try_for_each(|batch| batch.map(drop)))?;
        }
        self.job.pass_on_warnings(py)?;
        Ok(self.last_summary().clone().unwrap_or_default())
    }
}
