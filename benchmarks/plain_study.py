"""The advice study as one would script it on SciPy and nilearn: the peer of `benchmarks.study`.

    python -m benchmarks.plain_study DATA OUTPUT PERMUTATIONS

It uses both cores, a mask that is known in advance, and the same model, priors and design.
"""

import json
import math
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from nilearn import datasets, image, masking
from nilearn.glm.first_level import FirstLevelModel
from nilearn.mass_univariate import permuted_ols
from scipy import optimize, special

SIGNALS = ["epsilon2", "epsilon3"]
MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]
PRIOR_MEAN, PRIOR_SD = np.array([0, -2, 0, 0, math.log(48)]), np.array([1, 4, 1, 1, 1])


def hgf(x, trials):
    """The log likelihood and the two prediction errors (Diaconescu et al. 2017, Eq. 3-12)."""
    kappa, omega, theta, zeta, beta = (
        special.expit(x[0]),
        x[1],
        special.expit(x[2]),
        special.expit(x[3]),
        math.exp(x[4]),
    )
    mu2, sigma2, mu3, sigma3, total, errors = 0.0, 1.0, 1.0, 1.0, 0.0, []
    for accurate, cue, followed in trials:
        muhat1 = 1 / (1 + math.exp(-mu2))
        belief = zeta * muhat1 + (1 - zeta) * cue
        if not math.isnan(followed):
            odds = beta * math.exp(-mu3) * math.log(belief / (1 - belief))
            total -= np.logaddexp(0, -odds if followed else odds)
        step = math.exp(kappa * mu3 + omega)
        predicted = sigma2 + step
        sigma2 = 1 / (1 / predicted + muhat1 * (1 - muhat1))
        epsilon2 = sigma2 * (accurate - muhat1)
        delta2, w2 = (sigma2 + epsilon2**2) / predicted - 1, step / predicted
        precision = 1 / (sigma3 + theta) + kappa**2 / 2 * w2 * (w2 + (2 * w2 - 1) * delta2)
        if precision <= 0:
            raise ValueError("Negative precision")
        sigma3 = 1 / precision
        epsilon3 = sigma3 * kappa / 2 * w2 * delta2
        mu2, mu3 = mu2 + epsilon2, mu3 + epsilon3
        errors.append((epsilon2, epsilon3))
    return total, errors


def fit(trials):
    def cost(x):
        try:
            return (((x - PRIOR_MEAN) / PRIOR_SD) ** 2).sum() / 2 - hgf(x, trials)[0]
        except (ValueError, OverflowError, ZeroDivisionError):
            return 1e6

    starts = [PRIOR_MEAN + np.array([0, omega, 0, 0, -1]) for omega in (0, -1, -3)]
    return min((optimize.minimize(cost, start) for start in starts), key=lambda found: found.fun).x


def participant(data, name, mask, output):
    runs = [pd.read_csv(p, sep="\t") for p in sorted(data.glob(f"bids/{name}/func/*events.tsv"))]
    trials = pd.concat(runs, keys=range(len(runs)))
    rows = trials[["advice_correct", "pie", "took_advice"]].to_numpy().tolist()
    trials[SIGNALS] = hgf(fit(rows), rows)[1]
    answered = trials[trials["took_advice"].notna()]
    scaled = (answered[SIGNALS] - answered[SIGNALS].groupby(level=0).transform("mean")) / answered[
        SIGNALS
    ].std()
    events = []
    for run in range(len(runs)):
        shown = {"onset": trials.loc[run, "onset"], "duration": 2, "trial_type": "advice"}
        outcome = {"onset": trials.loc[run, "outcome_onset"], "duration": 0}
        parts = [shown | {"modulation": 1}, outcome | {"trial_type": "outcome", "modulation": 1}]
        parts += [outcome | {"trial_type": s, "modulation": scaled.loc[run, s]} for s in SIGNALS]
        events.append(pd.concat(map(pd.DataFrame, parts)).dropna())

    folder = data / "fmriprep" / name / "func"
    bolds = sorted(folder.glob("*bold.nii.gz"))
    confounds = [pd.read_csv(p, sep="\t")[MOTION] for p in sorted(folder.glob("*timeseries.tsv"))]
    clock = json.loads(next(folder.glob("*bold.json")).read_text())
    model = FirstLevelModel(
        t_r=clock["RepetitionTime"],
        slice_time_ref=clock["StartTime"] / clock["RepetitionTime"],
        hrf_model="spm + derivative + dispersion",
        high_pass=1 / 128,
        mask_img=mask,
        smoothing_fwhm=6,
    ).fit(bolds, events, confounds)
    paths = [output / f"{name}_{signal}.nii.gz" for signal in SIGNALS]
    for signal, path in zip(SIGNALS, paths, strict=True):
        model.compute_contrast(signal, output_type="effect_size").to_filename(path)
    return paths


def main(data, output, permutations):
    output.mkdir()
    names = pd.read_csv(data / "bids/participants.tsv", sep="\t")["participant_id"]
    grid = next(data.glob("fmriprep/*/func/*mask.nii.gz"))
    mask = image.resample_to_img(datasets.load_mni152_brain_mask(), grid, "nearest")
    maps = Parallel(2)(delayed(participant)(data, name, mask, output) for name in names)
    for signal, paths in zip(SIGNALS, zip(*maps, strict=True), strict=True):
        values = masking.apply_mask(list(paths), mask)
        tested = permuted_ols(
            np.ones((len(names), 1)), values, n_perm=permutations, n_jobs=2, random_state=0
        )
        for stat in ("t", "logp_max_t"):
            masking.unmask(tested[stat][0], mask).to_filename(output / f"{signal}_{stat}.nii.gz")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
