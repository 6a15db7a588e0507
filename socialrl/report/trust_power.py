from pathlib import Path


def power_summary(folder: Path) -> str:
    return f"Results: {folder}"
