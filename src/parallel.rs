//! Runs jobs on many threads. [`map`] is rayon's. [`stream`] is not, since rayon cannot hand results on in order
//! while holding back the threads that are too far ahead.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use rayon::iter::{ParallelBridge, ParallelIterator};

use crate::error::{Error, OrEncoding, Result};

/// Hands on one piece of a job's output. It blocks while too much is waiting for the consumer.
pub type Emit<'a, T> = &'a mut dyn FnMut(T) -> Result<()>;

/// Locks also after a panic on another thread, which is then on its way to the caller anyway.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` on each job, and returns the results, or the first error, in job order.
pub fn map<J: Send, T: Send>(
    threads: usize,
    jobs: impl IntoIterator<Item = J, IntoIter: Send>,
    work: impl Fn(J) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let jobs = jobs.into_iter();
    let threads = threads.min(jobs.size_hint().1.unwrap_or(usize::MAX));
    if threads <= 1 {
        return jobs.map(work).collect();
    }
    // A pool of its own keeps to `threads`, and unlike the global one it is there after a fork.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().encoding()?;
    let has_failed = AtomicBool::new(false);
    let outcomes = Mutex::new(Vec::new());
    let run = |(number, job)| {
        let outcome = work(job).inspect_err(|_| has_failed.store(true, Relaxed));
        lock(&outcomes).push((number, outcome));
    };
    pool.install(|| jobs.take_while(|_| !has_failed.load(Relaxed)).enumerate().par_bridge().for_each(run));
    let mut outcomes = std::mem::take(&mut *lock(&outcomes));
    outcomes.sort_unstable_by_key(|(number, _)| *number);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}

/// Runs `work` on each job, and `consume` on this thread for all that they emit, in job order.
///
/// About twice `backlog` pieces wait for each thread, from however many jobs: so a slow job holds up the others
/// only when that memory is used. The error returned is the first in job order.
pub fn stream<J, T: Send>(
    threads: usize,
    backlog: usize,
    mut jobs: impl Iterator<Item = J> + Send,
    work: impl Fn(J, Emit<T>) -> Result<()> + Sync,
    mut consume: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let threads = threads.min(jobs.size_hint().1.unwrap_or(usize::MAX));
    if threads <= 1 {
        return jobs.try_for_each(|job| work(job, &mut consume));
    }
    let jobs = Mutex::new(jobs.fuse());
    let next_job = |queue: &OrderedQueue<T>| {
        let mut jobs = jobs.lock().ok().filter(|_| !lock(&queue.state).is_closed)?;
        let job = jobs.next()?;
        let mut state = lock(&queue.state);
        state.jobs.push_back((VecDeque::new(), None));
        Some((job, state.first_job + state.jobs.len() - 1))
    };
    let work_on = |queue: &OrderedQueue<T>| {
        while let Some((job, number)) = next_job(queue) {
            queue.end(number, work(job, &mut |piece| queue.push(number, piece)));
        }
    };
    OrderedQueue::run(threads, backlog, &work_on, &mut consume)
}

/// As [`stream`], for jobs that each have one result.
pub fn map_in_order<J, T: Send>(
    threads: usize,
    jobs: impl Iterator<Item = J> + Send,
    work: impl Fn(J) -> Result<T> + Sync,
    consume: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    stream(threads, 1, jobs, |job, emit| emit(work(job)?), consume)
}

/// The output that waits for its turn.
struct OrderedQueue<T> {
    state: Mutex<QueueState<T>>,
    has_room: Condvar,
    has_output: Condvar,
    /// What the first job may add even to a full queue, since the consumer waits for it.
    backlog: usize,
    most_pieces: usize,
}

struct QueueState<T> {
    /// For each job that is begun and not yet consumed: its pieces, and how it ended.
    jobs: VecDeque<(VecDeque<T>, Option<Result<()>>)>,
    first_job: usize,
    pieces: usize,
    workers: usize,
    /// No more jobs are to be begun.
    is_closed: bool,
    /// Nobody is left to take the pieces, or to make them.
    is_abandoned: bool,
}

/// Runs on a panic too, so that nobody waits for ever.
struct OnExit<'a, T>(&'a OrderedQueue<T>, fn(&mut QueueState<T>));

impl<T> Drop for OnExit<'_, T> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        self.1(&mut state);
        state.is_closed = true;
        state.is_abandoned |= std::thread::panicking();
        self.0.has_room.notify_all();
        self.0.has_output.notify_all();
    }
}

