"""The tables that socialrl writes."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

# A spreadsheet runs text that begins like this. An apostrophe in front keeps it as text; text that
# has one already gets another, so that reading can always remove it.
FORMULA = re.compile(r"\s*[=+\-@']")
# From version 3.1 on, pandas always parses floats exactly.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}


def write_table(frame: pd.DataFrame, path: Path | str) -> None:
    """Write a BIDS-style TSV at full precision, without the index."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    safe = _map_text(frame, lambda text: "'" + text if FORMULA.match(text) else text)
    safe.to_csv(path, sep="\t", na_rep="n/a", index=False, lineterminator="\n")


def read_result(path: Path | str) -> pd.DataFrame:
    """The inverse of `write_table`."""
    try:
        frame = pd.read_csv(
            path,
            sep="\t",
            na_values=["n/a"],
            keep_default_na=False,
            dtype={"participant_id": str, "run": str},
            low_memory=False,
            **EXACT_FLOATS,
        )
    except pd.errors.EmptyDataError:
        return pd.DataFrame()
    return _map_text(frame, lambda text: text.removeprefix("'"))


def _map_text(frame: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    def apply(cell: Any) -> Any:
        return change(cell) if isinstance(cell, str) else cell

    frame = frame.rename(columns=apply)
    for place, (_, column) in enumerate(list(frame.items())):
        if column.dtype.kind == "O" and any(c != apply(c) for c in column.dropna().unique()):
            frame.isetitem(place, column.astype(object).map(apply))
    return frame
