"""The one reader of users' tables."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from socialrl.errors import UserError
from socialrl.tables.cells import GROUPED_BY_COMMAS, MISSING, unify_case
from socialrl.tables.files import Rows, read_rows

DECIMAL_COMMA = re.compile(r"[+\-\u2212]?\d*,\d+([eE][+-]?\d+)?")
GROUPED_BY_POINTS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
GROUPED_WITH_DECIMALS = re.compile(
    r"([+-]?[1-9]\d{0,2}([,.\xa0\u202f])\d{3}(?:\2\d{3})*)([,.])(\d+)"
)


def read_table(
    path: Path | str, *, header: bool = True, keep: Callable[[str], object] | None = None
) -> pd.DataFrame:
    """A table as stripped text, with NaN for missing cells and the file's row numbers as index.

    Column names are in lower case; without a header they are 0, 1, ... Decimal commas become
    points. `keep` chooses columns by name, which saves most of the time on a wide table.
    """
    path = Path(path)
    rows, separator = read_rows(path, whitespace=not header)
    if not rows:
        raise UserError(f"{path}: the file is empty. Fill it in, or leave it out of the study.")
    names: dict[int, str] | dict[int, int]
    if header:
        names, rows = _split_header(path, rows)
    else:
        names = {place: place for place in range(_used_width(rows[0][1]))}
    _check_widths(path, rows, max(names) + 1, is_sheet=not separator)
    columns = {
        name: _clean([row[place] for _, row in rows])
        for place, name in names.items()
        if keep is None or keep(str(name))
    }
    index = [number for number, _ in rows]
    _use_decimal_points(path, columns, index, separator)
    cells = np.array(list(columns.values()), dtype=object).reshape(len(columns), len(rows))
    return pd.DataFrame(cells.T, index=np.array(index, int), columns=list(columns), dtype=object)


def _used_width(row: list[str]) -> int:
    return max(place for place, cell in enumerate(row) if cell.strip()) + 1


def _split_header(path: Path, rows: Rows) -> tuple[dict[int, str], Rows]:
    """Column names by position, and the rows below. A title fills half of the columns at most."""
    filled = [sum(map(bool, map(str.strip, row))) for _, row in rows[:20]]
    first = next(place for place, count in enumerate(filled) if count > max(filled) / 2)
    number, cells = rows[first]
    names = {place: " ".join(cell.lower().split()) for place, cell in enumerate(cells)}
    names = {place: name for place, name in names.items() if name}
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise UserError(
            f"{path}, row {number}: the header names {repeated[0]!r} twice (letter case is "
            "ignored). Rename one of the columns, or add a header if this row is not one."
        )
    return names, rows[first + 1 :]


def _check_widths(path: Path, rows: Rows, width: int, is_sheet: bool) -> None:
    """In text, a cell too many or too few may have shifted its neighbours, so it is refused."""
    for number, row in rows:
        if is_sheet:
            row.extend([""] * (width - len(row)))
        elif len(row) < width or any(map(str.strip, row[width:])):
            raise UserError(
                f"{path}, row {number}: has {len(row)} cells where the table has {width} columns. "
                "Give the row one cell per column (n/a if empty), quote cells that hold the "
                "separator, and remove notes below the table."
            )


def _clean(column: list[str]) -> list:
    stripped = [cell.strip() for cell in column]
    cleaned = [np.nan if cell.lower() in MISSING else cell for cell in stripped]
    if "," in "".join(stripped):
        cleaned = [_ungrouped(cell) if isinstance(cell, str) else cell for cell in cleaned]
    return unify_case(cleaned)


def _ungrouped(cell: str) -> str:
    """A number with both a thousands separator and a decimal mark can be read in only one way."""
    if (match := GROUPED_WITH_DECIMALS.fullmatch(cell)) and match[2] != match[3]:
        return f"{match[1].replace(match[2], '')}.{match[4]}"
    return cell


def _use_decimal_points(path: Path, columns: dict, index: list[int], separator: str) -> None:
    """Rewrite decimal commas, unless nothing in the table tells 1,234 from a thousand and more."""
    commas = {
        name: found
        for name, cells in columns.items()
        if (found := {c for c in cells if c == c and "," in c and DECIMAL_COMMA.fullmatch(c)})
    }
    certain = {
        name for name, found in commas.items() if not all(map(GROUPED_BY_COMMAS.fullmatch, found))
    }
    if not commas or not (certain or separator == ";"):
        return
    points = {
        name: [c for c in cells if c == c and re.fullmatch(r"[+-]?\d*\.\d+", c)]
        for name, cells in columns.items()
    }
    # Where other numbers have decimal points, each column has to speak for itself.
    mixed = any(not all(map(GROUPED_BY_POINTS.fullmatch, found)) for found in points.values())
    for name, found_points in points.items():
        if found_points and not mixed:
            row = index[columns[name].index(found_points[0])]
            raise UserError(
                f"{path}, row {row}, column {name!r}: the point in {found_points[0]} may mark "
                "thousands, since other numbers have decimal commas. Save the table with one "
                "decimal mark and no thousands separators."
            )
    for name in certain if mixed else commas:
        columns[name] = [c.replace(",", ".") if c in commas[name] else c for c in columns[name]]
