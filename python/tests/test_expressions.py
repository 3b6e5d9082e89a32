"""Seeded random expressions, each written for pointsieve and for DuckDB."""

import random

import duckdb
import numpy as np
import pointsieve
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pyproj
import pytest

ROWS = 3000
WORDS = ["ab", "Ab", "abc", "b c", "zé", "x%y"]
DATE_PARTS = {"hour_of_day": "hour", "day_of_week": "isodow", "year": "year"}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(5)

    def gaps(values, type=None):
        return pa.array(values, type, mask=rng.random(ROWS) < 0.1)

    def times():
        return gaps(rng.integers(1_700_000_000, 1_720_000_000, ROWS) * 10**6, pa.timestamp("us", "UTC"))

    lon = rng.uniform(0, 10, ROWS)
    return pa.table(
        {
            "n": np.arange(ROWS),
            "lon": lon,
            "lat": rng.uniform(0, 10, ROWS),
            # It follows the position, so that statistics have blocks to skip.
            "i": gaps((lon * 4).astype(int) - 20),
            "j": gaps(rng.integers(-3, 4, ROWS)),
            "x": gaps(rng.integers(-400, 400, ROWS) / 8),
            "s": gaps(rng.choice(WORDS, ROWS)),
            "u": gaps(rng.choice(WORDS, ROWS)),
            "time": times(),
            "until": times(),
        }
    )


@pytest.fixture(scope="module", params=["store", "parquet", "csv"])
def source(request, table, tmp_path_factory):
    path = tmp_path_factory.mktemp("expressions") / request.param
    if request.param == "store":
        return pointsieve.build(table, path, block_rows=128, partition_rows=1000)
    if request.param == "parquet":
        pyarrow.parquet.write_table(table.sort_by("i"), path, row_group_size=300)
    else:
        pyarrow.csv.write_csv(table, path)
    return pointsieve.scan(path)


@pytest.fixture(scope="module")
def sql(table):
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.register("t", table)
    connection.sql("SET TimeZone = 'Europe/Berlin'")
    return lambda query: connection.sql(query).fetchall()


