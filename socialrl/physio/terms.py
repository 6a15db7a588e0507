"""Regressors from phases and from slow changes of rate and depth."""

import numpy as np

from socialrl.config.physio import Physio


def fourier_terms(phases: dict[str, np.ndarray], settings: Physio) -> dict[str, np.ndarray]:
    """RETROICOR (Glover et al. 2000) in PhysIO's column order, from the phases that exist."""
    orders = {"cardiac": settings.cardiac_order, "respiratory": settings.respiratory_order}
    angles = {
        f"{signal}_{{}}{m}": m * phases[signal]
        for signal, order in orders.items()
        if signal in phases
        for m in range(1, order + 1)
    }
    if len(phases) == 2:
        for m in range(1, settings.interaction_order + 1):
            angles[f"interaction_sum_{{}}{m}"] = m * (phases["cardiac"] + phases["respiratory"])
            angles[f"interaction_diff_{{}}{m}"] = m * (phases["cardiac"] - phases["respiratory"])
    return {
        name.format(wave.__name__): wave(angle)
        for name, angle in angles.items()
        for wave in (np.cos, np.sin)
    }


def cardiac_response(t: np.ndarray) -> np.ndarray:
    """Chang, Cunningham & Glover (2009)."""
    dip = 16 / np.sqrt(18 * np.pi) * np.exp(-((t - 12) ** 2) / 18)
    return 0.6 * t**2.7 * np.exp(-t / 1.6) - dip


def respiration_response(t: np.ndarray) -> np.ndarray:
    """Birn, Smith, Jones & Bandettini (2008)."""
    return 0.6 * t**2.1 * np.exp(-t / 1.6) - 0.0023 * t**3.54 * np.exp(-t / 4.25)


RESPONSES = {"heart_rate": cardiac_response, "respiration_volume": respiration_response}


def regressor_names(settings: Physio) -> list[str]:
    """The columns of a run whose recordings are sound."""
    phases = dict.fromkeys(("cardiac", "respiratory"), np.zeros(0))
    return [*fourier_terms(phases, settings), *(n for n in RESPONSES if getattr(settings, n))]


def slow_term(name: str, at: np.ndarray, values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """`values`, known at the times `at`, through their response function; in SD units."""
    step_s, memory_s = 0.1, 60.0
    grid = np.arange(times[0] - memory_s, times[-1] + step_s, step_s)
    change = np.interp(grid, at, values - values.mean(), left=0)
    response = np.convolve(change, RESPONSES[name](np.arange(0, memory_s, step_s)))[: len(grid)]
    sampled = np.interp(times, grid, response)
    return (sampled - sampled.mean()) / (sampled.std() or 1)
