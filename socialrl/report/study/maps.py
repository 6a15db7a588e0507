"""The file and the title of a row of the voxel tests."""

from typing import Any

from socialrl import results


def map_name(test: Any, stat: str) -> str:
    native = test["scale"] == "native"
    return results.group_map(test["test"], test["contrast"], str(test["sample"]), stat, native)


def title_of(test: Any) -> str:
    parts = [test["contrast"]]
    parts += [str(test["sample"])] * (test["sample"] != "all")
    parts += ["per unit of the modulator"] * (test.get("scale") == "native")
    return ", ".join(parts)
