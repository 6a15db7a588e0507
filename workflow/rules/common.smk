import sys

from socialrl.jobs import records
from socialrl.plan import launch
from socialrl.plan.launch import TARGETS

# Inside a cluster job the plan is already on disk, and the config is not read again.
PLAN = None
if workflow.is_main_process:
    PLAN = launch.prepare(workflow.configfiles, set(getattr(workflow.dag_settings, "targets", ())))

# The rerun records belong with the results, whatever --directory says.
workflow.overwrite_workdir = None


workdir: launch.working_directory()


wildcard_constraints:
    key=r"[\w-]+",
    digest=r"[0-9a-f]+",


onstart:
    launch.begin(PLAN, on_cluster=workflow.non_local_exec)


onsuccess:
    launch.print_findings(PLAN)


onerror:
    launch.print_failures()


def target(name):
    return lambda _: launch.target(PLAN, name) if PLAN else []


def step(rule):
    """The files of a rule's jobs. Each is described in a file, which holds its resources too."""
    return f"jobs/{rule}/{{key}}.{{digest}}"


def described(rule, field):
    return lambda wildcards: records.describe(step(rule).format(**wildcards))[field]


def raised_on_retry(rule, field):
    return lambda wildcards, attempt: described(rule, field)(wildcards) * 2 ** (attempt - 1)


def declare(name, group=None, local=False, environment=None):
    """Declare the rule that runs the jobs of this name."""

    rule:
        name:
            name
        input:
            described(name, "needs"),
        output:
            step(name) + ".done",
        log:
            step(name) + ".log",
        threads: described(name, "threads")
        resources:
            mem_mb=raised_on_retry(name, "mem_mb"),
            runtime=raised_on_retry(name, "runtime"),
        params:
            python=sys.executable,
        group:
            group
        localrule: local
        conda:
            environment
        shell:
            "{params.python:q} -m socialrl.jobs {output:q} {threads} > {log:q} 2>&1"
