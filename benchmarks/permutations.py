"""Time per permutation against nilearn's `permuted_ols`, on two cores, and peak memory.

Our time is that of a whole `group.test`, from maps in memory to the cluster table, divided by its
permutations. nilearn's is the difference between two runs, which leaves its start-up out.
"""

import resource
import sys
import time
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from benchmarks.table import show
from socialrl import group
from socialrl.seeds import random_stream

CORES = 2
PEOPLE = 82
SHAPE = (97, 115, 97)
AFFINE = nib.affines.from_matvec(2 * np.eye(3), [-96, -132, -78])


def brain_mask(n_voxels: int) -> nib.Nifti1Image:
    """An ellipsoid of brain-like proportions."""
    radius = sum(((i - n / 2) / n) ** 2 for i, n in zip(np.indices(SHAPE), SHAPE, strict=True))
    inside = np.zeros(radius.size, np.uint8)
    inside[np.argsort(radius, axis=None)[:n_voxels]] = 1
    return nib.Nifti1Image(inside.reshape(SHAPE), AFFINE)


class NoiseMaps(Mapping):
    """Noise of 6 mm FWHM, made when asked for, as files are read when asked for."""

    def __init__(self, n: int) -> None:
        self.ids = [f"sub-{number:04d}" for number in range(n)]

    def __getitem__(self, person: str) -> nib.Nifti1Image:
        noise = random_stream(0, person).standard_normal(SHAPE, np.float32)
        return nib.Nifti1Image(gaussian_filter(noise, 3 / np.sqrt(8 * np.log(2))), AFFINE)

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __len__(self) -> int:
        return len(self.ids)


def participants(ids: list[str]) -> pd.DataFrame:
    rng = random_stream(0, "participants")
    return pd.DataFrame(
        {
            "participant_id": ids,
            "svo": rng.normal(size=len(ids)),
            "age": rng.normal(size=len(ids)),
            "comt": rng.choice(["Val/Val", "Val/Met", "Val/Met", "Met/Met"], len(ids)),
            "sample": rng.choice(["first", "second"], len(ids)),
        }
    )


def with_dropout(maps: dict[str, nib.Nifti1Image], mask: nib.Nifti1Image) -> dict:
    """About a tenth of the mask is missing for someone."""
    inside = np.argwhere(mask.get_fdata())
    result = {}
    for person, image in maps.items():
        x, y, z = inside[random_stream(0, "dropout", person).integers(len(inside))]
        values = np.array(image.dataobj)
        values[x : x + 7, y : y + 7, z : z + 7] = np.nan
        result[person] = nib.Nifti1Image(values, AFFINE)
    return result


def our_ms(maps: dict, mask: nib.Nifti1Image, permutations: int, **options: Any) -> float:
    table, start = participants(list(maps)), time.perf_counter()
    group.test(maps, table, mask=mask, permutations=permutations, threads=CORES, **options)
    return 1000 * (time.perf_counter() - start) / permutations


def nilearn_ms(maps: dict, mask: nib.Nifti1Image, permutations: int, **options: Any) -> float:
    from nilearn.maskers import NiftiMasker
    from nilearn.mass_univariate import permuted_ols

    inside = mask.get_fdata() > 0
    data = np.array([np.asarray(image.dataobj)[inside] for image in maps.values()])
    tested = options.pop("tested_vars", np.ones((len(data), 1)))
    seconds = []
    with warnings.catch_warnings(action="ignore"):
        options |= {"masker": NiftiMasker(mask).fit(), "n_jobs": CORES, "random_state": 0}
        permuted_ols(tested, data, n_perm=CORES, **options | {"tfce": False})  # starts its workers
        for count in (CORES, CORES + permutations):
            start = time.perf_counter()
            permuted_ols(tested, data, n_perm=count, **options)
            seconds.append(time.perf_counter() - start)
    return 1000 * (seconds[1] - seconds[0]) / permutations


def peak_memory_gb(people: int, n_voxels: int, permutations: int) -> float:
    """Call this in a new process."""
    maps = NoiseMaps(people)
    table, mask = participants(maps.ids), brain_mask(n_voxels)
    group.test(maps, table, mask=mask, permutations=permutations, threads=CORES)
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e9


def run(quick: bool) -> list[dict]:
    n_voxels, shuffles, slow_shuffles = (20_000, 500, 100) if quick else (235_000, 5000, 1000)
    rows = []

    def add(measure: str, ours: float, peer: float | None = None, unit: str = "ms") -> None:
        note = f"{n_voxels:,} voxels"
        rows.append({"measure": measure, "ours": ours, "peer": peer, "unit": unit, "note": note})

    sizes = [(PEOPLE, shuffles // 5), (PEOPLE, 2 * shuffles), (150 if quick else 1000, 500)]
    for people, count in sizes:
        with ProcessPoolExecutor(1, mp_context=get_context("forkserver")) as fresh:
            memory = fresh.submit(peak_memory_gb, people, n_voxels, count).result()
        add(f"Peak memory, {people} people, {count} permutations", memory, unit="GB")

    maps, mask = dict(NoiseMaps(PEOPLE)), brain_mask(n_voxels)
    our_ms(maps, brain_mask(1000), 100, tfce=True)  # compiles
    few = 20 if quick else 200
    # We always compute peaks and clusters, so one time stands against both of nilearn's.
    mean = our_ms(maps, mask, shuffles)
    add("Permutation of a mean, peaks", mean, nilearn_ms(maps, mask, few))
    add("Permutation of a mean, clusters", mean, nilearn_ms(maps, mask, few, threshold=0.001))
    add(
        "Permutation of a mean, TFCE",
        our_ms(maps, mask, slow_shuffles, tfce=True),
        nilearn_ms(maps, mask, 2 if quick else 8, tfce=True),
    )
    table = participants(list(maps))
    covariates = {"tested_vars": table[["svo"]].values, "confounding_vars": table[["age"]].values}
    add(
        "Permutation of a slope beside a covariate, clusters (HC3 t; nilearn's t is ordinary)",
        our_ms(maps, mask, shuffles, formula="svo + age", term="svo"),
        nilearn_ms(maps, mask, few, threshold=0.001, **covariates),
    )
    add("Permutation of a factor (Welch F)", our_ms(maps, mask, slow_shuffles, formula="comt"))
    add(
        "Permutation of a factor beside another (HC3 F)",
        our_ms(maps, mask, slow_shuffles, formula="comt + sample", term="comt"),
    )
    add("Permutation of a mean with dropout", our_ms(with_dropout(maps, mask), mask, shuffles))
    return rows


if __name__ == "__main__":
    show(run("--quick" in sys.argv))
