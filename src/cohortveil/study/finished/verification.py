"""Measures a finished release again."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from cohortveil.check.classes import Figures
from cohortveil.check.manifest import changes, recorded_hashes, waiting
from cohortveil.check.read import read_people
from cohortveil.check.rule import measure
from cohortveil.check.signatures import sign_offs
from cohortveil.core.blocks import Content
from cohortveil.core.engine import Engine, runs_on_spark
from cohortveil.core.errors import BadInput, CannotRun, RuleNotMet
from cohortveil.core.files import PathLike, local_path, read_blocks, read_bytes
from cohortveil.core.joined import JoinedRisk
from cohortveil.core.layout import DATA, MANIFEST, PEOPLE, SPEC, SUMMARY
from cohortveil.core.progress import announce
from cohortveil.core.results import Check, Verification
from cohortveil.core.spec import Spec
from cohortveil.methods import method_of
from cohortveil.study.unfinished import recover

_NOT_COUNTED = "Without private/, people could not be counted: the hashes and the rows were checked, and no more."
_WAITING = (
    "attack was stopped while it saved its results, so the report may not show them yet. Run verify where this folder "
    "can be written, which puts them in place."
)
_Found = tuple[Figures, tuple[Check, ...], JoinedRisk | None]


def verify(folder: PathLike, *, engine: Engine | None = None, master: str | None = None) -> Verification:
    """Compare every file with its recorded hash, and measure the rule again. A failure is `holds` being false.

    A sign-off has no bearing on `holds`: each of `sign_offs` says for itself whether it `covers` the files.
    """
    recover(path := local_path(folder))
    if not any((path / name).exists() for name in (MANIFEST, SPEC, DATA)):
        raise BadInput(
            "not a release folder.", where=str(path), remedy="Give the folder that holds share/ and evidence/."
        )
    announce("Checking the release")
    hashes = recorded_hashes(path)
    found = _measure_again(path, hashes, partial(_on_spark, master) if runs_on_spark(None, engine, master) else _here)
    if recorded_hashes(path) != hashes:  # Another run published meanwhile.
        return verify(path, engine=engine, master=master)
    return replace(found, sign_offs=sign_offs(path, found.holds))


def _here(path: Path, spec: Spec, counted: bool) -> _Found:
    def read(name: str) -> Content:
        return read_blocks(path / name)

    found = measure(read, spec, method_of(spec).kind_under(spec), read_people(read, PEOPLE) if counted else None)
    return found.figures, found.checks, found.joined


def _on_spark(master: str | None, path: Path, spec: Spec, counted: bool) -> _Found:
    from cohortveil.study import on_spark

    found = on_spark.measure(path, spec, counted, master)
    return found.figures, found.checks, None


def _measure_again(
    path: Path, hashes: dict[str, str] | None, measure_it: Callable[[Path, Spec, bool], _Found]
) -> Verification:
    if hashes is None or not {DATA, SPEC, SUMMARY, PEOPLE} <= hashes.keys():
        return Verification(False, (f"{MANIFEST} is missing or damaged, so nothing can be vouched for.",))
    problems = changes(path, hashes)
    counted = (path / PEOPLE).exists()
    try:
        spec = Spec.load(path / SPEC)
        figures, checks, joined = measure_it(path, spec, counted)
        statement, limits = _recorded_verdict(path, hashes[DATA], figures.rows)
    except (BadInput, RuleNotMet) as error:
        if isinstance(error, CannotRun):  # That says nothing of the release.
            raise
        return Verification(False, (*problems, str(error).partition("\n")[0]))
    problems += [f"Not true of the file: {check.statement}" for check in checks if not check.holds]
    return Verification(
        holds=not problems,
        problems=tuple(problems),
        checks=checks,
        statement=statement,
        people_counted=counted,
        rows=figures.rows,
        k=figures.k if counted or not spec.roles.person else None,
        l=figures.l,
        t=figures.t,
        limits=(*([_WAITING] if waiting(path, hashes) else []), *([] if counted else [_NOT_COUNTED]), *limits),
        joined=joined,
    )


def _recorded_verdict(path: Path, digest: str, rows: int) -> tuple[str, tuple[str, ...]]:
    """The promise and its limits, provided that the summary is of this very file."""
    try:
        summary = json.loads(read_bytes(path / SUMMARY))
        verdict = str(summary["guarantee"]["statement"]), tuple(map(str, summary["guarantee"]["limits"]))
        recorded = (summary["sha256"], summary["after"]["rows"])
    except (ValueError, KeyError, TypeError):
        raise RuleNotMet("is damaged.", where=SUMMARY) from None
    if recorded != (digest, rows):
        raise RuleNotMet(f"describes another file than {DATA}.", where=SUMMARY)
    return verdict
