"""The pandas types of a result. By default, a null would turn integers into floats and booleans into objects."""

from typing import Any


def _nullable(arrow_type: Any) -> Any:
    import pandas as pd
    import pyarrow as pa

    if pa.types.is_integer(arrow_type):
        return pd.api.types.pandas_dtype(str(arrow_type).replace("u", "U").replace("i", "I"))
    return pd.BooleanDtype() if pa.types.is_boolean(arrow_type) else None


def keep_nulls_exact(frame: Any, table: Any) -> Any:
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.null_count and _nullable(column.type):
            frame[name] = column.to_pandas(types_mapper=_nullable)
    return frame


def by_schema_alone(table: Any) -> Any:
    """The same types whatever the rows are, as the partitions of a Dask DataFrame need."""
    import pandas as pd
    import pyarrow as pa

    def choose(arrow_type: Any) -> Any:
        is_native = pa.types.is_floating(arrow_type) or pa.types.is_timestamp(arrow_type)
        if arrow_type in (pa.string(), pa.large_string()):
            # From version 3, pandas has a type for text by default.
            is_native = pd.Series(["text"]).dtype != object
        return None if is_native else _nullable(arrow_type) or pd.ArrowDtype(arrow_type)

    return table.to_pandas(types_mapper=choose)
