"""Times `nearest` against two peers, and `query --within` against the plain query.

    python scripts/neighbours.py POINTSIEVE STORE POINTS POLYGONS [--id zip] [--limit SECONDS] [--peers A,B]

STORE and POINTS, a CSV file, have the columns `longitude` and `latitude`. The peers need
`pip install pyarrow scikit-learn sedonadb`. They read the store's Parquet files, and their clocks start
after imports and, for scikit-learn, after loading. A peer is stopped at the limit.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

EARTH_RADIUS_METRES = 6_371_009
# Returns the median distance, by which the answers can be compared.
Job = Callable[[], float]


@dataclass
class Timing:
    seconds: float
    peak_mib: float
    rows: int

    def __str__(self) -> str:
        return f"{self.seconds:.4f} s, {self.peak_mib:.0f} MiB, {self.rows:,} rows"


def run_once(command: list[str | Path]) -> Timing:
    start = time.perf_counter()
    with subprocess.Popen([*command, "--json"], stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit(messages)
    return Timing(seconds, usage.ru_maxrss / 1024, json.loads(messages.splitlines()[-1])["rows"])


def median_run(command: list[str | Path], runs: int = 5) -> Timing:
    return sorted((run_once(command) for _ in range(runs)), key=lambda timing: timing.seconds)[runs // 2]


def ball_tree(store: Path, points: Path) -> Job:
    import numpy as np
    from pyarrow import csv, parquet
    from sklearn.neighbors import BallTree

    stored, seekers = (
        np.radians(np.column_stack([table["latitude"], table["longitude"]]).astype(float))
        for table in (parquet.read_table(sorted(store.glob("*.parquet"))), csv.read_csv(points))
    )

    def job() -> float:
        tree = BallTree(stored, metric="haversine")
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            angles = [angle for angle, _ in pool.map(tree.query, np.array_split(seekers, 64))]
        return float(np.median(np.concatenate(angles))) * EARTH_RADIUS_METRES

    return job


def sedonadb(store: Path, points: Path) -> Job:
    import sedonadb
    from pyarrow import csv

    db = sedonadb.connect()
    db.create_data_frame(csv.read_csv(points)).to_view("seekers")

    def job() -> float:
        db.read_parquet([str(file) for file in sorted(store.glob("*.parquet"))]).to_view("stored")
        pairs = db.sql("""
            WITH a AS (SELECT ST_Point(longitude, latitude) AS at FROM seekers),
                 b AS (SELECT ST_Point(longitude::DOUBLE, latitude::DOUBLE) AS at FROM stored)
            SELECT ST_X(a.at) AS ax, ST_Y(a.at) AS ay, ST_X(b.at) AS bx, ST_Y(b.at) AS by
            FROM a JOIN b ON ST_KNN(a.at, b.at, 1, true)""")
        pairs.to_view("pairs")
        angles = db.sql("""SELECT 2 * asin(sqrt(pow(sin(radians("by" - ay) / 2), 2)
            + cos(radians(ay)) * cos(radians("by")) * pow(sin(radians(bx - ax) / 2), 2))) FROM pairs""")
        return float(statistics.median(angles.to_arrow_table()[0].to_pylist())) * EARTH_RADIUS_METRES

    return job


PEERS = {"balltree": ball_tree, "sedonadb": sedonadb}


def serve_peer(name: str, store: Path, points: Path, parent: Connection) -> None:
    job = PEERS[name](store, points)
    parent.send("ready")
    parent.send(job())


def time_peer(name: str, store: Path, points: Path, limit: float, ours: float) -> str:
    receiver, sender = multiprocessing.Pipe(duplex=False)
    peer = multiprocessing.Process(target=serve_peer, args=(name, store, points, sender))
    peer.start()
    sender.close()
    try:
        receiver.recv()
        start = time.perf_counter()
        if not receiver.poll(limit):
            return f"over {limit:.0f} s, over {limit / ours:.0f} times as long"
        metres, seconds = receiver.recv(), time.perf_counter() - start
        return f"{seconds:.1f} s, {seconds / ours:.1f} times as long; median distance {metres:.1f} m"
    except EOFError:
        return "failed"
    finally:
        peer.kill()
        peer.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("pointsieve", "store", "points", "polygons"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--id", default="zip")
    parser.add_argument("--limit", type=float, default=600)
    parser.add_argument("--peers", default=",".join(PEERS))
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        one, result = Path(scratch, "one.csv"), Path(scratch, "result.parquet")
        one.write_text("longitude,latitude\n-73.7987,42.6664\n")
        query = [arguments.pointsieve, "query", arguments.store, "--polygons", arguments.polygons, "--id", arguments.id]
        for kind, flags in (("rows", ["-o", result]), ("counts", ["--count", "-o", result])):
            plain, within = median_run([*query, *flags]), median_run([*query, *flags, "--within", "1km"])
            print(
                f"query, {kind}: {plain}\n  --within 1km: {within}; {within.seconds / plain.seconds:.2f} times as long"
            )
        nearest = [arguments.pointsieve, "nearest", arguments.store, "-o", result, "--from"]
        print(f"nearest to one point: {median_run([*nearest, one], runs=21)}")
        ours = median_run([*nearest, arguments.points], runs=3)
    listing = [*nearest[:3], "--from", arguments.points, "--columns", "distance_m", "--quiet"]
    metres = statistics.median(map(float, subprocess.check_output(listing).split()[1:]))
    print(f"nearest to all points: {ours}; median distance {metres:.1f} m", flush=True)
    for name in filter(None, arguments.peers.split(",")):
        print(
            f"  {name}: {time_peer(name, arguments.store, arguments.points, arguments.limit, ours.seconds)}", flush=True
        )


if __name__ == "__main__":
    main()
