"""The study's findings in words, for the top of its page and for the terminal."""

import textwrap
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from socialrl import results
from socialrl.report import reasons
from socialrl.report.stored import Stored, exceedance
from socialrl.report.trust import cautions
from socialrl.report.words import count, listing, number, p_equals

BEHAVIOR_ALPHA = 0.05
DECISIVE = 0.95
"""The exceedance probability from which a model has won."""
TIE = 1e-3
"""Models whose frequencies are this close lead together."""
MOST_LINES = 12
"""Of findings under one heading in the terminal."""
TERMINAL_WIDTH = 100
_TEST_KEYS = ["test", "contrast", "scale", "sample"]


class Finding(NamedTuple):
    analysis: str
    question: str
    result: str
    positive: bool
    p: float = np.nan
    caution: str = ""


@lru_cache(maxsize=1)
def findings(stored: Stored) -> pd.DataFrame:
    """Of whichever results exist."""
    parts = (_models, _group_effects, _social, _rois, _anovas, _time_courses, _voxels)
    return pd.DataFrame([row for part in parts for row in part(stored)], columns=Finding._fields)


def summary(folder: Path) -> str:
    """What the terminal shows at the end of a run."""
    stored = Stored(folder)
    lines = ["These results are from SIMULATED data."] * stored.simulated + _sample(stored)
    for analysis, rows in findings(stored).groupby("analysis", sort=False):
        # What has no p, such as a test that could not be made, is not "not significant".
        is_told = rows["positive"] | rows["p"].isna()
        told = [
            f"{row.question}: {row.result}" + (f" (caution: {row.caution})" if row.caution else "")
            for row in rows[is_told].itertuples()
        ]
        if len(told) > MOST_LINES:
            told[MOST_LINES:] = [f"and {len(told) - MOST_LINES} more"]
        if not is_told.all():
            told.append(f"Not significant: {_nulls(rows.loc[~is_told, 'question'])}")
        indents = {"initial_indent": "  ", "subsequent_indent": "      "}
        lines += ["", str(analysis), *(textwrap.fill(t, TERMINAL_WIDTH, **indents) for t in told)]  # type: ignore[arg-type]
    page = results.STUDY_PAGE
    last = f"Report: {folder / page}" if stored.has(page) else f"Results: {folder}"
    return "\n".join([*lines, "", last]).strip()


def _nulls(questions: pd.Series) -> str:
    more = f"; and {len(questions) - MOST_LINES} more" * (len(questions) > MOST_LINES)
    return "; ".join(questions[:MOST_LINES]) + more


def _sample(stored: Stored) -> list[str]:
    grouped = stored.has(results.PARTICIPANTS)
    analysed = stored.table(results.PARTICIPANTS if grouped else results.BEHAVIOR_COVARIATES)
    if analysed.empty:
        return []
    exclusions = stored.table(results.EXCLUSIONS if grouped else results.BEHAVIOR_EXCLUSIONS)
    gone = reasons.excluded_people(exclusions)
    line = f"{len(analysed)} of {count(len(analysed) + len(gone), 'participant')} analysed."
    if len(gone):
        line += f" Excluded: {listing(f'{n} ({why})' for why, n in gone.value_counts().items())}."
    if parts := reasons.excluded_parts(exclusions):
        line += f" Left out of the others: {parts}."
    verdicts = stored.table(results.VERDICTS)
    if len(verdicts) and len(look := verdicts.loc[verdicts["verdict"] == "look", "participant_id"]):
        line += f" Quality checks ask for a look at {listing(look, most=4)}."
    return textwrap.wrap(line, TERMINAL_WIDTH, break_on_hyphens=False)


