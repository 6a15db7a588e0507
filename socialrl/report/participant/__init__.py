"""A participant's page."""

import pandas as pd

from socialrl import results
from socialrl.config.report import Report
from socialrl.report import words
from socialrl.report.blocks import Link, Section, Table, Text
from socialrl.report.html import Page, render
from socialrl.report.participant import behavior, checks, model, physiology, registration, scans
from socialrl.report.participant.own import Own

__all__ = ["Own", "participant_page"]

SCAN_SECTIONS = [scans.motion, scans.signal, physiology.section, model.section]
HEADINGS = {
    "verdict": "Verdict",
    "description": "Reason",
    "where": "Where",
    "value": "Value",
    "bad_if": "Look if",
    "threshold": "Threshold",
}


def participant_page(
    own: Own, limits: Report, dropped: pd.DataFrame, simulated: bool
) -> tuple[Page, dict[str, object]]:
    """The page, and the row of the study's QC table. `dropped` has the run and `fd_mm` of each
    scan of the runs that were left out."""
    found = checks.all_checks(own, limits)
    sections = [
        _verdict(found),
        behavior.section(own),
        registration.section(own),
        scans.dropped_runs(own, dropped),
    ]
    if len(own.scans):
        sections += [section(own) for section in SCAN_SECTIONS]
    page = render(own.person.id, sections, simulated, [Link("Study report", results.STUDY_PAGE)])
    page.tables[own.person.qc("checks.tsv")] = found
    return page, checks.summary_row(own, found)


def _verdict(found: pd.DataFrame) -> Section:
    concerns = found[found["verdict"] != "fine"].sort_values("verdict", kind="stable")
    passed = found[(found["verdict"] == "fine") & found["value"].notna()]
    headline = {
        "fine": Text("Fine: no check breaks its limit.", "fine"),
        "look": Text(
            f"Look: {words.count(len(concerns), 'reason')}. This participant is in the analyses.",
            "look",
        ),
        "excluded": Text("Excluded from the group analyses.", "excluded"),
    }[checks.verdict(found)]
    limits = "Exclusions follow the config's `exclude`, and the other limits its `report`."
    unknown = found.loc[(found["bad_if"] != "") & found["value"].isna(), "description"].unique()
    rest = Table(passed, limits, HEADINGS | {"description": "Measure"})
    return Section(
        "Verdict",
        [
            headline,
            Table(concerns, limits, HEADINGS),
            Text(f"Could not be measured: {'; '.join(unknown)}.") if len(unknown) else None,
            Section(f"{words.count(len(passed), 'check')} passed", [rest], folded=True),
        ],
    )
