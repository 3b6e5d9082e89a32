"""Random questions about traces give what the manual's definitions do, followed one fix at a time."""

import itertools
import math
import random
import re
import subprocess
from collections import Counter, defaultdict, namedtuple
from functools import cache

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import pytest
import shapely
from support import BINARY, SAMPLE, run, table_of

Fix = namedtuple("Fix", "time x y busy")
# West, south, east and north, beside the antimeridian. "b" overlaps "c", and they are not in the order of their names.
AREAS = {
    "c": (179.99, 60, 180, 60.004),
    "a": (-180, 60, -179.99, 60.008),
    "b": (179.985, 60.003, 179.996, 60.008),
    "d": (179.985, 59.99, 180, 59.999),
}
EARTH = pyproj.Geod(ellps="WGS84")
SOURCES = ["fixes.parquet", "small-blocks", "appended"]


def traces():
    rng, all = random.Random(1), {}
    # The first has more fixes than are merged at once.
    for device, count in [("long", 36_000), *((f"short-{number}", 1 + 150 * number) for number in range(6))]:
        time, x, y, busy, fixes = 0, 180.0, 60.003, False, []
        for _ in range(count):
            time += rng.choices([0, 60, 120, 300, 1800, 1860], [1, 10, 5, 2, 0.3, 0.3])[0]
            step = rng.choices([0, 0.0003, 0.004], [1, 6, 2])[0]
            x, y = x + rng.gauss((180 - x) * step * 60, step), y + rng.gauss((60 - y) * step * 60, step / 2)
            jump, busy = rng.choices([0, 0.3, 5], [60, 1, 1])[0], busy != (rng.random() < 0.2)
            fixes.append(Fix(time, round((x + 180) % 360 - 180, 6), round(y + jump, 6), busy))
        all[device] = sorted(fixes)
    return all


TRACES = traces()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traces")
    rows = [(device, *fix) for device, fixes in TRACES.items() for fix in fixes]
    rows += [(None, 60, 179.995, 60.001, True), ("long", None, 179.995, 60.001, True), ("long", 60, None, 60, True)]
    random.Random(2).shuffle(rows)
    device, time, *others = zip(*rows, strict=True)
    columns = [device, pa.array(time, pa.timestamp("s", "UTC")), *others]
    table = pa.table(dict(zip(["device", "time", "lon", "lat", "busy"], columns, strict=True)))
    pq.write_table(table, folder / "fixes.parquet", row_group_size=5000)
    run("build", folder / "fixes.parquet", "-o", folder / "small-blocks", "--block-rows=90", "--partition-rows=4000")
    for start in range(0, len(table), 15_000):
        pq.write_table(table.slice(start, 15_000), folder / f"{start}.parquet")
        run("build", folder / f"{start}.parquet", "-o", folder / "appended", "--append", "--force")
    shapes = "".join(f"{id};{shapely.box(*box).wkt}\n" for id, box in AREAS.items())
    (folder / "areas.csv").write_text("id;wkt\n" + shapes)
    return folder


def metres(a, b):
    x, y, other_x, other_y = map(math.radians, (a.x, a.y, b.x, b.y))
    square = math.sin((other_y - y) / 2) ** 2 + math.cos(y) * math.cos(other_y) * math.sin((other_x - x) / 2) ** 2
    return 2 * 6_371_000 * math.asin(math.sqrt(square))


@cache
def areas_at(x, y):
    return [id for id, (west, south, east, north) in AREAS.items() if west <= x <= east and south <= y <= north]


@cache
def metres_outside(id, x, y):
    west, south, east, north = AREAS[id]
    turned = x + 360 * round((west - x) / 360)
    return EARTH.inv(x, y, min(max(turned, west), east), min(max(y, south), north))[2]


def runs(fixes, goes_on):
    all = []
    for fix in fixes:
        if not (all and goes_on(all[-1], fix)):
            all.append([])
        all[-1].append(fix)
    return all


def span(fixes):
    return fixes[0].time, fixes[-1].time, len(fixes), fixes[-1].time - fixes[0].time


