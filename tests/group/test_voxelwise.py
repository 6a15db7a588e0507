import itertools
import tracemalloc

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from socialrl import group
from socialrl.config.group import Group, GroupTest
from socialrl.errors import UserError
from socialrl.group import shuffling
from tests.group.studies import image, maps_of, noise, people

BLOB = np.s_[:, 1:4, 1:4, 1:4]
OTHER_BLOB = np.s_[:, 5:8, 5:8, 5:8]


def quick(table, data, *formula, **options):
    return group.test(maps_of(table, data), table, *formula, **{"permutations": 200} | options)


def configured(table, contrasts, contrast="a", rois=None, **test):
    maps = {name: maps_of(table[: len(data)], data) for name, data in contrasts.items()}
    mask = image(np.ones((8, 8, 8)))
    settings = Group(permutations=200)
    return group.run(GroupTest(**test), contrast, maps, table, settings, mask=mask, rois=rois)


@pytest.mark.parametrize("correction", ["peak", "cluster_size", "cluster_mass", "tfce"])
def test_planted_effects_are_found_with_their_signs(correction):
    data = noise()
    data[BLOB] += 1.5
    data[OTHER_BLOB] -= 1.1
    result = quick(people(), data, correction=correction)
    found = result.clusters.query("is_main_peak and p_fwe <= 0.05")
    assert found.sign.tolist() == ["positive", "negative"]
    assert (found.n_voxels >= 27).all()
    assert found.p_fwe.tolist() == found[f"p_{correction}"].tolist()
    assert found.effect.tolist() == pytest.approx([1.5, -1.1], abs=0.4)
    assert_array_equal(result.maps["p_fwe"], result.maps[f"p_{correction}"])
    assert (result.maps["thresholded"][BLOB[1:]] > 0).all()
    assert result.summary["n_significant_clusters"] == 2
    one_sided = quick(people(), data, correction=correction, tail="negative").clusters
    assert set(one_sided.sign) == {"negative"}


def test_p_values_approach_those_of_all_sign_flips():
    data = noise(8, (4, 4, 4)) + 0.8
    flips = np.array(list(itertools.product([1, -1], repeat=8)))
    t = np.abs(stats.ttest_1samp(flips[:, :, None] * data.reshape(8, -1), 0, axis=1).statistic)
    exact = (t.max(axis=1)[:, None] >= t[0] - 1e-9).mean(axis=0)
    result = quick(people(8), data, permutations=20_000)
    assert_allclose(result.maps["p_fwe"].ravel(), exact, atol=0.012)
    threshold = result.summary["threshold_peak"]
    assert_array_equal(result.maps["p_fwe"].ravel() <= 0.05, t[0] > threshold * (1 + 1e-5))


def test_four_people_cannot_be_significant_however_large_the_effect():
    result = quick(people(4), noise(4) + 5000, permutations=2000)
    assert result.summary["min_p_fwe"] == pytest.approx(2 / 16, abs=0.02)
    assert result.clusters.n_voxels[0] == 8**3  # a cluster may fill the whole array
    assert np.isnan(result.summary["threshold_peak"])


def test_a_null_result_is_still_described():
    result = quick(people(), noise(), "svo", cluster_p=1e-8)
    assert result.clusters.empty
    assert {"x", "region", "p_fwe", "p_cluster_rft"} <= set(result.clusters)
    assert np.isfinite(result.maps["stat"]).all()
    assert result.summary["min_p_fwe"] > 0.05
    assert (result.summary["n"], result.summary["df2"]) == (40, 38)


def test_fdr_is_benjamini_and_hochbergs():
    data = noise()
    data[BLOB] += 0.6
    expected = stats.false_discovery_control(stats.ttest_1samp(data, 0).pvalue.ravel())
    assert_allclose(quick(people(), data).maps["p_fdr"].ravel(), expected, 1e-4)


@pytest.mark.parametrize("options", [{"tfce": True}, {"formula": "comt", "variances": "equal"}])
def test_threads_and_the_order_of_people_change_nothing(options, monkeypatch):
    monkeypatch.setattr(shuffling, "BLOCK_VALUES", 1)
    table, data = people(), noise()
    data[3, :2] = np.nan
    first = quick(table, data, **options)
    again = quick(table[::-1], data[::-1], threads=3, **options)
    for name, values in first.maps.items():
        assert_array_equal(values, again.maps[name])
    assert (quick(table, data, seed=1, **options).maps["p_fwe"] != first.maps["p_fwe"]).any()


