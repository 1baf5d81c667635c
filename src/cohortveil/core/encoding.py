"""Tells a text file's encoding, and turns it into UTF-8."""

import codecs
from collections.abc import Iterator
from itertools import chain

from cohortveil.core.blocks import Blocks, Content, blocks_of, whole_rows
from cohortveil.core.errors import BadInput

WINDOWS_WESTERN = "cp1252"


def as_utf8(raw: Content, where: str, encoding: str | None = None) -> tuple[Content, str]:
    """The same text in UTF-8 with no byte-order mark, and the encoding that it was in."""
    if encoding is None and all(block.isascii() and b"\0" not in block for block in blocks_of(raw)):
        return raw, "utf-8"
    chosen = encoding or _guess(raw)
    return Blocks(lambda: _recoded(raw, chosen, where)), chosen


def _recoded(raw: Content, encoding: str, where: str) -> Iterator[bytes]:
    refusal = BadInput(
        f"not text in {encoding!a}.",
        where=where,
        remedy="Save it as UTF-8, or give a table its encoding under [input].",
    )
    try:
        b"a".decode(encoding, "ignore")  # Refuses a codec that is not for text.
        texts = codecs.iterdecode(blocks_of(raw), encoding)
        for text in chain([next(texts, "").lstrip("\ufeff")], texts):
            if "\0" in text:
                raise refusal
            yield text.encode()
    except (ValueError, LookupError):
        raise refusal from None


def _guess(raw: Content) -> str:
    first = next(iter(blocks_of(raw)))
    if first.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if (strange := first if b"\0" in first else _first_not_utf8(raw)) is None:
        return "utf-8"
    from charset_normalizer import from_bytes

    matches = from_bytes(strange)
    # Western tables hold too few accents to tell code pages apart, so the common one wins wherever it is plausible.
    if any(WINDOWS_WESTERN in match.could_be_from_charset for match in matches):
        return WINDOWS_WESTERN
    best = matches.best()
    return best.encoding if best else WINDOWS_WESTERN


def _first_not_utf8(raw: Content) -> bytes | None:
    """Whole lines, since a character that is cut in two would rule its own encoding out."""
    return next(
        (block for block in whole_rows(raw) if b"\0" in block or block.decode(errors="ignore").encode() != block), None
    )
