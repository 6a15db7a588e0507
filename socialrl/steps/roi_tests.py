"""Group tests in the ROIs, the region-by-contrast ANOVAs and the time courses."""

import pandas as pd

from socialrl import results, rois
from socialrl.config.first_level import FirstLevel
from socialrl.config.group import Group
from socialrl.config.rois import RoiAnalyses
from socialrl.jobs.workspace import Workspace
from socialrl.results import Person
from socialrl.steps.glm import read_series


def roi_tests(
    work: Workspace,
    *,
    settings: Group,
    analyses: RoiAnalyses,
    model: FirstLevel,
    t_contrasts: list[str],
    signals: list[str],
    task: str | None,
    seed: int,
) -> None:
    participants = work.read(results.PARTICIPANTS)
    people = [Person(one, task) for one in participants["participant_id"]]
    estimates = pd.concat([work.read(p.file("rois.tsv")) for p in people], ignore_index=True)
    work.write(results.ROI_ESTIMATES, estimates)
    estimates = estimates[estimates["contrast"].isin(t_contrasts)]
    work.write(results.ROI_TESTS, rois.test(estimates, participants, settings, seed))
    if analyses.anova:
        tables = {name: rois.anova(estimates, anova) for name, anova in analyses.anova.items()}
        work.write(results.ROI_ANOVA, pd.concat(tables, names=["anova"]).reset_index("anova"))
    for name, course in analyses.time_courses.items():
        responses = {}
        for person in people:
            kept = read_series(work, person)
            responses[person.id] = rois.time_course(
                kept.series, kept.inputs, kept.design, model, course, signals
            )
        everyone = pd.concat(responses, names=["participant_id"]).reset_index("participant_id")
        for table, rows in rois.summarise_time_courses(everyone, participants, course).items():
            work.write(results.time_courses(name, table), rows)
