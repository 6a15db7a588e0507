"""A participant's maps and ROI estimates, from their stored model."""

from socialrl import first_level
from socialrl.first_level.names import Expression
from socialrl.jobs.workspace import Workspace
from socialrl.results import Person


def contrasts(
    work: Workspace, *, person: Person, expressions: dict[str, Expression], units: str
) -> None:
    if not work.has(person.stored("voxels.npz")):  # Excluded since the jobs were planned.
        return
    model = first_level.Model.load(work.results / person.stored("voxels.npz"))
    estimated = first_level.contrasts(model, expressions)
    summary = first_level.contrast_summary(estimated)
    summary.insert(0, "participant_id", person.id)
    work.write(person.file("contrasts.tsv"), summary)
    for name, contrast in estimated.items():
        if not contrast.estimable:
            continue
        about = {"Contrast": expressions[name], "Runs": contrast.runs, "Note": contrast.note}
        maps = {(stat, False): values for stat, values in contrast.values.items()}
        if contrast.kind == "t":
            maps["effect", True] = maps.pop(("native_effect", False))
            del maps["native_variance", False]
        for (stat, native), values in maps.items():
            per = "unit" if native else "SD"
            unit = {"Units": f"{units}; for a modulator, per {per}"} if stat == "effect" else {}
            work.write_image(person.map(name, stat, native), values, model.affine, **about, **unit)

    model = first_level.Model.load(work.results / person.stored("rois.npz"))
    if model.series:
        table = first_level.series_contrasts(model, expressions).rename(
            columns={"native_effect": "effect_native", "native_variance": "variance_native"}
        )
        coverage = work.read(person.qc("rois.tsv")).set_index("roi")["coverage"]
        table.insert(0, "participant_id", person.id)
        table.insert(4, "coverage", table["roi"].map(coverage))
        work.write(person.file("rois.tsv"), table)
