"""Stores and results open in other tools, with the same values, as geometry and with the right CRS."""

import json
from pathlib import Path
from typing import Any

import geopandas as gpd
import jsonschema
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pyproj
import pytest
import referencing
import shapely
from recipes import connect
from support import EVERY_ROW, FORMATS, SAMPLE, needs_data, run, table_of

PINGS = pyarrow.csv.read_csv(SAMPLE / "pings.csv")
POSITIONS = sorted(zip(PINGS["longitude"].to_pylist(), PINGS["latitude"].to_pylist(), strict=True))
STORES = {"plain": [], "decimals": ["--decimals", "7"], "geometry": ["--geometry"]}
GEOPARQUET = ["geometry/*.parquet", "result.parquet"]
PARQUET = [*GEOPARQUET, "plain/*.parquet", "decimals/*.parquet", "bare.parquet"]
TAGGED = ("--polygons", SAMPLE / "zones.geojson", "--id", "zone", "--first", "--keep-unmatched")


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("written")
    for name, flags in STORES.items():
        run("build", SAMPLE / "pings.csv", "-o", folder / name, "--partition-rows", 700, "--block-rows", 64, *flags)
    for extension in ["parquet", "arrow", "geojson", "csv"]:
        run("query", folder / "decimals", *TAGGED, "-o", folder / f"result.{extension}")
    run("query", folder / "plain", *TAGGED, "--no-geometry", "-o", folder / "bare.parquet")
    return folder


def positions(xs: Any, ys: Any) -> list[tuple[float, float]]:
    return sorted((float(x), float(y)) for x, y in zip(xs, ys, strict=True))


def is_lon_lat(crs: object) -> bool:
    return pyproj.CRS(crs).equals("OGC:CRS84", ignore_axis_order=True)


def check_metadata(file: Path) -> dict[str, Any]:
    """Validates against GeoParquet's schema, with PROJ's own copy of the schema that it refers to."""
    projjson = json.loads((Path(pyproj.datadir.get_data_dir()) / "projjson.schema.json").read_text())
    registry = referencing.Registry[Any](retrieve=lambda _: referencing.Resource.from_contents(projjson))  # type: ignore[call-arg]
    metadata: dict[str, Any] = json.loads(pq.read_metadata(file).metadata[b"geo"])
    schema = json.loads((FORMATS / f"geoparquet/v{metadata['version']}/schema.json").read_text())
    jsonschema.validate(metadata, schema, registry=registry)
    return metadata


@pytest.mark.parametrize("files", PARQUET)
def test_pyarrow_sees_the_values_and_their_statistics(folder: Path, files: str) -> None:
    table = pq.read_table(folder / files.removesuffix("/*.parquet"))
    assert positions(table["longitude"].to_pylist(), table["latitude"].to_pylist()) == POSITIONS
    assert table.schema.field("time").type == pa.timestamp("ms" if "*" in files else "us", "UTC")
    for file in map(pq.ParquetFile, folder.glob(files)):
        for group in range(file.num_row_groups):
            for name in ["longitude", "latitude"]:
                values = file.read_row_group(group)[name].to_pylist()
                statistics = file.metadata.row_group(group).column(file.schema.names.index(name)).statistics
                assert (statistics.min, statistics.max) == (min(values), max(values))


@pytest.mark.parametrize("files", [*PARQUET, "result.csv"])
def test_duckdb_sees_the_values(folder: Path, files: str) -> None:
    rows = connect().sql(f"SELECT longitude, latitude FROM '{folder / files}'").fetchall()
    assert positions(*zip(*rows, strict=True)) == POSITIONS


@pytest.mark.parametrize("files", GEOPARQUET)
def test_duckdb_sees_geometry(folder: Path, files: str) -> None:
    rows = connect().sql(f"SELECT ST_X(geometry), ST_Y(geometry), ST_CRS(geometry) FROM '{folder / files}'").fetchall()
    assert sorted(row[:2] for row in rows) == POSITIONS
    assert is_lon_lat(rows[0][2])


