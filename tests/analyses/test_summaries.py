"""Planted effects come through fitting, covariates and summaries."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from socialrl import behavior
from socialrl.behavior import analyses
from socialrl.config import Config
from socialrl.config.behavior import Behavior
from socialrl.config.behavior_analyses import BehaviorAnalyses, Svo
from socialrl.config.exclude import Exclude
from socialrl.jobs.workspace import Workspace
from socialrl.steps import behavior as steps
from socialrl.tables import read_result, read_table, typed, write_table
from tests.analyses.studies import advice_study, bandit_study, self_other_study

GROUP_BY_CONDITION = BehaviorAnalyses(between="group", within="condition")


def analyse(people, trials, models, settings, folder):
    """As the workflow does it, through files. Also checks the names promised beforehand."""

    def stored(table):
        write_table(table, folder / "table.tsv")
        return read_result(folder / "table.tsv")

    trials = stored(analyses.trial_exclusions(trials, Exclude(), models)[0])
    fits = stored(behavior.fit_models(trials, models, seed=0))
    model = behavior.choose_model(fits, models)
    measures = stored(
        analyses.measures(trials, models, analyses.condition_columns(models, settings))
    )
    covariates = stored(analyses.covariates(people, measures, fits, model, models))
    assert {*people, *analyses.covariate_names(people, trials, models, settings)} == set(covariates)
    return covariates, analyses.summarise(trials, covariates, fits, model, models, settings)


def test_every_spelling_of_a_genotype_is_one_group(tmp_path):
    people, trials = bandit_study()
    spellings = ["Val/Met", "ValMet", "Met/Val", "AG", "Met/Met", "AA"]
    people = people.assign(comt=np.resize(np.array([*spellings, None], object), len(people)))
    models, work = Behavior(paradigm="bandit", models=["q"]), Workspace(*[tmp_path] * 3, 1, True)
    shared = {"trials": trials, "settings": models, "seed": 0}
    steps.fit_models(work, rules=Exclude(), signals_for=[], **shared)
    steps.summarise_behavior(
        work,
        participants=people,
        exclusions=pd.DataFrame(),
        comparisons=BehaviorAnalyses(between="comt", by="comt", curve_simulations=0),
        svo_scores=pd.DataFrame(),
        svo=None,
        **shared,
    )
    assert set(work.read("behavior/mixed_models.tsv")["df"]) == {1}
    sizes = work.read("behavior/model_selection.tsv").set_index("group")["n"].to_dict()
    counts = [people["comt"].isin(same).sum() for same in (spellings[:4], spellings[4:])]
    assert sizes == {"all": len(people), "AG": counts[0], "AA": counts[1]}


def test_conditions_in_another_alphabet_keep_their_own_columns(tmp_path):
    people, trials = bandit_study()
    names = dict(zip(trials["condition"].unique(), ["друг", "чужой"], strict=True))
    trials = trials.assign(condition=trials["condition"].map(names))
    models = Behavior(paradigm="bandit", models=["q"], fit_by=["condition"])
    covariates, _ = analyse(people, trials, models, BehaviorAnalyses(curve_simulations=0), tmp_path)
    assert {f"beta_{name}" for name in names.values()} <= set(covariates)


def one(table, condition):
    [row] = table.query(condition).to_dict("records")
    return row


@pytest.mark.parametrize("split", [{"fit_by": ["condition"]}, {"vary": {"beta": "condition"}}])
def test_a_group_by_condition_effect(tmp_path, split):
    models = Behavior(paradigm="bandit", models=["q"], reset=["condition"], **split)
    covariates, tables = analyse(*bandit_study(), models, GROUP_BY_CONDITION, tmp_path)
    for variable in ("beta", "p_correct"):
        row = f"variable == '{variable}' and effect == 'interaction'"
        assert one(tables["mixed_models"], row)["p"] < 0.001
        ws, td = (one(tables["follow_ups"], f"{row} and group == '{g}'") for g in ("ws", "td"))
        assert (ws["first"], ws["second"]) == ("nonsocial", "social")
        assert ws["d"] < -1
        assert ws["p_bonferroni"] < 0.01 < td["p_bonferroni"]
    effects = tables["mixed_models"].query("variable == 'alpha'")["effect"].tolist()
    assert effects == ["group", "condition", "interaction"][: 3 if "fit_by" in split else 1]

    late = tables["learning_curves"].query("trial > 25")
    means = late.groupby(["group", "condition", "source"])["mean"].mean().unstack()
    np.testing.assert_allclose(means["simulated"], means["observed"], atol=0.06)
    assert means.loc[("ws", "social"), "simulated"] > means.loc[("td", "social"), "simulated"] + 0.1
    if "fit_by" in split:
        row = one(
            tables["correlations"],
            "group == 'ws' and condition == 'social' and parameter == 'beta'",
        )
        ws = covariates.query("group == 'ws'")
        assert row["rho"] == pytest.approx(
            stats.spearmanr(ws["beta_social"], ws["p_correct_social"])[0]
        )


def test_gamma_follows_svo_and_staying(tmp_path):
    people, trials = self_other_study(np.repeat([-40.0, 0, 40], 8))
    models = Behavior(paradigm="self_other", models=["gamma_sign"])
    covariates, tables = analyse(people, trials, models, BehaviorAnalyses(), tmp_path)
    assert (covariates["stay_self"] > 0).all()
    gamma = tables["gamma_by_class"].set_index(["class", "classified_by"])["estimate"]
    assert (
        (gamma["competitive"] < -0.7).tolist()
        == (gamma["cooperative"] > 0.7).tolist()
        == [True] * 2
    )
    prosocial = tables["preference_tests"].set_index(["class", "own_outcome"])["estimate"]
    assert (prosocial["competitive"] < 0.35).all()
    assert (prosocial["cooperative"] > 0.65).all()
    late = tables["learning_curves"].query("trial > 10 and condition == 'other'")
    means = late.groupby(["group", "source"])["mean"].mean()
    assert means["competitive"].max() < 0.35
    assert means["cooperative"].min() > 0.65


def test_indifferent_people_show_no_preference():
    measures = analyses.measures(self_other_study(np.zeros(120))[1], "self_other")
    for name, null in {"p_prosocial_gain": 0.5, "p_prosocial_loss": 0.5, "stay_other": 0}.items():
        assert stats.ttest_1samp(measures[name].dropna(), null).pvalue > 0.01


def test_advice_taking_and_accuracy(tmp_path):
    people, trials = advice_study()
    models = Behavior(paradigm="advice", models=["rw_integrated"])
    _, tables = analyse(people, trials, models, BehaviorAnalyses(by="sample"), tmp_path)
    zeta = tables["performance_regression"].query("term == 'zeta'")
    assert zeta["group"].tolist() == ["all", 1, 2]
    assert ((zeta["estimate"] > 0) & (zeta["p_f"] < 0.01)).all()

    second = trials[trials["participant_id"].isin(people.query("sample == 2")["participant_id"])]
    weak, strong = (
        second[second["cue"].isin(cues)].groupby("participant_id")["followed"].mean()
        for cues in ([0.45, 0.55], [0.25, 0.75])
    )
    assert one(tables["advice_cue_test"], "group == 2")["t"] == pytest.approx(
        stats.ttest_rel(weak, strong)[0]
    )
    row = one(tables["advice_by_cue"], "group == 2 and cue_strength == 0.55")
    assert row["p_followed"] == pytest.approx(weak.mean())


OWN_PARADIGM = """
from socialrl.behavior import NUMBER, Model, Paradigm, Parameter

