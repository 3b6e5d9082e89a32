import datetime
import os
import pickle
import signal
import time

import cloudpickle
import distributed
import pandas as pd
import pointsieve
import pointsieve.dask
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

WORLD = (-180, -90, 180, 90)
# So that a small input makes many tasks, and several rounds of merging.
SMALL = {"memory": "1MiB", "partition_rows": 4000}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="1GiB", **options)
    with cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture
def csv_on_s3(s3, store):
    url, options = s3
    store_there = pointsieve.build(store, f"{url}/source", storage_options=options, sort="none")
    store_there.query(bbox=WORLD, keep_unmatched=True, order_by="n").write(f"{url}/points.csv")
    return f"{url}/points.csv"


def every_row(store):
    return store.query(bbox=WORLD, keep_unmatched=True).to_pandas()


def assert_same(lazy, result):
    expected = result.to_pandas().astype(lazy.dtypes.to_dict())
    pd.testing.assert_frame_equal(lazy.compute().reset_index(drop=True), expected)


def test_the_cluster_and_the_threads_write_and_read_the_same_stores(client, s3, csv_on_s3, zones):
    url, options = s3
    local = pointsieve.build(csv_on_s3, f"{url}/local", storage_options=options)
    remote = pointsieve.dask.build(csv_on_s3, f"{url}/remote", client=client, storage_options=options, **SMALL)
    assert remote.stats["runs"] > 8 and remote.verify()["ok"]
    pd.testing.assert_frame_equal(every_row(remote), every_row(local))
    assert_same(
        pointsieve.dask.query(local.path, zones, id="zone", storage_options=options), remote.query(zones, id="zone")
    )
    assert_same(pointsieve.dask.query(remote, zones, id="zone"), local.query(zones, id="zone"))


def test_the_cluster_builds_and_reads_on_the_other_clouds(client, other_cloud, store, zones):
    url, options = other_cloud
    remote = pointsieve.dask.build(store, url, client=client, storage_options=options, partition_rows=20_000)
    assert_same(pointsieve.dask.query(remote, zones, id="zone"), store.query(zones, id="zone"))


def test_the_cluster_deletes_what_the_threads_delete(client, s3, store, zones, tmp_path):
    url, options = s3
    local = pointsieve.build(store, tmp_path / "local", partition_rows=4000)
    remote = pointsieve.build(store, url, storage_options=options, partition_rows=4000)
    (tmp_path / "codes.txt").write_text("00007\n01999\n")
    for polygons, choice in [
        (zones, {"within": "100m", "where": "n > 9"}),
        (None, {"where": f"code in @{tmp_path}/codes.txt"}),
    ]:
        stats = pointsieve.dask.delete(remote, polygons, client=client, **choice)
        assert stats["rows_deleted"] == local.delete(polygons, **choice)["rows_deleted"] > 0
    remote.vacuum(older_than="0s")
    pd.testing.assert_frame_equal(every_row(remote), every_row(local))


class KillOnce(distributed.WorkerPlugin):
    """Kills the worker that is the first to have begun its fifth task."""

    def __init__(self, marker):
        self.marker, self.begun = marker, 0

    def transition(self, key, start, finish, **_):
        self.begun += finish == "executing"
        if self.begun == 5 and not self.marker.exists():
            time.sleep(0.01)
            self.marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)


def test_a_killed_worker_changes_nothing(client, s3, csv_on_s3, store, tmp_path):
    url, options = s3
    cloudpickle.register_pickle_by_value(__import__(__name__))
    client.register_plugin(KillOnce(tmp_path / "killed"), name="killer")
    remote = pointsieve.dask.build(csv_on_s3, f"{url}/remote", client=client, storage_options=options, **SMALL)
    client.wait_for_workers(2)
    client.unregister_worker_plugin("killer")
    assert (tmp_path / "killed").exists() and remote.verify()["ok"]
    assert list(every_row(remote).n) == list(every_row(store).n)


def test_appends_and_compaction(client, s3, points, store, tmp_path):
    url, options = s3
    for half, rows in enumerate([points[:25_000], points[25_000:]]):
        rows.to_parquet(file := tmp_path / f"{half}.parquet", row_group_size=3000)
        remote = pointsieve.dask.build(file, url, append=True, client=client, storage_options=options)
    assert pointsieve.dask.compact(remote, full=True, client=client)["merged_sets"] == 2
    pd.testing.assert_frame_equal(every_row(remote), every_row(store))


