"""Recovery simulations."""

from pydantic import Field

from socialrl.config.base import Fraction, Section


class Recovery(Section):
    """Parameter, model and regressor recovery on the study's own trials."""

    enabled: bool = True
    """`false` leaves recovery out."""
    players: int = Field(default=60, ge=10, le=100_000)
    """Players simulated from each model and refitted with it."""
    compared_players: int = Field(default=15, ge=5, le=100_000)
    """How many of each model's players are also fitted with every other model."""
    poor_below: Fraction = 0.6
    """A parameter or regressor is marked as poorly recovered below this correlation."""
