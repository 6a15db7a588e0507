"""Writes the config reference from the schema: `python -m socialrl.config.reference`."""

import json
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from socialrl.config.base import Section
from socialrl.config.study import Config

_HEADING = """\
# Config reference

Paths are relative to the config file. An unknown or repeated key is an error. Where a list is
expected, a single value will do. `<name>` stands for a name of your choice: letters, digits and
underscores. `python -m socialrl.config.reference > docs/config.md` writes this page.
"""


def reference() -> str:
    return "\n".join([_HEADING, *_tables("", Config)])


def _tables(path: str, section: type[Section]) -> Iterator[str]:
    rows, below = [], []
    for key, field in section.model_fields.items():
        parts = list(_parts(field.annotation))
        inner = [part for part in parts if isinstance(part, type) and issubclass(part, Section)]
        named = any(get_origin(part) is dict for part in parts)
        below += [(f"{path}.{key}{'.<name>' * named}".lstrip("."), one) for one in inner]
        choices = [f"`{x}`" for p in parts if get_origin(p) is Literal for x in get_args(p)]
        meaning = " ".join((field.description or "").split()).replace("|", r"\|")
        if not all(choice in meaning for choice in choices):
            meaning += f" One of {', '.join(dict.fromkeys(choices))}."
        rows.append(f"| `{key}` | {_default(field, bool(inner))} | {meaning} |\n")
    title = f"`{path}`" if path else "Top level"
    yield f"## {title}\n\n| key | default | meaning |\n| --- | --- | --- |\n{''.join(rows)}"
    for inner_path, one in below:
        yield from _tables(inner_path, one)


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)


def _default(field: FieldInfo, is_section: bool) -> str:
    if field.is_required():
        return "required"
    if is_section or field.default in (None, [], {}):
        return ""
    return "`" + json.dumps(to_jsonable_python(field.default)).replace('"', "") + "`"


if __name__ == "__main__":
    print(reference(), end="")
