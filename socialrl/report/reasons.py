"""Exclusion rules and the flags of fits, in words."""

import pandas as pd

from socialrl.report import words

_RULES = {
    "participants": "listed in the config",
    "runs": "listed in the config",
    "no_data": "no data",
    "no_usable_trials": "no usable trials left",
    "min_runs": "too few runs left",
    "missed_fraction": "share of missed trials",
    "block_missed_fraction": "share of missed trials in the block",
    "same_choice_fraction": "share of one choice",
    "fast_fraction": "share of very fast responses",
    "random_responding": "random responding",
    "svo_range_degrees": "range of the SVO repeats (degrees)",
    "mean_fd_mm": "mean framewise displacement (mm)",
    "max_fd_mm": "largest framewise displacement (mm)",
    "censored_fraction": "share of censored scans",
}
_FLAGS = {
    "failed": "failed",
    "no_usable_trials": "has no usable trials",
    "not_converged": "did not converge",
    "group_not_converged": "used a group prior that did not converge",
    "singular_hessian": "has a singular Hessian",
    "at_bound": "sits on a bound of {}",
    "undetermined": "leaves {} undetermined",
}


def rule(name: str) -> str:
    return _RULES.get(name, name)


def flags(text: object) -> str:
    """Completes "The fit ...". Empty if there are none."""
    found: dict[str, list[str]] = {}
    for flag in text.split() if isinstance(text, str) else ():
        kind, _, parameter = flag.partition(":")
        found.setdefault(kind, []).append(parameter)
    return "; ".join(_FLAGS.get(k, k).format(words.listing(of)) for k, of in found.items())


def excluded_people(exclusions: pd.DataFrame) -> pd.Series:
    """The reason for each person who is left out altogether. Where that is only that nothing was
    left, the rules that took their runs or conditions are named instead."""
    if exclusions.empty:
        return pd.Series(dtype=str)
    gone = exclusions.loc[exclusions["scope"] == "participant", "participant_id"]
    reasons = {}
    for person, rows in exclusions[exclusions["participant_id"].isin(gone)].groupby(
        "participant_id"
    ):
        own = set(rows.loc[rows["scope"] == "participant", "rule"])
        consequences = {"min_runs", "no_usable_trials"}
        causes = own - consequences or set(rows["rule"]) - consequences or own
        reasons[person] = "; ".join(sorted({rule(name) for name in causes}))
    return pd.Series(reasons, dtype=str)


def excluded_parts(exclusions: pd.DataFrame) -> str:
    """Such as `2 runs and 1 block`, of the people who are analysed."""
    if exclusions.empty:
        return ""
    gone = exclusions.loc[exclusions["scope"] == "participant", "participant_id"]
    parts = exclusions[~exclusions["participant_id"].isin(gone)]
    scopes = parts.drop_duplicates(["participant_id", "scope", "level"])["scope"]
    return words.listing(words.count(n, str(s)) for s, n in scopes.value_counts().items())
