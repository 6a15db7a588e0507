"""Reads a YAML file into the schema, and words its errors for users."""

import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from socialrl.config.study import Config
from socialrl.errors import UserError

MAX_BYTES = 200_000
MAX_DEPTH = 20
MAX_VALUES = 50_000


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to convert, so `007` and `no` stay as typed."""

    yaml_implicit_resolvers: dict[Any, Any] = {}
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise yaml.YAMLError(f"Settings are nested more than {MAX_DEPTH} levels deep.")
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                line = key.start_mark.line + 1
                raise yaml.YAMLError(f"Line {line} repeats the key {key.value!r}. Keep one.")
            seen.add(str(key.value))
        # Sorted, so that the order of keys cannot reach the results.
        mapping = super().construct_mapping(node, deep)
        return dict(sorted(mapping.items(), key=lambda item: str(item[0])))


_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("^(~|null|)$"), ["~", "n", ""])


def load_config(path: Path | str, overrides: dict[str, Any] | None = None) -> Config:
    """Read and validate a config. `overrides` replaces whole top-level keys."""
    path = Path(path).absolute()
    if not path.is_file():
        raise UserError(f"{path}: no such config file. `socialrl init BIDS_DIR` writes one.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path}: a config may be {MAX_BYTES:,} bytes at most. Is this the config?")
    try:
        settings = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}. Give a file that you can read.") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path}: not a valid config. {error}") from None
    if not isinstance(settings, dict):
        raise UserError(f"{path}: expected lines of `key: value`, such as `bids: data/bids`.")
    if _too_many_values(settings):
        raise UserError(f"{path}: its aliases expand to more than {MAX_VALUES:,} values.")
    try:
        return Config.model_validate(settings | (overrides or {}), context={"folder": path.parent})
    except ValidationError as error:
        raise UserError(*(f"{path}: {_describe(problem)}" for problem in error.errors())) from None


def _too_many_values(settings: dict[str, Any]) -> bool:
    values: list[Any] = [settings]
    for value in values:
        if isinstance(value, dict | list):
            values.extend(value.values() if isinstance(value, dict) else value)
        if len(values) > MAX_VALUES:
            return True
    return False


def _describe(problem: Any) -> str:
    key = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
    if problem["type"] == "missing":
        return f"{key} is required. Add it."
    if problem["type"] == "value_error":
        return f"{key}: " * bool(key) + str(problem["ctx"]["error"])
    if problem["type"] in ("model_type", "dict_type"):
        return f"{key}: expected indented lines of `key: value`, not {problem['input']!r}."
    return f"{key}: {problem['msg']}, not {problem['input']!r}."
