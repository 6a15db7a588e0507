"""How often the default group tests find something in Gaussian noise. The target is 3-7%."""

import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from threadpoolctl import threadpool_limits

from benchmarks.table import show
from socialrl.config.group import Group, GroupTest
from socialrl.group import fitting
from socialrl.group.corrections import permutation_search
from socialrl.group.covariates import select_people
from socialrl.group.design import build_design
from socialrl.seeds import random_stream

SIDE = 12
FWHM_VOXELS = 2.5
# With 99 shuffles, p <= .05 has a probability of exactly 5% if the test is exact.
SETTINGS = Group.model_construct(permutations=99)
CORRECTIONS = ("peak", "cluster_size", "cluster_mass", "fdr")

Sample = tuple[dict[str, np.ndarray], np.ndarray]  # covariates, and each person's noise SD


def no_covariates(rng: np.random.Generator) -> Sample:
    return {}, np.ones(24)


def skewed_covariate(rng: np.random.Generator, growth: float) -> Sample:
    """The noise SD rises by a factor of `growth` from the lowest value to the highest."""
    trait = rng.exponential(size=46)
    nuisance = 0.5 * trait + np.sqrt(0.75) * rng.standard_normal(46)
    sd = 1 + (growth - 1) * (trait - trait.min()) / np.ptp(trait)
    return {"trait": trait, "nuisance": nuisance}, sd


def three_groups(rng: np.random.Generator, sds: tuple[float, float, float]) -> Sample:
    level = np.repeat([0, 1, 2], [10, 27, 9])
    comt = np.array(["Val/Val", "Val/Met", "Met/Met"])[level]
    return {"comt": comt, "sample": rng.permutation(46) % 2}, np.array(sds)[level]


@dataclass(frozen=True)
class Scenario:
    test: GroupTest
    draw: Callable[[np.random.Generator], Sample]
    dropout: bool = False


SLOPE = GroupTest(formula="trait + nuisance", term="trait")
FACTOR = GroupTest(formula="comt")
SMALL_GROUPS_NOISIER = partial(three_groups, sds=(2, 1, 2))
SCENARIOS = {
    "mean of 24": Scenario(GroupTest(), no_covariates),
    "skewed covariate, constant noise": Scenario(SLOPE, partial(skewed_covariate, growth=1)),
    "skewed covariate, noise doubles": Scenario(SLOPE, partial(skewed_covariate, growth=2)),
    "groups of 10/27/9, SDs 2/1/2": Scenario(FACTOR, SMALL_GROUPS_NOISIER),
    "groups of 10/27/9, SDs 1/2/1": Scenario(FACTOR, partial(three_groups, sds=(1, 2, 1))),
    "groups of 10/27/9, SDs 2/1/2, beside a nuisance factor": Scenario(
        GroupTest(formula="comt + C(sample)", term="comt"), SMALL_GROUPS_NOISIER
    ),
    "mean of 24, four people lack part of the volume": Scenario(GroupTest(), no_covariates, True),
}


def smooth_noise(rng: np.random.Generator, n: int) -> np.ndarray:
    """People x voxels, with unit variance."""
    kernel = gaussian_filter1d(np.eye(SIDE), FWHM_VOXELS / np.sqrt(8 * np.log(2)), mode="wrap")
    kernel /= np.linalg.norm(kernel[0])
    noise = rng.standard_normal((n, SIDE, SIDE, SIDE), np.float32)
    for _ in range(3):
        noise = np.tensordot(noise, kernel.astype(np.float32), axes=(1, 0))
    return noise.reshape(n, -1)


def rejects(scenario: Scenario, study: int) -> list[bool]:
    """Whether each correction finds anything in one null study."""
    rng = random_stream(study, "null study")
    covariates, sd = scenario.draw(rng)
    ids = [f"sub-{number:03d}" for number in range(len(sd))]
    people = select_people(scenario.test, pd.DataFrame({"participant_id": ids} | covariates))
    design = build_design(scenario.test, people)
    data = smooth_noise(rng, len(sd)) * sd[:, None]
    for person in range(4 * scenario.dropout):
        data[person, : rng.integers(data.shape[1])] = np.nan
    columns, voxels = np.arange(SIDE**3), np.argwhere(np.ones((SIDE,) * 3))
    fit = fitting.fit(design, data, columns)
    search = permutation_search(design, data, fit, columns, voxels, SETTINGS, seed=study)
    return [search.p[name].min() <= SETTINGS.alpha for name in CORRECTIONS]


def run(quick: bool) -> list[dict]:
    studies = 100 if quick else 4000
    rows = []
    with ProcessPoolExecutor(2, initializer=threadpool_limits, initargs=(1,)) as pool:
        for name, scenario in SCENARIOS.items():
            found = list(pool.map(partial(rejects, scenario), range(studies), chunksize=50))
            rows += [
                {
                    "measure": f"Family-wise error, {name}: {correction}",
                    "ours": 100 * rate,
                    "peer": None,
                    "unit": "%",
                    "note": f"{studies} null studies",
                }
                for correction, rate in zip(CORRECTIONS, np.mean(found, axis=0), strict=True)
            ]
    return rows


if __name__ == "__main__":
    show(run("--quick" in sys.argv))
