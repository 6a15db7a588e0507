"""An edit repeats the jobs that depend on it, and no others."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import yaml

from socialrl import files
from socialrl.jobs import job
from socialrl.tables import read_result, write_table
from tests.conftest import ROOT
from tests.studies import edit_config, socialrl
from tests.workflow.conftest import assert_same_results, finished, planned

REPORTS = {"provenance", "mark_tests", "page", "study_page"}
GROUP = {"sample", "voxel_test", "cluster_table", "roi_tests", "vary_analysis"}
GROUP_BEHAVIOR = {"fit_models", "summarise_behavior", "recover"}
PERSON = {"signals", "glm", "contrasts"}


def after(config, edit):
    """The rules that an edit gives new jobs, and the people among them."""
    before = planned(config)
    edit_config(config, edit) if isinstance(edit, dict) else edit()
    new = [name.rpartition(".")[0].split("/")[1:] for name in planned(config) - before]
    return {rule for rule, _ in new} - REPORTS, {key for rule, key in new if rule in PERSON}


def change_cell(path, column, value, row=0):
    table = read_result(path)
    table.loc[row, column] = value(table.loc[row, column])
    write_table(table, path)


def events(config, person):
    return config.parent / f"data/bids/{person}/func/{person}_task-advice_run-1_events.tsv"


def test_comments_and_the_order_of_keys_change_nothing(tiny):
    def reverse(value):
        return {k: reverse(value[k]) for k in reversed(value)} if type(value) is dict else value

    before = planned(tiny)
    settings = reverse(yaml.safe_load(tiny.read_text()))
    tiny.write_text("# A comment\n" + yaml.safe_dump(settings, sort_keys=False))
    events(tiny, "sub-01").touch()
    assert planned(tiny) == before


@pytest.mark.parametrize(
    ("edit", "rules"),
    [
        ({"group.tests.svo.formula": "age"}, GROUP),
        ({"first_level.contrasts.twice": "2 * outcome"}, {"contrasts", *GROUP}),
        ({"first_level.smoothing_fwhm": 8}, {"glm", "contrasts", *GROUP}),
        ({"behavior.parameters.alpha.sd": 2}, PERSON | GROUP | GROUP_BEHAVIOR),
        ({"behavior.models": ["rw_integrated", "rw_advice"]}, GROUP | GROUP_BEHAVIOR),
    ],
    ids=["formula", "contrast", "smoothing", "prior", "another model"],
)
def test_a_setting_repeats_what_uses_it(tiny, edit, rules):
    assert after(tiny, edit)[0] == rules


def test_a_covariate_repeats_only_group_steps(tiny):
    path = tiny.parent / "data/bids/participants.tsv"
    rules, _ = after(tiny, lambda: change_cell(path, "svo", lambda angle: angle + 1))
    assert rules == {"summarise_behavior", *GROUP}


def test_an_edited_events_file_repeats_that_person(tiny):
    path = events(tiny, "sub-02")
    rules, people = after(tiny, lambda: change_cell(path, "advice_correct", lambda was: 1 - was))
    assert (rules, people) == (PERSON | GROUP | GROUP_BEHAVIOR, {"sub-02"})


def test_a_replaced_image_repeats_that_person(tiny):
    first = min(tiny.parent.glob("data/fmriprep/sub-03/func/*bold.nii.gz"))
    rules, people = after(tiny, lambda: first.write_bytes(first.read_bytes() + bytes(8)))
    assert (rules, people) == ({"glm", "contrasts", *GROUP}, {"sub-03"})


def test_a_new_participant_repeats_nobody_else_with_all_trials_in_one_file(tiny):
    tables = []
    for path in sorted(tiny.parent.glob("data/bids/sub-*/func/*_events.tsv")):
        table = read_result(path).assign(trial=lambda t: t.index + 1)
        choices = ["pie", "advice_correct", "took_advice", "response_time"]
        write_table(table.drop(columns=choices), path)
        run = path.name.split("_")[2]
        tables.append(table[["trial", *choices]].assign(participant_id=path.name[:6], run=run))
    everyone, table = pd.concat(tables), tiny.parent / "trials.tsv"
    write_table(everyone[everyone["participant_id"] != "sub-02"], table)
    edit_config(tiny, {"behavior.table": "trials.tsv", "exclude.participants": ["sub-02"]})

    def enrol():
        write_table(everyone, table)
        edit_config(tiny, {"exclude": None})

    assert after(tiny, enrol) == (PERSON | GROUP | GROUP_BEHAVIOR, {"sub-02"})


def test_an_edited_model_file_repeats_what_uses_it(tiny):
    path = shutil.copyfile(ROOT / "examples/models/pearce_hall.py", tiny.parent / "mine.py")
    changes = {
        "behavior": {
            "paradigm": "bandit",
            "columns": {"choice": "took_advice", "outcome": "advice_correct"},
            "models": ["q", "mine.py"],
            "use": "q",
        },
        "first_level.events.outcome.modulators": ["pe"],
        "first_level.contrasts.error": "outcome_x_pe",
    }
    edit_config(tiny, changes)

    def edit():
        path.write_text(path.read_text().replace("p.kappa *", "0.9 * p.kappa *"))

    assert after(tiny, edit)[0] == GROUP | GROUP_BEHAVIOR
    edit_config(tiny, {"behavior.use": "pearce_hall"})
    assert after(tiny, edit)[0] == PERSON | GROUP | GROUP_BEHAVIOR


def test_another_version_reuses_nothing(tiny, monkeypatch):
    before = planned(tiny)
    monkeypatch.setattr(job, "code_digest", lambda: "another version")
    assert not planned(tiny) & before


@pytest.mark.slow
def test_reruns_do_the_planned_jobs_and_end_as_a_fresh_run_does(tiny, tmp_path):
    results = tiny.parent / "results"

    def rerun(edit, command=None):
        before = finished(results)
        edit_config(tiny, edit)
        command() if command else socialrl("run", tiny)
        now = finished(results)
        assert set(now) == planned(tiny)
        ran = {name for name in now if now[name] != before.get(name)}
        assert ran == set(now) - set(before)
        return {name.split("/")[1] for name in ran} - REPORTS

    def snakemake_from_elsewhere():
        command = [sys.executable, "-m", "snakemake", "-s", files.SNAKEFILE, "--cores", "2"]
        subprocess.run([*command, "--configfile", tiny], cwd=tmp_path, check=True)

    rerun({"exclude.participants": ["sub-02"]})
    assert rerun({}) == set()
    assert "glm" in rerun({"first_level.smoothing_fwhm": 8}, snakemake_from_elsewhere)
    (results / "notes.txt").write_text("The user's own file")
    rerun({"exclude.participants": ["sub-04"], "group.tests.svo": None})
    assert rerun({"first_level.contrasts.seen": None}) == {"contrasts", *GROUP}
    assert not list(results.glob("sub-04/*statmap*")) + list(results.rglob("*contrast-seen*"))
    (results / "notes.txt").unlink()
    (results / "rois/tests.tsv").unlink()

    # The fresh run goes on at the same time, from the same directory.
    other = edit_config(shutil.copyfile(tiny, tiny.with_name("other.yaml")), {"results": "fresh"})
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda config: socialrl("run", config), [tiny, other]))
    assert_same_results(results, tiny.parent / "fresh")


@pytest.mark.slow
def test_a_partial_run_leaves_no_stale_group_result(tiny):
    results = tiny.parent / "results"
    socialrl("run", tiny, "group")
    edit_config(tiny, {"first_level.smoothing_fwhm": 8})
    socialrl("run", tiny, "--dry-run")
    assert (results / "group/clusters.tsv").exists()
    socialrl("run", tiny, "behavior")
    assert not list(results.rglob("*statmap*")) + list(results.rglob("clusters.tsv"))
