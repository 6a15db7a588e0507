"""Genotypes, formulas, and what planning can tell about a test."""

from math import comb

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy import stats

from socialrl import group
from socialrl.config.group import Group, GroupTest
from socialrl.group import genotypes
from socialrl.group.covariates import select_people
from socialrl.tables import read_result, write_table
from tests.group.studies import design_of, people


@pytest.mark.parametrize(
    ("column", "cells", "allele", "copies"),
    [
        ("comt", ["Val/Val", "ValMet", "met/val", "MET MET", None], "Met", [0, 1, 1, 2, np.nan]),
        ("comt", ["GG", "A/G", "ga", "Met/Met", "VM"], "Met", [0, 1, 1, 2, 1]),
        ("rs4680", ["AA", "AA", "G|A"], "Met", [2, 2, 1]),
        ("comt_rs165599", ["AA", "AA", "GA"], "G", [0, 0, 1]),
        ("th", ["TT", "GT", "TG", "TT", "GG"], "G", [0, 1, 1, 0, 2]),
        ("bdnf", ["Val/Met", "Met/Met"], "Met", [1, 2]),
        ("genotype", ["AA", "Aa", "AA", "aa"], "a", [0, 1, 0, 2]),
    ],
)
def test_genotypes_as_labs_write_them(column, cells, allele, copies):
    found = genotypes.read(pd.Series(cells, name=column))
    assert found.counted == allele
    np.testing.assert_array_equal(found.copies, copies)


@pytest.mark.parametrize(
    "cells", [["AC", "CA"], ["A/B", "B/A"], ["CC", "CT"], ["no", "on"], ["m", "f"], [0, 1, 2]]
)
def test_other_labels_are_not_taken_for_genotypes(cells):
    assert genotypes.read(pd.Series(cells, name="order")) is None


def test_any_snp_can_be_coded_by_either_allele():
    table = people(10).assign(drd2=["CC"] * 5 + ["CT", "TC", "ct", "TT", "TT"])
    test = {"formula": "drd2", "coding": {"drd2": "recessive"}}
    assert design_of(table, **test).description == "drd2 (T/T minus C carrier)"
    assert (
        design_of(table, **test, alleles={"drd2": "c"}).description == "drd2 (C/C minus T carrier)"
    )


def test_where_and_by_know_every_spelling():
    table = people(6).assign(comt=["ValVal", "GG", "met/val", "Val/Met", "AA", "MetMet"])
    chosen = select_people(GroupTest(where="COMT != 'val/val' and comt != 'AG'"), table)
    assert list(chosen.samples[None]) == ["sub-5", "sub-6"]
    assert list(select_people(GroupTest(by="comt"), table).samples) == [
        "Val/Val",
        "Val/Met",
        "Met/Met",
    ]


def test_true_and_false_with_a_gap_stay_a_factor_through_a_file(tmp_path):
    table = people(9).assign(smoker=["true", "false"] * 4 + [None])
    write_table(table, tmp_path / "people.tsv")
    design = design_of(read_result(tmp_path / "people.tsv"), formula="smoker")
    assert (design.statistic, design.effect_size) == ("welch", "d")
    np.testing.assert_array_equal(design.matrix, design_of(table, formula="smoker").matrix)


def test_counts_and_hardy_weinberg():
    table = people(47).assign(comt=["ValVal"] * 10 + ["AG"] * 27 + ["Met/Met"] * 9 + [None])
    rows = group.genotype_table(table, [GroupTest(by="sample")])
    assert rows["sample"].tolist() == ["all", "sample 1", "sample 2"]
    row = rows.iloc[0]
    assert (row.counts, row.n_missing) == ("10 Val/Val, 27 Val/Met, 9 Met/Met", 1)
    expected = 46 * stats.binom.pmf([0, 1, 2], 2, 45 / 92)
    assert row.hwe_p_chi2 == pytest.approx(stats.chisquare([10, 27, 9], expected, ddof=1).pvalue)
    assert group.genotype_table(table.drop(columns="comt")).empty


