"""Builds, compactions, deletions and queries on a Dask cluster whose workers share a bucket or a disk."""

import contextlib
import json
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Unpack

import dask
import dask.dataframe
import distributed
import pandas
import pyarrow

from . import _frames, _native, _sources
from ._areas import prepare
from ._options import (
    Building,
    Counting,
    Deleting,
    Following,
    Names,
    Path,
    Querying,
    Running,
    Staying,
    Travelling,
    Visiting,
)
from ._result import Result
from ._store import Store

__all__ = ["build", "compact", "count", "delete", "flows", "query", "stays", "steps", "trips", "verify", "visits"]

# A task's budget is for its rows; Python, the allocator and Dask's own thresholds need the rest.
_SHARE_OF_WORKER_MEMORY = 0.4
_MAX_TASK_MEMORY = 4 << 30
_UNLIMITED_TASK_MEMORY = 512 << 20
_TICK_SECONDS = 0.1
_PARTIALS = pyarrow.schema({"payload": pyarrow.binary(), "key": pyarrow.binary(), "owner": pyarrow.uint64()})


def build(
    inputs: object, store: Path, *, client: distributed.Client | None = None, **options: Unpack[Building]
) -> Store:
    """As :func:`pointsieve.build`, on the cluster. The workers must be able to read the inputs.

    ``memory`` is for each task; by default it follows from the workers' limits.
    """
    paths = _sources.points(inputs)
    if not isinstance(paths, list):
        raise TypeError("workers cannot read a table in this process; write it as Parquet, or use pointsieve.build")
    options = _options_of(store, options)
    stats = _native.build(list(map(_sources.location, paths)), _sources.location(store), _on_cluster(client, options))
    return Store(store, {"storage_options": options.get("storage_options")}, json.loads(stats))


def compact(
    store: Path, *, full: bool = False, client: distributed.Client | None = None, **options: Unpack[Running]
) -> dict[str, Any]:
    """As :meth:`pointsieve.Store.compact`, on the cluster."""
    keywords = _on_cluster(client, {"full": full, **_options_of(store, options)})
    return dict(json.loads(_native.maintain("compact", _sources.location(store), keywords)))


def delete(
    store: Path,
    polygons: object = None,
    *,
    id: str | None = None,
    client: distributed.Client | None = None,
    **options: Unpack[Deleting],
) -> dict[str, Any]:
    """As :meth:`pointsieve.Store.delete`, with a task for each partition that may match."""
    areas, keywords = prepare(polygons, id, _options_of(store, options))
    stats = _native.delete(_sources.location(store), areas._native if areas else None, _on_cluster(client, keywords))
    return dict(json.loads(stats))


def verify(
    store: Path, *, repair: bool = False, client: distributed.Client | None = None, **options: Unpack[Running]
) -> dict[str, Any]:
    """As :meth:`pointsieve.Store.verify`, with a task for each partition. The workers note their findings in the store."""
    keywords = _on_cluster(client, {"repair": repair, **_options_of(store, options)})
    return dict(json.loads(_native.maintain("verify", _sources.location(store), keywords)))


def query(
    store: Path, polygons: object = None, *, id: str | None = None, **options: Unpack[Querying]
) -> dask.dataframe.DataFrame:
    """As :meth:`pointsieve.Store.query`, as a lazy DataFrame of the store's present version.

    The polygons, any lists and the index are read here and now. The points are read by the workers.
    """
    return _frame("count" if options.get("agg") else "query", store, polygons, id, options)


def count(
    store: Path, polygons: object = None, *, id: str | None = None, by: Names = None, **options: Unpack[Counting]
) -> dask.dataframe.DataFrame:
    """As :meth:`pointsieve.Store.count`, but always a table. The workers' partial results are merged exactly.

    Groups that might not fit one task's ``memory`` are shared out, and are then in order only within each partition.
    """
    return _frame("count", store, polygons, id, {"by": by, **options})


def steps(
    store: Path, polygons: object = None, *, id: str | None = None, **options: Unpack[Following]
) -> dask.dataframe.DataFrame:
    """As :meth:`pointsieve.Store.steps`, as a lazy DataFrame."""
    return _frame("steps", store, polygons, id, options)


