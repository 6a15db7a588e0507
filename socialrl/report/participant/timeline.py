"""A participant's runs, end to end on one axis of minutes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from socialrl.report.figures import INK, run_names


class Timeline:
    def __init__(self, scans: pd.DataFrame) -> None:
        times = scans.groupby("run", sort=False)["time"]
        tr = times.agg(lambda t: (t.max() - t.min()) / max(len(t) - 1, 1))
        self.seconds = tr * times.size()
        self.starts = self.seconds.cumsum() - self.seconds

    def minutes(self, run: str, seconds: pd.Series) -> np.ndarray:
        """For times on the run's own clock. NaN outside the run."""
        inside = seconds.where(seconds.between(0, self.seconds[run]))
        return (self.starts[run] + inside.to_numpy(float)) / 60

    def mark(self, axes: Sequence[Axes]) -> None:
        for ax in axes:
            ax.vlines(self.starts[1:] / 60, 0, 1, INK, lw=0.8, transform=ax.get_xaxis_transform())
        run_names(axes[0], list(self.starts.index), (self.starts + self.seconds / 2) / 60)
        axes[-1].set(xlim=(0, self.seconds.sum() / 60), xlabel="Time in the runs (minutes)")
