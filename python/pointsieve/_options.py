"""The keyword arguments, for type checkers. Each is the command's flag of that name; ``None`` is its default."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from os import PathLike
from typing import Literal, TypedDict

Path = str | PathLike[str]
Names = str | Iterable[str] | None
Box = str | Iterable[float] | None


class Running(TypedDict, total=False):
    threads: int | None
    memory: int | str | None
    temp_dir: Path | None
    storage_options: Mapping[str, object] | None


class Reading(Running, total=False):
    lon: str | None
    lat: str | None
    point: str | None
    scale: float | None
    crs: object
    header: bool
    delimiter: str | None
    encoding: str | None
    types: Mapping[str, str] | None
    rejects: Path | None
    names: Iterable[str] | None
    skip_lines: int | None
    path_columns: dict[str, str] | None
    time: str | None
    device: str | None
    input_timezone: object
    null: Names
    notation: Literal["nmea", "uint32"] | None
    wrap_longitudes: bool
    input_layer: str | None
    quote: str | None
    escape: str | None


class Building(Reading, total=False):
    sort: Literal["hilbert", "geohash", "s2", "h3", "none"] | None
    no_time: bool
    overwrite: bool
    append: bool
    batch_id: str | None
    replacing: Names
    force: bool
    max_rejects: float | str | None
    bbox: Box
    where: Names
    drop_duplicates: bool
    partition_rows: int | None
    block_rows: int | None
    decimals: int | None
    doubles: bool
    no_delta: bool
    geometry: bool


class Choosing(TypedDict, total=False):
    only: str | Iterable[object] | None
    polygons_where: Names
    polygon_columns: Names
    layer: str | None
    polygons_crs: object
    polygons_geometry: str | None
    encoding: str | None
    within: str | None


class Preparing(Choosing, Running, total=False):
    pass


class Matching(Preparing, total=False):
    bbox: Box
    unlocated: bool
    invert: bool
    where: Names
    timezone: object
    input_timezone: object
    device: str | None


class Deleting(Matching, total=False):
    once: bool
    standing: bool
    force: bool
    dry_run: bool


class Selecting(Matching, total=False):
    first: bool
    keep_unmatched: bool
    refine: bool
    at_version: int | None
    null: Names


class Ordering(Selecting, total=False):
    join: object
    on: str | None
    add: Names
    having: Names
    top: int | None
    per: str | None
    order_by: Names
    limit: int | None


class Counting(Ordering, total=False):
    columns: Names
    agg: Names
    suppress_below: int | None
    polygon_geometry: bool


class Querying(Counting, total=False):
    by: Names


class Following(Querying, total=False):
    count: bool
    time: str | None
    gap: str | timedelta | None
    max_speed: str | None


class Staying(Following, total=False):
    radius: str | None
    min_duration: str | timedelta | None


class Travelling(Staying, total=False):
    while_: Names


class Visiting(Following, total=False):
    margin: str | None
    min_duration: str | timedelta | None


class Searching(Reading, total=False):
    max_distance: str | None
    where: Names
    columns: Names
    order_by: Names