class Writer:
    """Each method gives the same expression twice: ours, and SQL's."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def pick(self, *forms):
        """A form is its two patterns, or one for both, and what makes each of their parts."""
        ours, *parts = self.rng.choice(forms)
        theirs = parts.pop(0) if parts and isinstance(parts[0], str) else ours
        parts = [part() for part in parts]
        return ours.format(*(part[0] for part in parts)), theirs.format(*(part[1] for part in parts))

    def one_of(self, *texts):
        return lambda: (str(self.rng.choice(texts)),) * 2

    def number(self, depth=2):
        if depth == 0 or self.rng.random() < 0.2:
            part = self.rng.choice(list(DATE_PARTS)[:2])
            return self.pick(("i",), ("j",), ("x",), (f"{part}(time)", f"{DATE_PARTS[part]}(time)"))

        def inner():
            return self.number(depth - 1)

        return self.pick(
            ("{} {} {}", inner, self.one_of("+", "-", "*"), inner),
            ("({}) {} {}", inner, self.one_of("+", "-", "*"), self.one_of(2, -3, 0.5)),
            ("({}) / ({})", "({}) / nullif({}, 0)", inner, inner),
            ("(-({}))", inner),
            ("{}({})", self.one_of("abs", "floor", "ceil", "round"), inner),
            ("(until - time)", "(epoch(until) - epoch(time))"),
        )

    def text(self):
        return self.pick(('"s"',), ('"u"',), ("{}({})", self.one_of("lower", "upper"), self.one_of("s", "u")))

    def condition(self, depth=2):
        compare, small = self.one_of("=", "!=", "<", "<=", ">", ">="), self.one_of(*range(-4, 9))
        word, negation = self.one_of(*(f"'{word}'" for word in WORDS)), self.one_of("", "not ")
        if depth > 0 and self.rng.random() < 0.7:

            def inner():
                return self.condition(depth - 1)

            return self.pick(("{} {} {}", inner, self.one_of("and", "or"), inner), ("{}({})", negation, inner))
        return self.pick(
            ("{} {} {}", self.number, compare, self.number),
            ("{} {} {}", self.number, compare, small),
            ("i {} {}", compare, small),
            ("{} {} {}", small, compare, self.number),
            ("j = {} or j = {} or j = {}", small, small, small),
            ("{} {}between {} and {}", self.number, negation, self.one_of(-2, "j"), self.one_of(9, "i")),
            ("{} {}in ({}, {})", self.number, negation, small, small),
            ("{} is {}null", self.number, negation),
            ("{} {} {}", self.text, compare, self.text),
            ("{} {} {}", self.text, compare, word),
            ("{} {}{} {}", self.text, negation, self.one_of("like", "ilike"), self.one_of("'a%'", "'_b'", "'%É'")),
            ("time {} until", compare),
            ("day(time) {} '2024-02-01'", "time::date {} '2024-02-01'", compare),
        )


def rows(result):
    return [tuple(row.values()) for row in result.to_arrow().to_pylist()]


@pytest.mark.parametrize("seed", range(4))
def test_conditions_and_added_columns_agree_with_duckdb(source, sql, seed):
    writer, selective = Writer(seed), 0
    for _ in range(25):
        where, value, truth = writer.condition(), writer.number(), writer.condition(1)
        add = [f"{value[0]} as value", f"{truth[0]} as truth"]
        ours = rows(source.query(where=where[0], add=add, columns="n", order_by="n", timezone="Europe/Berlin"))
        assert ours == sql(f"SELECT n, {value[1]}, {truth[1]} FROM t WHERE {where[1]} ORDER BY n"), (where[0], add)
        selective += 0 < len(ours) < ROWS
    assert selective > 15


@pytest.mark.parametrize("seed", range(2))
def test_aggregates_and_the_stages_after_them_agree_with_duckdb(source, sql, seed):
    writer = Writer(seed)
    for _ in range(12):
        key, value, where = writer.pick(("floor({})", writer.number)), writer.number(), writer.condition(1)
        functions = ["count({})", "distinct({})", "min({})", "sum({})", "median({})", "percentile({}, 0.3)"]
        ours = source.count(
            by=["s", f"{key[0]} as k"],
            agg=[f"{function.format(value[0])} as a{place}" for place, function in enumerate(functions)],
            where=where[0],
            add="a0 / count as known",
            having="known > 0.5",
            order_by="count desc, k, s",
            top=3,
            per="s",
            timezone="Europe/Berlin",
        )
        expected = sql(f"""
            SELECT s, k, count(*) AS c, count(v), count(DISTINCT v), min(v), sum(v), median(v), quantile_cont(v, 0.3),
                count(v) / c AS known
            FROM (SELECT s, {key[1]} AS k, ({value[1]})::double AS v FROM t WHERE {where[1]})
            GROUP BY s, k HAVING known > 0.5
            QUALIFY row_number() OVER (PARTITION BY s ORDER BY c DESC, k) <= 3 ORDER BY c DESC, k, s""")
        close = [[pytest.approx(cell, 1e-9, 1e-9) if type(cell) is float else cell for cell in row] for row in expected]
        assert list(map(list, rows(ours))) == close, (key[0], value[0], where[0])


def test_percentiles_are_numpys_to_the_bit_though_they_spill(tmp_path):
    rng = np.random.default_rng(2)
    values, groups = rng.normal(size=400_000), rng.integers(0, 3, 400_000)
    agg = "median(v), percentile(v, 0.9) as high, percentile(v, 0.123) as low"
    result = pointsieve.scan(pa.table({"v": values, "g": groups}), memory="16MiB").count(by="g", agg=agg)
    parts = [values[groups == group] for group in range(3)]
    assert [row[2:] for row in rows(result)] == [(np.median(part), *np.quantile(part, [0.9, 0.123])) for part in parts]


def test_distances_are_geodesic(source, table):
    ours = source.query(add="distance(lon, lat, -170, 80) as d", order_by="n").to_arrow()["d"]
    *_, metres = pyproj.Geod(ellps="WGS84").inv(table["lon"], table["lat"], [-170] * ROWS, [80] * ROWS)
    assert np.abs(ours.to_numpy() - metres).max() < 1e-6


def test_a_table_in_memory_can_be_joined(source, sql):
    names = pa.table({"j": [1, 2], "name": ["one", "two"]})
    expected = sql("SELECT CASE j WHEN 1 THEN 'one' WHEN 2 THEN 'two' END AS k, count(*) FROM t GROUP BY k ORDER BY k")
    assert rows(source.count(join=names, on="j", by="name")) == expected
