"""Polygons that are prepared once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from . import _native, _sources
from ._errors import UsageError
from ._options import Choosing, Preparing, Running

if TYPE_CHECKING:
    import pyarrow


class Areas:
    """Polygons that are read and prepared once, for any number of queries, stores and threads.

    ``polygons`` and the options are as for :meth:`Store.query`, which takes this in their place. It can be pickled.
    """

    def __init__(self, polygons: object, *, id: str | None = None, **options: Unpack[Preparing]) -> None:
        self._native = _native.Areas(_sources.one_table(polygons, "polygons"), {"id": id, **options})
        self._id, self._within = id, options.get("within")

    def __repr__(self) -> str:
        return f"<pointsieve.Areas by {self._id}>" if self._id else "<pointsieve.Areas>"

    def __reduce__(self) -> tuple[Any, ...]:
        return (_restore, (self.to_arrow(), self._id, self._within))

    @property
    def ids(self) -> list[str]:
        """The ids as text, in the order of their first features. Empty if there is no ``id``."""
        return self._native.ids()

    def only(self, ids: str | Iterable[object]) -> Areas:
        """The areas with these ids, at no cost for the others."""
        some = object.__new__(Areas)
        some.__dict__.update(self.__dict__, _native=self._native.only({"only": ids}))
        return some

    def to_arrow(self) -> pyarrow.Table:
        """A row for each feature: any id and ``polygon_columns``, and last its WKB, in longitude and latitude."""
        import pyarrow

        return pyarrow.table(self._native.table())


def _restore(table: pyarrow.Table, id: str | None, within: str | None) -> Areas:
    # Whatever there is to warn of was said when they were first read.
    options: Any = {"polygon_columns": table.column_names[1:-1], "within": within, "_quiet": True}
    return Areas(_sources.realigned([table]), id=id, **options)


def prepare(polygons: object, id: str | None, options: Mapping[str, Any]) -> tuple[Areas | None, dict[str, Any]]:
    """The areas that a query was given, and the options that are left for it."""
    # Iterators can be gone through only once.
    left: dict[str, Any]
    left = {name: list(value) if isinstance(value, Iterator) else value for name, value in options.items()}
    if left.get("join") is not None:
        left["join"] = _sources.one_table(left["join"], "join")
    if polygons is None:
        return None, {"id": id, **left}
    chosen = {name: value for name in Choosing.__annotations__ if (value := left.pop(name, None)) is not None}
    if not isinstance(polygons, Areas):
        return Areas(
            polygons, id=id, **chosen, **{name: left[name] for name in Running.__annotations__ & left.keys()}
        ), left
    only = chosen.pop("only", None)
    if misplaced := [*chosen, *(["id"] if id not in (None, polygons._id) else [])]:
        raise UsageError(f"these areas are prepared already, so give {misplaced[0]}= to Areas()")
    return polygons if only is None else polygons.only(only), left
