"""Other engines read a store as a Delta table, and we read theirs."""

import datetime
import io
import json
import os
import struct
import uuid
import zlib
from importlib import resources

import deltalake
import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import attempt, run, table_of

ROWS = 6000
KEYS = {"AWS_ACCESS_KEY_ID": "dummy-key", "AWS_SECRET_ACCESS_KEY": "dummy-secret", "AWS_REGION": "us-east-1"}


def delivery(day, rows=ROWS):
    rng = np.random.default_rng(day)
    times = np.datetime64("2024-03-01", "s") + day * 86_400 + rng.integers(0, 86_400, rows)
    return pa.table(
        {
            "n": np.arange(rows) + day * ROWS,
            "device": np.char.add("d", rng.integers(0, 50, rows).astype(str)),
            "time": pa.array(
                times.astype("datetime64[us]"), pa.timestamp("us", "UTC"), mask=np.arange(rows) % 2000 == 5
            ),
            "lon": pa.array(rng.uniform(-10, 10, rows).round(5), mask=np.arange(rows) % 2000 == 7),
            "lat": rng.uniform(40, 50, rows).round(5),
        }
    )


def connect(options):
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    for name in ["delta", *(["httpfs"] if options else [])]:
        folder = resources.files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
        connection.load_extension(str(folder / f"{name}.duckdb_extension"))
    if options:
        endpoint = options["AWS_ENDPOINT_URL"].removeprefix("http://")
        keys = "key_id 'dummy-key', secret 'dummy-secret', region 'us-east-1'"
        connection.sql(f"create secret (type s3, {keys}, endpoint '{endpoint}', url_style 'path', use_ssl false)")
    connection.sql("set timezone = 'UTC'")
    return connection


def by_each_engine(store, options=None, condition="true"):
    table = deltalake.DeltaTable(store, storage_options=options)
    yield pa.table(deltalake.QueryBuilder().register("t", table).execute(f"select * from t where {condition}"))
    yield pl.scan_delta(str(store), storage_options=options).filter(pl.sql_expr(condition)).collect().to_arrow()
    with connect(options) as connection:
        yield connection.sql(f"from delta_scan('{store}') where {condition}").to_arrow_table()


def rows_of(table):
    names = ["n", "device", "time", "lon", "lat"]
    rows = sorted(zip(*(table[name].to_pylist() for name in names), strict=True))
    return [(n, device, time, None if lon is None else float(lon), float(lat)) for n, device, time, lon, lat in rows]


def query(*arguments):
    return table_of(run("query", *arguments, "--format", "arrow", "--no-geometry"))


@pytest.fixture(params=["disk", "s3"])
def place(request, tmp_path, monkeypatch):
    if request.param == "disk":
        return tmp_path / "store", None
    endpoint = os.environ.get("POINTSIEVE_S3_ENDPOINT") or pytest.skip("needs POINTSIEVE_S3_ENDPOINT")
    options = KEYS | {"AWS_ENDPOINT_URL": endpoint, "AWS_ALLOW_HTTP": "true"}
    for name, value in options.items():
        monkeypatch.setenv(name, value)
    return f"s3://tests/{uuid.uuid4().hex}", options


def test_every_engine_agrees_with_query_after_every_kind_of_commit(place, tmp_path):
    store, options = place
    for day in range(3):
        pq.write_table(delivery(day), tmp_path / f"{day}.parquet")
    build = ["-o", store, "--partition-rows", 1000]
    for command in [
        ["build", tmp_path / "0.parquet", *build],
        ["build", tmp_path / "1.parquet", *build, "--append"],
        ["delete", store, "--where", "device = d7"],
        ["compact", store, "--full"],
        ["restore", store, 3],
        ["vacuum", store, "--older-than", "0s"],
        ["build", tmp_path / "2.parquet", *build, "--overwrite"],
    ]:
        run(*command)
        expected = rows_of(query(store))
        assert all(rows_of(read) == expected for read in by_each_engine(store, options)), command
    for condition in ["lon is null", "time is null", "lon > 9.5 and lat < 45"]:
        expected = rows_of(query(store, "--where", condition))
        assert expected and all(rows_of(read) == expected for read in by_each_engine(store, options, condition))


