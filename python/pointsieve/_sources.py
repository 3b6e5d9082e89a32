"""Brings what callers have to one of two forms: paths, or an object with an Arrow stream."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from ._errors import UsageError
from ._options import Path


def location(path: Path) -> str:
    """The same place from any working folder."""
    text = os.fspath(path)
    return text if "://" in text else os.path.abspath(os.path.expanduser(text))


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _table(given: Any, what: str) -> object:
    if type(given).__module__.startswith("dask"):
        raise TypeError(f"{what} cannot be a Dask collection; write it with to_parquet, and give that folder")
    if hasattr(given, "crs") and hasattr(given, "to_frame"):
        given = given.to_frame(given.name or "geometry")
    if hasattr(given, "crs") and hasattr(given, "to_arrow"):
        return given.to_arrow()
    if hasattr(given, "__arrow_c_stream__"):
        return given
    shapes = list(given) if isinstance(given, Iterable) else [given]
    if not all(shape is None or hasattr(shape, "wkb") for shape in shapes):
        raise TypeError(f"{what} must be a path, a table or Shapely geometries, not {type(given).__name__}")
    import pyarrow as pa

    geometry = pa.field("geometry", pa.large_binary(), metadata={"ARROW:extension:name": "geoarrow.wkb"})
    columns = [range(len(shapes)), [None if shape is None else shape.wkb for shape in shapes]]
    return pa.table(columns, schema=pa.schema([("index", pa.int64()), geometry]))


def points(given: Any) -> object:
    if _is_path(given):
        given = [given]
    elif isinstance(given, Iterator) and not hasattr(given, "__arrow_c_stream__"):
        given = list(given)
    if isinstance(given, list | tuple) and all(map(_is_path, given)):
        if not given:
            raise UsageError("the list of points or files is empty")
        return [os.path.expanduser(path) for path in given]
    return _table(given, "points")


def polygons(given: Any) -> object:
    if given is None:
        return None
    return os.path.expanduser(given) if _is_path(given) else _table(given, "polygons")