@given(st.tuples(*[st.integers(0, 30)] * 3).filter(any))
def test_the_exact_test_counts_arrangements_of_alleles(counts):
    n, copies = sum(counts), counts[1] + 2 * counts[2]
    ways = {
        copies - 2 * two: comb(n, two) * comb(n - two, copies - 2 * two) * 2 ** (copies - 2 * two)
        for two in range(copies // 2 + 1)
    }
    expected = sum(w for w in ways.values() if w <= ways[counts[1]]) / comb(2 * n, copies)
    assert genotypes.hardy_weinberg(np.array(counts))["hwe_p_exact"] == pytest.approx(expected)


def problems(table=None, **test):
    table = people() if table is None else table
    tests = {"t": GroupTest(**test)}
    return " ".join(group.problems(tests, table, ["omega", "svo_class"], ["a", "b"], ["septum"]))


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ({"formula": "svoo"}, "Did you mean 'svo'"),
        ({"formula": "omega + agee", "term": "omega"}, "Did you mean 'age'"),
        ({"formula": "svo", "term": "age"}, "no term `age`"),
        ({"formula": "svo", "term": ""}, "no term"),
        ({"formula": "svo", "term": "-svo"}, "no term"),
        ({"formula": "svo", "term": "svo -"}, "no term"),
        ({"formula": "svo", "term": "svo]"}, "no term"),
        ({"formula": "comt", "term": "comt[Met/Mte]"}, "Did you mean 'Met/Met'"),
        ({"formula": "sample", "term": "sample[2] - sample[1]"}, "Write C(sample)"),
        ({"formula": "comt", "term": "comt[AA] - comt[MetMet]"}, "two different levels"),
        ({"formula": "comt", "tail": "positive"}, "no direction"),
        ({"formula": "svo:age", "term": "svo:age"}, "Write svo * age"),
        ({"formula": "0 + svo", "term": "svo"}, "no intercept"),
        ({"formula": "age ~ svo", "term": "svo"}, "right-hand side"),
        ({"formula": "svo +", "term": "svo"}, "Cannot read"),
        ({"formula": "sample", "by": "sample"}, "Where sample is 1: Everyone has the same"),
        ({"formula": "svo", "coding": "additive"}, "needs a column of genotypes"),
        ({"formula": "svo", "coding": {"comt": "additive"}}, "which the formula lacks"),
        ({"formula": "comt", "alleles": {"comt": "T"}}, "no allele 'T'"),
        ({"where": "age > 1000"}, "at least two people"),
        ({"where": "comt != 'VaVal'"}, "nobody has it"),
        ({"where": "omega > 1 and agee > 1"}, "Did you mean 'age'"),
        ({"by": "samples"}, "Did you mean 'sample'"),
        ({"contrasts": ["a - c"]}, "no t contrast 'c'"),
        ({"contrasts": ["a - a"]}, "difference of two"),
        ({"within": "septa"}, "Did you mean 'septum'"),
    ],
)
def test_bad_tests_are_caught_at_planning(test, message):
    assert (found := problems(**test)).startswith("group.tests.t: ")
    assert message in found


@pytest.mark.parametrize(
    ("column", "formula", "message"),
    [
        (2 * people().svo + 1, "svo + x", "rank deficient: x follows"),
        (["a"] * 39 + ["b"], "omega + x", "'b' of x has only one member (sub-40)"),
        ([0] * 39 + [1], "x", "sub-40 alone determines"),
        (people().comt == "Val/Val", "x * comt", "rank deficient"),
        ([*map(str, range(39)), "unknown"], "x", "'unknown' is not a number"),
        ([*range(39), np.inf], "x", "sub-40: inf"),
        (range(40), "log(x)", "sub-1: 0 cannot be used in log()"),
    ],
)
def test_bad_covariates_are_named(column, formula, message):
    assert message in problems(people().assign(x=column), formula=formula, term="x")


def test_duplicate_ids_and_mistyped_genotypes_are_named():
    table = people()
    assert "duplicate rows for sub-3" in problems(pd.concat([table, table[2:3]]))
    table.loc[6, "comt"] = "Val/Vla"
    assert "sub-7: 'Val/Vla' is not a genotype" in problems(table, formula="comt")
    assert problems(table, formula="svo") == ""


@pytest.mark.parametrize(
    "test",
    [
        {"formula": "Omega * C(Sample) + log(age) + comt", "term": "omega:C(sample)"},
        {"formula": "svo_class", "term": "svo_class[cooperative] - svo_class[competitive]"},
        {"formula": "comt + omega", "term": "comt", "coding": "additive"},
        {"by": "svo_class", "where": "omega > 0", "within": "septum", "contrasts": ["a - b"]},
        {"where": "participant_id != 'sub-99'"},
        {"formula": "`reading age` + 1", "term": "`reading age`"},
    ],
)
def test_sound_tests_have_no_problems(test):
    assert problems(people().assign(**{"reading age": range(40)}), **test) == ""


@pytest.mark.parametrize(
    "formula", ["open('{}', 'w')", "C(open('{}', 'w'))", "{{open('{}', 'w')}}"]
)
def test_formulas_run_no_code(formula, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "cannot use" in problems(formula=formula.format("made"), term="Intercept")
    assert not list(tmp_path.iterdir())


@given(*[st.text(st.sampled_from([*"+-*:()[]`~|1 .,'{}/%", "c", "x"]), max_size=9)] * 2)
def test_any_text_gives_a_message_and_no_traceback(formula, term):
    assert isinstance(problems(people().assign(x=range(40)), formula=formula, term=term), str)


def test_the_term_is_never_the_intercept_by_accident():
    assert GroupTest(formula="1 + svo").term == "svo"
    assert GroupTest(formula="svo").is_trait_test
    assert not GroupTest(formula="svo", term="intercept").is_trait_test
    with pytest.raises(ValidationError, match="Add `term`"):
        GroupTest(formula="svo + age")


def test_settings_survive_json():
    settings = Group(tests={"a": {"formula": "comt", "coding": {"COMT": "additive"}}, "b": {}})
    assert Group.model_validate(settings.model_dump(mode="json")) == settings
