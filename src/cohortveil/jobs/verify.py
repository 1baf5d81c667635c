"""Measures a finished release again."""

from dataclasses import replace
from pathlib import Path

from cohortveil.check.classes import Figures
from cohortveil.check.read import read_people
from cohortveil.check.results import Check, JoinedRisk, Known, Verification
from cohortveil.check.sign_offs import check_sign_offs
from cohortveil.folder.layout import DATA, MANIFEST, PEOPLE, SEEN, SPEC, SUMMARY, file_of, shared_file
from cohortveil.folder.manifest import list_changes, list_waiting, read_hashes
from cohortveil.folder.unfinished import recover
from cohortveil.guarantees.measure import measure
from cohortveil.guarantees.results import Verdict
from cohortveil.methods import guarantee_of, method_of
from cohortveil.releases.released_table import show_release
from cohortveil.releases.stored import name_first_file, read_summary
from cohortveil.risk.known import measure_known
from cohortveil.runtime import BadInput, CannotRun, RuleNotMet, announce
from cohortveil.runtime.engine import Engine, runs_on_spark
from cohortveil.spec import FIRST, Plan
from cohortveil.spec.spec import Spec
from cohortveil.storage.files import PathLike, local_path, read_under

_NOT_COUNTED = "Without private/, people could not be counted: the hashes and the rows were checked, and no more."
_WAITING = (
    "attack was stopped while it saved its results, so the report may not show them yet. Run verify where this folder "
    "can be written, which puts them in place."
)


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
    hashes = read_hashes(path)
    found = _measure_again(path, hashes, runs_on_spark(None, engine, master), master)
    if read_hashes(path) != hashes:  # Another run published meanwhile.
        return verify(path, engine=engine, master=master)
    return replace(found, sign_offs=check_sign_offs(path, found.holds))


def _measure(
    path: Path, spec: Spec, counted: bool, on_spark: bool, master: str | None
) -> tuple[Figures, tuple[Check, ...], JoinedRisk | None, tuple[Known, ...]]:
    if on_spark:
        from cohortveil.spark import jobs

        checked, known = jobs.measure(path, spec, counted, master)
        return checked.figures, checked.checks, None, known
    method_of(spec)  # The guarantee of a method that is not known here cannot be checked.
    read, plan = read_under(path), Plan.of(spec)
    people_of = (lambda table: read_people(read, file_of(table, PEOPLE))) if counted else None
    found = measure(read, plan, guarantee_of(plan.first), people_of, counted and (path / SEEN).exists())
    return found.tables[FIRST].figures, found.checks, found.joined, measure_known(show_release(found, plan))


def _measure_again(path: Path, hashes: dict[str, str] | None, on_spark: bool, master: str | None) -> Verification:
    if hashes is None or not {SPEC, SUMMARY, PEOPLE} <= hashes.keys():
        return Verification(False, (f"{MANIFEST} is missing or damaged, so nothing can be vouched for.",))
    problems = list_changes(path, hashes)
    counted = (path / PEOPLE).exists()
    try:
        spec, first = Spec.load(path / SPEC), name_first_file(path)
        if lacking := {shared_file(own) for own in Plan.of(spec).tables.values()} - hashes.keys():
            raise RuleNotMet(f"is damaged: it lacks {min(lacking)}, so nothing can be vouched for.", where=MANIFEST)
        figures, checks, joined, known = _measure(path, spec, counted, on_spark, master)
        verdict = _read_verdict(path, first, hashes[first], figures.rows)
    except (BadInput, RuleNotMet) as error:
        if isinstance(error, CannotRun):  # That says nothing of the release.
            raise
        return Verification(False, (*problems, str(error).partition("\n")[0]))
    problems += [f"Not true of the file: {check.statement}" for check in checks if not check.holds]
    return Verification(
        holds=not problems,
        problems=tuple(problems),
        checks=checks,
        statement=verdict.statement,
        people_counted=counted,
        rows=figures.rows,
        k=figures.k if counted or not spec.roles.person else None,
        l=figures.l,
        t=figures.t,
        limits=(
            *([_WAITING] if list_waiting(path, hashes) else []),
            *([] if counted else [_NOT_COUNTED]),
            *verdict.limits,
        ),
        joined=joined,
        known=known if counted or not spec.roles.person else (),
    )


def _read_verdict(path: Path, first: str, digest: str, rows: int) -> Verdict:
    """The promise and its limits, provided that the summary is of this very file."""
    summary = read_summary(path)
    if (summary.sha256, summary.after.rows) != (digest, rows):
        raise RuleNotMet(f"describes another file than {first}.", where=SUMMARY)
    return summary.guarantee
