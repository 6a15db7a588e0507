"""The jobs that write the pages."""

from socialrl.jobs.job import Job
from socialrl.plan.behavior import BehaviorJobs
from socialrl.plan.cohort import Cohort
from socialrl.plan.first_level import FirstLevelJobs
from socialrl.plan.group import GroupJobs


def plan_report(
    cohort: Cohort,
    fitting: BehaviorJobs,
    scans: FirstLevelJobs | None,
    tests: GroupJobs,
    others: list[Job],
) -> list[Job]:
    return []
