"""The measures behind a participant's verdict. Each is judged against a fixed limit, so that a
verdict does not depend on who else is in the study."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from socialrl.config.report import Report
from socialrl.report import reasons, words
from socialrl.report.participant.own import Own

RANDOM_MODEL = "biased_random"
OVERLAPS = {
    "brain_dice": "overlap of the brain with the template's",
    "white_matter_dice": "overlap of the white matter with the template's",
    "bold_brain_dice": "overlap of the BOLD's brain with the T1w's",
}


class Check(NamedTuple):
    verdict: str
    measure: str
    description: str
    where: str = ""
    value: float = math.nan
    threshold: float = math.nan
    bad_if: str = ""


def above(measure: str, description: str, where: str, value: float, limit: float) -> Check:
    verdict = "look" if value > limit else "fine"
    return Check(verdict, measure, description, where, value, limit, "above")


def below(measure: str, description: str, where: str, value: float, limit: float) -> Check:
    verdict = "look" if value < limit else "fine"
    return Check(verdict, measure, description, where, value, limit, "below")


def all_checks(own: Own, limits: Report) -> pd.DataFrame:
    rows = [*_exclusions(own), *_behavior(own, limits), *_fits(own, limits), *_registration(own)]
    if len(own.scans):
        rows += [*_motion(own, limits), *_signal(own, limits), *_physiology(own)]
        rows += _model(own, limits)
    return pd.DataFrame(rows, columns=Check._fields)


def verdict(checks: pd.DataFrame) -> str:
    return next((v for v in ("excluded", "look") if (checks["verdict"] == v).any()), "fine")


def _exclusions(own: Own) -> Iterator[Check]:
    for row in own.exclusions.itertuples():
        if row.scope == "participant":
            outcome, text, where = "excluded", "excluded", ""
        else:
            outcome, text = "look", f"{row.scope} left out"
            where = words.cell(row.level) if pd.notna(row.level) else ""
        text = f"{text}: {reasons.rule(row.rule)}"
        yield Check(outcome, "exclusion", text, where, row.value, row.threshold)


def _behavior(own: Own, limits: Report) -> Iterator[Check]:
    if len(own.trials):
        missed = own.trials["missed"].mean()
        yield above("missed_fraction", "share of missed trials", "", missed, limits.missed_fraction)


def _fits(own: Own, limits: Report) -> Iterator[Check]:
    for level, fits in own.fits_by_level():
        is_random = fits["model"] == RANDOM_MODEL
        coin = fits["n_trials"].max() * math.log(0.5)
        chance = max([coin, *fits.loc[is_random, "log_evidence"].dropna()])
        lead = fits.loc[~is_random, "log_evidence"].max() - chance
        text = "the best model's lead over random responding (log evidence)"
        yield below("evidence_over_chance", text, level, lead, limits.evidence_over_chance)
        for flags in fits.loc[fits["model"] == own.stored.model, "flags"].map(reasons.flags):
            if flags:
                yield Check("look", "fit", f"the fit of {own.stored.model} {flags}", level)


def _registration(own: Own) -> Iterator[Check]:
    for row in own.overlaps.itertuples():
        text = f"Dice {OVERLAPS[row.measure]}"
        yield below(row.measure, text, row.scan, row.value, row.threshold)


def _motion(own: Own, limits: Report) -> Iterator[Check]:
    for run, scans in own.scans.groupby("run", sort=False):
        values = {
            "mean_fd_mm": scans["fd_mm"].mean(),
            "max_fd_mm": scans["fd_mm"].max(),
            "censored_fraction": scans["censored"].mean(),
        }
        for name, value in values.items():
            yield above(name, reasons.rule(name), run, value, getattr(limits, name))


def _signal(own: Own, limits: Report) -> Iterator[Check]:
    yield below("tsnr", "median tSNR", "brain", float(np.nanmedian(own.tsnr[0])), limits.tsnr)
    for roi in own.rois.itertuples():
        text = "share of the ROI with signal"
        yield below("roi_coverage", text, roi.roi, roi.coverage, limits.roi_coverage)
        text = "signal in the ROI (share of the brain's median)"
        yield below("roi_brightness", text, roi.roi, roi.brightness, limits.roi_brightness)
        yield below("roi_tsnr", "tSNR of the ROI", roi.roi, roi.tsnr, limits.tsnr)


def _physiology(own: Own) -> Iterator[Check]:
    for run in own.runs:
        for fault in own.qc(f"{run}_faults.tsv").itertuples():
            text = f"faulty {fault.signal} recording: {fault.fault}"
            stretch = f"{run}, {fault.start:.0f} to {fault.stop:.0f} s"
            yield Check("look", "physiology", text, stretch if pd.notna(fault.start) else run)


def _model(own: Own, limits: Report) -> Iterator[Check]:
    for contrast in own.contrasts.itertuples():
        name, note = contrast.contrast, contrast.note
        if not contrast.estimable:
            yield Check("look", "contrast", f"cannot be estimated: {note}", name)
            continue
        yield above("vif", "variance inflation", name, contrast.vif, limits.vif)
        if isinstance(note, str) and note:
            yield Check("look", "contrast", note, name)
    for run in own.qc("autocorrelation.tsv").query("lag == 1").itertuples():
        text = "autocorrelation after whitening"
        left = abs(run.after - run.white)
        yield above("autocorrelation", text, run.run, left, limits.autocorrelation)


def summary_row(own: Own, checks: pd.DataFrame) -> dict[str, object]:
    """The person's row of `results.VERDICTS`: the worst value of each measure."""
    concerns = checks[checks["verdict"] != "fine"].sort_values("verdict", kind="stable")
    texts = [
        f"{c.description} {c.bad_if} {c.threshold:g}" if c.bad_if else c.description
        for c in concerns.itertuples()
    ]
    places = concerns.groupby(np.array(texts, str), sort=False)["where"].agg(
        lambda names: words.listing(dict.fromkeys(filter(None, names)), most=3)
    )
    row: dict[str, object] = {
        "participant_id": own.person.id,
        "verdict": verdict(checks),
        "reasons": "; ".join(f"{text} [{at}]" if at else text for text, at in places.items()),
    }
    for (measure, bad_if), rows in checks.groupby(["measure", "bad_if"], sort=False):
        if bad_if:
            row[measure] = float(rows["value"].agg("max" if bad_if == "above" else "min"))
    return row
