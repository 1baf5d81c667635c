"""Reads any table as text. A file's format is told by its first bytes, never by its name."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from cohortveil.core.blocks import Blocks, from_start, sha256, size_of, to_end, whole
from cohortveil.core.cells import folded
from cohortveil.core.errors import quoted
from cohortveil.core.files import opened
from cohortveil.core.input import Input
from cohortveil.core.memory import require_room
from cohortveil.core.scratch import spooled
from cohortveil.core.store import Cells
from cohortveil.table.archives import unwrap
from cohortveil.table.delimited import read_delimited
from cohortveil.table.frames import read_frame
from cohortveil.table.kinds import named_as_codes
from cohortveil.table.numbers import shown_decimal_mark
from cohortveil.table.other_files import START, refuse_other_file
from cohortveil.table.parquet import input_sha256, parquet_files, read_parquet, starts_as_parquet
from cohortveil.table.redcap import find_dictionary, read_dictionary
from cohortveil.table.source import Source, Text
from cohortveil.table.typed_files import read_typed, typed_format
from cohortveil.table.workbooks import WORKBOOK, read_workbook

# These formats are read whole. In memory they take about so many times their size.
_WORKBOOK_GROWTH, _STATISTICS_GROWTH = 30, 8


def read_text(data: Any, settings: Input, named: Sequence[str] = ()) -> Text:
    """Read a path or a frame. `named` are columns that it should have, which help to find the sheet and the header."""
    if isinstance(data, Text):
        return data
    if isinstance(data, str | os.PathLike):
        text = _read_file(Path(data), settings, set(map(folded, named)))
    else:
        text = read_frame(data, settings)
    text = _with_labels(_with_dictionary(spelt_as(text, named)))
    mark = cache(partial(decimal_mark_of, text.cells))
    return replace(text, source=replace(text.source, decimal_mark=mark))


def decimal_mark_of(cells: Cells) -> str | None:
    return shown_decimal_mark(cells.drop(*filter(named_as_codes, cells.columns)))


def _read_file(path: Path, settings: Input, wanted: set[str]) -> Text:
    name = str(path)
    if files := parquet_files(path):
        source = replace(Source.of_rows(name, settings), sha256=input_sha256(path, files))
        return read_parquet(path, files, sum(file.stat().st_size for file in files), source)
    with opened(path) as file:
        raw = file if file.seekable() else spooled(to_end(file))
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
            text = read_parquet(whole(from_start(data)), [], size, Source.of_rows(name, settings))
        elif kind := typed_format(start):
            require_room(_STATISTICS_GROWTH * size, name, "Reading this file")
            text = read_typed(whole(from_start(data)), kind, name, settings)
        else:
            refuse_other_file(start, name, settings, wanted)
            text = read_delimited(Blocks(lambda: from_start(data)), name, settings, wanted, size)
    return replace(text, source=replace(text.source, path=path, sha256=digest)).guessed(member=member)


def spelt_as(text: Text, named: Sequence[str]) -> Text:
    """A column takes the spec's name for it where the two differ only in letter case or spaces."""
    header = text.cells.columns
    absent = {folded(name): name for name in set(named) - set(header)}
    alike = Counter(map(folded, header))
    names = {
        name: absent[key]
        for name in header
        if (key := folded(name)) in absent and alike[key] == 1 and name not in named
    }
    if not names:
        return text
    variables = {names.get(name, name): variable for name, variable in text.source.variables.items()}
    note = f"Spelt as in the spec, not as in the header: {quoted(names.values())}."
    return Text(text.cells.rename(names), replace(text.source, variables=variables), (*text.notes, note))


def _with_dictionary(text: Text) -> Text:
    path, name, header = text.source.path, text.source.input.dictionary, text.cells.columns
    if name is None and path and (name := find_dictionary(path, header)):
        text = text.guessed(f'Read with the REDCap dictionary "{name}".', dictionary=name)
    if name is None:
        return text
    variables = read_dictionary((path.parent if path else Path()) / name, header)
    return replace(text, source=replace(text.source, variables=variables))


def _with_labels(text: Text) -> Text:
    """Only a column whose every code has a label takes them: in any other, the numbers are measurements."""
    labelled = [
        codes.replace(dict(variable.value_labels))
        for name, variable in text.source.variables.items()
        if variable.value_labels
        and name in text.cells.columns
        and ((codes := text.cells[name].str.strip_chars()) != "").any()
        and (text.source.input.literal or codes.is_in(["", *variable.value_labels]).all())
    ]
    if labelled and not text.source.input.labels:
        names = quoted(column.name for column in labelled)
        return text.guessed(f"Read as codes: {names}. For their value labels, set labels = true under [input].")
    return replace(text, cells=text.cells.with_columns(labelled)) if labelled else text
