"""The fast way to read delimited text, for a block in which every line is provably one whole row."""

import numpy as np
import polars as pl

from cohortveil.sources.grid import Run
from cohortveil.sources.limits import MOST_COLUMNS

_CACHED = 2**18  # Bytes that stay in the processor's cache.
_BYTE_ORDER_MARK = "\ufeff".encode()


def read_regular(data: bytes, separator: str) -> Run | None:
    """Lines count from 0. None for any other block."""
    if data.count(separator.encode(), 0, data.find(b"\n")) >= MOST_COLUMNS or data.startswith(_BYTE_ORDER_MARK):
        return None
    try:
        frame = pl.read_csv(data, has_header=False, separator=separator, infer_schema=False).fill_null("")
    except pl.exceptions.PolarsError:
        return None
    if frame.width < 2:
        return None
    # Polars refuses a long row but pads a short one, and it is lax about quotes. Every mark must be accounted for.
    marks, lines = np.frombuffer(data, np.uint8), np.arange(frame.height)
    expected = {separator: frame.height * (frame.width - 1), "\n": frame.height - (not data.endswith(b"\n"))}
    if b'"' in data:
        inside = {
            mark: frame.select(pl.sum_horizontal(pl.all().str.count_matches(mark, literal=True))).to_series().to_numpy()
            for mark in (separator, "\n", '"')
        }
        if not _quotes_wrap_cells(marks, separator, int(inside['"'].sum())):
            return None
        expected = {mark: count + int(inside[mark].sum()) for mark, count in expected.items()}
        lines[1:] += np.cumsum(inside["\n"][:-1], dtype=np.int64)
    if any(count_of(data, mark) != count for mark, count in expected.items()):
        return None
    if b"\r" in data and (marks[-1] == 13 or (marks[np.flatnonzero(marks == 13) + 1] != 10).any()):
        return None
    frame.columns = [str(at) for at in range(frame.width)]
    return Run(frame, lines, np.broadcast_to(frame.width, frame.height), np.zeros(0, np.int64))


def count_of(data: bytes, mark: str) -> int:
    pieces = np.array_split(np.frombuffer(data, np.uint8), 1 + len(data) // _CACHED)
    return sum(int(np.count_nonzero(piece == ord(mark))) for piece in pieces)


def _quotes_wrap_cells(marks: np.ndarray, separator: str, inside: int) -> bool:
    """Whether every quote opens or closes a cell, but for the `inside` ones, which are each written twice."""
    quotes = np.flatnonzero(marks == ord('"'))
    if len(quotes) % 2:
        return False
    opening, closing = quotes[0::2], quotes[1::2]
    doubled = opening[1:] == closing[:-1] + 1
    padded = np.pad(marks, 1, constant_values=ord("\n"))
    outside = np.concatenate([padded[opening[np.r_[True, ~doubled]]], padded[closing[np.r_[~doubled, True]] + 2]])
    return doubled.sum() == inside and bool(np.isin(outside, [ord(separator), ord("\n"), ord("\r")]).all())