def test_an_interrupted_build_resumes(client, points, store, tmp_path, monkeypatch):
    points.to_csv(file := tmp_path / "points.csv", index=False)
    run = pointsieve.dask._Cluster.run

    def run_half(self, orders):
        yield from run(self, orders[: len(orders) // 2])
        raise ConnectionError("the scheduler is gone")

    with monkeypatch.context() as patch, pytest.raises(ConnectionError):
        patch.setattr(pointsieve.dask._Cluster, "run", run_half)
        with pytest.warns(pointsieve.PointsieveWarning, match="kept"):
            pointsieve.dask.build(file, tmp_path / "store", client=client, **SMALL)
    resumed = pointsieve.dask.build(file, tmp_path / "store", client=client, **SMALL)
    assert resumed.stats["resumed_tasks"] > 0 and list(every_row(resumed).n) == list(every_row(store).n)


def test_a_bad_line_on_a_worker_is_named(client, tmp_path):
    (file := tmp_path / "points.csv").write_text("lon,lat\n" + "1,2\n" * 100_000 + "3\n")
    with pytest.raises(pointsieve.InputError, match="line 100002"):
        pointsieve.dask.build(file, tmp_path / "store", client=client, **SMALL)


def test_every_kind_of_query_equals_the_local_one(client, store, zones, zones_file):
    line = shapely.LineString(shapely.get_coordinates(zones.geometry.representative_point()))
    for polygons, options in [
        (zones_file, {"id": "zone", "only": list(zones.zone[1:3]), "where": "n > 500", "columns": ["code"]}),
        (zones.to_crs(3857), {"id": "zone", "first": True, "keep_unmatched": True}),
        ([line, line.centroid], {"id": "index", "within": "300m"}),
        (None, {"unlocated": True}),
        (zones, {"where": "n < 0"}),
    ]:
        assert_same(pointsieve.dask.query(store, polygons, **options), store.query(polygons, **options))
    with pytest.raises(pointsieve.UsageError, match="order_by"):
        pointsieve.dask.query(store, zones, order_by="n")


def test_polygons_travel_once_and_the_version_is_held(client, tmp_path):
    rows = pd.DataFrame({"lon": [n / 1e6 for n in range(1_000_000)], "lat": 0.0})
    for _ in range(3):
        store = pointsieve.build(rows, tmp_path / "store", append=True)
    circle = shapely.Point(0, 0).buffer(0.999, quad_segs=25_000)
    lazy, expected = pointsieve.dask.query(store, circle), store.count(circle)
    assert lazy.npartitions == 3 and len(pickle.dumps(dict(lazy.optimize().dask))) < 1.2 * len(circle.wkb)
    pointsieve.build(rows[:10], store, append=True)
    assert len(lazy) == expected == store.count(circle) - 10


def test_the_declared_types_hold_whatever_the_nulls(client, tmp_path):
    columns = {"big": [2**62 + 1, None], "flag": [True, None], "day": [datetime.date.min, None], "list": [[1], None]}
    store = pointsieve.build(pa.table({"lon": [1, 2], "lat": [1, 2], **columns}), tmp_path / "store", sort="none")
    lazy = pointsieve.dask.query(store, bbox=WORLD)
    assert (lazy.shuffle("lon").big.max().compute(), (~lazy.flag).sum().compute()) == (2**62 + 1, 0)
    lazy.to_parquet(tmp_path / "out")
    assert pq.read_table(tmp_path / "out", columns=list(columns)).to_pydict() == columns


def test_a_list_is_read_once_and_by_the_client(client, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ids.txt").write_text("1\n2\n")
    frame = pointsieve.dask.query(store, where="n in @ids.txt")
    assert pointsieve.dask.build(store, tmp_path / "few", where="n in @ids.txt", client=client).count() == 2
    (tmp_path / "ids.txt").write_text("3\n")
    assert sorted(frame.compute().n) == [1, 2]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("count", {"by": "device", "agg": ["distinct(code)", "median(n)"], "keep_unmatched": True}),
        ("count", {"agg": "distinct(device)", "where": "n = 1"}),
        ("stays", {"radius": "3km"}),
        ("visits", {"count": True}),
        ("flows", {"order_by": "count desc, from_zone, to_zone", "limit": 3}),
    ],
)
def test_groups_and_devices_are_shared_out(client, points, zones, tmp_path, kind, options):
    times = pd.Timestamp("2024-03-01", tz="UTC") + pd.to_timedelta(points.n, "s")
    store = pointsieve.build(points.assign(device=points.n % 300, time=times), tmp_path / "store")
    lazy = getattr(pointsieve.dask, kind)(store, zones, id="zone", memory="4MiB", **options)
    expected = getattr(store, kind)(zones, id="zone", **options).to_pandas().astype(lazy.dtypes.to_dict())
    assert len(expected) >= 3 and (lazy.npartitions == 1) == ("limit" in options)
    [ours, expected] = [rows.sort_values(list(rows.columns), ignore_index=True) for rows in (lazy.compute(), expected)]
    pd.testing.assert_frame_equal(ours, expected)


def test_the_cluster_verifies(client, points, tmp_path):
    store = pointsieve.build(points, tmp_path / "store", partition_rows=20_000)
    assert pointsieve.dask.verify(store, client=client) == store.verify()
    os.truncate(store.files()[1], 100)
    with pytest.raises(pointsieve.StoreError, match="00000001.parquet"):
        pointsieve.dask.verify(store, client=client)