@pytest.mark.parametrize("name", ["geometry", "result.parquet", "result.arrow", "result.geojson"])
def test_geopandas_sees_geometry(folder: Path, name: str) -> None:
    read = {".arrow": gpd.read_feather, ".geojson": gpd.read_file}.get(Path(name).suffix, gpd.read_parquet)
    frame = read(folder / name)
    assert positions(frame.geometry.x, frame.geometry.y) == POSITIONS
    assert is_lon_lat(frame.crs)


def test_a_piped_stream_is_geoarrow_with_the_join_of_geopandas(folder: Path) -> None:
    frame = gpd.GeoDataFrame.from_arrow(table_of(run("query", folder / "plain", *TAGGED, "--format", "arrow")))
    joined = frame.sjoin(gpd.read_file(SAMPLE / "zones.geojson").to_crs(frame.crs), how="left")
    assert is_lon_lat(frame.crs) and 0 < frame["zone"].isna().sum() < len(frame) == len(POSITIONS)
    pd.testing.assert_series_equal(joined["zone_left"], joined["zone_right"], check_names=False, check_dtype=False)


@pytest.mark.parametrize("files", [*PARQUET, "result.arrow"])
def test_polars_sees_the_values(folder: Path, files: str) -> None:
    polars = pytest.importorskip("polars")
    frame = (polars.read_ipc if files.endswith(".arrow") else polars.read_parquet)(folder / files)
    assert positions(frame["longitude"], frame["latitude"]) == POSITIONS


@pytest.mark.parametrize("files", PARQUET)
def test_sedonadb_sees_the_values_and_geometry(folder: Path, files: str) -> None:
    frame = pytest.importorskip("sedonadb").connect().read_parquet(str(folder / files)).to_pandas()
    assert positions(frame["longitude"], frame["latitude"]) == POSITIONS
    if files in GEOPARQUET:
        assert positions(frame.geometry.x, frame.geometry.y) == POSITIONS and is_lon_lat(frame.crs)


@needs_data
@pytest.mark.parametrize("files", GEOPARQUET)
def test_the_metadata_meets_its_schema(folder: Path, files: str) -> None:
    assert {check_metadata(file)["primary_column"] for file in folder.glob(files)} == {"geometry"}


@needs_data
@pytest.mark.parametrize(
    ("code", "is_declared"), [(2263, True), *((code, False) for code in [2263, 3857, 5070, 32618])]
)
def test_projected_geometry_keeps_its_crs_beside_the_position(tmp_path: Path, code: int, is_declared: bool) -> None:
    place = shapely.Point(-73.9, 40.7)
    points = gpd.GeoSeries([place, None], crs=4326).to_crs(code)
    gpd.GeoDataFrame(geometry=list(points), crs=code if is_declared else None).to_parquet(tmp_path / "in.parquet")
    run("build", tmp_path / "in.parquet", "-o", tmp_path / "store", *([] if is_declared else ["--crs", code]))
    run("query", tmp_path / "store", *EVERY_ROW, "-o", tmp_path / "out.parquet")
    assert check_metadata(tmp_path / "out.parquet")["primary_column"] == "point_geometry"
    result = gpd.read_parquet(tmp_path / "out.parquet")
    assert list(result["geometry"]) == list(points)
    assert max(shapely.distance(place, [result.geometry[0], result["geometry"].to_crs(4326)[0]])) < 2e-5


def test_an_empty_result_opens_with_its_columns(folder: Path, tmp_path: Path) -> None:
    for extension, read in [("parquet", gpd.read_parquet), ("arrow", gpd.read_feather)]:
        run("query", folder / "plain", "--bbox", "0,0,1,1", "-o", tmp_path / f"empty.{extension}")
        frame = read(tmp_path / f"empty.{extension}")
        assert (len(frame), list(frame)) == (0, [*PINGS.column_names, "geometry"])
    assert connect().sql(f"SELECT count(*) FROM '{tmp_path}/empty.parquet'").fetchall() == [(0,)]
