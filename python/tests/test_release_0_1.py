"""A program that was written against release 0.1.1, and uses all of its Python interface. It must never need a change."""

import pickle
from pathlib import Path

import distributed
import pointsieve
import pointsieve.dask
import pyarrow
import pytest
from pointsieve import (
    InputError,
    PointsieveError,
    PointsieveWarning,
    Result,
    StorageError,
    Store,
    StoreError,
    UsageError,
)

POINTS, ZONES = (str(Path(__file__).parents[2] / "data" / name) for name in ("pings.csv", "zones.geojson"))
NEAR = {"id": "zone", "only": ["01730", "02421"], "within": "100m", "first": True, "where": "speed > 10"}


def test_the_whole_life_of_a_store(tmp_path):
    reading = {"lon": "longitude", "lat": "latitude", "delimiter": ",", "header": True, "types": {"device": "text"}}
    running = {"threads": 2, "memory": "64MiB", "temp_dir": tmp_path, "storage_options": {"anon": True}}
    layout = {"sort": "s2", "partition_rows": 500, "block_rows": 100, "geometry": True}
    store = pointsieve.build(POINTS, tmp_path / "store", bbox=(-180, -90, 180, 90), **layout, **reading, **running)
    assert isinstance(store, Store) and store.stats["added_rows"] == 2000 and len(store.files()) == 4
    unlocated = pyarrow.table({"longitude": [None, 0.0], "latitude": [None, 0.0], "speed": [1.0, 1.0]})
    pointsieve.build(unlocated, store, append=True, batch_id="monday")
    store = pickle.loads(pickle.dumps(pointsieve.open(store.path, threads=1)))
    assert store.compact(full=True)["merged_sets"] == 2 and store.vacuum(older_than="0s")["removed_files"] >= 5
    assert store.verify()["ok"] and store.info()["rows"] == 2002

    result = store.query(
        ZONES, columns=["device", "speed"], order_by="speed desc", polygons_where="zone != 02420", **NEAR
    )
    assert isinstance(result, Result) and result.schema.names == ["device", "speed", "zone"]
    assert result.to_arrow().to_pylist()[0] == {"device": "van-7", "speed": 14.0, "zone": "02421"}
    assert len(result.to_pandas()) == len(result.to_geopandas()) == len(pyarrow.table(result)) == 121
    assert result.write(tmp_path / "rows", format="parquet", split=True, geometry=False)["rows"] == 121
    assert result.stats["rows"] == 121 and result.stats["features"] == 2
    assert store.count(ZONES, **NEAR).to_arrow().to_pydict() == {"zone": ["01730", "02421"], "count": [37, 84]}
    assert store.count(ZONES) + store.count(ZONES, invert=True) == store.count(ZONES, keep_unmatched=True) == 2002
    assert store.count(ZONES, refine=False) > store.count(ZONES)
    assert store.count(unlocated=True) == store.count(bbox=(-1, -1, 1, 1)) == 1
    assert store.count(bbox=(-1, -1, 1, 1), by="speed").to_arrow().to_pylist() == [{"speed": 1.0, "count": 1}]
    assert store.nearest(POINTS, k=2, max_distance="50km", columns="device").stats["rows"] == 4000
    with pytest.warns(PointsieveWarning, match="none"):
        store.count(ZONES, id="zone", only=["01730", "none"])

    for error, call in [
        (UsageError, lambda: store.query(ZONES, first=True)),
        (InputError, lambda: store.query(ZONES, id="none")),
        (StoreError, lambda: pointsieve.open(tmp_path / "none")),
        (StorageError, lambda: result.write(tmp_path / "no" / "rows.csv")),
    ]:
        with pytest.raises(error) as raised:
            call()
        assert isinstance(raised.value, PointsieveError) and type(pickle.loads(pickle.dumps(raised.value))) is error
    assert pointsieve.__version__ >= "0.1.1"


def test_a_cluster(tmp_path):
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.Client(n_workers=1, threads_per_worker=1, **loopback) as client:
        store = pointsieve.dask.build(POINTS, tmp_path / "store", client=client)
        (again := tmp_path / "again.csv").write_text(Path(POINTS).read_text() + "\n")
        pointsieve.dask.build(again, store, append=True, batch_id="again", client=client)
        assert pointsieve.dask.compact(store, full=True, client=client)["merged_rows"] == 4000
        frame = pointsieve.dask.query(store, ZONES, **NEAR)
        assert frame.groupby("zone").size().compute().to_dict() == {"01730": 74, "02421": 168}
