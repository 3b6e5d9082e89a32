"""Times an append to a store that has a million standing ids, against the same append to one with none.

    python scripts/standing.py POINTSIEVE FIRST LATER...

FIRST and LATER are CSV files of pings with a `device` column. One of every hundred of the later devices is among the ids.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import pyarrow.csv

IDS = 1_000_000
ROUNDS = 11


def main(program: str, first: str, later: list[str], scratch: Path) -> None:
    def run(*arguments: object) -> tuple[float, dict]:
        os.sync()
        start = time.perf_counter()
        done = subprocess.run([program, *map(str, arguments), "--json", "-q"], check=True, capture_output=True)
        return time.perf_counter() - start, json.loads(done.stderr.splitlines()[-1])

    seen = pyarrow.csv.read_csv(later[0])["device"].unique().to_pylist()[::100]
    unseen = (uuid.UUID(int=n) if isinstance(seen[0], str) else -n - 1 for n in range(IDS - len(seen)))
    (scratch / "ids.txt").write_text("".join(f"{device}\n" for device in [*seen, *unseen]))
    for store in ("plain", "standing"):
        run("build", first, "-o", scratch / store)
    print(f"the deletion: {run('delete', scratch / 'standing', '--where', f'device in @{scratch}/ids.txt')[0]:.2f} s")

    times: dict[str, list[float]] = {"plain": [], "standing": []}
    for store in ROUNDS * list(times):
        shutil.rmtree(scratch / "copy", ignore_errors=True)
        shutil.copytree(scratch / store, scratch / "copy", copy_function=os.link)
        seconds, summary = run("build", *later, "-o", scratch / "copy", "--append")
        times[store].append(seconds)
    plain, standing = map(statistics.median, times.values())
    rows = f"{summary['added_rows']:,} rows added and {summary['excluded_rows']:,} left out"
    print(f"{rows}: {standing:.3f} s against {plain:.3f} s, or {standing / plain:.2f} times")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], sys.argv[2], sys.argv[3:], Path(folder))
