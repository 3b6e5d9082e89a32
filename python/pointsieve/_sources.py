"""Brings what callers have to one of two forms: paths, or an object with an Arrow stream."""

import json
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
    import pyarrow as pa

    library = type(given).__module__.partition(".")[0]
    if library.startswith("dask"):
        raise TypeError(f"{what} cannot be a Dask collection; write it with to_parquet, and give that folder")
    if library == "polars" and hasattr(given, "collect"):
        given = given.collect()
    if hasattr(given, "crs") and not hasattr(given, "columns"):
        import geopandas

        given = geopandas.GeoSeries(given).to_frame("geometry").reset_index()
    if hasattr(given, "reset_index"):
        return _from_pandas(given)
    if hasattr(given, "__arrow_c_stream__"):
        # pyarrow mends what Polars makes of a column that has only nulls.
        return pa.RecordBatchReader.from_stream(given)
    shapes = list(given) if isinstance(given, Iterable) else [given]
    if not all(shape is None or hasattr(shape, "wkb") for shape in shapes):
        raise TypeError(f"{what} must be a path, a table or Shapely geometries, not {type(given).__name__}")
    geometry = pa.field("geometry", pa.large_binary(), metadata={"ARROW:extension:name": "geoarrow.wkb"})
    columns = [range(len(shapes)), [None if shape is None else shape.wkb for shape in shapes]]
    return pa.table(columns, schema=pa.schema([("index", pa.int64()), geometry]))


def _from_pandas(frame: Any) -> object:
    """The named levels of the index become columns, and the active geometry counts."""
    import pyarrow as pa

    named = [name for name in frame.index.names if name is not None and name not in getattr(frame, "columns", ())]
    frame = (frame.reset_index(named) if named else frame).reset_index(drop=True)
    active = getattr(frame, "active_geometry_name", None)
    if active is None:
        return pa.table(frame)
    return pa.table(frame.to_arrow()).replace_schema_metadata({"geo": json.dumps({"primary_column": active})})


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


def one_table(given: Any, what: str) -> object:
    return os.path.expanduser(given) if _is_path(given) else _table(given, what)


def realigned(tables: Iterable[Any]) -> Any:
    """One table, copied. Dask unpickles buffers wherever they lie in a message, and Rust needs them aligned."""
    import pyarrow as pa

    table = pa.concat_tables(tables)
    columns = [
        pa.chunked_array([pa.concat_arrays([c]) for c in column.chunks], column.type) for column in table.columns
    ]
    return pa.table(columns, schema=table.schema)
