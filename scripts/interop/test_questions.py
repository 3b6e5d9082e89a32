"""Random conditions, keys and aggregates give what DuckDB does with Shapely's matches.

Each question is put to a raw file and to stores of every sort, with any threads and memory.
"""

import random
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import duckdb
import h3
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from support import run, table_of

ROWS = 12_000
# Not in the order of their names; "b" and "c" overlap, and "e" is empty.
AREAS = {
    "c": shapely.box(0, 0, 0.6, 0.5),
    "a": shapely.Polygon([(0.6, 0), (1, 0), (1, 0.9)]),
    "e": shapely.box(5, 5, 6, 6),
    "b": shapely.box(0.2, 0.3, 0.7, 1),
}
# The clocks go back in New York on the 3rd, and never do in the other two.
ZONES = ["America/New_York", "Asia/Kathmandu", "UTC"]
KINDS = ["rock and roll", "O'Brien", "a", "b", "Zoë", "7", "10", "-2.5", ""]
SOURCES = ["points.parquet", "hilbert", "geohash", "s2", "h3", "none", "appended"]
KEYS = {
    "kind": "kind",
    "level": "level",
    "ok": "ok",
    "year(time)": "year(local)",
    "month(time)": "strftime(local, '%Y-%m')",
    "week(time)": "strftime(local, '%G-W%V')",
    "day(time)": "local::DATE",
    "hour(time)": "time - to_seconds(epoch(local - date_trunc('hour', local)))",
    "hour_of_day(time)": "hour(local)",
    "day_of_week(time)": "isodow(local)",
    "h3(4)": "cell",
    "geohash(3)": "geohash",
}
NUMBERS = {"n": "n", "speed": "speed", "level": "level", "number(kind)": "try_cast(kind AS DOUBLE)"}


def geohash(x, y):
    steps = [int((Fraction(value) + reach) / (2 * reach) * 256) for value, reach in [(x, 180), (y, 90)]]
    bits = "".join(a + b for a, b in zip(*(f"{step:08b}" for step in steps), strict=True))
    return "".join("0123456789bcdefghjkmnpqrstuvwxyz"[int(bits[at : at + 5], 2)] for at in (0, 5, 10))


