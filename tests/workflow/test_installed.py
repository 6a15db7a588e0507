"""The package works away from its checkout."""

import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT

pytestmark = pytest.mark.slow
NOT_SOURCE = [".git", ".venv", ".*_cache", "demo", "data"]


def test_the_demo_runs_from_a_wheel_built_from_git(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)

    def run(program, *arguments):
        command = [tmp_path / "env/bin" / program, *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True)

    # A repository of the files as they are now, committed or not.
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(*NOT_SOURCE))
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], ["commit", "--message", "Test"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    run("pip", "wheel", "--no-deps", f"git+{source.as_uri()}")
    # The older nilearn and the newer Snakemake: the pair that envs/constraints.txt does not pin.
    run("pip", "install", "--quiet", *tmp_path.glob("*.whl"), "nilearn==0.13.1", "snakemake>=9.27")
    printed = run("socialrl", "demo").stdout
    assert "midbrain" in printed
    assert len(list(tmp_path.glob("demo/results/*.html"))) == 25
