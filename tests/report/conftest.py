import pickle

import pytest
from playwright.sync_api import sync_playwright

from socialrl.jobs.workspace import Workspace
from tests.report import studies
from tests.studies import once, socialrl

LAPTOP = {"width": 1366, "height": 800}


def _analysed(tmp_path_factory, make_config):
    def make(folder):
        socialrl("run", make_config(folder))

    return once(tmp_path_factory, make_config.__name__, make) / "results"


@pytest.fixture(scope="session")
def faulty_results(tmp_path_factory):
    return _analysed(tmp_path_factory, studies.make_faulty)


@pytest.fixture(scope="session")
def bare_results(tmp_path_factory):
    return _analysed(tmp_path_factory, studies.make_bare)


@pytest.fixture(scope="session")
def own_model_results(tmp_path_factory):
    return _analysed(tmp_path_factory, studies.make_own_model)


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def tab(browser):
    """Fails the test on any console error, or any request for more than the page itself."""
    problems = []

    def requested(request):
        is_page = request.is_navigation_request() and request.url.startswith("file:")
        if not (is_page or request.url.startswith(("data:", "blob:"))):
            problems.append(request.url)

    page = browser.new_page(viewport=LAPTOP, offline=True)
    page.on("request", requested)
    page.on("pageerror", problems.append)
    page.on("console", lambda note: note.type == "error" and problems.append(note.text))
    yield page
    page.close()
    assert problems == []


def run_again(results, job, staged, **changes):
    """Repeat a job such as `page/sub-01` in this process, writing to `staged`."""
    [path] = results.glob(f".work/jobs/{job}.*.job")
    step, simulated = pickle.loads(path.read_bytes())
    step(Workspace(results, staged, staged, 1, simulated), **changes)
