"""Times three one-off queries against DuckDB, both on the same raw files.

    python scripts/recipes.py POINTSIEVE DATA PINGS.csv [--runs 3]

DATA is the real data's folder. PINGS.csv has longitude, latitude, device and time, and covers March 2021.
DuckDB is timed with its connection already open; pointsieve from its start to its exit.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb
import duckdb_extension_spatial

HOLDS = "ST_Intersects(shape, ST_Point(longitude, latitude))"


@dataclass
class Recipe:
    points: Path
    flags: list[str]
    select: str
    result: str
    copy_options: str = ""

    def run_pointsieve(self, binary: Path, source: Path, folder: Path) -> None:
        command = [binary, "query", source, *self.flags, "-o", folder / self.result]
        subprocess.run(command, check=True, capture_output=True)

    def run_duckdb(self, connection: duckdb.DuckDBPyConnection, folder: Path) -> None:
        connection.sql(f"COPY ({self.select}) TO '{folder / self.result}' {self.copy_options}")


def connect() -> duckdb.DuckDBPyConnection:
    """DuckDB with the spatial extension from its package, so that nothing is downloaded."""
    extension = next(Path(duckdb_extension_spatial.__file__).parent.rglob("spatial.duckdb_extension"))
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.sql(f"LOAD '{extension}'; SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return connection


def quakes_per_zip_and_year(data: Path) -> Recipe:
    points, zips = data / "ncss_earthquakes.parquet", data / "zcta_detailed.parquet"
    flags = ["--polygons", str(zips), "--id", "zip", "--polygons-where", "state = CA"]
    flags += ["--where", "mag > 3", "--where", "type != qb", "--count", "--by", "year(time)"]
    select = f"""
        SELECT zip, year(time) AS "year(time)", count(*) AS count
        FROM '{points}' JOIN (SELECT zip, geometry AS shape FROM '{zips}' WHERE state = 'CA') ON {HOLDS}
        WHERE mag > 3 AND type != 'qb' GROUP BY ALL ORDER BY ALL"""
    return Recipe(points, flags, select, "counts.csv")


def month_per_zip(data: Path, points: Path, ids: list[str]) -> Recipe:
    zips = data / "zcta.parquet"
    flags = ["--polygons", str(zips), "--id", "zip", "--only", ",".join(ids), "--split", "--order-by", "device,time"]
    flags += ["--where", "time >= 2021-03-01", "--where", "time <= 2021-03-31"]
    select = f"""
        SELECT points.*, ST_Point(longitude, latitude) AS geometry, zip
        FROM '{points}' AS points JOIN (SELECT zip, geometry AS shape FROM '{zips}' WHERE zip IN {ids}) ON {HOLDS}
        WHERE time >= '2021-03-01' AND time < '2021-04-01' ORDER BY device, time"""
    return Recipe(points, flags, select, "march", "(FORMAT parquet, PARTITION_BY zip)")


def county_tags(data: Path, points: Path) -> Recipe:
    counties = data / "formats/census/cb_2018_us_county_20m.zip"
    [member] = (name for name in zipfile.ZipFile(counties).namelist() if name.endswith(".shp") and "/." not in name)
    flags = ["--polygons", str(counties), "--id", "GEOID", "--polygon-columns", "NAME,STATEFP", "--keep-unmatched"]
    select = f"""
        SELECT points.*, ST_Point(longitude, latitude) AS geometry, GEOID, NAME, STATEFP
        FROM '{points}' AS points LEFT JOIN (
            SELECT GEOID, NAME, STATEFP, geom AS shape FROM ST_Read('/vsizip/{counties}/{member}')) ON {HOLDS}"""
    return Recipe(points, flags, select, "tagged.parquet")


def busiest_zips(binary: Path, data: Path, points: Path) -> list[str]:
    command = [binary, "query", points, "--polygons", data / "zcta.parquet", "--id", "zip", "--count", "--quiet"]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()[1:]
    return [line[:5] for line in sorted(lines, key=lambda line: -int(line[6:]))[:5]]


def best_seconds(job: Callable[[Path], None], runs: int) -> float:
    seconds = []
    for _ in range(runs):
        folder = Path(tempfile.mkdtemp())
        start = time.perf_counter()
        job(folder)
        seconds.append(time.perf_counter() - start)
        shutil.rmtree(folder)
    return min(seconds)


def compare(title: str, recipe: Recipe, binary: Path, runs: int) -> None:
    connection = connect()
    ours = best_seconds(lambda folder: recipe.run_pointsieve(binary, recipe.points, folder), runs)
    theirs = best_seconds(lambda folder: recipe.run_duckdb(connection, folder), runs)
    print(f"{title:<28}pointsieve {ours:7.3f} s   DuckDB {theirs:7.3f} s   {theirs / ours:5.1f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ["pointsieve", "data", "pings"]:
        parser.add_argument(name, type=Path)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    recipes = {
        "quakes per ZIP and year": quakes_per_zip_and_year(args.data),
        "a month per ZIP": month_per_zip(args.data, args.pings, busiest_zips(args.pointsieve, args.data, args.pings)),
        "quakes tagged by county": county_tags(args.data, args.data / "ncss_earthquakes.parquet"),
    }
    for title, recipe in recipes.items():
        compare(title, recipe, args.pointsieve, args.runs)


if __name__ == "__main__":
    main()
