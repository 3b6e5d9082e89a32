"""Holds `stays` against its peers, which `pip install fastmob trackintel` brings.

    python scripts/stays.py speed POINTSIEVE STORE
    python scripts/stays.py agreement POINTSIEVE STORE

The store has a device, a time, a longitude and a latitude. `speed` runs pointsieve and fastmob from its files to a Parquet
file, and gives the best time and the peak memory of each. `agreement` compares the stays with trackintel's sliding rule.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

COLUMNS = ["device", "time", "longitude", "latitude"]
# It reports its own time, so that its imports do not count.
FASTMOB = f"""
import sys, time, fastmob, polars
start = time.perf_counter()
fixes = polars.read_parquet(sys.argv[1], columns={COLUMNS})
names = dict(uid_col="device", datetime_col="time", lng_col="longitude", lat_col="latitude")
fastmob.stay_locations(fixes, 5, 0.1, no_data_for_minutes=30, **names).write_parquet(sys.argv[2])
print(time.perf_counter() - start)
"""


def measure(command: list[str]) -> tuple[float, float]:
    """The seconds, and the peak in MiB."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        own = process.stdout.read() if process.stdout else b""
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return float(own or time.perf_counter() - start), usage.ru_maxrss / 1024


def speed(binary: str, store: str, folder: Path) -> None:
    fixes, result = str(folder / "fixes.parquet"), str(folder / "stays.parquet")
    subprocess.run([binary, "query", store, "--no-geometry", "-qo", fixes], check=True)
    commands = [[binary, "stays", store, "-qo", result], [sys.executable, "-c", FASTMOB, fixes, result]]
    ours, theirs = (min(runs) for runs in zip(*([*map(measure, commands)] for _ in range(3)), strict=True))
    print("pointsieve {:.2f} s, {:.0f} MiB; fastmob {:.2f} s, {:.0f} MiB".format(*ours, *theirs))
    print(f"{theirs[0] / ours[0]:.1f} times as fast, in {ours[1] / theirs[1]:.0%} of the memory")


def agreement(binary: str, store: str, folder: Path) -> None:
    import geopandas as gpd
    import trackintel

    def ask(*words: str) -> pd.DataFrame:
        subprocess.run(
            [binary, *words, "--input-timezone=UTC", "--no-geometry", "-qo", folder / "a.parquet"], check=True
        )
        return pd.read_parquet(folder / "a.parquet")

    # trackintel leaves fixes that share a time as they come.
    fixes = ask("query", store, f"--columns={','.join(COLUMNS)}", "--order-by=device,time,longitude,latitude")
    points = gpd.points_from_xy(fixes["longitude"], fixes["latitude"], crs=4326)
    frame = gpd.GeoDataFrame({"user_id": fixes["device"], "tracked_at": fixes["time"]}, geometry=points)
    rule = {"dist_threshold": 100, "time_threshold": 5, "gap_threshold": 30, "exclude_duplicate_pfs": False}
    _, theirs = trackintel.Positionfixes(frame).generate_staypoints("sliding", include_last=True, **rule)
    starts = set(zip(theirs["user_id"], theirs["started_at"], strict=True))

    runs = ask("stays", store, "--min-duration=0s")
    is_theirs = pd.Series([start in starts for start in zip(runs["device"], runs["arrived"], strict=True)])
    missing = starts - set(zip(runs["device"], runs["arrived"], strict=True))
    is_ours = runs["seconds"] >= 300
    ends_in_gap = runs.groupby("device")["arrived"].shift(-1) - runs["departed"] > pd.Timedelta("30min")
    print(f"{len(fixes):,} fixes; trackintel has {len(starts):,} stays, and {len(missing):,} start at no run of ours")
    print(f"we have {is_ours.sum():,}, and share {(is_ours & is_theirs).sum():,}")
    print(
        f"only ours: {(is_ours & ~is_theirs).sum():,}, of which {(is_ours & ~is_theirs & ends_in_gap).sum():,} end in a gap"
    )
    sys.exit(bool(missing))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"speed": speed, "agreement": agreement}[sys.argv[1]](sys.argv[2], sys.argv[3], Path(scratch))
