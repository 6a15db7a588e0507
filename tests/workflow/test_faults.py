"""Whatever dies, nothing partial passes for a result, and running again finishes the job."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from socialrl.tables import read_result
from tests.conftest import skip_unless
from tests.studies import edit_config, once, socialrl
from tests.workflow.conftest import assert_same_results, finished, make_tiny

pytestmark = pytest.mark.slow
STAGES = ["fit_models", "signals", "glm", "contrasts", "voxel_test", "roi_tests", "study_page"]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = once(tmp_path_factory, "tiny", lambda folder: socialrl("run", make_tiny(folder)))
    return folder / "results"


@pytest.fixture
def config(undisturbed, tmp_path):
    """The same study, with results of its own."""
    data = undisturbed.parent / "data"
    places = {"bids": str(data / "bids"), "derivatives": str(data / "fmriprep")}
    copy = shutil.copyfile(undisturbed.parent / "config.yaml", tmp_path / "config.yaml")
    return edit_config(copy, places)


def start(config, *arguments):
    command = [sys.executable, "-m", "socialrl", "run", config, *arguments]
    return psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)


def catch(snakemake, rule):
    """Our own run's process that is inside a job of this rule."""
    while snakemake.poll() is None:
        for process in snakemake.children(recursive=True):
            with suppress(psutil.Error):
                if any(
                    f"/jobs/{rule}/" in f.path and ".lock" in f.path for f in process.open_files()
                ):
                    return process
        time.sleep(0.002)
    pytest.fail(f"No {rule} job was seen: {snakemake.stderr.read()}")


def test_killing_a_job_and_snakemake_in_every_stage(config, undisturbed):
    results = config.parent / "results"
    for rule in STAGES:
        snakemake = start(config, "--until", rule)
        catch(snakemake, rule).kill()
        while not list(results.glob(f".work/jobs/{rule}/*.error")) and snakemake.poll() is None:
            time.sleep(0.01)
        with suppress(ProcessLookupError):
            os.killpg(snakemake.pid, signal.SIGKILL)
        snakemake.communicate()
        for path in results.glob("[!.]*/**/*.*"):
            assert path.read_bytes() == (undisturbed / path.relative_to(results)).read_bytes()
    socialrl("run", config)
    assert_same_results(results, undisturbed)


def test_jobs_that_outlive_snakemake_do_no_harm(config, undisturbed):
    snakemake = start(config)
    catch(snakemake, "glm")
    assert "another run is writing" in socialrl("run", config, "--forceall", check=False).stderr
    snakemake.kill()
    socialrl("run", config)
    snakemake.communicate()
    assert_same_results(config.parent / "results", undisturbed)


def test_a_full_disk(config, undisturbed):
    results = config.parent / "results"
    results.mkdir()
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", results])
    skip_unless(mount.returncode == 0, "needs the right to mount a small disk")
    try:
        failed = socialrl("run", config, check=False)
        assert failed.returncode != 0
        assert "No space left" in failed.stderr
        assert any("/glm/" in name for name in finished(results))
        subprocess.run(["mount", "-o", "remount,size=200m", results], check=True)
        socialrl("run", config)
        assert_same_results(results, undisturbed)
    finally:
        subprocess.run(["umount", "--lazy", results], check=True)


def test_a_corrupt_image_stops_that_person_and_the_group_but_nobody_else(tiny):
    results = tiny.parent / "results"
    image = sorted(tiny.parent.glob("data/fmriprep/sub-02/func/*bold.nii.gz"))[1]
    image.write_bytes(image.read_bytes()[: image.stat().st_size // 2])
    failed = socialrl("run", tiny, check=False)
    assert failed.returncode != 0
    assert image.name in failed.stderr
    assert {path.stem for path in results.glob("*.html")} == {f"sub-0{n}" for n in (1, 3, 4, 5)}
    assert not list(results.glob("sub-02/*statmap*")) + list(results.glob("group/**/*statmap*"))

    before = {name: when for name, when in finished(results).items() if "/glm/" in name}
    socialrl("run", edit_config(tiny, {"exclude.participants": ["02"]}))
    assert before.items() <= finished(results).items()
    assert list(read_result(results / "exclusions.tsv")["participant_id"]) == ["sub-02"]
    assert set(read_result(results / "rois/tests.tsv")["n"]) == {4}
