"""evidence/sign-off.json: who approved which files, and until when. A stored format, version 2."""

import datetime
from typing import Literal

from pydantic import Field

from cohortveil.spec import Settings

SIGN_OFFS = "evidence/sign-off.json"
"""Who approved which files, until when, and what the report flagged then."""


class Signature(Settings):
    by: str
    role: str | None
    note: str | None
    signed: datetime.date
    review_by: datetime.date
    files: dict[str, str]
    """The SHA-256 of everything in share/, and of the evidence that the signer had."""
    flags: tuple[str, ...] | None = None
    """What the report flagged. Version 1 did not record it."""


class Signatures(Settings):
    version: Literal[1, 2]
    signatures: tuple[Signature, ...] = Field(min_length=1)
