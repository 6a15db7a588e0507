"""Reads BIDS physiological recordings and their sidecars."""

import io
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip, isal_zlib

from socialrl.bids import sidecar_of
from socialrl.errors import UserError
from socialrl.tables import require_file

MIN_RATE_HZ = {"cardiac": 20.0, "respiratory": 5.0}


@dataclass(frozen=True)
class Recording:
    """A file of samples, as its sidecars describe it."""

    path: Path
    rate_hz: float
    start_s: float
    columns: list[str]

    def text(self) -> bytes:
        require_file(self.path)
        try:
            data = self.path.read_bytes()
            return (igzip.decompress(data) if self.path.suffix == ".gz" else data).rstrip()
        except (OSError, EOFError, isal_zlib.error) as error:  # type: ignore[misc]
            raise UserError(f"{self.path} cannot be read ({error}). Copy it again.") from None

    def samples(self) -> dict[str, np.ndarray]:
        return self.parse(self.text())

    def parse(self, text: bytes) -> dict[str, np.ndarray]:
        """Every column by name, with NaN for a missing sample."""
        remedy = (
            f"Each row needs {len(self.columns)} numbers ({', '.join(self.columns)}), "
            "with `n/a` for a missing sample and no header."
        )
        if not text:
            raise UserError(f"{self.path} is empty. {remedy}")
        # Stricter than pandas, which would take an empty cell's neighbour for its value.
        try:
            table = np.loadtxt(io.BytesIO(text.replace(b"n/a", b"nan")), ndmin=2, comments=None)
        except ValueError as error:
            raise UserError(f"{self.path}: {str(error).split(';')[0]} {remedy}") from None
        if table.shape[1] != len(self.columns):
            raise UserError(f"{self.path} has {table.shape[1]} columns. {remedy}")
        if len(table) != count_rows(text):
            raise UserError(f"{self.path} has blank rows, which would shift its clock. {remedy}")
        table[np.isinf(table)] = np.nan
        return dict(zip(self.columns, table.T, strict=True))


def count_rows(text: bytes) -> int:
    return text.count(b"\n") + 1


def describe(path: Path) -> Recording:
    """A recording's rate, start and columns, by the BIDS inheritance principle."""
    sidecar: Any = sidecar_of(path)
    rate, start, columns = (sidecar.get(k) for k in ("SamplingFrequency", "StartTime", "Columns"))
    lacking = []
    if not (_is_number(rate) and rate > 0):
        lacking.append("`SamplingFrequency`, a positive number in Hz")
    if not _is_number(start):
        lacking.append("`StartTime`, the first sample's time in seconds from the first volume")
    if not (isinstance(columns, list) and len({str(c).lower() for c in columns}) == len(columns)):
        lacking.append('`Columns`, a list of distinct names such as ["cardiac", "respiratory"]')
    if lacking:
        raise UserError(f"{path}: its JSON sidecar needs {'; '.join(lacking)}.")
    return Recording(path, float(rate), float(start), [str(name).lower() for name in columns])


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def source_of(signal: str, recordings: list[Recording]) -> Recording | None:
    """The one recording that holds `cardiac` or `respiratory`, if any does."""
    holders = [recording for recording in recordings if signal in recording.columns]
    if len(holders) > 1:
        raise UserError(
            f"{holders[0].path} and {holders[1].path} both have a `{signal}` column. "
            "Rename the one that is not to be used in its sidecar's `Columns`."
        )
    if holders and holders[0].rate_hz < MIN_RATE_HZ[signal]:
        raise UserError(
            f"{holders[0].path}: {holders[0].rate_hz:g} Hz is too slow for a {signal} signal, "
            f"which needs {MIN_RATE_HZ[signal]:g} Hz. Check `SamplingFrequency` in its sidecar."
        )
    return holders[0] if holders else None
