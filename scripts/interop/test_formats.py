"""Other people's files read as GeoPandas and pyarrow read them, or are refused for a stated reason."""

import json
import re
import warnings
import zipfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import pytest
import shapely
from support import EVERY_ROW, FORMATS, attempt, needs_data, run, table_of

pytestmark = needs_data

ORDINARY = sorted(FORMATS.glob("parquet-testing/data/*.parquet"))
SUFFIXES = {".parquet", ".csv", ".tsv", ".zip", ".kml", ".fgb", ".gpkg", ".shp"}
SPATIAL = sorted(file for file in FORMATS.rglob("*") if file.suffix in SUFFIXES and file not in ORDINARY)
# By a pattern for the file's name, what the refusal must say.
REFUSED = {
    "linestring|lines|multipoint": "is a polygon",
    "vermont-custom": "cannot be used",
    "with-nan": "not a finite number",
}
# GDAL refuses this version of the format.
UNCHECKED = "topp_states.fgb"
TOLERATED_METRES = 2.0
METRES_PER_DEGREE = 111_320


def name(file: Path) -> str:
    return str(file.relative_to(FORMATS))


def reference(file: Path) -> gpd.GeoDataFrame:
    if file.suffix in (".csv", ".tsv"):
        table = pd.read_csv(file, sep="," if file.suffix == ".csv" else "\t", skip_blank_lines=False)
        return gpd.GeoDataFrame(table, geometry=gpd.GeoSeries.from_wkt(table.pop("geometry")))
    if file.suffix == ".zip":
        [member] = (name for name in zipfile.ZipFile(file).namelist() if name.endswith(".shp") and "/." not in name)
        return gpd.read_file(f"zip://{file}!{member}")
    if file.suffix == ".kml":  # GDAL adds columns of its own, which have small letters.
        frame = gpd.read_file(file).filter(regex="^([A-Z]+|geometry)$")
        return frame.astype({"ALAND": "int64", "AWATER": "int64"})  # It also leaves numbers as text.
    if file.suffix != ".parquet":
        return gpd.read_file(file)
    if "-m_native" in file.name:  # GeoPandas takes M for a missing Z; its twin in WKB has the same shapes.
        return reference(file.with_name(file.name.replace("_native", "_geo")))
    with warnings.catch_warnings(action="ignore"):
        if b"geo" in (pq.read_metadata(file).metadata or {}):
            return gpd.read_parquet(file)
    # Parquet's own geometry type, which GeoPandas does not read by itself.
    table, column = pq.read_table(file), list(pq.ParquetFile(file).schema)[-1]
    crs = json.loads(column.logical_type.to_json()).get("crs")
    crs = 5070 if str(crs).endswith("5070") else crs or None
    shapes = gpd.GeoSeries.from_wkb(table[column.name].to_pylist(), crs=crs)
    return gpd.GeoDataFrame(table.drop_columns(column.name).to_pandas(), geometry=shapes)


def probes(shapes: gpd.GeoSeries, margin: float) -> gpd.GeoDataFrame:
    """Points on the vertices, beside them and all around; none within `margin` degrees of an edge, if it is set."""
    rng = np.random.default_rng(1)
    vertices = rng.permutation(shapes.get_coordinates().to_numpy())[:500]
    beside = vertices + rng.normal(0, 3 * margin or 1e-9, vertices.shape)
    around = rng.uniform(*np.reshape(shapes.total_bounds, (2, 2)), (500, 2))
    points = shapely.points(np.clip(np.vstack([vertices, beside, around]), [-180, -90], [180, 90]))
    if margin:
        near, _ = shapely.STRtree(shapes.boundary).query(points, "dwithin", margin)
        points = np.delete(points, near)
    return gpd.GeoDataFrame({"probe": range(len(points))}, geometry=points, crs=shapes.crs)


def in_degrees(frame: gpd.GeoDataFrame) -> tuple[gpd.GeoDataFrame, float]:
    """The frame in longitude and latitude, and by how many degrees another reprojection may differ."""
    if frame.crs is None or (frame.crs.is_geographic and re.search("WGS 84|NAD83", frame.crs.name)):
        return frame, 0.0
    return frame.to_crs(4326), TOLERATED_METRES / METRES_PER_DEGREE


