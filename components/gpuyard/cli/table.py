"""Plain tables that stay whole when they are piped."""

from collections.abc import Sequence


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Unknown values are dashes, and a column that has none known is left out."""
    columns = [
        [title, *("-" if value is None else _on_one_line(str(value)) for value in values)]
        for title, *values in zip(header, *rows, strict=True)
        if any(value is not None for value in values)
    ]
    widths = [max(map(len, column)) for column in columns]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns, strict=True))
    return "\n".join(lines)


def _on_one_line(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]
