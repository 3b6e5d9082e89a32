"""Runs the binary named by POINTSIEVE, on the real data in the folder POINTSIEVE_DATA."""

import os
import subprocess
from pathlib import Path

import pyarrow as pa
import pyproj
import pytest

BINARY = Path(os.environ["POINTSIEVE"])
SAMPLE = Path(__file__).parents[2] / "data"
DATA = Path(os.environ.get("POINTSIEVE_DATA", "no real data"))
FORMATS = DATA / "formats"
EVERY_ROW = ("--bbox", "-180,-90,180,90", "--keep-unmatched")

needs_data = pytest.mark.skipif(not FORMATS.is_dir(), reason="needs POINTSIEVE_DATA")
pyproj.network.set_network_enabled(False)


def attempt(*arguments: object) -> subprocess.CompletedProcess[bytes]:
    done = subprocess.run([BINARY, *map(str, arguments)], capture_output=True, check=False)
    assert done.returncode in (0, 1), done.stderr.decode()
    return done


def run(*arguments: object) -> subprocess.CompletedProcess[bytes]:
    done = attempt(*arguments)
    assert done.returncode == 0, done.stderr.decode()
    return done


def table_of(done: subprocess.CompletedProcess[bytes]) -> pa.Table:
    return pa.ipc.open_stream(done.stdout).read_all()
