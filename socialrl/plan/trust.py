"""The jobs that ask whether the findings can be trusted."""

from socialrl.config import Config
from socialrl.jobs.job import Job
from socialrl.plan.behavior import BehaviorJobs
from socialrl.plan.cohort import Cohort
from socialrl.plan.first_level import FirstLevelJobs
from socialrl.plan.group import GroupJobs


def plan_trust(
    cohort: Cohort, fitting: BehaviorJobs, scans: FirstLevelJobs | None, tests: GroupJobs
) -> list[Job]:
    return []


def plan_power(config: Config) -> Job:
    raise NotImplementedError
