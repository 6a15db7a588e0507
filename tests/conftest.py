import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.studies"]

ROOT = Path(__file__).parents[1]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def skip_unless(available, reason):
    """Users may lack what a test needs; `.ci/run` supplies it all, so there a skip is a failure."""
    if not available:
        (pytest.fail if os.environ.get("SOCIALRL_NO_SKIPS") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def reference():
    """Synthetic inputs with the answers of TAPAS, SPM12, PhysIO and lme4."""
    return ROOT / "tests" / "data"


@pytest.fixture(scope="session")
def real():
    """Public data that may not be redistributed with the project."""
    folder = Path(os.environ.get("SOCIALRL_REAL_DATA", ROOT.parent / "shared" / "real"))
    skip_unless(
        folder.is_dir(), "needs the public datasets: set SOCIALRL_REAL_DATA to their folder"
    )
    return folder


@pytest.fixture(scope="session")
def ants():
    skip_unless(shutil.which("antsRegistration"), "needs ANTs on PATH: see envs/ants.yaml")


@pytest.fixture(scope="session")
def chromium():
    path = shutil.which("chromium")
    skip_unless(path, "needs `chromium` on PATH")
    return path
