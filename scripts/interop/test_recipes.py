"""The jobs of scripts/recipes.py give DuckDB's rows, on raw files and on a store."""

from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import recipes
from support import BINARY, DATA, needs_data, run

pytestmark = needs_data


def results(recipe: recipes.Recipe, folder: Path) -> Iterator[Path]:
    run("build", recipe.points, "-o", folder / "points")
    for name, source in [("raw", recipe.points), ("stored", folder / "points")]:
        (folder / name).mkdir()
        recipe.run_pointsieve(BINARY, source, folder / name)
        yield folder / name / recipe.result


def test_quakes_per_zip_and_year(tmp_path: Path) -> None:
    recipe = recipes.quakes_per_zip_and_year(DATA)
    recipe.run_duckdb(recipes.connect(), tmp_path)
    expected = (tmp_path / recipe.result).read_text()
    assert expected.count("\n") > 1000
    assert [result.read_text() for result in results(recipe, tmp_path)] == [expected, expected]


def test_a_month_per_zip(tmp_path: Path) -> None:
    ids, rows, rng = ["10001", "10011", "10018", "10036", "07030"], 20_000, np.random.default_rng(1)
    pings = {
        "latitude": rng.uniform(40.73, 40.77, rows).round(7),
        "longitude": rng.uniform(-74.05, -73.97, rows).round(7),
        "device": np.char.add("d", rng.integers(50, size=rows).astype(str)),
        "time": np.datetime64("2021-02-15T00:00:00") + 300 * rng.permutation(rows),
    }
    pd.DataFrame(pings).to_csv(tmp_path / "pings.csv", index=False)
    recipe = recipes.month_per_zip(DATA, tmp_path / "pings.csv", ids)
    expected = recipes.connect().sql(f"SELECT * EXCLUDE geometry FROM ({recipe.select})").df()
    for result in results(recipe, tmp_path):
        assert sorted(file.stem for file in result.iterdir()) == sorted(ids) == sorted(set(expected["zip"]))
        for zip_code, theirs in expected.groupby("zip"):
            ours = gpd.read_parquet(result / f"{zip_code}.parquet").drop(columns="geometry")
            pd.testing.assert_frame_equal(ours, theirs.reset_index(drop=True), check_exact=True)


def test_county_tags(tmp_path: Path) -> None:
    quakes = pq.read_table(DATA / "ncss_earthquakes.parquet")
    pq.write_table(quakes.take(np.arange(0, len(quakes), 20)), tmp_path / "quakes.parquet")
    recipe = recipes.county_tags(DATA, tmp_path / "quakes.parquet")
    recipe.run_duckdb(recipes.connect(), tmp_path)
    expected = pq.read_table(tmp_path / recipe.result).sort_by([("id", "ascending"), ("GEOID", "ascending")])
    assert 0 < expected["GEOID"].null_count < len(expected)
    for result in results(recipe, tmp_path):
        found = pq.read_table(result).sort_by([("id", "ascending"), ("GEOID", "ascending")])
        assert found.cast(expected.schema).equals(expected)