def check_polygons(file: Path, frame: gpd.GeoDataFrame, folder: Path) -> str:
    """The same points fall in the same features, with the same attributes. Returns the messages."""
    frame, margin = in_degrees(frame)
    frame = frame.explode().explode().loc[lambda parts: (parts.geom_type == "Polygon") & ~parts.is_empty]
    points = probes(frame.geometry, margin)
    points.to_parquet(folder / "probes.parquet")
    features = frame[~frame.index.duplicated()].drop(columns=frame.geometry.name)
    columns = [column for column in features if features[column].notna().any() and column != "bbox"]
    key = next((column for column in columns if features[column].nunique() == len(features)), None)
    columns = [key, *(column for column in columns if column != key)] if key else []
    flags = ["--id", key, "--polygon-columns", ",".join(columns)] if key else []
    done = run(
        "query", folder / "probes.parquet", "--polygons", file, *flags, "--columns", "probe", "--format", "arrow"
    )
    found = table_of(done).drop_columns("geometry").to_pandas().set_axis(["probe", *columns], axis=1)
    order = ["probe", *columns[:1]]
    expected = points.sjoin(frame)[["probe", *columns]].drop_duplicates(order)
    assert len(expected) > 0
    found, expected = (rows.sort_values(order, ignore_index=True).replace("", None) for rows in (found, expected))
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_exact=True)
    return done.stderr.decode()


def check_points(file: Path, frame: gpd.GeoDataFrame) -> None:
    found = table_of(run("query", file, *EVERY_ROW, "--format", "arrow", "--no-geometry")).to_pandas()
    frame, margin = in_degrees(frame)
    if file.suffix == ".tsv":  # With one column, a null is a blank line.
        frame = frame[~frame.geometry.isna()]
    np.testing.assert_allclose(found[["longitude", "latitude"]], frame.bounds[["minx", "miny"]], rtol=0, atol=margin)
    for column in frame.columns.drop(frame.geometry.name):
        pd.testing.assert_series_equal(found[column], frame[column], check_dtype=False, check_index=False)


@pytest.mark.parametrize("file", [file for file in SPATIAL if file.name != UNCHECKED], ids=name)
def test_a_spatial_file_reads_as_in_geopandas(file: Path, tmp_path: Path) -> None:
    reason = next((reason for pattern, reason in REFUSED.items() if re.search(pattern, file.name)), None)
    if reason:
        done = attempt("query", FORMATS / "geoparquet/v1.1.0/data-point-wkt.csv", "--polygons", file)
        assert done.returncode == 1 and reason in done.stderr.decode()
        return
    frame = reference(file)
    if set(frame.geom_type.dropna()) == {"Point"}:
        check_points(file, frame)
    else:
        messages = check_polygons(file, frame, tmp_path)
        assert ("spherical" in messages) == ("geography" in file.name)
        assert ("cannot be shifted exactly" in messages) == (file.stem in ("nc", "poly00"))


# Each with a place that it covers.
SYSTEMS = {
    "EPSG:2263": (-74.0, 40.7),
    "EPSG:6539": (-74.0, 40.7),
    "ESRI:102718": (-74.0, 40.7),
    "EPSG:2229": (-118.2, 34.0),
    "EPSG:3435": (-87.6, 41.9),
    "EPSG:3857": (-122.4, 57.8),
    "EPSG:32618": (-73.0, 44.0),
    "EPSG:32756": (151.2, -33.9),
    "EPSG:26910": (-122.4, 37.8),
    "EPSG:5070": (-80.0, 35.0),
    "EPSG:3310": (-122.4, 37.8),
    "EPSG:3338": (-150.0, 61.2),
    "ESRI:102003": (-110.0, 45.0),
    "EPSG:3577": (145.0, -37.8),
    "EPSG:3347": (-79.4, 43.7),
    "EPSG:3035": (13.4, 52.5),
    "EPSG:25832": (10.0, 53.5),
    "EPSG:2154": (2.3, 48.9),
    "EPSG:2193": (174.8, -41.3),
    "EPSG:2056": (8.5, 47.4),
    "EPSG:27700": (-0.1, 51.5),
    "EPSG:28992": (4.9, 52.4),
    "EPSG:31467": (9.2, 48.8),
    "EPSG:3413": (-50.0, 70.0),
    "EPSG:3395": (10.0, 53.5),
    "EPSG:4258": (10.0, 53.5),
    "EPSG:4283": (145.0, -37.8),
    "EPSG:26717": (-80.0, 35.0),
    "EPSG:4267": (-80.0, 35.0),
    "EPSG:4230": (2.3, 48.9),
}


