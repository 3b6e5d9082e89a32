import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import duckdb
import geopandas
import pandas as pd
import pointsieve
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

WORLD = (-180, -90, 180, 90)


def pairs(frame, id="zone"):
    return sorted(zip(frame["n"], frame[id], strict=True))


def command(*arguments):
    program = Path(sys.executable).with_name("pointsieve")
    return subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, check=False)


def batches_of(frame):
    table = pa.table(frame)
    return pa.RecordBatchReader.from_batches(table.schema, iter(table.to_batches(max_chunksize=5000)))


@pytest.mark.parametrize("form", [pa.table, polars.from_pandas, batches_of])
def test_any_table_gives_the_same_store(form, points, store, tmp_path):
    built = pointsieve.build(form(points), tmp_path / "store", sort="hilbert", memory="64MiB")
    assert (built.stats["rows"], built.info()["unlocated_rows"]) == (len(points), 1)
    pd.testing.assert_frame_equal(built.query(bbox=WORLD).to_pandas(), store.query(bbox=WORLD).to_pandas())


def test_a_geodataframe_of_points_is_reprojected(points, tmp_path):
    some = points[100:200]
    frame = geopandas.GeoDataFrame(some[["n"]], geometry=geopandas.points_from_xy(some.lon, some.lat), crs=4326)
    rows = pointsieve.build(frame.to_crs(3857), tmp_path / "store").query(bbox=WORLD, order_by="n").to_geopandas()
    assert rows.crs.equals("OGC:CRS84") and rows.geometry.x.to_numpy() == pytest.approx(some.lon.to_numpy(), abs=1e-9)


def test_polygons_in_every_form_give_what_geos_gives(store, zones, zones_file, joined):
    assert pairs(store.query(zones_file, id="zone").to_pandas()) == joined
    assert pairs(store.query(zones, id="zone").to_pandas()) == joined
    for shapes in (list(zones.geometry), zones.geometry.to_numpy()):
        rows = store.query(shapes, id="index").to_pandas()
        assert sorted(zip(rows.n, zones.zone[rows["index"]], strict=True)) == joined
    assert store.count(zones.geometry) == store.count(shapely.union_all(zones.geometry)) == len({n for n, _ in joined})
    dense = zones.assign(geometry=zones.segmentize(1e-4)).to_crs(3857)
    assert pairs(store.query(dense, id="zone").to_pandas()) == joined


def test_a_result_reaches_every_library(store, zones, joined, tmp_path):
    result = store.query(zones, id="zone", columns=["n", "code"])
    assert result.schema.names == ["n", "code", "zone"]
    assert pairs(polars.DataFrame(result)) == pairs(result.to_arrow().to_pydict()) == joined
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    assert connection.sql("SELECT n, zone FROM result ORDER BY ALL").fetchall() == joined
    frame = result.to_geopandas()
    assert frame.geometry.intersects(
        zones.set_index("zone").geometry[frame.zone].set_crs(frame.crs, allow_override=True), align=False
    ).all()
    assert result.write(tmp_path / "out.parquet")["rows"] == result.stats["rows"] == len(joined)
    assert pairs(geopandas.read_parquet(tmp_path / "out.parquet")) == joined


def test_a_stream_comes_in_batches_and_may_be_left(store):
    reader = pa.RecordBatchReader.from_stream(store.query(bbox=WORLD, threads=1))
    assert 0 < reader.read_next_batch().num_rows <= 10_000
    reader.close()
    assert store.query(bbox=WORLD, invert=True).stats["rows"] == 1


def test_options_are_those_of_the_command(store, zones, zones_file):
    only = list(zones.zone[:2])
    options = {"only": only, "where": ["n > 100", "code != 00007"], "refine": False, "order_by": "n desc"}
    flags = [
        "--only",
        ",".join(only),
        "--where",
        "n > 100",
        "--where",
        "code != 00007",
        "--no-refine",
        "--order-by",
        "n desc",
    ]
    printed = command("query", store.path, "--polygons", zones_file, "--id", "zone", "--columns", "n", *flags).stdout
    assert printed == store.query(zones_file, id="zone", columns="n", **options).to_pandas().to_csv(index=False)
    assert json.loads(command("info", store.path, "--files", "--json").stdout).items() >= store.info().items()
    assert command("query").returncode == 2


def test_counts_and_neighbours(store, zones, joined, points):
    counts = store.count(zones, id="zone").to_pandas()
    assert (
        dict(zip(counts.zone, counts["count"], strict=True))
        == pd.Series([zone for _, zone in joined]).value_counts().to_dict()
    )
    near = store.nearest(points[10:13], k=3).to_pandas()
    assert list(near["rank"]) == [1, 2, 3] * 3 and list(near.nearest_n[::3]) == [10, 11, 12]
    assert store.nearest(shapely.Point(points.lon[5], points.lat[5])).to_pandas().n.item() == 5


