import os
import uuid
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pointsieve
import pytest

SAMPLE = Path(__file__).parents[2] / "data"


@pytest.fixture(scope="session")
def zones_file():
    return SAMPLE / "zones.geojson"


@pytest.fixture(scope="session")
def zones(zones_file):
    return geopandas.read_file(zones_file)


@pytest.fixture(scope="session")
def points(zones):
    """Rows around the zones, with types that a careless conversion would spoil."""
    rng, rows = np.random.default_rng(1), 60_000
    west, south, east, north = zones.total_bounds
    frame = pd.DataFrame(
        {"n": np.arange(rows), "lon": rng.uniform(west, east, rows), "lat": rng.uniform(south, north, rows)}
    )
    frame["code"] = [f"{n % 2000:05}" for n in range(rows)]
    frame.loc[7, "lon"] = np.nan
    return frame


@pytest.fixture(scope="session")
def joined(points, zones):
    """GEOS's answer, as sorted pairs."""
    located = geopandas.GeoDataFrame(points, geometry=geopandas.points_from_xy(points.lon, points.lat), crs=zones.crs)
    pairs = located.sjoin(zones)
    assert len(pairs) > 1000
    return sorted(zip(pairs.n, pairs.zone, strict=True))


@pytest.fixture(scope="session")
def store(points, tmp_path_factory):
    return pointsieve.build(points, tmp_path_factory.mktemp("store"), partition_rows=10_000)


@pytest.fixture
def s3():
    """A new prefix on the server of scripts/with-s3, and the options that reach it."""
    endpoint = os.environ.get("POINTSIEVE_S3_ENDPOINT") or pytest.skip("needs POINTSIEVE_S3_ENDPOINT")
    return f"s3://tests/{uuid.uuid4().hex}", {"key": "dummy-key", "secret": "dummy-secret", "endpoint_url": endpoint}


@pytest.fixture(params=["google", "azure"])
def other_cloud(request):
    """As `s3`, on the servers of scripts/with_clouds.py."""
    endpoint = os.environ.get(f"POINTSIEVE_{request.param.upper()}_ENDPOINT") or pytest.skip("needs with_clouds.py")
    if request.param == "google":
        return f"gs://tests/{uuid.uuid4().hex}", {"google_base_url": endpoint, "google_bearer_token": "dummy-token"}
    options = {"account_key": "ZHVtbXktc2VjcmV0", "azure_storage_endpoint": f"{endpoint}/dummy"}
    return f"abfss://tests@dummy.dfs.core.windows.net/{uuid.uuid4().hex}", options


def pytest_configure():
    # No real credentials, and no way to the cloud's metadata service, here or on the workers.
    for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "AZURE_"))]:
        del os.environ[name]
    os.environ["AWS_EC2_METADATA_SERVICE_ENDPOINT"] = os.environ.get("POINTSIEVE_S3_ENDPOINT", "http://127.0.0.1:9")
