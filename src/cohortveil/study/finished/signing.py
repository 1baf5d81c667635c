"""Records that someone approved a release."""

import datetime
from dataclasses import replace
from pathlib import Path

from cohortveil.check.signatures import recorded_signatures, sign_offs, signed_files
from cohortveil.core.engine import Engine
from cohortveil.core.errors import BadInput, RuleNotMet
from cohortveil.core.files import PathLike, replace_file, writing
from cohortveil.core.layout import SPEC
from cohortveil.core.results import Verification
from cohortveil.core.signing import SIGN_OFFS, Signature, Signatures
from cohortveil.core.spec import Spec
from cohortveil.study.finished.amending import editing
from cohortveil.study.finished.verification import verify


def sign(
    folder: PathLike,
    *,
    by: str,
    review_by: datetime.date | str | None = None,
    role: str | None = None,
    note: str | None = None,
    engine: Engine | None = None,
    master: str | None = None,
) -> Verification:
    """Add a sign-off, bound to every file in share/ and to the evidence. Raises `BadInput` or `RuleNotMet`.

    `review_by` is by default the spec's. This is a record, not a digital signature: it does not prove who wrote it.
    """
    path = Path(folder)
    if not all(
        isinstance(text, str) and text.strip() and text.isprintable() for text in (by, role or "-", note or "-")
    ):
        raise BadInput("A sign-off needs a name, and its texts must be plain lines.", remedy="Give one with --by.")
    if not (found := verify(path, engine=engine, master=master)).holds:
        raise RuleNotMet(
            f"does not verify, so it was not signed. {found.problems[0]}", where=str(path), remedy="Make it again."
        )
    due = _due(Spec.load(path / SPEC).release.review_by if review_by is None else review_by)
    with writing(path / SIGN_OFFS, "Check its permissions."), editing(path):
        new = Signature(
            by=by.strip(),
            role=role or None,
            note=note or None,
            signed=datetime.date.today(),
            review_by=due,
            files=signed_files(path),
        )
        record = Signatures(version=1, signatures=(*recorded_signatures(path), new))
        replace_file(path / SIGN_OFFS, record.model_dump_json(indent=2).encode() + b"\n", 0o666)
    return replace(found, sign_offs=sign_offs(path, found.holds))


def _due(given: datetime.date | str | None) -> datetime.date:
    remedy = "Give the day by which the decision must be looked at again, as --review-by YYYY-MM-DD."
    if given is None:
        raise BadInput("A sign-off needs a review date, and the spec has none.", remedy=remedy)
    try:
        due = datetime.datetime.fromisoformat(str(given)).date()
    except ValueError:
        raise BadInput("The review date is not a date.", remedy=remedy) from None
    if due < datetime.date.today():
        raise BadInput(f"The review date, {due}, has passed.", remedy=remedy)
    return due
