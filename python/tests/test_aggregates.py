"""Aggregates, visits and flows from a store, raw points and Dask; and a store as a source of Polars."""

import datetime
import zoneinfo

import numpy as np
import pandas as pd
import pointsieve
import pointsieve.dask
import polars as pl
import pytest
from polars.testing import assert_frame_equal


@pytest.fixture(scope="module")
def pings(points):
    rng = np.random.default_rng(1)
    time = pd.Timestamp("2024-03-09", tz="UTC") + pd.to_timedelta(points.n * 5, unit="s")
    speed = np.where(points.n % 50 == 0, np.nan, rng.normal(10, 5, len(points)))
    frame = points.assign(time=time, clock=time.dt.tz_localize(None), ok=points.n % 3 == 0, car=points.n % 40)
    return pl.from_pandas(frame).with_columns(speed=pl.Series(speed), day=pl.col("time").dt.date())


@pytest.fixture(scope="module")
def timed(pings, tmp_path_factory):
    return pointsieve.build(pings, tmp_path_factory.mktemp("timed"), partition_rows=5_000, time="time")


def test_a_store_and_raw_points_give_what_pandas_does(pings, timed, zones, joined):
    hits = pings.to_pandas().merge(pd.DataFrame(joined, columns=["n", "zone"]))
    expected = hits.groupby(["zone", hits.time.dt.tz_convert("America/New_York").dt.date]).code.agg(["size", "nunique"])
    options = {
        "id": "zone",
        "by": "day(time)",
        "agg": "distinct(code)",
        "timezone": zoneinfo.ZoneInfo("America/New_York"),
    }
    for ask in (timed.count, timed.query, pointsieve.scan(pings).count):
        assert ask(zones, **options).to_pandas().values.tolist() == expected.reset_index().values.tolist()
    assert timed.count() == len(pings) and len(timed.query(limit=3).to_arrow()) == 3


def test_a_count_opens_as_a_map(timed, zones):
    counts = timed.count(zones, id="zone", polygon_geometry=True).to_geopandas()
    assert counts.crs == "OGC:CRS84"
    assert (
        counts.set_index("zone")
        .sort_index()
        .geom_equals(zones.dissolve("zone").set_crs("OGC:CRS84", allow_override=True))
        .all()
    )
    cells = timed.count(by="h3(6)", polygon_geometry=True, order_by="count desc", limit=1).to_geopandas()
    assert timed.count(cells) == pytest.approx(cells["count"][0], rel=0.01)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("count", {}),
        (
            "count",
            {"by": "hour_of_day(time)", "agg": ["distinct(code)", "sum(lat)", "min(time)"], "suppress_below": 90},
        ),
        ("query", {"agg": "mean(lon)", "order_by": "count desc", "limit": 2}),
        ("visits", {"device": "car", "gap": datetime.timedelta(minutes=10), "min_duration": "1s"}),
        ("flows", {"device": "car", "time": "clock", "by": "day(time)"}),
        ("steps", {"device": "car", "columns": ["time", "meters"], "max_speed": "900km/h"}),
        ("stays", {"device": "car", "radius": "5km", "min_duration": "0s", "count": True}),
        ("trips", {"device": "car", "while_": "ok = true"}),
    ],
)
def test_dask_merges_exactly(kind, options, pings, timed, zones):
    expected = getattr(timed, kind)(zones, id="zone", **options).to_pandas()
    assert len(expected) > 1
    raw = getattr(pointsieve.scan(pings), kind)(zones, id="zone", **options)
    pd.testing.assert_frame_equal(raw.to_pandas(), expected, check_exact=True)
    lazy = getattr(pointsieve.dask, kind)(timed, zones, id="zone", **options)
    pd.testing.assert_frame_equal(
        lazy.compute(scheduler="sync"), expected.astype(lazy.dtypes.to_dict()), check_exact=True
    )


NOON = datetime.datetime(2024, 3, 10, 12)
PUSHED = [
    pl.col("n") < 700,
    (pl.lit(59_000) <= pl.col("n")) | ~pl.col("ok"),
    pl.col("speed") > 20,
    pl.col("speed").is_between(1, 2, closed="left") & (pl.col("n") % 2 == 0),
    pl.col("code").is_in(["00008", 'a "b"']) | pl.col("lon").is_null(),
    pl.col("code") >= "01990",
    pl.col("time") > NOON.replace(tzinfo=zoneinfo.ZoneInfo("Asia/Tokyo")),
    pl.col("clock") == NOON,
    pl.col("day") != NOON.date(),
]
LEFT_TO_POLARS = [(pl.col("n") < 700) | (pl.col("n") % 2 == 0), pl.col("zone") == "01730", pl.col("n") > pl.col("car")]


@pytest.fixture
def scans(monkeypatch):
    """The results that Polars asks for."""
    asked, init = [], pointsieve.Result.__init__
    monkeypatch.setattr(pointsieve.Result, "__init__", lambda self, answer: asked.append(self) or init(self, answer))
    return asked


@pytest.mark.parametrize("number", range(len(PUSHED + LEFT_TO_POLARS)))
def test_polars_filters_and_columns_reach_the_scan(number, timed, zones, scans):
    test = (PUSHED + LEFT_TO_POLARS)[number]
    # A condition on clocks with no zone can only be in UTC.
    zone = "UTC" if test.meta.root_names() == ["clock"] else "Asia/Tokyo"
    options = {"id": "zone", "keep_unmatched": True, "where": "car != 7", "timezone": zone}
    whole = pl.DataFrame(timed.query(zones, **options))
    found = timed.to_polars(zones, **options).filter(test).select("zone", "n").collect()
    assert_frame_equal(found, whole.filter(test).select("zone", "n"))
    assert len(found) > 0 and "lat" not in scans[-1].schema.names
    assert (scans[-1].stats["rows"] < len(whole)) == (number < len(PUSHED))


def test_a_polars_limit_reaches_the_scan_and_keeps_its_place(timed, scans):
    whole, frame = pl.DataFrame(timed.query()), timed.to_polars()
    assert_frame_equal(frame.head(9).collect(), whole.head(9))
    assert scans[-1].stats["rows_scanned"] <= 5_000
    assert_frame_equal(frame.head(9).filter("ok").collect(), whole.head(9).filter("ok"))
    assert_frame_equal(frame.filter("ok").head(9).collect(), whole.filter("ok").head(9))
    assert frame.select(pl.len()).collect().item() == len(whole)
