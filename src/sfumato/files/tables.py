"""CSV and TSV tables: find the header and the numeric columns, and keep the rest as it is."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from sfumato.errors import InputError, one_line
from sfumato.files.encoding import FORMULA_START, SIGNED_NUMBER
from sfumato.files.numbers import NUMBER, Column, check_decimal_mark

MOST_BYTES = 4 * 10**9
_SAMPLE_LINES = 200
_ID_NAME = re.compile(r"^(?i:|index|unnamed: 0)$|(^|[\W_])(?i:id)$|[a-z]I[dD]$")
_OWN_OUTPUT = re.compile(r"(new_)*(cluster|membership_\d+)")
_LINE = "line"


@dataclass(frozen=True)
class Table:
    """`cells` holds the user's own text; `features` the numbers of the columns in `used`."""

    header: list[str]
    cells: pl.DataFrame
    used: list[str]
    features: np.ndarray
    notes: list[str]


def read_table(
    path: Path, columns: Sequence[str] = (), decimal: str | None = None, header: bool | None = None
) -> Table:
    """Read a table. `columns`, `decimal` and `header` settle what would otherwise be worked out."""
    cells = _read_cells(path, decimal)
    notes = []
    first = [(cell or "").strip() for cell in cells.drop(_LINE).row(0)]
    if _has_header(path, first, cells) if header is None else header:
        names, cells = first, cells.slice(1)
    else:
        names = [f"column{number}" for number in range(1, len(first) + 1)]
        notes.append("The table has no header, so its first row is clustered too.")
    if cells.is_empty():
        raise InputError(f"{path} has no rows below its header")
    lines, cells = cells[_LINE], cells.drop(_LINE)
    if unknown := set(columns) - set(names):
        raise InputError(f"{path} has no column {min(unknown)!r}; it has {', '.join(names)}")

    def is_feature(name: str) -> bool:
        return not (
            _ID_NAME.search(name) or ("membership_1" in names and _OWN_OUTPUT.fullmatch(name))
        )

    wanted = {
        index: Column(path, name, cells.to_series(index), lines)
        for index, name in enumerate(names)
        if (name in columns if columns else is_feature(name))
    }
    parsed = {index: column.numbers(required=bool(columns)) for index, column in wanted.items()}
    numbers = {index: values for index, values in parsed.items() if values is not None}
    check_decimal_mark([wanted[index] for index in numbers], decimal)
    if not numbers:
        raise InputError(f"{path} has no column of numbers; check its separator, or pass --column")
    features = pl.DataFrame(list(numbers.values())).to_numpy()
    if (
        len(features) > 3
        and (features.shape[1] > 1 or len(features) > 9)
        and features[-1].all()
        and np.allclose(features[:-1].sum(0), features[-1], 1e-4, 0)
    ):
        raise InputError(f"{path}, line {lines[-1]}: this is a row of totals; remove it")
    if left_out := [
        name or "(unnamed)" for index, name in enumerate(names) if index not in numbers
    ]:
        notes.append(f"Not clustered, but kept in the output: {', '.join(left_out)}.")
    return Table(names, cells, [names[index] for index in numbers], features, notes)


