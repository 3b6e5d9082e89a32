//! Turns work that pushes batches into an iterator that pulls them.

use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::JoinHandle;

use arrow_array::RecordBatch;

use crate::error::{Error, Result};
use crate::parallel::Emit;
use crate::runtime::{Interrupt, Runtime};

type Work<S> = Box<dyn FnOnce() -> Result<S> + Send>;

/// A result's rows, in order. An error is the last item.
///
/// Nothing is read until the first batch is asked for, and from then on only a few batches ahead. Dropping it stops
/// the work and removes any spills.
pub struct Batches<S> {
    work: Option<Work<S>>,
    thread: Option<JoinHandle<Result<S>>>,
    batches: Option<Receiver<RecordBatch>>,
    stop: Interrupt,
    summary: Option<S>,
}

impl<S: Send + 'static> Batches<S> {
    /// `work` must run with the runtime that it is given, which has an interrupt of its own.
    pub(crate) fn new(
        runtime: &Runtime,
        work: impl FnOnce(Runtime, Emit<RecordBatch>) -> Result<S> + Send + 'static,
    ) -> Self {
        let stop = runtime.interrupt.inner();
        let runtime = Runtime { interrupt: stop.clone(), ..runtime.clone() };
        let (sender, batches) = sync_channel(1);
        let work = move || work(runtime, &mut |batch| sender.send(batch).map_err(|_| Error::Closed));
        Self { work: Some(Box::new(work)), thread: None, batches: Some(batches), stop, summary: None }
    }

    /// What was returned and read, once the iterator has come to its end without an error.
    pub fn summary(&self) -> Option<&S> {
        self.summary.as_ref()
    }
}

impl<S: Send + 'static> Iterator for Batches<S> {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(work) = self.work.take() {
            self.thread = Some(std::thread::spawn(work));
        }
        if let Ok(batch) = self.batches.as_ref()?.recv() {
            return Some(Ok(batch));
        }
        // The caller may be another language's, through which a panic cannot pass.
        let outcome = self.thread.take()?.join().unwrap_or_else(|_| Err(Error::Crashed));
        outcome.map(|summary| self.summary = Some(summary)).err().map(Err)
    }
}

impl<S> Drop for Batches<S> {
    fn drop(&mut self) {
        self.stop.raise();
        self.batches = None;
        self.thread.take().map(JoinHandle::join);
    }
}