def test_large_integers_beside_nulls_stay_exact(tmp_path):
    table = pa.table({"lon": [1.0, 2.0], "lat": [1.0, 2.0], "id": [2**62 + 1, None]})
    assert list(pointsieve.build(table, tmp_path / "store").query(bbox=WORLD, order_by="lon").to_pandas().id) == [
        2**62 + 1,
        pd.NA,
    ]


def test_a_store_grows_and_is_kept_up(points, tmp_path):
    for _ in range(2):
        store = pointsieve.build(points[:1000], tmp_path / "store", append=True)
    pointsieve.build(points[:10], store, append=True, batch_id="monday")
    with pytest.warns(pointsieve.PointsieveWarning, match="monday"):
        pointsieve.build(points[:10], store, append=True, batch_id="monday")
    assert store.compact(full=True)["merged_sets"] == 3 and store.vacuum(older_than="0s")["removed_files"] > 0
    assert store.verify()["ok"] and pq.read_table(store.files()).num_rows == 2010


def test_errors_have_the_commands_words(store, zones, zones_file, tmp_path):
    with pytest.raises(pointsieve.InputError) as raised:
        store.query(zones_file, id="nope")
    printed = command("query", store.path, "--polygons", zones_file, "--id", "nope").stderr
    assert printed.replace("--id", "id=") == f"error: {raised.value}\n"
    for kind, words, call in [
        (pointsieve.InputError, "^the table of points", lambda: pointsieve.build(pa.table({"a": [1]}), tmp_path / "s")),
        (pointsieve.InputError, "^the table of polygons", lambda: store.query(zones, id="nope")),
        (pointsieve.StoreError, "no such store", lambda: pointsieve.open(tmp_path / "none")),
        (pointsieve.StorageError, "cannot create", lambda: store.query(zones).write(tmp_path / "no" / "out.csv")),
        (pointsieve.UsageError, "a unit", lambda: store.query(zones, within=500)),
        (pointsieve.UsageError, "one of polygons", lambda: store.query(zones, bbox=WORLD)),
        (
            pointsieve.InputError,
            "no AWS credentials",
            lambda: pointsieve.open("s3://b/s", storage_options={"endpoint_url": "http://127.0.0.1:9"}),
        ),
        (pointsieve.UsageError, "id needs polygons", lambda: store.query(bbox=WORLD, id="zone")),
        (TypeError, "colums", lambda: store.query(zones, colums=["n"])),
        (TypeError, "must be a path", lambda: store.query(42)),
    ]:
        with pytest.raises(kind, match=words):
            call()


def test_a_remedy_is_in_pythons_words(tmp_path):
    (file := tmp_path / "points.csv").write_text("1.5,2.5\n3.5,4.5\n")
    with pytest.raises(pointsieve.InputError, match='header=False.*lon="column2", lat="column1"') as raised:
        pointsieve.build(file, tmp_path / "store")
    assert raised.value.kind == "no_position" and raised.value.settings[0] == "header=False"
    assert "--" not in str(raised.value)
    assert "--no-header" in command("build", file, "-o", tmp_path / "store").stderr


def test_a_store_with_no_manifests_is_repaired(points, tmp_path):
    store = pointsieve.build(points, tmp_path / "store")
    shutil.rmtree(tmp_path / "store/_pointsieve/manifests")
    with pytest.raises(pointsieve.StoreError, match="repair=True") as raised:
        store.vacuum(older_than="0s")
    assert raised.value.kind == "lost_manifest"
    with pytest.raises(pointsieve.StoreError, match="repair=True"):
        store.verify()
    assert pointsieve.verify(store.path, repair=True)["adopted_sets"] == 1 and store.info()["rows"] == len(points)


def test_damage_fails_a_stream_and_never_shortens_it(points, tmp_path):
    store = pointsieve.build(points, tmp_path / "store", partition_rows=20_000)
    os.remove(store.files()[-1])
    with pytest.raises(pointsieve.StoreError, match="missing"):
        store.query(bbox=WORLD).to_arrow()
    with pytest.raises(pa.ArrowException, match="missing"):
        pa.table(store.query(bbox=WORLD))


