"""Time courses over people: Fig. 4c-d of Christopoulos & King-Casas (2015)."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from socialrl.config.rois import TimeCourse
from socialrl.errors import UserError
from socialrl.group.covariates import by_participant, levels_of, require_columns
from socialrl.group.statistics import height_of, upper_tail
from socialrl.rois.time_courses import SIGNS
from socialrl.tables import numbers

PLACE = "The participants table"
CORRELATION_COLUMNS = ["roi", "measure", "time", "planned", "n", "r", "ci_low", "ci_high", "p"]


def summarise_time_courses(
    responses: pd.DataFrame, participants: pd.DataFrame, settings: TimeCourse
) -> dict[str, pd.DataFrame]:
    """From everyone's `time_course` rows, with a participant_id, to three tables.

    "people" adds the differences, trait and class; "means" averages them, over everyone and by
    class; "correlations" has Pearson's r with the trait at each time, `planned` at `settings.at`.
    """
    table = by_participant(participants)
    require_columns(table.columns, participant_columns(settings))
    if strangers := sorted(set(responses.participant_id) - set(table.index)):
        raise UserError(f"{PLACE} has no row for {', '.join(strangers[:10])}. Add the rows.")
    people = responses.sort_values(["participant_id", "roi", "time"], ignore_index=True)
    people["difference"] = people.positive - people.negative
    differences = ["difference"]
    if settings.align_by:
        signs = np.sign(numbers(table, settings.align_by, PLACE))
        people["aligned_difference"] = people.difference * people.participant_id.map(signs)
        differences.append("aligned_difference")
    if settings.trait:
        people["trait"] = people.participant_id.map(numbers(table, settings.trait, PLACE))
    groups = {"all": people}
    if settings.classes:
        classes = levels_of(table[settings.classes])
        people["class"] = people.participant_id.map(classes.astype(object))
        groups |= {level: people[people["class"] == level] for level in classes.cat.categories}

    means = {name: _means(rows, [*SIGNS, *differences]) for name, rows in groups.items()}
    return {
        "people": people,
        "means": pd.concat(means, names=["class"]).reset_index(),
        "correlations": _correlations(people, differences if settings.trait else [], settings.at),
    }


def participant_columns(settings: TimeCourse) -> list[str]:
    return [name for name in (settings.align_by, settings.trait, settings.classes) if name]


def _means(people: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    values = people.melt(["roi", "time"], measures, "measure").groupby(["roi", "measure", "time"])
    table = values["value"].agg(n="count", mean="mean", se="sem")
    margin = table.se * height_of(0.025, 1, table.n.to_numpy(float) - 1)
    return table.assign(ci_low=table["mean"] - margin, ci_high=table["mean"] + margin)


def _correlations(people: pd.DataFrame, measures: list[str], at: float) -> pd.DataFrame:
    rows = []
    for roi, own in people.groupby("roi"):
        for measure in measures:
            trait = own.groupby("participant_id").trait.first().to_numpy()
            curves = own.pivot(index="participant_id", columns="time", values=measure)
            if at not in curves:
                curves[at] = [np.interp(at, curves.columns, row) for row in curves.to_numpy()]
            rows += [
                (roi, measure, time, time == at, *_pearson(trait, curves[time].to_numpy()))
                for time in sorted(curves.columns)
            ]
    return pd.DataFrame(rows, columns=CORRELATION_COLUMNS)


def _pearson(x: np.ndarray, y: np.ndarray) -> tuple[float, ...]:
    """n, r, its 95% interval by Fisher's z, and the two-sided p."""
    known = ~np.isnan(x + y)
    x, y, n = x[known], y[known], int(known.sum())
    if n < 4 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return (n, *[np.nan] * 4)
    r = np.corrcoef(x, y)[0, 1].clip(-1 + 1e-15, 1 - 1e-15)
    interval = np.tanh(np.arctanh(r) + np.array([-1, 1]) * ndtri(0.975) / np.sqrt(n - 3))
    return n, r, *interval, float(2 * upper_tail(abs(r) * np.sqrt((n - 2) / (1 - r**2)), 1, n - 2))
