"""Image formats, masks, unusable voxels, ROI series and quality measures."""

import threading
import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from socialrl import first_level, images, physio
from socialrl.errors import UserError
from socialrl.plan import costs
from tests.first_level import helpers as h

SHAPE, N = (7, 6, 5), 110
CONFIG = h.settings(smoothing_fwhm=6)


@pytest.fixture(scope="module")
def design():
    return first_level.make_design([h.run_inputs(np.random.default_rng(0), N)], CONFIG)


@pytest.fixture
def data(design):
    noise = 20 * h.ar_noise(np.random.default_rng(1), N, np.prod(SHAPE))
    series = 1000 + noise + 50 * design.runs[0].task[["outcome_x_pe"]].to_numpy()
    return series.T.reshape(*SHAPE, N).round()


def fit(bold, design, config=CONFIG, mask=None, **more):
    bold = nib.Nifti1Image(bold, h.AFFINE) if isinstance(bold, np.ndarray) else bold
    mask = mask or nib.Nifti1Image(np.ones(SHAPE, np.uint8), h.AFFINE)
    return first_level.fit_participant([bold], design, mask, config, **more)


def maps(fitted):
    values = h.estimate(fitted.model, "outcome_x_pe").values
    return np.stack([values["effect"], values["t"]])


@pytest.mark.parametrize(
    ("name", "dtype", "slope", "intercept"),
    [
        ("bold.nii", "<i2", 1, 0),
        ("bold.nii.gz", ">i2", 0.25, 700),
        ("bold.nii.gz", ">f4", 1, 0),
        ("bold.img", "<f8", -2, 5),
        pytest.param("bold.nii.gz", "<u2", 0.5, 0, marks=pytest.mark.slow),
    ],
)
def test_every_storage_gives_the_same_maps(tmp_path, data, design, name, dtype, slope, intercept):
    kind = nib.Nifti1Pair if name.endswith(".img") else nib.Nifti1Image
    header = kind.header_class(endianness=dtype[0])
    header.set_data_dtype(dtype)
    stored = kind(((data - intercept) / slope).astype(dtype), h.AFFINE, header)
    stored.header.set_slope_inter(slope, intercept)
    stored.to_filename(tmp_path / name)
    np.testing.assert_array_equal(nib.load(tmp_path / name).get_fdata(), data)
    one, two = (maps(fit(tmp_path / name, design, threads=threads)) for threads in (1, 2))
    np.testing.assert_allclose(one, maps(fit(data, design)), atol=1e-4)
    np.testing.assert_array_equal(one, two)


@given(st.integers(0, 10**6), st.tuples(*[st.integers(1, 14)] * 3), st.sampled_from([0, 3, 6, 14]))
def test_smoothing_equals_nilearns(seed, shape, fwhm):
    from nilearn.image import smooth_img

    from socialrl.first_level.smoothing import Smoother

    rng = np.random.default_rng(seed)
    affine = np.diag([*rng.uniform(1.5, 5, 3) * rng.choice([-1, 1], 3), 1])[[1, 2, 0, 3]]
    volume, mask = rng.normal(size=shape[::-1]), np.zeros(shape[::-1], bool)
    mask.flat[rng.integers(0, mask.size, rng.choice([1, 3, 500]))] = True
    ours = np.empty(mask.sum(), np.float32)
    Smoother(mask, affine, fwhm).difference(volume, np.zeros_like(volume), 1.0, ours)
    theirs = smooth_img(nib.Nifti1Image(volume.T, affine), fwhm or None).get_fdata()
    np.testing.assert_allclose(ours, theirs.T[mask], atol=1e-5)


def test_a_mask_on_a_flipped_finer_grid(data, design):
    inside = np.zeros(SHAPE, np.uint8)
    inside[:2, 1:5, 2:] = 1
    affine = nib.affines.from_matvec(np.eye(3), [-1, -1, -1])
    fine = nib.Nifti1Image(np.kron(inside, np.ones((3, 3, 3), np.uint8)), affine)
    flipped = fine.as_reoriented([[0, -1], [2, 1], [1, 1]])
    np.testing.assert_array_equal(np.isfinite(maps(fit(data, design, mask=flipped))[1]), inside)
    elsewhere = nib.Nifti1Image(inside, nib.affines.from_matvec(np.eye(3), [500, 0, 0]))
    with pytest.raises(UserError, match="no voxel inside"):
        fit(data, design, mask=elsewhere)


