"""The jobs that ask whether the findings can be trusted."""

from dataclasses import replace
from functools import partial

from socialrl import behavior
from socialrl.config import Config
from socialrl.config.behavior import Behavior
from socialrl.jobs.job import Job
from socialrl.plan.behavior import COMPILE_SECONDS, SECONDS_PER_TRIAL_AND_MODEL, BehaviorJobs
from socialrl.plan.cohort import Cohort
from socialrl.plan.first_level import FirstLevelJobs
from socialrl.plan.group import GroupJobs
from socialrl.steps.trust_recovery import mark_tests, recover


def plan_trust(
    cohort: Cohort, fitting: BehaviorJobs, scans: FirstLevelJobs | None, tests: GroupJobs
) -> list[Job]:
    jobs = []
    if fitting.settings and cohort.config.recovery.enabled:
        jobs += _recovery(cohort, fitting, fitting.settings)
    return jobs


def _recovery(cohort: Cohort, fitting: BehaviorJobs, settings: Behavior) -> list[Job]:
    config, options = cohort.config, cohort.config.recovery
    step = partial(
        recover, trials=cohort.trials, settings=settings, options=options, seed=config.seed
    )
    n_models = len(behavior.load_models(settings))
    n_fits = n_models * (options.players + n_models * options.compared_players)
    size = n_fits * len(cohort.trials) / len(cohort.people) * (30 if settings.method == "em" else 1)
    recovered = cohort.job(
        step,
        needs=[fitting.fits],
        reads=behavior.user_files(settings),
        memory_mb=len(cohort.trials) / 500 + size / 5000,
        cpu_seconds=COMPILE_SECONDS + size * SECONDS_PER_TRIAL_AND_MODEL,
    )
    # Apart from the simulations, so that a new formula or covariate does not repeat them.
    step = partial(
        mark_tests,
        tests=dict(config.group.tests) if config.first_level else {},
        settings=settings,
        own=cohort.participants.head(0),
    )
    marked = cohort.job(step, "parameters", [recovered, fitting.summary])
    return [recovered, replace(marked, rule="vary_analysis")]


def plan_power(config: Config) -> Job:
    raise NotImplementedError
