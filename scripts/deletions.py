"""Times three deletions from a store of pings, as shares of the time of its build.

    python scripts/deletions.py POINTSIEVE DIR

DIR has a CSV file for each day in DIR/pings, and a ZIP in DIR/zips-1.parquet, as scripts/taxis.py writes them.
Each figure is the best of three runs, and each deletion must take as many rows as the query counts.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.csv


def main(program: str, folder: Path, scratch: Path) -> None:
    def run(*arguments: object) -> tuple[float, dict]:
        os.sync()
        start = time.perf_counter()
        done = subprocess.run([program, *map(str, arguments), "--json", "-q"], check=True, capture_output=True)
        return time.perf_counter() - start, json.loads(done.stderr.splitlines()[-1])

    store, copy = scratch / "store", scratch / "copy"
    builds = []
    for _ in range(3):
        shutil.rmtree(store, ignore_errors=True)
        builds.append(run("build", folder / "pings", "-o", store, "--memory", "1GiB")[0])
    print(f"build: {min(builds):.2f} s")

    days = sorted((folder / "pings").iterdir())
    devices = pyarrow.csv.read_csv(days[0])["device"].unique()[:10].to_pylist()
    (scratch / "devices.txt").write_text("".join(f"{device}\n" for device in devices))
    for title, flags in [
        ("one ZIP", ["--polygons", folder / "zips-1.parquet"]),
        ("ten devices", ["--where", f"device in @{scratch}/devices.txt"]),
        ("the oldest third of the days", ["--where", f"time < {days[len(days) // 3].stem}"]),
    ]:
        times = []
        for _ in range(3):
            shutil.rmtree(copy, ignore_errors=True)
            shutil.copytree(store, copy, copy_function=os.link)
            seconds, summary = run("delete", copy, *flags)
            times.append(seconds)
        assert summary["rows_deleted"] == run("query", store, *flags, "--count")[1]["rows"]
        subprocess.run([program, "verify", copy], check=True, capture_output=True)
        rewritten = f"{summary['rows_deleted']:,} rows, {summary['partitions_rewritten']} partitions rewritten"
        print(f"{title}: {min(times):.3f} s, {min(times) / min(builds):.1%} of the build; {rewritten}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[2]) as scratch:
        main(sys.argv[1], Path(sys.argv[2]), Path(scratch))
