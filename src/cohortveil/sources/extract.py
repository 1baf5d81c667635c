"""Opens a whole extract: a folder, zip file or workbook of tables, a database, or a dict of frames."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from cohortveil.runtime import BadInput
from cohortveil.sources.archives import list_members
from cohortveil.sources.catalogue import Extract, Reference
from cohortveil.sources.duckdb import open_duckdb
from cohortveil.sources.formats import read_file
from cohortveil.sources.frames import read_frame
from cohortveil.sources.listing import has_unlike_parts, is_litter, is_one_table, list_folder, name_tables
from cohortveil.sources.located import Located, with_digest
from cohortveil.sources.other_files import DUCKDB, SQLITE
from cohortveil.sources.postgres import is_address, open_postgres
from cohortveil.sources.sqlite import open_sqlite
from cohortveil.sources.text import Text
from cohortveil.sources.workbooks import WORKBOOK, list_sheets
from cohortveil.spec import Input
from cohortveil.storage.files import local_path, opened, read_bytes

__all__ = ["Extract", "Reference", "open_extract", "open_for"]

_DATABASES = {SQLITE: open_sqlite, DUCKDB: open_duckdb}
_TELLING_BYTES = 16


@contextmanager
def open_extract(data: Any) -> Iterator[Extract | None]:
    """None where `data` is one table: a file, a frame, a Parquet folder, a zip file of one, or a workbook of one."""
    path = _path_of(data)
    with nullcontext() if path and _is_single(path) else _open(data) as extract:
        yield extract


def open_for(data: Any, table: str | None, settings: Input) -> AbstractContextManager[Extract | None]:
    """For a spec that names this `table`, or none. Without one, whatever can be read as one table is left to be."""
    path = _path_of(data)
    if table and not path and _is_path(data) and not os.path.lexists(data):
        _start(Path(data))  # It says why.
    if table or not path:
        return _open(data)
    if path.is_dir():
        return nullcontext() if is_one_table(path) or has_unlike_parts(path) else _open(data)
    if _is_packed(path):
        members = [] if settings.member else list_members(path) or []
        return _open(data) if len(members) > 1 == len(_name_members(members)) else nullcontext()
    return _open(data)


def _is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike) and not is_address(data)


def _path_of(data: Any) -> Path | None:
    """A pipe has none: a look at its start would take that from its reader."""
    path = local_path(data) if _is_path(data) else None
    return path if path and (os.path.isdir(path) or os.path.isfile(path)) else None  # noqa: PTH112, PTH113


def _start(path: Path) -> bytes:
    with opened(path) as file:
        return file.read(_TELLING_BYTES)


def _is_packed(path: Path) -> bool:
    return _start(path).startswith(WORKBOOK)


def _is_single(path: Path) -> bool:
    if path.is_dir():
        return is_one_table(path)
    if not _is_packed(path):
        return False
    members = list_members(path)
    return len(list_sheets(read_bytes(path), str(path)) if members is None else members) <= 1


@contextmanager
def _open(data: Any) -> Iterator[Extract | None]:
    if isinstance(data, Mapping):
        yield Extract("the dict of frames", {_frame_name(key): _locate_frame(key, own) for key, own in data.items()})
    elif is_address(data):
        with open_postgres(data) as extract:
            yield extract
    elif (path := _path_of(data)) is None:
        yield None
    elif path.is_dir():
        yield Extract(str(path), _list_with_zipped(path))
    elif _is_packed(path):
        yield Extract(str(path), _list_packed(path))
    else:
        start = _start(path)
        opener = next((opener for mark, opener in _DATABASES.items() if re.match(mark, start)), None)
        with opener(path) if opener else nullcontext() as extract:
            yield extract


def _list_with_zipped(folder: Path) -> dict[str, Any]:
    """A zip file of several gives its tables too, but for those that lie unpacked in the folder."""
    files = list_folder(folder)
    zipped = {name: _list_packed(path) for name, path in files.items() if _is_zip_of_several(path)}
    found: dict[str, Any] = {name: path for name, path in files.items() if name not in zipped}
    unpacked = {name.casefold() for name in found}
    alike = Counter(name.casefold() for members in zipped.values() for name in members)
    for archive, members in zipped.items():
        for name in (name for name in members if name.casefold() not in unpacked):
            found[name if alike[name.casefold()] == 1 else f"{archive}/{name}"] = members[name]
    return found


def _is_zip_of_several(path: Path) -> bool:
    """A damaged one stays a table, so that its error comes only if it is asked for."""
    with suppress(BadInput):
        return path.is_file() and len(list_members(path) or ()) > 1
    return False


def _list_packed(path: Path) -> dict[str, Located]:
    if (members := list_members(path)) is None:
        key, parts = "sheet", {name: name for name in list_sheets(read_bytes(path), str(path))}
    else:
        key, parts = "member", _name_members(members)
    return {name: Located(partial(_read_part, path, key, part)) for name, part in parts.items()}


def _name_members(members: list[str]) -> dict[str, str]:
    return name_tables(member for member in members if not any(map(is_litter, PurePosixPath(member).parts)))


def _read_part(path: Path, key: str, part: str, settings: Input, wanted: set[str]) -> Text:
    """The table's name says which member or sheet it is, so its settings do not."""
    text = read_file(path, settings.replace(**{key: part}), wanted, f'{path}, {key} "{part}"')
    return text.guessed(**{key: None})


def _frame_name(key: Any) -> str:
    if not isinstance(key, str):
        raise BadInput("A dict of frames has text for its keys.", remedy="Give each frame under its table's name.")
    return key


def _locate_frame(name: str, frame: Any) -> Any:
    def read(settings: Input, _: set[str]) -> Text:
        return with_digest(read_frame(frame, settings, f'the data frame "{name}"'))

    return frame if isinstance(frame, str | os.PathLike) else Located(read)
