"""Every encoding that we write ourselves is read alike by other tools, in stores and in results."""

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import run

ROWS = 20_000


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
    table = pa.table({"n": np.arange(ROWS), "lon": rng.random(ROWS), "lat": rng.random(ROWS).round(2), **columns})
    pq.write_table(table, tmp_path / "in.parquet")
    run("build", tmp_path / "in.parquet", "-o", tmp_path / "store")
    run("query", tmp_path / "store", "--no-geometry", "-o", tmp_path / "result.parquet")
    [partition] = (tmp_path / "store").glob("*.parquet")
    group = pq.read_metadata(partition).row_group(0)
    encodings = {encoding for column in range(group.num_columns) for encoding in group.column(column).encodings}
    assert {"BYTE_STREAM_SPLIT", "DELTA_BINARY_PACKED", "RLE_DICTIONARY"} <= encodings
    assert all(group.column(column).statistics.has_min_max for column in range(group.num_columns))
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        for file in (partition, tmp_path / "result.parquet"):
            by_duckdb = connection.read_parquet(str(file)).to_arrow_table()
            for read in (pq.read_table(file), pl.read_parquet(file).to_arrow(), by_duckdb):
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
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        by_duckdb = connection.read_parquet(str(partition)).to_arrow_table()
        for read in (pq.read_table(partition), pl.read_parquet(partition).to_arrow(), by_duckdb):
            assert read.cast(table.schema).equals(rest)
