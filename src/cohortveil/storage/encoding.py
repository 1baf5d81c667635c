"""Turns a text file into UTF-8."""

import codecs
from collections.abc import Iterator
from itertools import chain, dropwhile, islice

from charset_normalizer import from_bytes

from cohortveil.runtime import BadInput
from cohortveil.storage.blocks import Blocks, Content, blocks_of

_GUESSED = ["utf_8", "utf_16", "utf_32", "cp1252"]
_PIECE = 2**14
_REMEDY = 'Save it as UTF-8, or give a table its encoding under [input], such as "cp1250" or "utf-16-le".'


def as_utf8(raw: Content, where: str, encoding: str | None = None) -> tuple[Content, str]:
    """The same text in UTF-8 with no byte-order mark, and the encoding that it was in."""
    chosen = encoding or _guess(raw, where)
    return Blocks(lambda: _recode(raw, chosen, where)), chosen


def _guess(raw: Content, where: str) -> str:
    # With no chunk to score as prose, the first that decodes wins. Scores misread tables of signs, such as €50.
    match = from_bytes(_sample(raw), steps=1, chunk_size=0, cp_isolation=_GUESSED, preemptive_behaviour=False).best()
    if match is None:
        raise BadInput("a binary file, or text in an encoding that must be stated.", where=where, remedy=_REMEDY)
    return codecs.lookup(match.encoding).name


def _sample(raw: Content) -> bytes:
    """The start, and the first pieces after it that are not ASCII."""
    pieces = (block[at : at + _PIECE] for block in blocks_of(raw) for at in range(0, len(block), _PIECE))
    sample = b"".join([next(pieces, b""), *islice(dropwhile(bytes.isascii, pieces), 3)])
    # A character that is cut in two would rule its own encoding out.
    return sample.rstrip(bytes(range(128, 256))).ljust(len(sample)) if next(pieces, None) else sample


def _recode(raw: Content, encoding: str, where: str) -> Iterator[bytes]:
    refusal = BadInput(f"not text in {encoding!a}.", where=where, remedy=_REMEDY)
    try:
        b"a".decode(encoding, "ignore")  # Refuses a codec that is not for text.
        texts = codecs.iterdecode(blocks_of(raw), encoding)
        for text in chain([next(texts, "").lstrip("\ufeff")], texts):
            if "\0" in text:
                raise refusal
            yield text.encode()
    except (ValueError, LookupError):
        raise refusal from None