def test_memory_holds_no_map_per_permutation():
    table, data, peaks = people(), noise(shape=(12, 12, 12)), []
    for permutations in (1000, 1000, 10_000):  # the first run imports
        tracemalloc.start()
        quick(table, data, permutations=permutations)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_people_are_joined_by_id_and_covariates_are_centred():
    table = people(20)  # sub-10 sorts before sub-2
    data = 1 + 0.01 * noise(20) + (table.svo - table.svo.mean()).to_numpy()[:, None, None, None]
    maps, shuffled = maps_of(table, data), table.sample(frac=1, random_state=0)
    for term in ("svo", "Intercept"):
        result = group.test(maps, shuffled, "svo", term, permutations=100)
        assert_allclose(result.maps["effect"], 1, atol=0.01)


@pytest.mark.parametrize("variances", ["unequal", "equal"])
def test_equal_slopes_in_unequal_groups_do_not_differ(variances):
    table = people().assign(kind=["val"] * 32 + ["met"] * 8)
    data = noise() + table.svo.to_numpy()[:, None, None, None]
    result = quick(table, data, "svo * kind", "svo:kind[val] - svo:kind[met]", variances=variances)
    assert result.summary["n_significant_voxels"] == 0
    assert_allclose(result.maps["effect"], 0, atol=0.2)


@pytest.mark.parametrize("lacking", [np.nan, 0, np.inf])
def test_a_voxel_that_people_lack_is_not_counted_as_zero(lacking):
    data = 1 + 0.01 * noise(20)
    data[0, 0] = data[:4, 1] = data[:5, 2] = data[:10, 3] = lacking
    result = quick(people(20), data)
    assert result.maps["coverage"][:5, 0, 0].tolist() == [19, 16, 15, 10, 20]
    assert_allclose(result.maps["effect"][:5, 0, 0], [1, 1, np.nan, np.nan, 1], atol=0.01)
    assert_allclose(result.maps["stat"][1], stats.ttest_1samp(data[4:, 1], 0).statistic, 1e-4)
    assert (result.maps["p_fwe"][:2] < 0.05).all()
    assert np.isnan(result.maps["p_fwe"][2:4]).all()
    assert result.summary["n_voxels_incomplete"] == result.summary["n_voxels_untested"] == 128
    assert quick(people(20), data, min_coverage=1).summary["n_voxels_untested"] == 256


def test_one_person_never_erases_a_voxel_unless_a_level_needs_them():
    data = noise(4)
    data[0, 0] = np.nan
    assert quick(people(4), data).summary["n_voxels_untested"] == 0
    table, data = people(20).assign(kind=["rare"] * 2 + ["common"] * 18), noise(20)
    data[0, 0] = data[:2, 1] = data[5, 2] = np.nan
    data[:, 3] = 7
    tested = np.isfinite(quick(table, data, "kind").maps["stat"][:5, 0, 0])
    assert tested.tolist() == [False, False, True, False, True]


def test_smoothness_is_that_of_the_noise_even_with_scattered_dropout():
    data = noise(30, (14, 14, 14))
    complete = quick(people(30), data).fwhm_mm
    variance_of_a_step = 2 * (1 - np.exp(-1 / 4))  # for a kernel with an SD of one voxel
    assert_allclose(complete, 3 * np.sqrt(4 * np.log(2) / variance_of_a_step), 0.03)
    data[np.random.default_rng(0).random(data.shape) < 0.04] = np.nan
    assert_allclose(quick(people(30), data).fwhm_mm, complete, 0.02)


def test_a_single_slice_has_permutation_results_only():
    result = quick(people(), noise(shape=(8, 8, 1)) + 1)
    assert np.isnan(result.fwhm_mm).all()
    assert result.clusters.p_cluster_rft.isna().all()
    assert result.summary["min_p_fwe"] < 0.05


def test_maps_on_another_grid_are_refused():
    table = people(6)
    maps = maps_of(table, noise(6))
    maps["sub-4"] = nib.Nifti1Image(noise(1)[0], np.diag([-3, 3, 3, 1]))
    with pytest.raises(UserError, match=r"sub-4: .* another grid"):
        group.test(maps, table)


def test_unknown_people_and_options_are_refused():
    table = people(6)
    with pytest.raises(UserError, match="no row for sub-6"):
        group.test(maps_of(table, noise(6)), table[:5])
    with pytest.raises(UserError, match="Did you mean 'variances'"):
        quick(table, noise(6), variance="equal")


