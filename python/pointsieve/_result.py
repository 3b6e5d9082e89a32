"""The rows of a query."""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING, Any, Literal

from . import _frames, _html
from ._options import Path

if TYPE_CHECKING:
    import geopandas
    import pandas
    import pyarrow

    from . import _native

_SHOWN_ROWS = 10


class Result:
    """A table that is read only when it is used, and anew each time.

    It is an Arrow stream, so DuckDB, Polars and pyarrow take it batch by batch.
    """

    def __init__(self, answer: _native.Answer) -> None:
        self._answer = answer

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._answer.stream().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return f"<pointsieve.Result with columns {', '.join(self.schema.names)}>"

    def _repr_html_(self) -> str:
        import pyarrow

        rows: list[list[object]] = []
        with pyarrow.RecordBatchReader.from_stream(self) as batches:
            for batch in batches:
                rows += map(
                    list, zip(*(column[: _SHOWN_ROWS + 1].to_pylist() for column in batch.columns), strict=True)
                )
                if len(rows) > _SHOWN_ROWS:
                    break
        caption = f"The first {_SHOWN_ROWS} rows" if len(rows) > _SHOWN_ROWS else f"Rows: {len(rows)}"
        return _html.table(caption, self.schema.names, rows[:_SHOWN_ROWS])

    @property
    def schema(self) -> pyarrow.Schema:
        """The columns and their types."""
        import pyarrow

        return pyarrow.table(self._answer.schema()).schema

    @property
    def stats(self) -> dict[str, Any]:
        """What the last use returned and read, as the command's JSON. If there was none, it runs the query."""
        return dict(json.loads(self._answer.summary()))

    def to_arrow(self) -> pyarrow.Table:
        """All the rows, in memory."""
        import pyarrow

        return pyarrow.table(self._answer.collect(False))

    def to_pandas(self) -> pandas.DataFrame:
        """All the rows. Integers and booleans with nulls among them get pandas' nullable types."""
        table = self.to_arrow()
        return _frames.keep_nulls_exact(table.to_pandas(), table)

    def to_geopandas(self) -> geopandas.GeoDataFrame:
        """All the rows, with their points, or the outlines of ``polygon_geometry``, as geometry in OGC:CRS84."""
        import geopandas
        import pyarrow

        table = pyarrow.table(self._answer.collect(True))
        primary = json.loads(table.schema.metadata[b"geo"])["primary_column"]
        return _frames.keep_nulls_exact(geopandas.GeoDataFrame.from_arrow(table, primary), table)

    def write(
        self,
        path: Path,
        *,
        format: Literal["csv", "parquet", "arrow", "geojson", "gpkg", "xlsx"] | None = None,
        geometry: bool = True,
        split: bool = False,
        spreadsheet: bool = False,
    ) -> dict[str, Any]:
        """Streams the rows into a file, on a disk or in a bucket, as the command does. Returns :attr:`stats`."""
        options = {"format": format, "geometry": geometry, "split": split, "spreadsheet": spreadsheet}
        return dict(json.loads(self._answer.write(os.path.expanduser(path), options)))
