"""Every example in the README and the manual runs, on small stand-ins for the files that it names."""

import os
import re
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from support import BINARY, DATA, SAMPLE, needs_data, run

pytestmark = needs_data

PAGES = [SAMPLE.parent / "README.md", *sorted(SAMPLE.parent.glob("docs/*.md"))]
EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, (language, code) in enumerate(re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL))
    # Installing, testing and benchmarking are what CI itself does, or take too long for it.
    if not re.match("cargo (test|bench)|pip ", code) and page.stem != "tutorial"
]
# Its steps build on each other.
TUTORIAL = re.findall(r"```sh\n(.*?)```", (SAMPLE.parent / "docs/tutorial.md").read_text(), re.DOTALL)
EXAMPLES.append(pytest.param("sh", "".join(TUTORIAL) + "test -s ships.png -a -s stays.xlsx", id="tutorial"))
ENDPOINT = os.environ.get("POINTSIEVE_S3_ENDPOINT")
PRELUDES = {
    "sh": f"""set -eo pipefail
cargo() {{ shift 3; pointsieve "$@"; }}
pointsieve() {{
    if [ "$1" = serve ]; then
        exec 3< <(exec pointsieve "$@" --no-open)
        read -r url <&3 && curl --silent --fail --output /dev/null "$url" && kill $!
    else
        command pointsieve "$@"
    fi
}}
duckdb() {{ {sys.executable} -c 'import sys, duckdb; duckdb.sql(sys.argv[2]).show()' "$@"; }}
""",
    "python": "import subprocess, distributed, duckdb, pointsieve, pyarrow\n",
}
STORE = 'store = pointsieve.open("store")\n'
CLIENT = """client = distributed.Client(
    host="127.0.0.1", n_workers=1, dashboard_address=None, worker_dashboard_address="127.0.0.1:0"
)
"""


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder, rng = tmp_path_factory.mktemp("examples"), np.random.default_rng(1)
    pings = pd.concat([pd.read_csv(SAMPLE / "pings.csv")] * 3).assign(time="2021-03-04T05:06:07Z", beds=200, busy=1)
    pings.iloc[::2, pings.columns.get_loc("time")] = "2024-03-04T05:06:07Z"
    pings[["longitude", "latitude"]] = rng.normal([-73.99, 40.74], 0.02, (len(pings), 2))
    for name in ["pings.csv", "pings/a.csv", "dump/a.csv.gz", "today.csv.gz"]:
        (folder / name).parent.mkdir(exist_ok=True)
        pings.to_csv(folder / name, index=False)
    pings.assign(time="2025-03-31T05:06:07Z").to_csv(folder / "2025-03-31.csv.gz", index=False)
    for name, text in [
        ("opted-out.txt", "van-1\n"),
        ("residents.csv", "zip,residents\n10001,27000\n"),
        ("cabs/new_a.txt", "37.70001 -122.40002 0 1213000000\n"),
        ("taxis/1.txt", "1,2008-02-02 15:00:00,116.50001,39.90002\n"),
        ("Data/000/Trajectory/1.plt", "Title\n" * 6 + "39.900001,116.400002,0,13,39298.125,2007-08-04,03:00:00\n"),
    ]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for name in ("hospitals.csv", "schools.csv"):
        pings[:20].to_csv(folder / name, index=False)
    for store in ("store", "store-2025", "hospitals"):
        run("build", folder / "pings.csv", "-o", folder / store)
    run("tiles", folder / "store", "-o", folder / "tiles-2024", "--max-rows", 2000)
    zips = gpd.read_parquet(DATA / "zcta.parquet").cx[-74.1:-73.9, 40.7:40.8]
    zips.to_parquet(folder / "zcta.parquet")
    zips.rename(columns={"zip": "ZCTA5CE20"}).to_file(folder / "zcta.shp.zip")
    for name in ("zcta.zip", "tl_2020_us_zcta520.zip"):
        shutil.copy(folder / "zcta.shp.zip", folder / name)
    road = shapely.LineString([(-74, 40.7), (-73.98, 40.76)])
    gpd.GeoDataFrame({"name": ["Broadway"]}, geometry=[road], crs=4326).to_file(folder / "roads.geojson")
    gpd.GeoSeries([shapely.Point(-73.99, 40.74)], crs=4326).to_file(folder / "clinics.geojson")
    sites = [shapely.box(-74, 40.72, -73.99, 40.74), shapely.box(-73.98, 40.74, -73.97, 40.76)]
    gpd.GeoDataFrame({"site": ["mall", "park"]}, geometry=sites, crs=4326).to_file(folder / "sites.geojson")
    counties = {"STATEFP": "36", "GEOID": ["36061", "36047"], "NAME": ["New York", "Kings"]}
    gpd.GeoDataFrame(counties, geometry=sites, crs=4269).to_file(folder / "counties.shp.zip")
    (folder / "counties.shp.zip").rename(folder / "tl_2023_us_county.zip")
    clocks = pd.date_range("2023-06-01", periods=100, freq="min").strftime("%Y-%m-%dT%H:%M:%S")
    ship = {"MMSI": 367000001, "BaseDateTime": clocks, "LAT": 40.73, "LON": -73.995, "SOG": 1.5, "COG": 360.0}
    ship |= {"Heading": 511.0, "VesselName": "A TUG", "IMO": "IMO0000000", "CallSign": "WDA0000", "VesselType": 31}
    pd.DataFrame(ship).to_csv(folder / "AIS_2023_06_01.zip", index=False)
    shutil.copytree(SAMPLE, folder / "data")
    return folder


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_an_example_runs(language: str, code: str, stand_ins: Path, tmp_path: Path) -> None:
    shutil.copytree(stand_ins, tmp_path, dirs_exist_ok=True)
    if re.search(r'build.*(-o store|"store")(?!.*--append)', code):
        shutil.rmtree(tmp_path / "store")
    environment = {"PATH": f"{BINARY.resolve().parent}{os.pathsep}{os.defpath}"}
    script = (
        PRELUDES[language]
        + CLIENT * ("client" in code)
        + STORE * ("store.query" in code and "store =" not in code)
        + code
    )
    if "s3://" in code:
        environment["AWS_ENDPOINT_URL"] = ENDPOINT or pytest.skip("needs POINTSIEVE_S3_ENDPOINT")
        environment |= {"AWS_ACCESS_KEY_ID": "dummy-key", "AWS_SECRET_ACCESS_KEY": "dummy-secret"}
        prefix = f"s3://tests/{uuid.uuid4().hex}/"
        script = script.replace("s3://", prefix)
        for name in ("2025/a.csv.gz", "pings/a.csv", "today/a.csv"):
            upload = ["query", "pings.csv", "--bbox=-75,40,-73,41", "--format=csv", "-o", f"{prefix}dump/{name}"]
            subprocess.run([BINARY.resolve(), *upload], cwd=tmp_path, env=environment, check=True)
    interpreter = "bash" if language == "sh" else sys.executable
    done = subprocess.run(
        [interpreter, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0 and "warning:" not in done.stderr.replace("warning: skipped", ""), done.stderr
