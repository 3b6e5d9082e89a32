"""Sort billions of points once, then pull out those inside any polygons, exactly and fast.

>>> store = pointsieve.build("pings.csv", "store")
>>> store.query("zones.geojson", id="zone").to_pandas()
"""

from ._areas import Areas
from ._errors import InputError, PointsieveError, PointsieveWarning, StorageError, StoreError, UsageError
from ._native import __version__
from ._questions import Points, scan
from ._result import Result
from ._store import Store, build, open, verify

__all__ = [
    "Areas",
    "InputError",
    "Points",
    "PointsieveError",
    "PointsieveWarning",
    "Result",
    "StorageError",
    "Store",
    "StoreError",
    "UsageError",
    "__version__",
    "build",
    "open",
    "scan",
    "verify",
]
