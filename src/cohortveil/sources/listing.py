"""Finds the tables among the files of a folder or a zip file, and names them."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from cohortveil.runtime import BadInput
from cohortveil.runtime.system import is_named_as_litter
from cohortveil.sources.lakes import refuse_logged, refuse_unfinished
from cohortveil.sources.parquet import is_parquet, parquet_files

_LITTER = re.compile(
    r"(?i)(\.|__MACOSX$|_SUCCESS$|_(started|committed)_|_(common_)?metadata$).*"
    r"|(licen[cs]e|read[ _-]?me|copying|notice|change(log|s)|(sha\d*|md5|check)sums?)(\.(txt|text))?"
    r"|(.*data[ _-]?)?dictionary([ _-].*)?\.csv"
    r"|.*(\.(toml|md|rst|pdf|docx?|pptx?|rtf|html?|xml|xslt?|css|js|json|ya?ml|png|jpe?g|gif|svg|sql|py|ipynb|r|rmd"
    r"|sas|sas7bcat|do|sps|sh|log|bak|lock|crc|md5|sha256|wal)|~|-(wal|shm|journal))"
)
_ENDING = re.compile(r"(?i)(\.(snappy|zstd))?(\.[a-z][a-z0-9]{1,7})?(\.(gz|zip))?$")
_PART = re.compile(r"(?i)[^=]+=.*|(part|data|chunk)[-_.]?\d.*\.parquet|part-\d.*|\d{6}_\d+")
_OURS = ("evidence/manifest.json", "comparison.json")


def is_litter(name: str) -> bool:
    """A file or folder that lies among the tables and is none."""
    return is_named_as_litter(name) or bool(_LITTER.fullmatch(name))


def name_tables(files: Iterable[str]) -> dict[str, str]:
    """Each table's name, with its file. Files that share a stem are called by as much of their paths as differs."""
    names = {file: _ENDING.sub("", PurePosixPath(file).name, count=1) or file for file in sorted(files)}
    for longer in (lambda file: _ENDING.sub("", file, count=1), str):
        alike = Counter(map(str.casefold, names.values()))
        names = {file: name if alike[name.casefold()] == 1 else longer(file) for file, name in names.items()}
    return {name: file for file, name in names.items()}


def list_folder(folder: Path) -> dict[str, Path]:
    """The tables in it and in its folders. A release or a comparison that was written there is passed over."""
    files = (path.relative_to(folder).as_posix() for path in _tables_under(folder, {folder.resolve()}))
    return {name: folder / file for name, file in name_tables(files).items()}


def is_one_table(folder: Path) -> bool:
    """Whether it is a Parquet folder, sound or not: its files are alike, or are named as the parts of a table."""
    refuse_logged(folder)
    refuse_unfinished(folder)
    if any(_PART.fullmatch(entry.name) for entry in _entries(folder)):
        return True
    try:
        return bool(parquet_files(folder))
    except BadInput:
        return False


def has_unlike_parts(folder: Path) -> bool:
    """Whether it has several tables, some Parquet. They may be meant as one, whose reader says how they differ."""
    tables = list_folder(folder).values()
    return not tables or (len(tables) > 1 and any(path.is_dir() or is_parquet(path) for path in tables))


def _tables_under(folder: Path, seen: set[Path]) -> Iterator[Path]:
    for entry in _entries(folder):
        if not os.path.isdir(entry):  # noqa: PTH112 (this one raises nothing)
            yield entry
        elif entry.resolve() not in seen and not any(os.path.lexists(entry / name) for name in _OURS):
            seen.add(entry.resolve())
            yield from [entry] if _stands_alone(entry) else _tables_under(entry, seen)


def _stands_alone(folder: Path) -> bool:
    """One that is refused is listed, so that its error comes if it is asked for."""
    try:
        return is_one_table(folder)
    except BadInput:
        return True


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(entry for entry in folder.iterdir() if not is_litter(entry.name))
    except OSError as error:
        raise BadInput(
            f"cannot be read ({error.strerror}).", where=str(folder), remedy="Check its permissions."
        ) from None
