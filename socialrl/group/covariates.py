"""Who enters a test, and their covariates as numbers or factors."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from socialrl import tables
from socialrl.config.group import GroupTest
from socialrl.errors import UserError, suggest
from socialrl.group import genotypes
from socialrl.group.formulas import parse_formula


@dataclass(frozen=True)
class People:
    """The participants table, read for one test. Everything is indexed by participant."""

    covariates: pd.DataFrame
    """The formula's columns, as floats or categories."""
    genotypes: dict[str, genotypes.Genotypes]
    samples: dict[str | None, pd.Index]
    """Who has everything the test needs, per level of `by`, or under None."""
    left_out: pd.DataFrame
    """participant_id, reason"""


def by_participant(participants: pd.DataFrame) -> pd.DataFrame:
    """The table indexed and sorted by ID, so that the order of its rows cannot matter."""
    table = participants.rename(columns=lambda name: str(name).strip().lower())
    if "participant_id" in table:
        table = table.set_index("participant_id")
    elif table.index.name != "participant_id":
        raise UserError(tables.unknown_column(table, "participant_id", "The participants table"))
    table.index = table.index.astype(str)
    if repeated := sorted(set(table.index[table.index.duplicated()])):
        raise UserError(
            f"The participants table has duplicate rows for {', '.join(repeated)}. "
            "Keep one row per person."
        )
    return table.sort_index()


def select_people(
    test: GroupTest, participants: pd.DataFrame, with_data: Collection[str] | None = None
) -> People:
    """`with_data` holds the IDs that have a map or an estimate. Default: everyone."""
    table = by_participant(participants)
    ids = table.index if with_data is None else pd.Index([str(each) for each in with_data])
    if strangers := sorted(set(ids) - set(table.index)):
        raise UserError(
            f"The participants table has no row for {', '.join(strangers[:10])}. "
            "Add the rows, or correct the IDs."
        )
    functions = parse_formula(test.formula).functions
    require_columns(table.columns, [*functions, *filter(None, [test.by])])
    found = _genotypes_in_formula(test, table, functions)
    covariates = pd.DataFrame(
        {name: _covariate(test, table[name], functions[name], found) for name in functions},
        index=table.index,
    )

    absent = {"no data for this contrast": ~table.index.isin(ids)}
    if test.where:
        absent[f"does not meet `{test.where}`"] = ~_meets(table, test.where)
    absent |= {f"no value of {name}": covariates[name].isna().to_numpy() for name in functions}
    if test.by:
        absent[f"no value of {test.by}"] = table[test.by].isna().to_numpy()
    reasons = np.select(list(absent.values()), list(absent), default="")
    kept = reasons == ""
    left_out = pd.DataFrame({"participant_id": table.index[~kept], "reason": reasons[~kept]})

    samples: dict[str | None, pd.Index] = {None: table.index[kept]}
    if test.by and kept.any():
        groups = levels_of(table[test.by])[kept].cat.remove_unused_categories()
        samples = {level: groups.index[groups == level] for level in groups.cat.categories}
    return People(covariates, found, samples, left_out)


def require_columns(columns: Collection[str], needed: Collection[str]) -> None:
    if unknown := [name for name in needed if name not in columns]:
        raise UserError(
            *(f"There is no participant column {n!r}. {suggest(n, columns)}" for n in unknown)
        )


def levels_of(cells: pd.Series) -> pd.Series:
    """A column as a factor: genotypes by copies, numbers by size, and labels alphabetically."""
    if found := _genotypes_if_any(cells):
        return found.factor()
    values = tables.unify_case([c.strip() if isinstance(c, str) else c for c in cells.tolist()])
    keys = {value: tables.label_key(value) for value in values}
    known = [value for value in keys if keys[value] is not None]
    known.sort(key=lambda value: (isinstance(keys[value], str), keys[value], str(value)))
    names = {value: f"{value:.15g}" if isinstance(value, float) else str(value) for value in known}
    levels = pd.CategoricalDtype(list(dict.fromkeys(names.values())))
    return pd.Series([names.get(value) for value in values], index=cells.index, dtype=levels)


def one_spelling(cells: pd.Series) -> pd.Series:
    """A column with each genotype in one of its spellings. Other columns come back as they are."""
    found = _genotypes_if_any(cells)
    return cells.groupby(found.copies).transform("min") if found else cells


def _genotypes_if_any(cells: pd.Series) -> genotypes.Genotypes | None:
    try:
        return genotypes.read(cells)
    except UserError:  # asked for as labels, which any text can be
        return None


