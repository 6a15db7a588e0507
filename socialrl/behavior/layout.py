"""One model laid over one session: which values are free, and which trial uses which."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from socialrl.behavior.labels import combine, level_name, sort_levels
from socialrl.behavior.model import Model, Parameter, Sign
from socialrl.behavior.sessions import Session
from socialrl.errors import UserError

if TYPE_CHECKING:
    from socialrl.behavior.compiler import CompiledModel

# An estimate this far from `Layout.centre`, a factor of about a thousand, is on its bound.
BOUND = 7.0


@dataclass(frozen=True)
class Scales:
    """Converts between native values and the estimation space, along the last axis."""

    lower: np.ndarray
    upper: np.ndarray

    @property
    def bounded(self) -> np.ndarray:
        return np.isfinite(self.lower) | np.isfinite(self.upper)

    def _pick(
        self, both: np.ndarray, below: np.ndarray, above: np.ndarray, none: np.ndarray
    ) -> np.ndarray:
        lower, upper = np.isfinite(self.lower), np.isfinite(self.upper)
        return np.where(lower, np.where(upper, both, below), np.where(upper, above, none))

    @np.errstate(all="ignore")
    def native(self, x: np.ndarray) -> np.ndarray:
        between = self.lower + (self.upper - self.lower) / (1 + np.exp(-x))
        return self._pick(between, self.lower + np.exp(x), self.upper - np.exp(-x), x)

    @np.errstate(all="ignore")
    def estimation(self, values: np.ndarray) -> np.ndarray:
        above, below = np.log(values - self.lower), np.log(self.upper - values)
        return self._pick(above - below, above, -below, values)

    @np.errstate(all="ignore")
    def slope(self, values: np.ndarray) -> np.ndarray:
        """Native units per unit of the estimation space."""
        above, below = values - self.lower, self.upper - values
        return self._pick(above * below / (above + below), above, below, np.ones_like(values))


class Layout:
    """`values` holds the free parameters, then the signs, then all that is fixed.

    A parameter that varies by a column is free once for each level that has a scored choice.
    """

    def __init__(self, model: Model, compiled: "CompiledModel", session: Session) -> None:
        self.model, self.compiled, self.session = model, compiled, session
        n = len(session.trials)
        columns = sorted(set(model.vary.values()))
        self.cell_of_trial = combine(n, *(session.factors[column] for column in columns))
        examples = np.unique(self.cell_of_trial, return_index=True)[1]
        used = session.trials["scored"] == 1

        self.signs = [name for name, p in model.parameters.items() if isinstance(p, Sign)]
        # Per free value: its name in tables, and the parameter that it is a level of.
        self.parents: dict[str, str] = {}
        declared, medians = [], []
        held = dict.fromkeys(self.signs, 1.0) | dict(model.constants)
        in_cell = {name: [name] * len(examples) for name in compiled.types.parameters}
        for name, parameter in model.parameters.items():
            if isinstance(parameter, Sign):
                continue
            median, names = self._median(name, parameter), [] if parameter.fixed else [name]
            if name in model.vary:
                levels = session.factors[model.vary[name]]
                in_cell[name] = [level_name(name, level) for level in levels[examples]]
                names = [level_name(name, level) for level in sort_levels(levels[used])]
            self.parents |= dict.fromkeys(names, name)
            declared += [parameter] * len(names)
            medians += [median] * len(names)
            held |= {other: median for other in in_cell[name] if other not in names}

        self.free = list(self.parents)
        self.scales = Scales(*np.reshape([p.limits for p in declared], (-1, 2)).astype(float).T)
        self.prior_mean = self.scales.estimation(np.array(medians, float))
        self.prior_sd = np.array([p.sd for p in declared], float)
        between = np.isfinite(self.scales.upper - self.scales.lower)
        self.centre = np.where(between, 0.0, self.prior_mean)
        self.unit = np.where(self.scales.bounded, 1.0, np.maximum(1, self.prior_sd / 2))

        starts = [v for v in compiled.types.initial if not isinstance(v, str)]
        held |= {f"={value}": value for value in starts}
        self.index = {name: i for i, name in enumerate([*self.free, *held])}
        self.values = np.array([*medians, *held.values()], float)
        fields = [
            in_cell[name] if isinstance(name, str) else [f"={name}"] * len(examples)
            for name in (*compiled.types.parameters, *compiled.types.initial)
        ]
        # Cells x the fields of a cell, as positions in `values`.
        self.slots = np.array([[self.index[name] for name in field] for field in fields]).T.copy()

    def _median(self, name: str, parameter: Parameter) -> float:
        median = parameter.median
        value = median(*self.session.outcome_range) if callable(median) else median
        lower, upper = parameter.limits
        if not (parameter.fixed or lower < value < upper):
            raise UserError(
                f"behavior.parameters.{name}: the prior's median for these outcomes, {value:g}, "
                "is outside the bounds. Set `median` too."
            )
        return value

    def on_bound(self, x: np.ndarray) -> np.ndarray:
        return np.abs(x - self.centre) > BOUND * self.unit

    def values_with(self, x: np.ndarray, signs: Iterable[float]) -> np.ndarray:
        """`values` at a point of the estimation space."""
        found = [*self.scales.native(x), *signs]
        return np.concatenate([found, self.values[len(found) :]])

    def values_from(self, given: Mapping[str, float], optional: Sequence[str] = ()) -> np.ndarray:
        """`values` for parameters given by name. A parameter's own name sets all of its levels.

        An `optional` parameter that is not given becomes NaN.
        """
        values = self.values.copy()
        fixed = [n for n in self.model.parameters if n in self.index and n not in self.free]
        missing = []
        for name in (*self.free, *fixed):
            found = [given.get(key, np.nan) for key in (name, self.parents.get(name, name))]
            if known := [value for value in found if not np.isnan(value)]:
                values[self.index[name]] = known[0]
            elif self.parents.get(name) in optional:
                values[self.index[name]] = np.nan
            elif name in self.free or name in self.signs:
                missing.append(name)
        if missing:
            raise UserError(
                f"{' '.join(self.session.key)}: model {self.model.name!r} needs a value for "
                f"{', '.join(missing)}."
            )
        return values

    def separable(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Sets of (free values, trials) that can be fitted apart, given the unvarying values."""
        chains = self.session.trials["chain"]
        parts: list[tuple[set[int], set[int]]] = []
        for cell, slots in enumerate(self.slots):
            own = {
                i for i in slots if i < len(self.free) and self.free[i] not in self.model.parameters
            }
            reach = set(chains[self.cell_of_trial == cell].tolist())
            for part in [part for part in parts if part[0] & own or part[1] & reach]:
                parts.remove(part)
                own, reach = own | part[0], reach | part[1]
            parts.append((own, reach))
        return [
            (np.array(sorted(own)), np.isin(chains, list(reach))) for own, reach in parts if own
        ]
