"""The stored model: everything that any contrast needs, and nothing of the BOLD's size."""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from socialrl.first_level.names import Term


@dataclass(frozen=True)
class RunFit:
    """One run's own fit, in an orthonormal basis of its task columns less their nuisance part."""

    loadings: np.ndarray
    """Basis x task columns. The coefficients estimate this matrix times the slopes."""
    coefficients: np.ndarray
    """Voxels x basis."""
    covariances: np.ndarray
    """Noise classes x basis x basis, for innovations of variance 1."""
    variance: np.ndarray
    """Each voxel's innovation variance."""
    filters: np.ndarray
    """Noise classes x (order + 1): whitening filters, (1, -phi_1, ...)."""
    log_determinants: np.ndarray
    """For each noise class, of the noise's covariance once the nuisance part is removed."""
    df: int
    lag_products: np.ndarray
    """(Order + 1) x basis x basis: products of the basis with itself at each lag."""
    noise_df: float = np.inf
    """The df of all runs from which the filters were estimated; infinite takes them as known."""


@dataclass(frozen=True)
class Model:
    """A fitted GLM. A "voxel" in it may as well be an ROI's series."""

    runs: dict[str, RunFit]
    noise_classes: np.ndarray
    """For each voxel, its row in the arrays that have one per noise class."""
    terms: list[Term]
    valid_names: str
    gram: np.ndarray
    """Products of the task columns, each centred within its run."""
    norms: np.ndarray
    """Of the task columns as they are."""
    series: list[str] | None = None
    """The names of the series, if the model is not of an image."""
    mask: np.ndarray | None = None
    """True for what was fitted: a volume, or a value for each of `series`."""
    affine: np.ndarray | None = None

    def save(self, path: Path | str) -> None:
        """Write an .npz file."""
        about = {
            "runs": list(self.runs),
            "terms": [asdict(term) for term in self.terms],
            "valid_names": self.valid_names,
            "series": self.series,
        }
        arrays = {name: value for name, value in vars(self).items() if name not in about}
        for number, run in enumerate(self.runs.values()):
            arrays |= {f"{name}_{number}": value for name, value in vars(run).items()}
        with Path(path).open("wb") as file:
            present = {name: value for name, value in arrays.items() if value is not None}
            np.savez(file, about=json.dumps(about), **present)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        with np.load(path) as file:
            about = json.loads(str(file["about"]))
            about["terms"] = [Term(**term) for term in about["terms"]]
            about["runs"] = {
                label: RunFit(*(file[f"{field.name}_{number}"][()] for field in fields(RunFit)))
                for number, label in enumerate(about["runs"])
            }
            arrays = {field.name: file[field.name] for field in fields(cls) if field.name in file}
        return cls(**about, **arrays)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Put a value for each fitted voxel or series in its place, with NaN elsewhere."""
        assert self.mask is not None
        placed = np.full(self.mask.shape[::-1], np.nan, values.dtype)
        placed[self.mask.T] = values  # voxels are in the files' order, x fastest
        return placed.T
