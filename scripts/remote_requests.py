"""Counts and times a build and queries on S3, with a delay added to each request, beside pyarrow on the same bucket.

    scripts/with-s3 python scripts/remote_requests.py POINTSIEVE DIR [BUILD FLAG...]

DIR is from scripts/compare/workload.py. Requests go through a proxy on loopback, which counts and delays them.
pyarrow only reads: the CSV for the build, and for a query the row groups whose statistics meet a ZIP's box.
"""

import fcntl
import os
import re
import socket
import socketserver
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import takewhile
from threading import Thread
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


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Connection)
        self.delay = 0.0
        self.methods: list[str] = []
        self.replies: list[int] = []
        self.uploads: list[int] = []
        Thread(target=self.serve_forever, daemon=True).start()


class Connection(socketserver.StreamRequestHandler):
    server: Proxy
    disable_nagle_algorithm = True

    def handle(self) -> None:
        address = urlsplit(os.environ["POINTSIEVE_S3_ENDPOINT"])
        with socket.create_connection((address.hostname, address.port)) as bucket, suppress(ConnectionError):
            bucket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            Thread(target=self.forward_replies, args=[bucket.dup()], daemon=True).start()
            while head := b"".join(takewhile(bytes.strip, self.rfile)):
                self.server.methods.append(head.split()[0].decode())
                length = re.search(rb"(?i)content-length: (\d+)", head)
                body = self.rfile.read(int(length[1]) if length else 0)
                self.server.uploads.append(len(body))
                time.sleep(self.server.delay)
                bucket.sendall(head + b"\r\n" + body)
            bucket.shutdown(socket.SHUT_RDWR)

    def forward_replies(self, bucket: socket.socket) -> None:
        # The kernel moves the bytes, so that the proxy takes little of the processors from what it times.
        out_of_pipe, into_pipe = os.pipe()
        with bucket, suppress(OSError):
            fcntl.fcntl(into_pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
            while waiting := os.splice(bucket.fileno(), into_pipe, 1 << 20):
                self.server.replies.append(waiting)
                while waiting:
                    waiting -= os.splice(out_of_pipe, self.connection.fileno(), waiting)
            self.connection.shutdown(socket.SHUT_RDWR)
        os.close(out_of_pipe)
        os.close(into_pipe)


def bucket_at(endpoint: str) -> pyarrow.fs.S3FileSystem:
    keys = {"access_key": "dummy-key", "secret_key": "dummy-secret", "region": "us-east-1"}
    return pyarrow.fs.S3FileSystem(endpoint_override=endpoint, **keys)


def read_csv(bucket: pyarrow.fs.S3FileSystem) -> None:
    options = pyarrow.csv.ReadOptions(block_size=16 << 20)
    for _ in pyarrow.csv.open_csv(bucket.open_input_stream("tests/points.csv"), options):
        pass


def read_near(bucket: pyarrow.fs.S3FileSystem, zips: str) -> None:
    tree = shapely.STRtree(shapely.from_wkb(pq.read_table(zips)["geometry"].to_numpy(zero_copy_only=False)))

    def read(file: pyarrow.dataset.ParquetFileFragment) -> int:
        axes = [[group.statistics[name] for name in ("longitude", "latitude")] for group in file.row_groups]
        ends = [[(axis["min"], axis["max"]) for axis in group] for group in axes]
        (west, east), (south, north) = np.array(ends, float).transpose(1, 2, 0)
        near = np.unique(tree.query(shapely.box(west, south, east, north))[0])
        return len(near) and file.subset(row_group_ids=near.tolist()).to_table().num_rows

    with ThreadPoolExecutor(PEER_THREADS) as pool:
        assert sum(pool.map(read, pyarrow.dataset.dataset("tests/store", filesystem=bucket).get_fragments()))


def main(program: str, folder: str, *build_flags: str) -> None:
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    pa.set_io_thread_count(PEER_THREADS)
    upload = bucket_at(os.environ["POINTSIEVE_S3_ENDPOINT"])
    pyarrow.fs.copy_files(f"{folder}/points.csv", "tests/points.csv", destination_filesystem=upload)
    proxy = Proxy()
    endpoint = f"http://127.0.0.1:{proxy.server_address[1]}"
    keys = {"AWS_ACCESS_KEY_ID": "dummy-key", "AWS_SECRET_ACCESS_KEY": "dummy-secret", "AWS_ENDPOINT_URL": endpoint}

    def run(*arguments: str) -> tuple[int, int]:
        proxy.methods, proxy.replies = [], []
        subprocess.run([program, *arguments, "--quiet"], env=keys, check=True)
        return len(proxy.methods), sum(proxy.replies)

    def measure(title: str, work: Callable[..., object], *arguments: object) -> None:
        os.sync()
        proxy.methods, proxy.replies = [], []
        start = time.perf_counter()
        work(*arguments)
        seconds = time.perf_counter() - start
        print(f"{title}: {seconds:.3f} s, {dict(Counter(proxy.methods))}, {sum(proxy.replies):,} bytes", flush=True)

    proxy.delay, bucket = DELAY_SECONDS, bucket_at(endpoint)
    measure("build", run, "build", "s3://tests/points.csv", "-o", "s3://tests/store", *build_flags)
    measure("  pyarrow", read_csv, bucket)
    with tempfile.TemporaryDirectory() as scratch:
        for turn, label in enumerate(["10000", "1", "100"] * 3):
            zips = f"{folder}/zips-{label}.parquet"
            query = ["query", "s3://tests/store", "--polygons", zips, "--id", "zip", "--no-geometry"]
            measure(label, run, *query, "-o", f"{scratch}/{turn}.parquet")
            measure("  pyarrow", read_near, bucket, zips)
        proxy.delay = 0
        ids = pq.read_table(zips)["zip"].to_pylist()
        each = [run(*query, "--only", one, "-o", f"{scratch}/one.csv") for one in ids]
    print("each of those 100 alone, as (requests, ZIPs):", sorted(Counter(requests for requests, _ in each).items()))
    print(f"median {statistics.median(size for _, size in each):,} bytes, at most {max(size for _, size in each):,}")


if __name__ == "__main__":
    main(*sys.argv[1:])
