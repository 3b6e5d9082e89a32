"""A query as a source of Polars. The scan is told what it can use of a filter, and Polars then applies all of it."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from ._errors import InputError
from ._result import Result

_COMPARISONS = {"Eq": "=", "NotEq": "!=", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_ENDS = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}


def lazy_frame(query: Callable[..., Result], attributes: int) -> pl.LazyFrame:
    """The last ``attributes`` columns of the query are the areas', which its conditions cannot test."""
    schema = pl.DataFrame(query().schema.empty_table()).schema
    testable = dict(list(schema.items())[: len(schema) - attributes])

    def batches(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        # A limit that comes with a filter is to be taken before it.
        condition = as_condition(predicate, testable) if predicate is not None and limit is None else None
        options = {"columns": columns or None, "limit": limit, "_quiet": True}
        try:
            result = query([condition] if condition else [], **options)
        except InputError:
            # Polars has values, such as years past 9999, that a condition cannot spell.
            result = query(**options)
        for batch in pa.RecordBatchReader.from_stream(result):
            frame = pl.DataFrame(batch)
            frame = frame if predicate is None else frame.filter(predicate)
            yield frame if columns is None else frame.select(columns)

    return register_io_source(batches, schema=schema)


def as_condition(expression: pl.Expr, types: Mapping[str, pl.DataType]) -> str | None:
    """A condition that holds for at least the rows that the expression keeps, or ``None``."""
    operator, detail = _operator(expression)
    inputs = expression.meta.pop()[::-1]
    if operator in ("And", "LogicalAnd", "Or", "LogicalOr"):
        parts = [f"({part})" for part in (as_condition(side, types) for side in inputs) if part]
        is_and = operator.endswith("And")
        return (" and " if is_and else " or ").join(parts) if parts and (is_and or len(parts) == 2) else None
    symbol = _COMPARISONS.get(operator)
    if symbol and inputs[1].meta.is_column():
        inputs.reverse()
        symbol = _MIRRORED.get(symbol, symbol)
    subject = inputs[0] if inputs else expression
    name = subject.meta.output_name() if subject.meta.is_column() else None
    if name is None or name not in types:
        return None
    column, dtype = _quoted(name, '"'), types[name]
    if operator in ("IsNull", "IsNotNull"):
        return f"{column} is {'null' if operator == 'IsNull' else 'not null'}"
    if operator in ("Column", "Not") and dtype == pl.Boolean:
        return f"{column} = {'false' if operator == 'Not' else 'true'}"
    values = [_formatted(value, dtype) for value in inputs[1:]]
    if not values or not all(values):
        return None
    if operator == "IsIn":
        return f"{column} in ({', '.join(values[0])})"
    symbols = _ENDS.get(detail.get("closed", ""), ()) if operator == "IsBetween" else (symbol,) if symbol else ()
    if not symbols or any(len(value) > 1 for value in values):
        return None
    column = f"text({column})" if dtype == pl.String and symbol not in ("=", "!=") else column
    tests = " and ".join(f"{column} {symbol} {value}" for symbol, [value] in zip(symbols, values, strict=True))
    # To Polars, NaN is the greatest number.
    return f"{tests} or {column} is nan" if dtype.is_float() and symbols[-1] in (">", ">=", "!=") else tests


def _operator(expression: pl.Expr) -> tuple[str, Mapping[str, Any]]:
    """Polars tells an operator only in its serialised form, and any that is unknown here is left to Polars."""
    try:
        tree = json.loads(expression.meta.serialize(format="json"))
    except pl.exceptions.PolarsError:
        return "", {}
    match tree:
        case {"Column": _}:
            return "Column", {}
        case {"BinaryExpr": {"op": str(operator)}} | {"Function": {"function": {"Boolean": str(operator)}}}:
            return operator, {}
        case {"Function": {"function": {"Boolean": dict(function)}}}:
            return next(iter(function.items()))
    return "", {}


def _formatted(literal: pl.Expr, dtype: pl.DataType) -> list[str]:
    """The values of a literal, in quotes. None unless they are of the column's own type, and can all be compared."""
    if not literal.meta.is_literal():
        return []
    values = pl.select(literal).to_series()
    values = values[0] if isinstance(values.dtype, pl.List) and values.len() == values.count() == 1 else values
    if values.dtype != dtype or values.null_count():
        return []
    if dtype.is_float():
        return [repr(value) for value in values] if all(map(math.isfinite, values)) else []
    if isinstance(dtype, pl.Datetime):
        return list(values.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.9fZ"))
    is_plain = dtype.is_integer() or dtype in (pl.String, pl.Date, pl.Boolean)
    return [_quoted(text, "'") for text in values.cast(pl.String)] if is_plain else []


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, quote * 2) + quote
