"""The raw scans: what a run's sidecar says, and its volumes one at a time."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import nibabel as nib
import numpy as np

from socialrl.errors import UserError
from socialrl.images import READ_ERRORS, unreadable
from socialrl.preprocess.volumes import Volume


@dataclass(frozen=True)
class RawRun:
    bold: Path
    sidecar: dict[str, Any]
    """With BIDS inheritance applied."""

    @property
    def tr(self) -> float:
        return float(self.sidecar["RepetitionTime"])

    @property
    def phase_axis(self) -> int | None:
        """The voxel axis of phase encoding. Its direction does not matter to a registration."""
        name = self.sidecar.get("PhaseEncodingDirection") or self.sidecar.get("PhaseEncodingAxis")
        return "ijk".index(name[0]) if name else None


def start_time(sidecar: dict[str, Any]) -> float:
    """The moment (s) that the first preprocessed scan stands for: the middle of its acquisition.

    Slices are not corrected for their timing, so this halves the largest error that 0 would give.
    """
    if times := sidecar.get("SliceTiming"):
        return (min(times) + max(times)) / 2
    return (sidecar["RepetitionTime"] - sidecar.get("DelayTime", 0)) / 2


class RawScan:
    """A 3D or 4D image. Reading its volumes in order inflates the file once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._image = cast(Any, nib.load(path, keep_file_open=True))
        self.affine: np.ndarray = self._image.affine
        self.shape: tuple[int, ...] = self._image.shape[:3]

    def __len__(self) -> int:
        return self._image.shape[3] if self._image.ndim > 3 else 1

    def volume(self, index: int) -> Volume:
        stored = self._image.dataobj
        try:
            values = np.asarray(stored[..., index] if stored.ndim > 3 else stored, np.float32)
        except READ_ERRORS as error:
            raise unreadable(self.path, error) from error
        if not np.isfinite(values).all():
            raise UserError(
                f"{self.path}: volume {index + 1} has missing or infinite values, which a raw "
                "scan does not. Use the image as it was converted from the scanner."
            )
        return Volume(values, self.affine)