def test_unusable_voxels_leave_and_do_not_spread(data, design):
    clean = maps(fit(data, design))
    data[1, 1, 1], data[5, 1, 1, 40], data[1, 4, 1, 70] = np.nan, np.nan, np.inf
    data[5, 4, 1], data[1, 1, 4] = 800, np.random.default_rng(0).normal(size=N)
    data[5, 4, 4] *= 0.2  # a dark nucleus stays
    ours = maps(fit(data, design))
    left = np.argwhere(np.isnan(ours[1])).tolist()
    assert left == [[1, 1, 1], [1, 1, 4], [1, 4, 1], [5, 1, 1], [5, 4, 1]]
    assert np.nanmax(np.abs(ours[0] / clean[0] - 1)) < 0.25


def test_percent_of_centred_data_is_refused(data, design):
    data -= data.mean(axis=3, keepdims=True)
    with pytest.raises(UserError, match="scaling: none"):
        fit(data, design)
    effect = maps(fit(data, design, h.settings(scaling="none")))[0]
    assert effect.mean() == pytest.approx(50, rel=0.1)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("bold.nii", lambda content: content[:-10]),
        ("bold.nii", lambda content: content[:1000]),
        ("bold.nii.gz", lambda content: content[: len(content) // 2]),
        ("bold.nii.gz", lambda content: content[:-4]),
        ("bold.nii.gz", lambda content: content[:-900] + bytes(8) + content[-892:]),
        ("bold.nii.gz", lambda content: b""),
    ],
)
def test_a_damaged_image_is_named(tmp_path, data, design, name, damage, threads):
    path, before = tmp_path / name, threading.active_count()
    nib.Nifti1Image(data, h.AFFINE).to_filename(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=f"{name}: the image is truncated or corrupt"):
        fit(path, design, threads=threads)
    assert threading.active_count() == before


def test_images_and_designs_that_do_not_fit_are_refused(data, design):
    with pytest.raises(UserError, match="has 110 scans"):
        fit(data[..., 5:], design)
    bolds = [nib.Nifti1Image(data, affine) for affine in (h.AFFINE, np.eye(4))]
    twice = replace(design, runs=design.runs * 2)
    with pytest.raises(UserError, match="one grid"):
        first_level.fit_participant(bolds, twice, h.whole(bolds[0]), CONFIG)
    crowded = h.run_inputs(np.random.default_rng(0), N, n_physio=100)
    with pytest.raises(UserError, match="leave too few"):
        fit(data, first_level.make_design([crowded], CONFIG))


def test_roi_series_are_unsmoothed_means_of_the_covered_voxels(data, design):
    data[0, 0, 0], data[0, 1, 0, 30], data[6, :4] = 0, np.nan, 0
    rois = {"mostly": np.zeros(SHAPE), "hardly": np.zeros(SHAPE)}
    rois["mostly"][0, :4, 0], rois["hardly"][6] = [0.2, 0.3, 1, 0.5], 1
    fitted = fit(data, design, rois=rois)
    mean = np.average(data[0, 2:4, 0], axis=0, weights=[1, 0.5])
    np.testing.assert_allclose(
        fitted.series[0]["mostly"], 100 * (mean / mean.mean() - 1), atol=1e-5
    )
    assert fitted.series[0]["hardly"].isna().all()
    assert list(fitted.quality.rois["coverage"]) == pytest.approx([0.75, 1 / 3])


def test_quality_measures_equal_their_definitions(data):
    config = h.settings(dummy_scans=2)
    design = first_level.make_design([h.run_inputs(np.random.default_rng(0), N)], config)
    data[..., :2] *= 2
    quality = fit(data, design, config, rois={"all": np.ones(SHAPE)}).quality
    mean, sd = data[..., 2:].mean(axis=3), data[..., 2:].std(axis=3, ddof=1)
    np.testing.assert_allclose(quality.mean, mean, rtol=1e-6)
    np.testing.assert_allclose(quality.tsnr, mean / sd, rtol=1e-6)
    assert quality.rois["tsnr"][0] == pytest.approx((mean / sd).mean())
    dvars = np.sqrt((np.diff(data) ** 2).mean(axis=(0, 1, 2))) * 100 / mean.mean()
    np.testing.assert_allclose(quality.scans["dvars"], [np.nan, *dvars], rtol=1e-6)
    np.testing.assert_allclose(quality.carpet[0], ((data.T - mean.T) / sd.T)[:, 0, 0, 0], atol=1e-4)
    first_lag = quality.autocorrelation.iloc[0]
    assert first_lag["before"] - first_lag["white"] == pytest.approx(0.28, abs=0.04)
    assert first_lag["after"] == pytest.approx(first_lag["white"], abs=0.02)
    assert quality.physiological_share is None


