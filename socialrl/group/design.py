"""A test's design matrix, arranged so that its last columns are exactly what is tested."""

from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np
import pandas as pd

from socialrl.config.group import GroupTest
from socialrl.errors import UserError, suggest
from socialrl.group.covariates import People
from socialrl.group.formulas import Effect, Term, parse_formula, parse_term
from socialrl.tables import label_key

Statistic = Literal["ordinary", "welch", "hc3"]


@dataclass(frozen=True)
class Design:
    ids: list[str]
    matrix: np.ndarray
    """People x columns, orthonormal. The null model is all but the last `n_tested` columns."""
    n_tested: int
    unit: float
    """The last coefficient times this is the estimate, in the units of the data and the term."""
    statistic: Statistic
    shuffle: Literal["sign flips", "permutations"]
    tail: str
    cells: np.ndarray
    """Per person, a number that people with the same covariates share."""
    effect_size: Literal["d", "partial r", "partial eta2"]
    description: str
    """What a positive statistic means."""
    level_effects: dict[str, np.ndarray]
    """For the F test of a factor: per level, the weights of the coefficients that give its mean."""

    @property
    def df(self) -> int:
        return self.matrix.shape[0] - self.matrix.shape[1]

    @property
    def two_sided(self) -> bool:
        return self.n_tested == 1 and self.tail == "both"

    def labels(self) -> dict[str, str]:
        """The columns of a results table that say what was tested, and how."""
        name = {"ordinary": "", "welch": "Welch ", "hc3": "HC3 "}[self.statistic]
        return {
            "tested": self.description,
            "statistic": name + ("t" if self.n_tested == 1 else "F"),
            "tail": self.tail,
            "shuffle": self.shuffle,
            "effect_size_kind": self.effect_size,
        }

    def pattern(self, coefficients: np.ndarray) -> str | None:
        """The levels from highest to lowest, which an F statistic does not tell."""
        means = {level: weights @ coefficients for level, weights in self.level_effects.items()}
        return " > ".join(sorted(means, key=lambda level: -means[level])) or None


def build_design(test: GroupTest, people: People, sample: str | None = None) -> Design:
    """The design for one of `people.samples`."""
    try:
        return _build_design(test, people, people.samples[sample])
    except UserError as error:
        place = "" if sample is None else f"Where {test.by} is {sample}: "
        raise UserError(*(place + problem for problem in error.problems)) from None


def _build_design(test: GroupTest, people: People, ids: pd.Index) -> Design:
    formula = parse_formula(test.formula)
    effects = parse_term(test.term, formula)
    if len(ids) < 2:
        reasons = people.left_out.reason.value_counts().items()
        raise UserError(
            f"A group test needs at least two people, and has {len(ids)}."
            + "".join(f" Left out, {reason}: {count}." for reason, count in reasons)
        )
    model = _Model(formula.terms, people, ids)
    contrast = model.contrast(effects[0])
    if len(effects) == 2:
        second = model.contrast(effects[1])
        if len(contrast) + len(second) > 2 or np.allclose(contrast, second):
            raise UserError(
                f"`{test.term}` must compare two different levels or slopes, "
                "as in `comt[Met/Met] - comt[Val/Val]`."
            )
        contrast = contrast - second
    n_tested = len(contrast)
    if n_tested > 1 and test.tail != "both":
        raise UserError(
            f"`{test.term}` is tested by F, which has no direction. Remove `tail`, or test a "
            "difference of two levels."
        )

    # Columns are scaled first, so that covariates in very large or small units lose no precision.
    lengths = np.linalg.norm(model.matrix, axis=0)
    scaled = contrast / lengths
    nuisance = np.linalg.svd(scaled)[2][n_tested:].T
    change = np.column_stack([nuisance, np.linalg.pinv(scaled)]) / lengths[:, None]
    matrix, triangle = np.linalg.qr(model.matrix @ change)
    signs = np.sign(np.diag(triangle))
    matrix, triangle = matrix * signs, triangle * signs[:, None]

    cells = np.unique(model.matrix, axis=0, return_inverse=True)[1].ravel()
    is_slope = any(name not in model.levels for effect in effects for name in effect.columns)
    statistic: Statistic = "hc3"
    if test.variances == "equal" or (n_tested == 1 and np.ptp(matrix[:, -1]) < 1e-9):
        statistic = "ordinary"
    elif not is_slope and cells.max() + 1 == matrix.shape[1]:
        statistic = "welch"
    # Permuting people leaves their mean as it is, so a test that involves the mean needs flips.
    permutable = test.variances == "equal" and np.abs(matrix[:, -n_tested:].sum(0)).max() < 1e-8

    to_original = change @ np.linalg.inv(triangle)
    levels = model.level_rows(effects[0]) if n_tested > 1 else {}
    return Design(
        ids=list(ids),
        matrix=matrix,
        n_tested=n_tested,
        unit=1 / triangle[-1, -1],
        statistic=statistic,
        shuffle="permutations" if permutable else "sign flips",
        tail=test.tail,
        cells=cells,
        effect_size="partial eta2" if n_tested > 1 else "partial r" if is_slope else "d",
        description=" minus ".join(map(model.describe, effects)),
        level_effects={level: row @ to_original for level, row in levels.items()},
    )


