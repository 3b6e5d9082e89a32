"""Building, opening and maintaining a store."""

import json
from collections.abc import Mapping
from datetime import timedelta
from functools import cached_property
from typing import Any, Unpack

from . import _html, _native, _sources
from ._areas import prepare
from ._options import Building, Deleting, Path, Running, Searching
from ._questions import Source
from ._result import Result


class Store(Source):
    """A store on a disk, in a bucket or on the web, from :func:`build` or :func:`open`.

    Each call sees its latest version, and it keeps the index for as long as that is the same. It can be pickled.
    """

    def __init__(self, path: Path, options: Mapping[str, object], stats: dict[str, Any] | None = None) -> None:
        self._options = {name: options[name] for name in Running.__annotations__ if name in options}
        #: Where it is.
        self.path = _sources.location(path)
        #: What the build that returned it did, as the command's JSON; ``None`` if it was opened.
        self.stats = stats

    def __repr__(self) -> str:
        return f"<pointsieve.Store at {self.path}>"

    def _repr_html_(self) -> str:
        info = self.info()
        roles = {info[role]: role for role in ("longitude", "latitude", "time", "device")}
        caption = f"{self.path}: {info['rows']:,} rows, {info['bytes'] / 2**20:,.1f} MiB"
        columns = ([column["name"], column["type"], roles.get(column["name"])] for column in info["columns"])
        return _html.table(caption, ["column", "type", "role"], columns)

    def __fspath__(self) -> str:
        return self.path

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_open"}

    @cached_property
    def _open(self) -> _native.OpenStore:
        return _native.OpenStore(self.path)

    def _native_source(self) -> tuple[object, Mapping[str, object]]:
        return self._open, {}

    def _maintain(self, command: str, **options: object) -> Any:
        return json.loads(_native.maintain(command, self.path, self._options | options))

    def nearest(self, points: object, *, k: int = 1, **options: Unpack[Searching]) -> Result:
        """For each of ``points``, given as to :func:`build`, its ``k`` nearest, with ``rank`` and ``distance_m``."""
        return Result(_native.Answer.nearest(self._open, _sources.points(points), {**self._options, "k": k, **options}))

    def info(self) -> dict[str, Any]:
        """Its rows, partitions, size, sort and columns."""
        return dict(self._maintain("info"))

    def files(self) -> list[str]:
        """Its Parquet files, which together hold each row once."""
        return list(self._maintain("files"))

    def verify(self, *, repair: bool = False) -> dict[str, Any]:
        """Checks every file. It raises a :class:`StoreError` that names those which are damaged.

        With ``repair``, it commits again what lost manifests had.
        """
        return dict(self._maintain("verify", repair=repair))

    def history(self) -> list[dict[str, Any]]:
        """Its commits, oldest first: ``version``, ``time``, ``kind``, ``rows_added``, ``rows_removed`` and ``rows``."""
        return list(self._maintain("history"))

    def delete(self, polygons: object = None, *, id: str | None = None, **options: Unpack[Deleting]) -> dict[str, Any]:
        """Removes the rows that :meth:`query` would return. Old files hold them until a :meth:`vacuum`."""
        areas, keywords = prepare(polygons, id, self._options | options)
        return dict(json.loads(_native.delete(self.path, areas._native if areas else None, keywords)))

    def exclusions(
        self, *, lift: str | int | None = None, clear: bool = False, encoding: str | None = None
    ) -> dict[str, Any]:
        """The ``rules`` that keep rows of later deliveries out, after lifting some devices, one rule, or all."""
        return dict(self._maintain("exclusions", lift=lift, clear=clear, encoding=encoding))

    def restore(self, version: int) -> dict[str, Any]:
        """Makes it what it was at that version of its :meth:`history`, unless a :meth:`vacuum` has removed that."""
        return dict(self._maintain("restore", version=version))

    def compact(self, *, full: bool = False) -> dict[str, Any]:
        """Merges the small segments that appends have made, or with ``full`` all."""
        return dict(self._maintain("compact", full=full))

    def vacuum(self, *, older_than: str | timedelta = "1h") -> dict[str, Any]:
        """Removes the files that it has not needed for that long."""
        age = f"{older_than.total_seconds():f}s" if isinstance(older_than, timedelta) else older_than
        return dict(self._maintain("vacuum", older_than=age))


def build(inputs: object, store: Path, **options: Unpack[Building]) -> Store:
    """Sorts points into a store.

    ``inputs`` is one or more files, folders or globs, or a pandas, GeoPandas, Polars or Arrow table or stream.
    """
    return Store(store, options, json.loads(_native.build(_sources.points(inputs), _sources.location(store), options)))


def open(path: Path, **options: Unpack[Running]) -> Store:
    """Opens a store. The options hold for every call on it."""
    _native.maintain("info", _sources.location(path), options)
    return Store(path, options)


def verify(path: Path, *, repair: bool = False, **options: Unpack[Running]) -> dict[str, Any]:
    """As :meth:`Store.verify`, also for a store that is too damaged to be opened."""
    return dict(json.loads(_native.maintain("verify", _sources.location(path), {"repair": repair, **options})))
