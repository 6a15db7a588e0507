"""One participant's part of the results."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from socialrl import results
from socialrl.report import words
from socialrl.report.stored import Stored
from socialrl.report.subject import Learning, Subject


class Own:
    """A table is empty where the study or the person lacks it."""

    def __init__(
        self, stored: Stored, subject: Subject, learning: Learning | None, units: str
    ) -> None:
        """`units` are those of the BOLD signal."""
        self.units = units
        self.stored, self.subject, self.learning = stored, subject, learning
        self.person = subject.person

    def file(self, ending: str, run: str | None = None) -> pd.DataFrame:
        return self.stored.table(self.person.file(ending, run))

    def qc(self, name: str) -> pd.DataFrame:
        return self.stored.table(self.person.qc(name))

    def _rows(self, name: str) -> pd.DataFrame:
        table = self.stored.table(name)
        return table[table["participant_id"] == self.person.id] if len(table) else table

    @cached_property
    def exclusions(self) -> pd.DataFrame:
        # The analyses of behavior list the planned exclusions again, with their own.
        first = (
            self._rows(results.BEHAVIOR_EXCLUSIONS) if self.learning else self.subject.exclusions
        )
        return pd.concat([first, self.file("exclusions.tsv")], ignore_index=True)

    @cached_property
    def trials(self) -> pd.DataFrame:
        fitted = self.file("trials.tsv")
        return fitted if len(fitted) else self.subject.trials

    @cached_property
    def fits(self) -> pd.DataFrame:
        return self._rows(results.FITS)

    def levels(self, fits: pd.DataFrame) -> pd.Series:
        """Each fit's level of `fit_by`."""
        labels = pd.Series("", fits.index)
        for column in self.learning.fit_by if self.learning else ():
            labels += " " + fits[column].map(words.cell)
        return labels.str.strip()

    def fits_by_level(self) -> Iterator[tuple[str, pd.DataFrame]]:
        if len(self.fits):
            yield from self.fits.groupby(self.levels(self.fits))

    @property
    def scans(self) -> pd.DataFrame:
        return self.qc("scans.tsv")

    @cached_property
    def runs(self) -> list[str]:
        """Those in the model."""
        return list(dict.fromkeys(self.scans.get("run", [])))

    @property
    def overlaps(self) -> pd.DataFrame:
        registered = self.subject.registered
        return self.stored.table(registered.quality) if registered else pd.DataFrame()

    @property
    def contrasts(self) -> pd.DataFrame:
        return self.file("contrasts.tsv")

    @cached_property
    def mean(self) -> Any:
        return self.stored.volume(self.person.qc("mean.nii.gz"))

    @cached_property
    def tsnr(self) -> Any:
        return self.stored.volume(self.person.qc("tsnr.nii.gz"))

    @cached_property
    def roi_weights(self) -> dict[str, Any]:
        names = self.qc("rois.tsv").get("roi", [])
        return {name: self.stored.volume(results.roi_weights(name)) for name in names}

    def roi_means(self, values: np.ndarray) -> list[float]:
        """Over the voxels with signal."""
        known = np.isfinite(values)
        inside = [weights[known] for weights, _ in self.roi_weights.values()]
        return [np.average(values[known], weights=w) if w.any() else np.nan for w in inside]

    @cached_property
    def rois(self) -> pd.DataFrame:
        """roi, coverage, tsnr, and brightness: the mean signal over the brain's median."""
        brightness = np.array(self.roi_means(self.mean[0])) / np.nanmedian(self.mean[0])
        return self.qc("rois.tsv").assign(brightness=brightness)
