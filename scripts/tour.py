"""Times the live map: its first view in Chromium, its tiles over a tour of all zooms, and ten clients' memory.

    python scripts/tour.py POINTSIEVE STORE [FROM BEFORE]

The tour zooms from the world to five of the store's own points, and asks for the twelve tiles around each at every zoom, as
the page first does. With a period, it does so again under that brush. A tile counts once, so none comes from a cache.
"""

import contextlib
import json
import math
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
from playwright.sync_api import sync_playwright

MEMORY_MIB = 256
fetch = build_opener(ProxyHandler({})).open


@contextlib.contextmanager
def serving(*command: str) -> Iterator[tuple[str, int]]:
    with subprocess.Popen([*command, "--no-open", "--quiet"], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(iter(server.stdout or ())).strip(), server.pid
        finally:
            server.terminate()


def tour(places: list[tuple[float, float]]) -> list[str]:
    tiles = {}
    for lon, lat in places:
        for zoom in range(19):
            x = int((lon / 360 + 0.5) * 2**zoom)
            y = int((0.5 - math.asinh(math.tan(math.radians(lat))) / 2 / math.pi) * 2**zoom)
            near = [(x + across, y + down) for across in range(-2, 2) for down in range(-1, 2)]
            tiles.update({f"{zoom}/{x}/{y}": None for x, y in near if 0 <= min(x, y) and max(x, y) < 2**zoom})
    return list(tiles)


def timed(url: str, path: str, more: str = "") -> tuple[float, bool]:
    start = time.perf_counter()
    with fetch(url.replace("/?", f"/{path}?") + more) as reply:
        reply.read()
        return 1000 * (time.perf_counter() - start), reply.headers["x-exact"] == "true"


def first_view(command: list[str]) -> None:
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline).new_page()
        start = time.perf_counter()
        with serving(*command) as (url, _):
            page.goto(url, wait_until="commit")
            for title, states in [("first view", "estimate|exact"), ("exact view", "exact")]:
                ready = f"() => /{states}/.test(document.getElementById('status')?.dataset.state)"
                page.wait_for_function(ready, polling=10, timeout=0)
                print(f"{title}: {time.perf_counter() - start:.2f} s")


def main(program: str, store: str, *period: str) -> None:
    def output(*arguments: str) -> str:
        return subprocess.run([program, *arguments, "-q"], check=True, capture_output=True, text=True).stdout

    command = [program, "serve", store]
    first_view(command)
    info = json.loads(output("info", store, "--files", "--json"))
    first_row = ["--columns", f"{info['longitude']},{info['latitude']}", "--limit", "1"]
    files = info["files"][:: max(len(info["files"]) // 5, 1)][:5]
    places = [np.array(output("query", file, *first_row).split()[1].split(","), float) for file in files]
    tiles = [f"tiles/{tile}.png" for tile in tour([(lon, lat) for lon, lat in places])]
    brushes = ["", "&from={}&before={}".format(*period)] if period else [""]
    with serving(*command) as (url, _):
        for brush in brushes:
            times, exact = zip(*(timed(url, tile, brush) for tile in tiles), strict=True)
            median, high, most = np.percentile(times, [50, 95, 100])
            shape = f"median {median:.0f} ms, 95th percentile {high:.0f}, most {most:.0f}; {np.mean(exact):.0%} exact"
            print(f"{len(tiles)} tiles{' under the brush' if brush else ''}: {shape}")
    with serving(*command, "--memory", f"{MEMORY_MIB}MiB") as (url, pid), ThreadPoolExecutor(10) as clients:

        def client(number: int) -> None:
            for path in ["api/count", *(["api/times"] if period else []), *tiles[number::10]]:
                timed(url, path, brushes[number % len(brushes)] + ("&exact=1" if number < 2 else ""))

        list(clients.map(client, range(10)))
        peak = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024
        print(f"ten clients: {peak} MiB at the peak, with --memory {MEMORY_MIB}MiB")


if __name__ == "__main__":
    main(*sys.argv[1:])
