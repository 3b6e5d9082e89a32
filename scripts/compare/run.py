"""Times pointsieve beside its peers on a folder from workload.py, and prints tables in Markdown.

    python scripts/compare/run.py POINTSIEVE DIR [--peers shapely,duckdb,sedonadb] [--sets 1,100] [--limit SECONDS]

pointsieve is timed as a whole process. Each figure is the best of three runs, or one run if that takes over
20 seconds. It fails if a peer finds other rows.
"""

import argparse
import multiprocessing
import shutil
import subprocess
import time
from collections.abc import Callable
from functools import partial
from math import inf
from multiprocessing.connection import Connection
from pathlib import Path

import pyarrow.parquet as pq
from peers import PEERS, connect_duckdb


def best(measure: Callable[[], float]) -> float:
    first = measure()
    return first if first > 20 else min(first, measure(), measure())


def time_command(output: Path, *command: object) -> float:
    shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)
    start = time.perf_counter()
    subprocess.run([*map(str, command), "-o", output, "--quiet"], check=True)
    return time.perf_counter() - start


def serve(name: str, folder: Path, job: str, arguments: tuple[Path, ...], parent: Connection) -> None:
    work = getattr(PEERS[name](folder), job)
    parent.send("ready")
    start = time.perf_counter()
    work(*arguments)
    parent.send(time.perf_counter() - start)


def time_peer(name: str, folder: Path, limit: float | None, job: str, *arguments: Path) -> float:
    """In a new process, so that nothing is cached from the run before."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    (process := context.Process(target=serve, args=(name, folder, job, arguments, theirs))).start()
    theirs.close()
    try:
        ours.recv()
        return float(ours.recv()) if ours.poll(limit) else inf
    finally:
        process.kill()
        process.join()


def digest(result: Path) -> object:
    x, y = (
        ("longitude", "latitude")
        if "longitude" in pq.read_schema(result).names
        else ("ST_X(geometry)", "ST_Y(geometry)")
    )
    return connect_duckdb().sql(f"SELECT count(*), sum(hash({x}, {y}, zip)) FROM '{result}'").fetchone()


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pointsieve", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", default=",".join(PEERS))
    parser.add_argument("--sets", help="default: all in the folder")
    parser.add_argument("--limit", type=float, default=600, help="the seconds after which a peer's query is stopped")
    arguments = parser.parse_args()
    program, folder, names = arguments.pointsieve.resolve(), arguments.folder, arguments.peers.split(",")
    store, result, peers_result = folder / "store", folder / "ours.parquet", folder / "theirs.parquet"

    def beside(ours: float, theirs: float) -> str:
        return f"over {arguments.limit:.0f}" if theirs == inf else f"{theirs:.3g} ({theirs / ours:.1f}×)"

    print_row("Seconds", "Rows out", "pointsieve", "as GeoParquet", *names)
    print_row("---", *["--:"] * (3 + len(names)))
    ours = best(partial(time_command, store, program, "build", folder / "points.csv", "--memory", "1GiB"))
    builder = {PEERS[name].stored: name for name in names}
    builds = {stored: best(partial(time_peer, name, folder, None, "build")) for stored, name in builder.items()}
    print_row("build", "", f"{ours:.3g}", "", *(beside(ours, builds[PEERS[name].stored]) for name in names))

    found = sorted(file.stem.removeprefix("zips-") for file in folder.glob("zips-*.parquet"))
    for label in arguments.sets.split(",") if arguments.sets else found:
        polygons, cells = folder / f"zips-{label}.parquet", []
        query = partial(time_command, result, program, "query", store, "--polygons", polygons, "--id", "zip")
        with_geometry, ours = best(query), best(partial(query, "--no-geometry"))
        expected = digest(result)
        for name in names:
            seconds = best(partial(time_peer, name, folder, arguments.limit, "query", polygons, peers_result))
            if seconds < inf and digest(peers_result) != expected:
                raise SystemExit(f"{name} finds other rows for {polygons}")
            cells.append(beside(ours, seconds))
        print_row(label, f"{pq.read_metadata(result).num_rows:,}", f"{ours:.3g}", f"{with_geometry:.3g}", *cells)


if __name__ == "__main__":
    main()
