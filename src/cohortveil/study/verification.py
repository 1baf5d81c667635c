"""Measures a finished release again."""

import json
import os
from dataclasses import replace
from pathlib import Path

from cohortveil.check.manifest import changes, recorded_hashes
from cohortveil.check.read import read_people
from cohortveil.check.rule import Measured, measure
from cohortveil.check.signatures import sign_offs
from cohortveil.core.errors import BadInput, CohortveilError, RuleNotMet
from cohortveil.core.files import read_blocks, read_bytes
from cohortveil.core.layout import DATA, MANIFEST, PEOPLE, SPEC, SUMMARY
from cohortveil.core.progress import announce
from cohortveil.core.results import Verification
from cohortveil.core.spec import Spec
from cohortveil.methods import method_of

_NOT_COUNTED = "Without private/, people could not be counted: the hashes and the rows were checked, and no more."


def verify(folder: str | os.PathLike[str]) -> Verification:
    """Compare every file with its recorded hash, and measure the rule again. A failure is `holds` being false.

    A sign-off has no bearing on `holds`: each of `sign_offs` says for itself whether it `covers` the files.
    """
    path = Path(folder)
    if not any((path / name).exists() for name in (MANIFEST, SPEC, DATA)):
        raise BadInput(
            "not a release folder.", where=str(path), remedy="Give the folder that holds share/ and evidence/."
        )
    announce("Checking the release")
    found = _measure_again(path)
    return replace(found, sign_offs=sign_offs(path, found.holds))


def _measure_again(path: Path) -> Verification:
    hashes = recorded_hashes(path)
    if hashes is None or not {DATA, SPEC, SUMMARY, PEOPLE} <= hashes.keys():
        return Verification(False, (f"{MANIFEST} is missing or damaged, so nothing can be vouched for.",))
    problems = changes(path, hashes)
    try:
        spec = Spec.load(path / SPEC)
        people = read_people(lambda name: read_blocks(path / name), PEOPLE) if (path / PEOPLE).exists() else None
        measured = measure(lambda name: read_blocks(path / name), spec, method_of(spec).kind_under(spec), people)
        statement, limits = _recorded_verdict(path, hashes[DATA], measured)
    except CohortveilError as error:
        return Verification(False, (*problems, str(error).partition("\n")[0]))
    problems += [f"Not true of the file: {check.statement}" for check in measured.checks if not check.holds]
    counted = people is not None
    return Verification(
        holds=not problems,
        problems=tuple(problems),
        checks=measured.checks,
        statement=statement,
        people_counted=counted,
        rows=measured.data.height,
        k=measured.figures.k if counted or not spec.roles.person else None,
        l=measured.figures.l,
        t=measured.figures.t,
        limits=limits if counted else (_NOT_COUNTED, *limits),
        joined=measured.joined,
    )


def _recorded_verdict(path: Path, digest: str, measured: Measured) -> tuple[str, tuple[str, ...]]:
    """The promise and its limits, provided that the summary is of this very file."""
    try:
        summary = json.loads(read_bytes(path / SUMMARY))
        verdict = str(summary["guarantee"]["statement"]), tuple(map(str, summary["guarantee"]["limits"]))
        recorded = (summary["sha256"], summary["after"]["rows"])
    except (ValueError, KeyError, TypeError):
        raise RuleNotMet("is damaged.", where=SUMMARY) from None
    if recorded != (digest, measured.data.height):
        raise RuleNotMet(f"describes another file than {DATA}.", where=SUMMARY)
    return verdict
