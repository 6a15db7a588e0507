"""Where the workflow and the study configs are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries them inside the package; in a checkout they stand beside it.
ROOT = _PACKAGE if (_PACKAGE / "workflow").is_dir() else _PACKAGE.parent
SNAKEFILE = ROOT / "workflow" / "Snakefile"
PROFILES = ROOT / "workflow" / "profiles"
_CONFIGS = ROOT / ("configs" if ROOT == _PACKAGE else "config")
DEMO_CONFIG = _CONFIGS / "config.yaml"
STUDY_CONFIGS = _CONFIGS / "studies"
