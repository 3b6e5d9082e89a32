"""Times a build on two one-thread Dask workers, and queries from Python, beside the command on two threads.

    python scripts/python_cost.py POINTSIEVE DIR

DIR is from scripts/compare/workload.py.
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import distributed
import pointsieve
import pointsieve.dask


def best(work: Callable[[], object], output: Path, runs: int) -> float:
    times = []
    for _ in range(runs):
        shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def main(program: str, folder: Path) -> None:
    points, store, result = folder / "points.csv", folder / "store", folder / "ours.parquet"

    def compare(
        title: str, arguments: list[str | Path], in_python: Callable[[], object], output: Path, runs: int
    ) -> None:
        run = partial(subprocess.run, [program, *arguments, "-o", output, "--threads=2", "--quiet"], check=True)
        command, python = best(run, output, runs), best(in_python, output, runs)
        print(
            f"{title}: command {command:.4f} s, Python {python:.4f} s, {python / command:.2f} times as long", flush=True
        )

    def query(polygons: Path) -> None:
        pointsieve.open(store, threads=2).query(polygons, id="zip").write(result)

    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.Client(n_workers=2, threads_per_worker=1, memory_limit="1.25GiB", **loopback):
        compare("build", ["build", points], partial(pointsieve.dask.build, points, store), store, 2)
    for label in ("1", "100", "10000"):
        polygons = folder / f"zips-{label}.parquet"
        compare(label, ["query", store, "--polygons", polygons, "--id=zip"], partial(query, polygons), result, 3)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
