"""The config's schema, one file per section, and its reader."""

from socialrl.config.load import load_config
from socialrl.config.study import Config

__all__ = ["Config", "load_config"]
