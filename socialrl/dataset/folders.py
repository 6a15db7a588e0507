"""The study's folders: that they hold what the config names, and that results stay apart."""

from pathlib import Path

from socialrl.bids import ABSENT, T1W, Layout, generated_by, normalised
from socialrl.config import Config
from socialrl.dataset.findings import Findings
from socialrl.errors import UserError, suggest


def needs_events(config: Config) -> bool:
    return bool(config.first_level or (config.behavior and not config.behavior.table))


def open_folders(
    config: Config, found: Findings
) -> tuple[Layout | None, Layout | None, str | None]:
    """The raw and the preprocessed files of the study's task, as far as it needs them; the task.

    Unusable derivatives are one problem, and leave the events to be checked.
    """
    raw = Layout.scan(config.bids, "bids") if config.bids else None
    if raw is None or not needs_events(config):
        return None, None, config.task
    task = _task(config.task, raw)
    raw, derived = raw.for_task(task), None
    if config.first_level and config.derivatives:
        with found.collecting():
            derived = _derivatives(config.derivatives, config.space, task)
        if derived is None:
            return raw, None, task
    if problems := _filter_problems(config.filters, [raw, derived] if derived else [raw]):
        raise UserError(*problems)
    return raw, derived, task


def event_tasks(raw: Layout) -> list[str]:
    """The tasks that have events. There must be one."""
    shared = {file.entities.get("task") for file in raw.shared if file.kind == "events"}
    # A bare events.tsv serves every task.
    kinds = ("events", "raw") if None in shared else ("events",)
    tasks = sorted({*raw.values("task", *kinds), *filter(None, shared)})
    if not tasks:
        raise UserError(
            f"{raw.root}: has no events. They are expected at "
            "sub-<id>/func/sub-<id>_task-<task>_events.tsv."
        )
    return tasks


def _task(task: str | None, raw: Layout) -> str:
    tasks = event_tasks(raw)
    if task is None and len(tasks) > 1:
        raise UserError(f"task: {raw.root} has several tasks. Name one of {', '.join(tasks)}.")
    spelled = [
        name for name in tasks if name.lower() == (task or name).lower().removeprefix("task-")
    ]
    if task in tasks or len(spelled) == 1:
        return task if task in tasks else spelled[0]
    raise UserError(f"task: {raw.root} has no events of {task!r}. {suggest(str(task), tasks)}")


def _derivatives(root: Path, space: str, task: str) -> Layout:
    if (root / "fmriprep").is_dir() and not any(root.glob("sub-*/")):
        root /= "fmriprep"  # as versions before 21 lay out their output folder
    derived = Layout.scan(root, "derivatives").for_task(task)
    spaces = derived.values("space", "bold")
    if not spaces:
        raise UserError(
            f"derivatives: {root} has no preprocessed BOLD of task {task!r}. Name the folder that "
            "holds fMRIPrep's sub-<id> folders."
        )
    if space not in spaces:
        raise UserError(f"space: {root} has no BOLD in {space!r}. {suggest(space, spaces)}")
    return derived


def _filter_problems(filters: dict[str, str], layouts: list[Layout]) -> list[str]:
    values: dict[str, set[str]] = {}
    for file in (file for layout in layouts for file in layout.files()) if filters else ():
        for key, value in file.entities.items():
            values.setdefault(key, {ABSENT}).add(value)
            if file.kind == "t1w":
                values.setdefault(T1W + key, {ABSENT}).add(value)
    return [
        f"filters.{key}: no file has {key}-{value}. "
        + (suggest(value, sorted(values[key])) if key in values else suggest(key, sorted(values)))
        for key, value in filters.items()
        if normalised(value) not in values.get(key, ())
    ]


def results_problems(config: Config, inputs: list[Path]) -> list[str]:
    """Results are overwritten and removed, so their folder must hold nothing of anyone else's."""
    results, remedy = config.results.resolve(), "Give the results a folder of their own."
    folders = [folder.resolve() for folder in (config.bids, config.derivatives) if folder]
    for path in (*folders, *(path.parent.resolve() / path.name for path in inputs)):
        if path.is_relative_to(results):
            return [f"results: {config.results} holds the input {path}. {remedy}"]
    for folder in folders:
        if results.is_relative_to(folder) and results.relative_to(folder).parts[0][:4] == "sub-":
            return [f"results: {config.results} lies among a participant's data. {remedy}"]
    if results.exists() and not results.is_dir():
        return [f"results: {config.results} is a file. {remedy}"]
    described = (results / "dataset_description.json").exists()
    if described and "socialrl" not in generated_by(results):
        return [f"results: {config.results} holds a dataset that socialrl did not write. {remedy}"]
    return []
