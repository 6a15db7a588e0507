"""Each paper's study, simulated and analysed by `socialrl run`, gives back what was planted."""

import json

import nibabel as nib
import numpy as np
import pytest
from scipy import stats

from socialrl.tables import read_result
from tests.studies import make_study, socialrl

PLANTED = [
    ("mean", "epsilon2", "midbrain", -1),
    ("mean", "epsilon3", "septum", 1),
    ("met", "epsilon2", "striatum", 1),
    ("svo", "epsilon2", "mpfc", 1),
]


def roi_tests(results):
    table = read_result(results / "rois/tests.tsv")
    return table.set_index(["test", "contrast", "roi", "sample"]).sort_index()


@pytest.mark.parametrize(("test", "contrast", "roi", "sign"), PLANTED)
def test_advice_effect_has_its_sign_in_its_roi(advice_results, test, contrast, roi, sign):
    rows = roi_tests(advice_results).xs("all", level="sample").loc[test, contrast]
    assert rows.loc[roi, "p_corrected"] < 0.05
    assert np.sign(rows.loc[roi, "estimate"]) == sign
    assert (sign * rows["estimate"]).idxmax() == roi


def test_genotypes_differ_in_the_striatum(advice_results):
    assert (
        roi_tests(advice_results).loc["comt", "epsilon2", "striatum", "all"]["p_corrected"] < 0.05
    )


@pytest.mark.parametrize(("test", "contrast", "roi", "sign"), PLANTED)
def test_advice_effect_peaks_in_its_roi(advice_results, test, contrast, roi, sign):
    maps = advice_results / "group" / test
    effect, p = (
        nib.load(maps / f"contrast-{contrast}_stat-{name}_statmap.nii.gz").get_fdata()
        for name in ("effect", "pfwe")
    )
    peak = np.unravel_index(np.nanargmax(sign * effect), effect.shape)
    region = nib.load(advice_results / f"rois/masks/label-{roi}_probseg.nii.gz").get_fdata()
    assert region[peak] > 0
    assert np.nanmin(p[(region > 0) & (sign * effect > 0)]) < 0.05


def test_both_samples_replicate_in_the_small_volume(advice_results):
    clusters = read_result(advice_results / "group/clusters.tsv")
    joint = clusters.query("test == 'nuclei' and sample == 'conjunction'")
    assert (joint.query("contrast == 'epsilon2'")["stat"] < 0).any()
    assert (joint.query("contrast == 'epsilon3'")["stat"] > 0).any()


def test_trait_tests_are_given_in_both_scales(advice_results):
    tests = read_result(advice_results / "group/tests.tsv").groupby("test")["scale"].agg(set)
    assert tests["svo"] == {"standardised", "native"}
    assert tests["mean"] == {"standardised"}


def test_results_say_that_they_are_simulated(advice_results):
    printed = (advice_results.parent / "printed.txt").read_text()
    assert "simulated" in printed.lower()
    assert str(advice_results / "report.html") in printed
    for pattern in ("*.tsv", "*.nii.gz"):
        for path in advice_results.glob(f"[!.]*/**/{pattern}"):
            sidecar = path.with_name(path.name.split(".")[0] + ".json")
            assert json.loads(sidecar.read_text())["Simulated"], path


@pytest.mark.slow
def test_with_nothing_planted_nothing_is_found(tmp_path):
    socialrl("run", make_study(tmp_path, "advice", effect=0), "group")
    rows = roi_tests(tmp_path / "results")
    for test, contrast, roi, _ in PLANTED:
        assert rows.loc[test, contrast, roi, "all"]["p_corrected"] > 0.05


def test_own_errors_are_in_the_striatum_and_incongruent_ones_in_mpfc(self_other_results):
    rows = roi_tests(self_other_results).loc["mean"].xs("all", level="sample")
    own, other = rows.loc["pe_self", "striatum"], rows.loc["pe_other", "mpfc"]
    assert own["estimate"] > 0 > other["estimate"]
    assert max(own["p_corrected"], other["p_corrected"]) < 0.01
    assert abs(rows.loc["pe_self", "mpfc"]["estimate"]) < own["estimate"] / 5


def test_the_double_dissociation_is_an_interaction(self_other_results):
    """Each region's own error outweighs the other, whichever way the region responds to it."""
    estimates = read_result(self_other_results / "rois/estimates.tsv")
    cells = estimates.pivot(index="participant_id", columns=["roi", "contrast"], values="effect")
    own_over_other = cells.xs("pe_self", axis=1, level=1) + cells.xs("pe_other", axis=1, level=1)
    expected = stats.ttest_rel(own_over_other["striatum"], own_over_other["mpfc"])
    anova = read_result(self_other_results / "rois/anova.tsv").set_index("effect")
    assert anova.loc["region x contrast", "f"] == pytest.approx(expected.statistic**2, rel=1e-4)
    assert anova.loc["region x contrast", "p"] < 0.001


def test_each_block_shows_what_it_can_identify(self_other_results):
    rows = roi_tests(self_other_results).loc["blocks"].xs("all", level="sample")["estimate"]
    assert min(rows[f"pe_self_{block}", "striatum"] for block in (2, 5)) > 0.5
    assert max(rows[f"pe_other_{block}", "mpfc"] for block in (1, 6)) < -0.5
    assert rows["self_plus_other", "mpfc"] < -0.5 < 0.5 < rows["self_minus_other", "mpfc"]


def test_mpfc_difference_follows_svo(self_other_results):
    table = read_result(self_other_results / "rois/time_courses/pe_other_correlations.tsv")
    [row] = table.query("planned and measure == 'aligned_difference'").to_dict("records")
    assert row["r"] < -0.7


def test_gamma_follows_the_svo_from_the_pest_logs(self_other_results):
    people = read_result(self_other_results / "group/participants.tsv")
    assert (people["gamma"] == np.sign(people["svo"]))[people["svo"].abs() > 3].all()


def test_social_feedback_lowers_the_loss_weight_in_one_group(social_feedback_results):
    folder = social_feedback_results / "behavior"
    selection = read_result(folder / "model_selection.tsv").query("partition == 'model'")
    assert selection.set_index("name")["frequency"].idxmax() == "both_d"
    mixed = read_result(folder / "mixed_models.tsv").set_index(["variable", "effect"])
    assert mixed.loc[("d", "interaction"), "p"] < 0.01
    people = read_result(social_feedback_results / "group/participants.tsv")
    shift = (people["d_social"] - people["d_nonsocial"]).groupby(people["group"]).mean()
    assert shift.idxmin() == "WS"
    assert not list(social_feedback_results.rglob("*.nii.gz"))
