"""Times counts, threads, a cold cache, --only and CSV output, each beside a comparison of its own. Linux only.

    python scripts/compare/cases.py POINTSIEVE DIR

DIR is a folder that run.py has been run on, with the detailed set. The two sides of a case take turns, and each
figure is the best of three.
"""

import argparse
import os
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import geopandas
from peers import DuckDB, connect_duckdb
from run import print_row, time_command, time_peer

Measure = Callable[[], float]


def compare(case: str, ours: Measure, other: str, theirs: Measure) -> None:
    first, second = map(min, zip(*((ours(), theirs()) for _ in range(3)), strict=True))
    print_row(case, f"{first:.3g}", other, f"{second:.3g} ({second / first:.2f}×)")


def time_count(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run([*map(str, command), "--count", "--quiet"], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def time_sql(statement: str) -> float:
    connection, start = connect_duckdb(), time.perf_counter()
    connection.execute(statement).fetchall()
    return time.perf_counter() - start


def cold(store: Path, measure: Measure) -> float:
    os.sync()
    for path in filter(Path.is_file, [store, *store.rglob("*")]):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return measure()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pointsieve", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    program, folder = arguments.pointsieve.resolve(), arguments.folder
    store, peers_store, result = folder / "store", folder / DuckDB.stored, folder / "ours.parquet"

    def query(polygons: str, *flags: str) -> list[object]:
        file = folder / (polygons if "." in polygons else f"zips-{polygons}.parquet")
        return [program, "query", store, "--polygons", file, "--id", "zip", *flags]

    def rows(polygons: str, *flags: str) -> Measure:
        return partial(time_command, result, *query(polygons, "--no-geometry", *flags))

    def count(polygons: str, *flags: str) -> Measure:
        return partial(time_count, *query(polygons, *flags))

    def build(threads: int) -> Measure:
        flags = ["--memory", "1GiB", "--threads", threads]
        return partial(time_command, store, program, "build", folder / "points.csv", *flags)

    print_row("Case", "Seconds", "Beside", "Seconds")
    print_row("---", "--:", "---", "--:")
    compare("The build on two threads", build(2), "One thread", build(1))
    for label in ("10000", "detailed", "all"):
        compare(f"{label} on two threads", rows(label, "--threads", "2"), "One thread", rows(label, "--threads", "1"))
    plain_sum = partial(time_sql, f"SELECT sum(longitude), sum(latitude) FROM '{peers_store}'")
    compare("--count by all", count("all"), "DuckDB's sum of both coordinates", plain_sum)
    compare("--no-refine --count by detailed", count("detailed", "--no-refine"), "The exact count", count("detailed"))

    geopandas.read_parquet(folder / "zips-all.parquet").to_file(folder / "all.shp")
    geopandas.read_parquet(folder / "zips-all.parquet").to_parquet(folder / "all.parquet", row_group_size=5_000)
    ten = ",".join(geopandas.read_parquet(folder / "zips-10.parquet")["zip"])
    for file in ("all.shp", "all.parquet"):
        compare(f"--only ten from {file}", rows(file, "--only", ten), "A file of those ten", rows("10"))

    rows("10000")()
    as_csv = partial(time_command, folder / "ours.csv", *query("10000"))
    copy = partial(time_sql, f"COPY (FROM '{result}') TO '{folder / 'ours.csv'}'")
    compare("10000 as CSV", as_csv, "DuckDB, only writing those rows", copy)
    (folder / "ours.csv").unlink()

    for label in ("1", "100", "10000"):
        files = (folder / f"zips-{label}.parquet", folder / "theirs.parquet")
        script = partial(cold, peers_store, partial(time_peer, "shapely", folder, None, "query", *files))
        compare(f"{label} with a cold cache", partial(cold, store, rows(label)), "The Shapely script", script)


if __name__ == "__main__":
    main()
