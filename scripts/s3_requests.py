"""Counts the requests of a build and of queries on S3, and times the queries with a delay added to each request.

    scripts/with-s3 python scripts/s3_requests.py POINTSIEVE DIR [BUILD FLAG...]

DIR is from scripts/compare/workload.py. Requests go through a proxy on loopback, which counts and delays them.
"""

import asyncio
import os
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow.parquet as pq

DELAY_SECONDS = 0.03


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


async def main(program: str, folder: str, *build_flags: str) -> None:
    proxy = Proxy()
    listener = await asyncio.start_server(proxy.serve, "127.0.0.1", 0, limit=1 << 20)
    endpoint = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
    keys = {"AWS_ACCESS_KEY_ID": "dummy-key", "AWS_SECRET_ACCESS_KEY": "dummy-secret", "AWS_ENDPOINT_URL": endpoint}

    async def count(*arguments: str) -> tuple[int, int]:
        proxy.requests, proxy.received = Counter(), 0
        if await (await asyncio.create_subprocess_exec(program, *arguments, "--quiet", env=keys)).wait():
            raise SystemExit(1)
        return proxy.requests.total(), proxy.received

    async def measure(title: str, *arguments: str) -> None:
        start = time.perf_counter()
        await count(*arguments)
        seconds = time.perf_counter() - start
        print(f"{title}: {seconds:.3f} s, {dict(proxy.requests)}, {proxy.received:,} bytes received", flush=True)

    await measure("build", "build", f"{folder}/points.csv", "-o", "s3://tests/store", *build_flags)
    proxy.delay = DELAY_SECONDS
    with tempfile.TemporaryDirectory() as scratch:
        for label in ["1", "10", "100"] * 2:
            areas = ["--polygons", f"{folder}/zips-{label}.parquet", "--id", "zip"]
            await measure(label, "query", "s3://tests/store", *areas, "-o", str(Path(scratch, "result.parquet")))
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