def _models(stored: Stored) -> Iterator[Finding]:
    table = stored.table(results.MODEL_SELECTION)
    if table.empty:
        return
    for partition, rows in table[table["group"] == "all"].groupby("partition", sort=False):
        if len(rows) < 2:
            continue
        leaders = rows[rows["frequency"] >= rows["frequency"].max() - TIE]
        best, names = leaders.iloc[0], list(leaders["name"])
        probability, is_model = exceedance(rows)[best.name], partition == "model"
        decisive = probability >= DECISIVE
        ahead = f"{listing(names, most=3)} {'lead' if len(names) > 1 else 'leads'}"
        name = best["name"] if decisive else f"no clear winner; {ahead}"
        result = (
            f"{name} (frequency {best['frequency']:.2f}, "
            f"{'protected ' * is_model}exceedance probability {probability:.2f})"
        )
        other = is_model and stored.model not in names
        caution = f"the analyses use {stored.model}, as the config asks" if other else ""
        caution = "; ".join(filter(None, [is_model and cautions.of_winner(stored), caution]))
        question = f"Best of {len(rows)} " + ("models" if is_model else f"families ({partition})")
        yield Finding("Models", question, result, decisive, caution=caution)


def poorly_recovered(stored: Stored, analysis: str, test: str) -> str:
    """A caution, if the test rests on a parameter that simulations do not get back."""
    marks = stored.table(results.TESTED_PARAMETERS)
    if marks.empty:
        return ""
    poor = marks[(marks["analysis"] == analysis) & (marks["test"] == test) & marks["poor"]]
    names = [f"{row.parameter} (r = {row.r:.2f})" for row in poor.itertuples()]
    return f"{listing(names, most=3)} is poorly recovered" if names else ""


def _order(stored: Stored, variable: str, effect: str) -> str:
    """The effect's significant follow-ups, such as `a > b, `."""
    rows = stored.table(results.behavior_table("follow_ups"))
    if rows.empty:
        return ""
    own = (rows["variable"] == variable) & (rows["effect"] == effect) & (rows["group"] == "all")
    found = rows[own & (rows["p_bonferroni"] <= BEHAVIOR_ALPHA)][:3]
    pairs = [(r.first, r.second)[:: 1 if r.estimate > 0 else -1] for r in found.itertuples()]
    return "".join(f"{larger} > {smaller}, " for larger, smaller in pairs)


def _group_effects(stored: Stored) -> Iterator[Finding]:
    table = stored.table(results.behavior_table("mixed_models"))
    for name, rows in table.groupby("variable", sort=False) if len(table) else ():
        found, null = rows[rows["p"] <= BEHAVIOR_ALPHA], rows[rows["p"] > BEHAVIOR_ALPHA]
        parts = [
            f"{row.effect} ({_order(stored, name, row.effect)}{p_equals(row.p)})"
            for row in found.itertuples()
        ]
        effects = [f"effect of {listing(parts)}"] * len(found[:1])
        effects += [f"no significant effect of {listing(null['effect'], last='or')}"] * len(
            null[:1]
        )
        result = "; ".join(effects) or "not tested: too few values"
        caution = poorly_recovered(stored, "behavior_analyses", name)
        yield Finding("Behavior", name, result, len(found) > 0, rows["p"].min(), caution)


def _t_test(question: str, estimate: str, row: Any) -> Finding:
    statistics = f"t({number(row['df'])}) = {number(row['t'])}, {p_equals(row['p'])}"
    result = f"{estimate} ({statistics if pd.notna(row['p']) else 'too few values to test'})"
    return Finding("Behavior", question, result, row["p"] <= BEHAVIOR_ALPHA, row["p"])


def _social(stored: Stored) -> Iterator[Finding]:
    for _, row in stored.table(results.behavior_table("advice_cue_test")).iterrows():
        if row["group"] == "all":
            question = f"Advice-taking, cue strength {row['first']:g} minus {row['second']:g}"
            yield _t_test(question, number(row["estimate"]), row)
    for _, row in stored.table(results.behavior_table("gamma_by_class")).iterrows():
        if row["classified_by"] == "svo_class":
            question, mean = f"Gamma in {row['class']} people", number(row["estimate"])
            if pd.isna(row["t"]) and pd.notna(p := row["p"]):
                result = f"{mean} in all {row['n']} (sign test, {p_equals(p)})"
                yield Finding("Behavior", question, result, p <= BEHAVIOR_ALPHA, p)
            else:
                yield _t_test(question, f"mean {mean}", row)
    for _, row in stored.table(results.behavior_table("performance_regression")).iterrows():
        if row["group"] == row["term"] == "all" and pd.notna(p := row["p_f"]):
            level = "" if row["condition"] == "all" else f" ({row['condition']})"
            result = f"R² = {row['r2']:.2f} (F = {number(row['f'])}, {p_equals(p)})"
            question = f"{row['measure']} on the parameters{level}"
            yield Finding("Behavior", question, result, p <= BEHAVIOR_ALPHA, p)


