"""What is wrong with the configured tests, as far as tables can tell."""

from collections.abc import Collection, Mapping

import pandas as pd

from socialrl.config.group import GroupTest
from socialrl.errors import UserError, suggest
from socialrl.group.conjunctions import CONJUNCTION
from socialrl.group.contrasts import require_contrast
from socialrl.group.covariates import by_participant, require_columns, select_people
from socialrl.group.design import build_design
from socialrl.group.formulas import parse_formula, parse_term
from socialrl.tables import condition_columns


def problems(
    tests: Mapping[str, GroupTest],
    participants: pd.DataFrame,
    extra_names: Collection[str],
    contrast_names: Collection[str],
    roi_names: Collection[str] | None = None,
) -> list[str]:
    """`participants` has the people who will be analysed; `extra_names` the columns yet to come."""
    found = []
    for name, test in sorted(tests.items()):
        own: list[str] = []
        for contrast in test.contrasts or []:
            try:
                require_contrast(contrast, contrast_names)
            except UserError as error:
                own += error.problems
        if roi_names is not None:
            unknown = [roi for roi in test.within if roi not in roi_names]
            own += [f"`within`: there is no ROI {r!r}. {suggest(r, roi_names)}" for r in unknown]
        try:
            _try_designs(test, by_participant(participants), extra_names)
        except UserError as error:
            own += error.problems
        found += [f"group.tests.{name}: {problem}" for problem in own]
    return found


def _try_designs(test: GroupTest, table: pd.DataFrame, extra_names: Collection[str]) -> None:
    formula = parse_formula(test.formula)
    selecting = [*filter(None, [test.by]), *(condition_columns(test.where) if test.where else [])]
    later = {name.lower() for name in extra_names} - set(table.columns)
    columns = [*table.columns, *sorted(later), "participant_id"]
    require_columns(columns, [*formula.functions, *selecting])
    parse_term(test.term, formula)
    if later & set(selecting):
        return
    if later & set(formula.functions):  # check the part of the model that is known by now
        terms = [
            ":".join(f"{formula.functions[name] or ''}(`{name}`)" for name in term)
            for term in formula.terms[1:]
            if not later & set(term)
        ]
        test = test.model_copy(update={"formula": " + ".join(["1", *terms]), "term": "Intercept"})
    people = select_people(test, table)
    if test.by and CONJUNCTION in people.samples:
        raise UserError(f"A level of {test.by} is called {CONJUNCTION!r}. Rename it.")
    for sample in people.samples:
        build_design(test, people, sample)