def _genotypes_in_formula(
    test: GroupTest, table: pd.DataFrame, functions: dict[str, str | None]
) -> dict[str, genotypes.Genotypes]:
    codings = test.coding if isinstance(test.coding, dict) else {}
    if unused := [name for name in (*codings, *test.alleles) if name not in functions]:
        raise UserError(f"`coding` or `alleles` names {unused[0]!r}, which the formula lacks.")
    found = {}
    for name, function in functions.items():
        declared = codings.get(name, "factor") != "factor" or name in test.alleles
        if function == "c" and not declared:
            result = _genotypes_if_any(table[name])
        else:
            result = genotypes.read(table[name], declared, test.alleles.get(name))
        if result:
            found[name] = result
        elif declared:
            raise UserError(f"Column {name!r} has fewer than two alleles, so it cannot be coded.")
    if isinstance(test.coding, str) and test.coding != "factor" and not found:
        raise UserError(
            f"`coding: {test.coding}` needs a column of genotypes in the formula. "
            f"Name it, as in `coding: {{my_snp: {test.coding}}}`."
        )
    return found


def _covariate(
    test: GroupTest, cells: pd.Series, function: str | None, found: dict[str, genotypes.Genotypes]
) -> pd.Series:
    name = str(cells.name)
    if name in found and function != "log":
        coding = test.coding.get(name, "factor") if isinstance(test.coding, dict) else test.coding
        return found[name].copies if coding == "additive" else found[name].factor(coding)
    if function == "c" or pd.api.types.infer_dtype(cells) in ("boolean", "categorical"):
        return levels_of(cells)
    if function is None and not pd.api.types.is_numeric_dtype(cells):
        # A stray word among numbers is a mistake, which `numbers` reports; it makes no factor.
        is_number = [tables.is_numeral(cell) for cell in cells.dropna().unique()]
        if 2 * sum(is_number) <= len(is_number):
            return levels_of(cells)
    values = tables.numbers(cells.to_frame(), name, "The participants table")
    wrong = np.isinf(values) | ((values <= 0) & (function == "log"))
    if wrong.any():
        raise UserError(
            f"Column {name!r}, {values.index[wrong][0]}: {values[wrong].iloc[0]:g} cannot be used"
            f"{' in log()' if function else ''}. Correct it, or write n/a."
        )
    return np.log(values) if function == "log" else values


def _meets(table: pd.DataFrame, condition: str) -> np.ndarray:
    """Genotypes match however the table and the condition spell them."""
    table = table.assign(participant_id=table.index)
    for name in filter(table.__contains__, tables.condition_columns(condition)):
        if found := _genotypes_if_any(table[name]):
            table[name] = found.factor().astype(object)
            for label in re.findall(r"""(?<=['"])[^'"]+(?=['"])""", condition):
                condition = re.sub(
                    rf"""(?<=['"]){re.escape(label)}(?=['"])""", found.standard(label), condition
                )
    for name, label in tables.absent_labels(table, condition):
        if name != "participant_id":  # someone may have been excluded already
            advice = suggest(label, table[name].dropna().unique())
            raise UserError(f"`where` looks for {label!r} in {name!r}; nobody has it. {advice}")
    return tables.select_rows(table, condition).to_numpy()


def genotype_table(participants: pd.DataFrame, tests: Collection[GroupTest] = ()) -> pd.DataFrame:
    """Counts and Hardy-Weinberg tests of every genotype column, also per level of each `by`."""
    table = by_participant(participants)
    found = {name: read for name in table if (read := _genotypes_if_any(table[name]))}
    for test in sorted(tests, key=repr):
        found |= _genotypes_in_formula(test, table, parse_formula(test.formula).functions)
    samples = {"all": table.index}
    for by in sorted({test.by for test in tests if test.by and test.by not in found}):
        levels = levels_of(table[by])
        samples |= {
            f"{by} {level}": table.index[levels == level] for level in levels.cat.categories
        }

    rows = []
    for name, column in sorted(found.items()):
        for sample, ids in samples.items():
            counts = np.bincount(column.copies[ids].dropna().astype(int), minlength=3)
            if counts.any():
                listed = ", ".join(f"{a} {b}" for a, b in zip(counts, column.labels, strict=True))
                cells = (name, sample, listed, column.counted, *counts, len(ids) - counts.sum())
                rows.append((*cells, *genotypes.hardy_weinberg(counts).values()))
    return pd.DataFrame(rows, columns=GENOTYPE_COLUMNS)


GENOTYPE_COLUMNS = [
    *("column", "sample", "counts", "allele", "n_0_copies", "n_1_copy", "n_2_copies", "n_missing"),
    *("frequency", "hwe_chi2", "hwe_p_chi2", "hwe_p_exact"),
]