def stays(
    store: Path, polygons: object = None, *, id: str | None = None, **options: Unpack[Staying]
) -> dask.dataframe.DataFrame:
    """As :meth:`pointsieve.Store.stays`, as a lazy DataFrame."""
    return _frame("stays", store, polygons, id, options)


def trips(
    store: Path, polygons: object = None, *, id: str | None = None, **options: Unpack[Travelling]
) -> dask.dataframe.DataFrame:
    """As :meth:`pointsieve.Store.trips`, as a lazy DataFrame."""
    return _frame("trips", store, polygons, id, options)


def visits(
    store: Path, polygons: object = None, *, id: str | None = None, **options: Unpack[Visiting]
) -> dask.dataframe.DataFrame:
    """As :meth:`pointsieve.Store.visits`, as a lazy DataFrame."""
    return _frame("visits", store, polygons, id, options)


def flows(
    store: Path, polygons: object, *, id: str | None = None, **options: Unpack[Visiting]
) -> dask.dataframe.DataFrame:
    """As :meth:`pointsieve.Store.flows`, as a lazy DataFrame."""
    return _frame("flows", store, polygons, id, options)


def _frame(
    kind: str, store: Path, polygons: object, id: str | None, options: Mapping[str, Any]
) -> dask.dataframe.DataFrame:
    areas, keywords = prepare(polygons, id, _options_of(store, options))
    with contextlib.suppress(ValueError):  # With no client, the tasks run in this process.
        keywords = {**keywords, "memory": keywords.get("memory") or _task_memory(distributed.get_client())}
    opened = store._open if isinstance(store, Store) else _native.OpenStore(_sources.location(store))
    answer = _native.Answer.query(opened, areas._native if areas else None, keywords, kind)
    token = uuid.uuid4().hex
    shards, spec = answer.shards()
    running = {name: keywords[name] for name in Running.__annotations__ if name in keywords}
    region = {name: keywords[name] for name in ("bbox", "unlocated", "within") if name in keywords}
    query = _Query(areas.__reduce__() if areas else None, spec, running | region)
    shared = dask.delayed(query, name=f"pointsieve-polygons-{token}", traverse=False)

    def each(step: str, work: Callable[..., Any], arguments: Iterable[tuple[object, ...]]) -> list[Any]:
        task = dask.delayed(work, name=f"pointsieve-{step}-{token}")
        return [task(shared, *own, dask_key_name=f"pointsieve-{step}-{token}-{n}") for n, own in enumerate(arguments)]

    # Dask would otherwise change the type of text.
    with dask.config.set({"dataframe.convert-string": False}):
        meta = _frames.by_schema_alone(Result(answer).schema.empty_table())
        if kind == "query":
            return dask.dataframe.from_delayed(each("query", _read_shard, ((shard,) for shard in shards)), meta=meta)
        shares = answer.shares()
        parts = each("query", _aggregate_shard, ((shard, n == 0) for n, shard in enumerate(shards)))
        if shares[0] == 1:
            return dask.dataframe.from_delayed(each("table", _merge_all, [(shards[0], parts)]), meta=meta)
        partials = dask.dataframe.from_delayed(parts, meta=_as_frame(_PARTIALS.empty_table()))
        partials = partials.shuffle("owner", npartitions=shares[0], ignore_index=True)
        if len(shares) == 2:
            partials = partials.map_partitions(_count_trace, shared, shards[0], meta=partials._meta)
            partials = partials.shuffle("owner", npartitions=shares[1], ignore_index=True)
        return partials.map_partitions(_merge_share, shared, shards[0], len(shares) - 1, meta=meta)


def _options_of(store: Path, options: Mapping[str, Any]) -> Any:
    """The options, with the credentials that the store was opened with."""
    return {"storage_options": store._options.get("storage_options") if isinstance(store, Store) else None, **options}


def _workers(client: distributed.Client) -> list[Any]:
    return list(client.scheduler_info(n_workers=-1)["workers"].values())