def test_every_engine_skips_files_and_none_may_write(tmp_path):
    pq.write_table(delivery(0).drop_null(), tmp_path / "in.parquet")
    run("build", tmp_path / "in.parquet", "-o", store := tmp_path / "store", "--partition-rows", 200)
    box = "lon >= 1 and lon <= 2 and lat >= 44 and lat <= 45"
    expected = rows_of(query(store, "--where", box))
    table = deltalake.DeltaTable(store)
    assert table.protocol().min_reader_version == 1
    with pytest.raises(Exception, match="(?i)feature"):
        deltalake.write_deltalake(store, table.to_pyarrow_table(), mode="append")
    with pytest.raises(Exception, match="(?i)feature"):
        table.optimize.compact()
    far = [file for file in store.glob("0*.parquet") if max(pq.read_table(file)["lon"].to_pylist()) < 0.9]
    for file in far:
        file.write_bytes(b"never opened")
    assert len(far) > 10 and expected and all(rows_of(read) == expected for read in by_each_engine(store, None, box))


INSTANT = datetime.datetime(2024, 3, 1, 12, 0, 0, 5000)


@pytest.mark.parametrize(
    "values",
    [
        pa.array([255], pa.uint8()),
        pa.array([2**16 - 1], pa.uint16()),
        pa.array([2**32 - 1], pa.uint32()),
        pa.array([INSTANT], pa.timestamp("ns")),
        pa.array([INSTANT], pa.timestamp("us", "Asia/Tokyo")),
        pa.array([INSTANT.date()]),
        pa.array(["a"]).dictionary_encode(),
        pa.array(["a"], pa.large_string()),
        pa.array([b"ab"], pa.binary(2)),
        pa.array([[1, None]]),
        pa.array([{"a": 1.5, "b": "c"}]),
        pa.array([1.5], pa.float32()),
    ],
    ids=lambda values: str(values.type),
)
def test_a_type_is_published_rightly(values, tmp_path):
    pq.write_table(pa.table({"lon": [1.0], "lat": [2.0], "value": values}), tmp_path / "in.parquet")
    run("build", tmp_path / "in.parquet", "-o", tmp_path / "store")
    for read in by_each_engine(tmp_path / "store"):
        assert read["value"].to_pylist() == values.to_pylist()


def test_partitions_with_fewer_columns_or_coarser_times_are_one_table(tmp_path):
    first = delivery(0, 10)
    finer = pa.array([INSTANT.replace(microsecond=7)] * 10, pa.timestamp("us", "UTC"))
    for name, table in [("a", first), ("b", delivery(1, 10).set_column(2, "time", finer).append_column("more", finer))]:
        pq.write_table(table, tmp_path / f"{name}.parquet")
        run("build", tmp_path / f"{name}.parquet", "-o", tmp_path / "store", "--append")
    for read in by_each_engine(tmp_path / "store"):
        assert rows_of(read) == rows_of(query(tmp_path / "store")) and read["more"].null_count == 10


def test_a_table_is_read_by_its_log(place, tmp_path):
    table, options = place
    writing = {"storage_options": options, "partition_by": ["device"], "mode": "append"}
    for day in range(2):
        rows = delivery(day, 40)
        deltalake.write_deltalake(table, rows.set_column(1, "device", [["a b/c=%", None, "007", "x"] * 10]), **writing)
    opened = deltalake.DeltaTable(table, storage_options=options)
    opened.delete("n < 9")
    opened.create_checkpoint()
    opened.delete("device = 'x'")
    expected = rows_of(opened.to_pyarrow_table())
    assert rows_of(query(table)) == expected and len(expected) == 53
    run("build", table, "-o", tmp_path / "built")
    deltalake.write_deltalake(table, delivery(2, 4), **writing)
    run("build", table, "-o", tmp_path / "built", "--append")
    assert rows_of(query(tmp_path / "built")) == rows_of(query(table)) != expected
    deltalake.DeltaTable(table, storage_options=options).optimize.compact()
    assert b"has rewritten" in attempt("build", table, "-o", tmp_path / "built", "--append").stderr
    run("build", table, "-o", tmp_path / "built", "--append", "--replacing", "n >= 0")
    deltalake.write_deltalake(table, delivery(3, 4), **writing)
    run("build", table, "-o", tmp_path / "built", "--append")
    assert rows_of(query(tmp_path / "built")) == rows_of(query(table))


