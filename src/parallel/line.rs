//! The queue between the workers and the one consumer.
//!
//! Little of it is generic, and it uses no channels: with those, each caller took seconds to compile.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::error::{Error, Result};

/// Runs `work` on that many new threads, and `consume` on this one.
pub fn on_threads(
    threads: usize,
    flow: &Flow,
    work: &(dyn Fn() -> Option<()> + Sync),
    consume: &mut dyn FnMut() -> Result<()>,
) -> Result<()> {
    flow.lock().workers = threads;
    std::thread::scope(|scope| {
        let _consumer = OnExit(flow, |state| state.is_abandoned = true);
        for _ in 0..threads {
            scope.spawn(|| {
                // A worker ends when the jobs do, or one has failed. Either way no more are to be begun.
                let _worker = OnExit(flow, |state| {
                    state.workers = state.workers - 1;
                    state.is_closed = true;
                    state.is_abandoned |= std::thread::panicking();
                });
                work()
            });
        }
        consume()
    })
}

/// Runs on a panic too, so that nobody waits for ever.
struct OnExit<'a>(&'a Flow, fn(&mut State));

impl Drop for OnExit<'_> {
    fn drop(&mut self) {
        self.1(&mut self.0.lock());
        self.0.has_room.notify_all();
        self.0.has_output.notify_all();
    }
}

#[derive(Default)]
pub struct Flow {
    state: Mutex<State>,
    has_room: Condvar,
    has_output: Condvar,
}

#[derive(Default)]
struct State {
    /// For each job that is begun and not yet consumed: the pieces that wait, and how it ended.
    jobs: VecDeque<(usize, Option<Result<()>>)>,
    consumed_jobs: usize,
    workers: usize,
    is_closed: bool,
    is_abandoned: bool,
}

impl Flow {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if nobody is left to wait for.
    fn wait(&self, change: &Condvar, is_ready: &dyn Fn(&State) -> bool) -> Option<MutexGuard<'_, State>> {
        let state = change.wait_while(self.lock(), |state| !state.is_abandoned && !is_ready(state));
        Some(state.unwrap_or_else(PoisonError::into_inner)).filter(|state| !state.is_abandoned)
    }
}

/// The output that waits for its turn.
pub struct Line<T> {
    pub flow: Flow,
    /// In step with the flow's jobs, and locked only while that is.
    pieces: Mutex<VecDeque<VecDeque<T>>>,
    most_jobs: usize,
    backlog: usize,
}

impl<T> Line<T> {
    pub fn new(most_jobs: usize, backlog: usize) -> Self {
        Self { flow: Flow::default(), pieces: Mutex::default(), most_jobs, backlog }
    }

    fn pieces(&self) -> MutexGuard<'_, VecDeque<VecDeque<T>>> {
        self.pieces.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wait_for_room(&self) -> Option<()> {
        let state =
            self.flow.wait(&self.flow.has_room, &|state| state.is_closed || state.jobs.len() <= self.most_jobs)?;
        (!state.is_closed).then_some(())
    }

    pub fn begin(&self) -> usize {
        let mut state = self.flow.lock();
        state.jobs.push_back((0, None));
        self.pieces().push_back(VecDeque::new());
        state.consumed_jobs + state.jobs.len() - 1
    }

    pub fn push(&self, job: usize, piece: T) -> Result<()> {
        let has_room = |state: &State| state.jobs[job - state.consumed_jobs].0 < self.backlog;
        let mut state = self.flow.wait(&self.flow.has_room, &has_room).ok_or(Error::Closed)?;
        let place = job - state.consumed_jobs;
        state.jobs[place].0 += 1;
        self.pieces()[place].push_back(piece);
        self.wake_consumer(place);
        Ok(())
    }

    /// `None` if the job failed.
    pub fn end(&self, job: usize, outcome: Result<()>) -> Option<()> {
        let mut state = self.flow.lock();
        let succeeded = outcome.is_ok();
        let place = job - state.consumed_jobs;
        state.jobs[place].1 = Some(outcome);
        self.wake_consumer(place);
        succeeded.then_some(())
    }

    fn wake_consumer(&self, place: usize) {
        if place == 0 {
            self.flow.has_output.notify_one();
        }
    }

    pub fn pop(&self) -> Result<Option<T>> {
        let is_ready = |state: &State| {
            state.jobs.front().map_or(state.workers == 0, |(waiting, end)| *waiting > 0 || end.is_some())
        };
        while let Some(mut state) = self.flow.wait(&self.flow.has_output, &is_ready)
            && let Some((waiting, outcome)) = state.jobs.front_mut()
        {
            if *waiting == 0 || *waiting == self.backlog {
                self.flow.has_room.notify_all();
            }
            if *waiting > 0 {
                *waiting -= 1;
                return Ok(self.pieces()[0].pop_front());
            }
            outcome.take().transpose()?;
            state.jobs.pop_front();
            state.consumed_jobs += 1;
            self.pieces().pop_front();
        }
        Ok(None)
    }
}