class Question:
    def __init__(self, seed, folder):
        self.rng, self.seed, self.folder = random.Random(seed), seed, folder
        self.gap, self.least = self.rng.choice([120, 1800]), self.rng.choice([0, 300])
        speed = [None, 60, None, 8][seed % 4]
        self.flags = [f"--gap={self.gap}s", *[f"--max-speed={speed}m/s"] * bool(speed)]
        self.areas = ["--polygons", folder / "areas.csv", "--id=id"]
        self.traces = {device: fixes[:1] for device, fixes in TRACES.items()}
        for device, kept in self.traces.items():
            for fix in TRACES[device][1:]:
                if not speed or metres(kept[-1], fix) <= speed * (fix.time - kept[-1].time):
                    kept.append(fix)

    def check(self, command, flags, expected):
        memory = ["1MiB", "40MiB"][self.seed % 2]
        line = [command, self.folder / SOURCES[self.seed % 3], *self.flags, *flags, f"--memory={memory}"]
        done = run(*line, "--format=arrow", "--no-geometry")
        assert b"left out 2 rows" in done.stderr
        table = table_of(done)
        assert len(table) == len(expected) > 0, line
        for name, ours, theirs in zip(table.column_names, table.columns, zip(*expected, strict=True), strict=True):
            if pa.types.is_timestamp(ours.type):
                ours = ours.cast(pa.timestamp("s", "UTC")).cast("int64")
            if pa.types.is_floating(ours.type):
                np.testing.assert_allclose(ours.to_numpy(), np.array(theirs, float), 1e-11, 1e-7, err_msg=name)
            else:
                assert tuple(ours.to_pylist()) == theirs, (name, line)

    def stays(self, fixes, radius):
        """As the places of their fixes."""

        def goes_on(run, next):
            return fixes[next].time - fixes[run[-1]].time <= self.gap and metres(fixes[run[0]], fixes[next]) < radius

        return [
            run for run in runs(range(len(fixes)), goes_on) if fixes[run[-1]].time - fixes[run[0]].time >= self.least
        ]

    def visits(self, fixes, margin, most_areas):
        """Each as its area and the places of its fixes."""
        for id in AREAS:

            def goes_on(run, next, id=id):
                last, hit = fixes[run[-1]], fixes[next]
                between = (fix for fix in fixes[run[-1] : next] if last.time < fix.time < hit.time)
                reached = (fix for fix in between if metres(last, fix) <= self.gap * 100 / 3.6)
                return hit.time - last.time <= self.gap and all(
                    metres_outside(id, fix.x, fix.y) <= margin for fix in reached
                )

            hits = [place for place, fix in enumerate(fixes) if id in areas_at(fix.x, fix.y)[:most_areas]]
            yield from (
                (id, run) for run in runs(hits, goes_on) if fixes[run[-1]].time - fixes[run[0]].time >= self.least
            )


@pytest.mark.parametrize("seed", range(4))
def test_steps(seed, folder):
    question, expected = Question(seed, folder), []
    for device, fixes in question.traces.items():
        for before, fix in zip([None, *fixes], fixes, strict=False):
            step = (None, None, None)
            if before and (seconds := fix.time - before.time) <= question.gap:
                step = (seconds, metres(before, fix), metres(before, fix) / seconds * 3.6 if seconds else None)
            tags = [(id,) for id in areas_at(fix.x, fix.y)] if seed % 2 else [()]
            expected += [(device, *fix, *step, *tag) for tag in tags]
    question.check("steps", question.areas * (seed % 2), expected)


@pytest.mark.parametrize("seed", range(4))
def test_stays(seed, folder):
    question, expected, radius = Question(seed, folder), [], [100, 30][seed % 2]
    for device, fixes in question.traces.items():
        for run_ in question.stays(fixes, radius):
            own = fixes[run_[0] : run_[-1] + 1]
            x = sum(fix.x + 360 * round((own[0].x - fix.x) / 360) for fix in own) / len(own)
            centre = (x - 360 * round(x / 360) if abs(x) > 180 else x, sum(fix.y for fix in own) / len(own))
            expected.append((device, *span(own), *centre))
    question.check("stays", [f"--radius={radius}m", f"--min-duration={question.least}s"], expected)


@pytest.mark.parametrize("seed", range(6))
def test_trips(seed, folder):
    question, expected, is_paid = Question(seed, folder), [], seed % 2
    for device, fixes in question.traces.items():
        if is_paid:
            parts = runs(fixes, lambda run, fix: run[-1].busy and fix.busy and fix.time - run[-1].time <= question.gap)
            trips = [part for part in parts if part[0].busy]
        else:
            trips = [fixes[one[-1] : next[0] + 1] for one, next in itertools.pairwise(question.stays(fixes, 100))]
        for trip in trips:
            ends = [(areas_at(end.x, end.y) or [None])[0] for end in (trip[0], trip[-1])]
            length = sum(itertools.starmap(metres, itertools.pairwise(trip)))
            expected += [(device, *span(trip), length, *trip[0][1:3], *trip[-1][1:3], *ends)] * any(ends)
    flag = "--while=busy = true" if is_paid else f"--min-duration={question.least}s"
    question.check("trips", [flag, *question.areas], expected)


