"""The main findings, as the terminal shows them at the end of a run."""

from pathlib import Path

from socialrl import results
from socialrl.tables import read_result


def power_summary(folder: Path) -> str:
    return f"Results: {folder}"


def summary(folder: Path) -> str:
    lines = []
    if (folder / results.ROI_TESTS).exists():
        tests = read_result(folder / results.ROI_TESTS)
        columns = ["test", "sample", "contrast", "roi", "estimate", "stat", "p_corrected"]
        lines.append(tests.loc[tests["p_corrected"] <= 0.05, columns].to_string(index=False))
    return "\n".join([*lines, f"Results: {folder}"])
