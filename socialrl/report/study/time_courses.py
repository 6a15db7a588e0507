"""Responses around an event: Fig. 4c and d of Christopoulos & King-Casas (2015)."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from socialrl import results
from socialrl.config.rois import TimeCourse
from socialrl.report import figures
from socialrl.report.blocks import Plot, Section
from socialrl.report.stored import Stored
from socialrl.report.words import p_equals

KEYS = ["participant_id", "roi", "time"]
MEASURES = ("difference", "aligned_difference")


def sections(stored: Stored) -> list[Section]:
    return [
        Section(
            f"Time course: {name}", [_plot(stored, name, course, measure) for measure in MEASURES]
        )
        for name, course in sorted(stored.config.roi_analyses.time_courses.items())
    ]


def _plot(stored: Stored, name: str, course: TimeCourse, measure: str) -> Plot | None:
    people, means, correlations = (
        stored.table(results.time_courses(name, table))
        for table in ("people", "means", "correlations")
    )
    if measure not in people or people[measure].isna().all():
        return None
    rois, columns = list(people["roi"].unique()), 3 if course.trait else 2
    figure, axes = figures.panels(len(rois), columns, 2.9 * len(rois) + 0.4)
    aligned = f" x {course.align_by}" * (measure == "aligned_difference")
    label = f"Difference{aligned}\n({stored.effect_units})"
    for row, roi in enumerate(rois):
        average, heat, *rest = axes[row * columns : (row + 1) * columns]
        own = people[people["roi"] == roi]
        curves = own.pivot(index="participant_id", columns="time", values=measure)
        _means(average, means[(means["roi"] == roi) & (means["measure"] == measure)])
        average.set(title=roi, ylabel=label)
        if course.trait:
            trait = (
                own.groupby("participant_id")["trait"].first().dropna().sort_values(kind="stable")
            )
            curves = curves.loc[trait.index]
            at = [np.interp(course.at, curves.columns, one) for one in curves.to_numpy()]
            figures.scatter(rest[0], trait, at)
            rest[0].set(
                xlabel=figures.with_units(course.trait),
                ylabel=f"At {course.at:g} s ({stored.effect_units})",
            )
            planned = correlations[correlations["planned"] & (correlations["measure"] == measure)]
            for test in planned[planned["roi"] == roi].itertuples():
                rest[0].set_title(f"r = {test.r:.2f}, {p_equals(test.p)}")
        _heatmap(heat, curves, course, stored.effect_units)
        for ax in (average, heat):
            ax.set_xlabel(f"Time from {course.event} (s)")
    figures.legend_above(figure, axes)
    caption = (
        f"The response to {course.event} when {course.signal} is positive, minus that when it is "
        "negative: its mean with the 95% confidence interval, and a row for each person."
    )
    if aligned:
        caption = (
            f"The same, times the sign of each person's {course.align_by}. If that sign goes "
            "with a trait, this turns any mean response into a slope on that trait, so read it "
            "beside the figure above."
        )
        name = results.time_courses(name, "aligned")
        return Plot(figure, caption, name, people.filter([*KEYS, measure, "trait", "class"]))
    caption += (
        f" Look for a change of colour along {course.trait} a few seconds after the event. The "
        "correlation is at the time that the config names, and is uncorrected."
        if course.trait
        else " Look for a peak at 4 to 6 s, and for nothing before the event."
    )
    return Plot(figure, caption, results.time_courses(name, "people"))


def _means(ax: Axes, means: pd.DataFrame) -> None:
    ax.axhline(0, color=figures.LIGHT, lw=0.8)
    if means["class"].nunique() > 1:
        means = means[means["class"] != "all"]
    for i, (name, rows) in enumerate(means.groupby("class", sort=False)):
        colour = figures.colour(i)
        ax.plot(rows["time"], rows["mean"], color=colour, label=str(name))
        ax.fill_between(
            rows["time"], rows["ci_low"], rows["ci_high"], color=colour, alpha=0.15, lw=0
        )


def _heatmap(ax: Axes, curves: pd.DataFrame, course: TimeCourse, units: str) -> None:
    limit = np.nanpercentile(np.abs(curves), 98)
    first, last = course.window
    extent = (first - course.step / 2, last + course.step / 2, 0.5, len(curves) + 0.5)
    image = ax.imshow(
        curves, "RdBu_r", aspect="auto", vmin=-limit, vmax=limit, origin="lower", extent=extent
    )
    ax.set_ylabel(f"People, from low to high {course.trait}" if course.trait else "People")
    ax.locator_params(axis="y", integer=True)
    ax.figure.colorbar(image, ax=ax)
    ax.set_title(f"Each person ({units})")