def test_equal_files_in_two_partitions_of_a_table_are_both_taken(tmp_path):
    for day in ("monday", "tuesday"):
        parked = pa.table({"lon": [2.5], "lat": [48.5], "day": [day]})
        deltalake.write_deltalake(tmp_path / "table", parked, partition_by=["day"], mode="append")
    run("build", tmp_path / "table", "-o", tmp_path / "built")
    assert sorted(query(tmp_path / "built")["day"].to_pylist()) == ["monday", "tuesday"]


def deletion_vector(rows, table):
    """One array of a 64-bit roaring bitmap, in a file of its own."""
    bitmap = struct.pack(f"<IQIIIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16, *rows)
    file = b"\x01" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    (table / f"deletion_vector_{uuid.UUID(int=0)}.bin").write_bytes(file)
    place = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1}
    return place | {"sizeInBytes": len(bitmap), "cardinality": len(rows)}


def test_deletion_vectors_column_mapping_and_old_times(tmp_path):
    (tmp_path / "t" / "_delta_log").mkdir(parents=True)
    rows, deleted = delivery(0, 50_000).drop_columns("device"), [0, 3, 19_999, 20_000, 49_999]
    rows = rows.append_column("until", pa.array([datetime.datetime(9999, 12, 31)] * len(rows), rows["time"].type))
    file = io.BytesIO()
    physical = rows.rename_columns([f"col-{name}" for name in rows.column_names])
    pq.write_table(physical, file, row_group_size=20_000, use_deprecated_int96_timestamps=True, store_schema=False)
    (tmp_path / "t" / "part.parquet").write_bytes(file.getvalue())
    types = {"n": "long", "time": "timestamp", "lon": "double", "lat": "double", "until": "timestamp"}
    fields = [
        {"name": name, "type": kind, "nullable": True}
        | {"metadata": {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": f"col-{name}"}}
        for number, (name, kind) in enumerate((types | {"device": "string"}).items(), 1)
    ]
    features = dict.fromkeys(["readerFeatures", "writerFeatures"], ("deletionVectors", "columnMapping"))
    metadata = {"id": "t", "format": {"provider": "parquet", "options": {}}, "partitionColumns": ["device"]}
    metadata["schemaString"] = json.dumps({"type": "struct", "fields": fields})
    metadata["configuration"] = {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "6"}
    add = {"path": "part.parquet", "size": file.tell(), "modificationTime": 0, "dataChange": True}
    add |= {"partitionValues": {"col-device": "a"}, "deletionVector": deletion_vector(deleted, tmp_path / "t")}
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, **features}
    log = tmp_path / "t" / "_delta_log" / f"{0:020}.json"
    log.write_text("\n".join(map(json.dumps, [{"protocol": protocol}, {"metaData": metadata}, {"add": add}])))
    expected = rows.append_column("device", [["a"] * len(rows)]).filter(~np.isin(rows["n"], deleted))
    run("build", tmp_path / "t", "-o", tmp_path / "store", "--memory", "2MiB", "--time", "time")
    for source in ("t", "store"):
        read = query(tmp_path / source)
        assert rows_of(read) == rows_of(expected) and read["until"][0].as_py().year == 9999
    assert b"name the table's folder" in attempt("query", tmp_path / "t" / "*.parquet").stderr
    log.write_text(log.read_text().replace('"part.parquet"', '"../part.parquet"'))
    assert b"outside its folder" in attempt("query", tmp_path / "t").stderr
