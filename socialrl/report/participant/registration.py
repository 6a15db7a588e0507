"""How well a participant's raw scans were brought into the template's space."""

from dataclasses import replace

from socialrl.report import slices
from socialrl.report.blocks import Plot, Section, Table
from socialrl.report.figures import BLUE
from socialrl.report.participant.checks import OVERLAPS
from socialrl.report.participant.own import Own

WHITE_MATTER = 2


def section(own: Own) -> Section | None:
    if not (files := own.subject.registered) or own.overlaps.empty:
        return None
    labels, affine = own.stored.volume(files.tissues)
    template = own.stored.volume(files.template)
    first, *rest = slices.overview(template, n_axial=4)
    cuts = [*rest, slices.whole(template)[1]]

    def outlined(images: dict[str, str]) -> slices.Mosaic:
        rows = [[replace(first, title=title), *cuts] for title in images]
        mosaic = slices.Mosaic(rows, slices.voxel_mm(template), bar=False)
        volumes = [own.stored.volume(name) for name in images.values()]
        scaled = [(values / values[template[0] > 0].mean(), grid) for values, grid in volumes]
        mosaic.anatomy([volume for volume in scaled for _ in rows[0]])
        mosaic.outline(mosaic.sample((labels > 0, affine)), 0.5, slices.OUTLINE)
        mosaic.outline(mosaic.sample((labels == WHITE_MATTER, affine)), 0.5, BLUE)
        return mosaic

    overlaps = Table(
        own.overlaps.replace({"measure": OVERLAPS}),
        "Dice overlaps, from 0 to 1. One below its threshold suggests a failed registration.",
        {"scan": "Scan", "measure": "Measure", "value": "Dice", "threshold": "Threshold"},
        files.quality,
        marked=~own.overlaps[["passed"]].set_axis(["value"], axis=1),
    )
    anatomy = Plot(
        outlined({"T1w": files.t1w, "Template": files.template}).finish(),
        "The borders of this person's brain (red) and white matter (blue). On their normalised "
        "T1w they show the segmentation, and should follow its edges. On the template they show "
        "the normalisation: look at the brain's edge and the ventricles.",
    )
    scans = Plot(
        outlined(files.mean_scans).finish(),
        "The same borders on each run's mean image. Look for a shift, and for stretching of the "
        "frontal and temporal poles.",
    )
    return Section("Registration", [overlaps, anatomy, scans])
