"""A participant's heartbeat and breathing, and what modelling them achieved."""

import numpy as np
import pandas as pd

from socialrl.report import figures, slices
from socialrl.report.blocks import Plot, Section, Table, Text
from socialrl.report.figures import BLUE, INK, ORANGE, RED
from socialrl.report.participant.own import Own
from socialrl.report.participant.timeline import Timeline

SHARE = "physiological_share.nii.gz"


def section(own: Own) -> Section:
    recorded = [run for run in own.runs if own.stored.has(own.person.qc(f"{run}_faults.tsv"))]
    notes = [
        Text(f"{run}: {note}")
        for run in recorded
        for note in own.stored.sidecar(own.person.qc(f"{run}_faults.tsv")).get("Notes", [])
    ]
    traces: list[Plot | Table] = (
        [_traces(own, recorded), _summary(own, recorded)] if recorded else []
    )
    return Section("Physiology", [*traces, *notes, *_explained(own)])


def _traces(own: Own, runs: list[str]) -> Plot:
    figure, axes = figures.stacked([0.9, 0.9])
    panel, timeline = dict(zip(("cardiac", "respiratory"), axes, strict=True)), Timeline(own.scans)
    for run in runs:
        if len(beats := own.qc(f"{run}_beats.tsv")):
            x, added = timeline.minutes(run, beats["time"]), beats["interpolated"].to_numpy(bool)
            axes[0].plot(x, beats["bpm"], ".", color=INK, ms=2)
            axes[0].plot(x[added], beats["bpm"][added], "x", color=RED)
        if len(belt := own.qc(f"{run}_breathing.tsv")):
            axes[1].plot(timeline.minutes(run, belt["time"]), belt["amplitude"], c=BLUE, lw=0.5)
        for fault in own.qc(f"{run}_faults.tsv").itertuples():
            stretch = pd.Series([fault.start, fault.stop]).clip(0, timeline.seconds[run])
            panel[fault.signal].axvspan(*timeline.minutes(run, stretch), color=ORANGE, alpha=0.3)
    axes[0].set_ylabel("Heart rate\n(per minute)")
    axes[1].set_ylabel("Breathing\n(belt, a.u.)")
    timeline.mark(axes)
    return Plot(
        figure,
        "The heart rate at each detected beat (red crosses were interpolated), and the breathing "
        "belt. Shaded stretches are faulty, and were not used. Look for jumps to half or double "
        "the rate, and for a belt that goes flat or clips.",
    )


def _summary(own: Own, runs: list[str]) -> Table:
    beats = {run: table for run in runs if len(table := own.qc(f"{run}_beats.tsv"))}
    rows = [
        (run, len(table), table["interpolated"].sum(), table["bpm"].median())
        for run, table in beats.items()
    ]
    columns = ["Run", "Beats", "Interpolated", "Median rate (per minute)"]
    return Table(pd.DataFrame(rows, columns=columns), "The detected beats.")


def _explained(own: Own) -> list[Plot | Table]:
    if not own.stored.has(own.person.qc(SHARE)):
        return []
    share, affine = own.stored.volume(own.person.qc(SHARE))
    percent = 100 * share
    mosaic = slices.Mosaic([slices.overview(own.stored.mask)], slices.voxel_mm(own.stored.mask))
    highest = max(10.0, float(np.nanpercentile(percent, 99.9)))
    mosaic.paint(mosaic.sample((percent, affine)), "cividis", 0, highest, "Explained (%)")
    means = dict(zip(own.roi_weights, own.roi_means(percent), strict=True))
    table = pd.DataFrame([{"whole brain": np.nanmean(percent), **means}])
    return [
        Plot(
            mosaic.finish(),
            "The share of the remaining variance that the physiological regressors explain "
            "(adjusted partial R²). It should peak around the brainstem and the large vessels; "
            "nothing anywhere suggests recordings that are out of step with the scans.",
        ),
        Table(table.round(1), "The same, in percent, averaged over each region."),
    ]
