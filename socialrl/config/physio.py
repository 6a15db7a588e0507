"""Physiological regressors."""

from socialrl.config.base import Section


class Physio(Section):
    """RETROICOR from cardiac and breathing recordings."""
