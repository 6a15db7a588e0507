"""What recovery and robustness have against a finding, in a few words to stand beside it."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from socialrl import results
from socialrl.report.stored import Stored
from socialrl.report.words import listing
from socialrl.trust import findings, robustness, variants

WAYS = {
    robustness.NATIVE: "with modulators in their native units",
    robustness.MEDIAN: "with the group's median parameters",
    robustness.RUNNER_UP: "with the runner-up model",
    robustness.NO_PHYSIOLOGY: "without physiological regressors",
    findings.LEAVE_ONE_OUT: "without one of the participants",
}


def of_winner(stored: Stored) -> str:
    rivals = stored.sidecar(results.MODEL_RECOVERY).get("WinsOnDataOf")
    mistaken = f"it also wins on data simulated from {listing(rivals, most=3)}" if rivals else ""
    return "; ".join(filter(None, [on_own_data(stored), mistaken]))


def on_own_data(stored: Stored) -> str:
    """Says so if the leading model is not found in the players that were simulated from it."""
    if not (winner := stored.sidecar(results.MODEL_RECOVERY).get("Winner")):
        return ""
    table = stored.table(results.MODEL_RECOVERY)
    own = table[table["simulated"] == winner].set_index("fitted")
    if own.empty:
        return "it could not be simulated"
    if not own.loc[winner, "wins_group"]:
        return f"its own simulated players are taken for {listing(own.index[own['wins_group']], 3)}"
    shares = own["p_fitted_given_simulated"]
    if shares[winner] < shares.max():
        return f"{shares.idxmax()} fits more of its simulated players best than it does"
    return ""


def of_modulators(stored: Stored, contrast: str) -> str:
    """Says so if a modulator of the contrast is poorly recovered."""
    table, glm = stored.table(results.REGRESSOR_RECOVERY), stored.config.first_level
    if table.empty or not glm:
        return ""
    regressors = variants.regressors_in(contrast, variants.t_contrasts(glm))
    is_used = table["signal"].isin(list(variants.modulators_in(regressors, glm).values()))
    poor = table[(table["model"] == stored.model) & is_used & table["poor"]]
    names = [f"{row.signal} (r = {row.r:.2f})" for row in poor.itertuples()]
    return f"the modulator {listing(names)} is poorly recovered" if names else ""


def of_rois(stored: Stored, found: pd.DataFrame) -> Iterator[str]:
    """`found` holds significant rows of the ROI tests."""
    checked = stored.table(results.ROBUST_FINDINGS)
    if checked.empty:
        return
    keys = dict.fromkeys(findings.KEYS, str)
    rois = defaultdict(list)
    for row in checked.astype(keys).merge(found[findings.KEYS].astype(keys)).itertuples():
        failed = set(filter(None, row.fails_under.split("; ")))
        if stored.config.group.tests[row.test].is_trait_test:  # Its own row has the native test.
            failed.discard(robustness.NATIVE)
        ways = listing((words for choice, words in WAYS.items() if choice in failed), last="or")
        for doubt in filter(None, [ways and f"does not hold {ways}", *row.cautions.split("; ")]):
            rois[doubt].append(row.roi)
    yield from (f"{listing(names, most=6)}: {doubt}" for doubt, names in rois.items())
