"""Records that someone approved a release, and what its report flagged."""

import datetime
import json
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from cohortveil.attacks.results import Attacks
from cohortveil.check.results import Verification
from cohortveil.check.sign_offs import check_sign_offs, hash_signed_files, read_signatures
from cohortveil.folder.amending import commit, editing
from cohortveil.folder.layout import ATTACKS, SPEC
from cohortveil.folder.manifest import read_hashes
from cohortveil.folder.signatures import SIGN_OFFS, Signature, Signatures
from cohortveil.folder.unfinished import recover
from cohortveil.jobs.verify import verify
from cohortveil.releases.stored import read_summary
from cohortveil.report.flags import attack_flags, release_flags
from cohortveil.runtime import BadInput, RuleNotMet
from cohortveil.runtime.engine import Engine
from cohortveil.spec import Plan
from cohortveil.spec.spec import Spec
from cohortveil.storage.files import PathLike, local_path, read_bytes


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

    The last of `sign_offs` is the new one, and its `flags` are what the report asks the signer to weigh.
    `review_by` is by default the spec's. This is a record, not a digital signature: it does not prove who wrote it.
    """
    recover(path := local_path(folder))
    hashes = read_hashes(path) or {}
    if not all(
        isinstance(text, str) and text.strip() and text.isprintable() for text in (by, role or "-", note or "-")
    ):
        raise BadInput("A sign-off needs a name, and its texts must be plain lines.", remedy="Give one with --by.")
    if not (found := verify(path, engine=engine, master=master)).holds:
        raise RuleNotMet(
            f"does not verify, so it was not signed. {found.problems[0]}", where=str(path), remedy="Make it again."
        )
    with editing(path, hashes, "Free some space, or check its permissions.") as target:
        if read_hashes(target) != hashes:
            raise RuleNotMet(
                "was attacked while this ran, so it was not signed.",
                where=str(path),
                remedy="Read the report again, and then sign.",
            )
        spec = Spec.load(target / SPEC)
        new = Signature(
            by=by.strip(),
            role=role or None,
            note=note or None,
            signed=datetime.date.today(),
            review_by=_due(spec.release.review_by if review_by is None else review_by),
            files=hash_signed_files(target),
            flags=read_flags(target),
        )
        record = Signatures(version=2, signatures=(*read_signatures(target), new))
        commit(target / SIGN_OFFS, record.model_dump_json(indent=2).encode() + b"\n")
        return replace(found, sign_offs=check_sign_offs(target, found.holds))


def read_flags(folder: Path) -> tuple[str, ...]:
    """From the stored figures, so that a release with no report has them too."""
    attacks = None
    try:
        if ATTACKS in (read_hashes(folder) or {}):
            stored = json.loads(read_bytes(folder / ATTACKS))
            tried = [attack for attack in stored["attacks"] if attack["leaks"] is not None]
            attacks = TypeAdapter(Attacks).validate_python(stored | {"attacks": tried})
    except (ValueError, KeyError, TypeError):
        raise BadInput(
            "has figures that this cohortveil cannot read, so it was not signed.",
            where=str(folder / "evidence"),
            remedy="Upgrade cohortveil, or make the release again.",
        ) from None
    return (*release_flags(Plan.of(Spec.load(folder / SPEC)).first, read_summary(folder)), *attack_flags(attacks))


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