def test_retroicor_removes_a_cardiac_artefact_and_raises_t(reference):
    folder, rng = reference / "physio", np.random.default_rng(2)
    run = h.run_inputs(rng, len(pd.read_csv(folder / "phases.tsv", sep="\t")), 2.5, start_time=1.25)
    beats = pd.read_csv(folder / "r_peaks_true.tsv", sep="\t").iloc[:, 0]
    phase = 2 * np.pi * np.interp(run.times, beats, np.arange(len(beats)))
    series = 1000 + rng.normal(size=(run.n_scans, 2000))
    series += 30 * h.response(run.times, run.events["onset"], run.events["pe"])[:, None]
    series[:, :1000] += 4 * np.cos(phase + 1)[:, None] + 2 * np.sin(2 * phase)[:, None]  # midbrain
    regressors = physio.retroicor(folder / "sub-01_task-advice_physio.tsv.gz", run.times)
    without, cleaned = (
        h.fit_arrays([series], first_level.make_design([one], h.settings()), h.settings())
        for one in (run, replace(run, physiology=regressors))
    )
    midbrain, elsewhere = maps(cleaned)[1].reshape(2, 1000).mean(axis=1)
    assert midbrain > 2 * maps(without)[1][:1000].mean()
    assert midbrain == pytest.approx(elsewhere, rel=0.05)
    shares = cleaned.quality.physiological_share.reshape(2, 1000).mean(axis=1)
    assert shares == pytest.approx([0.9, 0], abs=0.03)


def test_memory_does_not_grow_with_the_length_of_a_run(tmp_path):
    rng, peaks = np.random.default_rng(3), []
    for n_scans in (100, 100, 400):  # the first also loads the compiled code
        config = h.settings(high_pass_seconds=n_scans)
        design = first_level.make_design([h.run_inputs(rng, n_scans)], config)
        bold = nib.Nifti1Image(rng.integers(900, 1100, (32, 32, 32, n_scans), np.int16), h.AFFINE)
        bold.to_filename(tmp_path / "bold.nii")
        tracemalloc.start()
        fit(tmp_path / "bold.nii", design, config, h.whole(bold))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_the_default_mask(tmp_path):
    affine = nib.affines.from_matvec(np.eye(3) * 2, [-96, -132, -78])
    grid = nib.Nifti1Image(np.zeros((97, 115, 97), np.uint8), affine)
    brain = first_level.default_mask(CONFIG, "MNI152NLin2009cAsym", grid).get_fdata()
    midbrain, septum, ventricle, air = (
        brain[tuple((np.array(mm) - affine[:3, 3]).astype(int) // 2)]
        for mm in [(8, -16, -10), (0, 8, 0), (-10, -4, 20), (80, 80, 80)]
    )
    assert (midbrain, septum, ventricle, air) == (1, 1, 1, 0)

    paths = [tmp_path / f"{i}.nii.gz" for i in range(2)]
    for i, path in enumerate(paths):
        images.save_image(np.arange(3).reshape(3, 1, 1) == i, affine, path)
    assert first_level.default_mask(CONFIG, "T1w", grid, paths).get_fdata().sum() == 2
    own = h.settings(mask=paths[0])
    assert first_level.default_mask(own, "MNI152NLin6Asym", grid, paths).get_fdata().sum() == 1
    with pytest.raises(UserError, match=r"first_level\.mask"):
        first_level.default_mask(CONFIG, "T1w", grid, [None])


@pytest.mark.slow
def test_the_memory_estimate_covers_a_fit():
    rng, config = np.random.default_rng(4), h.settings()
    runs = [h.run_inputs(rng, 100, 0.8, f"run-{i}", 24, 18) for i in range(3)]
    bold = nib.Nifti1Image(rng.integers(900, 1100, (30, 30, 30, 100), np.int16), h.AFFINE)
    design = first_level.make_design(runs, config)
    first_level.fit_participant([bold.slicer[:2]] * 3, design, h.whole(bold), config)
    tracemalloc.start()
    first_level.fit_participant([bold] * 3, design, h.whole(bold), config)
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    headers = [SimpleNamespace(n_scans=100, tr=0.8)] * 3
    estimate = costs.glm(bold, headers, config).memory_mb
    assert peak_mb < estimate < 5 * peak_mb


def test_implausible_headers_are_refused(tmp_path):
    path, header = tmp_path / "bold.nii", nib.Nifti1Header()
    header.set_data_shape((30_000, 30_000, 30_000))
    path.write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(UserError, match=r"bold\.nii: .*implausible shape"):
        images.load_image(path)
    with pytest.raises(UserError, match="no such image"):
        images.load_image(tmp_path / "other.nii")
