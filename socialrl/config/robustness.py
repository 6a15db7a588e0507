"""The ROI findings under other defensible choices."""

from socialrl.config.base import Section


class Robustness(Section):
    """The ROI findings under other defensible choices, from the stored ROI series."""

    enabled: bool = True
    """`false` leaves out all of these checks."""
    compare_models: bool = True
    """Asks whose signals explain each ROI best, at one GLM per person, model and modulator."""
