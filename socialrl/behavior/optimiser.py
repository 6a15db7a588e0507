"""A compiled quasi-Newton search for the parameters of any model.

SciPy's optimisers spend longer between two evaluations than a walk over the trials takes. This
one also runs without the interpreter lock. Its loops are spelled out because array expressions
take many times longer to compile.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, register_jitable

compiled = numba.njit(cache=True, nogil=True, error_model="numpy")
inner = register_jitable(error_model="numpy")

MAX_ITERATIONS = 500
MAX_STEP = 2.0  # Longer steps leap onto the plateaus that logit and log spaces have at their ends.
GRADIENT_STEP = 1e-7
GRADIENT_TOLERANCE = 1e-4
# Where no step improves the cost, rounding is to blame if the gradient is at least this small.
STALLED_TOLERANCE = 1e-2
# Rows of `Problem.space`.
LOWER, UPPER, LEAST, MOST, MEAN = range(5)


class Problem(NamedTuple):
    """Minus the log joint (up to a constant) of a point in the estimation space."""

    # Addresses of the walk and of its arrays, and the number of trials.
    walk: np.ndarray
    # Per free parameter: native bounds, limits of the search, and the prior's mean.
    space: np.ndarray
    # The prior's precision; it has no rows for maximum likelihood.
    precision: np.ndarray
    # Native values, free ones first; `cells[i]` is a copy of `values[slots[i]]`.
    values: np.ndarray
    slots: np.ndarray
    cells: np.ndarray


def _call_walk(context: Any, function: Any, n: Any, a: Any, b: Any, c: Any, d: Any, e: Any) -> Any:
    """Call the walk at address `function`, to score `n` trials."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer, pointer = ir.IntType(64), ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.DoubleType(), [integer, integer, *[pointer] * 7])
        arrays = [builder.inttoptr(address, pointer) for address in arguments[2:]]
        unused = [pointer(None), pointer(None)]
        target = builder.inttoptr(arguments[0], kind.as_pointer())
        return builder.call(target, [integer(0), arguments[1], *arrays, *unused])

    return numba.float64(*[numba.int64] * 7), generate


_call: Any = intrinsic(_call_walk)


@inner
def _cost(x: np.ndarray, problem: Problem) -> float:
    walk, space, precision, values, slots, cells = problem
    for i in range(len(x)):  # As `Layout.native`.
        lower, upper = space[LOWER, i], space[UPPER, i]
        if lower > -math.inf and upper < math.inf:
            values[i] = lower + (upper - lower) / (1 + math.exp(-x[i]))
        elif lower > -math.inf:
            values[i] = lower + math.exp(x[i])
        elif upper < math.inf:
            values[i] = upper - math.exp(-x[i])
        else:
            values[i] = x[i]
    for i in range(len(slots)):
        cells[i] = values[slots[i]]
    cost = -_call(walk[0], walk[1], walk[2], walk[3], walk[4], walk[5], walk[6])
    if cost == 0:  # `walk.CRASHED`, which ends the search.
        return -math.inf
    for i in range(len(precision)):
        row = 0.0
        for j in range(len(precision)):
            row += precision[i, j] * (x[j] - space[MEAN, j])
        cost += row * (x[i] - space[MEAN, i]) / 2
    return cost


@inner
def _gradient(x: np.ndarray, cost: float, free: np.ndarray, problem: Problem, g: Any) -> float:
    """Fill `g` with slopes, zero where one leads out of the limits, and return the steepest."""
    steepest = 0.0
    for k in range(len(free)):
        i, step = free[k], GRADIENT_STEP
        here = x[i]
        x[i] = here + step
        there = _cost(x, problem)
        if not math.isfinite(there):
            step = -step
            x[i] = here + step
            there = _cost(x, problem)
        x[i] = here
        slope = (there - cost) / step
        blocked = here <= problem.space[LEAST, i] if slope > 0 else here >= problem.space[MOST, i]
        g[k] = 0.0 if blocked or not math.isfinite(slope) else slope
        if abs(g[k]) > steepest:
            steepest = abs(g[k])
    return steepest


@compiled
def descend(
    points: np.ndarray, free: np.ndarray, problem: Problem, results: np.ndarray, work: np.ndarray
) -> None:
    """Move the `free` coordinates of each point to a local minimum, by projected BFGS.

    Each row of `results` receives the cost and whether the search converged. `work` has six more
    rows than, and as many columns as, a point has coordinates.
    """
    n = len(free)
    g, old_g, direction, step, change, origin = work[0], work[1], work[2], work[3], work[4], work[5]
    inverse = work[6:]
    for start in range(len(points)):
        x = points[start]
        cost, steepest, fresh = _cost(x, problem), math.inf, True
        if math.isfinite(cost):
            steepest = _gradient(x, cost, free, problem, g)
        tolerance = GRADIENT_TOLERANCE
        for _ in range(MAX_ITERATIONS):
            if steepest < tolerance or not math.isfinite(cost):
                break
            longest = 0.0
            for k in range(n):
                direction[k] = 0.0
                for j in range(n):
                    if fresh:
                        inverse[k, j] = 1.0 if j == k else 0.0
                    if g[k] != 0:
                        direction[k] -= inverse[k, j] * g[j]
                origin[k], old_g[k] = x[free[k]], g[k]
                if abs(direction[k]) > longest:
                    longest = abs(direction[k])

            limit = MAX_STEP / 2 if fresh else MAX_STEP
            length, improved, new_cost = limit / longest if longest > limit else 1.0, False, cost
            while not improved and length * longest > 1e-9:
                expected = 0.0
                for k in range(n):
                    i, value = free[k], origin[k] + length * direction[k]
                    least, most = problem.space[LEAST, i], problem.space[MOST, i]
                    x[i] = least if value < least else most if value > most else value
                    step[k] = x[i] - origin[k]
                    expected += step[k] * g[k]
                new_cost = _cost(x, problem)
                improved = new_cost < cost and new_cost <= cost + 1e-4 * expected
                length *= 0.3
            if not improved:
                for k in range(n):
                    x[free[k]] = origin[k]
                if fresh:
                    tolerance = STALLED_TOLERANCE
                    break
                fresh = True
                continue
            cost = new_cost
            if not math.isfinite(cost):
                break
            steepest = _gradient(x, cost, free, problem, g)

            curvature, spread = 0.0, 0.0
            for k in range(n):
                curvature += step[k] * (g[k] - old_g[k])
                change[k] = 0.0
                for j in range(n):
                    change[k] += inverse[k, j] * (g[j] - old_g[j])
                spread += change[k] * (g[k] - old_g[k])
            for k in range(n):
                for j in range(n):
                    if curvature > 1e-14:  # The BFGS update (Nocedal & Wright 2006, Eq. 6.17).
                        outer = (1 + spread / curvature) * step[k] * step[j]
                        inverse[k, j] += (
                            outer - step[k] * change[j] - change[k] * step[j]
                        ) / curvature
                    else:  # The cost is not convex here, so take longer steps.
                        inverse[k, j] *= 2
            fresh = False
        results[start, 0] = cost
        results[start, 1] = 1.0 if steepest < tolerance else 0.0


@compiled
def evaluate(points: np.ndarray, problem: Problem, costs: np.ndarray) -> None:
    """Fill `costs` with the cost of each point."""
    for i in range(len(points)):
        costs[i] = _cost(points[i], problem)
        if costs[i] == -math.inf:
            break
