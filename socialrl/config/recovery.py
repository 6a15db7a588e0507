"""Recovery simulations."""

from socialrl.config.base import Section


class Recovery(Section):
    """Parameter, model and regressor recovery on the study's own trials."""

    enabled: bool = True
    """`false` leaves recovery out."""
