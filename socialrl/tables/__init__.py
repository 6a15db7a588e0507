"""Reads tables as people save them, selects their rows, and writes results."""

from socialrl.tables.cells import (
    as_number,
    is_numeral,
    label_key,
    numbers,
    typed,
    unify_case,
    unknown_column,
)
from socialrl.tables.conditions import absent_labels, condition_columns, select_rows
from socialrl.tables.files import require_file
from socialrl.tables.reading import read_table
from socialrl.tables.results import read_result, write_table

__all__ = [
    "absent_labels",
    "as_number",
    "condition_columns",
    "is_numeral",
    "label_key",
    "numbers",
    "read_result",
    "read_table",
    "require_file",
    "select_rows",
    "typed",
    "unify_case",
    "unknown_column",
    "write_table",
]
