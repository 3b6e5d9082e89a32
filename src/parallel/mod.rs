//! Runs jobs on many threads and takes their output in job order, in bounded memory.

mod line;

use std::ops::Range;
use std::sync::Mutex;

use crate::error::Result;
use line::{Line, on_threads};

/// Hands on one piece of a job's output. It blocks while the job is too far ahead of the consumer.
pub type Emit<'a, T> = &'a mut dyn FnMut(T) -> Result<()>;

/// How many jobs for each thread may be begun before the first of them is consumed.
const JOBS_AHEAD: usize = 2;

/// Runs `work` on each job, and `consume` on this thread for all that they emit, in job order.
///
/// A job holds back at most `backlog` pieces. The error returned is the first in job order, so it
/// does not depend on the threads.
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
    let line = Line::new(threads * JOBS_AHEAD, backlog);
    let work_on = || loop {
        let mut jobs = jobs.lock().ok()?;
        line.wait_for_room()?;
        let job = jobs.next()?;
        let number = line.begin();
        drop(jobs);
        let outcome = work(job, &mut |piece| line.push(number, piece));
        line.end(number, outcome)?;
    };
    on_threads(threads, &line.flow, &work_on, &mut || {
        while let Some(piece) = line.pop()? {
            consume(piece)?;
        }
        Ok(())
    })
}

/// Runs `work` on each job, and returns the results in job order.
pub fn map<J, T: Send>(
    threads: usize,
    jobs: impl IntoIterator<Item = J, IntoIter: Send>,
    work: impl Fn(J) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut results = Vec::new();
    let collect = |result| {
        results.push(result);
        Ok(())
    };
    stream(threads, 1, jobs.into_iter(), |job, emit| emit(work(job)?), collect)?;
    Ok(results)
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
    use crate::error::Error;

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
            assert!(emitted.load(Ordering::SeqCst) - seen.len() <= (4 * JOBS_AHEAD + 1) * 3);
            Ok(())
        };
        stream(4, 2, 0..40, work, consume).unwrap();
        assert_eq!(seen, (0..2000).collect::<Vec<_>>());
    }

    #[test]
    fn the_first_error_in_job_order_wins() {
        for threads in [1, 2, 8] {
            let failed = map(threads, 0.., |job| if job % 7 == 5 { Err(Error::usage(job)) } else { Ok(job) });
            assert_eq!(failed.unwrap_err().to_string(), "5");
        }
    }
}
