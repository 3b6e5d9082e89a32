"""Answers SpatialBench's queries 1, 3 and 7 by one command each, and holds the answers against pyproj and pandas.

    python scripts/spatialbench.py POINTSIEVE [--scale 0.1]

It needs `pip install spatialbench-cli`. The benchmark's distances are in degrees; here they are the metres that it means.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyproj
import shapely

CENTRE = (-111.7610, 34.8697)
BOX = (-111.9060, 34.7347, -111.6160, 35.0047)
GEOD = pyproj.Geod(ellps="WGS84")
QUERIES = {
    1: [
        *("--bbox", ",".join(map(str, CENTRE * 2)), "--within", "50km", "--columns", "t_tripkey"),
        *("--add", "distance(t_pickuploc, {}, {}) as metres".format(*CENTRE), "--order-by", "metres, t_tripkey"),
    ],
    3: [
        *("--bbox", ",".join(map(str, BOX)), "--within", "5km", "--by", "month(t_pickuptime) as month"),
        *("--agg", "mean(t_distance), mean(t_dropofftime - t_pickuptime) as seconds, mean(t_fare)"),
    ],
    7: [
        *("--columns", "t_tripkey", "--add", "distance(t_pickuploc, t_dropoffloc) as metres"),
        *("--add", "t_distance / metres as detour", "--order-by", "detour desc, t_distance desc, t_tripkey"),
    ],
}


def metres_to_box(x: float, y: float) -> float:
    """To the nearest of its points, of those a metre or less apart along its sides."""
    west, south, east, north = BOX
    if west <= x <= east and south <= y <= north:
        return 0
    steps = np.arange(-500, 501) * 1e-5
    near_x, near_y = np.clip(x, west, east), np.clip(y, south, north)
    ys = np.clip(near_y + steps, south, north)
    return float(GEOD.inv(np.full_like(ys, x), np.full_like(ys, y), np.full_like(ys, near_x), ys)[2].min())


def references(trips: pd.DataFrame) -> dict[int, pd.DataFrame]:
    x, y = shapely.get_coordinates(shapely.from_wkb(trips.t_pickuploc)).T
    end_x, end_y = shapely.get_coordinates(shapely.from_wkb(trips.t_dropoffloc)).T
    trips = trips.astype({"t_distance": float, "t_fare": float})
    to_centre = GEOD.inv(x, y, np.full_like(x, CENTRE[0]), np.full_like(y, CENTRE[1]))[2]
    first = trips.assign(metres=to_centre)[to_centre <= 50_000].sort_values(["metres", "t_tripkey"])

    near = trips.iloc[[row for row in np.flatnonzero(to_centre < 40_000) if metres_to_box(x[row], y[row]) <= 5000]]
    near = near.assign(seconds=(near.t_dropofftime - near.t_pickuptime).dt.total_seconds())
    third = near.groupby(near.t_pickuptime.dt.strftime("%Y-%m").rename("month")).agg(
        count=("t_fare", "size"),
        mean_t_distance=("t_distance", "mean"),
        seconds=("seconds", "mean"),
        mean_t_fare=("t_fare", "mean"),
    )

    lines = trips.assign(metres=GEOD.inv(x, y, end_x, end_y)[2])
    lines["detour"] = lines.t_distance / lines.metres.replace(0, np.nan)
    return {1: first[["t_tripkey", "metres"]], 3: third.reset_index(), 7: lines[["t_tripkey", "metres", "detour"]]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--scale", default="0.1")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        generate = ["spatialbench-cli", "-s", arguments.scale, "-T", "trip", "--format", "parquet", "-o", name]
        subprocess.run(generate, check=True)
        trips, store, result = folder / "trip.parquet", folder / "store", folder / "result.parquet"
        subprocess.run([arguments.binary, "build", trips, "--point", "t_pickuploc", "-o", store], check=True)
        for number, expected in references(pd.read_parquet(trips)).items():
            for source in ([store], [trips, "--point", "t_pickuploc"]):
                start = time.perf_counter()
                command = [arguments.binary, "query", *source, *QUERIES[number], "--no-geometry", "-o", result, "-q"]
                subprocess.run(command, check=True)
                seconds, answer = time.perf_counter() - start, pd.read_parquet(result)
                if number == 7:
                    # Ratios that differ in their last bits may come in either order.
                    assert answer.detour.fillna(-1).is_monotonic_decreasing
                    answer = answer.sort_values("t_tripkey")
                pd.testing.assert_frame_equal(
                    answer.reset_index(drop=True), expected.reset_index(drop=True), check_dtype=False, rtol=1e-7
                )
                print(f"query {number} on {source[0].name}: {len(answer)} rows agree, in {seconds:.3f} s")


if __name__ == "__main__":
    main()
