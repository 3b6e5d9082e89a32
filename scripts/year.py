"""A year of a daily feed on S3, in small: the bytes that each kind of command writes, and its requests.

    scripts/with-s3 python scripts/year.py POINTSIEVE

Each day is appended, and the day that is 90 days old expires. Each week, five devices opt out, and the store is compacted
and vacuumed. A device reports for a month, around a home of its own.
"""

import datetime
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from remote_requests import Proxy

DAYS, KEPT_DAYS, ROWS, DEVICES, NEW_DEVICES = 365, 90, 20_000, 3000, 100
START = datetime.date(2025, 1, 1)
STORE = "s3://tests/year"


def main(program: str) -> None:
    proxy, rng = Proxy(), np.random.default_rng(1)
    endpoint = f"http://127.0.0.1:{proxy.server_address[1]}"
    keys = {"AWS_ACCESS_KEY_ID": "dummy-key", "AWS_SECRET_ACCESS_KEY": "dummy-secret", "AWS_ENDPOINT_URL": endpoint}
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    homes = rng.uniform([-120, 30], [-70, 48], (DEVICES + DAYS * NEW_DEVICES, 2))

    def run(kind: str, *arguments: str) -> None:
        proxy.methods, proxy.uploads = [], []
        subprocess.run([program, *arguments, "--quiet"], env=keys, check=True)
        totals[kind].update(runs=1, requests=len(proxy.methods), bytes=sum(proxy.uploads))

    with tempfile.TemporaryDirectory() as folder:
        for day in range(DAYS):
            devices = day * NEW_DEVICES + rng.integers(0, DEVICES, ROWS)
            lon, lat = (homes[devices] + rng.normal(0, 0.05, (ROWS, 2))).round(6).T
            times = np.datetime64(START, "s") + day * 86_400 + rng.integers(0, 86_400, ROWS)
            file = f"{folder}/{day}.parquet"
            pq.write_table(pa.table({"device": devices, "time": times, "lon": lon, "lat": lat}), file)
            run("append", "build", file, "-o", STORE, "--append", "--partition-rows", "5000")
            if day >= KEPT_DAYS:
                run("expiry", "delete", STORE, "--where", f"time < {START + datetime.timedelta(day - KEPT_DAYS + 1)}")
            if day % 7 == 6:
                run("opt-out", "delete", STORE, "--where", f"device in ({','.join(map(str, devices[:5]))})")
                run("compact", "compact", STORE)
                run("vacuum", "vacuum", STORE, "--older-than", "0s")
    subprocess.run([program, "verify", STORE], env=keys, check=True)
    for kind, total in totals.items():
        share = total["bytes"] / totals["append"]["bytes"]
        each = total["requests"] / total["runs"]
        print(f"{kind}: {total['runs']} runs, {total['bytes'] / 1e6:.1f} MB ({share:.2f}), {each:.0f} requests each")


if __name__ == "__main__":
    main(*sys.argv[1:])
