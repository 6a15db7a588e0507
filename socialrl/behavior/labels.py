"""Columns of the trials as arrays of labels or numbers, and the places that messages name."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from socialrl.errors import UserError
from socialrl.tables import label_key


def label(cell: Any) -> str:
    """Lower-case text, the same for `1` and `1.0`, and empty for a missing cell."""
    key = label_key(cell)
    return "" if key is None else key if isinstance(key, str) else f"{key:.15g}"


def number(cell: Any) -> float:
    """NaN for a missing cell, and infinity for text, which no column allows."""
    key = label_key(cell)
    return np.nan if key is None else np.inf if isinstance(key, str) else key


def _convert(column: pd.Series, convert: Callable[[Any], Any]) -> np.ndarray:
    codes, distinct = pd.factorize(column)
    return np.array([convert(cell) for cell in [*distinct, None]])[codes]


def as_labels(column: pd.Series) -> np.ndarray:
    return _convert(column, label)


def as_numbers(column: pd.Series) -> np.ndarray:
    return _convert(column, number)


def is_true(trials: pd.DataFrame, column: str) -> np.ndarray:
    """An optional column of flags."""
    return as_numbers(trials[column]) == 1 if column in trials else np.zeros(len(trials), bool)


def combine(n: int, *columns: np.ndarray) -> np.ndarray:
    """Number the distinct combinations of `columns` from 0, in sorted order."""
    codes = np.zeros(n, np.int64)
    for column in columns:
        if (column != column[0]).any():
            distinct, more = np.unique(column, return_inverse=True)
            codes = (
                np.unique(codes * len(distinct) + more, return_inverse=True)[1]
                if codes.any()
                else more
            )
    return codes


def groups(codes: np.ndarray) -> list[np.ndarray]:
    """The positions of each code, in order."""
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1) if len(codes) else []


def sort_levels(levels: np.ndarray) -> list[str]:
    """The distinct labels, with 2 before 10."""
    return sorted(np.unique(levels).tolist(), key=lambda x: x.zfill(20) if x.isdigit() else x)


def level_name(parameter: str, level: str) -> str:
    """A name that a formula can use, such as `alpha_self`, or `beta_splus_ominus` for `S+/O-`."""
    level = re.sub(r"(?<=\w)-(?=\w)", "_", level).replace("-", "minus").replace("+", "plus")
    return f"{parameter}_" + re.sub(r"[\W_]+", "_", level).strip("_")


def place(trials: pd.DataFrame, position: int, column: str | None = None) -> str:
    """Where a row of the trials came from."""
    row = trials.iloc[position]
    file, line = row.get("source_file", "trials"), row.get("source_row", trials.index[position])
    return f"{file}, row {line}" + (f", column {column!r}" if column else "")


def raise_any(problems: list[str]) -> None:
    if problems:
        raise UserError(*problems)
