"""What a running step is handed."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from socialrl.glossary import describe_columns
from socialrl.tables import read_result, write_table


@dataclass(frozen=True)
class Workspace:
    results: Path
    """Holds the results of the jobs that this one needs."""
    staged: Path
    """What is written here moves to the same place in `results`, once the step has succeeded."""
    scratch: Path
    """Survives an interruption, and is removed on success."""
    threads: int
    simulated: bool

    def has(self, name: str) -> bool:
        return (self.results / name).exists()

    def read(self, name: str) -> pd.DataFrame:
        return read_result(self.results / name)

    def read_json(self, name: str) -> Any:
        return json.loads((self.results / name).read_text())

    def output(self, name: str) -> Path:
        path = self.staged / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write(self, name: str, table: pd.DataFrame, **about: object) -> None:
        """A table and its sidecar."""
        write_table(table, self.output(name))
        self.write_json(name.removesuffix(".tsv") + ".json", about | describe_columns(table))

    def write_image(self, name: str, array: np.ndarray, affine: Any, **about: object) -> None:
        """An image and its sidecar."""
        from socialrl.images import save_image  # Behavioral steps do without nibabel.

        save_image(array, affine, self.output(name))
        self.write_json(name.removesuffix(".nii.gz") + ".json", about)

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        if content := {"Simulated": True} | content if self.simulated else content:
            self.output(name).write_text(json.dumps(content, indent=2, default=str) + "\n")
