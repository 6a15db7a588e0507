"""The template: its name, the grid of the output, and its images."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from socialrl.config.preprocess import Preprocess, Template
from socialrl.images import load_image
from socialrl.preprocess.volumes import Volume, corners, upright_grid


def chosen_template(settings: Preprocess) -> Template:
    """The configured template, or else nilearn's.

    nilearn's documentation calls its template asymmetrical, but the file is named for the
    symmetric 2009a release and equals its own mirror image.
    """
    if settings.template:
        return settings.template
    package = find_spec("nilearn")  # importing it takes seconds
    assert package and package.origin
    folder = Path(package.origin).parent / "datasets" / "data"
    t1w = folder / "mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"
    return Template(name="MNI152NLin2009aSym", t1w=t1w)


def output_space(settings: Preprocess) -> str:
    """The BIDS space label of the preprocessed images."""
    return chosen_template(settings).name


def output_grid(settings: Preprocess) -> tuple[np.ndarray, tuple[int, ...]]:
    """The affine and shape of every image in template space."""
    image = load_image(chosen_template(settings).t1w)
    return upright_grid(corners(image.affine, image.shape), settings.voxel_mm)


def template_brain(settings: Preprocess) -> Volume:
    """The template on its own grid, zero outside the brain."""
    template = chosen_template(settings)
    t1w = Volume.load(template.t1w)
    inside = Volume.load(template.mask).values > 0.5 if template.mask else t1w.values > 0
    return t1w.with_values(t1w.values * inside)
