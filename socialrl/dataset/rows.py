"""Rows from many files as one table that remembers where each came from."""

import glob
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from socialrl.dataset.findings import Findings, listing
from socialrl.dataset.ids import participant_id
from socialrl.errors import UserError, suggest
from socialrl.tables import read_table, unify_case

RUN = ["participant_id", "run"]
WILDCARD = re.compile(r"(\*\*/|\*|\{[a-z_]+\})")


@dataclass(frozen=True)
class Source:
    """A table, with the participant and run that its name gives."""

    path: Path
    table: pd.DataFrame
    participant_id: str | None = None
    run: str | None = None


@dataclass(frozen=True)
class Rows:
    cells: pd.DataFrame
    """The study's own columns, as text."""
    origin: pd.DataFrame
    """`participant_id`, `run`, `source_file` and `source_row`, on the same index."""
    headers: dict[str, list[str]]
    """Each file's columns."""

    @classmethod
    def stack(cls, sources: list[Source]) -> Self:
        tables = [source.table for source in sources]
        cells = pd.concat(tables, ignore_index=True).astype(object)
        if len(tables) > 1:
            columns = {name: unify_case(column.tolist()) for name, column in cells.items()}
            cells = pd.DataFrame(columns, dtype=object)
        origin = pd.DataFrame(
            [(source.participant_id, source.run, str(source.path)) for source in sources],
            columns=["participant_id", "run", "source_file"],
            dtype=object,
        )
        origin = origin.loc[origin.index.repeat(list(map(len, tables)))].reset_index(drop=True)
        origin["source_row"] = np.concatenate([table.index for table in tables])
        return cls(cells, origin, {str(s.path): list(s.table.columns) for s in sources})

    def take(self, chosen: pd.Series | pd.Index) -> Self:
        """The rows of a mask, or of an index in its order."""
        origin = self.origin.loc[chosen]
        headers = {file: self.headers[file] for file in origin["source_file"].unique()}
        return type(self)(self.cells.loc[chosen], origin, headers)

    def place(self, row: object) -> str:
        return f"{self.origin.at[row, 'source_file']}, row {self.origin.at[row, 'source_row']}"

    def firsts(self, faulty: pd.Series) -> list[tuple[object, str]]:
        """The first faulty row of each file, and its place with a count of the others."""
        files = self.origin.loc[faulty[faulty].index, "source_file"]
        others = files.value_counts() - 1
        return [
            (row, self.place(row) + (f" (and {others[file]} more)" if others[file] else ""))
            for row, file in files.drop_duplicates().items()
        ]

    def lacking(self, column: str, purpose: str) -> list[str]:
        """A problem if any file lacks a column. Stacked, it would pass for empty cells."""
        files = [file for file, header in self.headers.items() if column not in header]
        if not files:
            return []
        near = suggest(column, self.headers[files[0]])
        return [f"{listing(files, 3)}: no column {column!r}, which {purpose}. {near}"]


def read_filled(path: Path) -> pd.DataFrame:
    table = read_table(path)
    if table.empty:
        raise UserError(f"{path}: has a header but no rows. Fill it in, or exclude it.")
    return table


def find_files(pattern: Path, key: str) -> dict[Path, dict[str, str]]:
    """The files that fit a pattern, each with what its name gives for the `{placeholders}`."""
    parts = WILDCARD.split(str(pattern))
    if len(parts) == 1:
        return {pattern: _bids_names(pattern)}
    search, expression = "", ""
    for part in parts:
        if part in ("*", "**/"):
            search += part
            expression += "[^/]*?" if part == "*" else "(?:.*/)?"
        elif WILDCARD.fullmatch(part):
            name = part[1:-1]
            search += "?*"
            expression += f"(?P={name})" if f"<{name}>" in expression else f"(?P<{name}>[^/]+?)"
        else:
            search += glob.escape(part)
            expression += re.escape(part)
    paths = sorted(glob.glob(search, recursive=True))  # noqa: PTH207 - the pattern is absolute
    found = {
        Path(path): _bids_names(Path(path)) | match.groupdict()
        for path in paths
        # Excel keeps a lock file beside each open workbook.
        if (match := re.fullmatch(expression, path)) and not Path(path).name.startswith("~$")
    }
    if not found:
        raise UserError(f"{key}: no file fits {pattern}. Paths start at the config's folder.")
    return found


def _bids_names(path: Path) -> dict[str, str]:
    names = {}
    if match := re.match(r"sub-[A-Za-z0-9+]+(?=[_.])", path.name):
        names["participant_id"] = match[0]
    if entities := re.findall(r"_((?:ses|run)-[A-Za-z0-9]+)(?=[_.])", path.name):
        names["run"] = "_".join(entities)
    return names


def read_people(
    pattern: Path, key: str, id_column: str | None, excluded: Iterable[str], found: Findings
) -> tuple[Rows | None, dict[str, object]]:
    """The rows of a table or of a pattern's files, and where each participant was first seen.

    IDs come from the file's name, from `id_column` (default: `participant_id`), or from both if
    they agree. People whose file is unreadable are seen but have no rows.
    """
    skipped = {one.lower() for one in excluded}
    sources = []
    seen: dict[str, object] = {}
    for path, names in find_files(pattern, key).items():
        with found.collecting():
            named = names.get("participant_id")
            owner = participant_id(named, path) if named else None
            if owner:
                seen.setdefault(owner, path)
            if owner is None or owner.lower() not in skipped:
                sources.append(Source(path, read_filled(path), owner, names.get("run")))
    if not sources:
        return None, seen
    rows = Rows.stack(sources)
    ids = _ids(rows, id_column, key, found)
    rows.origin["participant_id"] = ids
    for row, one in ids.dropna().drop_duplicates().items():
        seen.setdefault(one, rows.place(row))
    return rows.take(ids.notna() & ~ids.str.lower().isin(skipped)), seen


def _ids(rows: Rows, id_column: str | None, key: str, found: Findings) -> pd.Series:
    named = rows.origin["participant_id"]
    column = id_column or "participant_id"
    if named.notna().all() and not id_column and column not in rows.cells:
        return named
    purpose = f"says whose rows these are (or put {{participant_id}} into `{key}`)"
    if lacking := (rows if id_column else rows.take(named.isna())).lacking(column, purpose):
        raise UserError(*lacking)
    cells = rows.cells[column]
    spelled = {}
    for row, text in cells.dropna().drop_duplicates().items():
        with found.collecting():
            spelled[text] = participant_id(text, f"{rows.place(row)}, column {column!r}")
    written = cells.map(spelled).astype(object)
    for _, place in rows.firsts(cells.isna() & named.isna()):
        found.problems.append(f"{place}, column {column!r}: the ID is missing. Fill it in.")
    both = written.notna() & named.notna()
    for row, place in rows.firsts(written[both].str.lower() != named[both].str.lower()):
        found.problems.append(
            f"{place}, column {column!r}: says {written[row]}, but the file's name says "
            f"{named[row]}. Correct one, or take the ID from only one of them."
        )
    return named.where(named.notna(), written)