def _questions(stored: Stored, name: str) -> Iterator[tuple[str, str, pd.DataFrame, pd.DataFrame]]:
    """Each test of a contrast: its name, its wording, the rows that answer it, and those of the
    single samples if the answer is their conjunction."""
    if (tests := stored.table(name)).empty:
        return
    order = list(stored.group_tests)
    parts = sorted(tests.groupby(["test", "contrast"]), key=lambda part: order.index(part[0][0]))
    for (test, contrast), rows in parts:
        is_joint = rows["sample"] == "conjunction"
        samples = rows[~is_joint] if is_joint.any() else rows[:0]
        tested = tested_by(rows) or test
        if " minus " not in tested:  # The levels of an F test give no direction.
            tested = tested.split(" (")[0]
        wording = [str(contrast), tested]
        wording += [f"in each of {samples['sample'].nunique()} samples"] * is_joint.any().item()
        question = ", ".join(wording) + (f" [{test}]" if test not in tested.split() else "")
        yield test, question, rows[is_joint] if is_joint.any() else rows, samples


def tested_by(rows: pd.DataFrame) -> str:
    """What rows of the voxel or ROI tests say that they test, such as `slope of svo`."""
    return next(iter(rows.get("tested", pd.Series()).dropna()), "")


def _caution(stored: Stored, test: str, contrast: str, lost: str, *more: str) -> str:
    """`lost` names what is significant on the standardised scale only."""
    scale = f"{lost}: significant per SD of the modulator, but not per unit" if lost else ""
    poor = [poorly_recovered(stored, "group.tests", test), cautions.of_modulators(stored, contrast)]
    return "; ".join(filter(None, [*poor, scale, *more]))


def _alone(samples: pd.Series) -> str:
    return f"; significant alone in {listing(samples.unique())}" if len(samples) else ""


def _rois(stored: Stored) -> Iterator[Finding]:
    for test, question, rows, samples in _questions(stored, results.ROI_TESTS):
        alpha, p = stored.config.group.alpha, rows["p_corrected"].min()
        found = rows[rows["p_corrected"] <= alpha]
        is_t = found["statistic"].astype(str).str.endswith("t")
        direction = found["stat"].gt(0).map({True: "positive", False: "negative"})
        orders = [f"differs ({one})" if pd.notna(one) else "differs" for one in found["pattern"]]
        kinds = direction.where(is_t, pd.Series(orders, found.index, str))
        parts = [f"{kind} in {listing(names, 6)}" for kind, names in found["roi"].groupby(kinds)]
        null = rows.loc[rows["p_corrected"] > alpha, "roi"]
        if pd.isna(p):
            result = f"not tested: {listing(rows['note'].dropna().unique()) or 'too few estimates'}"
        elif parts:
            result = "; ".join(
                parts[::-1] + [f"not significant in {listing(null, 6, 'or')}"] * len(null[:1])
            )
        else:
            alone = _alone(samples.loc[samples["p_corrected"] <= alpha, "sample"])
            result = f"no significant effect in {listing(null, 6, 'or')}{alone}"
        lost = listing(found.loc[found["p_corrected_native"] > alpha, "roi"], 6)
        caution = _caution(
            stored, test, rows["contrast"].iloc[0], lost, *cautions.of_rois(stored, found)
        )
        yield Finding("ROIs", question, result, len(found) > 0, p, caution)


