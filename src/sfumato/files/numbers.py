"""Columns of text as numbers: which ones are, and with which decimal mark."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from sfumato.errors import InputError

NUMBER = r"[+\-\u2212]?(\d+[.,]?\d*|[.,]\d+)([eE][+\-]?\d+)?"
# Numbers with a unit, a currency or grouped digits, which must not pass for text.
_DRESSED = r"^[(+\-\u2212<>~'$€£¥\s]*\d[\d.,'\u2019\s]*(\s\p{L}{1,3}|[%$€£¥)\-]|\s[%$€£¥])?$"
_MISSING = r"(?i)^(|na|n/a|nan|null|none|[\-\u2013\u2014.?]|#.*[!?]|#n/a|[+\-]?inf)$"
_COULD_GROUP = r"^[+\-]?[1-9]\d{0,2},\d{3}$"
_CHOOSE = "or choose columns with --column"


@dataclass(frozen=True)
class Column:
    """One column's text, with each cell's line in the file."""

    path: Path
    name: str
    cells: pl.Series
    lines: pl.Series

    def refuse(self, wrong: pl.Series, problem: str) -> None:
        if wrong.any():
            row = wrong.arg_true()[0]
            place = f"{self.path}, line {self.lines[row]}, column {self.name!r}"
            raise InputError(f"{place}: {self.cells[row] or ''!r} {problem}")

    def has(self, mark: str) -> pl.Series:
        return self.cells.str.contains(mark, literal=True)

    def numbers(self, required: bool) -> pl.Series | None:
        """None for a column of text. One with gaps or stray text is refused, never patched."""
        values = self.cells.cast(pl.Float64, strict=False)
        if values.is_finite().fill_null(False).all():
            return values
        cells = self.cells.fill_null("").str.strip_chars().str.replace("\u2212", "-")
        missing = cells.str.contains(_MISSING)
        numeric = cells.str.contains(f"{_DRESSED}|^{NUMBER}$").sum()
        if not required and 2 * numeric < max(len(cells) - missing.sum(), 1):
            return None
        self.refuse(missing, f"is a missing value; fill it in, remove the row, {_CHOOSE}")
        values = cells.str.replace(",", ".").cast(pl.Float64, strict=False)
        wrong = ~values.is_finite().fill_null(False)
        self.refuse(wrong, f"is not a plain number; correct it, {_CHOOSE}")
        return values


def check_decimal_mark(columns: Sequence[Column], decimal: str | None) -> None:
    """Numeric columns must agree on one mark, and a comma must not be a thousands separator."""
    with_commas = [column for column in columns if column.has(",").any()]
    if not with_commas and decimal != ",":
        return
    source = "that was given" if decimal else f"of column {with_commas[0].name!r}, a comma"
    other = "," if decimal == "." else "."
    for column in columns:
        column.refuse(
            column.has(other),
            f"does not have the decimal mark {source}; use one mark and no thousands separators",
        )
    texts = (column.cells.filter(column.has(",")).str.strip_chars() for column in with_commas)
    if decimal is None and all(text.str.contains(_COULD_GROUP).all() for text in texts):
        with_commas[0].refuse(
            with_commas[0].has(","),
            "has a decimal comma or a thousands separator; pass --decimal , or remove separators",
        )