def choose(p, state, trial, out):
    return p.sharpness * (state.value[1] - state.value[0])

def learn(p, state, trial, out):
    state.value[trial.choice] += 0.2 * (trial.points - state.value[trial.choice])

parameters = {"sharpness": Parameter(3, bounds=(0, None))}
model = Model("mine", choose, learn, parameters, {"value": (0.5, 0.5)})
paradigm = Paradigm("own", response="pick", inputs={}, outcomes={"points": NUMBER}, models=[model])
"""


def test_a_users_own_paradigm(tmp_path):
    (tmp_path / "own.py").write_text(OWN_PARADIGM)
    people, trials = bandit_study()
    trials = trials.rename(columns={"choice": "pick", "outcome": "points"}).drop(columns="correct")
    models = Behavior(paradigm=str(tmp_path / "own.py"), fit_by=["condition"])
    _, tables = analyse(people, trials, models, GROUP_BY_CONDITION, tmp_path)
    for variable in ("sharpness", "p_win_shift"):
        assert (
            one(tables["mixed_models"], f"variable == '{variable}' and effect == 'interaction'")[
                "p"
            ]
            < 0.01
        )
    assert set(tables["correlations"]["measure"]) == {"mean_points"}


def test_real_choices_for_self_and_other(real, tmp_path):
    table = typed(read_table(real / "cutler2021-prosocial" / "Task_data_trial_by_trial.csv"))
    trials = table.assign(participant_id=table["id"].astype(str), correct=table["choice"])
    trials = trials.assign(rt=trials["rt"] / 1000, block=trials["agent"] * 10 + trials["block"])
    people = trials[["participant_id", "group"]].drop_duplicates()
    models = Behavior(paradigm="bandit", models=["q"], reset=["block"], vary={"alpha": "agent"})
    settings = BehaviorAnalyses(between="group", within="agent", curve_simulations=1)
    _, tables = analyse(people, trials, models, settings, tmp_path)
    ours = tables["group_values"].query("variable == 'p_correct'")["value"]
    np.testing.assert_allclose(ours, trials.groupby(["participant_id", "agent"])["choice"].mean())
    assert tables["mixed_models"].query("variable == 'alpha'")["df"].tolist() == [1, 2, 2]
    assert tables["learning_curves"]["trial"].max() == 16


def test_covariates_are_joined_by_id_and_keep_the_users_columns():
    people = pd.DataFrame({"participant_id": ["c", "a", "b"], "accuracy": [1, 2, 3]})
    measures = pd.DataFrame({"participant_id": ["a", "c"], "n_trials": 9, "accuracy": [0.1, 0.3]})
    scores = pd.DataFrame({"participant_id": ["a", "b", "c", "gone"], "svo": [-30, 0, 30, 90]})
    table = analyses.covariates(people, measures, svo_scores=scores)
    np.testing.assert_equal(
        table[["accuracy", "accuracy_task"]].to_numpy().T, [[1, 2, 3], [0.3, 0.1, np.nan]]
    )
    assert table["svo_class"].tolist() == ["cooperative", "competitive", "individualistic"]


def test_a_ready_angle_under_another_name():
    people = pd.DataFrame({"participant_id": ["a", "b"], "angle": [10, 30]})
    table = analyses.covariates(people, svo_settings=Svo(column="Angle", boundaries=(-12, 22)))
    assert table[["svo", "svo_class"]].to_numpy().tolist() == [
        [10, "individualistic"],
        [30, "cooperative"],
    ]


def test_an_undetermined_gamma_is_missing():
    people = pd.DataFrame({"participant_id": ["a", "b"]})
    fits = people.assign(model="gamma_sign", gamma=1.0, flags=[np.nan, "undetermined:gamma"])
    table = analyses.covariates(people, None, fits, "gamma_sign", Behavior(paradigm="self_other"))
    np.testing.assert_equal(table["gamma"].to_numpy(), [1, np.nan])


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"behavior_analyses": {"between": "grup"}}, "Did you mean 'group'"),
        ({"behavior_analyses": {"between": "participant_id"}}, "has 16 levels"),
        ({"behavior_analyses": {"within": "participant_id"}}, "has 16 levels"),
        ({"behavior_analyses": {"performance": "p_corect"}}, "Did you mean 'p_correct'"),
        ({"exclude": {"random_responding": True}}, "biased_random"),
        ({"exclude": {"block_missed_fraction": 0.5}}, "needs the trials' 'block'"),
        ({"exclude": {"svo_range_degrees": 15}}, "Give `svo.pest`"),
        ({"svo": {"column": "height"}}, "column 'height': 185 is no SVO angle"),
        ({"svo": {"column": "group"}}, "'td' is not a number"),
    ],
)
def test_settings_that_cannot_work(sections, words):
    people, trials = bandit_study(8)
    base = {"behavior": {"paradigm": "bandit", "models": ["q"], "table": "trials.tsv"}}
    assert analyses.problems(people, trials, Config.model_validate(base)) == []
    config = Config.model_validate(base | sections)
    [problem] = analyses.problems(people.assign(height=185), trials, config)
    assert words in problem


def test_planning_imports_nothing_heavy():
    heavy = {"numba", "scipy.stats", "scipy.signal", "statsmodels", "neurokit2"}
    code = "import sys, socialrl.physio, socialrl.behavior.analyses"
    code += f"; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
