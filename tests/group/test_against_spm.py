import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from socialrl import group
from socialrl.group.random_fields import RandomField, resel_counts

MODELS = {
    "mean": ({"formula": "1", "tail": "positive"}, "mean_t"),
    "svo": ({"formula": "svo", "tail": "positive"}, "svo_t"),
    "comt": ({"formula": "comt"}, "comt_F"),
}


def fields(reference, name):
    for row in pd.read_csv(reference / "rft" / f"{name}.tsv", sep="\t").itertuples():
        df1 = 1 if row.stat == "T" else row.df1
        resels = np.array([row.R0, row.R1, row.R2, row.R3])
        # An F field with one numerator df is the square of a t field, which tests our two tails.
        tails = 2 if row.stat == "F" and df1 == 1 else 1
        if tails == 2:
            column = "u_fwe" if name == "thresholds" else "height"
            row = row._replace(**{column: np.sqrt(getattr(row, column))})
        yield row, RandomField(resels, row.n_voxels, df1, row.df2, tails)


def test_peak_p_values(reference):
    for row, field in fields(reference, "peak"):
        densities = field.tails * field.densities(row.height)
        assert_allclose(densities, [row.ec0, row.ec1, row.ec2, row.ec3], 1e-6)
        assert_allclose(field.expected_clusters(row.height), row.expected_clusters, 1e-6)
        assert_allclose(field.p_peak(np.array([row.height])), row.p_fwe, 1e-5, 1e-12)


def test_cluster_p_values(reference):
    for row, field in fields(reference, "cluster"):
        size = field.expected_cluster_resels(row.height)
        assert_allclose(size, row.expected_resels_per_cluster, 1e-6)
        assert_allclose(field.p_cluster(row.k_resels, row.height), row.p_fwe, 1e-5, 1e-12)


def test_thresholds(reference):
    for row, field in fields(reference, "thresholds"):
        ours = field.peak_threshold(row.alpha)
        assert ours**field.tails == pytest.approx(row.u_fwe**field.tails, abs=1e-4)


def test_low_heights_are_never_significant():
    resels = np.array([1, 47, 336, 1222.0])
    assert (RandomField(resels, 10**7, 1, 30).p_peak(np.linspace(-5, 3, 200)) > 0.99).all()


def analyse(folder, model, **options):
    table = pd.read_csv(folder / "participants.tsv", sep="\t")
    volumes = nib.four_to_three(nib.load(folder / "contrasts.nii.gz"))
    maps = dict(zip(table.participant_id, volumes, strict=True))
    options |= MODELS[model][0] | {"variances": "equal", "permutations": 100}
    return group.test(maps, table, mask=folder / "mask.nii.gz", **options)


def assert_same_table(ours, path):
    theirs = pd.read_csv(path, sep="\t")
    ours = ours[ours.n_voxels_rft > 0]
    names = {"cluster": "cluster", "is_main_peak": "is_main_peak", "n_voxels": "k_voxels"}
    for own, other in (names | {axis: f"{axis}_mm" for axis in "xyz"}).items():
        assert ours[own].tolist() == theirs[other].tolist()
    assert_allclose(ours.stat, theirs.stat.astype(float), atol=1e-4)
    assert_allclose(ours.p_peak_rft, theirs.peak_p_fwe.astype(float), 1e-3)
    assert_allclose(ours.p_cluster_rft, theirs.cluster_p_fwe.astype(float), 1e-3)


@pytest.mark.parametrize("volume", ["whole_mask", "roi"])
@pytest.mark.parametrize("model", MODELS)
def test_whole_analysis(reference, model, volume):
    folder = reference / "group"
    expected = json.loads((folder / "results.json").read_text())[model]
    within = folder / "roi_mask.nii.gz" if volume == "roi" else None
    result = analyse(folder, model, within=within)

    inside = nib.load(folder / "mask.nii.gz").get_fdata() > 0
    theirs = nib.load(folder / f"{MODELS[model][1]}.nii.gz").get_fdata()
    assert_allclose(result.stat.get_fdata()[inside], theirs[inside], atol=1e-4, rtol=0)
    assert_allclose(result.fwhm_mm, expected["fwhm_mm"], 1e-4)
    searched = np.isfinite(result.p_fwe.get_fdata())
    assert_allclose(resel_counts(searched, result.fwhm_mm / 3), expected[volume]["resels"], 1e-4)
    assert result.summary["n_voxels"] == expected[volume]["n_voxels"]
    assert_allclose(result.summary["cluster_forming_threshold"], expected["u_forming"], 1e-4)
    assert_allclose(result.summary["threshold_peak_rft"], expected[volume]["u_fwe"], 1e-4)
    assert_same_table(result.clusters, folder / f"{model}_table{'_roi' if within else ''}.tsv")


def test_connectivity(reference):
    result = analyse(reference / "group", "comt", cluster_p=0.1)
    assert_same_table(result.clusters, reference / "group" / "comt_table_p10.tsv")


def test_real_maps_peak_where_published(real):
    files = sorted((real / "wager2008-contrasts").glob("*.hdr"))
    maps = {file.stem: file for file in files}
    result = group.test(maps, pd.DataFrame({"participant_id": list(maps)}), permutations=200)
    peak = result.clusters.iloc[0]
    assert peak.stat == pytest.approx(6.42, abs=0.005)
    assert_allclose([peak.x, peak.y, peak.z], [6.9, 24.1, 54], atol=0.05)
    assert peak.region == "Supp_Motor_Area_R"
