"""Small made-up studies."""

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from socialrl.config.group import GroupTest
from socialrl.group.covariates import select_people
from socialrl.group.design import build_design

AFFINE = nib.affines.from_matvec(3 * np.eye(3), [-12, 0, -12])
GENOTYPES = ["Val/Val", "Val/Met", "Met/Met"]


def people(n=40, seed=0):
    rng = np.random.default_rng(seed)
    svo = rng.exponential(15, n)
    return pd.DataFrame(
        {
            "participant_id": [f"sub-{number}" for number in range(1, n + 1)],
            "svo": svo,
            "age": 30 + svo / 5 + rng.normal(0, 4, n),
            "comt": np.resize(np.array(GENOTYPES)[[0, 1, 1, 2, 1]], n),
            "sample": np.resize([1, 2, 2], n),
        }
    )


def noise(n=40, shape=(8, 8, 8), seed=0):
    white = np.random.default_rng(seed).normal(size=(n, *shape))
    smooth = gaussian_filter(white, (0, 1, 1, 1), mode="wrap")
    return (smooth / smooth.std()).astype(np.float32)


def image(values):
    return nib.Nifti1Image(np.asarray(values, np.float32), AFFINE)


def maps_of(table, data):
    return dict(zip(table.participant_id, map(image, data), strict=True))


def design_of(table, **test):
    spec = GroupTest(**test)
    return build_design(spec, select_people(spec, table))