class _Model:
    """Centred covariates and sum-coded factors, so each term is taken at the others' average."""

    def __init__(self, terms: tuple[Term, ...], people: People, ids: pd.Index) -> None:
        self.terms, self.genotypes = terms, people.genotypes
        self.levels: dict[str, list[str]] = {}
        self.codes: dict[str, np.ndarray] = {}
        columns = {name: self._columns(name, v) for name, v in people.covariates.loc[ids].items()}
        blocks = [
            reduce(_row_products, [columns[name] for name in term], np.ones((len(ids), 1)))
            for term in terms
        ]
        self.widths = [block.shape[1] for block in blocks]
        self.matrix = np.column_stack(blocks)
        self._require_estimable(ids)

    def _columns(self, name: str, values: pd.Series) -> np.ndarray:
        if values.nunique() < 2:
            raise UserError(
                f"Everyone has the same {name} ({values.iloc[0]}). Take it out of the formula."
            )
        if not isinstance(values.dtype, pd.CategoricalDtype):
            return (values - values.mean()).to_numpy(float)[:, None]
        values = values.cat.remove_unused_categories()
        levels, index = list(values.cat.categories), values.cat.codes.to_numpy()
        if (lonely := np.flatnonzero(np.bincount(index)[index] == 1)).size:
            raise UserError(
                f"Level {values.iloc[lonely[0]]!r} of {name} has only one member "
                f"({values.index[lonely[0]]}). Correct its spelling, merge it with another level, "
                "or leave it out with `where`."
            )
        # The coefficients are each later level minus the first; the codes sum to zero.
        self.levels[name] = levels
        self.codes[name] = np.eye(len(levels))[:, 1:] - 1 / len(levels)
        return self.codes[name][index]

    def _require_estimable(self, ids: pd.Index) -> None:
        n, width = self.matrix.shape
        if n <= width:
            raise UserError(
                f"The formula has {width} coefficients, too many for {n} people. Simplify it."
            )
        lengths = np.linalg.norm(self.matrix, axis=0)
        basis, triangle = np.linalg.qr(self.matrix / np.where(lengths > 0, lengths, 1))
        if (dependent := np.flatnonzero(np.abs(np.diag(triangle)) < 1e-6)).size:
            names = np.repeat([":".join(t) or "Intercept" for t in self.terms], self.widths)
            raise UserError(
                f"The model is rank deficient: {names[dependent[0]]} follows from the terms before "
                f"it ({', '.join(dict.fromkeys(names[: dependent[0]]))}), or a combination of its "
                "levels is empty. Remove a term."
            )
        if (alone := ids[(basis**2).sum(axis=1) > 1 - 1e-6]).size:
            raise UserError(
                f"{alone[0]} alone determines a coefficient, as the only member of a cell does. "
                "Simplify the formula, or leave them out with `where`."
            )

    def contrast(self, effect: Effect) -> np.ndarray:
        """Rows that pick the effect out of the coefficients."""
        fixed = {name: self._level(name, label) for name, label in effect.levels.items()}
        sizes = {n: self.codes[n].shape[1] if n in self.codes else 1 for n in sorted(effect.varied)}
        rows = []
        for position in np.ndindex(*sizes.values()):
            weights = {name: self.codes[name][level] for name, level in fixed.items()}
            weights |= {n: np.eye(sizes[n])[i] for n, i in zip(sizes, position, strict=True)}
            blocks = [
                reduce(_row_products, [weights[name][None] for name in term], np.ones((1, 1)))[0]
                if effect.varied <= set(term) <= effect.columns
                else np.zeros(width)
                for term, width in zip(self.terms, self.widths, strict=True)
            ]
            rows.append(np.concatenate(blocks))
        return np.array(rows)

    def _level(self, name: str, label: str) -> int:
        if name not in self.levels:
            raise UserError(f"{name} is numeric, so it has no level {label!r}. Write C({name}).")
        levels = self.levels[name]
        label = self.genotypes[name].standard(label) if name in self.genotypes else label
        if label in levels:
            return levels.index(label)
        if (key := label_key(label)) not in (keys := list(map(label_key, levels))):
            raise UserError(f"{name} has no level {label!r}. {suggest(label, levels)}")
        return keys.index(key)

    def level_rows(self, effect: Effect) -> dict[str, np.ndarray]:
        """Each level's mean or slope, if a single factor makes the effect an F test."""
        factors = [name for name in effect.varied if len(self.levels.get(name, ())) > 2]
        if len(factors) != 1:
            return {}
        others = effect.varied - set(factors)
        return {
            level: self.contrast(Effect(others, effect.levels | {factors[0]: level}))[0]
            for level in self.levels[factors[0]]
        }

    def describe(self, effect: Effect) -> str:
        def varied(name: str) -> str:
            if levels := self.levels.get(name):
                listed = f"{levels[1]} minus {levels[0]}" if len(levels) == 2 else ", ".join(levels)
                return f"{name} ({listed})"
            if name in self.genotypes:
                return f"slope per {self.genotypes[name].counted} allele of {name}"
            return f"slope of {name}"

        what = " x ".join(map(varied, sorted(effect.varied))) or "mean"
        fixed = {n: self.levels[n][self._level(n, label)] for n, label in effect.levels.items()}
        return what + "".join(f" in {name} {level}" for name, level in fixed.items())


def _row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
