"""Users' own models and paradigms, and the cache of compiled code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from socialrl import behavior
from socialrl.behavior.model import learn_nothing
from socialrl.behavior.recovery import recover
from socialrl.config import load_config
from socialrl.config.behavior import Behavior
from socialrl.config.recovery import Recovery
from socialrl.errors import UserError
from tests.behavior.designs import bandit_design, ids

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples" / "models"
PLAYER = {"kappa": 0.6, "eta": 0.3, "beta": 5}
TRIALS = pd.DataFrame({"choice": ["a", "b", "a"], "outcome": 1})


def edited(folder, old, new):
    source = (EXAMPLES / "pearce_hall.py").read_text()
    assert old in source
    (folder / "mine.py").write_text(source.replace(old, new))
    return folder / "mine.py"


def test_the_example_model_gets_everything(tmp_path):
    path = Path(shutil.copy(EXAMPLES / "pearce_hall.py", tmp_path))
    (tmp_path / "config.yaml").write_text(
        "behavior: {paradigm: bandit, table: t.csv, models: [pearce_hall.py, biased_random]}"
    )
    settings = load_config(tmp_path / "config.yaml").behavior
    assert behavior.user_files(settings) == [path]
    trials = behavior.simulate(bandit_design(8, 200), path, PLAYER)
    fits = behavior.fit_models(trials, settings, seed=0)
    assert behavior.choose_model(fits, settings) == "pearce_hall"
    assert fits[["kappa", "beta"]].median().tolist() == pytest.approx([0.6, 5], rel=0.3)
    signals = behavior.signals(trials, fits, "pearce_hall", settings)
    assert signals["pe"].corr(trials["pe"]) > 0.95
    recovered = recover(trials, fits, settings, Recovery(players=10, compared_players=5))
    assert set(recovered.regressors["signal"]) == {"pe", "expected", "associability"}


def test_the_docs_show_the_examples_as_they_are():
    for path in EXAMPLES.glob("*.py"):
        assert path.read_text() in (ROOT / "docs" / "models.md").read_text()


def test_the_example_paradigm():
    settings = Behavior(paradigm=str(EXAMPLES / "trust_game.py"))
    assert behavior.load_paradigm(settings).columns == ("stake", "invested", "shared")
    rng = np.random.default_rng(0)
    columns = {"stake": rng.integers(2, 9, 1200), "shared": rng.random(1200) < 0.65}
    design = pd.DataFrame({"participant_id": np.repeat(ids(6), 200), **columns})
    trials = behavior.simulate(design, "delta_rule", {"alpha": 0.2, "beta": 1.5}, settings=settings)
    fits = behavior.fit_models(trials, settings, seed=0)
    assert fits[["alpha", "beta"]].median().tolist() == pytest.approx([0.2, 1.5], rel=0.2)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("p.eta", "p.etta", r"mine.py, line 17: .*'etta'"),
        ("p.eta", "(p.etta if p.eta > 0.5 else 1)", "'etta' is unknown"),
        ("p.eta", "float(bool(open('x')) if p.eta > 0.5 else 1)", "cannot be compiled"),
        ("return p.beta", "p.beta", "must return a number"),
        ("return p.beta", "return trial.outcome * p.beta", "line 8: .*cannot see"),
        ("chosen = trial.choice", "chosen = trial.choice + 1", "line 13: IndexError"),
        ("chosen = trial.choice", "chosen = trial.choice + (p.eta > 0.5)", "every index"),
        ("model = Model", "mine = Model", "declares no model"),
        ("def learn(", "def learn((", "SyntaxError"),
        ("median=4", "mean=4", r"mine.py, line \d+: TypeError"),
        ('"expected", "assoc', '"outcome", "assoc', "name of another column"),
    ],
)
def test_mistakes_in_a_model_file(tmp_path, old, new, words):
    with pytest.raises(UserError, match=words):
        behavior.fit(TRIALS, edited(tmp_path, old, new))


def test_an_edit_within_one_process_is_seen(tmp_path):
    for scale in (2, 3):
        path = edited(tmp_path, "out.pe = trial.outcome", f"out.pe = {scale} * trial.outcome")
        assert behavior.trajectories(TRIALS, path, PLAYER)["pe"][0] == scale - 0.5


def test_a_value_changed_behind_a_compiled_function_is_refused():
    scale = 1.0

    def choose(p, state, trial, out):
        return scale

    model = behavior.Model("constant", choose, learn_nothing, {})
    assert behavior.trajectories(TRIALS, model, {})["p_choice"][1] == pytest.approx(0.731, abs=1e-3)
    scale = 2.0
    with pytest.raises(UserError, match="Run its definition again"):
        behavior.trajectories(TRIALS, model, {})


def test_results_depend_on_the_users_modules_that_a_model_imports(tmp_path, monkeypatch):
    path = edited(tmp_path, "out.pe = trial.outcome", "out.pe = utility(trial.outcome)")
    path.write_text(path.read_text() + "import numpy\nfrom lab_code import utility\n")
    (tmp_path / "lab_code.py").write_text("import lab_units\ndef utility(x):\n    return x\n")
    (tmp_path / "lab_units.py").write_text("import math\n")
    monkeypatch.syspath_prepend(tmp_path)
    found = behavior.user_files(Behavior(paradigm="bandit", models=[str(path)]))
    assert found == [tmp_path / "lab_code.py", tmp_path / "lab_units.py", path]


JOB = """
import pandas as pd
from socialrl import behavior
trials = pd.DataFrame({"choice": ["a", "b", "a"], "outcome": 1})
print(behavior.trajectories(trials, "mine.py", behavior.fit(trials, "mine.py"))["pe"][0])
"""


@pytest.mark.slow
def test_the_cache_hits_in_a_new_process_and_follows_an_imported_helper(tmp_path):
    path = edited(tmp_path, "out.pe = trial.outcome", "out.pe = helper.utility(trial.outcome)")
    path.write_text(path.read_text() + "import helper\n")
    environment = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_DEBUG_CACHE": "1"}

    def job(scale):
        (tmp_path / "helper.py").write_text(f"K = {scale}\ndef utility(x):\n    return K * x\n")
        command = [sys.executable, "-B", "-c", JOB]
        log = subprocess.check_output(
            command, cwd=tmp_path, env=os.environ | environment, text=True
        )
        return float(log.split()[-1]), log.count("data saved"), log.count("data loaded")

    assert job(2) == (1.5, 3, 0)
    assert job(2) == (1.5, 0, 3)
    assert job(3) == (2.5, 1, 2)
    path.write_text(path.read_text() + "# Only a comment.\n")
    assert job(3)[0] == 2.5
