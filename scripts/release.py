"""Builds a release into dist/: the stripped command, a wheel and a source package. It then tries each outside the checkout.

    python scripts/release.py

It needs Rust, and maturin from PyPI. Installing the source package compiles everything once more.
"""

import os
import platform
import shutil
import subprocess
import tarfile
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DIST = ROOT / "dist"
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
IS_WINDOWS = os.name == "nt"
COMMAND = "pointsieve.exe" if IS_WINDOWS else "pointsieve"
IN_PYTHON = "import pointsieve; print(len(pointsieve.open('store').query('zones.geojson', id='zone').to_arrow()))"


def run(*arguments: str | Path, folder: Path = ROOT) -> str:
    return subprocess.run(arguments, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def build_command(version: str) -> Path:
    run("cargo", "build", "--release", "--locked")
    archive = DIST / f"pointsieve-{version}-{platform.system()}-{platform.machine()}.tar.gz".lower()
    with tempfile.TemporaryDirectory() as folder, tarfile.open(archive, "w:gz") as packed:
        command = shutil.copy(TARGET / "release" / COMMAND, folder)
        # Windows keeps the symbols in a file of their own.
        if not IS_WINDOWS:
            run("strip", command)
        packed.add(command, COMMAND)
    return archive


def try_out(package: Path, is_python: bool) -> str:
    """Installs it in a new folder, and returns its count of the sample's points in the sample's zones."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(shutil.copytree(ROOT / "data", Path(name) / "work"))
        programs = folder / "venv" / ("Scripts" if IS_WINDOWS else "bin")
        if is_python:
            venv.create(folder / "venv", with_pip=True)
            run(programs / "python", "-m", "pip", "install", "--quiet", package, folder=folder)
        else:
            shutil.unpack_archive(package, programs)
        run(programs / COMMAND, "build", "pings.csv", "-o", "store", "--quiet", folder=folder)
        query = ["query", "store", "--polygons", "zones.geojson", "--id", "zone", "--quiet"]
        rows = str(len(run(programs / COMMAND, *query, folder=folder).splitlines()) - 1)
        if is_python and run(programs / "python", "-c", IN_PYTHON, folder=folder) != rows:
            raise SystemExit(f"in {package.name}, Python and the command disagree")
        return rows


def main() -> None:
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
    shutil.rmtree(DIST, ignore_errors=True)
    DIST.mkdir()
    command = build_command(version)
    run("maturin", "build", "--release", "--locked", "--strip", "--out", DIST)
    run("maturin", "sdist", "--out", DIST)
    counts = {package.name: try_out(package, package != command) for package in sorted(DIST.iterdir())}
    if len(set(counts.values())) != 1 or "0" in counts.values():
        raise SystemExit(f"the packages disagree: {counts}")
    print("built and tried:", *counts, sep="\n  ")


if __name__ == "__main__":
    main()
