"""When a participant's page asks for a look."""

from pydantic import PositiveFloat

from socialrl.config.base import Fraction, Section


class Report(Section):
    """Limits beyond which a participant's verdict is `look`. They exclude nobody."""

    missed_fraction: Fraction = 0.2
    """The largest share of missed trials."""
    evidence_over_chance: float = 3
    """The least lead of the best model over random responding, in log evidence. 3 is a Bayes
    factor of 20."""
    mean_fd_mm: PositiveFloat = 0.3
    """The largest mean framewise displacement of a run."""
    max_fd_mm: PositiveFloat = 2
    """The largest single framewise displacement."""
    censored_fraction: Fraction = 0.2
    """The largest share of a run's scans that is censored."""
    tsnr: float = 20
    """The least temporal signal-to-noise ratio, unsmoothed, of the brain and of each ROI."""
    roi_coverage: Fraction = 0.8
    """The least share of an ROI that has signal."""
    roi_brightness: Fraction = 0.5
    """The least mean signal of an ROI, as a share of the brain's median."""
    vif: PositiveFloat = 10
    """The largest variance inflation of a contrast."""
    autocorrelation: Fraction = 0.15
    """The largest lag-1 autocorrelation that whitening may leave in a run's residuals."""
