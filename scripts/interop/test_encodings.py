"""Every encoding that we write ourselves is read alike by other tools, in stores and in results."""

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import run

ROWS = 20_000
READ_BY_ALL = {"PLAIN", "RLE", "RLE_DICTIONARY", "DELTA_BINARY_PACKED", "UNCOMPRESSED", "SNAPPY", "ZSTD"}


def forms(file):
    footer = pq.read_metadata(file)
    groups = map(footer.row_group, range(footer.num_row_groups))
    chunks = [group.column(column) for group in groups for column in range(group.num_columns)]
    return {form for chunk in chunks for form in (*chunk.encodings, chunk.compression)}


def by_each_engine(file):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        by_duckdb = connection.read_parquet(str(file)).to_arrow_table()
    return pq.read_table(file), pl.read_parquet(file).to_arrow(), by_duckdb


@pytest.mark.parametrize("single", [0, 0.03])
def test_other_tools_see_decimals_within_half_a_unit_and_can_have_every_bit(single, tmp_path):
    rng = np.random.default_rng(1)
    short = rng.uniform(-170, 170, ROWS).round(6)
    lon = np.where(rng.random(ROWS) < single, short.astype("f4"), short)
    others = {
        "on": lon > 0,
        "small": np.arange(ROWS, dtype="i4"),
        "single": lon.astype("f4"),
        "note": lon.astype(str),
        "tags": [[1, 2]] * ROWS,
    }
    table = pa.table({"n": np.arange(ROWS), "lon": lon, "lat": rng.random(ROWS).round(6), **others})
    pq.write_table(table, tmp_path / "in.parquet")
    run("build", tmp_path / "in.parquet", "-o", tmp_path / "store", "--geometry")
    [partition] = (tmp_path / "store").glob("*.parquet")
    assert forms(partition) <= READ_BY_ALL
    for read in by_each_engine(partition):
        read = read.sort_by("n")
        assert read["lon"].type == pa.decimal128(18, 6)
        seen = np.array(read["lon"].to_pylist(), dtype=float)
        exact = read["lon_exact"].to_numpy()
        assert np.abs(seen - lon).max() <= 0.5001e-6
        assert np.array_equal(np.where(np.isnan(exact), seen, exact), lon)
        assert read["note"].to_pylist() == list(others["note"])


@pytest.mark.parametrize("nulls", [0, 0.1, 0.999])
def test_other_tools_read_every_bit(nulls, tmp_path):
    rng = np.random.default_rng(1)
    columns = {
        "time": np.datetime64("2024-03-01", "us") + rng.integers(0, 10**13, ROWS),
        "noise": np.append(rng.normal(size=ROWS - 3), [np.inf, -0.0, 5e-324]),
        "level": rng.choice([0.5, -2, 1e300], ROWS),
        "wide": rng.integers(-(2**63), 2**63 - 1, ROWS, endpoint=True),
        "code": rng.choice([-(2**63), 7, 2**63 - 1], ROWS),
        "kind": np.repeat(["", "é", "b"], [ROWS - 200, 100, 100]),
        "device": np.char.add("a-rather-long-name-", rng.integers(0, 2000, ROWS).astype(str)),
    }
    columns = {name: pa.array(values, mask=rng.random(ROWS) < nulls) for name, values in columns.items()}
    table = pa.table({"n": np.arange(ROWS), "lon": rng.random(ROWS), "lat": rng.random(ROWS), **columns})
    pq.write_table(table, tmp_path / "in.parquet")
    run("build", tmp_path / "in.parquet", "-o", tmp_path / "store")
    run("query", tmp_path / "store", "--no-geometry", "-o", tmp_path / "result.parquet")
    [partition] = (tmp_path / "store").glob("*.parquet")
    group = pq.read_metadata(partition).row_group(0)
    assert {"DELTA_BINARY_PACKED", "RLE_DICTIONARY"} <= forms(partition) <= READ_BY_ALL
    assert forms(tmp_path / "result.parquet") <= READ_BY_ALL
    assert all(group.column(column).statistics.has_min_max for column in range(group.num_columns))
    for file in (partition, tmp_path / "result.parquet"):
        for read in by_each_engine(file):
            assert read.cast(table.schema).sort_by("n").equals(table)


def test_other_tools_read_and_prune_what_a_deletion_has_rewritten_and_copied(tmp_path):
    rng = np.random.default_rng(1)
    lon = np.sort(rng.random(ROWS))
    columns = {"n": np.arange(ROWS), "lon": lon, "lat": rng.random(ROWS), "on": rng.random(ROWS) < 0.5}
    table = pa.table({**columns, "kind": np.where(lon < 0.1, "west", "east"), "note": np.arange(ROWS).astype(str)})
    pq.write_table(table, tmp_path / "in.parquet")
    run("build", tmp_path / "in.parquet", "-o", tmp_path / "store", "--block-rows", 4, "--sort", "none")
    run("delete", tmp_path / "store", "--where", "kind = west")
    run("vacuum", tmp_path / "store", "--older-than", "0s")
    rest = table.filter(lon >= 0.1)
    [partition] = (tmp_path / "store").glob("*.parquet")
    footer = pq.read_metadata(partition)
    kinds = [footer.row_group(group).column(4).statistics for group in range(footer.num_row_groups)]
    assert [(kind.min, kind.max) for kind in kinds] == [("east", "east")] * 5
    for read in by_each_engine(partition):
        assert read.cast(table.schema).equals(rest)