def test_the_gil_is_released_and_ctrl_c_interrupts(tmp_path):
    """Only a Python thread feeds the pipe, and it never stops."""
    # A process that was started in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.mkfifo(pipe := tmp_path / "points.csv")

    def feed():
        with pytest.raises(BrokenPipeError), pipe.open("w") as file:
            file.write("lon,lat\n" + "1,2\n" * 2_000_000)
            os.kill(os.getpid(), signal.SIGINT)
            while True:
                file.write("1,2\n" * 1000)

    (feeder := threading.Thread(target=feed)).start()
    with pytest.raises(KeyboardInterrupt):
        pointsieve.build(pipe, tmp_path / "store")
    feeder.join()
    assert not (tmp_path / "store").exists()


def test_a_store_on_s3_can_be_pickled(s3, points, zones, joined):
    url, options = s3
    pointsieve.build(points, url, storage_options=options)
    store = pickle.loads(pickle.dumps(pointsieve.open(url, storage_options=options)))
    assert pairs(store.query(zones, id="zone").to_pandas()) == joined and "secret" not in repr(store)


def test_a_result_keeps_its_version_and_never_reads_rows_as_other_types(tmp_path):
    frame = pd.DataFrame({"lon": [1.0], "lat": [2.0], "value": [1]})
    frame.to_csv(file := tmp_path / "from.csv", index=False)
    near = pointsieve.build(frame, tmp_path / "store").nearest(file)
    pointsieve.build(frame.assign(value=1.5), tmp_path / "store", overwrite=True)
    assert near.to_arrow()["nearest_value"].to_pylist() == [1]
    frame.assign(value=1.5).to_csv(file, index=False)
    with pytest.raises(pa.ArrowException, match="has changed"):
        near.to_arrow()


def test_a_frames_active_geometry_crs_and_named_index_count(store, zones):
    boxes = zones.assign(box=zones.envelope).set_geometry("box")
    assert store.count(boxes) == store.count(list(zones.envelope)) > store.count(zones)
    assert store.count(zones.to_crs(3857).geometry.values) == store.count(zones.to_crs(3857))
    assert store.count(zones.set_index("zone").geometry, id="zone").to_arrow()["zone"].to_pylist() == list(zones.zone)


def test_odd_columns_and_indexes_are_kept(tmp_path):
    frame = pd.DataFrame({"lon": [1.0, 2], "lat": [1.0, 2], "bin": pd.cut([1, 2], 2), "id": [10, 11]})
    for number, (given, names) in enumerate(
        [
            (frame.set_index("id"), ["id", "lon", "lat", "bin"]),
            (frame.set_axis([7, 3]), list(frame)),
            (polars.LazyFrame({"lon": [1, 2], "lat": [1, 2]}).with_columns(none=None), ["lon", "lat", "none"]),
        ]
    ):
        store = pointsieve.build(given, tmp_path / str(number))
        assert store.verify()["ok"] and store.query(bbox=WORLD).to_arrow().column_names == names


def test_a_dump_is_read_by_keywords_that_its_store_remembers(tmp_path):
    (tmp_path / "new_a.txt").write_text('Title\n1.5 2 "x 2021-03-31 18:30\n' + "3 4 y 2021-03-31 19:30\n" * 2)
    (tmp_path / "new_b.txt").write_text("Title\n5 6 z 2021-04-01 08:00\n89 6 z 2021-04-01 08:00\n")
    reading = {"names": ["lat", "lon", "note", "day", "clock"], "skip_lines": 1, "quote": "none", "time": "day+clock"}
    reading |= {"path_columns": {"cab": r"new_(\w+)"}, "input_timezone": "Asia/Shanghai"}
    pointsieve.build(tmp_path / "new_a.txt", tmp_path / "store", where="lat < 80", drop_duplicates=True, **reading)
    pointsieve.build(tmp_path / "new_b.txt", tmp_path / "store", append=True)
    rows = pointsieve.open(tmp_path / "store").query(bbox=WORLD, order_by="time").to_arrow().to_pylist()
    assert [(row["cab"], row["note"], row["time"].hour) for row in rows] == [
        ("a", '"x', 10),
        ("a", "y", 11),
        ("b", "z", 0),
    ]


def test_a_store_and_a_result_show_themselves_as_small_tables(tmp_path):
    store = pointsieve.build(pd.DataFrame({"lon": range(30), "lat": 1, "<b>": "<script>"}), tmp_path / "store")
    for shown, rows in [(store._repr_html_(), 3), (store.query()._repr_html_(), 10)]:
        assert shown.count("<tr>") == rows + 1 and "&lt;b&gt;" in shown and "<script>" not in shown
    assert store.contents()["columns"][0] == {"name": "lon", "type": "Int64", "nulls": 0, "min": 0, "max": 29}
