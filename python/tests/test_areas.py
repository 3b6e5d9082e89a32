import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import pointsieve
import pytest


def test_areas_outlive_their_file_and_serve_many_threads(store, zones_file, joined, tmp_path):
    areas = pointsieve.Areas(shutil.copy(zones_file, tmp_path), id="zone")
    (tmp_path / zones_file.name).unlink()

    def pairs_in(zone):
        rows = store.query(areas.only(zone), columns="n").to_pandas()
        assert store.count(areas, only=zone).to_arrow()["count"].to_pylist() == [len(rows)]
        return list(zip(rows.n, rows.zone, strict=True))

    with ThreadPoolExecutor(4) as threads:
        assert sorted(pair for pairs in threads.map(pairs_in, areas.ids) for pair in pairs) == joined


@pytest.mark.parametrize("options", [{}, {"id": "zone"}, {"id": "zone", "polygon_columns": "size", "within": "200m"}])
def test_areas_give_what_their_polygons_give_also_when_pickled(store, zones, options):
    polygons = zones.assign(size=range(len(zones))).to_crs(3857)
    areas = pointsieve.Areas(polygons, **options)
    expected = store.query(polygons, **options).to_arrow()
    assert expected.num_rows > 1000
    assert store.query(areas).to_arrow() == store.query(pickle.loads(pickle.dumps(areas))).to_arrow() == expected


def test_options_that_come_too_late_are_refused(store, zones):
    areas = pointsieve.Areas(zones, id="zone")
    for late in ({"id": "other"}, {"within": "1km"}, {"polygons_where": "zone = 1"}):
        with pytest.raises(pointsieve.UsageError, match=next(iter(late))):
            store.query(areas, **late)
    with pytest.warns(pointsieve.PointsieveWarning, match="none"):
        assert areas.only(["none", "01730"]).ids == ["01730"]


def test_a_store_keeps_its_index_while_its_version_is_the_latest(points, zones, tmp_path):
    store = pointsieve.build(points, tmp_path / "store", partition_rows=500)
    rows = store.count(zones)
    (index,) = (tmp_path / "store").rglob("index-*")
    index.rename(aside := tmp_path / "aside")
    assert store.count(zones) == rows
    with pytest.raises(pointsieve.StoreError, match="missing"):
        pointsieve.open(store.path).count(zones)
    aside.rename(index)
    pointsieve.build(points, store.path, append=True)
    assert store.count(zones) == 2 * rows