def test_the_conjunction_needs_every_sample_and_one_sign():
    table, data = people(60), noise(60)
    first = (table["sample"] == 1).to_numpy()
    data[BLOB] += 3
    data[OTHER_BLOB] += np.where(first, 3, -3)[:, None, None, None]
    data[first, 5:8, :2, :2] += 3
    outcome = configured(table, {"a": data}, by="sample")
    expected = np.zeros(data.shape[1:])
    expected[BLOB[1:]] = np.minimum(*(maps["stat"] for maps in outcome.maps.values()))[BLOB[1:]]
    assert_array_equal(outcome.conjunction, expected)
    assert_allclose(
        outcome.maps["1"]["stat"], stats.ttest_1samp(data[first], 0).statistic, atol=1e-4
    )
    summary = outcome.summary.set_index("sample")
    assert summary.n.to_dict() == {"1": 20, "2": 40, "conjunction": 60}
    assert summary.n_significant_clusters.tolist() == [3, 2, 1]
    assert outcome.clusters.query("sample == 'conjunction'").n_voxels.tolist() == [27]


def test_paired_differences_and_who_is_left_out():
    table, a, b = people(), noise(), noise(39, seed=1)
    table.loc[4, "svo"] = np.nan
    table.loc[9, "age"] = 99
    outcome = configured(table, {"a": a, "b": b}, "a - b", formula="svo", where="AGE < 90")
    assert dict(outcome.left_out.to_numpy()) == {
        "sub-5": "no value of svo",
        "sub-10": "does not meet `AGE < 90`",
        "sub-40": "no data for this contrast",
    }
    kept = np.setdiff1d(np.arange(39), [4, 9])
    slopes = np.polyfit(table.svo[kept], (a[kept] - b[kept]).reshape(37, -1), 1)[0]
    assert_allclose(outcome.maps["all"]["effect"].ravel(), slopes, atol=1e-6)
    assert configured(table, {"a": a}).left_out.empty
    assert group.contrasts_of(GroupTest(contrasts="a-b"), ["a", "b"]) == ["a - b"]


def test_a_small_volume_lists_peaks_that_form_no_cluster():
    data = noise()
    data[:, 2, 2, 2] += 3 * data[:, 2, 2, 2].std(ddof=1) / np.sqrt(40) - data[:, 2, 2, 2].mean()
    rois = {"faint": np.zeros((8, 8, 8)), "full": np.zeros((8, 8, 8))}
    rois["faint"][2, 2, 2:4] = 0.3, 0.1
    rois["full"][6, 6, 6] = 1
    outcome = configured(people(), {"a": data}, rois=rois, within=["faint", "full"])
    assert outcome.summary.n_voxels.item() == np.isfinite(outcome.maps["all"]["p_fwe"]).sum() == 2
    assert np.isfinite(outcome.maps["all"]["stat"]).all()
    (peak,) = outcome.clusters.itertuples()
    assert (peak.x, peak.y, peak.z, peak.stat) == pytest.approx((-6, 6, -6, 3), abs=1e-4)
    assert peak.p_fwe < 0.05
    assert peak.search_volume == "faint + full"


def test_the_part_of_a_small_volume_outside_the_mask_is_reported():
    mask, volume = np.ones((8, 8, 8)), np.zeros((8, 8, 8))
    mask[:2], volume[:3, 0, 0] = 0, 1
    summary = quick(people(), noise(), mask=image(mask), within=image(volume)).summary
    assert (summary["n_voxels"], summary["n_voxels_untested"]) == (1, 2)


def test_peaks_are_named_in_mni_space_only_and_f_tests_order_their_levels():
    table, data = people(), noise()
    data[:, 1, 3, 1] += 20 * table.comt.map({"Val/Val": 1, "Val/Met": 0, "Met/Met": 2}).to_numpy()
    peak = quick(table, data, "comt").clusters.iloc[0]
    assert (peak.x, peak.y, peak.z, peak.region) == (-9, 9, -9, "N_Acc_L")
    assert peak.pattern == "Met/Met > Val/Val > Val/Met"
    assert pd.isna(quick(table, data, "comt", space="T1w").clusters.region).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["skewed covariate, noise doubles", "groups of 10/27/9, SDs 2/1/2"]
)
def test_family_wise_error_with_unequal_variances(name):
    from benchmarks.family_wise_error import SCENARIOS, rejects

    rates = np.mean([rejects(SCENARIOS[name], study) for study in range(1000)], axis=0)
    assert (rates < 0.07).all()
    assert (rates[:3] > 0.03).all()
