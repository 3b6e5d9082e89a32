"""Points in the formats that GDAL writes, and the geometry that is declared again in results."""

import json
import shutil

import geopandas as gpd
import numpy as np
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely
from support import EVERY_ROW, attempt, run, table_of


def fixes(count):
    rng = np.random.default_rng(1)
    points = shapely.points(rng.uniform(-74.2, -73.8, count), rng.uniform(40.6, 40.9, count), np.arange(count) + 0.5)
    columns = {"n": range(count), "stop": [f"0{n}é" for n in range(count)], "seen": "2021/03/31 18:30:00"}
    return gpd.GeoDataFrame(columns, geometry=points, crs=4326)


@pytest.mark.parametrize("name", ["a.shp", "a.shp.zip", "a.gpkg", "a.fgb", "a.kml"])
@pytest.mark.parametrize("crs", [4326, 2263])
def test_points_that_gdal_wrote_keep_their_places_heights_and_values(name, crs, tmp_path):
    frame = fixes(5000)
    folder = tmp_path / "in"
    folder.mkdir()
    frame.to_crs(crs).to_file(folder / name)
    run("build", folder, "-o", tmp_path / "store")
    for source in [folder / name, tmp_path / "store"]:
        rows = table_of(run("query", source, *EVERY_ROW, "--order-by", "n", "--format", "arrow")).to_pandas()
        assert list(rows["stop"]) == list(frame["stop"])
        assert set(map(str, rows["seen"])) == {"2021-03-31 18:30:00"}
        assert np.allclose(rows[["longitude", "latitude"]], frame.get_coordinates(), rtol=0, atol=1e-8)
        assert np.allclose(shapely.get_z(shapely.from_wkb(rows["geometry"])), frame.geometry.z)


def test_a_geopackage_gives_its_one_layer_of_points_or_asks(tmp_path):
    file = tmp_path / "a.gpkg"
    fixes(3).to_file(file, layer="vans")
    gpd.GeoDataFrame(geometry=[shapely.box(0, 0, 1, 1)], crs=4326).to_file(file, layer="zones")
    assert run("query", file, *EVERY_ROW, "--count").stdout == b"3\n"
    fixes(4).to_file(file, layer="cars")
    assert b"--input-layer" in attempt("query", file, *EVERY_ROW).stderr
    assert run("query", file, *EVERY_ROW, "--count", "--input-layer", "cars").stdout == b"4\n"
    assert b"a polygon" in attempt("query", file, *EVERY_ROW, "--input-layer", "zones").stderr


@pytest.mark.parametrize("name", ["a.xlsx", "a.ods"])
def test_a_workbook_that_gdal_wrote_is_read(name, tmp_path):
    frame = fixes(50)
    table = frame.drop(columns="geometry").assign(lon=frame.geometry.x.round(7), lat=frame.geometry.y.round(7))
    table["seen"] = table["seen"].astype("datetime64[us]")
    pyogrio.write_dataframe(table, tmp_path / name)
    shutil.move(tmp_path / name, tmp_path / "nameless")
    rows = table_of(run("query", tmp_path / "nameless", *EVERY_ROW, "--no-geometry", "--format", "arrow"))
    assert rows.to_pylist() == table.to_dict("records")


def declared(source, tmp_path):
    run("build", source, "-o", tmp_path / "store")
    for each in [source, tmp_path / "store"]:
        run("query", each, *EVERY_ROW, "-o", tmp_path / "out.parquet")
        table = pq.read_table(tmp_path / "out.parquet")
        yield table, json.loads(table.schema.metadata[b"geo"])["columns"]


def test_an_unknown_crs_stays_unknown(tmp_path):
    fixes(3).set_crs(None, allow_override=True).to_parquet(tmp_path / "in.parquet")
    for _, columns in declared(tmp_path / "in.parquet", tmp_path):
        assert list(columns) == ["geometry"] and columns["geometry"]["crs"] is None


def test_m_values_are_kept_but_not_declared_as_geometry(tmp_path):
    fixes(1).to_parquet(tmp_path / "in.parquet")
    table = pq.read_table(tmp_path / "in.parquet")
    measured = shapely.to_wkb(shapely.from_wkt("POINT M (1 2 3)"), flavor="iso")
    pq.write_table(table.set_column(3, table.field(3), [[measured]]), tmp_path / "in.parquet")
    for rows, columns in declared(tmp_path / "in.parquet", tmp_path):
        assert list(columns) == ["point_geometry"] and rows["geometry"].to_pylist() == [measured]
