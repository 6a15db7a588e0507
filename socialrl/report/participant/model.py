"""A participant's GLM: its design, its residuals and its maps."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from socialrl.report import figures, slices, words
from socialrl.report.blocks import Plot, Section, Table
from socialrl.report.figures import BLUE, GREY, INK, ORANGE, WIDTH
from socialrl.report.participant.own import Own

MOST_MAPS = 12
MOST_NAMES = 60
SHOWN_T = 3
CONTRAST_HEADINGS = {
    "contrast": "Contrast",
    "kind": "Kind",
    "estimable": "Estimable",
    "runs": "Informed by",
    "vif": "Variance inflation",
    "df": "df",
    "note": "Note",
}


def section(own: Own) -> Section:
    designs = {run: own.file("design.tsv", run) for run in own.runs}
    task = [own.stored.sidecar(own.person.file("design.tsv", run))["Task"] for run in own.runs]
    names = list(dict.fromkeys(name for columns in task for name in columns))
    matrix = pd.concat(designs.values(), ignore_index=True).fillna(0)
    main = [n for n in names if matrix[n].any() and not re.search("_(derivative|dispersion)$", n)]
    plots = (
        [_design(designs, matrix, names, main), _correlations(own, designs, main)] if main else []
    )
    contrasts = Table(
        own.contrasts,
        "Variance inflation is the factor by which other regressors raise a contrast's variance. "
        "A contrast that cannot be estimated is missing from that group test alone.",
        CONTRAST_HEADINGS,
        own.person.file("contrasts.tsv"),
    )
    return Section("Model", [*plots, contrasts, _maps(own)])


def _scaled(table: pd.DataFrame) -> np.ndarray:
    """Regressors x scans, each within -1 and 1."""
    values = table.to_numpy(float).T
    return values / np.abs(values).max(axis=1, keepdims=True).clip(min=1e-30)


def _design(
    designs: dict[str, pd.DataFrame], matrix: pd.DataFrame, task: list[str], main: list[str]
) -> Plot:
    nuisance = [name for name in matrix if name not in task]
    height = 0.14 * min(len(main), MOST_NAMES)
    figure = Figure((WIDTH, height + 1.75))
    left = _room_for(main)
    ax = figures.place(figure, left, 0.5, WIDTH - left - 0.15, height + 1)
    depth = len(main) / height
    for columns, top, rows in ((main, 0, len(main)), (nuisance, len(main), depth)):
        if columns:
            extent = (0, len(matrix), top + rows, top)
            ax.imshow(
                _scaled(matrix[columns]), "gray", aspect="auto", vmin=-1, vmax=1, extent=extent
            )
    labels: list[tuple[float, str]] = list(enumerate(main)) if len(main) <= MOST_NAMES else []
    labels.append((len(main) + depth / 2, words.count(len(nuisance), "nuisance column")))
    for y, name in labels:
        ax.text(
            -0.005,
            y + 0.5,
            name,
            ha="right",
            va="center",
            size=7.5,
            transform=ax.get_yaxis_transform(),
        )
    lengths = np.array([len(design) for design in designs.values()])
    ends = lengths.cumsum()
    figures.run_names(ax, list(designs), ends - lengths / 2)
    ax.vlines(ends[:-1], 0, len(main) + depth, ORANGE)
    ax.axhline(len(main), color=ORANGE)
    ax.set(ylim=(len(main) + depth, 0), xlim=(0, len(matrix)), yticks=[], xlabel="Scan")
    return Plot(
        figure,
        "The design matrix, without the response function's derivatives. Each row is scaled to "
        "its largest value, and mid-grey is 0. Look for events that stop before "
        "their run does, and for rows that look alike.",
    )


def _room_for(names: list[str]) -> float:
    return float(np.clip(0.062 * max(map(len, names)) + 0.3, 1.4, 3.2))


def _correlations(own: Own, designs: dict[str, pd.DataFrame], main: list[str]) -> Plot:
    """Beside the autocorrelation."""
    centred = [(d - d.mean()).reindex(columns=main, fill_value=0) for d in designs.values()]
    r = pd.concat(centred).corr().to_numpy()
    left = _room_for(main)
    side = float(np.clip(0.14 * len(main), 2, 5.7 - left))
    figure = Figure((WIDTH, side + 0.8))
    ax = figures.place(figure, left, 0.5, side, side)
    ax.imshow(r, "PuOr_r", vmin=-1, vmax=1)
    ax.set_axis_off()
    ax.set_title("Correlations of the task regressors", size=9)
    size = min(7.5, 62 * side / len(main))
    for y, name in enumerate(main if len(main) <= MOST_NAMES else []):
        ax.text(-0.7, y, name, ha="right", va="center", size=size)
    pairs = np.abs(np.nan_to_num(np.tril(r, -1)))
    for y, x in np.argwhere(np.tri(len(main), k=-1)) if len(main) <= 8 else ():
        ink = "white" if pairs[y, x] > 0.6 else INK
        ax.text(x, y, f"{r[y, x]:.2f}", ha="center", va="center", size=6.5, color=ink)
    first, second = np.unravel_index(pairs.argmax(), pairs.shape)
    strongest = f"{main[first]} and {main[second]} correlate most, at r = {r[first, second]:.2f}. "

    ax = figures.place(figure, WIDTH - 3.6, 0.5, 2.1, side)
    lags = own.qc("autocorrelation.tsv").groupby("lag")[["before", "after", "white"]].mean()
    ax.plot(lags["before"], ".-", color=ORANGE, label="Before whitening")
    ax.plot(lags["after"], ".-", color=BLUE, label="After")
    ax.plot(lags["white"], "--", color=GREY, label="White noise")
    ax.set(xlabel="Lag (scans)", ylabel="Autocorrelation")
    ax.locator_params(axis="x", nbins=4, integer=True)
    ax.locator_params(axis="y", nbins=5)
    ax.set_title("Residuals", size=9)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), borderaxespad=0.2, fontsize=8)
    return Plot(
        figure,
        "Left: correlations, from -1 (purple) to 1 (brown), with the columns in the order of the "
        f"rows. {strongest * bool(pairs.any())}Effects of regressors that correlate strongly are "
        "hard to tell apart. Right: after whitening, the residuals should follow the dashed line, "
        "which lies below 0 because the design was removed.",
    )


def _maps(own: Own) -> Plot | None:
    estimable = own.contrasts[own.contrasts["estimable"] & (own.contrasts["kind"] == "t")]
    names = list(estimable["contrast"])
    if not names:
        return None
    first, *rest = slices.overview(own.stored.mask)
    rows = [[replace(first, title=name), *rest] for name in names[:MOST_MAPS]]
    maps = [own.stored.volume(own.person.map(name, "t")) for name in names[:MOST_MAPS]]
    mosaic = slices.Mosaic(rows, slices.voxel_mm(own.stored.mask))
    mosaic.anatomy(own.mean)
    t = mosaic.sample([one for one in maps for _ in rows[0]])
    mosaic.paint(np.where(np.abs(t) >= SHOWN_T, t, np.nan), slices.SIGNED, -8, 8, "t")
    more = f" {len(names) - MOST_MAPS} more are in this person's folder." * (len(names) > MOST_MAPS)
    return Plot(
        mosaic.finish(),
        f"Each t contrast where |t| ≥ {SHOWN_T}, uncorrected, on the mean image. Scattered specks "
        f"are normal; a rim around the brain or the ventricles is motion.{more}",
    )
