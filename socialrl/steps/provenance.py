"""What made the results: the settings with every default filled in, and the software."""

import platform
import re
from importlib import metadata

import yaml

from socialrl import __version__, results
from socialrl.config import Config
from socialrl.jobs.workspace import Workspace


def software() -> dict[str, str]:
    needs = [line for line in metadata.requires("socialrl") or [] if "extra ==" not in line]
    names = [re.split("[<>=; ]", line)[0] for line in needs]
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in names}


def provenance(work: Workspace, *, config: Config) -> None:
    heading = "# These results are from SIMULATED data.\n" if work.simulated else ""
    settings = yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False)
    work.output(results.RESOLVED_CONFIG).write_text(heading + settings)
    description = {
        "Name": "socialrl results" + (" from SIMULATED data" if work.simulated else ""),
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "socialrl", "Version": __version__}],
        "Software": software(),
        "Seed": config.seed,
    }
    work.write_json(results.DESCRIPTION, description)
    if config.preprocess:
        work.write_json(f"{results.PREPROCESSED}/{results.DESCRIPTION}", description)