@pytest.mark.parametrize("seed", range(8))
def test_visits(seed, folder):
    question, margin = Question(seed, folder), [0, 50, 0, 300][seed // 2]
    expected = sorted(
        (id, device, *span([fixes[place] for place in run]))
        for device, fixes in question.traces.items()
        for id, run in question.visits(fixes, margin, None)
    )
    question.check("visits", [*question.areas, f"--margin={margin}m", f"--min-duration={question.least}s"], expected)


def test_with_no_margin_no_device_is_in_two_places_at_once(folder):
    # Fixes that share a time cannot be told apart, and a speed limit drops them.
    flags = ["--polygons", folder / "areas.csv", "--id=id", "--only=a,c,d", "--margin=0m", "--max-speed=10000m/s"]
    visits = table_of(run("visits", folder / "appended", *flags, "--order-by=device,arrived", "--format=arrow"))
    pairs = [pair for pair in itertools.pairwise(visits.to_pylist()) if pair[0]["device"] == pair[1]["device"]]
    assert len(pairs) > 1000 and all(one["departed"] <= next["arrived"] for one, next in pairs)


@pytest.mark.parametrize("seed", range(6))
def test_flows(seed, folder):
    question, moves = Question(seed, folder), defaultdict(Counter)
    longest = question.gap if seed % 2 else math.inf
    if not seed % 2:
        question.gap, question.flags = 1800, question.flags[1:]
    for device, fixes in question.traces.items():
        visits = sorted(question.visits(fixes, 50, 1), key=lambda visit: visit[1])
        for (origin, one), (destination, next) in itertools.pairwise(visits):
            if origin != destination and fixes[next[0]].time - fixes[one[-1]].time <= longest:
                moves[origin, destination, fixes[one[-1]].busy][device] += 1
    expected = [(*key, devices.total(), len(devices)) for key, devices in sorted(moves.items())]
    question.check("flows", [*question.areas, "--by=busy", f"--min-duration={question.least}s"], expected)


def test_the_manual_s_recipes(tmp_path):
    # Six cabs sleep in the first ZIP, ride to the mall in the second, and wait there. Two go on to the park.
    day = [("07:00", 0, 0), ("14:00", 0, 1), ("14:10", 0.01, 1), ("14:30", 0.01, 0), ("14:40", 0.015, 0)]
    rows = [f"{cab},2024-03-04T{at}Z,{x},0,{busy}\n" for cab in range(6) for at, x, busy in day[: 4 + (cab < 2)]]
    (tmp_path / "cabs.csv").write_text("device,time,lon,lat,busy\n" + "".join(rows))
    (tmp_path / "residents.csv").write_text("zip,residents\n01,4000\n02,500\n")
    zips = [shapely.box(-1, -1, 0.005, 1), shapely.box(0.005, -1, 1, 1)]
    gpd.GeoDataFrame({"zip": ["01", "02"]}, geometry=zips, crs=4326).to_parquet(tmp_path / "zcta.parquet")
    sites = [shapely.Point(x, 0).buffer(0.001) for x in (0.01, 0.015)]
    gpd.GeoDataFrame({"site": ["mall", "park"]}, geometry=sites, crs=4326).to_file(tmp_path / "sites.geojson")
    run("build", tmp_path / "cabs.csv", "-o", tmp_path / "store")

    def answer(recipe):
        path = {"PATH": str(BINARY.resolve().parent)}
        printed = subprocess.check_output(["/bin/sh", "-ec", recipe], cwd=tmp_path, env=path, text=True)
        return re.sub(r"(\.\d\d)\d+", r"\1", " ".join(printed.split()[1:]))

    manual = (SAMPLE.parent / "docs/traces.md").read_text().split("## Recipes")[1]
    assert [answer(recipe) for recipe in re.findall(r"```sh\n(.*?)```", manual, re.DOTALL)] == [
        "01,9,6",
        "01,02,6,600",
        "mall,2024-W10,6,1200",
        "01,12, 02,14,7.78",
        "mall,01,6,6",
        "0,2,2 1,2,2",
        "01,4000,12,3 02,500,6,12",
    ]