def points():
    rng = np.random.default_rng(1)

    def column(values, nulls=0.05):
        return pa.array(values, mask=rng.random(ROWS) < nulls)

    # Few devices and whole minutes, so that ties and gaps of exactly the limit occur.
    minutes = np.sort(np.where(rng.random(ROWS) < 0.9, rng.integers(0, 3000, ROWS), rng.integers(0, 120_000, ROWS)))
    device = rng.integers(0, 12, ROWS)
    place = np.random.default_rng(2).random((97, 2)).round(1)[(minutes // 23 + device * 7) % 97]
    place += rng.choice([0, 0, 0.05], (ROWS, 2))
    times = pa.array(
        (np.datetime64("2024-11-02", "m") + minutes).astype("datetime64[us]"), mask=rng.random(ROWS) < 0.02
    )
    return pa.table(
        {
            "row": np.arange(ROWS),
            "lon": column(place[:, 0], 0.02),
            "lat": place[:, 1],
            "device": column([f"device-{number}" for number in device], 0.02),
            "time": times.cast(pa.timestamp("us", "UTC")),
            "n": column(np.arange(ROWS) // 100 - 30 + rng.integers(0, 3, ROWS)),
            "speed": column(rng.normal(0, 1, ROWS) * 10.0 ** rng.integers(-3, 18, ROWS)),
            "level": column(
                rng.choice([0.0, -0.0, 1.5, -2, np.nan, -np.nan], ROWS, p=[0.3, 0.2, 0.2, 0.29, 0.005, 0.005])
            ),
            "kind": column(rng.choice(KINDS, ROWS)),
            "ok": column(rng.random(ROWS) < 0.5),
        }
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory) -> Path:
    folder, table = tmp_path_factory.mktemp("questions"), points()
    pq.write_table(table, folder / "points.parquet", row_group_size=1000)
    (folder / "areas.csv").write_text("id;wkt\n" + "".join(f"{id};{shape.wkt}\n" for id, shape in AREAS.items()))
    (folder / "devices.txt").write_text("device-1\ndevice-10\nnobody\n")
    for sort, rows in zip(SOURCES[1:6], [700, 5000, 2000, 20_000, 900], strict=True):
        run(
            "build",
            folder / "points.parquet",
            "-o",
            folder / sort,
            "--sort",
            sort,
            "--partition-rows",
            rows,
            "--block-rows",
            90,
        )
    for start in range(0, ROWS, 4000):
        pq.write_table(table.slice(start, 4000), folder / f"part-{start}.parquet")
        run("build", folder / f"part-{start}.parquet", "-o", folder / "appended", "--append")
    return folder


@pytest.fixture(scope="module")
def database() -> Iterator[duckdb.DuckDBPyConnection]:
    table = points()
    xs, ys = (table[axis].to_numpy(zero_copy_only=False) for axis in ("lon", "lat"))
    for name, cell in [("cell", lambda x, y: h3.latlng_to_cell(y, x, 4)), ("geohash", geohash)]:
        table = table.append_column(name, [[None if np.isnan(x) else cell(x, y) for x, y in zip(xs, ys, strict=True)]])
    held = [(id, place, np.flatnonzero(shapely.intersects_xy(AREAS[id], xs, ys))) for place, id in enumerate(AREAS)]
    matches = pa.Table.from_pylist([{"id": id, "place": place, "row": row} for id, place, rows in held for row in rows])
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.sql("SET TimeZone = 'UTC'")
        for name, rows in [("points", table), ("matches", matches)]:
            connection.from_arrow(rows).create(name)
        yield connection


def predicate(rng, folder):
    """As we spell it, and in SQL. NaN fails every comparison as null does."""
    column = rng.choice(["n", "level", "number(kind)", "kind", "time", "time", "ok", "device"])
    subject = {"level": "nullif(level, 'nan')"}.get(column) or NUMBERS.get(column, column)
    negation = rng.choice(["", "not "])
    if column == "device":
        return f"device {negation}in @{folder}/devices.txt", f"device {negation}in ('device-1', 'device-10')"
    if rng.random() < 0.15:
        return f"{column} is {negation}null", f"{NUMBERS.get(column, column)} is {negation}null"
    is_day = rng.random() < 0.5
    subject = ("local::DATE" if is_day else "local") if column == "time" else subject

    def value():
        if column == "time":
            return f"2024-11-0{rng.randint(1, 5)}" + ("" if is_day else f" {rng.randint(3, 23):02}:30:00")
        pool = {"n": range(-35, 95), "kind": KINDS, "ok": ["true", "false"]}.get(column, [-2.5, -2, 0, 1.5, 7, 8])
        return str(rng.choice(pool))

    values = [value() for _ in range(3)]
    quoted = ["'" + text.replace("'", "''") + "'" for text in values]
    ours = [
        bare if bare and " and " not in bare and rng.random() < 0.7 else text
        for bare, text in zip(values, quoted, strict=True)
    ]
    symbols = [f"{symbol} {{}}" for symbol in ("=", "!=", "<", "<=", ">", ">=")]
    form = rng.choice([*symbols, negation + "in ({}, {}, {})", negation + "between {} and {}"])
    # Some of its words are numbers, so an order by letters has to be asked for.
    column = "text(kind)" if column == "kind" and form.strip("not ")[0] in "<>b" else column
    return f"{column} {form.format(*ours)}", f"{subject} {form.format(*quoted)}"


def condition(rng, folder, depth=3):
    if depth == 0 or rng.random() < 0.25:
        return predicate(rng, folder)
    form = rng.choice(["{} and {}", "{} or {}", "({} or {})", "not ({} and {})", "not {} or {}", "not({} or {})"])
    parts = [condition(rng, folder, depth - 1) for _ in range(2)]
    return tuple(form.format(*sides) for sides in zip(*parts, strict=True))


class Question:
    def __init__(self, seed, folder, database, depth=1):
        self.rng, self.folder, self.database, self.seed = random.Random(seed), folder, database, seed
        zone = self.rng.choice(ZONES)
        ours, theirs = condition(self.rng, folder, depth) if depth else ("row >= 0", "true")
        self.flags = ["--where", ours, "--timezone", zone]
        self.rows = f"(FROM (SELECT *, timezone('{zone}', time) AS local FROM points) WHERE {theirs})"
        self.hits = f"(FROM {self.rows} JOIN matches USING (row))"
        self.areas = ["--polygons", folder / "areas.csv", "--id", "id"]

    def expected(self, sql):
        return plain(self.database.sql(sql).to_arrow_table())

    def check(self, command, flags, expected):
        for source in [SOURCES[0], SOURCES[1 + self.seed % 6], SOURCES[1 + (self.seed // 6 + self.seed + 1) % 6]]:
            running = ["--threads", self.rng.choice([1, 2, 5]), "--memory", self.rng.choice(["1MiB", "1GiB"])]
            line = [command, self.folder / source, *self.flags, *flags, *running, "--format=arrow", "--no-geometry"]
            assert plain(table_of(run(*line))) == expected, line


def plain(table):
    """Rows that compare by their bits, but for the sign of zero and of NaN."""
    columns = [column.cast("int64") if pa.types.is_timestamp(column.type) else column for column in table.columns]
    return [tuple(map(cell, row)) for row in zip(*(column.to_pylist() for column in columns), strict=True)]


def cell(value):
    return repr(value + 0.0) if isinstance(value, float) else value


@pytest.mark.parametrize("seed", range(40))
def test_conditions(seed, folder, database):
    question = Question(seed, folder, database, depth=3)
    expected = question.expected(f"SELECT row FROM {question.rows} ORDER BY row")
    question.check("query", ["--columns", "row", "--order-by", "row"], expected)


def exactly(function, terms, is_integer):
    terms = [term for term in terms or () if term is not None]
    if not terms or any(map(np.isnan, terms)):
        return "nan" if terms else None
    total = sum(map(Fraction, terms))
    return (
        int(total)
        if is_integer and function == "sum"
        else cell(float(total / (len(terms) if function == "mean" else 1)))
    )


@pytest.mark.parametrize("seed", range(36))
def test_keys_and_aggregates(seed, folder, database):
    question = Question(seed, folder, database, depth=seed % 2)
    rng = question.rng
    keys = [] if seed % 13 == 12 else sorted({list(KEYS)[seed % 13], *rng.sample(list(KEYS), rng.randint(0, 1))})
    columns = {**NUMBERS, "device": "device", "time": "time", "ok": "ok"}
    aggregates = [(name, rng.choice(list(columns))) for name in ("distinct", "min", "max")]
    aggregates += [("sum", rng.choice(list(NUMBERS))), ("mean", rng.choice(list(NUMBERS))), ("distinct", "kind")]
    aggregates = rng.sample(aggregates[: 6 - (aggregates[0][1] == "number(kind)")], rng.randint(0, 4))
    calls = {
        "distinct": "count(DISTINCT {})",
        "min": "min({})",
        "max": "max({})",
        "sum": "list({})",
        "mean": "list({})",
    }
    has_areas, least = seed % 3 > 0, rng.choice([0, 0, 3])
    groups = ["id"] * has_areas + [KEYS[key] for key in keys]
    selected = [*groups, "count(row)", *(calls[name].format(columns.get(of, of)) for name, of in aggregates)]
    size = next(
        (calls[name].format(columns.get(of, of)) for name, of in aggregates if name == "distinct"),
        "count(DISTINCT device)",
    )
    rows, order = question.hits if has_areas else question.rows, ", ".join(groups)
    if has_areas and not keys:
        rows, order = (
            f"(SELECT unnest({list(AREAS)}) AS id) LEFT JOIN {rows} USING (id)",
            f"list_position({list(AREAS)}, id)",
        )
    grouped = (
        f"GROUP BY {', '.join(groups)} HAVING {size} >= {least} ORDER BY {order}"
        if groups
        else f"HAVING {size} >= {least}"
    )
    functions = [(None, None)] * (len(groups) + 1) + aggregates
    expected = [
        tuple(
            exactly(name, value, of == "n") if name in ("sum", "mean") else value
            for (name, of), value in zip(functions, row, strict=True)
        )
        for row in question.expected(f"SELECT {', '.join(selected)} FROM {rows} {grouped}")
    ]
    flags = [*question.areas * has_areas, "--count", "--suppress-below", least]
    question.check(
        "query",
        [*flags, *(f"--by={key}" for key in keys), *(f"--agg={name}({of})" for name, of in aggregates)],
        expected,
    )
