"""The package works away from its checkout."""

import subprocess
import sys

import pytest

from tests.conftest import ROOT, skip_unless

pytestmark = pytest.mark.slow


def test_the_demo_runs_from_a_wheel_built_from_git(tmp_path):
    skip_unless((ROOT / ".git").exists(), "needs a git checkout")
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)

    def run(program, *arguments):
        command = [tmp_path / "env/bin" / program, *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True)

    run("pip", "wheel", "--no-deps", f"git+{ROOT.as_uri()}")
    # The older nilearn and the newer Snakemake: the pair that envs/constraints.txt does not pin.
    run("pip", "install", "--quiet", *tmp_path.glob("*.whl"), "nilearn==0.13.1", "snakemake>=9.27")
    printed = run("socialrl", "demo").stdout
    assert "midbrain" in printed
    assert len(list(tmp_path.glob("demo/results/*.html"))) == 25
