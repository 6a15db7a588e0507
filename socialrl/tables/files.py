"""From a file to rows of text."""

import csv
import io
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import charset_normalizer

from socialrl.errors import UserError

MAX_BYTES = 200_000_000
MAX_CELLS = 20_000_000
MAX_COLUMNS = 10_000
SAMPLE_CHARACTERS = 50_000
ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]
# How git-annex and Git LFS begin the stand-in for content that is not on this disk.
POINTERS = (b"/annex/objects/", b"version https://git-lfs")
BLANK_BETWEEN_CELLS = re.compile(r"[^\s,;][ \t]+[^\s,;]")

Rows = list[tuple[int, list[str]]]


def require_file(path: Path) -> None:
    """Refuse a file that is absent, unreadable, or only a stand-in for its content."""
    unfetched = f"{path}: its content has not been fetched. Run `datalad get` or `git lfs pull`."
    try:
        with path.open("rb") as file:
            if file.read(30).startswith(POINTERS):
                raise UserError(unfetched)
    except FileNotFoundError:
        absent = f"{path}: no such file. Check its name and folder."
        raise UserError(unfetched if path.is_symlink() else absent) from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}. Give a file that you can read.") from None


def read_rows(path: Path, whitespace: bool = False) -> tuple[Rows, str]:
    """The rows that are not blank, numbered as a spreadsheet shows them, and their separator."""
    require_file(path)
    _limit(path, path.stat().st_size, MAX_BYTES, "bytes")
    rows: Iterator[list[str]]
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        separator, rows = "", _sheet_rows(path)
    else:
        text = _text(path)
        separator = max(
            "\t;,", key=lambda candidate: _regular_rows(text[:SAMPLE_CHARACTERS], candidate)
        )
        rows = _split(text, separator)
        if whitespace and BLANK_BETWEEN_CELLS.search(text):
            rows = (_words(line) for line in text.splitlines())
    kept: Rows = []
    number = n_cells = 0
    try:
        for number, row in enumerate(rows, 1):
            n_cells += len(row) + 1
            _limit(path, len(row), MAX_COLUMNS, "columns")
            _limit(path, n_cells, MAX_CELLS, "cells")
            if any(map(str.strip, row)):
                kept.append((number, row))
    except csv.Error as error:
        raise UserError(
            f"{path}, row {number + 1}: cannot be split into cells ({error}). "
            "Look for a stray quotation mark."
        ) from None
    return kept, separator


def _limit(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise UserError(f"{path}: a table may have {limit:,} {unit} at most. Is this the table?")


def _text(path: Path) -> str:
    match = charset_normalizer.from_path(path, cp_isolation=ENCODINGS, threshold=10).best()
    if match is None or "\0" in str(match):
        raise UserError(f"{path}: not a text table. Save it as TSV, CSV (UTF-8) or xlsx.")
    return unicodedata.normalize("NFC", str(match))  # macOS may store an accent apart


def _split(text: str, separator: str, strict: bool = True) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline=None)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _words(line: str) -> list[str]:
    """Two tabs in a row enclose an empty cell; spaces only separate."""
    return [word for part in line.strip().split("\t") for word in part.split() or [""]]


def _regular_rows(sample: str, separator: str) -> int:
    """How many of the first rows this separator cuts into equally many cells."""
    if separator not in sample:
        return 0
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        widths.update(len(row) for row in islice(_split(sample, separator, strict=False), 50))
    return max((count for width, count in widths.items() if width > 1), default=0)


def _sheet_rows(path: Path) -> Iterator[list[str]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _limit(path, sum(part.file_size for part in archive.infolist()), MAX_BYTES, "bytes")
        with path.open("rb") as file:
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # the size that a sheet claims is often wrong
            filled = [sheet for sheet in sheets if any(map(any, islice(sheet.values, 1000)))]
            if len(filled) > 1:
                names = ", ".join(repr(sheet.title) for sheet in filled)
                raise UserError(f"{path}: has several sheets ({names}). Save the table by itself.")
            for sheet in filled:
                for row in sheet.values:
                    yield ["" if value is None else str(value) for value in row]
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise UserError(f"{path}: not a readable workbook ({error}). Save it again.") from None
