"""The tidy table of ROI estimates, as arrays that are looked up by name."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from socialrl.errors import UserError, suggest
from socialrl.tables import unknown_column

KEYS = ["participant_id", "roi", "contrast"]


class Estimates:
    def __init__(self, table: pd.DataFrame) -> None:
        if absent := [name for name in (*KEYS, "effect") if name not in table]:
            raise UserError(*(unknown_column(table, name, "The ROI estimates") for name in absent))
        if (repeated := table.duplicated(KEYS)).any():
            raise UserError(
                f"The ROI estimates have duplicate rows for "
                f"{', '.join(map(str, table.loc[repeated, KEYS].iloc[0]))}. Keep one."
            )
        factors = [pd.factorize(table[key].astype(str), sort=True) for key in KEYS]
        self.ids, self.rois, self.contrasts = (list(names) for _, names in factors)
        self.scales = [name for name in ("effect", "effect_native") if name in table]
        self._row = {person: row for row, person in enumerate(self.ids)}
        self._cubes = {}
        for scale in self.scales:
            cube = np.full([len(names) for _, names in factors], np.nan)
            cube[tuple(codes for codes, _ in factors)] = table[scale].to_numpy(float)
            self._cubes[scale] = np.where(np.isfinite(cube), cube, np.nan)

    def values(
        self, scale: str, contrasts: Sequence[str], ids: Sequence[str], rois: Sequence[str]
    ) -> np.ndarray:
        """People x ROIs: one contrast, or the first minus the second."""
        if unknown := [roi for roi in rois if roi not in self.rois]:
            raise UserError(f"There is no ROI {unknown[0]!r}. {suggest(unknown[0], self.rois)}")
        cube = self._cubes[scale][
            np.ix_(
                [self._row[person] for person in ids],
                [self.rois.index(roi) for roi in rois],
                [self.contrasts.index(contrast) for contrast in contrasts],
            )
        ]
        return cube[..., 0] if len(contrasts) == 1 else cube[..., 0] - cube[..., 1]

    def people_with(self, contrasts: Sequence[str]) -> tuple[str, ...]:
        """Those who have a value in at least one ROI."""
        has = ~np.isnan(self.values("effect", contrasts, self.ids, self.rois)).all(axis=1)
        return tuple(person for person, kept in zip(self.ids, has, strict=True) if kept)
