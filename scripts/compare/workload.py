"""Makes a workload: made-up GPS traces among real polygons, and random sets of those polygons.

    python scripts/compare/workload.py DIR POLYGONS --id ZCTA5CE20 [--rows N] [--seed N] [--detailed FILE]
        [--wide] [--city] [--odd-sets]

DIR gets points.csv and a file zips-NAME.parquet for each set. Only the contiguous United States are used.
"""

import argparse
from pathlib import Path

import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.csv
import shapely

FIXES = 250
TRACES_AT_ONCE = 5_000
CITY = (-74.02, 40.65, -73.85, 40.85)


def read_areas(file: Path, id_column: str) -> geopandas.GeoDataFrame:
    areas = geopandas.read_parquet(file) if file.suffix == ".parquet" else geopandas.read_file(file)
    areas = areas.set_crs("OGC:CRS84", allow_override=True).cx[-125:-66, 24:50]
    return areas[[id_column, "geometry"]].rename(columns={id_column: "zip"})


def drive(homes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From somewhere in each box, a vehicle that keeps its own speed and drifts off course. Longitude is real."""
    west, south, east, north = homes.T
    start = rng.uniform(west, east) + 1j * rng.uniform(south, north)
    velocity = 3e-4 * np.exp(rng.normal(0, 0.8, len(homes)) + 2j * np.pi * rng.random(len(homes)))
    drift = np.exp(1j * np.cumsum(rng.normal(0, 0.15, (len(homes), FIXES)), axis=1))
    return (start[:, None] + np.cumsum(velocity[:, None] * drift * (0.5 + rng.random(drift.shape)), axis=1)).ravel()


def extras(rows: np.ndarray, rng: np.random.Generator) -> dict[str, object]:
    trace, fix = np.divmod(rows, FIXES)
    departure = np.datetime64("2020-09-13") + (trace * 104_729 % (365 * 86_400)).astype("timedelta64[s]")
    devices = pa.array([f"d{number}" for number in range(50_000)])
    speed = np.round(rng.gamma(2, 6, len(rows)), 1)
    return {"id": rows, "device": devices.take(trace % len(devices)), "time": departure + fix, "speed": speed}


def odd_sets(boxes: np.ndarray, rng: np.random.Generator) -> dict[str, geopandas.GeoDataFrame]:
    """One polygon of a million vertices, one over all the points, and half a million small ones."""
    angle = np.linspace(0, 2 * np.pi, 1_000_000, endpoint=False)
    radius = 3 + 0.5 * np.sin(9 * angle) + 0.05 * np.sin(700 * angle) + 0.003 * np.sin(40_000 * angle)
    west, south, east, north = rng.choice(boxes, 500_000).T
    shapes = {
        "million": [shapely.Polygon(np.c_[-85 + radius * np.cos(angle), 38 + radius * np.sin(angle)])],
        "whole": [shapely.Point(-95, 37).buffer(40)],
        "small": shapely.buffer(shapely.points(rng.uniform(west, east), rng.uniform(south, north)), 0.003, quad_segs=2),
    }
    return {
        name: geopandas.GeoDataFrame({"zip": np.arange(len(own)).astype(str)}, geometry=own, crs="OGC:CRS84")
        for name, own in shapes.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("polygons", type=Path)
    parser.add_argument("--id", default="zip")
    parser.add_argument("--rows", type=int, default=114_000_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--wide", action="store_true", help="add an id, a device, a time and a speed")
    parser.add_argument("--city", action="store_true", help="start nine tenths of the traces in New York")
    parser.add_argument("--odd-sets", action="store_true", help="add the sets million, whole and small")
    parser.add_argument("--detailed", type=Path, help="polygons with many vertices, for one more set")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    rng, areas = np.random.default_rng(arguments.seed), read_areas(arguments.polygons, arguments.id)

    sets = {str(10**power): areas.iloc[rng.permutation(len(areas))[: 10**power]] for power in range(5)} | {"all": areas}
    if arguments.detailed:
        sets["detailed"] = read_areas(arguments.detailed, arguments.id)
    if arguments.odd_sets:
        sets |= odd_sets(areas.bounds.to_numpy(), np.random.default_rng(arguments.seed))
    for name, chosen in sets.items():
        chosen.to_parquet(arguments.folder / f"zips-{name}.parquet", index=False)

    # A few areas have most of the traffic.
    traffic, boxes = np.cumsum(rng.lognormal(0, 1.5, len(areas))), areas.bounds.to_numpy()
    with (arguments.folder / "points.csv").open("wb") as file:
        for done in range(0, arguments.rows, FIXES * TRACES_AT_ONCE):
            homes = boxes[np.searchsorted(traffic, traffic[-1] * rng.random(TRACES_AT_ONCE))]
            if arguments.city:
                homes[rng.random(len(homes)) < 0.9] = CITY
            fixes = drive(homes, rng)[: arguments.rows - done]
            columns = {"latitude": fixes.imag.round(7), "longitude": fixes.real.round(7)}
            more = extras(np.arange(done, done + len(fixes)), rng) if arguments.wide else {}
            pyarrow.csv.write_csv(pa.table(columns | more), file, pyarrow.csv.WriteOptions(include_header=done == 0))


if __name__ == "__main__":
    main()