@pytest.mark.parametrize("spelling", ["code", "WKT1_ESRI", "WKT1_GDAL", "WKT2_2019", "PROJJSON"])
@pytest.mark.parametrize("code", SYSTEMS)
def test_a_crs_is_within_two_metres_of_pyproj_or_of_its_warning(code: str, spelling: str, tmp_path: Path) -> None:
    crs = pyproj.CRS(code)
    # Without its code, a definition has to be understood. ESRI's has none, and GDAL's keeps it.
    nameless = pyproj.CRS({key: value for key, value in crs.to_json_dict().items() if key != "id"})
    others = {"code": code, "PROJJSON": nameless.to_json(), "WKT2_2019": nameless.to_wkt()}
    definition = others.get(spelling) or crs.to_wkt(spelling)
    x, y = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(*SYSTEMS[code])
    (tmp_path / "point.csv").write_text(f"x,y\n{x},{y}\n")
    if code == "EPSG:3413" and spelling not in ("code", "WKT1_GDAL"):  # Polar systems are known only by their codes.
        refusal = attempt("query", tmp_path / "point.csv", "--crs", definition, *EVERY_ROW)
        assert refusal.returncode == 1 and b"cannot be used" in refusal.stderr
        return
    done = run("query", tmp_path / "point.csv", "--crs", definition, *EVERY_ROW, "--format", "arrow")
    [row] = table_of(done).to_pylist()
    found = row.get("longitude", x), row.get("latitude", y)
    metres = pyproj.Geod(ellps="WGS84").inv(*SYSTEMS[code], *found)[2]
    warning = re.search(r"off by (?:about )?(\d+) m", done.stderr.decode())
    assert metres <= (float(warning[1]) if warning else TOLERATED_METRES), done.stderr.decode()
    assert not warning or re.search("NAD27|ED50|DHDN|GDA94", crs.name), done.stderr.decode()


@pytest.mark.parametrize("file", ORDINARY, ids=name)
def test_an_ordinary_parquet_file_passes_through_unchanged(file: Path, tmp_path: Path) -> None:
    table = pq.read_table(file, coerce_int96_timestamp_unit="us")
    rng = np.random.default_rng(1)
    for column, values in [("lon", rng.uniform(-180, 180, len(table))), ("lat", rng.uniform(-90, 90, len(table)))]:
        table = table.append_column(column, pa.array(values))
    pq.write_table(table.sort_by("lon"), tmp_path / "in.parquet")
    run("build", tmp_path / "in.parquet", "-o", tmp_path / "store", "--block-rows", 64)
    run("query", tmp_path / "store", *EVERY_ROW, "--no-geometry", "--order-by", "lon", "-o", tmp_path / "out.parquet")
    before, after = (pq.read_table(tmp_path / name) for name in ["in.parquet", "out.parquet"])
    assert after.schema.equals(before.schema)
    # As text, since NaN equals nothing.
    assert after.equals(before) or str(after.to_pylist()) == str(before.to_pylist())


def numeric_columns(file: Path) -> list[str]:
    return [field.name for field in pq.read_schema(file) if pa.types.is_integer(field.type) or field.type == "double"]


@pytest.mark.parametrize("file", [file for file in ORDINARY if len(numeric_columns(file)) > 1], ids=name)
def test_its_own_encodings_are_read_as_pyarrow_reads_them(file: Path, tmp_path: Path) -> None:
    lon, lat, *_ = numeric_columns(file)
    run("build", file, "-o", tmp_path / "store", "--lon", lon, "--lat", lat, "--scale", 1e20, "--sort", "none")
    before = pq.read_table(file)
    assert pq.read_table(tmp_path / "store", columns=before.column_names).cast(before.schema).equals(before)
