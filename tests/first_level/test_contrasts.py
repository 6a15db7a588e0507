"""Planted effects, runs that lack a condition, split events, and the series' evidence."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

from socialrl import first_level
from socialrl.errors import UserError
from tests.first_level import helpers as h


def fit(runs, signals, config, noise=0.02, seed=0):
    """Three series, each the signal plus its own noise."""
    rng = np.random.default_rng(seed)
    series = [pd.DataFrame(y[:, None] + noise * h.ar_noise(rng, len(y), 3)) for y in signals]
    return first_level.fit_series(first_level.make_design(runs, config), series)


def evoked(run, heights):
    return h.response(run.times, run.events["onset"], heights)


def effect(model, expression, kind="native_effect"):
    return h.estimate(model, expression).values[kind].mean()


def test_a_planted_amplitude_comes_back_despite_offset_dummies_and_a_missing_condition():
    rng = np.random.default_rng(0)
    kinds = {
        "win": {"where": "kind == 'win'", "modulators": ["pe"]},
        "loss": {"where": "kind == 'loss'"},
    }
    config, runs, series = h.settings(kinds, dummy_scans=5), [], []
    for label, share in [("run-1", 0.6), ("run-2", 0), ("run-3", 0.5)]:
        run = h.run_inputs(rng, 200, label=label, n_confounds=6, start_time=1.0)
        win = rng.random(len(run.events)) < share
        run.events["kind"] = np.where(win, "win", "loss")
        pe = run.events["pe"] - (run.events["pe"][win].mean() if share else 0)
        percent = evoked(run, np.where(win, 2 + 1.5 * pe, -1))
        y = rng.uniform(500, 2000) * (1 + (percent[:, None] + 0.1 * h.ar_noise(rng, 200, 60)) / 100)
        y[:5] *= 1.5
        runs.append(run)
        series.append(y)
    model = h.fit_arrays(series, first_level.make_design(runs, config), config).model
    for expression, planted in {"win": 2, "loss": -1, "WIN - loss": 3, "win_x_pe": 1.5}.items():
        assert effect(model, expression) == pytest.approx(planted, rel=0.03)
    assert h.estimate(model, "win").runs == ("run-1", "run-3")
    assert h.estimate(model, "win - loss").runs == ("run-1", "run-2", "run-3")


def test_a_response_to_the_event_alone_gives_no_modulator_effect():
    run = h.run_inputs(np.random.default_rng(1))
    run.events["pe"] += 5
    model = fit([run], [evoked(run, np.ones(len(run.events)))], h.settings())
    assert np.abs(h.estimate(model, "outcome_x_pe").t).max() < 3
    assert h.estimate(model, "outcome").t.min() > 10


def test_effects_come_per_sd_and_in_native_units():
    run = h.run_inputs(np.random.default_rng(2))
    run.events["pe"] *= 40
    config = h.settings({"outcome": {"modulators": ["pe", "pe2"]}})
    model = fit([run], [evoked(run, 0.1 * run.events["pe"] + 3 * run.events["pe2"])], config)
    per_sd = 0.1 * run.events["pe"].std()
    assert effect(model, "outcome_x_pe", "effect") == pytest.approx(per_sd, rel=0.02)
    assert effect(model, "outcome_x_pe") == pytest.approx(0.1, rel=0.02)
    assert effect(model, "outcome_x_pe2 - outcome_x_pe") == pytest.approx(2.9, rel=0.02)


@pytest.mark.parametrize("useless", [np.nan, 0.7])
def test_a_run_whose_modulator_is_empty_or_constant_does_not_inform_it(useless):
    rng = np.random.default_rng(3)
    good, bad = (h.run_inputs(rng, label=label) for label in ("good", "bad"))
    signals = [evoked(good, good.events["pe"]), np.zeros(150)]
    bad.events["pe"] = useless
    model = fit([good, bad], signals, h.settings())
    assert h.estimate(model, "outcome_x_pe").runs == ("good",)
    assert effect(model, "outcome_x_pe") == pytest.approx(1, rel=0.05)

    results = first_level.contrasts(
        fit([bad], signals[1:], h.settings()), {"pe": "outcome_x_pe", "event": "outcome"}
    )
    summary = first_level.contrast_summary(results)
    assert list(summary["estimable"]) == [False, True]
    assert "no variation" in summary["note"][0]
    assert np.isnan(results["pe"].effect).all()


def test_a_run_with_little_spread_or_much_noise_does_not_spoil_the_slope():
    rng, config = np.random.default_rng(4), h.settings()
    runs = [h.run_inputs(rng, label=f"run-{i}") for i in range(3)]
    runs[1].events["pe"] *= 0.02
    series = [pd.DataFrame(sd * h.ar_noise(rng, 150, 100)) for sd in (1, 1, 20)]

    def spread(count):
        design = first_level.make_design(runs[:count], config)
        model = first_level.fit_series(design, series[:count])
        return h.estimate(model, "outcome_x_pe").values["native_effect"].std()

    assert spread(3) == pytest.approx(spread(1), rel=0.05)


def test_variance_inflation_equals_statsmodels():
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    run = h.run_inputs(np.random.default_rng(5), n_confounds=3)
    run.events["pe2"] += 1.5 * run.events["pe"]
    config = h.settings({"outcome": {"modulators": ["pe", "pe2"]}})
    matrix = first_level.make_design([run], config).runs[0].matrix
    expected = variance_inflation_factor(matrix.to_numpy(), list(matrix).index("outcome_x_pe"))
    model = fit([run], [np.zeros(150)], config)
    assert h.estimate(model, "outcome_x_pe").vif == pytest.approx(expected)
    with pytest.raises(UserError, match="Did you mean 'outcome_x_pe'"):
        h.estimate(model, "outcome_x_p")


SELF_OTHER = {
    "outcome": {
        "duration": 0,
        "split_by": "block",
        "modulators": [
            {"column": "pe_self", "where": "self_varies"},
            {"column": "pe_other", "where": "other_varies"},
        ],
    }
}


def self_other_runs(n_runs, jitter):
    """Blocks a and b vary for oneself, c and d for the other, e and f for both."""
    rng, blocks = np.random.default_rng(6), []
    for block in "abcdef":
        table = h.trials(rng, 240, gap=7)
        own = rng.choice([-70.0, 70.0], len(table))
        other = own * (1 if block == "e" else -1) + jitter * rng.normal(size=len(table))
        varies = {"self_varies": block in "abef", "other_varies": block in "cdef"}
        blocks.append(table.assign(block=block, pe_self=own, pe_other=other, **varies))
    if n_runs == 1:
        blocks = [pd.concat(b.assign(onset=b["onset"] + 240 * i) for i, b in enumerate(blocks))]
    runs = [first_level.RunInputs(f"run-{i}", b, 2.0, 720 // n_runs) for i, b in enumerate(blocks)]
    heights = "0.02 * pe_self * self_varies + 0.005 * pe_other * other_varies"
    return runs, [evoked(run, run.events.eval(heights)) for run in runs]


@pytest.mark.parametrize("n_runs", [1, 6])
def test_self_and_other_slopes_over_their_blocks_and_block_by_block(n_runs):
    model = fit(*self_other_runs(n_runs, jitter=5), h.settings(SELF_OTHER), noise=0.005)
    for expression, planted in {
        "outcome_x_pe_self": 0.02,
        "outcome_x_pe_other": 0.005,
        "outcome_block_a_x_pe_self": 0.02,
        "outcome_block_c_x_pe_other": 0.005,
        "joint_sum(outcome_x_pe_self, outcome_x_pe_other)": 0.025,
        "joint_difference(outcome_x_pe_self, outcome_x_pe_other)": 0.015,
    }.items():
        result = h.estimate(model, expression)
        assert result.values["native_effect"].mean() == pytest.approx(planted, rel=0.03)
        assert (result.vif < 2, result.note) == (True, "")
    assert len(h.estimate(model, "outcome_x_pe_self").runs) == min(n_runs, 4)
    for block, identified in [("e", "sum"), ("f", "difference")]:
        alone = h.estimate(model, f"outcome_block_{block}_x_pe_self")
        assert alone.vif > 25
        assert alone.note.endswith(f"identify only their {identified}")
    assert not h.estimate(model, "outcome_block_a_x_pe_other").estimable
    assert "no run has" in h.estimate(model, "outcome_block_g_x_pe_self").note


def test_exactly_collinear_modulators_are_not_parted_and_neither_is_dropped():
    model = fit(*self_other_runs(6, jitter=0), h.settings(SELF_OTHER), noise=0.005)
    alone = h.estimate(model, "outcome_block_f_x_pe_self")
    assert not alone.estimable
    assert alone.note.endswith("only their difference")
    assert effect(model, "outcome_x_pe_other") == pytest.approx(0.005, rel=0.03)


@pytest.mark.parametrize("n_runs", [1, 6])
def test_an_unsplit_name_is_the_slope_of_the_model_with_one_slope(n_runs):
    runs, signals = self_other_runs(n_runs, jitter=5)
    unsplit = {"outcome": SELF_OTHER["outcome"] | {"split_by": None, "centre_within": "block"}}
    split, single = (
        h.estimate(fit(runs, signals, h.settings(kinds, hrf="spm"), 0.3), "outcome_x_pe_other")
        for kinds in (SELF_OTHER, unsplit)
    )
    np.testing.assert_allclose(split.effect, single.effect, atol=0.2 * single.variance[0] ** 0.5)
    np.testing.assert_allclose(split.variance, single.variance, rtol=0.05)


def test_a_stored_model_gives_the_same_contrasts(tmp_path):
    rng, config = np.random.default_rng(7), h.settings()
    runs = [h.run_inputs(rng, label=f"run-{i}") for i in range(2)]
    series = [100 + h.ar_noise(rng, 150, 4) for _ in runs]
    rois = {"one": np.eye(4)[1].reshape(4, 1, 1), "none": np.zeros((4, 1, 1))}
    fitted = h.fit_arrays(series, first_level.make_design(runs, config), config, rois=rois)
    fitted.model.save(tmp_path / "voxels")
    fitted.series_model.save(tmp_path / "rois")
    voxels = h.estimate(first_level.Model.load(tmp_path / "voxels"), "outcome_x_pe")
    np.testing.assert_equal(voxels.values, h.estimate(fitted.model, "outcome_x_pe").values)
    table = first_level.series_contrasts(
        first_level.Model.load(tmp_path / "rois"), {"pe": "outcome_x_pe"}
    ).set_index("roi")
    assert table.loc["one", "t"] == pytest.approx(voxels.values["t"][1, 0, 0], abs=0.01)
    assert table.loc["none"].drop("contrast").isna().all()


@pytest.mark.parametrize("n_runs", [1, 2])
def test_the_log_likelihood_is_the_density_of_what_the_nuisance_columns_leave(n_runs):
    from scipy.optimize import minimize

    rng, config = np.random.default_rng(8), h.settings(hrf="spm", noise_order=2)
    runs = [h.run_inputs(rng, 60, label=f"run-{i}", n_confounds=2) for i in range(n_runs)]
    design = first_level.make_design(runs, config)
    series = [pd.DataFrame(h.ar_noise(rng, 60, 1) * (i + 1)) for i in range(n_runs)]
    model = first_level.fit_series(design, series)
    parts = []
    for run, y, taps in zip(design.runs, series, h.filters_of(model, 0), strict=True):
        left = linalg.null_space(run.nuisance.to_numpy().T).T
        covariance = left @ h.noise_covariance(taps, 60) @ left.T
        parts.append((left @ run.task.to_numpy(), left @ y[0].to_numpy(), covariance))

    def cost(theta):
        return -sum(
            stats.multivariate_normal.logpdf(y, x @ theta[:2], np.exp(scale) * covariance)
            for (x, y, covariance), scale in zip(parts, theta[2:], strict=True)
        )

    best = minimize(cost, np.zeros(2 + n_runs))
    ours = first_level.series_evidence(model)
    assert ours["log_likelihood"][0] == pytest.approx(-best.fun, abs=1e-3)


def test_the_evidence_prefers_the_generating_design():
    run = h.run_inputs(np.random.default_rng(9), 300)
    run = replace(run, events=run.events.assign(pe2=run.events["pe"] + run.events["pe2"]))
    evidence = [
        first_level.series_evidence(
            fit([run], [evoked(run, run.events["pe"])], h.settings({"o": {"modulators": m}}), 0.1)
        )["log_evidence"]
        for m in (["pe"], ["pe2"], ["pe", "pe2"], [])
    ]
    assert (np.argmax(evidence, axis=0) == 0).all()
