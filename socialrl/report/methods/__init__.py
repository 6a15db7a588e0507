"""The Methods section, written from the settings and numbers that were used.

Each part yields sentences, with `words.PARAGRAPH` between paragraphs. A work in references.tsv is
listed if its citation stands in the text.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from socialrl import results
from socialrl.report.methods import behavior, group, imaging, sample
from socialrl.report.stored import Stored
from socialrl.report.trust import methods as trust
from socialrl.tables import read_result


def _software(stored: Stored) -> Iterator[str]:
    about = stored.json(results.DESCRIPTION)
    versions = about["Software"]
    yield (
        f"Analyses ran in socialrl {about['GeneratedBy'][0]['Version']} with the random seed "
        f"{about['Seed']}, on Python {versions['python']} and Snakemake {versions['snakemake']} "
        "(Mölder et al., 2021)."
    )
    if stored.config.first_level:
        yield f"Imaging steps used nilearn {versions['nilearn']} (Abraham et al., 2014)."


PARTS: dict[str, Callable[[Stored], Iterable[str]]] = {
    "Participants": sample.participants,
    "Social value orientation": sample.orientation,
    "Learning models": behavior.models,
    "Recovery": trust.recovery,
    "Behavioral analyses": behavior.analyses,
    "Preprocessing": imaging.preprocessing,
    "First-level model": imaging.first_level,
    "Group analyses": group.voxels,
    "Regions of interest": group.rois,
    "Robustness": trust.robustness,
    "Power": trust.power,
    "Software": _software,
}


def _literal(text: str) -> str:
    """Keeps users' labels from becoming HTML, links or formulas. Code is literal already."""
    return re.sub(r"(`[^`]*`)|[<\[$]", lambda found: found[1] or f"\\{found[0]}", text)


def methods(stored: Stored) -> str:
    blocks = ["# Methods"]
    if stored.simulated:
        blocks.append("**These methods describe an analysis of SIMULATED data.**")
    blocks.append("*Add the ethics, the task and the acquisition, which socialrl does not know.*")
    for title, write in PARTS.items():
        if text := " ".join(write(stored)):
            blocks += [f"## {title}", *(part.strip() for part in _literal(text).split("\n\n"))]
    text = "\n\n".join(filter(None, blocks))
    works = read_result(Path(__file__).with_name("references.tsv"))
    cited = sorted(work.reference for work in works.itertuples() if work.citation in text)
    return f"{text}\n\n## References\n\n" + "".join(f"- {work}\n" for work in cited)
