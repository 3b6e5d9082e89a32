"""Counts and times a build and queries on S3, with a delay added to each request, beside pyarrow on the same bucket.

    scripts/with-s3 python scripts/remote_requests.py POINTSIEVE DIR [BUILD FLAG...]

DIR is from scripts/compare/workload.py. Requests go through a proxy on loopback, which counts and delays them.
pyarrow only reads: the CSV for the build, and for a query the row groups whose statistics meet a ZIP's box.
"""

import asyncio
import os
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.fs
import pyarrow.parquet as pq
import shapely

DELAY_SECONDS = 0.03
PEER_THREADS = 32


class Proxy:
    def __init__(self) -> None:
        self.server, self.delay = urlsplit(os.environ["POINTSIEVE_S3_ENDPOINT"]), 0.0
        self.requests: Counter[str] = Counter()
        self.received = 0

    async def serve(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection(self.server.hostname, self.server.port)

        async def forward_requests() -> None:
            while head := await from_client.readuntil(b"\r\n\r\n"):
                self.requests[head.split()[0].decode()] += 1
                length = re.search(rb"(?i)content-length: (\d+)", head)
                body = await from_client.readexactly(int(length[1]) if length else 0)
                await asyncio.sleep(self.delay)
                to_server.writelines([head, body])

        async def forward_replies() -> None:
            while data := await from_server.read(1 << 20):
                self.received += len(data)
                to_client.write(data)
                await to_client.drain()

        both = [asyncio.ensure_future(half()) for half in (forward_requests, forward_replies)]
        await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
        for half, writer in zip(both, (to_server, to_client), strict=True):
            half.cancel()
            writer.close()
        await asyncio.gather(*both, return_exceptions=True)


def bucket_at(endpoint: str) -> pyarrow.fs.S3FileSystem:
    keys = {"access_key": "dummy-key", "secret_key": "dummy-secret", "region": "us-east-1"}
    return pyarrow.fs.S3FileSystem(endpoint_override=endpoint, **keys)


def read_csv(bucket: pyarrow.fs.S3FileSystem) -> None:
    options = pyarrow.csv.ReadOptions(block_size=16 << 20)
    for _ in pyarrow.csv.open_csv(bucket.open_input_stream("tests/points.csv"), options):
        pass


def read_near(bucket: pyarrow.fs.S3FileSystem, zips: str) -> None:
    tree = shapely.STRtree(shapely.from_wkb(pq.read_table(zips)["geometry"].to_numpy(zero_copy_only=False)))

    def read(file: pyarrow.dataset.ParquetFileFragment) -> None:
        ends = [[(axis["min"], axis["max"]) for axis in group.statistics.values()] for group in file.row_groups]
        (west, east), (south, north) = np.transpose(ends, (1, 2, 0))
        if len(near := np.unique(tree.query(shapely.box(west, south, east, north))[0])):
            file.subset(row_group_ids=near.tolist()).to_table()

    with ThreadPoolExecutor(PEER_THREADS) as pool:
        list(pool.map(read, pyarrow.dataset.dataset("tests/store", filesystem=bucket).get_fragments()))


async def main(program: str, folder: str, *build_flags: str) -> None:
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    pa.set_io_thread_count(PEER_THREADS)
    upload = bucket_at(os.environ["POINTSIEVE_S3_ENDPOINT"])
    pyarrow.fs.copy_files(f"{folder}/points.csv", "tests/points.csv", destination_filesystem=upload)
    proxy = Proxy()
    listener = await asyncio.start_server(proxy.serve, "127.0.0.1", 0, limit=1 << 20)
    endpoint = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
    keys = {"AWS_ACCESS_KEY_ID": "dummy-key", "AWS_SECRET_ACCESS_KEY": "dummy-secret", "AWS_ENDPOINT_URL": endpoint}

    async def count(*arguments: str) -> tuple[int, int]:
        proxy.requests, proxy.received = Counter(), 0
        if await (await asyncio.create_subprocess_exec(program, *arguments, "--quiet", env=keys)).wait():
            raise SystemExit(1)
        return proxy.requests.total(), proxy.received

    async def measure(title: str, work: Awaitable[object]) -> None:
        proxy.requests, proxy.received = Counter(), 0
        start = time.perf_counter()
        await work
        seconds = time.perf_counter() - start
        print(f"{title}: {seconds:.3f} s, {dict(proxy.requests)}, {proxy.received:,} bytes received", flush=True)

    proxy.delay, bucket = DELAY_SECONDS, bucket_at(endpoint)
    await measure("build", count("build", "s3://tests/points.csv", "-o", "s3://tests/store", *build_flags))
    await measure("  pyarrow", asyncio.to_thread(read_csv, bucket))
    with tempfile.TemporaryDirectory() as scratch:
        for label in ["10000", "1", "100"] * 3:
            areas = ["--polygons", f"{folder}/zips-{label}.parquet", "--id", "zip"]
            await measure(
                label, count("query", "s3://tests/store", *areas, "--no-geometry", "-o", f"{scratch}/result.parquet")
            )
            await measure("  pyarrow", asyncio.to_thread(read_near, bucket, areas[1]))
        proxy.delay = 0
        ids = pq.read_table(f"{folder}/zips-100.parquet")["zip"].to_pylist()
        each = [
            await count("query", "s3://tests/store", *areas, "--only", one, "-o", f"{scratch}/one.csv") for one in ids
        ]
    print("each of those 100 alone, as (requests, ZIPs):", sorted(Counter(requests for requests, _ in each).items()))
    print(f"median {statistics.median(size for _, size in each):,} bytes, at most {max(size for _, size in each):,}")
    await asyncio.sleep(0.1)  # For the connections to close.


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
