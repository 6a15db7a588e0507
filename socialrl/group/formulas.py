"""Formulas and terms, which are parsed and never evaluated as code."""

import re
from dataclasses import dataclass
from functools import lru_cache

from socialrl.errors import UserError, suggest

Term = tuple[str, ...]
"""The columns that are multiplied; none for the intercept."""

_CALL = re.compile(r"(c|log)\(\s*`?([^`()]+?)`?\s*\)")
_PART = re.compile(r"\s*(?:(?:c|log)\()?(`[^`]+`|[\w.]+)\)?\s*(?:\[([^\]]+)\])?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Formula:
    terms: tuple[Term, ...]
    """The intercept comes first."""
    functions: dict[str, str | None]
    """Per column: "c" for a declared factor, "log", or None."""


@dataclass(frozen=True)
class Effect:
    """A term, perhaps taken at one level of some factors: `svo:comt[Met/Met]`."""

    varied: frozenset[str]
    levels: dict[str, str]

    @property
    def columns(self) -> set[str]:
        return {*self.varied, *self.levels}


@lru_cache(maxsize=128)
def parse_formula(text: str) -> Formula:
    functions: dict[str, str | None] = {}
    terms = []
    for factors in _expand(text):
        term = []
        for expression, is_name in factors:
            call = None if is_name else _CALL.fullmatch(expression)
            if not (is_name or call):
                raise UserError(
                    f"The formula `{text}` cannot use `{expression}`. Use column names, C(name) "
                    "and log(name), joined by + * and :."
                )
            function, column = call.groups() if call else (None, expression)
            if functions.setdefault(column, function) != function:
                raise UserError(f"The formula `{text}` uses {column!r} in two forms. Keep one.")
            term.append(column)
        terms.append(tuple(term))

    # With centred and sum-coded columns, a model without them would be another model.
    present = set(map(frozenset, terms))
    if frozenset() not in present:
        raise UserError(f"The formula `{text}` has no intercept. Remove the 0 or -1.")
    for product in terms:
        if any(frozenset(product) - {column} not in present for column in product):
            raise UserError(
                f"The formula `{text}` has {':'.join(product)} without its main effects. "
                f"Write {' * '.join(product)}."
            )
    return Formula(tuple(terms), functions)


def _expand(text: str) -> list[list[tuple[str, bool]]]:
    """Each term's factors, and whether each is a plain name."""
    if text.strip() == "1":  # the default test should not cost an import
        return [[]]
    import formulaic

    if re.search(r"\*\*|\^", text) or text.count("*") > 6:
        raise UserError(
            f"The formula `{text}` has powers or too many interactions. List the terms."
        )
    try:
        formula = formulaic.Formula(text.lower())
    except (formulaic.errors.FormulaicError, SyntaxError, ValueError, TypeError, AttributeError):
        formula = None
    if not isinstance(formula, formulaic.SimpleFormula):
        raise UserError(
            f"Cannot read the formula `{text}`. Give its right-hand side only, as in `svo + age`."
        )
    return [
        [(f.expr, f.eval_method.value == "lookup") for f in term.factors if f.expr != "1"]
        for term in formula
    ]


def parse_term(text: str, formula: Formula) -> list[Effect]:
    """One effect, or two whose difference is tested."""
    if text.strip().lower() in ("intercept", "1"):
        return [Effect(frozenset(), {})]
    names = ["Intercept", *(":".join(term) for term in formula.terms[1:])]
    unknown = UserError(f"The formula has no term `{text}`. {suggest(text.lower(), names)}")
    effects = []
    for side in _split(text, "-"):
        parts = [_PART.fullmatch(part) for part in _split(side, ":")]
        levels = {part[1].strip("`").lower(): part[2] for part in parts if part}
        if len(levels) < len(parts) or set(levels) not in map(set, formula.terms):
            raise unknown
        fixed = {column: level.strip(" '\"") for column, level in levels.items() if level}
        effects.append(Effect(frozenset(levels) - set(fixed), fixed))
    if len(effects) > 2:
        raise unknown
    return effects


def _split(text: str, separator: str) -> list[str]:
    """Split outside brackets and backticks."""
    parts = [""]
    for token in re.findall(r"\[[^\]]*\]|`[^`]*`|.", text):
        parts = [*parts, ""] if token == separator else [*parts[:-1], parts[-1] + token]
    return parts