impl<T: Send> OrderedQueue<T> {
    fn run(workers: usize, backlog: usize, work: &(dyn Fn(&Self) + Sync), consume: Emit<T>) -> Result<()> {
        let jobs = VecDeque::new();
        let state = QueueState { jobs, first_job: 0, pieces: 0, workers, is_closed: false, is_abandoned: false };
        let most_pieces = 2 * workers * backlog;
        let queue =
            Self { state: state.into(), has_room: Condvar::new(), has_output: Condvar::new(), backlog, most_pieces };
        std::thread::scope(|scope| {
            let _consumer = OnExit(&queue, |state| state.is_abandoned = true);
            for _ in 0..workers {
                scope.spawn(|| {
                    let _worker = OnExit(&queue, |state| state.workers -= 1);
                    work(&queue);
                });
            }
            std::iter::from_fn(|| queue.pop().transpose()).try_for_each(|piece| consume(piece?))
        })
    }

    /// `None` if nobody is left to wait for.
    fn wait(&self, on: &Condvar, is_ready: impl Fn(&QueueState<T>) -> bool) -> Option<MutexGuard<'_, QueueState<T>>> {
        let state = on.wait_while(lock(&self.state), |state| !state.is_abandoned && !is_ready(state));
        Some(state.unwrap_or_else(PoisonError::into_inner)).filter(|state| !state.is_abandoned)
    }

    fn push(&self, job: usize, piece: T) -> Result<()> {
        let has_room = |state: &QueueState<T>| {
            state.pieces < self.most_pieces || (job == state.first_job && state.jobs[0].0.len() < self.backlog)
        };
        let mut state = self.wait(&self.has_room, has_room).ok_or(Error::Closed)?;
        state.pieces += 1;
        self.output_of(job, &mut state).0.push_back(piece);
        Ok(())
    }

    fn end(&self, job: usize, outcome: Result<()>) {
        let mut state = lock(&self.state);
        state.is_closed |= outcome.is_err();
        self.output_of(job, &mut state).1 = Some(outcome);
    }

    /// To be changed. The consumer wakes if it is the one that it waits for.
    fn output_of<'a>(&self, job: usize, state: &'a mut QueueState<T>) -> &'a mut (VecDeque<T>, Option<Result<()>>) {
        if job == state.first_job {
            self.has_output.notify_one();
        }
        &mut state.jobs[job - state.first_job]
    }

    fn pop(&self) -> Result<Option<T>> {
        let is_ready = |state: &QueueState<T>| {
            state.jobs.front().map_or(state.workers == 0, |(pieces, end)| !pieces.is_empty() || end.is_some())
        };
        while let Some(mut state) = self.wait(&self.has_output, is_ready).filter(|state| !state.jobs.is_empty()) {
            if state.pieces >= self.most_pieces {
                self.has_room.notify_all();
            }
            if let Some(piece) = state.jobs[0].0.pop_front() {
                state.pieces -= 1;
                return Ok(Some(piece));
            }
            state.first_job += 1;
            state.jobs.pop_front().and_then(|(_, outcome)| outcome).transpose()?;
        }
        Ok(None)
    }
}

/// Cuts `0..total` into `count` ranges, none empty, whose lengths differ by at most one.
pub fn equal_ranges(total: u64, count: u64) -> impl Iterator<Item = Range<u64>> + Clone {
    let count = count.max(1).min(total);
    let cut = move |index: u64| (u128::from(total) * u128::from(index) / u128::from(count)) as u64;
    (0..count).map(move |index| cut(index)..cut(index + 1))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn output_comes_in_job_order_and_workers_stay_close_to_the_consumer() {
        let emitted = AtomicUsize::new(0);
        let mut seen = Vec::new();
        let work = |job: usize, emit: Emit<usize>| {
            (0..50).try_for_each(|piece| {
                emitted.fetch_add(1, Ordering::SeqCst);
                emit(job * 50 + piece)
            })
        };
        let consume = |piece| {
            seen.push(piece);
            assert!(emitted.load(Ordering::SeqCst) - seen.len() <= 27);
            Ok(())
        };
        stream(4, 2, 0..40, work, consume).unwrap();
        assert_eq!(seen, (0..2000).collect::<Vec<_>>());
    }

    #[test]
    fn a_slow_job_does_not_hold_up_those_with_little_to_say() {
        let (last_job, has_run) = std::sync::mpsc::channel();
        let has_run = Mutex::new(has_run);
        let work = |job, _: Emit<()>| match job {
            0 => lock(&has_run).recv_timeout(std::time::Duration::from_secs(60)).encoding(),
            999 => last_job.send(()).encoding(),
            _ => Ok(()),
        };
        stream(2, 1, 0..1000, work, Ok).unwrap();
    }

    #[test]
    fn the_first_error_in_job_order_wins() {
        for threads in [1, 2, 8] {
            let work = |job| if job % 7 == 5 { Err(Error::usage(job)) } else { Ok(job) };
            let streamed = stream(threads, 1, 0.., |job, emit| emit(work(job)?), |_| Ok(()));
            assert_eq!(streamed.unwrap_err().to_string(), "5");
            let failed = map(threads, 0.., work);
            assert_eq!(failed.unwrap_err().to_string(), "5");
        }
    }
}
