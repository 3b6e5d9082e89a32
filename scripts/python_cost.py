"""Times a build on two one-thread Dask workers, and queries from Python, beside the command on two threads.

    python scripts/python_cost.py POINTSIEVE DIR

It also times one-ZIP queries on a store and areas that are opened once. DIR is from scripts/compare/workload.py.
"""

import json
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
import pyarrow.parquet


def best(work: Callable[[], object], output: Path, runs: int) -> float:
    times = []
    for _ in range(runs):
        shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def reuse(program: str, folder: Path) -> None:
    store, zips = pointsieve.open(folder / "store"), pointsieve.Areas(folder / "zips-1000.parquet", id="zip")
    # The command gets a file of only that ZIP, which is the quickest way to ask it.
    (folder / "one").mkdir(exist_ok=True)
    for id in zips.ids:
        pyarrow.parquet.write_table(zips.only(id).to_arrow(), folder / "one" / f"{id}.parquet")

    def command(id: str) -> int:
        where = [folder / "store", "--polygons", folder / "one" / f"{id}.parquet", "-o", folder / "ours.parquet"]
        line = [program, "query", *where, "--id=zip", "--no-geometry", "--json"]
        return int(json.loads(subprocess.run(line, capture_output=True, check=True).stderr)["rows"])

    def timed(ask: Callable[[str], int]) -> tuple[int, float]:
        start = time.perf_counter()
        return sum(map(ask, zips.ids)), (time.perf_counter() - start) * 1e3 / len(zips.ids)

    expected, slow = timed(command)
    rows, fast = timed(lambda id: store.query(zips, only=id).to_arrow().num_rows)
    assert rows == expected
    print(
        f"{len(zips.ids)} queries, each: command {slow:.2f} ms, Python {fast:.2f} ms, {fast / slow:.2f} times as long"
    )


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
    reuse(program, folder)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
