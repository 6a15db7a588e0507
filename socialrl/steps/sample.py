"""Who enters the group tests, with which covariates, and who does not and why."""

import pandas as pd

from socialrl import group, results
from socialrl.config.group import GroupTest
from socialrl.errors import UserError
from socialrl.jobs.workspace import Workspace
from socialrl.results import Person


def sample(
    work: Workspace,
    *,
    covariates: pd.DataFrame | None,
    exclusions: pd.DataFrame,
    scanned: list[Person],
    tests: list[GroupTest],
) -> None:
    """`covariates` is None where the analyses of behavior have made them."""
    if covariates is None:
        covariates = work.read(results.BEHAVIOR_COVARIATES)
        exclusions = work.read(results.BEHAVIOR_EXCLUSIONS)
    after_preprocessing = [person.file("exclusions.tsv") for person in scanned]
    exclusions = pd.concat([exclusions, *map(work.read, filter(work.has, after_preprocessing))])
    work.write(results.EXCLUSIONS, exclusions.sort_values("participant_id", kind="stable"))
    gone = set(exclusions.loc[exclusions["scope"] == "participant", "participant_id"])
    covariates = covariates[~covariates["participant_id"].isin(gone)]
    if covariates.empty:
        raise UserError("Nobody is left to analyse. Check the rules under `exclude`.")
    work.write(results.PARTICIPANTS, covariates)
    if len(genotypes := group.genotype_table(covariates, tests)):
        work.write(results.GENOTYPES, genotypes)
    if people := [person for person in scanned if person.id not in gone]:
        work.write(results.CONTRASTS, pd.concat(work.read(p.file("contrasts.tsv")) for p in people))
        work.write(results.QUALITY, pd.DataFrame(_quality(work, person) for person in people))


def _quality(work: Workspace, person: Person) -> dict[str, object]:
    scans = work.read(person.qc("scans.tsv"))
    return {
        "participant_id": person.id,
        "n_runs": scans["run"].nunique(),
        "n_scans": len(scans),
        "mean_fd_mm": scans["fd_mm"].mean(),
        "max_fd_mm": scans["fd_mm"].max(),
        "censored_fraction": scans["censored"].mean(),
    }
