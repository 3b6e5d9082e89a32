"""Workbooks, GeoPackages and SVG maps, as other programs read them."""

import datetime
import subprocess
from decimal import Decimal
from xml.etree import ElementTree

import geopandas
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
from osgeo_utils.samples import validate_gpkg
from support import BINARY, SAMPLE, run

AREAS = ("--polygons", SAMPLE / "zones.geojson", "--id", "zone")
NOON = datetime.datetime(2024, 7, 1, 12, 30, 15, 250_000)
ODD = {
    "zip": ["00501", "1e5"],
    "note": ["=1+1", "a\x01<b>_x000D_"],
    "ID": [123_456_789_012_345, 1_234_567_890_123_456_789],
    "id": pa.array([2**64 - 1, 1], pa.uint64()),
    "fid": [True, None],
    "fare": [Decimal("12.50"), Decimal("12345678901234567.25")],
    "level": [0.1, float("nan")],
    "time": pa.array([NOON, datetime.datetime(1850, 1, 1)], pa.timestamp("us", "UTC")),
    "clock": [NOON, None],
    "day": [NOON.date(), None],
    "lon": [1.5, None],
    "lat": [2.5, None],
}


@pytest.fixture
def odd(tmp_path):
    pq.write_table(pa.table(ODD), tmp_path / "odd.parquet")
    return tmp_path / "odd.parquet"


def test_a_workbook_keeps_text_digits_and_dates(odd, tmp_path):
    columns = ["--columns", "zip,note,ID,fid,fare,level,time,day", "--time", "time"]
    run("query", odd, *columns, "--timezone", "America/New_York", "-o", tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    header, first, second = sheet.values
    assert header == tuple(columns[1].split(","))
    local, midnight = NOON.replace(hour=8), datetime.datetime(2024, 7, 1)
    assert first == ("00501", "=1+1", 123_456_789_012_345, True, 12.5, 0.1, local, midnight)
    assert second[2:6] == ("1234567890123456789", None, "12345678901234567.25", "NaN")
    assert second[0] == "1e5" and second[6].startswith("1849-12-31") and sheet["B2"].data_type == "s"


@pytest.mark.parametrize(("column", "phrase"), [(np.zeros(2**20, "i1"), "1,048,575 rows"), (["x" * 40_000], "32,767")])
def test_past_excels_limits_nothing_is_written(tmp_path, column, phrase):
    pq.write_table(pa.table({"value": pa.array(column, mask=np.arange(len(column)) > 0)}), tmp_path / "in.parquet")
    done = subprocess.run(
        [BINARY, "query", "in.parquet", "-o", "out.xlsx"], cwd=tmp_path, capture_output=True, check=False
    )
    assert done.returncode == 2 and phrase in done.stderr.decode()
    assert [file.name for file in tmp_path.iterdir()] == ["in.parquet"]


@pytest.mark.parametrize(
    ("arguments", "kind"),
    [
        (["query", *AREAS], "Point"),
        (["query", *AREAS, "--count", "--polygon-geometry"], "Unknown"),
        (["trips", "--while", "speed > 3"], "LineString"),
        (["query", *AREAS, "--count"], None),
        (["query", "--where", "speed < 0"], "Point"),
    ],
)
def test_a_geopackage_is_valid_and_has_what_geoparquet_has(tmp_path, arguments, kind):
    for name in ("out.gpkg", "out.parquet"):
        run(*arguments, SAMPLE / "pings.csv", "-o", tmp_path / name)
    assert not validate_gpkg.check(str(tmp_path / "out.gpkg"), extra_checks=True, warning_as_error=True)
    read = pyogrio.read_dataframe(tmp_path / "out.gpkg")
    expected = (
        geopandas.read_parquet(tmp_path / "out.parquet")
        if kind
        else pq.read_table(tmp_path / "out.parquet").to_pandas()
    )
    assert pyogrio.read_info(tmp_path / "out.gpkg")["geometry_type"] == kind
    assert read.to_dict("list") == expected.to_dict("list") and (len(read) > 0 or "speed < 0" in arguments)


def test_a_geopackage_takes_odd_names_and_values(odd, tmp_path):
    run("query", odd, "--time", "time", "-o", file := tmp_path / 'it"s.gpkg')
    assert not validate_gpkg.check(str(file), extra_checks=True)
    read = pyogrio.read_dataframe(file)
    assert [list(read[name]) for name in ("zip", "note", "ID")] == [ODD[name] for name in ("zip", "note", "ID")]
    assert read.point_id[0] == str(2**64 - 1) and read.clock[0] == NOON and read.geometry[1] is None


def test_an_svg_map_has_its_title_its_labels_and_its_scale_as_text(tmp_path):
    run("build", SAMPLE / "pings.csv", "-o", tmp_path / "store")
    (tmp_path / "people.csv").write_text("zone,people\n01730,10\n02421,2000\n")
    rate = ["--join", tmp_path / "people.csv", "--on", "zone", "--add", "count / people as rate"]
    run("map", tmp_path / "store", *AREAS, *rate, "--title", "<A & B>\x01", "-o", tmp_path / "map.svg")
    texts = [text.text for text in ElementTree.parse(tmp_path / "map.svg").iterfind(".//{*}text")]
    assert {"<A & B>\ufffd", "01730", "02421", "rate"} <= set(texts) and any(text.endswith(" km") for text in texts)
