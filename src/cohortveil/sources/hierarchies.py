"""Reads a hierarchy from a file in ARX's layout."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from cohortveil.cohort import Column, Hierarchy, Ints, Origin, row_with_each
from cohortveil.cohort.numbers import parse_plain
from cohortveil.runtime import BadInput
from cohortveil.sources.delimited import guess_separator, read_records
from cohortveil.sources.grid import NumberedRow
from cohortveil.storage.blocks import whole
from cohortveil.storage.encoding import as_utf8
from cohortveil.storage.files import read_bytes
from cohortveil.text.notation import ANY, fold_label

_BRACKETED = rb'\{[^{}"\r\n]*\}|[\]\[(][^\]\[()",;\r\n]+[,;][^\]\[()",;\r\n]+[\]\[)]'
"""A set, or an interval."""


def read_hierarchy(path: Path, column: Column, cells: pl.Series, origin: Origin) -> Hierarchy:
    """One line for each value: the value, then its labels up to the broadest. `cells` are the column as written."""
    raw, name = read_bytes(path), str(path)
    paths = _read_tree(whole(as_utf8(raw, name)[0]), name, column.name)
    if len({labels[-1] for labels in paths}) > 1 or len(paths[0]) == 1:
        paths = [(*labels, ANY) for labels in paths]
    if column.blank >= 0 and all(labels[0] for labels in paths):
        paths.append(("",) * (len(paths[0]) - 1) + paths[0][-1:])
    leaf = _match(column, cells, [labels[0] for labels in paths])
    lacking = (leaf < 0) & (column.counts > 0)
    if lacking.any():
        raise BadInput(
            f"{path.name} lacks this value (values that it lacks: {lacking.sum():,}).",
            where=origin.locate(column.name, int(np.argmax(lacking[column.codes]))),
            remedy="Add a line for each to the hierarchy, or list those that are blanks under missing.",
        )
    return Hierarchy(tuple(pl.Series(level) for level in zip(*paths, strict=True)), np.maximum(leaf, 0), raw)


def _split(data: bytes, name: str) -> Iterator[NumberedRow]:
    """ARX quotes no label, and many hold commas, as `{a, b}` and `[1, 5[` do. So commas are the last choice."""
    bare = re.sub(rb'"[^"]*"|' + _BRACKETED, b"x", data)
    lines = [line for line in bare.splitlines() if line.strip()]
    for separator in ";\t|":
        if sum(separator.encode() in line for line in lines) > 0.9 * len(lines):
            return read_records(data, separator, name)
    whole_label = rb'"[^"]*"|(?<![^,\r\n])(' + _BRACKETED + rb")(?![^,\r\n])"
    data = re.sub(whole_label, lambda found: b'"%b"' % found[1] if found[1] else found[0], data)
    return read_records(data, guess_separator(data), name)


def _read_tree(data: bytes, name: str, column: str) -> list[tuple[str, ...]]:
    found = [(line, [field.strip() for field in fields]) for line, fields in _split(data, name)]
    found = [(line, labels) for line, labels in found if any(labels)]
    if not found:
        raise BadInput(f'the hierarchy of "{column}" is empty.', where=name, remedy="Give each value a line.")
    while all(not labels[-1] for _, labels in found):  # A separator ends every line.
        found = [(line, labels[:-1]) for line, labels in found]
    parents: dict[tuple[int, str], tuple[str, int]] = {}
    for line, labels in found:
        if len(labels) != len(found[0][1]) or (labels[0] and not all(labels)):
            raise BadInput(
                f'in the hierarchy of "{column}", this line lacks a label or has one too many.',
                where=f"{name}, line {line}",
                remedy="Give every line the same number of labels; a label may be repeated.",
            )
        for level in range(len(labels) - 1):
            parent, first = parents.setdefault((level, labels[level]), (labels[level + 1], line))
            if parent != labels[level + 1]:
                raise BadInput(
                    f'the hierarchy of "{column}" is not a tree: the same label in field {level + 1} has two parents.',
                    where=f"{name}, lines {first} and {line}",
                    remedy=f"Give both lines the same label in field {level + 2}.",
                )
    return list(dict.fromkeys(tuple(labels) for _, labels in found))


def _match(column: Column, cells: pl.Series, leaves: list[str]) -> Ints:
    """Each code's leaf, or -1: by its plain text, as it was written, in any letter case, or by its number."""
    by_text: dict[str | float, int] = {text: at for at, text in enumerate(leaves)}
    if column.kind == "number":
        by_text |= {number: at for at, number in enumerate(parse_plain(pl.Series(leaves))) if number is not None}
    else:
        by_text = {fold_label(text): at for at, text in enumerate(leaves)} | by_text
    rows = row_with_each(column.codes, len(column.values))
    written = cells.gather(rows).str.strip_chars()
    spellings = zip(column.labels, written, map(fold_label, column.labels), column.values.tolist(), strict=True)
    return np.array([next((by_text[key] for key in keys if key in by_text), -1) for keys in spellings])
