"""The manual agrees with the product."""

import re

import pytest
import yaml

from socialrl.config import Config, load_config
from socialrl.config.reference import reference
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_the_config_reference_is_current_and_complete():
    assert (ROOT / "docs/config.md").read_text() == reference()
    assert "|  |\n" not in reference()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "yaml")])
def test_yaml_examples_are_valid_settings(text, tmp_path):
    example = yaml.safe_load(text)
    if not set(example) <= set(Config.model_fields):
        example = {"first_level": example}
    least = {"behavior": {"paradigm": "bandit"}, "first_level": {"events": {"outcome": {}}}}
    settings = {name: section | example.pop(name, {}) for name, section in least.items()}
    settings |= {"bids": "bids"} | ({} if "preprocess" in example else {"derivatives": "fmriprep"})
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings | example))
    assert set(example) <= load_config(tmp_path / "config.yaml").model_fields_set


@pytest.mark.parametrize("study", ["advice", "self_other", "social_feedback"])
def test_each_analysis_of_a_paper_has_its_output(study, request):
    results = request.getfixturevalue(f"{study}_results")
    section = (ROOT / "docs/papers.md").read_text().split(f"## `{study}`")[1].split("\n## ")[0]
    outputs = re.findall(r"`((?:behavior|group|rois)/[\w./]+|exclusions.tsv)`", section)
    assert outputs
    assert [name for name in outputs if not (results / name).exists()] == []
