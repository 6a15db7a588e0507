"""Group tests in every voxel, and their tables."""

import pandas as pd

from socialrl import group, results
from socialrl.config.group import Group
from socialrl.errors import UserError
from socialrl.jobs.workspace import Workspace
from socialrl.results import Person
from socialrl.steps.regions import read_rois

TABLES = {"clusters": results.CLUSTERS, "tests": results.VOXEL_TESTS, "left_out": results.LEFT_OUT}


def voxel_test(
    work: Workspace,
    *,
    settings: Group,
    contrasts: list[str],
    scaled: list[str],
    task: str | None,
    space: str,
    seed: int,
) -> None:
    """`settings` holds one test. `scaled` names the contrasts that involve a modulator."""
    [(name, test)] = settings.tests.items()
    participants, available = work.read(results.PARTICIPANTS), work.read(results.CONTRASTS)
    available = available[available["estimable"]].groupby("contrast")["participant_id"].agg(list)
    rois = read_rois(work, test.within)
    tables: dict[str, list[pd.DataFrame]] = {table: [] for table in TABLES}
    for contrast in contrasts:
        operands = group.operands(contrast)
        if not set(operands) <= set(available.index):
            row = {"test": name, "contrast": contrast, "sample": "all", "n": 0}
            tables["tests"].append(pd.DataFrame([row | {"note": "nobody has an estimate"}]))
            continue
        both_scales = test.is_trait_test and set(operands) & set(scaled)
        for native in (False, True) if both_scales else (False,):
            maps = {
                one: {i: work.results / Person(i, task).map(one, "effect", native) for i in ids}
                for one, ids in available[operands].items()
            }
            try:
                outcome = group.run(
                    test,
                    contrast,
                    maps,
                    participants,
                    settings,
                    mask=work.results / results.MASK,
                    rois=rois,
                    space=space,
                    seed=seed,
                    threads=work.threads,
                )
            except UserError as error:
                place = f"group.tests.{name}, contrast {contrast}"
                raise UserError(*(f"{place}: {problem}" for problem in error.problems)) from None
            _write_maps(work, outcome, name, contrast, native, test.model_dump())
            labels = {"test": name, "contrast": contrast}
            labels["scale"] = "native" if native else "standardised"
            made = (outcome.clusters, outcome.summary, outcome.left_out)
            for parts, table in zip(tables.values(), made, strict=True):
                parts.append(table.assign(**labels)[list(dict.fromkeys([*labels, *table]))])
    for table, parts in tables.items():
        work.write(results.group_table(name, table), _stacked(parts))


def _write_maps(
    work: Workspace, outcome: group.Outcome, test: str, contrast: str, native: bool, about: dict
) -> None:
    maps = dict(outcome.maps)
    if outcome.conjunction is not None:
        maps["conjunction"] = {"thresholded": outcome.conjunction}
    results.require_distinct_labels(f"samples of group.tests.{test}", maps)
    for sample, volumes in maps.items():
        for stat, volume in volumes.items():
            name = results.group_map(test, contrast, sample, stat, native)
            work.write_image(name, volume, outcome.affine, Test=about)


def cluster_table(work: Workspace, *, tests: list[str]) -> None:
    for table, name in TABLES.items():
        work.write(name, _stacked([work.read(results.group_table(t, table)) for t in tests]))


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Keeps the columns when there are no rows."""
    empty = pd.DataFrame(columns=["test", "contrast"])
    return pd.concat([t for t in tables if len(t)] or tables or [empty], ignore_index=True)
