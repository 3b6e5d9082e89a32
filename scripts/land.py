"""Makes the map's built-in coasts and borders from a file of Natural Earth's countries, at 1:50 million.

    python scripts/land.py ne_50m_admin_0_countries.zip src/serve/page/land.json.gz

The result is a list of rings. Each has its longitudes and latitudes in turn, in hundredths of a degree, as steps from the last.
"""

import gzip
import json
import sys
from pathlib import Path

import numpy as np
import pyogrio
import shapely


def main(source: str, target: str) -> None:
    rings = []
    for ring in shapely.get_rings(shapely.get_parts(pyogrio.read_dataframe(source, layer=0).geometry.array)):
        points = shapely.get_coordinates(ring)
        # A ring may run across the antimeridian, and is then drawn on either side.
        points[:, 0] = np.unwrap(points[:, 0], period=360)
        if abs(points[0, 0] - points[-1, 0]) > 180:
            points = np.vstack([points, [points[-1, 0], -90], [points[0, 0], -90]])
        for shift in (-360, 0, 360):
            if points[:, 0].min() + shift < 179.99 and points[:, 0].max() + shift > -179.99:
                steps = np.diff(np.round((points + [shift, 0]) * 100).astype(int), axis=0, prepend=[[0, 0]])
                rings.append(steps.ravel().tolist())
    Path(target).write_bytes(gzip.compress(json.dumps(rings, separators=(",", ":")).encode(), mtime=0))


if __name__ == "__main__":
    main(*sys.argv[1:])
