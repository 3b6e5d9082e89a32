"""The manual's examples, as they stand there."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), flags=re.DOTALL)


@pytest.fixture
def folder(tmp_path, monkeypatch, zones):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    zones.rename(columns={"zone": "zip"}).replace("01731", "10001").to_parquet("zcta.parquet")
    zones.rename(columns={"zone": "ZCTA5CE20"}).to_parquet("zcta.zip")
    return tmp_path


def run(code, **names):
    Path("example.py").write_text(code)
    return runpy.run_path("example.py", names)


def test_the_python_examples_run(folder, client):
    local, areas, on_dask = examples("python.md", "python")
    names = run(local + areas)
    assert names["result"].stats["rows"] > 0
    assert sum(map(len, names["tables"])) == names["store"].count("data/zones.geojson")

    pings = (folder / "data/pings.csv").read_text()
    for day, text in [("pings", pings), ("today", pings.replace("2024-", "2028-"))]:
        (folder / "dump" / day).mkdir(parents=True)
        (folder / "dump" / day / "a.csv").write_text(text)
    (folder / "opted-out.txt").write_text("van-1\n")
    names = run(on_dask.replace("s3://", f"{folder}/"), client=client)
    assert names["days"].compute()["count"].sum() == len(names["frame"].compute()) > 0
    assert names["store"].count() == 2 * (pings.count("\n") - 1 - pings.count("van-1,"))


def test_the_recipes_run(folder):
    script = "".join(examples("queries.md", "sh") + examples("expressions.md", "sh")).replace("\\\n", "")
    lines = ["pointsieve build data/pings.csv -o store", *script.splitlines()]
    for line in lines:
        done = subprocess.run([sys.executable, "-m", *shlex.split(line)], capture_output=True, text=True, check=False)
        assert done.returncode == 0, (line, done.stderr)
    assert len(lines) > 8
