"""Writes a dense workload in the shape of the yardstick's pings: taxis that drive the streets of one city for weeks.

    python scripts/taxis.py DIR ZCTA.parquet [--rows 11000000] [--devices 500] [--days 24] [--numbered]

The fixes are synthetic, with five decimals. Each taxi follows a grid of streets, mostly near the centre, and waits often.
As in real dumps, they are in one file, in order of device.
"""

import argparse
import json
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pyarrow.csv as pacsv

CENTRE, BLOCK_DEGREES = np.array([-122.42, 37.77]), 0.0012
FIRST_DAY = np.datetime64("2024-03-01T00:00:00")
FIXES_A_TRIP, WAITING_SHARE = 20, 0.25


def track(rows: int, days: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each trip goes along one street and then along another."""
    trips = rows // FIXES_A_TRIP + 2
    corners = np.round(rng.normal(0, 15, (trips, 2)) * rng.choice([1, 4], (trips, 1), p=[0.9, 0.1]))
    progress = np.cumsum(rng.random(rows) * (rng.random(rows) > WAITING_SHARE))
    trip, share = np.divmod(progress / progress[-1] * (trips - 2), 1)
    start, end = corners[trip.astype(int)], corners[trip.astype(int) + 1]
    along = np.clip(np.stack([2 * share, 2 * share - 1], axis=1), 0, 1)
    position = CENTRE + (start + (end - start) * along) * BLOCK_DEGREES + rng.normal(0, 4e-5, (rows, 2))
    return FIRST_DAY + np.sort(rng.integers(0, days * 86_400, rows)), position.round(5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dir", type=Path)
    parser.add_argument("zcta", type=Path)
    parser.add_argument("--rows", type=int, default=11_000_000)
    parser.add_argument("--devices", type=int, default=500)
    parser.add_argument("--days", type=int, default=24)
    parser.add_argument("--numbered", action="store_true", help="give the taxis numbers, and not names")
    args = parser.parse_args()
    (args.dir / "pings").mkdir(parents=True)
    rng = np.random.default_rng(1)
    zips = gpd.read_parquet(args.zcta).cx[-122.9:-121.9, 37.3:38.2][["zip", "geometry"]]
    nearest = zips.iloc[np.argsort(np.hypot(*(zips.bounds.to_numpy()[:, :2] - CENTRE).T))]
    for name, chosen in {"1": nearest[5:6], "100": zips.sample(100, random_state=rng), "all": zips}.items():
        chosen.to_parquet(args.dir / f"zips-{name}.parquet", index=False)
    tables = []
    for number in range(args.devices):
        times, position = track(args.rows // args.devices, args.days, rng)
        device = number if args.numbered else "".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 7))
        columns = {
            "device": [device] * len(times),
            "time": times,
            "latitude": position[:, 1],
            "longitude": position[:, 0],
        }
        tables.append(pa.table({**columns, "accuracy": np.arange(len(times)) // FIXES_A_TRIP % 2 + 0.5}))
    pacsv.write_csv(pa.concat_tables(tables), args.dir / "pings/all.csv", pacsv.WriteOptions(quoting_style="none"))
    window = {"start": str(FIRST_DAY.astype("datetime64[D]") + args.days * 2 // 5), "zone": "America/Los_Angeles"}
    (args.dir / "window.json").write_text(json.dumps(window))


if __name__ == "__main__":
    main()