def _read_cells(path: Path, decimal: str | None) -> pl.DataFrame:
    """The cells as text from the header on, less empty rows and columns, with line numbers."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(
                f"{path} is over the limit of {MOST_BYTES // 10**9} GB; use the Python API"
            )
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'")

    sample = text[:1_000_000].split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    try:
        separator = _sniff(path, [line for line in sample if line.strip()], decimal)
        skipped = _title_lines(path, sample, separator)
        cells = pl.read_csv(
            text.encode(),
            separator=separator,
            has_header=False,
            infer_schema=False,
            skip_lines=skipped,
        )
    except (pl.exceptions.PolarsError, csv.Error) as error:
        cause = one_line(error).split(" Consider ")[0]
        raise InputError(
            f"{path} is not a regular table ({cause}); give every row the header's number of cells"
        ) from None
    filled = cells.select(pl.all().str.contains(r"\S").fill_null(False))
    kept = [name for name in cells.columns if filled[name].any()]
    cells = cells.select(kept).with_row_index(_LINE, offset=skipped + 1)
    return cells.filter(filled.select(pl.any_horizontal(pl.all())).to_series())


def _sniff(path: Path, lines: list[str], decimal: str | None) -> str:
    if not lines:
        raise InputError(f"{path} is empty")
    body, sniffer = lines[len(lines) // 4 :][:50], csv.Sniffer()
    found = []
    for separator in "\t;|,":
        with suppress(csv.Error):
            found.append(sniffer.sniff("\n".join(body), separator).delimiter)
    # A comma may be a decimal mark and the others part of a text, but only in the rows: the first
    # line that holds any candidate is the header, and it must hold the separator.
    heading = next((line for line in lines if any(s in line for s in found)), "")
    widths = {
        s: heading.count(s) == Counter(row.count(s) for row in body).most_common(1)[0][0]
        for s in found
    }
    separator = max(
        found, key=widths.__getitem__, default="\t" if path.suffix.lower() == ".tsv" else ","
    )
    if separator == "," and all(re.fullmatch(r"\s*[+\-]?\d+(,\d+)?\s*", line) for line in body):
        if decimal == ",":
            return ";"
        if decimal is None and "," not in lines[0] and any("," in line for line in body):
            raise InputError(
                f"{path} has one column with decimal commas, or two columns; pass --decimal , or ."
            )
    return separator


def _title_lines(path: Path, sample: list[str], separator: str) -> int:
    """How many lines come before the first that is filled about as widely as the table."""
    reader = csv.reader(io.StringIO("\n".join(sample)), delimiter=separator)
    rows = [([cell.strip() for cell in row if cell.strip()], reader.line_num) for row in reader]
    widths = Counter(len(filled) for filled, _ in reversed(rows) if filled)
    if not widths:
        raise InputError(f"{path} is empty")
    usual, skipped = widths.most_common(1)[0][0], 0
    for filled, line in rows:
        # A row with a number in it is data, however many of its cells are missing.
        if len(filled) > usual / 2 or any(re.fullmatch(NUMBER, cell) for cell in filled):
            break
        skipped = line
    return skipped


def _has_header(path: Path, first: list[str], cells: pl.DataFrame) -> bool:
    numeric = [cell for cell in first if re.fullmatch(NUMBER, cell)]
    if not numeric:
        return True
    below = cells.drop(_LINE).row(min(1, len(cells) - 1))
    named = any(
        not re.fullmatch(NUMBER, top) and re.fullmatch(NUMBER, (cell or "").strip())
        for top, cell in zip(first, below, strict=True)
    )
    counting = all(map(str.isdecimal, numeric)) and set(np.diff([int(n) for n in numeric])) == {1}
    if named or counting:
        raise InputError(
            f"{path}, line {cells[_LINE][0]}: this could be names or data; "
            "pass --header or --no-header"
        )
    return False


def clustered_text(
    table: Table, labels: np.ndarray, memberships: np.ndarray, separator: str
) -> bytes:
    """The user's columns, then `cluster` (from 1) and one column for each membership."""
    added = ["cluster", *(f"membership_{k}" for k in range(1, memberships.shape[1] + 1))]
    while set(added) & set(table.header):
        added = [f"new_{name}" for name in added]
    heading = pl.DataFrame([[*table.header, *added]], orient="row")
    results = pl.DataFrame(memberships).insert_column(0, pl.Series("cluster", labels + 1))
    text = pl.col(pl.String)
    formula = text.str.contains(FORMULA_START) & ~text.str.contains(SIGNED_NUMBER)
    as_text = pl.when(formula).then(text.str.replace("^", "'")).otherwise(text).name.keep()
    out = io.BytesIO()
    for part in (heading, table.cells.hstack(results.rename(lambda name: f"result {name}"))):
        part.with_columns(as_text).write_csv(
            out, include_header=False, separator=separator, float_precision=6
        )
    return out.getvalue()
