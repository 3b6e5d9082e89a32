"""Drives the live map in Chromium, and holds its numbers against the command's."""

import contextlib
import http.client
import http.server
import io
import json
import math
import os
import re
import shutil
import socket
import subprocess
import threading
import time
from urllib.parse import parse_qs, urlencode, urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect, sync_playwright
from support import BINARY, SAMPLE, run

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium")
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]
AREAS = ("--polygons", SAMPLE / "zones.geojson", "--id", "zone")
MARKUP = "<img src=x onerror=alert(1)>'\""
ROWS = 30_000
expect.set_options(timeout=30_000)


def pings(seed, rows):
    """Twenty devices that each linger and move on, for three days; a lone fix; and a stray."""
    rng = np.random.default_rng(seed)
    steps = rng.normal(0, 0.004, (20, rows // 20, 2)) * (rng.random((20, rows // 20, 1)) < 0.08)
    lon, lat = (steps.cumsum(axis=1) + [-71.27, 42.46]).reshape(-1, 2).round(6).T
    seconds = np.tile(np.arange(rows // 20) * 170, 20) + 1_709_251_200
    devices = np.repeat([MARKUP, *(f"d{n}" for n in range(19))], rows // 20)
    lon[0], lat[0], lon[-1], lat[-1], seconds[-1] = -71.05, 42.6, 100, 10, 0
    times = pa.array(seconds, pa.timestamp("s", "UTC"))
    return pa.table({"device": devices, "time": times, "lon": lon, "lat": lat, "speed": rng.integers(0, 50, rows)})


@contextlib.contextmanager
def serving(*arguments):
    with subprocess.Popen([BINARY, "serve", "--no-open", *map(str, arguments)], stdout=subprocess.PIPE) as process:
        try:
            yield process.stdout.readline().decode().strip(), process
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("it's served")
    pq.write_table(pings(1, ROWS), folder / "pings.parquet")
    run("build", folder / "pings.parquet", "-o", folder / "store")
    return folder / "store"


@pytest.fixture(scope="module")
def url(store):
    with serving(store, *AREAS) as (url, _):
        yield url


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH, or in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def page(browser):
    """It must raise no error, break no policy, and call no other host."""
    options = {"has_touch": True, "permissions": ["clipboard-read", "clipboard-write"]}
    with browser.new_context(viewport={"width": 1280, "height": 800}, **options) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda message: "Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: urlsplit(request.url).hostname == "127.0.0.1" or faults.append(request))
        yield page
        assert not faults


def settled(page, state="exact"):
    expect(page.locator("#status")).to_have_attribute("data-state", state)


def visit(page, url, **state):
    page.goto(f"{url}&{urlencode(state)}")
    settled(page)


def state_of(page):
    return {name: value for name, [value] in parse_qs(urlsplit(page.url).query).items()}


def enter(page, label, text):
    page.get_by_label(label).first.fill(text)
    page.keyboard.press("Enter")


def assert_counts(page, store, *flags):
    lines = run("query", store, "--agg", "distinct(device)", *flags).stdout.decode().split()
    count, devices = map(int, lines[1].split(",")[-2:])
    expect(page.locator("#count")).to_have_text(f"{count:,}")
    expect(page.locator("#devices")).to_have_text(f"{devices:,}")
    return count


def bars(page, chart):
    settled(page)
    titles = page.locator(f"{chart} rect title").all_text_contents()
    counts = {title.rsplit(": ", 1)[0]: int(title.split()[-2].replace(",", "")) for title in titles}
    return {label: count for label, count in counts.items() if count}


def hours(store, *flags):
    lines = run("query", store, "--count", "--by", "hour(time)", "--where", "time > 2000-01-01", *flags).stdout.decode()
    return {line.split(",")[-2][:16].replace("T", " "): int(line.split(",")[-1]) for line in lines.split()[1:]}


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def middle(page):
    box = page.locator("#map").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_it_opens_on_the_data_and_moves_by_mouse_touch_and_keyboard(page, url, store):
    def view_after(action):
        before = page.url
        action()
        expect(page).not_to_have_url(before)
        return [float(number) for number in state_of(page)["map"].split(",")]

    def pinch():
        touch = page.context.new_cdp_session(page)
        for kind, reach in [("touchStart", 40), ("touchMove", 60), ("touchMove", 80), ("touchEnd", 0)]:
            points = [{"x": x + side * reach, "y": y, "id": side + 1} for side in (-1, 1) if reach]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    visit(page, url)
    assert assert_counts(page, store) == ROWS
    expect(page.locator("#legend")).to_contain_text("Points in a pixel")
    x, y = middle(page)
    scale = page.locator("#scale").text_content()
    zoom, lon, lat = view_after(lambda: drag(page, (x, y), (x + 60, y)))
    assert 10 < zoom < 14 and -71.4 < lon < -71.2 and 42.4 < lat < 42.55
    assert view_after(lambda: page.keyboard.press("ArrowRight"))[1] > lon
    assert view_after(lambda: page.keyboard.press("+"))[0] == zoom + 1
    assert view_after(lambda: page.mouse.wheel(0, -200))[0] == zoom + 2
    assert view_after(pinch)[0] == pytest.approx(zoom + 3, abs=0.02)
    expect(page.locator("#scale")).not_to_have_text(scale)
    assert view_after(page.go_back)[0] == zoom + 2
    page.reload()
    assert view_after(page.get_by_label("Zoom out").click)[0] == zoom + 1


def test_everything_follows_the_brush_the_zone_and_the_condition(page, url, store):
    visit(page, url)
    assert bars(page, "#histogram") == hours(store)
    expect(page.locator("#histogram")).to_contain_text("1 stray not shown")
    enter(page, "Time zone", "Asia/Kolkata")
    enter(page, "Condition", "speed > 20")
    flags = ["--where", "speed > 20", "--timezone", "Asia/Kolkata"]
    whole = assert_counts(page, store, *flags)
    assert bars(page, "#histogram") == hours(store, *flags)
    box = page.locator("#histogram svg").bounding_box()
    with page.expect_request(re.compile(r"/tiles/.*where=speed.*from=")):
        drag(page, *[(box["x"] + share * box["width"], box["y"] + 30) for share in (0.3, 0.5)])
    period = f"time >= {state_of(page)['from']} and time < {state_of(page)['before']}"
    assert 0.15 < assert_counts(page, store, *flags, "--where", period) / whole < 0.25
    assert page.locator("#histogram rect:not(.outside)").count() == len(hours(store, *flags, "--where", period))
    for wrong, phrase in [("sped > 3", "sped"), ("device in @/etc/passwd", "can name no file")]:
        enter(page, "Condition", wrong)
        expect(page.locator("#where-error")).to_contain_text(phrase)
    page.go_back()
    assert assert_counts(page, store, *flags) == whole
    enter(page, "Condition", "speed > 99")
    settled(page, "empty")


@pytest.mark.parametrize("tool", ["Polygon", "Box", "Circle"])
def test_a_drawn_shape_has_the_rows_of_its_command_and_of_its_downloads(page, url, store, tool):
    visit(page, url, where="speed != 7")
    x, y = middle(page)
    page.get_by_role("button", name=tool).click()
    if tool == "Polygon":
        for across, down in [(-90, -70), (110, -50), (10, 0), (30, 120), (-90, -70)]:
            page.mouse.click(x + across, y + down)
    else:
        drag(page, (x - 30, y - 40), (x + 70, y + 60))
    expect(page.locator("#command")).to_have_value(re.compile("--bbox|--polygons"))
    page.get_by_role("button", name="Copy").click()
    command = page.evaluate("navigator.clipboard.readText()")
    environment = {"PATH": f"{BINARY.parent}:/usr/bin:/bin"}
    rows = subprocess.run(command, shell=True, env=environment, capture_output=True, check=True).stdout
    count = rows.count(b"\n") - 1
    expect(page.locator("#count")).to_have_text(f"{count:,}")
    assert 100 < count < 0.8 * ROWS and sum(bars(page, "#chosen-chart").values()) == count
    files = {}
    for name in ("CSV", "Parquet", "GeoJSON"):
        with page.expect_download() as download:
            page.get_by_role("link", name=name).click()
        files[name] = download.value.path().read_bytes()
    assert files["CSV"] == rows
    assert len(pq.read_table(io.BytesIO(files["Parquet"]))) == len(json.loads(files["GeoJSON"])["features"]) == count


def test_areas_are_found_clicked_and_coloured(page, url, store):
    visit(page, url)
    enter(page, "Find an area", "nowhere")
    expect(page.locator("#find-error")).to_contain_text("no area")
    enter(page, "Find an area", "02421")
    assert assert_counts(page, store, *AREAS, "--only", "02421") > 0
    assert bars(page, "#chosen-chart") == hours(store, *AREAS, "--only", "02421")
    visit(page, url, map="13,-71.305,42.5")
    page.touchscreen.tap(*middle(page))
    expect(page.locator("#chosen-title")).to_have_text("zone 01730")
    assert_counts(page, store, *AREAS, "--only", "01730")
    enter(page, "Colour the areas", "max(speed * 2)")
    expect(page.locator("#legend-ticks span").last).to_have_text("98")
    enter(page, "Colour the areas", "max(device)")
    expect(page.locator("#agg-error")).to_contain_text("need numbers")


def test_a_fix_shows_its_row_as_text_and_leads_to_its_track_and_stays(page, url, store):
    visit(page, url, map="16,-71.05,42.6")
    page.locator("#map").press("Enter")
    expect(page.locator("#fix-row td").first).to_have_text(MARKUP)
    expect(page.locator("#fix-row")).to_contain_text("2024-03-01T00:00:00Z")
    page.get_by_role("button", name="Show track and stays").click()
    stays = int(run("stays", store, "--where", "device like '<%'", "--count").stdout)
    expect(page.locator("#track-note")).to_have_text(f"{ROWS // 20:,} fixes, {stays} stays")
    assert stays > 5 and page.locator("#stays tr").count() == stays + 1 and page.locator("img").count() == 0
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


class Basemap(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(f"{self.path} {self.headers}")
        self.send_error(404)


def test_it_sees_new_commits_calls_a_basemap_without_the_token_and_says_when_it_is_cut_off(page, tmp_path):
    basemap = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Basemap)
    basemap.asked = []
    threading.Thread(target=basemap.serve_forever, daemon=True).start()
    for seed in (1, 2):
        pq.write_table(pings(seed, 200), tmp_path / f"{seed}.parquet")
    run("build", tmp_path / "1.parquet", "-o", store := tmp_path / "store")
    with serving(store, "--basemap", f"http://127.0.0.1:{basemap.server_port}/{{z}}/{{x}}/{{y}}.png") as (url, _):
        visit(page, url)
        run("build", tmp_path / "2.parquet", "-o", store, "--append")
        assert assert_counts(page, store) == 400
    settled(page, "cut-off")
    basemap.shutdown()
    assert basemap.asked and not any("token" in asked for asked in basemap.asked)


def get(url, path, method="GET", **headers):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc)
    connection.request(method, path.replace("TOKEN", parts.query), headers=headers)
    return connection.getresponse()


def test_it_answers_only_whoever_has_the_url(url):
    for path in ("/", "/tiles/0/0/0.png", "/api/store", "/download/csv"):
        assert get(url, f"{path}?TOKEN").status == 200
        assert {get(url, path + query).status for query in ("", "?token=", "?TOKEN0", f"?token={'0' * 32}")} == {403}
        assert get(url, f"{path}?TOKEN", Host="127.0.0.1.example.org").status == 403
        assert get(url, f"{path}?TOKEN", "POST").status == 405
    assert "default-src 'none'" in get(url, "/?TOKEN").headers["Content-Security-Policy"]
    assert get(url, f"/api/count?TOKEN&where={'x' * 20_000}").status == 414
    assert {get(url, path).status for path in ("/page/..%2F..%2Fmod.rs", "/tiles/1/2/0.png?TOKEN")} == {404}
    for name, text in [("where", f"device in @{__file__}"), ("agg", f"count(device in @{__file__})")]:
        assert b"can name no file" in get(url, f"/api/choropleth?TOKEN&{urlencode({name: text})}").read()


def test_a_tile_has_the_rows_of_its_box_also_from_a_bucket(store, monkeypatch):
    if endpoint := os.environ.get("POINTSIEVE_S3_ENDPOINT"):
        keys = {"AWS_ACCESS_KEY_ID": "dummy-key", "AWS_SECRET_ACCESS_KEY": "dummy-secret", "AWS_ENDPOINT_URL": endpoint}
        for name, value in keys.items():
            monkeypatch.setenv(name, value)
        run("build", store, "-o", store := f"s3://tests/served-{time.time_ns()}")
    with serving(store) as (url, _):
        for z, x, y in [(0, 0, 0), (11, 618, 756), (13, 2474, 3026)]:
            west, east = (column / 2**z * 360 - 180 for column in (x, x + 1))
            north, south = (math.degrees(math.atan(math.sinh(math.pi * (1 - 2 * row / 2**z)))) for row in (y, y + 1))
            rows = int(run("query", store, "--bbox", f"{west},{south},{east},{north}", "--count").stdout)
            tile = get(url, f"/tiles/{z}/{x}/{y}.png?TOKEN")
            assert (tile.headers["x-exact"], int(tile.headers["x-rows"]), tile.read(4)) == ("true", rows, b"\x89PNG")
            assert rows > 0


def test_work_that_its_client_has_left_is_stopped(tmp_path):
    rng = np.random.default_rng(1)
    pq.write_table(pa.table({"lon": rng.random(400_000), "lat": rng.random(400_000)}), tmp_path / "in.parquet")
    run("build", tmp_path / "in.parquet", "-o", tmp_path / "store", "--partition-rows", 200)
    slow = urlencode({"where": " + ".join(f"distance(lon, lat, {n}, 9)" for n in range(300)) + " > 0"})
    with serving(tmp_path / "store") as (url, _):
        parts = urlsplit(url)
        for _ in range(2):
            with socket.create_connection((parts.hostname, parts.port)) as client:
                client.sendall(f"GET /api/count?{parts.query}&{slow} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
                time.sleep(0.3)
        # It needs the turn of one of those, which would hold it for many minutes.
        assert json.load(get(url, "/api/count?TOKEN"))["rows"] == [["400000"]]
