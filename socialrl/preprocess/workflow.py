"""One participant, from raw scans to fMRIPrep-style derivatives."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from socialrl.config.preprocess import Preprocess
from socialrl.errors import UserError
from socialrl.preprocess import anatomy, ants, confounds, coregister, motion, quality, resample
from socialrl.preprocess.checks import problems, scan_problems
from socialrl.preprocess.engine import Pipeline
from socialrl.preprocess.outputs import anatomy_files, run_files
from socialrl.preprocess.scans import RawRun, start_time
from socialrl.preprocess.template import chosen_template
from socialrl.seeds import random_stream
from socialrl.tables import write_table

_CACHE_PREFIX = "socialrl_ants_"


def run_participant(
    t1w: Path,
    runs: Sequence[RawRun],
    settings: Preprocess,
    output: Path,
    scratch: Path,
    seed: int,
    threads: int,
) -> pd.DataFrame:
    participant_id = t1w.name.split("_")[0]
    if found := problems(settings) + scan_problems(participant_id, t1w, runs):
        raise UserError(*found)
    # Steps run in folders of their own.
    t1w, runs = t1w.absolute(), [RawRun(run.bold.absolute(), run.sidecar) for run in runs]

    cache = scratch.resolve() / (_CACHE_PREFIX + _fingerprint(t1w, runs, settings, seed))
    for other in set(cache.parent.glob(f"{_CACHE_PREFIX}*")) - {cache}:
        shutil.rmtree(other)
    ants_seed = int(random_stream(seed, "preprocess", participant_id).integers(1, 2**31))
    results = _steps(cache, t1w, runs, settings, ants_seed, threads).run(threads)
    verdicts = _publish(results, t1w, runs, settings, output)
    shutil.rmtree(cache)
    with suppress(OSError):  # it stays if it holds anything that is not ours
        scratch.rmdir()
    return verdicts


def _steps(
    cache: Path, t1w: Path, runs: Sequence[RawRun], settings: Preprocess, seed: int, threads: int
) -> Pipeline:
    steps = Pipeline(cache)
    conformed = steps.add(anatomy.conform, t1w=t1w, settings=settings)
    brain = steps.add(anatomy.extract_brain, conformed=conformed, settings=settings, seed=seed)
    tissues = steps.add(anatomy.segment, brain=brain)
    warp = steps.add(anatomy.normalise, brain=brain, settings=settings, seed=seed)
    normalised = steps.add(
        quality.assess_anatomy, brain=brain, tissues=tissues, normalisation=warp, settings=settings
    )
    for i, run in enumerate(runs):
        moved = steps.add(motion.estimate_motion, f"_{i}", bold=run.bold)
        placed = steps.add(
            coregister.coregister,
            f"_{i}",
            bold=run.bold,
            phase_axis=run.phase_axis if settings.correct_distortion else None,
            motion=moved,
            brain=brain,
            tissues=tissues,
            seed=seed,
        )
        resampled = steps.add(
            resample.resample,
            f"_{i}",
            run=run,
            motion=moved,
            coregistration=placed,
            normalisation=warp,
            anatomy=normalised,
            threads=threads,
        )
        steps.add(confounds.write_confounds, f"_{i}", tr=run.tr, motion=moved, resampled=resampled)
    return steps


def _fingerprint(t1w: Path, runs: Sequence[RawRun], settings: Preprocess, seed: int) -> str:
    """Changes with anything that a result depends on: contents, settings, this code or ANTs."""
    template = chosen_template(settings)
    files = [t1w, template.t1w, template.mask, *(run.bold for run in runs)]
    facts = [settings.model_dump(mode="json"), seed, [run.sidecar for run in runs]]
    facts.append(ants.call("antsRegistration", "--version"))
    for path in [*filter(None, files), *sorted(Path(__file__).parent.glob("*.py"))]:
        with path.open("rb") as file:
            facts.append(hashlib.file_digest(file, "sha256").hexdigest())
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def _publish(
    results: dict[str, Any], t1w: Path, runs: Sequence[RawRun], settings: Preprocess, output: Path
) -> pd.DataFrame:
    """Files are copied, not moved, so that an interruption here loses nothing either."""
    made, names = results["assess_anatomy"], anatomy_files(t1w, settings, output)
    copies = {
        names.t1w: made.t1w,
        names.mask: made.mask,
        names.tissues: made.tissues,
        names.template: made.template,
    }
    overlaps = [(t1w.name, measure, value) for measure, value in made.overlaps.items()]
    for i, run in enumerate(runs):
        files = run_files(run.bold, settings, output)
        images, tables = results[f"resample_{i}"], results[f"write_confounds_{i}"]
        copies |= {files.bold: images.bold, files.mask: images.mask, files.boldref: images.boldref}
        copies |= {files.confounds: tables.table, files.confounds_sidecar: tables.sidecar}
        placed = results[f"coregister_{i}"]
        overlaps.append((run.bold.name, "bold_brain_dice", placed.brain_dice))
        sidecar = {
            "RepetitionTime": run.tr,
            "StartTime": start_time(run.sidecar),
            "SliceTimingCorrected": False,
            "SkullStripped": False,
            "DistortionCorrected": placed.distortion is not None,
        } | {key: run.sidecar[key] for key in ["TaskName"] if key in run.sidecar}
        files.sidecar.parent.mkdir(parents=True, exist_ok=True)
        files.sidecar.write_text(json.dumps(sidecar, indent=2))
    names.t1w.parent.mkdir(parents=True, exist_ok=True)
    for target, source in copies.items():
        shutil.copyfile(source, target)

    verdicts = pd.DataFrame(overlaps, columns=["scan", "measure", "value"])
    verdicts["threshold"] = verdicts["measure"].map(quality.THRESHOLDS)
    verdicts["passed"] = verdicts["value"] >= verdicts["threshold"]
    write_table(verdicts, names.quality)
    return verdicts
