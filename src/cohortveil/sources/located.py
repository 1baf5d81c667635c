"""One table of an extract that is not a file of its own."""

import hashlib
from collections.abc import Callable
from dataclasses import replace

from cohortveil.runtime import Record
from cohortveil.sources.text import Text
from cohortveil.spec import Input


class Located(Record):
    read: Callable[[Input, set[str]], Text]
    """From the settings, and the folded names of columns that it should have."""


def with_digest(text: Text) -> Text:
    """A table that has no file is known by the hash of its cells, written as CSV."""
    digest = hashlib.sha256()
    for at, piece in enumerate(text.cells.pieces()):
        digest.update(piece.write_csv(include_header=not at, quote_style="always").encode())
    return replace(text, origin=replace(text.origin, sha256=digest.hexdigest()))
