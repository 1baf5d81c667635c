"""Reads any table as text. A file's format is told by its first bytes, never by its name."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from cohortveil.cohort import Origin
from cohortveil.cohort.kinds import named_as_codes
from cohortveil.cohort.numbers import shown_decimal_mark
from cohortveil.runtime import quoted, require_room
from cohortveil.sources.archives import unwrap
from cohortveil.sources.delimited import read_delimited
from cohortveil.sources.frames import read_frame
from cohortveil.sources.located import Located
from cohortveil.sources.other_files import START, refuse_other_file
from cohortveil.sources.parquet import input_sha256, parquet_files, read_parquet, starts_as_parquet
from cohortveil.sources.redcap import find_dictionary, read_dictionary
from cohortveil.sources.text import Text
from cohortveil.sources.typed_files import read_typed, typed_format
from cohortveil.sources.workbooks import WORKBOOK, read_workbook
from cohortveil.spec import Input
from cohortveil.storage.blocks import Blocks, from_start, sha256, size_of, to_end, whole
from cohortveil.storage.cells import Cells
from cohortveil.storage.files import local_path, opened
from cohortveil.storage.scratch import spool
from cohortveil.text.notation import fold_label

# These formats are read whole. In memory they take about so many times their size.
_WORKBOOK_GROWTH, _STATISTICS_GROWTH = 30, 8


def read_text(data: Any, settings: Input, named: Sequence[str] = ()) -> Text:
    """Read a path or a frame. `named` are columns that it should have, which help to find the sheet and the header."""
    if isinstance(data, Text):
        return data
    if isinstance(data, Located):
        text = data.read(settings, set(map(fold_label, named)))
    elif isinstance(data, str | os.PathLike):
        text = read_file(local_path(data), settings, set(map(fold_label, named)))
    else:
        text = read_frame(data, settings)
    text = _with_labels(_with_dictionary(respell_header(text, named)))
    mark = cache(partial(decimal_mark_of, text.cells))
    return replace(text, origin=replace(text.origin, decimal_mark=mark))


def decimal_mark_of(cells: Cells) -> str | None:
    return shown_decimal_mark(cells.drop(*filter(named_as_codes, cells.columns)))


def read_file(path: Path, settings: Input, wanted: set[str], called: str = "") -> Text:
    name = called or str(path)
    if files := parquet_files(path):
        origin = replace(Origin.of_rows(name, settings), sha256=input_sha256(path, files))
        return read_parquet(path, files, sum(file.stat().st_size for file in files), origin)
    with opened(path) as file:
        raw = file if file.seekable() else spool(to_end(file))
        digest = sha256(from_start(raw))
        data, member = unwrap(raw, name, settings.member)
        size = size_of(data)
        data.seek(0)
        start = data.read(START)
        if start.startswith(WORKBOOK):
            require_room(_WORKBOOK_GROWTH * size, name, "Reading this workbook")
            text = read_workbook(whole(from_start(data)), name, settings, wanted)
        elif starts_as_parquet(start):
            require_room(2 * size, name, "Reading this file")
            text = read_parquet(whole(from_start(data)), [], size, Origin.of_rows(name, settings))
        elif kind := typed_format(start):
            require_room(_STATISTICS_GROWTH * size, name, "Reading this file")
            text = read_typed(whole(from_start(data)), kind, name, settings)
        else:
            refuse_other_file(start, name)
            text = read_delimited(Blocks(lambda: from_start(data)), name, settings, wanted, size)
    return replace(text, origin=replace(text.origin, path=path, sha256=digest)).guessed(member=member)


def respell_header(text: Text, named: Sequence[str]) -> Text:
    """A column takes the spec's name for it where the two differ only in letter case or spaces."""
    header = text.cells.columns
    absent = {fold_label(name): name for name in set(named) - set(header)}
    alike = Counter(map(fold_label, header))
    names = {
        name: absent[key]
        for name in header
        if (key := fold_label(name)) in absent and alike[key] == 1 and name not in named
    }
    if not names:
        return text
    variables = {names.get(name, name): variable for name, variable in text.origin.variables.items()}
    note = f"Spelt as in the spec, not as in the header: {quoted(names.values())}."
    return Text(text.cells.rename(names), replace(text.origin, variables=variables), (*text.notes, note))


def _with_dictionary(text: Text) -> Text:
    path, name, header = text.origin.path, text.origin.input.dictionary, text.cells.columns
    if name is None and path and (name := find_dictionary(path, header)):
        text = text.guessed(f'Read with the REDCap dictionary "{name}".', dictionary=name)
    if name is None:
        return text
    variables = read_dictionary((path.parent if path else Path()) / name, header)
    return replace(text, origin=replace(text.origin, variables=variables))


def _with_labels(text: Text) -> Text:
    """Only a column whose every code has a label takes them: in any other, the numbers are measurements."""
    labelled = [
        codes.replace(dict(variable.value_labels))
        for name, variable in text.origin.variables.items()
        if variable.value_labels
        and name in text.cells.columns
        and ((codes := text.cells[name].str.strip_chars()) != "").any()
        and (text.origin.input.literal or codes.is_in(["", *variable.value_labels]).all())
    ]
    if labelled and not text.origin.input.labels:
        names = quoted(column.name for column in labelled)
        return text.guessed(f"Read as codes: {names}. For their value labels, set labels = true under [input].")
    return replace(text, cells=text.cells.with_columns(labelled)) if labelled else text
