"""Model-based fMRI for social learning, from choices to brain maps."""

__version__ = "0.1.0"