def _task_memory(client: distributed.Client) -> int:
    limits = [worker["memory_limit"] // worker["nthreads"] for worker in _workers(client) if worker["memory_limit"]]
    return min(int(min(limits) * _SHARE_OF_WORKER_MEMORY), _MAX_TASK_MEMORY) if limits else _UNLIMITED_TASK_MEMORY


def _on_cluster(client: distributed.Client | None, options: Mapping[str, Any]) -> dict[str, object]:
    client = client or distributed.get_client()
    client.wait_for_workers(1)
    memory = options.get("memory") or _task_memory(client)
    task = _Task({"storage_options": options["storage_options"], "memory": memory})
    return {
        **options,
        **task.options,
        "_cluster": _Cluster(client, sum(worker["nthreads"] for worker in _workers(client)), task),
    }


class _Task:
    """Runs one order. As an object, it keeps the credentials out of the arguments that Dask logs."""

    __name__ = "pointsieve"

    def __init__(self, options: dict[str, object]) -> None:
        self.options = options

    def __call__(self, order: str) -> None:
        _native.run_task(order, self.options)


class _Cluster:
    """What the engine sends its orders to. Their results go into the storage, not to Dask."""

    def __init__(self, client: distributed.Client, slots: int, task: _Task) -> None:
        self.client, self.slots, self.task = client, slots, task

    def run(self, orders: list[str]) -> Iterator[None]:
        """Yields while it waits, so that the engine can notice Ctrl-C."""
        ended = threading.Semaphore(0)
        waiting = set(self.client.map(self.task, orders, pure=False))
        try:
            for future in waiting:
                future.add_done_callback(lambda _: ended.release())
            while waiting:
                ended.acquire(timeout=_TICK_SECONDS)
                # A future that is let go is not run again when its worker dies.
                for future in [future for future in waiting if future.done()]:
                    if future.status != "finished":
                        future.result()
                    waiting.remove(future)
                    future.release()
                yield
        finally:
            self.client.cancel(list(waiting))


class _Query:
    """One value in the graph, which Dask sends to each worker once. It prepares the polygons there, and only there."""

    _preparing = threading.Lock()

    def __init__(self, pickled_areas: tuple[Any, ...] | None, spec: str, options: Mapping[str, object]) -> None:
        self.pickled_areas, self.spec, self.options = pickled_areas, spec, options
        self.areas: _native.Areas | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return (_Query, (self.pickled_areas, self.spec, self.options))

    def __sizeof__(self) -> int:
        return len(self.spec) + (int(self.pickled_areas[1][0].nbytes) if self.pickled_areas else 0)

    def of_shard(self, shard: str) -> _native.Answer:
        with self._preparing:
            if self.areas is None and self.pickled_areas:
                restore, arguments = self.pickled_areas
                self.areas = restore(*arguments)._native
        options = {"threads": 1, "_quiet": True, **self.options}
        return _native.Answer.of_shard(shard, self.spec, self.areas, options)


def _read_shard(query: _Query, shard: str) -> Any:
    return _frames.by_schema_alone(Result(query.of_shard(shard)).to_arrow())


def _as_frame(partials: object) -> Any:
    return pyarrow.table(partials).to_pandas(types_mapper={pyarrow.binary(): pandas.ArrowDtype(pyarrow.binary())}.get)


def _merging(query: _Query, any_shard: str, stage: int, frames: list[Any]) -> _native.Answer:
    tables = (pyarrow.Table.from_pandas(frame, _PARTIALS, preserve_index=False) for frame in frames)
    return query.of_shard(any_shard).merging(stage, _sources.realigned(tables))


def _aggregate_shard(query: _Query, shard: str, is_first: bool) -> Any:
    return _as_frame(query.of_shard(shard).partials(is_first))


def _count_trace(share: Any, query: _Query, any_shard: str, partition_info: Mapping[str, Any] | None = None) -> Any:
    is_first = partition_info is None or partition_info["number"] == 0
    return _as_frame(_merging(query, any_shard, 0, [share]).partials(is_first))


def _merge_share(share: Any, query: _Query, any_shard: str, stage: int) -> Any:
    return _frames.by_schema_alone(Result(_merging(query, any_shard, stage, [share])).to_arrow())


def _merge_all(query: _Query, any_shard: str, partials: list[Any]) -> Any:
    return _frames.by_schema_alone(Result(_merging(query, any_shard, 0, partials)).to_arrow())
