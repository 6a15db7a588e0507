"""Calls ANTs, and reads and writes its transforms.

A transform takes points from the fixed image to the moving one. ANTs counts in LPS mm; everything
that leaves this module is in RAS mm.
"""

import os
import subprocess
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.affines import from_matvec
from scipy.io import loadmat, savemat

from socialrl.errors import UserError
from socialrl.preprocess.volumes import Volume

_FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])


def call(program: str, *arguments: object) -> str:
    """Run a program in the step's folder.

    It gets one thread, since ANTs' sums otherwise depend on how the work is split. It gets
    relative paths, since its option syntax cannot quote the commas and brackets of a user's.
    """
    words = [os.path.relpath(a) if isinstance(a, Path) else str(a) for a in arguments]
    result = subprocess.run(
        [program, *words],
        env=os.environ | {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise UserError(
            f"{program} stopped with status {result.returncode}. Check that the scan shows a head "
            f"and that the job has enough memory. It said: {(result.stdout + result.stderr)[-600:]}"
        )
    return result.stdout


def group(*items: object) -> str:
    """ANTs' syntax for the parameters of an option."""
    return f"[{','.join(os.path.relpath(i) if isinstance(i, Path) else str(i) for i in items)}]"


def correct_bias(image: Volume, mask: Volume) -> Volume:
    """N4 (Tustison et al. 2010), fitted within the mask at about 6 mm."""
    positive = image.with_values(np.maximum(image.values, 0))
    call(
        "N4BiasFieldCorrection",
        *("-d", 3, "-i", positive.save("biased.nii"), "-o", "unbiased.nii"),
        *("-x", mask.with_values((mask.values > 0.5) & (image.values > 0)).save("n4_mask.nii")),
        *("-s", max(1, round(6 / image.voxel_mm.min()))),
        *("-b", "[200]", "-c", "[40x30x20,1e-6]"),
    )
    return image.with_values(Volume.load("unbiased.nii").values)


def stage(transform: str, metric: str, iterations: dict[float, int], voxel_mm: float) -> list[str]:
    """One stage of a registration. `iterations` is keyed by resolution in mm, coarse to fine."""
    levels: dict[int, int] = {}
    for level_mm, count in iterations.items():
        levels.setdefault(max(1, round(level_mm / voxel_mm)), count)
    return [
        *("--transform", transform, "--metric", metric),
        *("--convergence", f"[{'x'.join(map(str, levels.values()))},1e-6,10]"),
        *("--shrink-factors", "x".join(map(str, levels))),
        *("--smoothing-sigmas", "x".join(str((shrink - 1) / 2) for shrink in levels) + "vox"),
    ]


def register(name: str, seed: int, *options: object) -> None:
    """Writes NAME0GenericAffine.mat and NAME1Warp.nii.gz, or NAME0Warp.nii.gz with no affine."""
    call(
        "antsRegistration",
        *("-d", 3, "--float", 1, "--random-seed", seed, "--output", name),
        *("--winsorize-image-intensities", "[0.005,0.995]", *options),
    )


def read_affine(path: Path | str) -> np.ndarray:
    stored = loadmat(path)
    (parameters,) = (v.ravel().astype(float) for k, v in stored.items() if "Transform" in k)
    matrix, centre = parameters[:9].reshape(3, 3), stored["fixed"].ravel()
    return _FLIP @ from_matvec(matrix, parameters[9:] + centre - matrix @ centre) @ _FLIP


def write_affine(matrix: np.ndarray, name: str, centre: np.ndarray) -> Path:
    """`centre`, in the fixed image, is the point about which ANTs then turns and scales."""
    lps, centre = _FLIP @ matrix @ _FLIP, _FLIP[:3, :3] @ centre
    parameters = np.r_[lps[:3, :3].ravel(), lps[:3, 3] + lps[:3, :3] @ centre - centre]
    stored = {"AffineTransform_double_3_3": parameters, "fixed": centre}
    savemat(name, stored, format="4", oned_as="column")
    return Path(name).absolute()


def displacement(warp: Path | str, points: np.ndarray) -> np.ndarray:
    """How far a displacement field moves each of these points (..., 3)."""
    image = nib.Nifti1Image.from_filename(warp)
    field = image.get_fdata(dtype=np.float32)[:, :, :, 0] * _FLIP.diagonal()[:3]
    return np.stack([Volume(field[..., i], image.affine).at(points) for i in range(3)], axis=-1)
