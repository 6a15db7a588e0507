"""Preprocessing of raw scans."""

from typing import Any, Literal

from socialrl.config.base import Section


class Preprocess(Section):
    """Preprocessing of raw scans with nipype and ANTs."""

    tool: Literal["ants"] = "ants"
    """The toolkit."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"tool": value} if isinstance(value, str) else value
