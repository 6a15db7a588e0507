"""The pages as a reader meets them: opened from disk, with no network."""

import base64
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from socialrl.images import load_volume
from socialrl.report.blocks import Section, Table
from socialrl.report.html import render
from socialrl.tables import read_result
from tests.report.studies import MARKUP, MOVED, SCRIPT

DEMOS = ["advice_results", "self_other_results", "social_feedback_results"]
SURVEY = """() => ({
  links: [...document.links].map((link) => link.href),
  ids: [...document.querySelectorAll("[id]")].map((part) => part.id),
  broken: [...document.images].filter((image) => !image.naturalWidth).length,
  captions: [...document.querySelectorAll("figure")].map((f) => f.lastElementChild.textContent),
  overflow: document.documentElement.scrollWidth > innerWidth,
})"""


def assert_sound(tab, path):
    tab.goto(path.as_uri())
    found = tab.evaluate(SURVEY)
    assert len(set(found["ids"])) == len(found["ids"])
    for link in map(urlparse, found["links"]):
        target = path.parent / unquote(link.path)
        assert link.scheme == "file"
        assert target.is_file(), link.path
        assert not link.fragment or link.fragment in found["ids"]
    assert not found["broken"]
    assert not found["overflow"]
    assert all(caption.strip() for caption in found["captions"])
    if tab.locator("iframe").count():
        expect(open_viewer(tab).locator("output")).to_contain_text("mm")


def open_viewer(tab):
    tab.locator("iframe").scroll_into_view_if_needed()
    return tab.frame_locator("iframe")


@pytest.mark.parametrize("study", [*DEMOS, "faulty_results"])
def test_pages_load_and_their_links_resolve(tab, study, request):
    results = request.getfixturevalue(study)
    for page in ("report.html", "sub-01.html"):
        assert_sound(tab, results / page)


@pytest.mark.slow
@pytest.mark.parametrize("study", [*DEMOS, "faulty_results", "bare_results", "own_model_results"])
def test_every_page_does(tab, study, request):
    results = request.getfixturevalue(study)
    pages = list(results.glob("*.html"))
    assert len(pages) == 1 + len(read_result(results / "verdicts.tsv"))
    for page in pages:
        assert_sound(tab, page)


def test_the_quality_table_sorts_and_leads_to_the_person(tab, faulty_results):
    tab.goto((faulty_results / "report.html").as_uri())
    table = tab.locator("#participants table").first
    verdicts = read_result(faulty_results / "verdicts.tsv")
    for ascending in (True, False):
        table.get_by_role("button", name="Largest FD").click()
        expected = verdicts.sort_values("max_fd_mm", ascending=ascending)["participant_id"]
        assert table.get_by_role("link").all_inner_texts() == list(expected)
    assert table.locator("tbody tr").first.locator("mark").all_inner_texts()[1].startswith("3.")
    table.get_by_role("link").first.click()
    expect(tab.locator("h1")).to_have_text(MOVED)


def test_tables_sort_by_value_and_filter(tab, tmp_path):
    values = [10, 9, -1e-5, np.nan, np.inf, -20, *range(100, 140)]
    rows = pd.DataFrame({"name": [f"sub-{n}" for n in range(len(values))], "value": values})
    page = render("Test", [Section("Rows", [Table(rows, "Rows.")])], simulated=False)
    (tmp_path / "page.html").write_text(page.html, encoding="utf-8")
    tab.goto((tmp_path / "page.html").as_uri())
    names = tab.locator("tr:visible td:first-child")
    tab.get_by_role("button", name="value").click()
    assert names.all_inner_texts() == list(rows.sort_values("value")["name"])
    tab.get_by_role("button", name="name").click()
    assert names.all_inner_texts() == list(rows["name"])
    tab.get_by_role("searchbox").fill("SUB-27")
    assert names.all_inner_texts() == ["sub-27"]


def test_markup_in_labels_stays_text(tab, faulty_results):
    tab.goto((faulty_results / "report.html").as_uri())
    assert tab.locator("b, img[src=x]").count() == 0
    sources = tab.locator("img").evaluate_all("images => images.map((image) => image.src)")
    drawings = [ElementTree.fromstring(base64.b64decode(one.split(",")[1])) for one in sources]
    drawn = {text for drawing in drawings for text in drawing.itertext()}
    menu = open_viewer(tab).locator("select")
    for label in (MARKUP, SCRIPT):
        assert label in tab.locator("main").inner_text()
        assert label in drawn
        expect(menu).to_contain_text(label)


def test_the_viewer_reads_out_the_stored_map(tab, advice_results):
    tab.goto((advice_results / "report.html").as_uri())
    viewer = open_viewer(tab)
    readout = viewer.locator("output")
    expect(readout).to_contain_text("mm")
    viewer.locator("select").select_option("mean: epsilon3")
    t, affine = load_volume(
        advice_results / "group/mean/contrast-epsilon3_stat-stat_statmap.nii.gz"
    )
    expect(readout).to_contain_text(f"t ≈ {np.nanmax(t):.1f}, significant")

    viewer.locator("canvas").nth(2).click(position={"x": 80, "y": 110})
    expect(readout).to_contain_text("not significant")
    place, value = readout.inner_text().split(" mm: t ≈ ")
    mm = [*map(int, place.strip("()").split(",")), 1]
    assert mm[0] < 0
    voxel = np.floor(np.linalg.solve(affine, mm)[:3] + 0.5).astype(int)
    assert float(value.split(",")[0]) == pytest.approx(t[tuple(voxel)], abs=0.15)


def test_printing_opens_what_is_folded_and_cuts_no_table(tab, faulty_results):
    tab.goto((faulty_results / "report.html").as_uri())
    assert tab.locator("details:not([open])").count()
    assert tab.pdf(format="A4").startswith(b"%PDF")
    assert not tab.locator("details:not([open])").count()
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": 720, "height": 1000})  # A4 within its margins
    assert tab.evaluate("document.documentElement.scrollWidth") <= 720