def _anovas(stored: Stored) -> Iterator[Finding]:
    for row in stored.table(results.ROI_ANOVA).itertuples():
        if row.effect == "region x contrast":
            statistic = f"F({number(row.df1)}, {number(row.df2)}) = {number(row.f)}"
            found = row.p_gg <= stored.config.group.alpha
            answer = "interaction" if found else "no significant interaction"
            result = f"{answer}, {statistic}, {p_equals(row.p_gg)}"
            result = result if pd.notna(row.p_gg) else "not tested: too few values"
            yield Finding("ROIs", f"Region by contrast [{row.anova}]", result, found, row.p_gg)


def _time_courses(stored: Stored) -> Iterator[Finding]:
    if not stored.has(results.ROI_TESTS):
        return
    for name, course in sorted(stored.config.roi_analyses.time_courses.items()):
        for row in stored.table(results.time_courses(name, "correlations")).itertuples():
            if row.planned and row.measure == "difference":
                question = f"{course.signal} in {row.roi} at {row.time:g} s, with {course.trait}"
                result = f"r = {row.r:.2f}, {p_equals(row.p)}, uncorrected"
                result = result if pd.notna(row.p) else "not tested: too few values"
                yield Finding("ROIs", question, result, row.p <= stored.config.group.alpha, row.p)


def significant_clusters(stored: Stored, test: Any) -> pd.DataFrame:
    """The peaks of the clusters that have a significant one, for a row of the voxel tests."""
    peaks = clusters_of(stored, test)
    if peaks.empty:
        return peaks
    return peaks[peaks.groupby("cluster")["p_fwe"].transform("min") <= test["alpha"]]


def clusters_of(stored: Stored, test: Any) -> pd.DataFrame:
    clusters = stored.table(results.CLUSTERS)
    if clusters.empty:
        return clusters
    rows = _cluster_rows(stored).get(tuple(_as_key(test[key]) for key in _TEST_KEYS), [])
    return clusters.iloc[rows]


@lru_cache(maxsize=1)
def _cluster_rows(stored: Stored) -> dict[Any, Any]:
    return stored.table(results.CLUSTERS)[_TEST_KEYS].map(_as_key).groupby(_TEST_KEYS).indices


def _as_key(label: Any) -> str:
    """A sample such as `2` reads as a number from a table where it has only numbers beside it."""
    try:
        return str(float(str(label)))
    except ValueError:
        return str(label)


def describe_voxels(stored: Stored, test: Any) -> str:
    """A row of the voxel tests, in words."""
    if pd.isna(test.get("min_p_fwe")):
        return f"not tested: {test.get('note', 'no voxel could be')}"
    peaks, volume = significant_clusters(stored, test), test["search_volume"]
    where = "" if volume == "whole brain" else f" within {volume}"
    if peaks.empty:
        return f"nothing survives correction{where} (smallest {p_equals(test['min_p_fwe'])})"
    main = peaks[peaks["is_main_peak"]]
    places = [
        f"{row.region if pd.notna(row.region) else ''} ({row.x:.0f}, {row.y:.0f}, {row.z:.0f}"
        f"{'; negative' if row.sign == 'negative' else ''})".strip()
        for row in main.itertuples()
    ]
    return f"{count(len(main), 'cluster')}{where}: {listing(places, most=2 + (len(main) == 3))}"


def _voxels(stored: Stored) -> Iterator[Finding]:
    for name, question, rows, samples in _questions(stored, results.VOXEL_TESTS):
        test, *native = (row for _, row in rows.iterrows())
        p = test.get("min_p_fwe", np.nan)
        found, result = bool(p <= test.get("alpha", 0)), describe_voxels(stored, test)
        if not found and len(samples):
            standardised = samples[samples["scale"] == test["scale"]]
            result += _alone(standardised.loc[standardised["min_p_fwe"] <= test["alpha"], "sample"])
        lost = found and any(other["min_p_fwe"] > test["alpha"] for other in native)
        caution = _caution(stored, name, test["contrast"], "all clusters" * lost)
        yield Finding("Voxels", question, result, found, p, caution)
