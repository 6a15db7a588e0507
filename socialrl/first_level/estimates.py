"""t and F contrasts from a stored model."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from socialrl.first_level.basis import norms, orthonormal
from socialrl.first_level.combine import Combined, combine
from socialrl.first_level.estimability import Inestimable, Slopes, shared_families
from socialrl.first_level.expressions import parse
from socialrl.first_level.model import Model
from socialrl.first_level.names import Expression
from socialrl.images import make_image

T_MAPS = ("effect", "variance", "t", "df", "native_effect", "native_variance")
F_MAPS = ("F", "df")


@dataclass(frozen=True)
class Contrast:
    """One contrast of one participant. If it cannot be estimated, its values are all NaN."""

    values: dict[str, np.ndarray]
    """Volumes, or a value per series, under the names in `T_MAPS` or `F_MAPS`. A modulator's
    `effect` is per SD, and its `native_effect` per unit of the modulator."""
    affine: np.ndarray | None = field(default=None, repr=False)
    n_rows: int = 1
    """The numerator df of an F test."""
    runs: tuple[str, ...] = ()
    """The runs that inform it."""
    vif: float = np.nan
    estimable: bool = True
    note: str = ""
    """Why it cannot be estimated, or which regressors it can hardly tell apart."""

    @property
    def kind(self) -> str:
        return "F" if "F" in self.values else "t"

    def get(self, name: str) -> Any:
        """One of `values` as an image, or as an array if the model is of series."""
        values = self.values[name]
        return values if self.affine is None else make_image(values, self.affine)

    effect = property(lambda self: self.get("effect"))
    variance = property(lambda self: self.get("variance"))
    t = property(lambda self: self.get("t"))
    F = property(lambda self: self.get("F"))
    df = property(lambda self: self.get("df"))

    def p_values(self) -> np.ndarray:
        """Uncorrected, and two-sided for t."""
        statistic = self.values["F"] if self.kind == "F" else self.values["t"] ** 2
        return special.fdtrc(self.n_rows, self.values["df"], statistic.astype(float))


def contrasts(model: Model, expressions: Mapping[str, Expression]) -> dict[str, Contrast]:
    """Estimate contrasts by name. A list of expressions is an F test."""
    groups = defaultdict(list)
    for name, expression in expressions.items():
        rows = [parse(row) for row in ([expression] if isinstance(expression, str) else expression)]
        groups[shared_families(model, rows)].append((name, rows, isinstance(expression, str)))
    dtype = np.float64 if model.affine is None else np.float32
    blank = model.spread(np.full(len(model.noise_classes), np.nan, dtype))
    results = {}
    for shared, group in groups.items():
        slopes, plans = Slopes(model, shared), {}
        for name, rows, is_t in group:
            try:
                plans[name] = _Plan(slopes, np.array([slopes.vector(row) for row in rows]), is_t)
            except Inestimable as reason:
                values = dict.fromkeys(T_MAPS if is_t else F_MAPS, blank)
                results[name] = Contrast(values, model.affine, estimable=False, note=str(reason))
        readouts = [readout for plan in plans.values() for readout in plan.readouts]
        estimates = iter(combine(model, slopes.loadings, readouts) if readouts else [])
        for name, plan in plans.items():
            values = plan.values([next(estimates) for _ in plan.readouts])
            placed = {key: model.spread(value.astype(dtype)) for key, value in values.items()}
            results[name] = replace(plan.result, values=placed, affine=model.affine)
    return {name: results[name] for name in expressions}


class _Plan:
    """What to estimate for one contrast, and how to turn that into its maps."""

    def __init__(self, slopes: Slopes, vectors: np.ndarray, is_t: bool) -> None:
        readout = slopes.readout(vectors)
        self.is_t, self.native_factor = is_t, np.nan
        self.readouts = [readout if is_t else orthonormal(readout.T / norms(readout.T)).T]
        self.result = Contrast(
            {},
            n_rows=len(self.readouts[0]),
            runs=slopes.informing_runs(vectors),
            vif=slopes.variance_inflation(vectors),
            note=slopes.collinearity(vectors),
        )
        sds = np.unique(slopes.sds[vectors[0] != 0])
        if len(sds) == 1:
            self.native_factor = 1 / sds[0]
        elif is_t:
            try:
                self.readouts.append(slopes.readout(vectors / slopes.sds))
                self.native_factor = 1.0
            except Inestimable:
                self.result = replace(self.result, note="it is estimable only per SD")

    def values(self, estimates: list[Combined]) -> dict[str, np.ndarray]:
        main, native = estimates[0], estimates[-1]
        if not self.is_t:
            whitened = np.linalg.solve(main.covariance, main.effects[..., None])[..., 0]
            return {"F": (main.effects * whitened).mean(axis=1), "df": main.df}
        effect, variance = main.effects[:, 0], main.covariance[:, 0, 0]
        return {
            "effect": effect,
            "variance": variance,
            "t": effect / np.sqrt(variance),
            "df": main.df,
            "native_effect": native.effects[:, 0] * self.native_factor,
            "native_variance": native.covariance[:, 0, 0] * self.native_factor**2,
        }


def contrast_summary(results: Mapping[str, Contrast]) -> pd.DataFrame:
    """A row per contrast: whether it is estimable, from which runs, its VIF and its median df."""
    rows = [
        {
            "contrast": name,
            "kind": result.kind,
            "estimable": result.estimable,
            "runs": ", ".join(result.runs) or None,
            "n_runs": len(result.runs),
            "vif": result.vif,
            "df_numerator": result.n_rows if result.estimable else np.nan,
            "df": pd.Series(result.values["df"].ravel()).dropna().median(),
            "note": result.note or None,
        }
        for name, result in results.items()
    ]
    return pd.DataFrame(rows)
