import pandas as pd
import pointsieve
import pytest


def test_a_deletion_removes_what_geos_finds(points, zones, joined, tmp_path):
    store = pointsieve.build(points, tmp_path, partition_rows=10_000)
    gone = {n for n, zone in joined if zone == joined[0][1] and n >= 100}
    choice = {"id": "zone", "only": joined[0][1], "where": "n >= 100"}
    assert store.delete(zones, dry_run=True, **choice)["rows"] == len(points)
    stats = store.delete(zones, **choice)
    assert (stats["rows_deleted"], stats["vacuum_due"]) == (len(gone), True)
    assert set(store.query().to_pandas().n) == set(points.n) - gone
    assert not store.vacuum(older_than="0s")["vacuum_due"]
    history = [(commit["kind"], commit["rows_removed"]) for commit in store.history()]
    assert history == [("build", 0), ("delete", len(gone)), ("vacuum", 0)]
    with pytest.raises(pointsieve.UsageError, match="where="):
        store.delete()


def test_a_table_replaces_its_day_on_s3(s3):
    url, options = s3
    days = pd.DataFrame({"lon": [1.0, 2, 3], "lat": 0.0, "day": [1, 2, 2]})
    store = pointsieve.build(days, url, storage_options=options)
    again = {"append": True, "replacing": "day = 2", "batch_id": "second", "storage_options": options}
    assert pointsieve.build(days[2:].assign(lon=4.0), url, **again).stats["replaced_rows"] == 2
    with pytest.raises(pointsieve.InputError, match="other contents.*force=True"):
        pointsieve.build(days[2:], url, **again)
    assert store.vacuum(older_than="0s")["removed_files"] == 2
    assert store.query().to_pandas().lon.tolist() == [1, 4] and store.verify()["ok"]


def test_a_deleted_device_stays_out_until_it_is_restored_or_lifted(tmp_path):
    day = pd.DataFrame({"who": ["a", "b"], "lon": 1.0, "lat": 0.0})
    store = pointsieve.build(day, tmp_path, device="who")
    assert store.delete(where="who = b")["standing"] and store.info()["device"] == "who"
    assert pointsieve.build(day, tmp_path, append=True).stats["excluded_rows"] == 1
    assert [store.count(at_version=version) for version in (1, 2, 3)] == [2, 1, 2]
    with pytest.raises(pointsieve.InputError, match="force=True") as refusal:
        store.delete(where="who != nobody")
    assert refusal.value.kind == "doubtful"
    assert store.exclusions()["rules"][0]["devices"] == 1
    assert store.exclusions(lift="who = b") == {"rules": [], "lifted_rules": 0, "lifted_devices": 1}
    assert store.restore(2)["rows"] == 1 and len(store.exclusions()["rules"]) == 1
    with pytest.raises(pointsieve.InputError, match="other contents"):
        for lon in (2.0, 3.0):
            pointsieve.build(day.assign(lon=lon), tmp_path, append=True, batch_id="same")
