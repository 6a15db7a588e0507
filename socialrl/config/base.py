"""What every section of the config shares: strict keys and a few value types."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from socialrl.errors import suggest


class Section(BaseModel):
    """A group of settings. Each field's docstring is its entry in the config reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )

    @classmethod
    def expand(cls, value: Any) -> Any:
        """Turn a shorthand, such as a bare name, into the full mapping."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        value = cls.expand(value)
        if isinstance(value, dict) and (unknown := [k for k in value if k not in cls.model_fields]):
            raise ValueError(
                " ".join(f"Unknown key {k!r}. {suggest(k, cls.model_fields)}" for k in unknown)
            )
        return value


def beside_config(path: Path, info: ValidationInfo) -> Path:
    """Paths are relative to the config file. Symbolic links are kept, for DataLad."""
    folder = (info.context or {}).get("folder", Path.cwd())
    return folder / os.path.expanduser(path)  # noqa: PTH111 - Path raises on an unknown user


def as_list(value: Any) -> Any:
    if value is None:  # a key whose entries have all been commented out
        return []
    return value if isinstance(value, list | tuple) else [value]


def _identifier(name: str) -> str:
    if not (name.isascii() and name.isidentifier() and name[0].isalpha() and len(name) <= 60):
        raise ValueError(
            f"{name!r} cannot be a name. Use up to 60 letters, digits and underscores, "
            "starting with a letter."
        )
    return name


ConfigPath = Annotated[Path, AfterValidator(beside_config)]
Name = Annotated[str, AfterValidator(_identifier)]
# Tables are read with their headers in lower case, so the config's spelling does not matter.
Column = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]
Columns = Annotated[list[Column], BeforeValidator(as_list)]
Texts = Annotated[list[str], BeforeValidator(as_list)]
NumberOrColumn = Annotated[float | Column, Field(union_mode="left_to_right")]
Fraction = Annotated[float, Field(ge=0, le=1)]
