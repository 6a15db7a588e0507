"""Confound tables of every tool, censoring, and exclusion for motion."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from socialrl import first_level
from socialrl.config.exclude import Exclude
from socialrl.errors import UserError
from tests.first_level import helpers as h

MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]


@pytest.fixture
def table():
    """The head moves 0.3 mm at scan 4, and turns by 0.02 rad (1 mm) at scan 7."""
    table = pd.DataFrame(0.0, index=range(10), columns=MOTION)
    table.loc[4:, "trans_y"], table.loc[7:, "rot_z"] = 0.3, 0.02
    table["csf"] = np.arange(10.0) ** 2
    table["csf_derivative1"] = table["csf"].diff()
    table["c_comp_cor_00"] = -table["csf"]
    return table.assign(**{f"a_comp_cor_0{i}": table["csf"] + i for i in range(3)})


def read(folder, table, n_scans=10, **options):
    path = folder / "sub-1_desc-confounds_timeseries.tsv"
    table.to_csv(path, sep="\t", na_rep="n/a", index=False)
    return first_level.read_confounds([path], n_scans, h.settings(**options))


def test_real_fmriprep_tables_give_fmripreps_own_terms(real):
    paths = sorted(real.rglob("*confounds*.tsv"))
    config = h.settings(confounds=["motion24", "acompcor5", "white_matter", "motion_outliers"])
    assert len(paths) >= 9
    for path in paths:
        theirs = pd.read_csv(path, sep="\t")
        ours = first_level.read_confounds([path], len(theirs), config)
        assert ours.regressors.shape == (len(theirs), 30)
        fd = theirs.filter(regex="(?i)framewise").iloc[:, 0]
        np.testing.assert_allclose(ours.fd_mm, fd, atol=1e-6)
        assert (ours.censored == theirs.filter(regex="(?i)outlier").any(axis=1)).all()
        for name in ours.regressors.columns.intersection(theirs.columns):
            np.testing.assert_allclose(ours.regressors[name], theirs[name].fillna(0), atol=1e-8)


def test_real_motion_files_and_ready_made_regressors(real):
    for path, x in [(next(real.glob("motion/rp_*")), 0), (real / "motion/bold_mc.par", 3)]:
        matrix = np.loadtxt(path)
        ours = first_level.read_confounds([path], len(matrix), h.settings())
        np.testing.assert_array_equal(ours.regressors["trans_x"], matrix[:, x])
    for name, shape in [
        ("physio-tapas/PPU3T/multiple_regressors.txt", (408, 18)),
        ("fmriprep/**/*retroicor_regressors.tsv", (160, 20)),
    ]:
        ours = first_level.read_confounds(list(real.glob(name)), shape[0], h.settings(confounds=[]))
        assert ours.regressors.shape == shape
        assert len(ours.physiological) == shape[1]


def test_spm_and_fsl_files_give_the_same_motion(tmp_path, table):
    np.savetxt(tmp_path / "rp_bold.txt", table[MOTION])
    np.savetxt(tmp_path / "bold.PAR", table[MOTION[3:] + MOTION[:3]])
    for path in tmp_path.iterdir():
        ours = first_level.read_confounds([path], 10, h.settings())
        pd.testing.assert_frame_equal(ours.regressors, table[MOTION])
        np.testing.assert_allclose(ours.fd_mm, [np.nan, 0, 0, 0, 0.3, 0, 0, 1, 0, 0])


def test_only_the_first_row_of_a_difference_may_be_missing(tmp_path, table):
    assert read(tmp_path, table, confounds=["csf*"]).regressors["csf_derivative1"][0] == 0
    for row, column in [(0, "csf"), (3, "csf_derivative1"), (5, "rot_x")]:
        faulty = table.copy()
        faulty.loc[row, column] = np.nan
        with pytest.raises(UserError, match=f"timeseries.tsv, row {row + 2}, column '{column}'"):
            read(tmp_path, faulty, confounds=["motion", "csf*"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confounds": ["acompcor5"]}, "has 3 aCompCor components, not 5"),
        ({"confounds": ["moton"]}, "Did you mean 'motion'"),
        ({"n_scans": 12}, "has 10 rows, but the run has 12 scans"),
    ],
)
def test_what_a_table_lacks_is_an_error(tmp_path, table, options, message):
    with pytest.raises(UserError, match=f"timeseries.tsv: .*{message}"):
        read(tmp_path, table, **options)


def test_compcor_comes_from_the_combined_mask(tmp_path, table):
    table = table.drop(columns="c_comp_cor_00")  # as in version 20.2
    with pytest.raises(UserError, match="json: is needed"):
        read(tmp_path, table, confounds=["acompcor1"])
    sidecar = tmp_path / "sub-1_desc-confounds_timeseries.json"
    sidecar.symlink_to("annex")
    with pytest.raises(UserError, match="datalad get"):
        read(tmp_path, table, confounds=["acompcor1"])
    masks = {f"a_comp_cor_0{i}": {"Mask": m} for i, m in enumerate(["CSF", "WM", "combined"])}
    sidecar.write_text(json.dumps(masks))
    ours = read(tmp_path, table, confounds=["acompcor1", "wcompcor1", "ccompcor1"])
    assert list(ours.regressors) == ["a_comp_cor_02", "a_comp_cor_01", "a_comp_cor_00"]


def test_scans_are_censored_by_flag_count_and_motion(tmp_path, table):
    table["non_steady_state_outlier00"] = (table.index == 2).astype(int)
    ours = read(tmp_path, table, dummy_scans=1, censor_fd_mm=0.5)
    assert list(np.flatnonzero(ours.censored)) == [0, 2, 7]


def test_runs_and_people_are_excluded_by_rule(tmp_path, table):
    runs = {"run-1": read(tmp_path, table), "run-2": read(tmp_path, table * 0.1)}
    rows = first_level.motion_exclusions("sub-1", runs, Exclude(mean_fd_mm=0.1, min_runs=2))
    assert rows.to_numpy().tolist() == [
        ["sub-1", "run", "run-1", "mean_fd_mm", pytest.approx(1.3 / 9), 0.1],
        ["sub-1", "participant", "sub-1", "min_runs", 1, 2],
    ]
    assert first_level.motion_exclusions("sub-1", runs, Exclude(max_fd_mm=1.1)).empty
    still = {"run-1": first_level.read_confounds([], 10, h.settings(confounds=[]))}
    with pytest.raises(UserError, match="needs head motion"):
        first_level.motion_exclusions("sub-1", still, Exclude(max_fd_mm=1))


def test_confound_files_take_the_runs_entities():
    config = h.settings(confound_files="/data/sub-{sub}/rp_{run}.txt")
    found = first_level.confound_files(config, Path("sub-07_task-a_run-02_bold.nii"))
    assert found == [Path("/data/sub-07/rp_02.txt")]
    with pytest.raises(UserError, match="no entity 'run'"):
        first_level.confound_files(config, Path("sub-07_task-a_bold.nii"))
