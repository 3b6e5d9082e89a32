"""What can be asked of points, whether they lie in a store or in raw files."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Unpack, overload

from . import _native, _sources
from ._areas import Areas, prepare
from ._options import Counting, Following, Names, Querying, Reading, Running, Selecting, Staying, Travelling, Visiting
from ._result import Result

if TYPE_CHECKING:
    import polars


class Source:
    """The methods that :class:`Store` and :class:`Points` share."""

    _options: dict[str, object]

    def _native_source(self) -> tuple[object, Mapping[str, object]]:
        """The points, and how to read them."""
        raise NotImplementedError

    def _ask(self, kind: str, polygons: object, id: str | None, options: Mapping[str, object]) -> _native.Answer:
        areas, options = prepare(polygons, id, {**self._options, **options})
        source, reading = self._native_source()
        return _native.Answer.query(source, areas._native if areas else None, {**reading, **options}, kind)

    def query(self, polygons: object = None, *, id: str | None = None, **options: Unpack[Querying]) -> Result:
        """The points in ``polygons``: :class:`Areas`, a path, a GeoDataFrame or GeoSeries, or Shapely geometries.

        With ``id``, a column of the polygons, there is a row for each point and id that holds it.
        Shapely geometries are in longitude and latitude, and ``id="index"`` numbers them.
        With no polygons and no ``bbox``, it takes every row. With ``agg``, it gives what :meth:`count` does.
        """
        return Result(self._ask("query", polygons, id, options))

    @overload
    def count(self, polygons: Areas, *, id: None = None, by: None = None, **options: Unpack[Selecting]) -> Any: ...
    @overload
    def count(
        self, polygons: object = None, *, id: None = None, by: None = None, **options: Unpack[Selecting]
    ) -> int: ...
    @overload
    def count(
        self, polygons: object = None, *, id: str | None = None, by: Names = None, **options: Unpack[Counting]
    ) -> Result: ...
    def count(
        self, polygons: object = None, *, id: str | None = None, by: Names = None, **options: Unpack[Counting]
    ) -> int | Result:
        """How many rows :meth:`query` has: an ``int``, or with ``id``, ``by`` or ``agg`` a :class:`Result` of counts."""
        answer = self._ask("count", polygons, id, {"by": by, **options})
        if any(options.get(name) is not None for name in ("agg", "add", "having", "top")):
            return Result(answer)
        counts = Result(answer.kept())
        id = polygons._id if isinstance(polygons, Areas) else id
        is_table = any(option is not None for option in (id, by, options.get("suppress_below")))
        return counts if is_table else int(counts.stats["rows"])

    def steps(self, polygons: object = None, *, id: str | None = None, **options: Unpack[Following]) -> Result:
        """Each fix, with the ``seconds``, ``meters`` and ``kmh`` since its device's last one."""
        return Result(self._ask("steps", polygons, id, options))

    def stays(self, polygons: object = None, *, id: str | None = None, **options: Unpack[Staying]) -> Result:
        """A row for each time that a device keeps within a ``radius`` of 100 m for 5 minutes."""
        return Result(self._ask("stays", polygons, id, options))

    def trips(self, polygons: object = None, *, id: str | None = None, **options: Unpack[Travelling]) -> Result:
        """A row for each way from one stay to the next, or for each run of fixes that meet ``while_``."""
        return Result(self._ask("trips", polygons, id, options))

    def visits(self, polygons: object = None, *, id: str | None = None, **options: Unpack[Visiting]) -> Result:
        """A row for each run of one device's fixes in one area, during which it is not seen elsewhere."""
        return Result(self._ask("visits", polygons, id, options))

    def flows(self, polygons: object, *, id: str | None = None, **options: Unpack[Visiting]) -> Result:
        """The count of moves from each area to each other, and of the devices that made them."""
        return Result(self._ask("flows", polygons, id, options))

    def contents(self, **options: Unpack[Running]) -> dict[str, Any]:
        """Reads every row for the period, the devices, the usual time between fixes, and each column's nulls and range."""
        return dict(json.loads(self._ask("query", None, None, options).contents()))

    def to_polars(
        self, polygons: object = None, *, id: str | None = None, **options: Unpack[Selecting]
    ) -> polars.LazyFrame:
        """:meth:`query` as a LazyFrame, whose choice of columns, simple filters and limit reach the scan."""
        from ._polars import lazy_frame

        areas, left = prepare(polygons, id, {**self._options, **options})
        given = left.pop("where", None)
        conditions = [given] if isinstance(given, str) else list(given or ())

        def query(where: Iterable[str] = (), **more: object) -> Result:
            return Result(self._ask("query", areas, None, {**left, **more, "where": [*conditions, *where]}))

        return lazy_frame(query, attributes=len(areas._native.names()) if areas else 0)


class Points(Source):
    """Raw files or a table, from :func:`scan`. Each question reads them through."""

    def __init__(self, inputs: object, options: Mapping[str, object]) -> None:
        self._inputs = inputs
        self._options = {name: value for name, value in options.items() if name in Running.__annotations__}
        self._reading = {name: value for name, value in options.items() if name not in self._options}

    def _native_source(self) -> tuple[object, Mapping[str, object]]:
        return _sources.points(self._inputs), self._reading


def scan(inputs: object, **options: Unpack[Reading]) -> Points:
    """Points to be asked as they are, with no store. ``inputs`` is as for :func:`build`, but no stream."""
    if isinstance(inputs, Iterator) or hasattr(inputs, "read_next_batch"):
        raise TypeError(f"a {type(inputs).__name__} can be read only once; give a list or a table, or build a store")
    return Points(inputs, options)
