"""Conditions on rows, such as `phase != 'practice' and rt > 0.2`.

A condition is parsed and interpreted here, never executed, so it can only read the table.
"""

import ast
import operator
import re
from collections.abc import Callable
from functools import lru_cache, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from socialrl.errors import UserError, suggest
from socialrl.tables.cells import case_matters, label_key

MAX_CHARACTERS = 2000
SYNTAX = (
    "Use column names, numbers, 'quoted labels', == != < <= > >=, in [...], and, or, not, "
    "+ - * / and abs(); put `backticks` around a column name with spaces."
)
OPERATORS: dict[type, Callable] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
    ast.And: operator.and_,
    ast.Or: operator.or_,
}
KEYWORDS = {"and", "or", "not", "in", "abs"}
RESPELLED = {"&": " and ", "|": " or ", "~": " not ", "true": "1", "false": "0", "\xa0": " "}
TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|(?<![\w.])[^\W\d][\w.]*|[&|~\xa0]""")


def select_rows(table: pd.DataFrame, condition: str) -> pd.Series:
    """Which rows meet a condition. A missing cell equals 'n/a' and nothing else."""
    try:
        with np.errstate(all="ignore"):
            met = _Interpreter(table, condition).truth(_parse(condition))
    except RecursionError:
        raise _invalid(condition, "It is nested too deeply.") from None
    except OverflowError:
        raise _invalid(condition, "A number is too large.") from None
    return pd.Series(np.broadcast_to(met, len(table)).copy(), index=table.index)


def condition_columns(condition: str) -> list[str]:
    """The columns that a condition reads."""
    nodes = ast.walk(_parse(condition))
    return list(dict.fromkeys(name for node in nodes if (name := _column_name(node))))


def absent_labels(table: pd.DataFrame, condition: str) -> list[tuple[str, str]]:
    """The (column, label) pairs that a condition looks for and no row has: likely misspellings."""
    absent = []
    for node in ast.walk(_parse(condition)):
        if isinstance(node, ast.Compare):
            sides = [node.left, *node.comparators]
            items = [item for side in sides for item in getattr(side, "elts", [side])]
            labels = [i.value for i in items if isinstance(i, ast.Constant)]
            for column in filter(table.columns.__contains__, map(_column_name, sides)):
                present = {None, *map(label_key, table[column].unique().tolist())}
                absent += [
                    (str(column), label)
                    for label in labels
                    if isinstance(label, str) and label_key(label) not in present
                ]
    return absent


def _invalid(condition: str, reason: str) -> UserError:
    return UserError(f"Cannot evaluate the condition `{condition[:200]}`. {reason}")


@lru_cache(maxsize=256)
def _parse(condition: str) -> ast.expr:
    """Each column name becomes `column['name']`, so that dots and Python's keywords are allowed."""

    def respell(match: re.Match) -> str:
        token, word = match[0], match[0].lower()
        if token[0] in "'\"":
            return repr(token[1:-1])
        if word in KEYWORDS or word in RESPELLED:
            return RESPELLED.get(word, word)
        return f"column[{' '.join(word.strip('`').split())!r}]"

    if len(condition) > MAX_CHARACTERS:
        raise _invalid(condition, f"It may have {MAX_CHARACTERS} characters at most.")
    try:
        return ast.parse(f"({TOKEN.sub(respell, condition)})", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise _invalid(condition, SYNTAX) from None


def _column_name(node: ast.AST) -> str | None:
    match node:
        case ast.Subscript(value=ast.Name(id="column"), slice=ast.Constant(value=str(name))):
            return name
    return None


class _Interpreter:
    """Every value is an array with one element, or one per row."""

    def __init__(self, table: pd.DataFrame, condition: str) -> None:
        self.table, self.condition = table, condition
        self.columns = {str(name).lower(): name for name in table.columns}

    def value(self, node: ast.expr) -> np.ndarray:
        if name := _column_name(node):
            if name not in self.columns:
                advice = f"{suggest(name, self.columns)} A label needs 'quotes'."
                raise _invalid(self.condition, f"There is no column {name!r}. {advice}")
            return self.table[self.columns[name]].to_numpy()
        match node:
            case ast.Constant(value=str() | int() | float() as constant):
                return np.array([constant], dtype=object)
            case ast.BoolOp(op, parts):
                return reduce(OPERATORS[type(op)], map(self.truth, parts))
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.truth(operand)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return self.number(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                return OPERATORS[type(op)](self.number(left), self.number(right))
            case ast.Call(ast.Name(id="abs"), [operand], []):
                return np.abs(self.number(operand))
            case ast.Compare(first, ops, others):
                pairs = zip(ops, pairwise([first, *others]), strict=True)
                return reduce(operator.and_, (self.compare(op, *pair) for op, pair in pairs))
        raise _invalid(self.condition, SYNTAX)

    def compare(self, op: ast.cmpop, left: ast.expr, right: ast.expr) -> np.ndarray:
        if type(op) in OPERATORS:
            return OPERATORS[type(op)](self.number(left), self.number(right))
        cells = self.value(left)
        listed = isinstance(op, ast.In | ast.NotIn) and isinstance(right, ast.List | ast.Tuple)
        options = [self.value(item) for item in (right.elts if listed else [right])]  # type: ignore[attr-defined]
        exact = any(case_matters(set(side.tolist())) for side in (cells, *options))
        keys, *others = (side if exact else _keys(side) for side in (cells, *options))
        equal = reduce(operator.or_, (keys == other for other in others), np.array([False]))
        return equal if isinstance(op, ast.Eq | ast.In) else ~equal

    def number(self, node: ast.expr) -> np.ndarray:
        cells = self.value(node)
        if cells.dtype != object:
            return cells.astype(float)
        keys = _keys(cells)
        if text := next((key for key in keys if isinstance(key, str)), None):
            where = f" in column {name!r}" if (name := _column_name(node)) else ""
            advice = "Compare labels with ==, != or in [...]."
            raise _invalid(self.condition, f"{text!r}{where} is not a number. {advice}")
        return keys.astype(float)

    def truth(self, node: ast.expr) -> np.ndarray:
        """A number by itself is true unless it is 0 or missing."""
        return np.nan_to_num(self.number(node)) != 0


def _keys(cells: np.ndarray) -> np.ndarray:
    codes, distinct = pd.factorize(cells)
    keys: list[Any] = [*map(label_key, distinct.tolist()), None]
    return np.array(keys, dtype=object)[codes]
