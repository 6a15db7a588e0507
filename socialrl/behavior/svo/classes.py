"""Three classes of orientation."""

import numpy as np
import pandas as pd

CLASSES = ("competitive", "individualistic", "cooperative")


def classify(values: pd.Series, boundaries: tuple[float, float] | None = None) -> pd.Series:
    """By default cut at the mean -/+ half an SD (Christopoulos & King-Casas 2015, section 2.3)."""
    low, high = boundaries or (values.mean() - values.std() / 2, values.mean() + values.std() / 2)
    labels = np.array(CLASSES, dtype=object)[1 + (values > high).astype(int) - (values < low)]
    return pd.Series(labels, index=values.index).where(values.notna())
