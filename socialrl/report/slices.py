"""Slices of brain images, side by side. They are cut in millimetres, so that any grids overlay,
and the left of the brain is on the left."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from socialrl.report.figures import STAMP_INCHES, WIDTH, place

Volume = tuple[np.ndarray, np.ndarray]
"""Voxels and affine."""
SIGNED = LinearSegmentedColormap.from_list(
    "signed", ["#b5f0ff", "#2f9be0", "#1c3f8f", "#303030", "#9c2a00", "#f07c00", "#fff08a"]
)
"""Brighter away from zero, to stand out on a grey brain."""
UNSIGNED = LinearSegmentedColormap.from_list("unsigned", SIGNED(np.linspace(0.65, 1, 8)))
OUTLINE = "#e04000"


@dataclass(frozen=True, eq=False)
class Cut:
    axis: int
    centre: np.ndarray
    """The point in the middle of the picture, in mm."""
    size: np.ndarray
    """The extent of the picture along x, y and z, in mm."""
    title: str = ""
    projected: bool = False
    """Shows the largest value along the axis, through all of `size`."""

    @property
    def plane(self) -> list[int]:
        """The axes that run across and up."""
        return [axis for axis in range(3) if axis != self.axis]

    def through(self, point: Any) -> "Cut":
        centre = self.centre.copy()
        centre[self.axis] = point[self.axis]
        return replace(self, centre=centre)

    def sample(self, volume: Volume, step: float) -> np.ndarray:
        """The nearest voxels, with the top row first. NaN outside the volume."""
        steps = np.where(np.arange(3) == self.axis, voxel_mm(volume), step)
        counts = np.ceil(self.size / steps).astype(int)
        counts[self.axis] = counts[self.axis] if self.projected else 1
        lines = [
            c + mm * (np.arange(n) - n // 2)
            for c, mm, n in zip(self.centre, steps, counts, strict=True)
        ]
        if not self.projected:
            return self._strongest(volume, lines)
        # Finer pixels would look through each column of voxels several times.
        mm = voxel_mm(volume)
        cells = [
            np.floor((line - c) / mm + 0.5001) for line, c in zip(lines, self.centre, strict=True)
        ]
        coarse = [
            c + mm * np.arange(n[0], n[-1] + 1) for c, n in zip(self.centre, cells, strict=True)
        ]
        across, up = ((cells[axis] - cells[axis][0]).astype(int) for axis in self.plane)
        return self._strongest(volume, coarse)[::-1][np.ix_(up[::-1], across)]

    def _strongest(self, volume: Volume, lines: list[np.ndarray]) -> np.ndarray:
        """Along the axis, of the points that these x, y and z span."""
        values, affine = volume
        x, y, z = np.ix_(*lines)
        inside, indices = np.ones([len(line) for line in lines], bool), []
        for row, length in zip(np.linalg.inv(affine), values.shape, strict=False):
            terms = [w * line for w, line in zip(row, (x, y, z), strict=False) if w]
            index = np.floor(sum(terms) + row[3] + 0.5001).astype(int)
            inside &= (index >= 0) & (index < length)
            indices.append(index.clip(0, length - 1))
        block = np.where(inside, values[tuple(indices)], np.nan)
        strongest = np.nan_to_num(np.abs(block), nan=-1).argmax(self.axis, keepdims=True)
        return np.take_along_axis(block, strongest, self.axis).squeeze(self.axis).T[::-1]


def millimetres(voxels: Any, affine: np.ndarray) -> np.ndarray:
    return np.asarray(voxels) @ affine[:3, :3].T + affine[:3, 3]


def voxel_mm(volume: Volume) -> float:
    return float(np.linalg.norm(volume[1][:3, :3], axis=0).min())


def whole(mask: Volume) -> list[Cut]:
    """A sagittal, a coronal and an axial cut that hold all of the mask."""
    inside = np.argwhere(mask[0] > 0)
    corners = millimetres(list(product(*zip(inside.min(0), inside.max(0), strict=True))), mask[1])
    middle = millimetres((inside.min(0) + inside.max(0)) // 2, mask[1])
    return [Cut(axis, middle, np.ptp(corners, axis=0) + 12) for axis in range(3)]


def overview(mask: Volume, n_axial: int = 6) -> list[Cut]:
    """A sagittal cut beside the midline, and axial cuts from bottom to top."""
    sagittal, _, axial = whole(mask)
    step = voxel_mm(mask)
    offsets = step * np.round(np.linspace(-0.2, 0.3, n_axial) * axial.size[2] / step)
    return [
        sagittal.through(sagittal.centre - step),
        *(axial.through(axial.centre + z) for z in offsets),
    ]


class Mosaic:
    """Rows of cuts in one picture, with room for a colour `bar`."""

    def __init__(self, rows: Sequence[Sequence[Cut]], step: float, bar: bool = True) -> None:
        self.step, self.tiles = step, []
        sizes = [[np.ceil(cut.size[cut.plane] / step).astype(int) for cut in row] for row in rows]
        width = max(sum(across + 1 for across, _ in row) for row in sizes)
        room = 0.9 * bar
        # Few cuts are not blown up to the page's width.
        tallest = max(up for row in sizes for _, up in row)
        self.inches = min((WIDTH - room) / width, 2.0 / tallest)
        margin, top = math.ceil(0.2 / self.inches), 0
        for row, row_sizes in zip(rows, sizes, strict=True):
            left, height = 0, max(up for _, up in row_sizes)
            for cut, (across, up) in zip(row, row_sizes, strict=True):
                first = top + margin + (height - up) // 2
                self.tiles.append((cut, top, np.s_[first : first + up, left : left + across]))
                left += across + 1
            top += margin + height
        self.pixels = np.zeros((top, width, 3), np.uint8)
        across, up = width * self.inches, top * self.inches
        self.figure = Figure((across + room, up + STAMP_INCHES + 0.02))
        self.ax = place(self.figure, 0, STAMP_INCHES, across, up)
        self.ax.set_axis_off()

    def sample(self, volumes: Volume | list[Volume]) -> np.ndarray:
        """Of one volume, or of a list with one for each cut."""
        picture = np.full(self.pixels.shape[:2], np.nan)
        each = volumes if isinstance(volumes, list) else [volumes] * len(self.tiles)
        for (cut, _, where), volume in zip(self.tiles, each, strict=True):
            picture[where] = cut.sample(volume, self.step)
        return picture

    def anatomy(self, volume: Volume | list[Volume]) -> None:
        """In grey. A projection shows only the silhouette."""
        picture = np.nan_to_num(self.sample(volume))
        cut_through = np.hstack(
            [picture[at].ravel() for cut, _, at in self.tiles if not cut.projected]
        )
        brightest = (
            np.percentile(cut_through[cut_through > 0], 99.5) if (cut_through > 0).any() else 1
        )
        picture = (picture / brightest).clip(0, 1) * 225
        for cut, _, where in self.tiles:
            if cut.projected:
                picture[where] = 70 * (picture[where] > 0)
        self.pixels[:] = picture[..., None]

    def paint(self, values: np.ndarray, colours: Any, low: float, high: float, label: str) -> None:
        """`values` come from `sample`. Where they are NaN, what lies below stays."""
        scale = ScalarMappable(Normalize(low, high), mpl.colormaps.get_cmap(colours))
        known = ~np.isnan(values)
        self.pixels[known] = scale.to_rgba(values[known], bytes=True)[:, :3]
        across, up = self.figure.get_size_inches()
        height = min(up - 0.4, 1.6)
        bar = place(self.figure, across - 0.8, up - height - 0.12, 0.1, height)
        ramp = np.linspace(high, low, 64)[:, None]
        bar.imshow(scale.to_rgba(ramp), extent=(0, 1, low, high), aspect="auto")
        bar.xaxis.set_visible(False)
        bar.yaxis.tick_right()
        bar.locator_params(axis="y", nbins=4)
        bar.tick_params(labelsize=8)
        turn = 90 * (len(label) > 1)
        bar.text(5.5, 0.5, label, transform=bar.transAxes, rotation=turn, va="center", size=8)

    def outline(self, values: np.ndarray, level: float, colour: str) -> None:
        if (values > level).any():
            self.ax.contour(np.nan_to_num(values), [level], colors=colour, linewidths=1)

    def finish(self) -> Figure:
        self.ax.imshow(self.pixels, aspect="auto")
        small: dict[str, Any] = {"color": "white", "size": 7.5, "va": "top"}
        marked = False
        for cut, top, (rows, columns) in self.tiles:
            position = f"{'xyz'[cut.axis]} = {round(cut.centre[cut.axis])}"
            title = ", ".join(filter(None, [cut.title, "" if cut.projected else position]))
            middle = (columns.start + columns.stop) / 2
            self.ax.text(middle, top + 0.04 / self.inches, title, ha="center", **small)
            if cut.axis and not marked:
                self.ax.text(columns.start + 0.03 / self.inches, rows.start, "L", **small)
                marked = True
        return self.figure
