import subprocess
import sys

import pytest
import yaml

from socialrl import files
from tests.studies import edit_config, socialrl


@pytest.mark.parametrize("command", ["check", "run"])
@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"first_level.smoothing": 4}, "Did you mean 'smoothing_fwhm'?"),
        ({"derivatives": "nowhere"}, "nowhere"),
        ({"first_level.contrasts.er_ror": "outcome"}, "would share the file name 'error'"),
    ],
)
def test_a_mistake_gives_one_message_before_any_job(tiny, command, edit, message):
    done = socialrl(command, edit_config(tiny, edit), check=False)
    assert done.returncode == 1
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not (tiny.parent / "results").exists()


def test_plain_snakemake_makes_the_same_checks(tiny):
    next(tiny.parent.glob("data/fmriprep/sub-02/func/*run-2*timeseries.tsv")).unlink()
    command = [
        sys.executable,
        "-m",
        "snakemake",
        "-s",
        files.SNAKEFILE,
        "-c1",
        "--configfile",
        tiny,
    ]
    done = subprocess.run(command, cwd=tiny.parent, capture_output=True, text=True)
    assert done.returncode == 1
    assert "sub-02" in done.stderr and "confounds" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_missing_config(tmp_path):
    done = socialrl("run", tmp_path / "typo.yaml", check=False)
    assert done.returncode == 1
    assert "typo.yaml: no such config" in done.stderr


def test_init_drafts_a_config_that_passes_and_overwrites_none(tiny, tmp_path):
    (tiny.parent / "data/bids/derivatives").mkdir()
    (tiny.parent / "data/fmriprep").rename(tiny.parent / "data/bids/derivatives/fmriprep")
    socialrl("init", tiny.parent / "data/bids", cwd=tmp_path)
    assert "No problems" in socialrl("check", tmp_path / "config.yaml").stdout
    again = socialrl("init", tiny.parent / "data/bids", cwd=tmp_path, check=False)
    assert "exists already" in again.stderr


def test_the_demo_keeps_out_of_other_data(tiny):
    before = tiny.read_bytes()
    assert "holds other data" in socialrl("demo", tiny.parent, check=False).stderr
    assert tiny.read_bytes() == before


def test_plain_snakemake_runs_the_advice_demo():
    paths = files.DEMO_CONFIG, files.STUDY_CONFIGS / "advice.yaml"
    plain, study = (yaml.safe_load(path.read_text().replace("../demo/", "")) for path in paths)
    assert plain == study


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import socialrl.cli", {"numpy", "snakemake"}),
        ("import socialrl.plan.launch", {"numpy", "pydantic"}),
        (
            "from socialrl.plan.launch import *; prepare(Path(sys.argv[1]), False, False)",
            {"nilearn", "matplotlib", "numba"},
        ),
    ],
)
def test_starting_up_imports_nothing_slow(tiny, code, absent):
    command = [sys.executable, "-c", f"import sys; {code}; print(*sys.modules)", tiny]
    assert not absent & set(subprocess.check_output(command, text=True).split())


@pytest.mark.slow
def test_a_best_model_without_the_modulator_is_named(tiny):
    changes = {
        "behavior.models": ["rw_integrated", "hgf3_volatility_cue"],
        "behavior.use": "best",
        "first_level.events.outcome.modulators": ["delta1", "epsilon3"],
    }
    done = socialrl("run", edit_config(tiny, changes), "first_level", check=False)
    assert "The best model, rw_integrated, has no signal 'epsilon3'" in done.stderr
