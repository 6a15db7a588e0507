"""Contrast expressions, such as `(a + b) / 2 - c`. They are parsed, never executed."""

import ast
import math
import re
from collections import defaultdict
from typing import NamedTuple

from socialrl.errors import UserError

JOINT_SIGNS = {"joint_sum": 1, "joint_difference": -1}
NAME = re.compile(r"`[^`]*`|(?<![\w.])[^\W\d]\w*")
SYNTAX = "Add and subtract regressors, and multiply or divide them by numbers."


class Joint(NamedTuple):
    """`first + sign * second`, in the levels where the data identify nothing else of the two."""

    first: str
    second: str
    sign: int


Weights = dict[str | Joint, float]


def parse(expression: str) -> Weights:
    """The weight of each regressor that an expression names, in lower case."""

    def refuse(reason: str) -> UserError:
        return UserError(f"Cannot read the contrast `{expression[:200]}`. {reason}")

    # Quoting the names lets an event be called `return` or `in`.
    def quote(match: re.Match) -> str:
        name = match[0].strip("`").lower()
        return name if name in JOINT_SIGNS else repr(name)

    try:
        weights = _value(ast.parse(f"({NAME.sub(quote, expression)})", mode="eval").body)
    except (SyntaxError, ValueError, ArithmeticError, RecursionError, MemoryError):
        raise refuse(SYNTAX) from None
    if not isinstance(weights, dict) or not all(map(math.isfinite, weights.values())):
        raise refuse(SYNTAX)
    if not (weights := {name: weight for name, weight in weights.items() if weight}):
        raise refuse("Its weights are all zero.")
    return weights


def names_in(weights: Weights) -> list[str]:
    return [name for key in weights for name in ([key] if isinstance(key, str) else key[:2])]


def _value(node: ast.expr) -> Weights | float:
    match node:
        case ast.Constant(value=str(name)):
            return {name: 1.0}
        case ast.Constant(value=int(number) | float(number)):
            return float(number)
        case ast.Call(ast.Name(function), [ast.Constant(str(a)), ast.Constant(str(b))], []):
            return {Joint(a, b, JOINT_SIGNS[function]): 1.0}
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return _product(_value(operand), -1.0 if isinstance(sign, ast.USub) else 1.0)
        case ast.BinOp(left, ast.Add(), right):
            return _sum(_value(left), _value(right))
        case ast.BinOp(left, ast.Sub(), right):
            return _sum(_value(left), _product(_value(right), -1.0))
        case ast.BinOp(left, ast.Mult(), right):
            return _product(_value(left), _value(right))
        case ast.BinOp(left, ast.Div(), right) if isinstance(divisor := _value(right), float):
            return _product(_value(left), 1 / divisor)
    raise ValueError("not linear")


def _sum(left: Weights | float, right: Weights | float) -> Weights | float:
    if isinstance(left, float) and isinstance(right, float):
        return left + right
    if not (isinstance(left, dict) and isinstance(right, dict)):
        raise ValueError("a number added to a regressor")
    total = defaultdict(float, left)
    for name, weight in right.items():
        total[name] += weight
    return dict(total)


def _product(left: Weights | float, right: Weights | float) -> Weights | float:
    factor, other = (right, left) if isinstance(left, dict) else (left, right)
    if isinstance(factor, dict):
        raise ValueError("a product of regressors")
    if isinstance(other, dict):
        return {name: factor * weight for name, weight in other.items()}
    return factor * other
