//! Hands the engine's tasks to the `_Cluster` of `pointsieve.dask`.

use pointsieve::{Cluster, Error, Interrupt, Result};
use pyo3::prelude::*;

pub struct Dask {
    cluster: Py<PyAny>,
    slots: usize,
    interrupt: Interrupt,
}

impl Dask {
    pub fn new(cluster: Bound<PyAny>, interrupt: Interrupt) -> PyResult<Self> {
        Ok(Self { slots: cluster.getattr("slots")?.extract()?, cluster: cluster.unbind(), interrupt })
    }
}

impl Cluster for Dask {
    fn slots(&self) -> usize {
        self.slots
    }

    fn run(&self, tasks: Vec<String>) -> Result<()> {
        let wait = |py: Python| {
            // A generator, which yields now and then while it waits, and cancels the rest if it is closed.
            let waiting = self.cluster.bind(py).call_method1("run", (tasks,))?;
            for tick in waiting.try_iter()? {
                tick?;
                if self.interrupt.check().is_err() {
                    return waiting.call_method0("close").map(|_| Err(Error::Interrupted));
                }
            }
            Ok(Ok(()))
        };
        Python::attach(wait).map_err(|error: PyErr| Error::Cluster(error.into()))?
    }
}
