"""Small tables for notebooks."""

from collections.abc import Iterable
from html import escape

_MAX_CHARACTERS = 80


def table(caption: str, header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    def line(tag: str, values: Iterable[object]) -> str:
        texts = ("" if value is None else str(value) for value in values)
        short = (text if len(text) <= _MAX_CHARACTERS else text[:_MAX_CHARACTERS] + "…" for text in texts)
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in short) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    # These classes keep Jupyter from taking what lies between two dollar signs for mathematics.
    start = f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(caption)}</caption>'
    return f"{start}<thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"
