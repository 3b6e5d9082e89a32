"""Prints the time and the memory of awkward inputs at a size N and at 10 N. Linux only.

    python scripts/growth.py POINTSIEVE ZCTA.parquet [CASE ...]

Each run has `--memory 64MiB` and 4 GiB of address space. The seconds are those of the processor, over all threads.
The polygons are put to a store of a million uniform points. Ten times the input should cost about ten times; for
`json keys`, where both the rows and the columns grow, the cells grow a hundredfold.
"""

import contextlib
import gzip
import json
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

WEST, SOUTH, SIDE = -100, 30, 10
CORNER = np.array([WEST, SOUTH])
RANDOM = np.random.default_rng(1)

Arguments = list[object]


def positions(count: int) -> np.ndarray:
    return CORNER + SIDE * RANDOM.random((count, 2))


def build(name: str, text: str) -> Arguments:
    Path(name).write_text(text)
    return ["build", name, "-o", "out"]


def query(shapes: object, *flags: str, ids: list[str] | None = None) -> Arguments:
    wkb = shapely.to_wkb(np.atleast_1d(shapes))
    pq.write_table(pa.table({"id": ids or np.arange(len(wkb)), "geometry": wkb}), "areas.parquet")
    return ["query", "store", "--polygons", "areas.parquet", *flags]


def packed_query(text: str) -> Arguments:
    Path("areas.gz").write_bytes(gzip.compress(text.encode(), 1))
    return ["query", "store", "--polygons", "areas.gz", "--count"]


def large_cells(count: int) -> Arguments:
    """Cells of a megabyte, all at one place, among 2,000 times as many small rows."""
    lines = [f"{x:.6f},{y:.6f},a" for x, y in positions(2000 * count)]
    lines[::2000] = [f"-95,35,{row}{'x' * 10**6}" for row in range(count)]
    return build("cells.csv", "\n".join(["lon,lat,text", *lines]))


def large_cells_queried(count: int) -> Arguments:
    shutil.rmtree("cells", ignore_errors=True)
    measure([*large_cells(count)[:-1], "cells"])
    return ["query", "cells", "-o", "out.parquet"]


def columns(count: int) -> Arguments:
    header = ",".join(["lon", "lat", *(f"c{number}" for number in range(count))])
    return build("wide.csv", "\n".join([header, *(f"{x:.6f},{y:.6f}{',1' * count}" for x, y in positions(200))]))


def json_keys(count: int) -> Arguments:
    return build("keys.jsonl", "\n".join(json.dumps({"lon": -95, "lat": 35, f"k{row}": 1}) for row in range(count)))


def triangles(count: int) -> np.ndarray:
    across = int(np.ceil(np.sqrt(count)))
    cells = np.stack(np.divmod(np.arange(count), across), axis=1)[:, None]
    return shapely.polygons(CORNER + (cells + [[0, 0], [0.9, 0], [0, 0.9]]) * SIDE / across)


def split_by_long_ids(count: int) -> Arguments:
    ids = [f"{'Очень длинное название участка ' * 3}{number}" for number in range(count)]
    return query(triangles(count), "--id", "id", "--split", "-o", "out", ids=ids)


def star(vertices: int) -> Arguments:
    turns = np.exp(2j * np.pi * np.arange(vertices) / vertices) * np.resize([0.5, 5], vertices)
    return query(shapely.Polygon(CORNER + SIDE / 2 + np.stack([turns.real, turns.imag], axis=1)), "--count")


def strips(count: int) -> np.ndarray:
    step = SIDE / 2 / count
    first = CORNER + np.array([[0, 0], [step / 2, 0], [(SIDE + step) / 2, SIDE], [SIDE / 2, SIDE]])
    return first + np.arange(count)[:, None, None] * [step, 0]


def holes(count: int) -> Arguments:
    shell = shapely.box(WEST - 1, SOUTH - 1, WEST + SIDE + 1, SOUTH + SIDE + 1).exterior
    return query(shapely.Polygon(shell, list(strips(count))), "--count")


def discs(count: int) -> Arguments:
    centres = shapely.points(CORNER + 4 + 2 * RANDOM.random((count, 2)))
    return query(shapely.buffer(centres, 3), "--id", "id", "--count")


CASES: dict[str, tuple[int, Callable[[int], Arguments]]] = {
    "large cells": (50, large_cells),
    "large cells, queried": (50, large_cells_queried),
    "columns": (1_000, columns),
    "json keys": (1_000, json_keys),
    "long ids": (2_000, split_by_long_ids),
    "within km": (100, lambda km: ["query", "store", "--polygons", ZCTA, "--within", f"{km}km", "--count"]),
    "star": (10_000, star),
    "strips": (1_000, lambda count: query(shapely.polygons(strips(count)), "--id", "id", "--count")),
    "holes": (1_000, holes),
    "discs": (500, discs),
    "triangles": (100_000, lambda count: query(triangles(count), "--id", "id", "--count")),
    "packed features": (770_000, lambda count: packed_query("POLYGON((0 0,1 1,1 0,0 0))\n" * count)),
    "packed vertices": (5_000_000, lambda count: packed_query(f"POLYGON(({'0 0,1 1,' * (count // 2)}1 0))")),
    "commas": (800_000, lambda count: build("commas.csv", f"lon,lat{',' * count}\n-95,35\n")),
}


def measure(arguments: Arguments) -> str:
    shutil.rmtree("out", ignore_errors=True)
    # Through time(1), since a child of this process would start with its peak.
    command = ["/usr/bin/time", "-o", "usage", "-f", "%U %S %M", PROGRAM, *arguments, "--memory", "64MiB", "-q"]
    done = subprocess.run(
        list(map(str, command)),
        check=False,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30)),
    )
    user, system, kibibytes = map(float, Path("usage").read_text().splitlines()[-1].split())
    outcome = "" if done.returncode == 0 else ", refused" if b"limit" in done.stderr else ", FAILED"
    return f"{user + system:.2f} s, {kibibytes / 1024:,.0f} MiB{outcome}"


def main(names: list[str]) -> None:
    pq.write_table(pa.table(dict(zip(["lon", "lat"], positions(10**6).T, strict=True))), "points.parquet")
    measure(["build", "points.parquet", "-o", "store"])
    print("| Case | N | At N | At 10 N |\n|---|--:|--:|--:|")
    for name in names or CASES:
        size, make = CASES[name]
        print(f"| {name} | {size:,} | {measure(make(size))} | {measure(make(10 * size))} |", flush=True)


if __name__ == "__main__":
    PROGRAM, ZCTA = (Path(path).resolve() for path in sys.argv[1:3])
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main(sys.argv[3:])
