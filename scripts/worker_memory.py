"""The greatest peak memory of any Dask worker, for a count by some groups and by ten times as many.

python scripts/worker_memory.py
"""

import re
import tempfile
from pathlib import Path

import distributed
import numpy as np
import pointsieve
import pointsieve.dask
import pyarrow as pa

ROWS, GROUPS = 4_000_000, 400_000


def peak() -> int:
    # Linux's `ru_maxrss` would start at that of the process that spawned the worker.
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) // 1024


def main() -> None:
    rng = np.random.default_rng(1)
    many = rng.permutation(ROWS)
    points = pa.table({"lon": rng.random(ROWS), "lat": rng.random(ROWS), "few": many % GROUPS, "many": many})
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with tempfile.TemporaryDirectory() as folder:
        store = pointsieve.build(points, f"{folder}/store")
        for workers in (2, 4, 8):
            for key in ("few", "many"):
                cluster = distributed.LocalCluster(n_workers=workers, threads_per_worker=1, memory_limit=0, **local)
                with cluster, distributed.Client(cluster) as client:
                    counts = pointsieve.dask.count(store, by=key, memory="48MiB")
                    groups = counts["count"].count().compute()
                    print(f"{workers} workers, {groups:,} groups: {max(client.run(peak).values())} MiB", flush=True)


if __name__ == "__main__":
    main()
