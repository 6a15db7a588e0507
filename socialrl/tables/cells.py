"""What the text in a cell means: a number, a label, or nothing."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from socialrl.errors import UserError, suggest

MISSING = frozenset({"", "n/a", "na", "nan", "#n/a", "<na>"})
TRUTH = {"true": 1.0, "false": 0.0}
GROUPED_BY_COMMAS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
# A typeset minus sign, and the fixed spaces with which spreadsheets group thousands.
TYPESET = str.maketrans("\u2212", "-", "\xa0\u202f")
ALWAYS_TEXT = ("participant_id", "source_file")


def as_number(cell: Any) -> float | None:
    """The finite number in a cell, NaN if the cell is missing, and None if it is anything else."""
    if not isinstance(cell, str):
        return math.nan if pd.isna(cell) else float(cell)
    try:
        number = float(cell.translate(TYPESET))
    except ValueError:
        return None
    # Python reads 1_2 as 12, but in a table it is a label.
    return number if math.isfinite(number) and "_" not in cell else None


def is_numeral(cell: Any) -> bool:
    """Whether a cell is meant as a number, even an ambiguous one such as `1,234`."""
    return as_number(cell) is not None or bool(GROUPED_BY_COMMAS.fullmatch(cell))


def label_key(cell: Any) -> str | float | None:
    """Equal for cells that mean the same: `1`, `1.0` and `True`, or `Self` and `self`."""
    number = as_number(cell)
    if number is not None:
        return None if math.isnan(number) else number
    text = cell.strip().lower()
    return None if text in MISSING else TRUTH.get(text, text)


def case_matters(labels: Iterable[Any]) -> bool:
    """Genotypes are often written AA, Aa and aa; merging those would merge the groups."""
    return any(
        isinstance(label, str) and len(label) == 2 and label[0] == label[1].swapcase() != label[1]
        for label in labels
    )


def unify_case(cells: list) -> list:
    """Give labels that differ only in letter case their most common spelling."""
    labels = {cell for cell in cells if isinstance(cell, str)}
    if len(set(map(str.lower, labels))) == len(labels) or case_matters(labels):
        return cells
    counts = Counter(cells)
    spelling = {label.lower(): label for label in sorted(labels, key=lambda x: (counts[x], x))}
    return [spelling[cell.lower()] if cell in labels else cell for cell in cells]


def unknown_column(table: pd.DataFrame, column: str, path: Path | str) -> str:
    """The problem to report when a table lacks a column."""
    return f"{path}: has no column {column!r}. {suggest(column, table.columns)}"


def numbers(table: pd.DataFrame, column: Any, path: Path | str) -> pd.Series:
    """A column as floats, with NaN for missing cells and 1 and 0 for true and false."""
    if column not in table.columns:
        raise UserError(unknown_column(table, column, path))
    if (plain := _plain_numbers(table[column].tolist())) is not None:
        return pd.Series(plain, index=table.index, name=column)
    values = [label_key(cell) for cell in table[column].tolist()]
    if wrong := [place for place, value in enumerate(values) if isinstance(value, str)]:
        cell = table[column].iloc[wrong[0]]
        cause = (
            "is ambiguous: its comma may mark decimals or thousands. Save the table with decimal "
            "points and no thousands separators"
            if GROUPED_BY_COMMAS.fullmatch(cell)
            else "is not a number. Write a number, or n/a if there is none"
        )
        more = f" ({len(wrong)} such rows)" if len(wrong) > 1 else ""
        row = table.index[wrong[0]]
        raise UserError(f"{path}, row {row}, column {column!r}: {cell!r} {cause}{more}.")
    return pd.Series(np.array(values, dtype=float), index=table.index, name=column)


def _plain_numbers(cells: list) -> np.ndarray | None:
    """What `as_number` gives for a column without oddities, but quickly."""
    try:
        values = np.fromiter(map(float, cells), float, len(cells))
    except (ValueError, TypeError):
        return None
    return None if np.isinf(values).any() or "_" in "".join(map(str, cells)) else values


def typed(table: pd.DataFrame) -> pd.DataFrame:
    """The table with every column that holds only numbers as integers or floats."""
    columns = {
        name: column if name in ALWAYS_TEXT else _numeric_if_possible(column)
        for name, column in table.items()
    }
    return pd.DataFrame(columns, index=table.index)


def _numeric_if_possible(column: pd.Series) -> pd.Series | np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return column
    codes, distinct = pd.factorize(column)
    cells = distinct.tolist()
    found = _plain_numbers(cells)
    if found is None:
        if any(as_number(cell) is None for cell in cells):
            return column
        found = np.array([as_number(cell) for cell in cells])
    values = np.append(found, np.nan)[codes]  # the code of a missing cell is -1
    whole = (values == np.round(values)) & (np.abs(values) < 2**53)
    return values.astype(np.int64) if whole.all() else values
