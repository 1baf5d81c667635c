"""Whether a recorded sign-off still covers a release. It is judged by the files on disk, never by the manifest."""

import datetime
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import ValidationError

from cohortveil.check.results import SignOff
from cohortveil.folder.layout import ATTACK_REPORT, ATTACKS, REPORT, SPEC, SUMMARY
from cohortveil.folder.manifest import hashes_under
from cohortveil.folder.signatures import SIGN_OFFS, Signature, Signatures
from cohortveil.runtime import BadInput
from cohortveil.storage.files import read_bytes


def hash_signed_files(folder: Path) -> dict[str, str]:
    return hashes_under(folder, "share/", REPORT, SPEC, SUMMARY, ATTACK_REPORT, ATTACKS)


def read_signatures(folder: Path) -> tuple[Signature, ...]:
    if not os.path.lexists(file := folder / SIGN_OFFS):
        return ()
    try:
        return Signatures.model_validate_json(read_bytes(file)).signatures
    except ValidationError:
        raise BadInput(
            "is damaged, or a later cohortveil wrote it.",
            where=SIGN_OFFS,
            remedy="Restore it, or move it away and sign again.",
        ) from None


def check_sign_offs(folder: Path, verifies: bool) -> tuple[SignOff, ...]:
    try:
        signatures = read_signatures(folder)
        files = hash_signed_files(folder) if signatures else {}
    except BadInput as error:
        return (SignOff(False, (str(error).partition("\n")[0],)),)
    found = []
    for each in signatures:
        problems = (*_problems(each, files), *(() if verifies else ("The release does not verify.",)))
        signed, review_by = str(each.signed), str(each.review_by)
        found.append(SignOff(not problems, problems, each.by, each.role, each.note, signed, review_by, each.flags))
    return tuple(found)


def _problems(signature: Signature, files: Mapping[str, str]) -> Iterator[str]:
    for name in sorted(signature.files.keys() | files.keys()):
        if signature.files.get(name) != files.get(name):
            what = "was removed" if name not in files else "has changed" if name in signature.files else "was added"
            yield f"{name} {what} since it was signed."
    if signature.review_by < datetime.date.today():
        yield f"It was due for review by {signature.review_by}."
